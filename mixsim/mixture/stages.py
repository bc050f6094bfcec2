"""The search when n is large: ever fewer candidates on ever more rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mixsim.arrays import Floats, random_stream
from mixsim.mixture.batch import Batch
from mixsim.mixture.climb import CONVERGED, LOGLIK, SAME_MAXIMUM, VERDICT
from mixsim.mixture.guard import ACCEPTED, DEGENERATE
from mixsim.mixture.maxima import Climbs, Level, best_level, climb_from, join
from mixsim.mixture.rounds import explore
from mixsim.mixture.settings import STARTS, Search
from mixsim.mixture.subsample import misfits, screening_rows, subsample
from mixsim.parallel import in_threads

STAGE_FACTOR = 8  # for large n: each stage has this many times the rows, and fewer candidates
STAGE_STEPS = 7
HOPELESS = 10  # a gap in log-likelihood, per parameter of a component, that chance will not close
FINALIST_ROWS = 600_000  # shared by the candidates that are climbed to the top on all rows
WORK_PER_CALL = 2 * 10**9  # rows times parameters times steps: about a second


def grow_large(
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
    explored = explore(few, unbeaten, search, [seed], jobs)
    thetas = _contenders(explored)
    if not len(thetas):
        return best_level(previous, explored)
    while size < batch.n:
        size *= STAGE_FACTOR
        rows = subsample(batch, misfit, size, rng) if 2 * size < batch.n else batch
        size = rows.n
        screened = _each(rows, thetas, partial(_screen, search=search), jobs)
        affordable = min(max(FINALIST_ROWS // batch.n, 2), 2 + search.starts // STARTS)
        keep = affordable if rows is batch else max(2 * affordable, len(thetas) // STAGE_FACTOR)
        thetas = _contenders(screened)[:keep]
        if not len(thetas):
            return best_level(previous, screened)
    climbs = _each(batch, thetas, partial(_finish, search=search, previous=previous), jobs)
    level = best_level(previous, climbs)
    if not level.improved[0]:
        return level
    # Starts are counted on the subsample, at the maximum that the winner leads to there.
    echo = climb_from(few, level.thetas[None].copy(), search)
    found = explored.outcomes[0, explored.outcomes[0, :, VERDICT] != DEGENERATE, LOGLIK]
    reached = np.count_nonzero(np.abs(found - echo.outcomes[0, 0, LOGLIK]) < SAME_MAXIMUM)
    return replace(level, reached=np.array([max(reached, 1)]))


def _contenders(climbs: Climbs) -> Floats:
    """Return the candidates that deserve more rows, best first, with one for each maximum."""
    logliks, verdicts = climbs.outcomes[0, :, LOGLIK], climbs.outcomes[0, :, VERDICT]
    order = np.argsort(-logliks, kind="stable")
    order = order[verdicts[order] != DEGENERATE]
    order = order[np.diff(logliks[order], prepend=np.inf) < -SAME_MAXIMUM]
    # Only an accepted maximum sets the bar: a spurious one may be far ahead of every real one.
    bar = climbs.logliks(ACCEPTED).max() - HOPELESS * climbs.thetas.shape[-1]
    return climbs.thetas[0, order[logliks[order] > bar]]


def _each(
    batch: Batch, thetas: Floats, climb: Callable[[Batch, Floats], Climbs], jobs: int | None
) -> Climbs:
    return join(list(in_threads(lambda theta: climb(batch, theta[None, None]), thetas, jobs)))


def _screen(batch: Batch, theta: Floats, search: Search) -> Climbs:
    return climb_from(batch, theta, search, max_steps=STAGE_STEPS, screen=False, polish=False)


def _finish(batch: Batch, theta: Floats, search: Search, previous: Level) -> Climbs:
    """Climb in instalments, because Ctrl-C has to wait for the kernel."""
    steps = min(search.max_steps, max(30, WORK_PER_CALL // (batch.n * theta.size)))
    for _ in range(search.max_steps // steps):
        climbs = climb_from(batch, theta, search, previous.logliks, max_steps=steps, screen=False)
        if climbs.outcomes[0, 0, CONVERGED] or climbs.outcomes[0, 0, VERDICT] == DEGENERATE:
            break
    return climbs
