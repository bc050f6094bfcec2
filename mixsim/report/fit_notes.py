"""Sentences about a fit or a test on a user's data: what was done, and what to beware of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import pandas as pd

from mixsim.inference.estimability import Unseen
from mixsim.inputs.design import Design
from mixsim.mixture.fit import Estimate
from mixsim.mixture.settings import MAX_K, Guard, Search
from mixsim.report.names import criterion_label, listed
from mixsim.report.page import Section

STATUSES = {
    "redundant": "redundant. No acceptable maximum beat the fit with one component fewer.",
    "not_fitted": "not fitted. There are too few rows.",
    "failed": "failed. A component collapsed; try another start.",
}


def section(notes: Sequence[str]) -> list[Section]:
    return [Section("Notes", [f"Note: {note}" for note in notes])] if notes else []


def on_data(design: Design, search: Search, seed: int) -> str:
    parts = [f"{design.sample.n:,} rows used", f"{design.dropped_rows:,} dropped"]
    parts += ["survey weights"] * (design.sample.weights is not None)
    parts += ["equal variances"] * search.equal_variance
    default = asdict(Guard())
    parts += [f"guard {k}={v:g}" for k, v in asdict(search.guard).items() if v != default[k]]
    return f"{design.formula} in {design.source}: {', '.join(parts)}, seed {seed}."


def on_starts(estimate: Estimate) -> str:
    if estimate.starts == 1:
        return "EM ran from one start, so a higher maximum may exist."
    text = (
        f"{estimate.starts_reached} of {estimate.starts} starts reached this maximum. "
        "Only the promising ones are run to the end."
    )
    return text + " A higher maximum may exist: try more starts." * (estimate.starts_reached <= 1)


def on_choice(selected: Mapping[str, int | None], estimates: Sequence[Estimate]) -> list[str]:
    if len(estimates) == 1:
        return []
    notes, largest = [], estimates[-1].k
    if names := [criterion_label(name) for name, k in selected.items() if k == largest]:
        notes.append(
            f"The best K for {listed(names)} is the largest tried, {largest}, so a larger one "
            f"may be better still.{raise_k_max(largest)}"
        )
    if estimates[0].sample.weights is not None:
        notes.append(
            "With survey weights the criteria rest on a pseudo-likelihood. They tend to choose too "
            "many components, the more so the more the weights vary."
        )
    return notes


def raise_k_max(k_max: int) -> str:
    return " Raise --k-max (k_max in Python) to see." * (k_max < MAX_K)


def on_search(estimates: Sequence[Estimate]) -> list[str]:
    notes = [
        f"K = {listed(ks)}: {meaning}"
        for status, meaning in STATUSES.items()
        if (ks := [fit.k for fit in estimates if fit.status == status])
    ]
    if ks := [fit.k for fit in estimates if fit.status == "ok" and not fit.converged]:
        notes.append(
            f"EM did not converge for K = {listed(ks)}, so the log-likelihood may be too low. "
            "A likelihood this flat usually means more components than the data support."
        )
    rejected = [
        f"{fit.k} (log-likelihood {fit.rejected_loglik:.2f})"
        for fit in estimates
        if fit.rejected_loglik is not None
    ]
    if rejected:
        notes.append(
            f"The guard rejected a higher maximum for K = {listed(rejected)} as spurious: it has "
            "a small, tight component inside another. --guard (guard in Python) adjusts the rule."
        )
    return notes


def on_model(parameters: pd.DataFrame, unseen: Iterable[Unseen], design: Design) -> list[str]:
    notes = []
    for component, own in parameters[~parameters["estimable"]].groupby("component"):
        levels = [_level(level, design) for level in unseen if level.component + 1 == component]
        notes.append(
            f"Component {component} has too few rows of its own where {' or '.join(levels)}, so "
            f"these are not estimable for it: {listed(own['parameter'])}. The weights still "
            "assume that every component occurs at every level."
        )
    fixed = (parameters["parameter"] == "weight") & (parameters["component"].max() == 1)
    if (parameters["std_error"].isna() & parameters["estimable"] & ~fixed).any():
        notes.append(
            "Some parameters have no standard error, because the likelihood is flat or not at a "
            "maximum along them. Try a smaller K or fewer terms."
        )
    return notes


def _level(level: Unseen, design: Design) -> str:
    row = int(level.rows.argmax())
    if level.factor in design.frame:
        return f"{level.factor} is {design.frame[level.factor].iloc[row]}"
    if level.factor in design.terms:
        return f"{level.factor} is {design.sample.x[row, design.terms.index(level.factor)]:g}"
    return f"{level.factor} is as in row {design.frame.index[row]}"


def on_tests(table: pd.DataFrame, alpha: float, last: Estimate) -> list[str]:
    """`last` is the largest K that the sequence of tests came to."""
    notes = []
    if last.status == "not_fitted":
        notes.append(f"K = {last.k - 1} could not be tested, so the true K may be larger.")
    elif table["rejected"].all():
        notes.append(
            f"The largest K tried, {last.k}, was reached while still rejecting, so the true K may "
            f"be larger.{raise_k_max(last.k)}"
        )
    close = table["k0"][(table["p_lower"] <= alpha) & (alpha <= table["p_upper"])]
    if len(close):
        notes.append(
            f"The p-value for K = {listed(close)} is within Monte Carlo error of alpha, so "
            "another seed could decide otherwise. Use more draws."
        )
    if failed := table["failed_draws"].sum():
        notes.append(f"{failed} draws failed. They count against rejection.")
    return notes
