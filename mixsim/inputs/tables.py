"""Read the requested columns of a DataFrame, a text file, a workbook, or a Parquet or Stata file."""

import csv
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from mixsim.errors import InputError
from mixsim.inputs.cells import MISSING, Cells, Request
from mixsim.inputs.layout import (
    ADVICE,
    SEARCHED_ROWS,
    Header,
    find_decimal,
    find_header,
    has_row_names,
    split_head,
)
from mixsim.inputs.names import find_column, listing, quoted

MAX_ROWS = 10_000_000
MAX_HEADER_ROW = 1000
HEAD_BYTES = 1 << 20  # the start of a text file, from which its layout is worked out
CHUNK_CELLS = 500_000  # parsed at a time, which bounds the memory that unused columns take
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

Data = pd.DataFrame | str | PathLike[str]


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written; None leaves it to be worked out. Rows and sheets count from 1."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not re.fullmatch(r"[\t !#-/:-@\[-`{-~]", self.separator):
            raise InputError(
                f"--separator is {quoted(self.separator)}. Give one character, such as ';', or 'tab'."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {quoted(self.decimal)}. Give '.' or ','.")
        if self.header_row is not None and not 1 <= self.header_row <= MAX_HEADER_ROW:
            raise InputError(
                f"--header-row is {self.header_row}. Give a line from 1 to {MAX_HEADER_ROW:,}."
            )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding {quoted(self.encoding)} is unknown. Give one such as utf-8 or cp1252."
            ) from None


def read_cells(data: Data, request: Request, options: ReadOptions) -> Cells:
    """Read a DataFrame, a path, or "-" for standard input."""
    if isinstance(data, pd.DataFrame):
        cells = _from_frame(data, request, "data")
    elif isinstance(data, str | PathLike):
        cells = _read_file(data, request, options)
    else:
        raise InputError(
            f"The data are a {type(data).__name__}. Give a pandas DataFrame or a path."
        )
    return replace(cells, decimal=options.decimal, grouped=True) if options.decimal else cells


def _read_file(data: str | PathLike[str], request: Request, options: ReadOptions) -> Cells:
    if data == "-":
        return _read_text(io.BytesIO(sys.stdin.buffer.read()), request, options, "standard input")
    path = Path(data).expanduser()
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".sav", ".rds", ".rdata", ".gz", ".zip"):
        raise InputError(f"{path} is not a kind of file that mixsim reads. Save it as CSV or xlsx.")
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else io.BytesIO(file.read())
            if suffix in _READERS:
                return _read_binary(_READERS[suffix], stream, request, options, path.name)
            return _read_text(stream, request, options, path.name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _from_frame(frame: pd.DataFrame, request: Request, source: str) -> Cells:
    _check_rows(len(frame), source)
    labels = frame.columns.tolist()
    columns = {name: frame.iloc[:, find_column(name, labels, source)] for name in request.names}
    return Cells(columns, frame.index, source)


def _check_rows(count: int, source: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Use a sample.")


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _no_header(source: str, options: ReadOptions) -> InputError:
    if options.header_row is None:
        return InputError(f"{source} is empty. It needs a row of column names, then the data.")
    return InputError(f"{source} has nothing in line {options.header_row}. Check --header-row.")


def _read_text(stream: BinaryIO, request: Request, options: ReadOptions, source: str) -> Cells:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    encoding = options.encoding or _encoding(head, source)
    text = io.TextIOWrapper(stream, encoding)
    try:
        if text.read(1) != "\ufeff":  # a byte-order mark
            text.seek(0)
        cells = _parse_text(text, request, options, source)
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding} text throughout. Give its --encoding, such as cp1252."
        ) from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{source} cannot be split into columns ({str(error).split('C error: ')[-1].strip()}). "
            "Look for a separator or a quotation mark inside a value, or set --separator."
        ) from error
    if options.encoding or encoding.startswith("utf"):
        return cells
    note = f"The file was read as {encoding} text. If names look wrong, set --encoding."
    return replace(cells, notes=(*cells.notes, note))


def _encoding(head: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    whole_lines = head if len(head) < HEAD_BYTES else head[: (head.rfind(b"\n") + 4) // 4 * 4]
    match = from_bytes(whole_lines, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{source} is not text in a usual encoding. Give its --encoding.")
    return match.encoding


def _parse_text(
    text: io.TextIOWrapper, request: Request, options: ReadOptions, source: str
) -> Cells:
    start = text.tell()
    head = text.read(HEAD_BYTES)
    found = split_head(head, request.names, options.separator, options.header_row)
    if found is None:
        raise _no_header(source, options)
    separator, header = found
    labels = [""] * has_row_names(header, separator, head) + list(header.names)
    used = {name: find_column(name, labels, source, ADVICE) for name in request.names}
    decimal, note = options.decimal, ""
    if decimal is None:
        decimal, note = find_decimal(header.below, list(used.values()), separator, source)
    text.seek(start)
    records = csv.reader(text, delimiter=separator, skipinitialspace=True)
    for _ in range(header.row + 1):
        next(records)
    # Unused columns keep one byte, to tell empty rows. A spare column catches rows that are too
    # long, which pandas lets through under `usecols`.
    width = max([len(labels), *map(len, header.below)]) + 1
    kinds: dict[int, object] = {i: "S1" for i in range(width) if i not in used.values()}
    kinds |= {used[name]: object for name in request.factors}
    chunks = pd.read_csv(
        text,
        sep=separator,
        decimal=decimal,
        header=None,
        names=range(width),
        dtype=kinds,
        na_values=MISSING,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        float_precision="round_trip",
        low_memory=False,
        chunksize=max(1, CHUNK_CELLS // width),
    )
    cells = _gather(chunks, used, len(labels), records.line_num + 1, source)
    return replace(cells, decimal=decimal, notes=(note,) if note else ())


def _gather(
    chunks: Iterable[pd.DataFrame], used: dict[str, int], width: int, first_line: int, source: str
) -> Cells:
    """Join the used columns of the rows that hold anything."""
    parts, filled, count = [], [], 0
    for chunk in chunks:
        held = np.array([_holds_something(chunk[i]) for i in chunk])
        if (too_long := held[width:].any(axis=0)).any():
            raise InputError(
                f"{source}: line {first_line + count + too_long.argmax()} has more values than the "
                f"header's {width}. Put quotes around a value that holds the separator, or set "
                "--separator or --header-row."
            )
        count += len(chunk)
        _check_rows(count, source)
        filled.append(held.any(axis=0))
        parts.append(chunk[sorted(set(used.values()))])
    rows = np.flatnonzero(np.concatenate(filled)) if count else np.array([], dtype=int)
    if not rows.size:
        raise InputError(f"{source} has column names but no data below them.")
    if width == 1:  # there an empty line is a missing value
        rows = np.arange(rows[0], rows[-1] + 1)
    frame = _numbered(pd.concat(parts).iloc[rows])
    columns = {name: frame[position] for name, position in used.items()}
    return Cells(columns, frame.index, source, lines=rows + first_line)


def _holds_something(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.notna().to_numpy()
    return (column.notna() & ~column.isin([b"", b"\t", ""])).to_numpy()


def _read_binary(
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
    return _gather([body], used, body.shape[1], header.row + 2, source)


def _sheet_rows(book: pd.ExcelFile, sheet: str, count: int | None = None) -> pd.DataFrame:
    return book.parse(sheet, header=None, nrows=count, dtype=object, na_filter=False)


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
        raise _no_header(source, options)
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
    _check_rows(metadata.num_rows, source)
    labels = metadata.schema.to_arrow_schema().names
    used = list({labels[find_column(name, labels, source)] for name in request.names})
    frame = pd.read_parquet(stream, columns=used)
    return _from_frame(_numbered(frame.reset_index()[used]), request, source)


def _read_stata(stream: BinaryIO, request: Request, _: ReadOptions, source: str) -> Cells:
    """A variable with a label on every value is a factor, except where a number is needed."""
    content = stream.read()
    plain = pd.read_stata(io.BytesIO(content), convert_categoricals=False, convert_dates=False)
    cells = _from_frame(_numbered(plain), request, source)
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


_READERS = {
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".dta": _read_stata,
}
