"""What the commands on configs share: their options, as overrides of config keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mixsim.errors import InputError

DEFAULT_OUT = Path("results")
_KEYS = {
    "seed": "seed",
    "replications": "replications",
    "k_max": "fit.k_max",
    "starts": "fit.starts",
    "equal_variance": "fit.equal_variance",
    "draws": "blrt.draws",
    "alpha": "blrt.alpha",
}

assignments = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override any config value, in YAML, such as --set 'sample_sizes=[50, 100]'. Repeatable.",
)
scenario = click.option("--scenario", help="With `vary`: a scenario's name, or its number from 1.")


def as_overrides(
    assignments: Sequence[str] = (),
    n: int | None = None,
    guard: dict[str, float] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Turn options into dotted config keys. Named options win over --set."""
    from mixsim.inputs.yamlfile import parse_yaml

    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set fit.starts=50.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}").data
    overrides |= {_KEYS[name]: value for name, value in options.items() if value is not None}
    overrides |= {f"fit.guard.{name}": value for name, value in (guard or {}).items()}
    return overrides if n is None else overrides | {"sample_sizes": [n]}
