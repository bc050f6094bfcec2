"""The multi-start search for K = 1, 2, ..., each K building on the one before."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixsim.arrays import Floats, Integers, derive_seed, random_stream
from mixsim.mixture.batch import Batch
from mixsim.mixture.climb import CONVERGED, LOGLIK, VERDICT, Effort, climb_starts
from mixsim.mixture.guard import ACCEPTED, DEGENERATE, FIRST_TIE, SPURIOUS, Thresholds
from mixsim.mixture.parameters import count_parameters
from mixsim.mixture.settings import Search
from mixsim.mixture.starts import draw_starts
from mixsim.mixture.step import LOG_2PI, TIE, Problem, workspace
from mixsim.mixture.subsample import misfits, screening_rows, subsample
from mixsim.parallel import in_threads

ROUND = 20  # starts that compete for the same few finishes
SCREEN_STEPS = 7
FINISH = 4
PATIENCE = 10.0
STAGE_FACTOR = 8  # for large n: each stage has this many times the rows, and fewer candidates
STAGE_STEPS = 7
FINALIST_ROWS = 600_000  # shared by the candidates that are climbed to the top on all rows
WORK_PER_CALL = 2 * 10**9  # rows times parameters times steps: about a second
SAME_MAXIMUM = 1e-3  # in log-likelihood
WORTH_A_THREAD = 2000  # rows times components, below which a round ends before a thread starts


@dataclass(frozen=True, eq=False)
class Climbs:
    """Where starts ended: thetas (responses, starts, K, p + 2) and climb.py's outcomes."""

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

    def only(self, response: int) -> "Level":
        return Level(*(values[response : response + 1] for values in vars(self).values()))


def fits_in(n: int, k: int, p: int, search: Search) -> bool:
    """Whether n rows can hold K components that are not degenerate."""
    return n >= max(k * (p + 1), count_parameters(k, p, search.equal_variance))


def levels(
    batch: Batch, k_max: int, search: Search, seeds: Sequence[int], jobs: int | None = 1
) -> Iterator[Level]:
    """Yield the fits for K = 1..k_max, given a 63-bit seed for each response.

    A K's result does not depend on k_max.
    """
    count = len(seeds)
    thetas = np.zeros((count, 1, batch.p + 2))
    thetas[..., batch.p :] = 1.0
    ones, loglik = np.ones(count, np.int64), -0.5 * batch.n * (LOG_2PI + 1)
    level = Level(thetas, np.full(count, loglik), ones, ones, ones, np.full(count, -np.inf))
    yield level
    large = batch.n > 2 * screening_rows(batch.p)
    for _ in range(2, k_max + 1):
        level = (_grow_large if large else _grow)(batch, level, search, seeds, jobs)
        yield level


def climb_from(
    batch: Batch, thetas: Floats, search: Search, effort: Effort, baselines: Floats | None = None
) -> Climbs:
    """Screen and finish the given starts, which are overwritten.

    Without `baselines`, the log-likelihoods of K - 1, the guard finds no gain decisive.
    """
    count, starts, k, width = thetas.shape
    outcomes = np.zeros((count, starts, 4))
    ties = int(batch.tables[:, batch.p + TIE].max())
    climb_starts(
        batch.tables,
        Problem(batch.n, batch.weighted, bool(search.equal_variance), batch.variance_floor),
        thetas,
        outcomes,
        np.full(count, np.inf) if baselines is None else baselines,
        effort,
        Thresholds(*map(float, vars(search.guard).values())),
        workspace(k, batch.p),
        np.empty((3, k, width)),
        np.empty((k, FIRST_TIE + ties)),
    )
    return Climbs(thetas, outcomes)


def full_effort(n: int, search: Search) -> Effort:
    return Effort(SCREEN_STEPS, FINISH, int(search.max_steps), search.tolerance * n, PATIENCE)


def _starts(batch: Batch, bases: Floats, starts: int, search: Search, seeds: Integers) -> Floats:
    count, k, width = bases.shape
    thetas = np.empty((count, starts, k, width))
    states = seeds.astype(np.uint64).reshape(count, 1)
    scratch = np.empty(batch.p), np.empty((width, width))
    draw_starts(batch.tables, batch.n, bases, thetas, states, *scratch)
    if search.equal_variance:
        thetas[..., -1] = (thetas[..., -1] * thetas[..., -2]).sum(axis=-1, keepdims=True)
    return thetas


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
            named = np.array(seeds) ^ derive_seed(k, index)
            thetas = _starts(batch, bases, sizes[index], search, named)
            return climb_from(batch, thetas, search, full_effort(batch.n, search), previous.logliks)

        return list(in_threads(one, rounds, jobs))

    climbs = wave(_padded(previous.thetas), range(half))
    if half < len(sizes):
        climbs += wave(_best(previous, _join(climbs)).thetas, range(half, len(sizes)))
    return _join(climbs)


def _grow(
    batch: Batch, previous: Level, search: Search, seeds: Sequence[int], jobs: int | None
) -> Level:
    return _best(previous, _explore(batch, previous, search, seeds, jobs))


def _grow_large(
    batch: Batch, previous: Level, search: Search, seeds: Sequence[int], jobs: int | None
) -> Level:
    grown = [
        _grow_by_stages(batch.only(index), previous.only(index), search, seed, jobs)
        for index, seed in enumerate(seeds)
    ]
    return Level(*map(np.concatenate, zip(*(vars(level).values() for level in grown), strict=True)))


def _grow_by_stages(
    batch: Batch, previous: Level, search: Search, seed: int, jobs: int | None
) -> Level:
    """Explore a subsample, then give ever fewer candidates ever more rows."""
    rng = random_stream(seed, "subsample", previous.thetas.shape[1])
    misfit, size = misfits(batch, previous.thetas[0]), screening_rows(batch.p)
    unbeaten = replace(previous, logliks=np.array([-np.inf]))
    few = subsample(batch, misfit, size, rng)
    explored = _explore(few, unbeaten, search, [seed], jobs)
    found, verdicts = explored.outcomes[0, :, LOGLIK], explored.outcomes[0, :, VERDICT]
    order = np.argsort(-found, kind="stable")
    order = order[verdicts[order] != DEGENERATE]
    distinct = np.diff(found[order], prepend=np.inf) < -SAME_MAXIMUM
    thetas = explored.thetas[0, order[distinct]]
    if not len(thetas):
        return _best(previous, explored)
    while size < batch.n:
        size *= STAGE_FACTOR
        rows = subsample(batch, misfit, size, rng) if 2 * size < batch.n else batch
        size = rows.n
        screened = _each(rows, thetas, partial(_screen, search=search), jobs)
        affordable = min(max(FINALIST_ROWS // batch.n, 2), 2 + search.starts // ROUND)
        keep = affordable if rows is batch else max(2 * affordable, len(thetas) // STAGE_FACTOR)
        best = np.argsort(-screened.outcomes[0, :, LOGLIK], kind="stable")[:keep]
        thetas = screened.thetas[0, best]
    climbs = _each(batch, thetas, partial(_finish, search=search, previous=previous), jobs)
    level = _best(previous, climbs)
    if not level.improved[0]:
        return level
    # Starts are counted on the subsample, at the maximum that the winner leads to there.
    echo = climb_from(few, level.thetas[None].copy(), search, full_effort(few.n, search))
    reached = np.count_nonzero(np.abs(found - echo.outcomes[0, 0, LOGLIK]) < SAME_MAXIMUM)
    return replace(level, reached=np.array([max(reached, 1)]))


def _each(
    batch: Batch, thetas: Floats, climb: Callable[[Batch, Floats], Climbs], jobs: int | None
) -> Climbs:
    return _join(list(in_threads(lambda theta: climb(batch, theta[None, None]), thetas, jobs)))


def _screen(batch: Batch, theta: Floats, search: Search) -> Climbs:
    effort = full_effort(batch.n, search)._replace(screen_steps=STAGE_STEPS, finish=0)
    return climb_from(batch, theta, search, effort)


def _finish(batch: Batch, theta: Floats, search: Search, previous: Level) -> Climbs:
    """Climb in instalments, because Ctrl-C has to wait for the kernel."""
    steps = min(search.max_steps, max(30, WORK_PER_CALL // (batch.n * theta.size)))
    effort = full_effort(batch.n, search)._replace(screen_steps=steps, max_steps=1)
    for _ in range(search.max_steps // steps):
        climbs = climb_from(batch, theta, search, effort, previous.logliks)
        if climbs.outcomes[0, 0, CONVERGED] or climbs.outcomes[0, 0, VERDICT] == DEGENERATE:
            break
    return climbs


def _padded(thetas: Floats) -> Floats:
    return np.concatenate([thetas, np.zeros_like(thetas[:, :1])], axis=1)


def _join(parts: list[Climbs]) -> Climbs:
    if len(parts) == 1:
        return parts[0]
    thetas, outcomes = zip(*((part.thetas, part.outcomes) for part in parts), strict=True)
    return Climbs(np.concatenate(thetas, 1), np.concatenate(outcomes, 1))


def _best(previous: Level, climbs: Climbs) -> Level:
    accepted = climbs.logliks(ACCEPTED)
    winners = np.arange(len(accepted)), accepted.argmax(axis=1)
    # A copy of a component gains nothing but rounding error.
    improved = accepted[winners] > previous.logliks + SAME_MAXIMUM
    logliks = np.where(improved, accepted[winners], previous.logliks)
    same = np.abs(climbs.outcomes[..., LOGLIK] - logliks[:, None]) < SAME_MAXIMUM
    # Many starts reach one maximum with their labels in other orders, and rounding picks among
    # them. Sorting keeps that from steering the next K; the variance settles equal weights.
    thetas = climbs.thetas[winners]
    thetas = thetas[winners[0][:, None], np.argsort(-thetas[..., -2] - 1e-3 * thetas[..., -1])]
    return Level(
        thetas=np.where(improved[:, None, None], thetas, _padded(previous.thetas)),
        logliks=logliks,
        improved=improved,
        converged=np.where(improved, climbs.outcomes[..., CONVERGED][winners], previous.converged),
        reached=same.sum(axis=1) * improved,
        rejected=climbs.logliks(SPURIOUS).max(axis=1),
    )
