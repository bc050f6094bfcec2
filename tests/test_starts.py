import numpy as np
import pandas as pd
import pytest

import mixsim
from mixsim.mixture.batch import canonical_batch, orthonormalise, standardise
from mixsim.mixture.fit import fit_from, fit_path
from mixsim.mixture.parameters import Mixture, Sample
from mixsim.mixture.parts import factor_levels
from mixsim.mixture.search import levels
from mixsim.mixture.settings import Search
from mixsim.mixture.subsample import subsample


def dummies(codes):
    return codes[:, None] == np.arange(1, codes.max() + 1)


def lines_by_level(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(600), rng.random(600), dummies(rng.integers(8, size=600))])
    lines = rng.normal(0, 2, (3, 9)) + np.outer([0, 4, 8], np.eye(9)[0])
    truth = Mixture([0.25, 0.35, 0.4], lines, [0.6] * 3)
    return truth, Sample(x, truth.sample(x, rng))


@pytest.mark.parametrize("seed", range(8))
def test_a_tight_cluster_inside_a_wide_component_is_found(seed):
    rng = np.random.default_rng(seed)
    centre = rng.uniform(-1, 5)
    y = np.concatenate([rng.normal([[0], [4]], 1, (2, 900)).ravel(), rng.normal(centre, 0.002, 30)])
    best = mixsim.select("y ~ 1", pd.DataFrame({"y": y}), 4, seed=seed).best()
    assert best.k == 3
    assert best.coefficients[-1, 0] == pytest.approx(centre, abs=0.003)


@pytest.mark.parametrize("seed", range(8))
def test_lines_are_joined_rightly_across_the_levels_of_a_factor(seed):
    truth, sample = lines_by_level(seed)
    found = fit_path(sample, 3, Search(starts=200), seed)[-1]
    assert found.loglik >= fit_from(sample, truth, Search()).loglik - 1e-3


def test_each_factor_gives_its_levels_with_the_baseline():
    rng = np.random.default_rng(0)
    site, shift, flag = (rng.integers(count, size=60) for count in (4, 3, 2))
    x = np.column_stack([np.ones(60), dummies(site), rng.random(60), dummies(shift), 5 + flag])
    expected = [*(site == i for i in (1, 2, 3, 0)), *(shift == i for i in (1, 2, 0)), flag == 1]
    np.testing.assert_array_equal(list(factor_levels(x)), expected)


@pytest.mark.parametrize("columns", [1, 2, 9])
def test_a_response_gets_the_same_fit_alone_as_in_a_batch(columns):
    truth, sample = lines_by_level(0)
    responses = truth.sample(sample.x, np.random.default_rng(1), 4)
    basis = orthonormalise(sample.x[:, :columns])
    *_, together = levels(standardise(basis, responses), 3, Search(), range(4))
    for index, y in enumerate(responses):
        *_, alone = levels(standardise(basis, y[None]), 3, Search(), [index])
        np.testing.assert_array_equal(alone.thetas[0], together.thetas[index])


def test_a_subsample_has_the_worst_rows_and_no_row_twice():
    rng = np.random.default_rng(0)
    batch, _ = canonical_batch(Sample(np.ones((900, 1)), rng.normal(size=900)))
    y, misfit = batch.tables[0, 1, :900], rng.random(900)
    taken, masses = subsample(batch, misfit, 800, rng).tables[0, 1:3]
    assert len(set(taken) & set(y)) == 800
    assert set(taken[:100]) == set(y[np.argsort(misfit)[-100:]])
    assert masses[:100].sum() / masses.sum() == pytest.approx(100 / 900)


def test_the_default_starts_follow_the_design():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    counts = [mixsim.fit(formula, data, 2).to_dict()["starts"] for formula in ("y ~ x", "y ~ 1")]
    assert counts == [200, 40]
