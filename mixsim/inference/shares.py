"""The Monte Carlo uncertainty of a share. The functions take numbers, arrays or series."""

from typing import Any


def share_error(share: Any, count: Any) -> Any:
    return (share * (1 - share) / count) ** 0.5


def share_interval(share: Any, count: Any, z: float) -> tuple[Any, Any]:
    """Wilson's interval, which does not shrink to a point when the share is 0 or 1."""
    pull = z**2 / count
    centre, margin = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
