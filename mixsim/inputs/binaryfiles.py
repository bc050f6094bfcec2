"""Read the requested columns of Excel, Parquet and Stata files."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pandas as pd

from mixsim.errors import InputError
from mixsim.inputs.cells import Cells, Request, check_rows, frame_cells, numbered, sheet_cells
from mixsim.inputs.layout import SEARCHED_ROWS, Header, find_header, is_filled, no_header
from mixsim.inputs.names import find_column, listing, quoted
from mixsim.inputs.options import ReadOptions


def read_binary(
    reader: Callable[[BinaryIO, Request, ReadOptions, str], Cells],
    stream: BinaryIO,
    request: Request,
    options: ReadOptions,
    source: str,
) -> Cells:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about cell styles
            return reader(stream, request, options, source)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"Reading {source} needs openpyxl (xlsx) or pyarrow (Parquet). Install it with pip, "
            "or save the data as CSV."
        ) from error
    except Exception as error:  # damaged files fail in more ways than these libraries list
        raise InputError(
            f"{source} is damaged, or is not what its extension says ({error}). Save it again."
        ) from error


def _read_workbook(stream: BinaryIO, request: Request, options: ReadOptions, source: str) -> Cells:
    with pd.ExcelFile(stream, engine="openpyxl") as book:
        sheet, header = _choose_sheet(book, request, options, source)
        used = {name: find_column(name, header.names, source) for name in request.names}
        body = _sheet_rows(book, sheet).iloc[header.row + 1 :]
    filled = np.array([is_filled(map(str, row)) for row in body.to_numpy()])
    return sheet_cells(body, used, filled, header.row + 2, source)


def _sheet_rows(book: pd.ExcelFile, sheet: str, count: int | None = None) -> pd.DataFrame:
    return pd.read_excel(book, sheet, header=None, nrows=count, dtype=object, na_filter=False)


def _choose_sheet(
    book: pd.ExcelFile, request: Request, options: ReadOptions, source: str
) -> tuple[str, Header]:
    headers = {}
    for sheet in _named_sheets(book.sheet_names, options.sheet, source):
        rows = _sheet_rows(book, sheet, (options.header_row or 0) + SEARCHED_ROWS)
        text = [list(map(str, row)) for row in rows.to_numpy()]
        if header := find_header(text, request.names, options.header_row):
            headers[sheet] = header
    if not headers:
        raise no_header(source, options.header_row)
    complete = [sheet for sheet, header in headers.items() if header.rank[0] == len(request.names)]
    if len(complete) > 1:
        raise InputError(
            f"{source}: the sheets {listing(complete)} all have these columns. Choose with --sheet."
        )
    return max(headers.items(), key=lambda pair: pair[1].rank)


def _named_sheets(sheets: Sequence[str], wanted: str | int | None, source: str) -> Sequence[str]:
    if wanted is None:
        return sheets
    choices = {str(i): sheet for i, sheet in enumerate(sheets, 1)} | {s: s for s in sheets}
    if str(wanted) not in choices:
        raise InputError(f"{source} has no sheet {quoted(wanted)}. It has {listing(sheets)}.")
    return [choices[str(wanted)]]


def _read_parquet(stream: BinaryIO, request: Request, _: ReadOptions, source: str) -> Cells:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(stream)
    check_rows(metadata.num_rows, source)
    labels = metadata.schema.to_arrow_schema().names
    used = list({labels[find_column(name, labels, source)] for name in request.names})
    frame = pd.read_parquet(stream, columns=used)
    return frame_cells(numbered(frame.reset_index()[used]), request, source)


def _read_stata(stream: BinaryIO, request: Request, _: ReadOptions, source: str) -> Cells:
    """A variable with a label on every value is a factor, except where a number is needed."""
    content = stream.read()
    plain = pd.read_stata(io.BytesIO(content), convert_categoricals=False, convert_dates=False)
    cells = frame_cells(numbered(plain), request, source)
    columns = dict(cells.columns)
    if free := {name: columns[name].name for name in request.names if name not in request.numeric}:
        labelled = pd.read_stata(
            io.BytesIO(content), columns=list(set(free.values())), convert_dates=False
        )
        for name, variable in free.items():
            column = labelled[variable]
            partly = column.dtype == "category" and "mixed" in column.cat.categories.inferred_type
            columns[name] = column.astype(object) if partly else column
    return replace(cells, columns=columns)


READERS = {
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".dta": _read_stata,
}
