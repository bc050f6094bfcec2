"""From a formula and a user's data to a sample that can be fitted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from mixsim.arrays import Floats, Integers
from mixsim.errors import InputError
from mixsim.inputs.cells import Cells, Column, Request, as_factor, read_columns
from mixsim.inputs.formulas import Encoder, learn_encoding
from mixsim.inputs.names import quoted
from mixsim.inputs.screening import check_fittable, check_no_total, tie_notes
from mixsim.inputs.syntax import Side, parse_formula
from mixsim.inputs.tables import Data, ReadOptions, read_cells
from mixsim.mixture.parameters import Sample

AUTOMATIC = ReadOptions()
SHOWN_ROWS = 5


@dataclass(frozen=True, eq=False)
class Design:
    """A data set under a formula. Columns go by the formula's spelling of their names.

    columns: the used columns in the kept rows.
    labels: of all rows; the caller's index for a DataFrame, or a file's data rows counted from 1.
    kept: whether each of those rows is used.
    factors: each factor's level in every kept row, counted from 0.
    notes: what the user should be told about the data.
    """

    formula: str
    source: str
    sample: Sample = field(repr=False)
    columns: dict[str, Column] = field(repr=False)
    labels: pd.Index = field(repr=False)
    kept: np.ndarray = field(repr=False)
    factors: dict[str, Integers] = field(repr=False)
    notes: tuple[str, ...]
    x_encoder: Encoder = field(repr=False)
    y_encoder: Encoder = field(repr=False)

    @property
    def response(self) -> str:
        return self.y_encoder.terms[0].strip("`")

    @property
    def terms(self) -> tuple[str, ...]:
        return self.x_encoder.terms

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.x_encoder.side.columns

    @property
    def dropped_rows(self) -> int:
        return self.kept.size - self.sample.n

    @property
    def dropped(self) -> pd.Index:
        return self.labels[~self.kept]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """`columns` under their labels. Building it takes longer than a small fit."""
        return pd.DataFrame(self.columns, index=self.labels[self.kept], copy=False)

    def for_new_data(
        self, data: Data, *, need_response: bool, read: ReadOptions = AUTOMATIC
    ) -> tuple[Floats, Floats | None, pd.Index]:
        """Return x, y and the index of new rows. Those with missing values stay, as NaN."""
        names = self.covariates + self.y_encoder.side.columns * need_response
        names = tuple(dict.fromkeys(names))
        factors = [name for name in names if isinstance(self.columns[name], pd.Categorical)]
        request = Request(names, set(names).difference(factors), factors)
        cells = read_cells(data, request, read)
        columns = read_columns(cells, request)
        x = _encode_new(self.x_encoder, cells, columns)
        y = _encode_new(self.y_encoder, cells, columns)[:, 0] if need_response else None
        return x, y, cells.index


def load_design(
    formula: str, data: Data, *, weights: str | None = None, read: ReadOptions = AUTOMATIC
) -> Design:
    """Read a DataFrame, a path or "-" (standard input). `weights` names a column."""
    parsed = parse_formula(formula)
    response, covariates = parsed.response, parsed.covariates
    if response is None:
        raise InputError(f"Formula {quoted(formula)} has no response. Write it as 'y ~ x'.")
    request = _request(response, covariates, weights)
    cells = read_cells(data, request, read)
    columns = read_columns(cells, request)
    kept, notes = _usable_rows(cells, columns, weights)
    n = int(np.count_nonzero(kept))
    if cells.lines is not None:
        check_no_total(cells, columns, response.columns[0], np.flatnonzero(kept)[-1])
    columns = {name: _take(column, kept) for name, column in columns.items()}
    factors = _factor_codes(columns, covariates.factors, cells.source)
    x_encoder, x = learn_encoding(covariates, columns, n)
    y_encoder, y = learn_encoding(response, columns, n)
    _check_finite(x, x_encoder, cells, kept)
    _check_finite(y, y_encoder, cells, kept)
    sample = Sample(x, y[:, 0], None if weights is None else _mean_one(columns[weights]))
    check_fittable(sample.x, sample.y, x_encoder.terms, y_encoder.terms[0], cells.source)
    return Design(
        formula=formula,
        source=cells.source,
        sample=sample,
        columns=columns,
        labels=cells.index,
        kept=kept,
        factors=factors,
        notes=(*cells.notes, *notes, *tie_notes(sample.y, y_encoder.terms[0])),
        x_encoder=x_encoder,
        y_encoder=y_encoder,
    )


def _request(response: Side, covariates: Side, weights: str | None) -> Request:
    if weights is not None and not isinstance(weights, str):
        raise InputError("Give weights as the name of a column.")
    if set(response.columns) <= set(covariates.columns):
        raise InputError(
            f"The response {quoted(response.columns[0])} is also a covariate. Take it out of the "
            "right-hand side."
        )
    weighting = () if weights is None else (weights,)
    names = tuple(dict.fromkeys(response.columns + covariates.columns + weighting))
    bare = {v.column for v in covariates.variables.values() if not v.as_factor}
    numeric = response.numeric.union(covariates.numeric, weighting, bare & covariates.factors)
    return Request(names, numeric, covariates.factors)


def _usable_rows(
    cells: Cells, columns: Mapping[str, Column], weights: str | None
) -> tuple[np.ndarray, list[str]]:
    """Return which rows to keep, and a note on the others."""
    reasons = {f"missing {quoted(name)}": pd.isna(column) for name, column in columns.items()}
    if weights is not None:
        if (negative := columns[weights] < 0).any():
            first = int(negative.argmax())
            raise InputError(
                f"{cells.source}: column {quoted(weights)} has {columns[weights][first]:g} in "
                f"{cells.place(first)}. Weights cannot be negative."
            )
        reasons["with weight 0"] = columns[weights] == 0
    drop = reduce(np.logical_or, reasons.values())
    if drop.size and not drop.any():
        return ~drop, []
    causes = ", ".join(f"{hit.sum():,} {reason}" for reason, hit in reasons.items() if hit.any())
    if drop.all():
        detail = f" ({causes}). Fill in the values, or use other columns" if causes else ""
        raise InputError(f"{cells.source} has no usable rows{detail}.")
    labels = cells.index[drop]
    shown = ", ".join(map(str, labels[:SHOWN_ROWS])) + (", ..." if len(labels) > SHOWN_ROWS else "")
    word = "row" if len(labels) == 1 else "rows"
    return ~drop, [f"Dropped {len(labels):,} of {drop.size:,} rows ({causes}): {word} {shown}."]


def _mean_one(weights: Floats) -> Floats:
    shares = weights / weights.max()  # so that the sum cannot overflow
    return shares / shares.mean()


def _take(column: Column, kept: np.ndarray) -> Column:
    """Always a copy, so that the caller may go on to change the data."""
    taken = column[kept]
    return taken.remove_unused_categories() if isinstance(taken, pd.Categorical) else taken


def _factor_codes(
    columns: Mapping[str, Column], marked: Collection[str], source: str
) -> dict[str, Integers]:
    factors = {
        name: as_factor(column)
        for name, column in columns.items()
        if name in marked or isinstance(column, pd.Categorical)
    }
    for name, factor in factors.items():
        if len(factor.categories) == 1:
            raise InputError(
                f"{source}: the factor {quoted(name)} is constant ({quoted(factor[0])}) in the "
                "rows used. Leave it out."
            )
    return {name: factor.codes.astype(np.int64) for name, factor in factors.items()}


def _check_finite(matrix: Floats, encoder: Encoder, cells: Cells, kept: np.ndarray) -> None:
    if (finite := np.isfinite(matrix)).all():
        return
    row, term = np.argwhere(~finite)[0]
    position = int(np.flatnonzero(kept)[row])
    values = ", ".join(
        f"{name} is {cells.columns[name].iloc[position]}"
        for name in encoder.side.columns
        if name in encoder.terms[term]
    )
    remedy = "Change the term, or leave such rows out."
    if not finite[:, term].any():
        remedy = "It fails in every row: the column may have too few different values for it."
    raise InputError(
        f"{cells.source}: {encoder.terms[term]} is not a finite number in {cells.place(position)}, "
        f"where {values}. {remedy}"
    )


def _encode_new(encoder: Encoder, cells: Cells, columns: Mapping[str, Column]) -> Floats:
    complete = np.ones(len(cells.index), dtype=bool)
    for name in encoder.side.columns:
        complete &= ~pd.isna(columns[name])
    matrix = np.full((complete.size, len(encoder.terms)), np.nan)
    if n := int(np.count_nonzero(complete)):
        kept = {name: columns[name][complete] for name in encoder.side.columns}
        matrix[complete] = encoded = encoder.encode(kept, n)
        _check_finite(encoded, encoder, cells, complete)
    return matrix
