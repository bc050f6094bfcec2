"""Check the size that `plan` gives with a separate run, on a weakly separated design."""

import argparse
import time

from measure import print_table

import mixsim
from mixsim.arrays import derive_seed

DESIGN = {"vary": {}, "blrt": None}  # two parallel lines, three sigmas apart


def row(criterion, target, count):
    start = time.perf_counter()
    plan = mixsim.plan(
        "separation", criterion=criterion, target=target, replications=count, overrides=DESIGN
    )
    seconds = time.perf_counter() - start
    check = DESIGN | {"sample_sizes": [plan.n], "blrt": {} if criterion == "blrt" else None}
    seed = derive_seed("plan accuracy")
    study = mixsim.run("separation", replications=count, seed=seed, overrides=check)
    found = study.accuracy.set_index("criterion").loc[criterion]
    interval = "{} to {}".format(*plan.interval)
    return criterion, target, plan.n, interval, seconds, found["correct"], found["mcse"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=2000)
    parser.add_argument("--criteria", nargs="+", default=["bic", "blrt"])
    parser.add_argument("--target", type=float, default=0.8)
    options = parser.parse_args()
    print_table(
        f"Planned sizes, each checked on {options.data_sets} new data sets",
        ["Criterion", "Target", "n", "95% interval", "Seconds to plan", "Share right", "MCSE"],
        (row(name, options.target, options.data_sets) for name in options.criteria),
    )
    print("\nTarget: a share within 0.04 of the target.")


if __name__ == "__main__":
    main()
