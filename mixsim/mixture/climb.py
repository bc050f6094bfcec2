"""From starts to maxima, compiled: accelerated EM, screening, and the guard's verdict."""

import math
from typing import NamedTuple

from mixsim.arrays import Floats
from mixsim.mixture.guard import ACCEPTED, DEGENERATE, OUTRUN, UNFINISHED, Thresholds, judge
from mixsim.mixture.jit import entry_point, kernel
from mixsim.mixture.step import VARIANCE, WEIGHT, Problem, Workspace, copy, em_step

LOGLIK, CONVERGED, VERDICT, STEPS = 0, 1, 2, 3  # columns of an outcome
SAME_MAXIMUM = 1e-3  # in log-likelihood
ATTEMPTS_PER_FINISH = 3  # bounds the work when the guard rejects one maximum after another


class Effort(NamedTuple):
    """How far to take the starts."""

    screen_steps: int
    finish: int  # how many acceptable maxima to climb to
    max_steps: int
    least_gain: float  # in log-likelihood, below which a climb has converged
    patience: float  # give up a climb that, at its pace, needs more cycles to catch the leader


@kernel
def extrapolate(theta: Floats, once: Floats, twice: Floats, leap: Floats, limit: float) -> float:
    """Write the SQUAREM point for two successive EM updates to `leap`; return the step length."""
    k, p = theta.shape[0], theta.shape[1] - 2
    speed = bend = 0.0
    for j in range(k):
        # Distances are in Fisher's metric, so that a tight component counts like a wide one.
        weight, precision = twice[j, p + WEIGHT], 1 / twice[j, p + VARIANCE]
        for a in range(p + 2):
            scale = weight * precision
            if a >= p:
                scale = 1 / weight if a == p + WEIGHT else 0.5 * scale * precision
            change = once[j, a] - theta[j, a]
            curve = twice[j, a] - once[j, a] - change
            speed += scale * change * change
            bend += scale * curve * curve
    length = min(math.sqrt(speed / bend), limit)
    while length > 1.01:
        feasible, total = True, 0.0
        for j in range(k):
            for a in range(p + 2):
                change = once[j, a] - theta[j, a]
                curve = twice[j, a] - once[j, a] - change
                leap[j, a] = theta[j, a] + length * (2 * change + length * curve)
                feasible &= a < p or leap[j, a] > 0.1 * twice[j, a]
            total += leap[j, p + WEIGHT]
        if feasible:
            for j in range(k):
                leap[j, p + WEIGHT] /= total  # a long step magnifies rounding in their sum
            return length
        length = 0.5 * (length + 1)
    copy(twice, leap)
    return 1.0


@kernel
def climb(
    table: Floats,
    problem: Problem,
    theta: Floats,
    outcome: Floats,
    budget: int,
    effort: Effort,
    leader: float,
    work: Workspace,
    spare: Floats,
) -> None:
    """Improve `theta` in place by SQUAREM, which falls back on EM and so never descends."""
    once, twice, leap = spare[0], spare[1], spare[2]
    previous, pace, limit, steps = -math.inf, 0.0, 4.0, 0
    while True:
        loglik = em_step(table, problem, theta, once, work)
        steps += 1
        converged = loglik - previous < effort.least_gain
        # SQUAREM's gains are erratic, so the pace forgets a good cycle only by degrees.
        pace = max(loglik - previous, 0.5 * pace) if steps > 1 else 0.0
        outrun = steps > 4 and pace * effort.patience < leader - loglik
        if converged or outrun or steps >= budget or math.isnan(loglik):
            break
        previous = loglik
        plain = em_step(table, problem, once, twice, work)
        if math.isnan(plain):
            loglik = plain
            break
        length = extrapolate(theta, once, twice, leap, limit)
        steps += 2
        if em_step(table, problem, leap, theta, work) >= plain:
            limit = max(limit, 4 * length)
        else:
            copy(twice, theta)
            limit = max(2.0, length / 4)
    collapsed = math.isnan(loglik)
    outcome[LOGLIK] = -math.inf if collapsed else loglik
    outcome[CONVERGED] = converged
    outcome[VERDICT] = DEGENERATE if collapsed else OUTRUN if outrun else UNFINISHED
    outcome[STEPS] += steps


@kernel
def most_promising(outcomes: Floats) -> int:
    """Return the unfinished start with the highest log-likelihood, or -1."""
    best, highest = -1, -math.inf
    for s in range(outcomes.shape[0]):
        if outcomes[s, VERDICT] == UNFINISHED and outcomes[s, LOGLIK] > highest:
            best, highest = s, outcomes[s, LOGLIK]
    return best


@entry_point
def climb_starts(
    tables: Floats,
    problem: Problem,
    thetas: Floats,
    outcomes: Floats,
    baselines: Floats,
    effort: Effort,
    guard: Thresholds,
    work: Workspace,
    spare: Floats,
    tallies: Floats,
) -> None:
    """For each data set, run all its starts briefly, then finish and judge the best few.

    `thetas` is (data sets, starts, K, p + 2) and is improved in place. `outcomes` is (data sets,
    starts, 4), and zero on entry. `baselines` holds the log-likelihoods of K - 1.
    """
    for b in range(tables.shape[0]):
        table, results = tables[b], outcomes[b]
        finished, leader = 0, -math.inf
        for s in range(thetas.shape[1]):
            theta, outcome = thetas[b, s], results[s]
            climb(table, problem, theta, outcome, effort.screen_steps, effort, leader, work, spare)
        for _ in range(ATTEMPTS_PER_FINISH * effort.finish):
            s = most_promising(results)
            if s < 0 or finished == effort.finish:
                break
            theta, outcome = thetas[b, s], results[s]
            if not outcome[CONVERGED]:
                climb(table, problem, theta, outcome, effort.max_steps, effort, leader, work, spare)
            if abs(outcome[LOGLIK] - leader) < SAME_MAXIMUM:
                outcome[VERDICT] = ACCEPTED
            elif outcome[VERDICT] == UNFINISHED:
                lead = outcome[LOGLIK] - baselines[b]
                outcome[VERDICT] = judge(table, problem, theta, lead, guard, work, tallies)
            if outcome[VERDICT] == ACCEPTED:
                leader = max(leader, outcome[LOGLIK])
            finished += outcome[VERDICT] == ACCEPTED or outcome[VERDICT] == OUTRUN
