"""The multi-start search for K = 1, 2, ..., each K building on the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from mixsim.arrays import Floats, Integers, derive_seed, random_stream
from mixsim.mixture.batch import Batch, empty_tables
from mixsim.mixture.climb import CONVERGED, LOGLIK, VERDICT, Effort, climb_starts
from mixsim.mixture.guard import ACCEPTED, FIRST_TIE, SPURIOUS, Thresholds
from mixsim.mixture.parameters import count_parameters
from mixsim.mixture.settings import Search
from mixsim.mixture.starts import draw_starts
from mixsim.mixture.step import LOG_2PI, MASS, RESPONSE, TIE, Problem, workspace
from mixsim.mixture.subsample import screening_rows, subsample
from mixsim.parallel import in_threads

ROUND = 20  # starts that compete for the same few finishes
SCREEN_STEPS = 10
FINISH = 3
SAME_MAXIMUM = 1e-3  # in log-likelihood
WORTH_A_THREAD = 2000  # rows times components, below which a round ends before a thread starts


@dataclass(frozen=True, eq=False)
class Climbs:
    """Where starts ended: thetas (responses, starts, K, p + 2) and outcomes as climb.py has them."""

    thetas: Floats
    outcomes: Floats

    def logliks(self, verdict: float) -> Floats:
        return np.where(self.outcomes[..., VERDICT] == verdict, self.outcomes[..., LOGLIK], -np.inf)


@dataclass(frozen=True, eq=False)
class Level:
    """The best fit with at most K components, for each response, in the batch's units."""

    thetas: Floats  # (responses, K, p + 2); where K is redundant, an earlier fit and zero weights
    logliks: Floats
    improved: Integers  # whether an acceptable K-component maximum beat K - 1
    converged: Integers
    reached: Integers  # starts that ended at that maximum
    rejected: Floats  # the highest maximum that the guard called spurious, or -inf


def fits_in(n: int, k: int, p: int, search: Search) -> bool:
    """Whether n rows can hold K components that are not degenerate."""
    return n >= max(k * (p + 1), count_parameters(k, p, search.equal_variance))


def levels(
    batch: Batch, k_max: int, search: Search, seeds: Sequence[int], jobs: int | None = 1
) -> Iterator[Level]:
    """Yield the fits for K = 1..k_max. A K's result does not depend on k_max."""
    count = len(seeds)
    thetas = np.zeros((count, 1, batch.p + 2))
    thetas[..., batch.p :] = 1.0
    ones, loglik = np.ones(count, np.int64), -0.5 * batch.n * (LOG_2PI + 1)
    level = Level(thetas, np.full(count, loglik), ones, ones, ones, np.full(count, -np.inf))
    yield level
    large = batch.n > screening_rows(batch.p)
    for _ in range(2, k_max + 1):
        level = (_grow_large if large else _grow)(batch, level, search, seeds, jobs)
        yield level


def climb_from(batch: Batch, thetas: Floats, search: Search, effort: Effort) -> Climbs:
    """Screen and finish the given starts, which are overwritten."""
    count, starts, k, width = thetas.shape
    outcomes = np.zeros((count, starts, 4))
    ties = int(batch.tables[:, batch.p + TIE].max())
    climb_starts(
        batch.tables,
        Problem(batch.n, batch.weighted, bool(search.equal_variance), batch.variance_floor),
        thetas,
        outcomes,
        effort,
        Thresholds(*map(float, astuple(search.guard))),
        workspace(k, batch.p),
        np.empty((3, k, width)),
        np.empty((k, FIRST_TIE + ties)),
    )
    return Climbs(thetas, outcomes)


def full_effort(n: int, search: Search) -> Effort:
    return Effort(SCREEN_STEPS, FINISH, int(search.max_steps), search.tolerance * n)


def _round(batch: Batch, bases: Floats, starts: int, search: Search, seeds: list[int]) -> Climbs:
    count, k, width = bases.shape
    thetas = np.empty((count, starts, k, width))
    states = np.array(seeds, np.uint64)[:, None].copy()
    scratch = np.empty(batch.p), np.empty((width, width))
    draw_starts(batch.tables, batch.n, bases, thetas, states, *scratch)
    if search.equal_variance:
        thetas[..., -1] = (thetas[..., -1] * thetas[..., -2]).sum(axis=-1, keepdims=True)
    return climb_from(batch, thetas, search, full_effort(batch.n, search))


def _explore(
    batch: Batch, previous: Level, search: Search, seeds: Sequence[int], jobs: int | None
) -> Climbs:
    """Spend the starts in rounds: the first half build on K - 1, the rest on the best so far."""
    k = previous.thetas.shape[1] + 1
    sizes = [min(ROUND, search.starts - done) for done in range(0, search.starts, ROUND)]
    half = (len(sizes) + 1) // 2
    jobs = jobs if batch.n * k >= WORTH_A_THREAD and len(sizes) > 2 else 1

    def wave(bases: Floats, rounds: range) -> list[Climbs]:
        def one(index: int) -> Climbs:
            named = [derive_seed(seed, k, index) for seed in seeds]
            return _round(batch, bases, sizes[index], search, named)

        return list(in_threads(one, rounds, jobs))

    climbs = wave(_padded(previous.thetas), range(half))
    if half < len(sizes):
        climbs += wave(_best(batch, previous, _join(climbs)).thetas, range(half, len(sizes)))
    return _join(climbs)


def _grow(
    batch: Batch, previous: Level, search: Search, seeds: Sequence[int], jobs: int | None
) -> Level:
    return _best(batch, previous, _explore(batch, previous, search, seeds, jobs))


def _grow_large(
    batch: Batch, previous: Level, search: Search, seeds: Sequence[int], jobs: int | None
) -> Level:
    raise NotImplementedError


def _padded(thetas: Floats) -> Floats:
    return np.concatenate([thetas, np.zeros_like(thetas[:, :1])], axis=1)


def _join(parts: list[Climbs], axis: int = 1) -> Climbs:
    if len(parts) == 1:
        return parts[0]
    thetas, outcomes = zip(*((part.thetas, part.outcomes) for part in parts), strict=True)
    return Climbs(np.concatenate(thetas, axis), np.concatenate(outcomes, axis))


def _best(batch: Batch, previous: Level, climbs: Climbs) -> Level:
    accepted = climbs.logliks(ACCEPTED)
    winners = np.arange(len(accepted)), accepted.argmax(axis=1)
    # A copy of a component gains nothing but rounding error.
    improved = accepted[winners] > previous.logliks + SAME_MAXIMUM
    logliks = np.where(improved, accepted[winners], previous.logliks)
    same = np.abs(climbs.outcomes[..., LOGLIK] - logliks[:, None]) < SAME_MAXIMUM
    return Level(
        thetas=np.where(improved[:, None, None], climbs.thetas[winners], _padded(previous.thetas)),
        logliks=logliks,
        improved=improved,
        converged=np.where(improved, climbs.outcomes[..., CONVERGED][winners], previous.converged),
        reached=same.sum(axis=1) * improved,
        rejected=climbs.logliks(SPURIOUS).max(axis=1),
    )
