"""A study on one core and on two, and the share of its time spent outside the compiled kernel."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from measure import print_table

from mixsim.mixture import maxima, rounds
from mixsim.study.config import load_config
from mixsim.study.outputs import write_results
from mixsim.study.results import read_study
from mixsim.study.runner import run_study
from mixsim.study.store import open_store
from mixsim.study.trials import Pool


def seconds(configs, jobs):
    """Time the studies from an empty store to their CSV files."""
    start = time.perf_counter()
    for config in configs:
        with TemporaryDirectory() as folder, open_store(Path(folder)) as store:
            run_study(config, store, Pool(jobs))
            write_results(read_study(config, store, None), Path(folder))
    return time.perf_counter() - start


def one_core(configs):
    """Return the time in all, and the time inside the kernel."""
    spans = []

    def timed(kernel):
        def call(*arguments):
            start = time.perf_counter()
            result = kernel(*arguments)
            spans.append(time.perf_counter() - start)
            return result

        return call

    with (
        patch.object(maxima, "race", timed(maxima.race)),
        patch.object(rounds, "draw_starts", timed(rounds.draw_starts)),
    ):
        return seconds(configs, 1), sum(spans)


def row(n, blrt, count):
    changes = {"sample_sizes": [n], "replications": count, "blrt": {} if blrt else None}
    configs = [load_config(f"model{number}", changes) for number in (1, 2, 3, 4)]
    (one, kernel), two = one_core(configs), seconds(configs, 2)
    job = "Criteria and BLRT" if blrt else "Criteria alone"
    return job, n, count, one, two, one / two, f"{1 - kernel / one:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=200, help="per model, at n = 100")
    count = parser.parse_args().data_sets
    seconds([load_config("model2")], 1)  # loads or compiles the kernel
    jobs = [(100, True, count), (1000, True, max(2, count // 5)), (100, False, 5 * count)]
    print_table(
        "Models 1 to 4 as a study",
        ["Job", "n", "Data sets", "One core, s", "Two, s", "Speed-up", "Python and storage"],
        (row(*job) for job in jobs),
    )
    print("\nTargets: a speed-up of 1.8; Python and storage under 15% at n = 100.")


if __name__ == "__main__":
    main()
