"""Time one job in Python, in process: python jobs.py JOB DATA K K_MAX COUNT [THREADS]

Prints the clock time at which the job starts. A job under 10 s is then repeated for a second, so
that it is timed warm. The last line has the seconds spent on repeats, the median seconds of the
job, and the log-likelihood reached at K. A COUNT of 0 stands for the default.
"""

import math
import sys
import time

import numpy as np
import pandas as pd

import mixsim


def formula(data):
    # Not `columns.drop`, which would add a fifth to the time of the smallest job.
    return "y ~ " + (" + ".join(name for name in data if name != "y") or "1")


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

    def run():
        start = time.perf_counter()
        loglik = job(data, int(k), int(k_max), int(count) or None, threads)
        return time.perf_counter() - start, loglik

    print(time.time(), flush=True)
    (first, loglik), times = run(), []
    while first < 10 and sum(times) < 1:
        times.append(run()[0])
    print(sum(times), np.median(times or first), loglik)


if __name__ == "__main__":
    main(*sys.argv[1:])
