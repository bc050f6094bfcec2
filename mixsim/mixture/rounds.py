"""Rounds of starts for one K, and the best fit that they give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixsim.arrays import Floats, Integers, derive_seed
from mixsim.mixture.batch import Batch
from mixsim.mixture.climb import CONVERGED, LOGLIK, SAME_MAXIMUM, VERDICT, Effort, climb_starts
from mixsim.mixture.guard import ACCEPTED, FIRST_TIE, SPURIOUS, Thresholds
from mixsim.mixture.settings import Search
from mixsim.mixture.starts import draw_starts
from mixsim.mixture.step import TIE, Problem, workspace
from mixsim.parallel import in_threads

ROUND = 20  # starts that compete for the same few finishes
SCREEN_STEPS = 4
FINISH = 5
PATIENCE = 5.0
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


def explore(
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
        climbs += wave(best_level(previous, join(climbs)).thetas, range(half, len(sizes)))
    return join(climbs)


def _padded(thetas: Floats) -> Floats:
    return np.concatenate([thetas, np.zeros_like(thetas[:, :1])], axis=1)


def join(parts: list[Climbs]) -> Climbs:
    if len(parts) == 1:
        return parts[0]
    thetas, outcomes = zip(*((part.thetas, part.outcomes) for part in parts), strict=True)
    return Climbs(np.concatenate(thetas, 1), np.concatenate(outcomes, 1))


def best_level(previous: Level, climbs: Climbs) -> Level:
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
