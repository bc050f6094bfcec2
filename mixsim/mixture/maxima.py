"""Where a race of starts ended, and the best fit that it gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixsim.arrays import Floats, Integers
from mixsim.mixture.batch import Batch
from mixsim.mixture.climb import CONVERGED, LOGLIK, OUTCOME, SAME_MAXIMUM, VERDICT, gear
from mixsim.mixture.guard import ACCEPTED, FIRST_TIE, SPURIOUS, Thresholds
from mixsim.mixture.race import Effort, race
from mixsim.mixture.settings import Search

STARTS_PER_FINISH, LEAST_FINISH = 4, 5
PATIENCE = 5.0  # steps for each finish: a large race soon has a leader that is hard to catch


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


def padded(thetas: Floats) -> Floats:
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
        thetas=np.where(improved[:, None, None], thetas, padded(previous.thetas)),
        logliks=logliks,
        improved=improved,
        converged=np.where(improved, climbs.outcomes[..., CONVERGED][winners], previous.converged),
        reached=same.sum(axis=1) * improved,
        rejected=climbs.logliks(SPURIOUS).max(axis=1),
    )
