"""The guard against degenerate and spurious maxima, compiled. docs/methods.md gives the rule."""

import math
from typing import NamedTuple

from mixsim.arrays import Floats
from mixsim.mixture.jit import kernel
from mixsim.mixture.step import (
    BLOCK,
    MASS,
    TIE,
    VARIANCE,
    WEIGHT,
    Problem,
    Workspace,
    expect,
    prepare,
)

UNFINISHED, ACCEPTED, SPURIOUS, DEGENERATE, OUTRUN = 0.0, 1.0, 2.0, 3.0, 4.0
# Points per coefficient. With fewer, a line can gain a lot just by threading the outliers.
LEAST_DECISIVE = 3
SIZE, EMBEDDED, FIRST_TIE = 0, 1, 2  # columns of the tallies; one more follows per tied value


class Thresholds(NamedTuple):
    """The fields of `settings.Guard`, in a form that Numba takes."""

    small: float
    tight: float
    embedded: float
    reach: float
    decisive: float
    tied: float


@kernel
def tally(
    table: Floats, problem: Problem, theta: Floats, reach: float, work: Workspace, tallies: Floats
) -> None:
    """Count each component's effective points: all, those near another, and those on each tie.

    Points count once whatever their mass, since a heavy weight adds no evidence.
    """
    k, p = theta.shape[0], theta.shape[1] - 2
    block = work.block
    for j in range(k):
        for column in range(tallies.shape[1]):
            tallies[j, column] = 0.0
    prepare(theta, work.terms)
    for first in range(0, table.shape[1], BLOCK):
        rows = min(BLOCK, table.shape[1] - first)
        expect(table, first, rows, problem.weighted, theta, work)
        for i in range(rows):
            if table[p + MASS, first + i] == 0:
                continue
            per_mass, tie = 1 / table[p + MASS, first + i], int(table[p + TIE, first + i])
            nearby = 0
            for j in range(k):
                nearby += block[p + j, i] ** 2 < reach**2 * theta[j, p + VARIANCE]
            for j in range(k):
                posterior = block[p + k + j, i] * per_mass
                own = block[p + j, i] ** 2 < reach**2 * theta[j, p + VARIANCE]
                tallies[j, SIZE] += posterior
                tallies[j, EMBEDDED] += posterior * (nearby > own)
                if tie > 0:
                    tallies[j, FIRST_TIE + tie - 1] += posterior


@kernel
def on_two_ties(counts: Floats) -> float:
    """Return a component's effective points on its two most used tied values of y."""
    most = second = 0.0
    for column in range(FIRST_TIE, counts.size):
        second = max(second, min(most, counts[column]))
        most = max(most, counts[column])
    return most + second


@kernel
def judge(
    table: Floats,
    problem: Problem,
    theta: Floats,
    gain: float,
    guard: Thresholds,
    work: Workspace,
    tallies: Floats,
) -> float:
    """Return ACCEPTED, SPURIOUS or DEGENERATE for a maximum that beats K - 1 by `gain`."""
    k, p = theta.shape[0], theta.shape[1] - 2
    tally(table, problem, theta, guard.reach, work, tallies)
    pooled = 0.0
    for j in range(k):
        pooled += theta[j, p + WEIGHT] * theta[j, p + VARIANCE]
    suspects = 0
    for j in range(k):
        size, ratio = tallies[j, SIZE], math.sqrt(theta[j, p + VARIANCE] / pooled)
        if size <= p + 1e-6 or on_two_ties(tallies[j]) > guard.tied * size:
            return DEGENERATE
        small, tight = size < guard.small * p, ratio < guard.tight
        if small and tight and tallies[j, EMBEDDED] >= guard.embedded * size:
            if size < LEAST_DECISIVE * p:
                gain = -math.inf
            suspects += 1
            gain += p * math.log(ratio)  # any line passes through p points, however tight it is
    decisive = gain > guard.decisive * 0.5 * (p + 2) * math.log(problem.n)
    return SPURIOUS if suspects and not decisive else ACCEPTED
