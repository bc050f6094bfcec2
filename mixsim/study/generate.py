"""Simulated data sets. Each follows from the seed, the model, n and its replication alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixsim.arrays import Floats, Integers, derive_seed, random_stream
from mixsim.mixture.parameters import Mixture, Sample
from mixsim.study.distributions import Bernoulli, Fixed, Observed, Uniform
from mixsim.study.model import LABEL, RESPONSE, Model
from mixsim.study.terms import Term, parse_term, term_matrix, term_name


@dataclass(frozen=True, eq=False)
class Dataset:
    covariates: dict[str, Floats]
    y: Floats
    labels: Integers  # the true component of each row, from 0, in the config's order

    def frame(self) -> pd.DataFrame:
        """Return the covariates, y, and the true component counted from 1."""
        return pd.DataFrame({**self.covariates, RESPONSE: self.y, LABEL: self.labels + 1})


@dataclass(frozen=True, eq=False)
class Population:
    """Call it with a replication's number, from 1, for the sample that is fitted."""

    model: Model
    n: int
    study_seed: int
    formula: str | None = None

    @cached_property
    def seed(self) -> int:
        """It ignores the formula, so that ways of fitting are compared on the same data."""
        model, truth = self.model, self._truth
        laws = model.model_dump_json(include={"covariates", "errors"})
        numbers = (truth.weights, truth.coefficients, truth.sigmas, model.correlation_matrix())
        exact = [array.tolist() for array in numbers]
        return derive_seed(self.study_seed, self.n, laws, repr(model.terms), repr(exact))

    @cached_property
    def _truth(self) -> Mixture:
        return self.model.mixture

    @cached_property
    def fitted_terms(self) -> tuple[Term, ...] | None:
        """The fitted terms, or None if the formula has one that is no product of covariates."""
        if self.formula is None:
            return self.model.terms
        terms = [parse_term(name, self.model.covariates) for name in self._formula_names]
        return None if None in terms else tuple(term for term in terms if term is not None)

    @property
    def term_names(self) -> tuple[str, ...]:
        terms = self.fitted_terms
        return self._formula_names if terms is None else tuple(map(term_name, terms))

    @cached_property
    def _formula_names(self) -> tuple[str, ...]:
        return self._evaluate(pd.DataFrame(self.dataset(1).covariates, index=range(self.n)))[1]

    def _evaluate(self, frame: pd.DataFrame) -> tuple[Floats, tuple[str, ...]]:
        from mixsim.inputs.formulas import design_matrix  # slow to import, and seldom needed

        return design_matrix(str(self.formula), frame)

    def design(self, covariates: dict[str, Floats], rows: int) -> Floats:
        """Return the fitted design matrix at any values of the covariates."""
        if self.fitted_terms is None:
            return self._evaluate(pd.DataFrame(covariates, index=range(rows)))[0]
        return term_matrix(self.fitted_terms, covariates, rows)  # a hundred times as fast

    def dataset(self, replication: int) -> Dataset:
        rng = random_stream(self.seed, "data", replication)
        covariates = _draw_covariates(self.model, self.n, rng)
        labels = self._truth.draw_labels(self.n, rng)
        x = term_matrix(self.model.terms, covariates, self.n)
        y = self._truth.respond(x, labels, self.model.errors.draw(self.n, rng))
        return Dataset(covariates, y, labels)

    def __call__(self, replication: int) -> Sample:
        data = self.dataset(replication)
        return Sample(self.design(data.covariates, self.n), data.y)


def _draw_covariates(model: Model, n: int, rng: np.random.Generator) -> dict[str, Floats]:
    columns = _draw_normals(model, n, rng)
    period, rows = 1, None
    for name, law in model.covariates.items():
        match law:
            case Uniform():
                columns[name] = rng.uniform(law.low, law.high, n)
            case Bernoulli():
                columns[name] = (rng.random(n) < law.p).astype(float)
            case Fixed():
                columns[name] = np.take(law.values, np.arange(n) // period % len(law.values))
                period = min(period * len(law.values), n)
            case Observed():
                rows = rng.integers(len(law.values), size=n) if rows is None else rows
                columns[name] = np.take(law.values, rows)
    return {name: columns[name] for name in model.covariates}


def _draw_normals(model: Model, n: int, rng: np.random.Generator) -> dict[str, Floats]:
    laws = model.normals
    scores = rng.standard_normal((len(laws), n))
    if model.correlations:
        scores = np.linalg.cholesky(model.correlation_matrix()) @ scores
    return {
        name: law.mean + law.sd * z for (name, law), z in zip(laws.items(), scores, strict=True)
    }
