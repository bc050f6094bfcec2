"""Factor levels that a component never sees, and what then cannot be estimated.

Maximum likelihood does not leave such a coefficient undetermined. It parks the component on one row
of the level, or on top of another component there, so the information matrix looks healthy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mixsim.arrays import Floats, Integers
from mixsim.mixture.fit import Estimate
from mixsim.mixture.parameters import Sample

Flags = NDArray[np.bool_]
LEAST_ROWS = 1.5  # one row only fixes the coefficient
# What a level's log-likelihood loses when a component is removed: chance, and plain need.
NEGLIGIBLE_LOSS, LARGE_LOSS = 3.0, 10.0
FLAT = 1e-11  # an eigenvalue under this share of the largest is zero but for rounding
ALIGNED = 1e-7  # a unit vector with a larger part in the flat directions depends on them


@dataclass(frozen=True, eq=False)
class Unseen:
    """A level at which a component, counted from 0, has no rows of its own."""

    component: int
    factor: str
    rows: Flags = field(repr=False)


def unseen_levels(estimate: Estimate, factors: Mapping[str, Integers]) -> tuple[Unseen, ...]:
    """Look at each level of `factors`, which map a name to one code per row.

    A level is unseen if the component has hardly a row there, or if the level does as well without
    the component although the other rows need it.
    """
    found: list[Unseen] = []
    if estimate.k == 1 or not factors:
        return ()
    for j, weight in enumerate(estimate.require_mixture().weights):
        posterior = estimate.posterior[:, j]
        losses = np.log1p(-weight) - np.log(np.maximum(1 - posterior, 1e-16))
        covered = np.zeros(estimate.n, bool)
        for name, codes in factors.items():
            counts, mass, loss = (np.bincount(codes, part) for part in (None, posterior, losses))
            expected = counts * (loss.sum() - loss) / np.maximum(estimate.n - counts, 1)
            idle = (loss < NEGLIGIBLE_LOSS) & (expected > LARGE_LOSS)
            for code in np.flatnonzero((mass < LEAST_ROWS) | idle):
                rows = codes == code
                if not covered[rows].all():
                    covered |= rows
                    found.append(Unseen(j, name, rows))
    return tuple(found)


def seen_rows(estimate: Estimate, unseen: tuple[Unseen, ...]) -> Flags:
    """Return (n, K): whether each row may inform each component."""
    seen = np.ones((estimate.n, estimate.k), bool)
    for level in unseen:
        seen[level.rows, level.component] = False
    return seen


def whitening(sample: Sample) -> Floats:
    """Return W such that the columns of x @ W are orthogonal, with mean square one."""
    return np.linalg.inv(np.linalg.qr(sample.x, mode="r")) * np.sqrt(sample.n)


def invert(information: Floats, contrasts: Floats) -> tuple[Floats, Flags]:
    """Return the inverse within the informed directions, and which contrasts lie within them."""
    values, vectors = np.linalg.eigh(information)
    informed = values > FLAT * np.abs(values).max()
    outside = np.linalg.norm(contrasts @ vectors[:, ~informed], axis=1)
    inverse = (vectors[:, informed] / values[informed]) @ vectors[:, informed].T
    return inverse, outside <= ALIGNED * np.linalg.norm(contrasts, axis=1)


def estimable(estimate: Estimate, unseen: tuple[Unseen, ...], contrasts: Floats) -> Flags:
    """Return (K, m): whether each component determines each of m combinations of coefficients."""
    known = np.ones((estimate.k, len(contrasts)), bool)
    if unseen:
        basis, seen = whitening(estimate.sample), seen_rows(estimate, unseen)
        for j in {level.component for level in unseen}:
            z = estimate.sample.x[seen[:, j]] @ basis
            known[j] = invert(z.T @ z, contrasts @ basis)[1]
    return known
