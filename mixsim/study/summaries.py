"""One cell's stored results, and the performance measures that follow from them."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from mixsim.arrays import Floats
from mixsim.errors import InputError
from mixsim.inference.criteria import CRITERIA, Criterion
from mixsim.inference.labels import match_labels
from mixsim.mixture.parameters import Mixture
from mixsim.study.replication import Outcome, Part, Record, chosen_k, restore_fit, restore_mixture
from mixsim.study.scenarios import Cell


@dataclass(frozen=True, eq=False)
class CellResults:
    cell: Cell
    stored: dict[Part, dict[int, str]]  # JSON by replication, decoded when needed to save memory
    added: dict[str, dict[int, list[float]]] = field(default_factory=dict)  # the user's criteria

    def outcome(self, replication: int) -> Outcome:
        outcome = {
            part: json.loads(texts[replication])
            for part, texts in self.stored.items()
            if replication in texts
        }
        for name, values in self.added.items():
            for record, value in zip(
                outcome.get("fits", ()), values.get(replication, ()), strict=True
            ):
                record[name] = value
        return outcome

    def fit_rows(self) -> Iterator[Record]:
        for replication in self.stored["fits"]:
            outcome = self.outcome(replication)
            for index, record in enumerate(outcome["fits"]):
                record.pop("mixture", None)
                validated = outcome["cv"][index] if "cv" in outcome else {}
                yield record | validated | {"replication": replication}

    def test_rows(self) -> Iterator[Record]:
        for replication, text in self.stored["blrt"].items():
            for record in json.loads(text):
                yield record | {"replication": replication}

    @cached_property
    def choices(self) -> dict[str, dict[int, int | None]]:
        """Each criterion's K, by replication."""
        names: dict[Part, list[str]] = {
            "fits": [*CRITERIA, *self.added],
            "cv": ["cv"],
            "blrt": ["blrt"],
        }
        found: dict[str, dict[int, int | None]] = {n: {} for group in names.values() for n in group}
        for replication in sorted({*self.stored["fits"], *self.stored["blrt"]}):
            outcome = self.outcome(replication)
            for part in outcome:
                for name in names[part]:
                    found[name][replication] = chosen_k(outcome, name)
        return {name: chosen for name, chosen in found.items() if chosen}

    def with_criteria(self, criteria: Mapping[str, Criterion]) -> "CellResults":
        added: dict[str, dict[int, list[float]]] = {name: {} for name in criteria}
        for replication, text in self.stored["fits"].items():
            sample = self.cell.population(replication)
            fits = [restore_fit(record, sample) for record in json.loads(text)]
            for name, criterion in criteria.items():
                values = [criterion(fit) if fit.status == "ok" else math.nan for fit in fits]
                try:
                    added[name][replication] = [float(value) for value in values]
                except (TypeError, ValueError) as error:
                    raise InputError(f"The criterion {name} must return one number.") from error
        return replace(self, added=self.added | added)


def share_error(share: float, count: int) -> float:
    """The Monte Carlo standard error of a share."""
    return math.sqrt(share * (1 - share) / count)


def _mean_error(values: Floats) -> float:
    return float(values.std(ddof=1)) / math.sqrt(values.size) if values.size > 1 else math.nan


def selection(results: CellResults) -> Iterator[Record]:
    for criterion, chosen in results.choices.items():
        counts, total = Counter(chosen.values()), len(chosen)
        for k in range(1, results.cell.experiment.k_max + 1):
            yield {
                "criterion": criterion,
                "k": k,
                "share": counts[k] / total,
                "mcse": share_error(counts[k] / total, total),
                "replications": total,
                "true_k": results.cell.scenario.true_k,
            }


def accuracy(results: CellResults) -> Iterator[Record]:
    true_k = results.cell.scenario.true_k
    for criterion, chosen in results.choices.items():
        ks = np.array(list(chosen.values()), dtype=float)  # a failure becomes NaN
        yield {
            "criterion": criterion,
            "true_k": true_k,
            "under": np.mean(ks < true_k),
            "correct": np.mean(ks == true_k),
            "over": np.mean(ks > true_k),
            "failed": np.mean(np.isnan(ks)),
            "mcse": share_error(float(np.mean(ks == true_k)), ks.size),
            "replications": ks.size,
        }


def rejections(results: CellResults) -> Iterator[Record]:
    """A data set whose sequence of tests ended before K0 counts as not rejecting K0."""
    true_k, total = results.cell.scenario.true_k, len(results.stored["blrt"])
    tests = defaultdict(list)
    for test in results.test_rows():
        if test["draws"]:
            tests[test["k0"]].append((test["rejected"], test["draws"]))
    last = min(max([true_k, *tests]), results.cell.experiment.k_max - 1) if total else 0
    for k0 in range(1, last + 1):
        rate = sum(rejected for rejected, _ in tests[k0]) / total
        yield {
            "k0": k0,
            "k1": k0 + 1,
            "kind": "power" if k0 < true_k else "size" if k0 == true_k else "beyond",
            "rate": rate,
            "mcse": share_error(rate, total),
            "replications": total,
            "tested": len(tests[k0]),
            "mean_draws": np.mean([draws for _, draws in tests[k0]] or [math.nan]),
        }


def differences(results: CellResults) -> Iterator[Record]:
    true_k = results.cell.scenario.true_k
    for (first, ours), (second, theirs) in combinations(results.choices.items(), 2):
        gaps = np.array(
            [(k == true_k) - (theirs[r] == true_k) for r, k in ours.items() if r in theirs]
        )
        if gaps.size:
            yield {
                "first": first,
                "second": second,
                "difference": gaps.mean(),
                "mcse": _mean_error(gaps),
                "replications": gaps.size,
            }


def recovery(results: CellResults) -> Iterator[Record]:
    """Bias and RMSE over the `fitted` data sets that have a fit with the true K."""
    truth, k = _fitted_truth(results.cell), results.cell.scenario.true_k
    if truth is None or k > results.cell.experiment.k_max:
        return
    x, texts = results.cell.population(1).x, results.stored["fits"]
    mixtures = (restore_mixture(json.loads(text)[k - 1]) for text in texts.values())
    estimates = np.array([_by_component(match_labels(m, truth, x)) for m in mixtures if m])
    names = ("weight", *results.cell.population.term_names, "sigma")
    for (component, column), true in np.ndenumerate(_by_component(truth)) if estimates.size else ():
        errors = estimates[:, component, column] - true
        yield {
            "component": component + 1,
            "parameter": names[column],
            "truth": true,
            "mean": true + errors.mean(),
            "bias": errors.mean(),
            "mcse": _mean_error(errors),
            "rmse": math.sqrt(np.mean(errors**2)),
            "fitted": errors.size,
            "replications": len(texts),
        }


def _fitted_truth(cell: Cell) -> Mixture | None:
    """The true parameters of the fitted terms; None if a transform has no true coefficient."""
    model, fitted = cell.population.model, cell.population.fitted_terms
    if fitted is None:
        return None
    truth = model.mixture
    columns = dict(zip(model.terms, truth.coefficients.T, strict=True))
    coefficients = np.column_stack([columns.get(term, np.zeros(model.k)) for term in fitted])
    return Mixture(truth.weights, coefficients, truth.sigmas)


def _by_component(mixture: Mixture) -> Floats:
    return np.column_stack([mixture.weights, mixture.coefficients, mixture.sigmas])


def completeness(results: CellResults) -> Iterator[Record]:
    for part, wanted in results.cell.wanted.items():
        if wanted:
            yield {"part": part, "done": len(results.stored[part]), "wanted": wanted}
