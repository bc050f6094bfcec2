"""Read the requested columns of Excel, Parquet and Stata files."""

import io
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

import pandas as pd

from mixsim.errors import InputError
from mixsim.inputs.cells import Cells, Request, check_rows, frame_cells, numbered
from mixsim.inputs.names import find_column
from mixsim.inputs.options import ReadOptions
from mixsim.inputs.workbooks import read_workbook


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
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".dta": _read_stata,
}
