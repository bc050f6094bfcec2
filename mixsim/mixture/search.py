"""The multi-start search for K = 1, 2, ..., each K building on the one before."""

from collections.abc import Iterator, Sequence

from mixsim.mixture.batch import Batch
from mixsim.mixture.level import Level, one_line
from mixsim.mixture.maxima import best_level
from mixsim.mixture.parameters import count_parameters
from mixsim.mixture.rounds import explore
from mixsim.mixture.settings import Search
from mixsim.mixture.stages import grow_large
from mixsim.mixture.subsample import screening_rows


def fits_in(n: int, k: int, p: int, search: Search) -> bool:
    """Whether n rows can hold K components that are not degenerate."""
    return n >= max(k * (p + 1), count_parameters(k, p, search.equal_variance))


def levels(
    batch: Batch, k_max: int, search: Search, seeds: Sequence[int], jobs: int | None = 1
) -> Iterator[Level]:
    """Yield the fits for K = 1..k_max, given a 63-bit seed for each response.

    A K's result does not depend on k_max.
    """
    level = one_line(len(seeds), batch.n, batch.p)
    yield level
    large = batch.n > 2 * screening_rows(batch.p)
    for _ in range(2, k_max + 1):
        if large:
            level = grow_large(batch, level, search, seeds, jobs)
        else:
            level = best_level(level, explore(batch, level, search, seeds, jobs))
        yield level
