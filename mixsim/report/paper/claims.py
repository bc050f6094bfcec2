"""The paper's claims, each put as a statement that replicated results can bear out or not."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from mixsim.inference.shares import share_interval
from mixsim.report.paper.published import BLRT_N

RELIABLE = 0.9  # the share of data sets in which a method must be right to count as finding K
OFTEN = 0.1
SMALL, LARGE = 100, 1000
Z = 2  # Monte Carlo standard errors between a measure and its threshold that settle a cell
RULE = (
    "A cell is one model at one n. It counts for or against a claim if its measure is more than "
    "two Monte Carlo standard errors from the threshold. A claim holds if every cell is for it, "
    "mostly holds if most are and none is against, holds in part if some are for and some against, "
    "and fails if some are against and none for. "
    "The paper gives no thresholds: these are ours."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`Study.accuracy` and `Study.differences` for the paper's models, with a column `model`."""

    accuracy: pd.DataFrame
    differences: pd.DataFrame


@dataclass(frozen=True)
class Claim:
    """`measure` gives a value, low and high for each cell, which should exceed `threshold`."""

    statement: str
    test: str
    threshold: float
    measure: Callable[[Evidence], pd.DataFrame]


@dataclass(frozen=True)
class Finding:
    supporting: int
    opposing: int
    cells: int
    lowest: float
    highest: float

    @property
    def verdict(self) -> str:
        if not self.cells:
            return "not studied"
        if self.opposing:
            return "holds in part" if self.supporting else "fails"
        if self.supporting == self.cells:
            return "holds"
        return "mostly holds" if 2 * self.supporting > self.cells else "undecided"

    @property
    def span(self) -> str | None:
        ends = dict.fromkeys(f"{value:z.3f}" for value in (self.lowest, self.highest))
        return " to ".join(ends) if self.cells else None


def judge(claim: Claim, evidence: Evidence) -> Finding:
    cells = claim.measure(evidence)
    supporting, opposing = cells["low"] > claim.threshold, cells["high"] < claim.threshold
    values = cells["value"]
    return Finding(
        int(supporting.sum()), int(opposing.sum()), len(cells), values.min(), values.max()
    )


def _shares(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    low, high = share_interval(rows[column], rows["replications"], Z)
    return pd.DataFrame({"value": rows[column], "low": low, "high": high})


def _around(value: pd.Series, error: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"value": value, "low": value - Z * error, "high": value + Z * error})


def _share(
    criterion: str, column: str, n: int | None = None, models: tuple[int, ...] = (1, 2, 3, 4)
) -> Callable[[Evidence], pd.DataFrame]:
    def measure(evidence: Evidence) -> pd.DataFrame:
        rows = evidence.accuracy
        rows = rows[(rows["criterion"] == criterion) & rows["model"].isin(models)]
        return _shares(rows if n is None else rows[rows["n"] == n], column)

    return measure


def _fall_in_overfitting(evidence: Evidence) -> pd.DataFrame:
    rows = evidence.accuracy[evidence.accuracy["criterion"] == "aic"].set_index("model")
    rows = rows.assign(variance=rows["over"] * (1 - rows["over"]) / rows["replications"])
    small, large = rows[rows["n"] == SMALL], rows[rows["n"] == LARGE]
    error = (small["variance"] + large["variance"]).map(math.sqrt)
    return _around(small["over"] - large["over"], error).dropna()


def _lead_over_aic(evidence: Evidence) -> pd.DataFrame:
    rows = evidence.differences
    rows = rows[(rows["first"] == "aic") & rows["second"].isin(["bic", "icl"])]
    return _around(-rows["difference"], rows["mcse"])


_RIGHT = f"share right above {RELIABLE}"
CLAIMS = (
    Claim(
        "AIC overfits in small samples",
        f"share with too many components at n = {SMALL} above {OFTEN}",
        OFTEN,
        _share("aic", "over", SMALL),
    ),
    Claim(
        "AIC overfits more in small samples than in large ones",
        f"that share at n = {SMALL}, less that at n = {LARGE}, above 0",
        0,
        _fall_in_overfitting,
    ),
    Claim(
        "For Model 2, AIC overfits in large samples too",
        f"share with too many components at n = {LARGE} above {OFTEN}",
        OFTEN,
        _share("aic", "over", LARGE, (2,)),
    ),
    Claim(
        "For Model 3, AIC finds the true K at every n",
        _RIGHT,
        RELIABLE,
        _share("aic", "correct", models=(3,)),
    ),
    Claim("BIC finds the true K at every n", _RIGHT, RELIABLE, _share("bic", "correct")),
    Claim("ICL finds the true K at every n", _RIGHT, RELIABLE, _share("icl", "correct")),
    Claim(
        "BIC and ICL are right more often than AIC",
        "each one's paired lead in the share right above 0",
        0,
        _lead_over_aic,
    ),
    Claim(
        f"The BLRT finds the true K for Models 1, 3 and 4 at n = {BLRT_N}",
        _RIGHT,
        RELIABLE,
        _share("blrt", "correct", BLRT_N, (1, 3, 4)),
    ),
)
