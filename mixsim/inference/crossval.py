"""The k-fold cross-validated likelihood."""

import numpy as np

from mixsim.arrays import Floats, derive_seed, random_stream
from mixsim.mixture.batch import canonical_order
from mixsim.mixture.fit import fit_path
from mixsim.mixture.parameters import Sample
from mixsim.mixture.settings import Search


def cross_validate(sample: Sample, k_max: int, search: Search, folds: int, seed: int) -> Floats:
    """Return, for K = 1..k_max, minus twice the log-likelihood of the held-out rows.

    Where K is redundant on a fold, the smaller fit that it stands for makes the predictions. Where
    a fold has too few rows for K, the value is NaN.
    """
    shuffled = random_stream(seed, "folds").permutation(canonical_order(sample))
    deviances = np.zeros(k_max)
    for fold, held_out in enumerate(np.array_split(shuffled, folds)):
        training = sample.subset(np.setdiff1d(shuffled, held_out))
        mass = 1 if sample.weights is None else sample.weights[held_out]
        for fit in fit_path(training, k_max, search, derive_seed(seed, "fold", fold)):
            if fit.mixture is not None:
                densities = fit.mixture.log_density(sample.x[held_out], sample.y[held_out])
                deviance = -2 * np.sum(mass * densities)
            deviances[fit.k - 1] += np.nan if fit.status == "not_fitted" else deviance
    return deviances
