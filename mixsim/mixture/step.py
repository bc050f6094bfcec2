"""One EM step, compiled.

A `table` holds one data set, a variable to a row: p design columns, then the rows named below. It
is padded with observations of zero mass to a multiple of `WIDE`. A `theta` holds one mixture, a
component to a row: p coefficients, then its weight and its variance.
"""

import math
from typing import NamedTuple

import numpy as np

from mixsim.arrays import Floats
from mixsim.mixture.jit import entry_point, kernel
from mixsim.mixture.lanes import add_up, exp2_nonpositive, full, load, maximum, multiply_up, store

RESPONSE, MASS, TIE = 0, 1, 2  # rows of a table, counted from p
WEIGHT, VARIANCE = 0, 1  # columns of a theta, counted from p
BLOCK = 256  # observations per pass, so that the working set stays in the first-level cache
WIDE = 16  # lanes in the E-step: several registers at once hide the latency of the series
NARROW = 4  # lanes in the sums, where ten running totals must fit in registers
TILE = 3  # cross products are summed for three variables by three at a time
LOG_2, LOG_2PI = math.log(2), math.log(2 * math.pi)
PRODUCT_SEED = 2.0**-32  # keeps a block's product of totals, each in [1, K], from overflowing
LOG_PRODUCT_SEED = WIDE * math.log(PRODUCT_SEED)
SINGULAR = 1e-11  # a pivot this small, relative to its diagonal, is a direction without data


class Problem(NamedTuple):
    """What the step needs to know besides the table."""

    n: int
    weighted: bool
    equal_variance: bool
    variance_floor: float


class Workspace(NamedTuple):
    """Scratch arrays, so that nothing is allocated inside the iteration."""

    block: Floats  # p columns, K residuals, K posteriors and one row of totals, for one block
    moments: Floats  # (K, >p, >p): weighted cross products of the columns and the residual
    terms: Floats  # (K, 3): each component's log2 height, log2 curvature and size


def workspace(k: int, p: int) -> Workspace:
    side = (p // TILE + 1) * TILE
    height, width = p + 2 * k + 1, BLOCK + 8  # the extra line spreads rows over the cache's sets
    memory = np.empty(height * width + 8)
    start = -memory.ctypes.data % 64 // 8  # on a cache line
    block = memory[start : start + height * width].reshape(height, width)
    return Workspace(block, np.empty((k, side, side)), np.empty((k, 3)))


@kernel
def prepare(theta: Floats, terms: Floats) -> None:
    """Write each component's log joint density as height - curvature * residual**2, in base 2."""
    p = theta.shape[1] - 2
    for j in range(theta.shape[0]):
        precision = 1 / theta[j, p + VARIANCE]
        terms[j, 0] = 0.5 / LOG_2 * math.log(theta[j, p + WEIGHT] ** 2 * precision)
        terms[j, 1] = 0.5 / LOG_2 * precision
        terms[j, 2] = 0.0


@kernel
def log_joints(table: Floats, first: int, rows: int, theta: Floats, work: Workspace) -> float:
    """Fill the block with columns, residuals, log joints and their peaks; return the peaks' sum."""
    block, terms = work.block, work.terms
    k, p = theta.shape[0], theta.shape[1] - 2
    peaks = full(0.0, WIDE)
    for i in range(0, rows, WIDE):
        for a in range(p):
            store(block, a, i, load(table, a, first + i, WIDE))
        peak = full(-1e300, WIDE)
        for j in range(k):
            residual = load(table, p + RESPONSE, first + i, WIDE)
            for a in range(p):
                residual -= theta[j, a] * load(block, a, i, WIDE)
            store(block, p + j, i, residual)
            log_joint = terms[j, 0] - terms[j, 1] * residual * residual
            store(block, p + k + j, i, log_joint)
            peak = maximum(peak, log_joint)
        store(block, p + 2 * k, i, peak)
        peaks += peak * load(table, p + MASS, first + i, WIDE)
    return LOG_2 * add_up(peaks)


@kernel
def expect(
    table: Floats, first: int, rows: int, weighted: bool, theta: Floats, work: Workspace
) -> float:
    """Fill the block with residuals and mass-weighted posteriors; return its log-likelihood.

    The constant in the normal density is left out. Separate passes overlap better than one.
    """
    block, k, p = work.block, theta.shape[0], theta.shape[1] - 2
    joints, totals = p + k, p + 2 * k
    loglik = log_joints(table, first, rows, theta, work)
    for i in range(0, rows, WIDE):
        total = full(0.0, WIDE)
        for j in range(joints, totals):
            joint = exp2_nonpositive(load(block, j, i, WIDE) - load(block, totals, i, WIDE))
            store(block, j, i, joint)
            total += joint
        store(block, totals, i, total)
    product = full(PRODUCT_SEED, WIDE)
    for i in range(0, rows, WIDE):
        mass, total = load(table, p + MASS, first + i, WIDE), load(block, totals, i, WIDE)
        product *= (total - 1.0) * mass + 1.0
        share = mass / total
        for j in range(joints, totals):
            store(block, j, i, share * load(block, j, i, WIDE))
    if not weighted:  # masses are 0 or 1, so one logarithm serves the whole block
        return loglik + math.log(multiply_up(product)) - LOG_PRODUCT_SEED
    run, held = 1.0, 0.0  # neighbours of equal mass, as in a subsample or a stratum, share one too
    for i in range(rows):
        if table[p + MASS, first + i] != held or run > 1e300:
            loglik += held * math.log(run)
            run, held = 1.0, table[p + MASS, first + i]
        run *= block[totals, i]
    return loglik + held * math.log(run)


@kernel
def accumulate(rows: int, p: int, work: Workspace) -> None:
    """Add the block's weighted cross products to the lower triangle of each component's moments."""
    block, moments = work.block, work.moments
    k = moments.shape[0]
    for j in range(k):
        posterior, residual = p + k + j, p + j
        for a in range(0, p + 1, TILE):
            # Variable p is the residual; it also fills out the last tile.
            a0 = a if a < p else residual
            a1 = a + 1 if a + 1 < p else residual
            a2 = a + 2 if a + 2 < p else residual
            size = s00 = s10 = s11 = s20 = s21 = s22 = full(0.0, NARROW)
            for i in range(0, rows, NARROW):
                w, x0 = load(block, posterior, i, NARROW), load(block, a0, i, NARROW)
                x1, x2 = load(block, a1, i, NARROW), load(block, a2, i, NARROW)
                w1, w2 = w * x1, w * x2
                size, s00, s10, s11 = size + w, s00 + w * x0 * x0, s10 + w1 * x0, s11 + w1 * x1
                s20, s21, s22 = s20 + w2 * x0, s21 + w2 * x1, s22 + w2 * x2
            if a == 0:
                work.terms[j, 2] += add_up(size)
            _add_three(moments, j, a, a, s00, s10, s20)
            _add_three(moments, j, a, a + 1, s10, s11, s21)
            _add_three(moments, j, a, a + 2, s20, s21, s22)
            for b in range(0, a, TILE):
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = full(0.0, NARROW)
                for i in range(0, rows, NARROW):
                    w = load(block, posterior, i, NARROW)
                    w0, w1 = w * load(block, a0, i, NARROW), w * load(block, a1, i, NARROW)
                    w2 = w * load(block, a2, i, NARROW)
                    x = load(block, b, i, NARROW)
                    s00, s10, s20 = s00 + w0 * x, s10 + w1 * x, s20 + w2 * x
                    x = load(block, b + 1, i, NARROW)
                    s01, s11, s21 = s01 + w0 * x, s11 + w1 * x, s21 + w2 * x
                    x = load(block, b + 2, i, NARROW)
                    s02, s12, s22 = s02 + w0 * x, s12 + w1 * x, s22 + w2 * x
                _add_three(moments, j, a, b, s00, s10, s20)
                _add_three(moments, j, a, b + 1, s01, s11, s21)
                _add_three(moments, j, a, b + 2, s02, s12, s22)


@kernel
def _add_three(
    moments: Floats, j: int, a: int, b: int, top: Floats, middle: Floats, bottom: Floats
) -> None:
    moments[j, a, b] += add_up(top)
    moments[j, a + 1, b] += add_up(middle)
    moments[j, a + 2, b] += add_up(bottom)


@kernel
def regress(moments: Floats, p: int) -> float:
    """Regress variable p on the others, in place, by an LDL factorisation of the lower triangle.

    Leaves the coefficients in `moments[p, :p]` and returns the residual sum of squares. A direction
    that holds no data, such as an unseen factor level, gets the coefficient zero.
    """
    for a in range(p + 1):
        remainder = moments[a, a]
        for b in range(a):
            value = moments[a, b]
            for c in range(b):
                value -= moments[c, a] * moments[b, c]
            moments[b, a] = value  # the upper triangle keeps L times D
            moments[a, b] = value * moments[b, b]
            remainder -= value * moments[a, b]
        moments[a, a] = 1 / remainder if remainder > SINGULAR * moments[a, a] else 0.0
    for a in range(p - 1, -1, -1):
        for b in range(a + 1, p):
            moments[p, a] -= moments[b, a] * moments[p, b]
    return remainder


@kernel
def em_step(
    table: Floats, problem: Problem, theta: Floats, updated: Floats, work: Workspace
) -> float:
    """Write one EM update of `theta` to `updated`, and return the log-likelihood of `theta`.

    Returns NaN if a component collapses.
    """
    k, p = theta.shape[0], theta.shape[1] - 2
    moments, terms = work.moments, work.terms
    prepare(theta, terms)
    for j in range(k):
        for a in range(moments.shape[1]):
            for b in range(moments.shape[1]):
                moments[j, a, b] = 0.0
    loglik = -0.5 * problem.n * LOG_2PI
    for first in range(0, table.shape[1], BLOCK):
        rows = min(BLOCK, table.shape[1] - first)
        loglik += expect(table, first, rows, problem.weighted, theta, work)
        accumulate(rows, p, work)
    pooled = 0.0
    for j in range(k):
        # Regressing the current residuals, not y, keeps the variance free of cancellation.
        squares = regress(moments[j], p)
        for a in range(p):
            updated[j, a] = theta[j, a] + moments[j, p, a]
        updated[j, p + VARIANCE] = squares / terms[j, 2]
        pooled += squares / problem.n
    for j in range(k):
        updated[j, p + WEIGHT] = terms[j, 2] / problem.n
        if problem.equal_variance:
            updated[j, p + VARIANCE] = pooled
        if not (updated[j, p + VARIANCE] > problem.variance_floor and terms[j, 2] > 1e-6):
            return math.nan
    return loglik


@kernel
def copy(source: Floats, target: Floats) -> None:
    for j in range(source.shape[0]):
        for a in range(source.shape[1]):
            target[j, a] = source[j, a]


@entry_point
def plain_steps(
    table: Floats, problem: Problem, theta: Floats, work: Workspace, count: int
) -> float:
    """Textbook EM in place, to compare with other programs; returns what the last step does."""
    loglik = math.nan
    for _ in range(count):
        loglik = em_step(table, problem, theta, theta, work)
    return loglik
