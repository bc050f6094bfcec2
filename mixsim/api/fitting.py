"""Fit one K, or choose among several, on a user's data."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

from mixsim.api.arguments import checks_numbers
from mixsim.api.fits import Fit, Selection
from mixsim.errors import InputError
from mixsim.inputs.design import Design, load_design
from mixsim.inputs.tables import Data, ReadOptions
from mixsim.mixture.fit import fit_from, fit_path
from mixsim.mixture.parameters import Mixture
from mixsim.mixture.settings import DEEP_STARTS, DEFAULT_SEED, SCAN_STARTS, Guard, Search

Record = TypeVar("Record", Guard, ReadOptions, Mixture)
K_MAX = 5


@checks_numbers
def select(
    formula: str,
    data: Data,
    k_max: int = K_MAX,
    *,
    equal_variance: bool = False,
    weights: str | None = None,
    starts: int | None = None,
    guard: Guard | Mapping[str, float] = Search.guard,
    tolerance: float = Search.tolerance,
    max_steps: int = Search.max_steps,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    read: ReadOptions | Mapping[str, Any] | None = None,
) -> Selection:
    """Fit K = 1..k_max components and compare them by information criteria.

    formula: the regression within each component, such as "y ~ x".
    data: a DataFrame, or the path of a data file.
    equal_variance: share one sigma among the components.
    weights: the name of a column of survey weights.
    starts: EM starts for each K; 200, or 40 if there is no covariate.
    guard: the rule against spurious maxima, or changes to it, such as {"small": 0}.
    tolerance, max_steps: EM ends at this gain in log-likelihood per row, or after so many steps.
    jobs: threads; None uses every core. The result does not depend on it.
    read: how to read a file: separator, decimal, encoding, sheet, header_row.
    """
    design = load(formula, data, weights, read)
    search = deep_search(design, starts, equal_variance, tolerance, max_steps, guard)
    return select_on(design, k_max, search, seed, jobs)


@checks_numbers
def fit(
    formula: str,
    data: Data,
    k: int | None = None,
    *,
    start: Mixture | Mapping[str, Any] | None = None,
    equal_variance: bool = False,
    weights: str | None = None,
    starts: int | None = None,
    guard: Guard | Mapping[str, float] = Search.guard,
    tolerance: float = Search.tolerance,
    max_steps: int = Search.max_steps,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    read: ReadOptions | Mapping[str, Any] | None = None,
) -> Fit:
    """Fit k components. The result is the one that `select` gives for that K.

    start: weights, coefficients and sigmas from which to climb, with no search.
    The other options are those of `select`.
    """
    design = load(formula, data, weights, read)
    search = deep_search(design, starts, equal_variance, tolerance, max_steps, guard)
    if start is None:
        if k is None:
            raise InputError("Give k, the number of components, or let mixsim.select choose it.")
        return select_on(design, k, search, seed, jobs).fits[-1]
    mixture = as_record(Mixture, start)
    if k not in (None, mixture.k):
        raise InputError(f"k is {k}, but start has {mixture.k} components. Make them agree.")
    return Fit(fit_from(design.sample, mixture, search), design, search, seed)


def deep_search(
    design: Design,
    starts: int | None,
    equal_variance: bool,
    tolerance: float,
    max_steps: int,
    guard: Guard | Mapping[str, float],
) -> Search:
    """The search for the one fit of a user's data, which has time for more starts than a draw."""
    if starts is None:
        starts = DEEP_STARTS if design.covariates else SCAN_STARTS
    return Search(starts, equal_variance, tolerance, max_steps, as_record(Guard, guard))


def select_on(design: Design, k_max: int, search: Search, seed: int, jobs: int | None) -> Selection:
    """`select`, for data that are already loaded."""
    estimates = fit_path(design.sample, k_max, search, seed, jobs)
    return Selection(tuple(Fit(estimate, design, search, seed) for estimate in estimates))


def load(
    formula: str, data: Data, weights: str | None, read: ReadOptions | Mapping[str, Any] | None
) -> Design:
    return load_design(formula, data, weights=weights, read=as_record(ReadOptions, read or {}))


def as_record(kind: type[Record], value: Record | Mapping[str, Any]) -> Record:
    """Accept a mapping of fields in place of the record itself."""
    if isinstance(value, kind):
        return value
    try:
        return kind(**value)  # type: ignore[arg-type]
    except TypeError as error:
        names = ", ".join(field.name for field in fields(kind))
        raise InputError(f"Give a {kind.__name__}, or a dict of its fields: {names}.") from error
