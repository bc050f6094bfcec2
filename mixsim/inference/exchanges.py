"""Starts that let two components exchange their lines on part of the covariates.

Competing solutions mostly differ in which pieces of lines they join. Random starts favour the
joins with the gentlest slopes, which would understate the share of the others.
"""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from mixsim.arrays import Floats, random_stream
from mixsim.mixture.batch import Batch, orthonormalise
from mixsim.mixture.climb import CONVERGED, SAME_MAXIMUM
from mixsim.mixture.guard import ACCEPTED
from mixsim.mixture.rounds import Level, climb_from
from mixsim.mixture.settings import Search

MOST_EXCHANGES = 40


class Exchanges:
    """The exchanges for K components at the covariates `x`; a fixed sample, if there are many."""

    def __init__(self, x: Floats, k: int) -> None:
        columns = orthonormalise(x).columns
        # Each matrix takes a line to the least-squares fit of that line on the part, zero off it.
        cuts = [columns[:, part] @ columns[:, part].T / len(x) for part in _parts(x)]
        moves = list(product(combinations(range(k), 2), cuts))
        chosen = random_stream("exchanges").permutation(len(moves))[:MOST_EXCHANGES]
        self._moves = [moves[index] for index in chosen]

    def improve(self, batch: Batch, level: Level, search: Search) -> Level:
        """Climb from every exchange of each response's best fit, for as long as that gains."""
        thetas, logliks = level.thetas.copy(), level.logliks.copy()
        converged, active = level.converged.copy(), np.flatnonzero(level.improved)
        while active.size and self._moves:
            part = replace(batch, tables=batch.tables[active])
            climbs = climb_from(part, self._starts(thetas[active]), search, finish=1)
            reached = climbs.logliks(ACCEPTED)
            gained = np.flatnonzero(reached.max(axis=1) > logliks[active] + SAME_MAXIMUM)
            active, winners = active[gained], (gained, reached[gained].argmax(axis=1))
            thetas[active], logliks[active] = climbs.thetas[winners], reached[winners]
            converged[active] = climbs.outcomes[..., CONVERGED][winners]
        return replace(level, thetas=thetas, logliks=logliks, converged=converged)

    def _starts(self, thetas: Floats) -> Floats:
        starts = np.repeat(thetas[:, None], len(self._moves), axis=1)
        for index, ((one, other), cut) in enumerate(self._moves):
            p = len(cut)
            change = np.einsum("ba,ac->bc", thetas[:, other, :p] - thetas[:, one, :p], cut)
            starts[:, index, one, :p] += change
            starts[:, index, other, :p] -= change
        return starts


def _parts(x: Floats) -> list[np.ndarray]:
    """Split the rows at the mean of each column, and into those below every mean and the rest.

    For a factor, these are its levels: one for each dummy, and the baseline.
    """
    above = [column > column.mean() for column in x.T if np.ptp(column) > 0]
    if len(above) > 1:
        above.append(np.any(above, axis=0))
    return [part for part in above if not part.all()]
