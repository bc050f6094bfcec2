"""How often the BLRT of a study rejects the true K, at the 5% level."""

import argparse

import numpy as np
from measure import print_table
from search_quality import LINES, paper_sample

from mixsim.arrays import derive_seed
from mixsim.inference.blrt import TestPlan, one_test
from mixsim.mixture.fit import fit_path
from mixsim.mixture.settings import Search
from mixsim.parallel import in_threads


def size(model, n, count):
    """Run only the test of the true K. `make study` gives the whole sequence."""

    def trial(replication):
        truth, sample = paper_sample(model, n, replication)
        seed = derive_seed("size", model, n, replication)
        *_, null, alternative = fit_path(sample, truth.k + 1, Search(), seed)
        test = one_test(null, alternative, Search(), TestPlan(early_stop=True), seed)
        return test.rejected, test.draws

    rate, draws = np.mean(list(in_threads(trial, range(count), None)), axis=0)
    return model, n, f"{rate:.2%}", f"{np.sqrt(rate * (1 - rate) / count):.2%}", draws


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=2000)
    count = parser.parse_args().data_sets
    print_table(
        f"Size of the BLRT, {count} data sets a row",
        ["Model", "n", "Rejects the true K", "MCSE", "Mean draws"],
        (size(model, n, count) for n in (100, 500) for model in LINES),
    )
    print("\nTarget: 3.5% to 6.5%.")


if __name__ == "__main__":
    main()
