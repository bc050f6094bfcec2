"""Label switching: which fitted component is which."""

import numpy as np

from mixsim.arrays import Floats
from mixsim.mixture.parameters import Mixture


def match_labels(mixture: Mixture, reference: Mixture, x: Floats) -> Mixture:
    """Reorder `mixture` to follow `reference`, of the same K, by optimal assignment.

    The cost of a pair is the mean squared Wasserstein distance between their distributions of y at
    the covariates `x`, so the result does not depend on units.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    gaps = reference.means(x)[:, :, None] - mixture.means(x)[:, None, :]
    costs = np.mean(gaps**2, axis=0) + np.subtract.outer(reference.sigmas, mixture.sigmas) ** 2
    return mixture.reordered(linear_sum_assignment(costs)[1])
