"""How often the BLRT of a study rejects the true K, at the 5% level."""

import argparse

from measure import print_table

import mixsim
from mixsim.study.config import load_config

ONE_LINE = [{"weight": 1, "coefficients": {"intercept": 0, "x": 1}, "variance": 0.1}]
DESIGNS = {
    "One line": ("model1", {"model.components": ONE_LINE}),
    **{f"Model {number}": (f"model{number}", {}) for number in (1, 2, 3, 4)},
}


def size(design, n, count):
    config = load_config(*DESIGNS[design])
    changes = {"sample_sizes": [n], "blrt": {}, "fit.k_max": config.model.k + 1}
    study = mixsim.run(config, replications=count, overrides=changes)
    row = study.rejections.query("kind == 'size'").iloc[0]
    return design, n, f"{row['rate']:.2%}", f"{row['mcse']:.2%}", row["tested"], row["mean_draws"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=2000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 500])
    options = parser.parse_args()
    print_table(
        f"Size of the BLRT, {options.data_sets} data sets a row",
        ["Design", "n", "Rejects the true K", "MCSE", "Reached that test", "Mean draws"],
        (size(design, n, options.data_sets) for n in options.sizes for design in DESIGNS),
    )
    print("\nTarget: 3.5% to 6.5%.")


if __name__ == "__main__":
    main()
