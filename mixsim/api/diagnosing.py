"""Parametric bootstrap diagnostics of a fit, or of the model that a config states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixsim.api.arguments import checks_numbers
from mixsim.api.diagnosis import Diagnosis
from mixsim.api.fits import Fit
from mixsim.api.reported import Reported
from mixsim.api.subjects import FittedModel, Subject, stated_model
from mixsim.errors import InputError
from mixsim.inference.diagnostics import (
    DiagnosticPlan,
    Init,
    Progress,
    run_diagnostics,
)
from mixsim.inference.information import parameter_names
from mixsim.mixture.settings import STARTS, Guard, Search

if TYPE_CHECKING:
    from mixsim.study.config import Config, ConfigSource


@checks_numbers
def diagnose(
    model: Fit | ConfigSource | Config,
    *,
    draws: int = DiagnosticPlan.draws,
    init: Init = DiagnosticPlan.init,
    k: int | None = None,
    order_by: str | None = None,
    alpha: float = DiagnosticPlan.alpha,
    starts: int | None = None,
    seed: int | None = None,
    n: int | None = None,
    scenario: str | int | None = None,
    equal_variance: bool | None = None,
    guard: Guard | Mapping[str, float] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Sample from a model, refit every sample, and say what the refits show.

    model: a fit, or a config (a path, a shipped name or a dict) whose stated model is sampled.
    init: "random" searches afresh, for global questions such as identifiability; "solution" starts
        at the sampled model, for local ones such as standard errors.
    k: the number of components to refit, if not that of the sampled model.
    order_by: relabel by an ordering constraint on "weight", "sigma" or a term, in place of optimal
        assignment to the sampled model.
    alpha: the intervals have level 1 - alpha.
    starts: EM starts for each K and draw; 20, or the config's.
    seed: that of the fit or the config, unless given.
    n, scenario, equal_variance, guard: choose from or override a config. A fit has its own.
    progress: called with a number of draws just finished.
    """
    subject: Subject
    if isinstance(model, Fit):
        _refuse_config_options(n=n, scenario=scenario, equal_variance=equal_variance, guard=guard)
        subject, seed = FittedModel(model), model.seed if seed is None else seed
        search = replace(model.search, starts=STARTS if starts is None else starts)
    elif isinstance(model, Reported | pd.DataFrame):
        raise InputError("Give one fit, from mixsim.fit(...) or mixsim.select(...).best().")
    else:
        subject = stated_model(model, scenario, _overrides(n, seed, starts, equal_variance, guard))
        search, seed = subject.config.fit.search(), subject.config.seed
    column = _column(order_by, parameter_names(subject.terms), search)
    plan = DiagnosticPlan(subject.model.k if k is None else k, draws, init, column, alpha)
    result = run_diagnostics(subject.model, subject.x, search, plan, seed, jobs, progress)
    return Diagnosis(subject, result, search, seed)


def _refuse_config_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} applies to a config; a fit has its own. Leave it out.")


def _overrides(
    n: int | None,
    seed: int | None,
    starts: int | None,
    equal_variance: bool | None,
    guard: Guard | Mapping[str, float] | None,
) -> dict[str, Any]:
    values: dict[str, Any] = {
        "sample_sizes": None if n is None else [n],
        "seed": seed,
        "fit.starts": starts,
        "fit.equal_variance": equal_variance,
    }
    changes = asdict(guard) if isinstance(guard, Guard) else guard or {}
    values |= {f"fit.guard.{name}": value for name, value in changes.items()}
    return {key: value for key, value in values.items() if value is not None}


def _column(order_by: str | None, names: Sequence[str], search: Search) -> int | None:
    if order_by is None:
        return None
    usable = names[:-1] if search.equal_variance else names  # a shared sigma orders nothing
    for candidates, wanted in ((usable, order_by), (map(str.lower, usable), order_by.lower())):
        if wanted in (listed := list(candidates)):
            return listed.index(wanted)
    raise InputError(f"Cannot order the components by {order_by!r}. Use {', '.join(usable)}.")
