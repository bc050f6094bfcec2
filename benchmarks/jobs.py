"""Time one job in Python, in process: python jobs.py JOB DATA K K_MAX COUNT [THREADS]

The twin of peers.R. Prints the seconds and the log-likelihood reached at K.
"""

import math
import sys
import time

import numpy as np
import pandas as pd

import mixsim


def formula(data):
    return "y ~ " + (" + ".join(data.columns.drop("y")) or "1")


def mixsim_select(data, k, k_max, starts, jobs):
    choice = mixsim.select(formula(data), data, k_max, starts=starts, jobs=jobs)
    choice.best("bic")
    return choice.fits[k - 1].loglik


def mixsim_blrt(data, k, k_max, draws, jobs):
    mixsim.blrt(formula(data), data, k_max=k + 1, draws=draws, jobs=jobs)
    return math.nan


def mixsim_boot(data, k, starts, draws, jobs):
    fit = mixsim.fit(formula(data), data, k, starts=20)
    mixsim.diagnose(fit, draws=draws, starts=starts, jobs=jobs)
    return math.nan


def sklearn_select(data, k, k_max, starts, jobs):
    from sklearn.mixture import GaussianMixture

    y = data[["y"]].to_numpy()
    fits = [
        GaussianMixture(size, covariance_type="diag", n_init=starts, random_state=1).fit(y)
        for size in range(1, k_max + 1)
    ]
    return [fit.score(y) for fit in fits][k - 1] * len(y)


def main(name, path, k, k_max, count, threads=None):
    job, data = globals()[name], pd.read_csv(path)
    threads = int(threads) if threads else None
    job(data.iloc[np.linspace(0, len(data) - 1, 200).astype(int)], 2, 2, 19, threads)  # warm up
    times = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        loglik = job(data, int(k), int(k_max), int(count), threads)
        times.append(time.perf_counter() - start)
    print(np.median(times), loglik)


if __name__ == "__main__":
    main(*sys.argv[1:])
