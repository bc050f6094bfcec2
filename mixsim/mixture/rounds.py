"""Rounds of starts for one K, and the best fit that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixsim.arrays import Floats, Integers, derive_seed
from mixsim.mixture.batch import Batch
from mixsim.mixture.climb import CONVERGED, LOGLIK, OUTCOME, SAME_MAXIMUM, VERDICT, gear
from mixsim.mixture.guard import ACCEPTED, FIRST_TIE, SPURIOUS, Thresholds
from mixsim.mixture.race import Effort, race
from mixsim.mixture.settings import STARTS, Search
from mixsim.mixture.starts import draw_starts
from mixsim.parallel import in_threads

# Starts in one race. A large round wastes less on known maxima; small ones share out better.
LARGE_ROUND, SMALL_ROUND = 100, 25
STARTS_PER_FINISH, LEAST_FINISH = 4, 5
PATIENCE = 5.0  # for each finish: a large round soon has a leader that is hard to catch
WORTH_A_THREAD = 12_000  # rows times parameters, below which a round ends before a thread starts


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
    batch: Batch, thetas: Floats, search: Search, baselines: Floats | None = None, **effort: Any
) -> Climbs:
    """Race the given starts, which are overwritten. `effort` changes fields of the usual `Effort`.

    Without `baselines`, the log-likelihoods of K - 1, the guard finds no gain decisive.
    """
    count, starts, k, _ = thetas.shape
    outcomes = np.zeros((count, starts, len(OUTCOME)))
    finish = max(LEAST_FINISH, starts // STARTS_PER_FINISH)
    usual = Effort(finish, int(search.max_steps), search.tolerance, PATIENCE * finish)
    race(
        (batch.tables, batch.rough_tables),
        batch.problem(search.equal_variance),
        thetas,
        outcomes,
        np.full(count, np.inf) if baselines is None else baselines,
        usual._replace(**effort),
        Thresholds(*map(float, vars(search.guard).values())),
        gear(k, batch.p),
        np.empty((k, FIRST_TIE + batch.most_ties)),
        np.empty(starts, np.int64),
    )
    return Climbs(thetas, outcomes)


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
    """Spend the starts in rounds. Of many, half build on K - 1 and the rest on the best so far."""
    k = previous.thetas.shape[1] + 1
    shared_out = batch.tables.shape[2] * k * (batch.p + 2) >= WORTH_A_THREAD
    most = SMALL_ROUND if shared_out else LARGE_ROUND

    def wave(bases: Floats, starts: range) -> list[Climbs]:
        def one(first: int) -> Climbs:
            named, size = np.array(seeds) ^ derive_seed(k, first), min(most, starts.stop - first)
            thetas = _starts(batch, bases, size, search, named)
            return climb_from(batch, thetas, search, previous.logliks)

        rounds = starts[::most]
        return list(in_threads(one, rounds, jobs if shared_out and len(rounds) > 1 else 1))

    half = max(min(search.starts, STARTS), (search.starts + 1) // 2)
    climbs = wave(_padded(previous.thetas), range(half))
    if half < search.starts:
        climbs += wave(best_level(previous, join(climbs)).thetas, range(half, search.starts))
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
