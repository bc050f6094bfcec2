"""Read the requested columns of an Excel workbook, a row at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import pandas as pd

from mixsim.errors import InputError
from mixsim.inputs.cells import Cells, Request, check_rows, sheet_cells
from mixsim.inputs.layout import SEARCHED_ROWS, Header, find_header, is_filled, no_header
from mixsim.inputs.names import find_column, listing, quoted
from mixsim.inputs.options import ReadOptions

MAX_UNZIPPED = 2_000_000_000  # bytes: a full sheet of about 40 columns


def read_workbook(stream: BinaryIO, request: Request, options: ReadOptions, source: str) -> Cells:
    from openpyxl import load_workbook

    _check_size(stream, source)
    with closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title, header = _choose_sheet(sheets, request, options, source)
        used = {name: find_column(name, header.names, source) for name in request.names}
        columns: dict[int, list[object]] = {position: [] for position in used.values()}
        filled = []
        for row in islice(_rows(sheets[title]), header.row + 1, None):
            filled.append(is_filled(map(str, row)))
            check_rows(len(filled), source)
            for position, column in columns.items():
                column.append(row[position] if position < len(row) else "")
    body = pd.DataFrame(columns, index=range(len(filled)), dtype=object)
    return sheet_cells(body, used, np.array(filled), header.row + 2, source)


def _check_size(stream: BinaryIO, source: str) -> None:
    """The stated sizes can be trusted, since `zipfile` reads no member past its own."""
    with ZipFile(stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNZIPPED:
        raise InputError(
            f"{source} unzips to {size / 1e9:,.1f} GB, past the limit of {MAX_UNZIPPED / 1e9:g} GB "
            "for a workbook. Save the sheet as CSV."
        )


def _rows(sheet: Any) -> Iterator[list[object]]:
    """Yield each row as far as its last cell, with "" for an empty cell and NaN for an error."""
    sheet.reset_dimensions()  # some programs state them wrongly
    for row in sheet.rows:
        yield [
            "" if cell.value is None else np.nan if cell.data_type == "e" else cell.value
            for cell in row
        ]


def _choose_sheet(
    sheets: Mapping[str, Any], request: Request, options: ReadOptions, source: str
) -> tuple[str, Header]:
    headers = {}
    for title in _named_sheets(list(sheets), options.sheet, source):
        rows = list(islice(_rows(sheets[title]), (options.header_row or 0) + SEARCHED_ROWS))
        width = max(map(len, rows), default=0)
        text = [[*map(str, row), *[""] * (width - len(row))] for row in rows]
        if header := find_header(text, request.names, options.header_row):
            headers[title] = header
    if not headers:
        raise no_header(source, options.header_row)
    complete = [title for title, header in headers.items() if header.rank[0] == len(request.names)]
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
