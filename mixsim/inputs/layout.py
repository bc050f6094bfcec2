"""Find the table in a file: its header row, its separator and its decimal mark."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mixsim.errors import InputError
from mixsim.inputs.cells import parse_number
from mixsim.inputs.names import fold

SEARCHED_ROWS = 100  # for the header
SEPARATORS = (",", "\t", ";", "|", " ")

_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a fraction, or thousands

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """`rank` grows with the wanted names found, a width like the rows below, and the words held."""

    row: int  # from 0
    names: Sequence[str]
    below: Rows  # the first rows that are not empty
    rank: tuple[int, bool, int]


def find_header(rows: Rows, wanted: Sequence[str], header_row: int | None) -> Header | None:
    """Return the row that most looks like the header, or None if there are only empty rows."""
    filled = [i for i, row in enumerate(rows) if is_filled(row)]
    candidates = [i for i in filled if header_row in (None, i + 1)][:SEARCHED_ROWS]
    if not candidates:
        return None
    keys = set(map(fold, wanted))
    width = Counter(len(rows[i]) for i in filled[-SEARCHED_ROWS:]).most_common(1)[0][0]
    found = {i: len(keys.intersection(map(fold, rows[i]))) for i in candidates}
    most = max(found.values())
    ranks = {
        i: (most, len(rows[i]) == width, sum(parse_number(cell, ".") is None for cell in rows[i]))
        for i in candidates
        if found[i] == most
    }
    # Where no name matches, the fullest row of words serves best for the message.
    best = max(ranks, key=lambda i: ranks[i] if most else ranks[i][::-1])
    return Header(best, rows[best], [rows[i] for i in filled if i > best], ranks[best])


def no_header(source: str, header_row: int | None) -> InputError:
    if header_row is None:
        return InputError(f"{source} is empty. It needs a row of column names, then the data.")
    return InputError(f"{source} has nothing in line {header_row}. Check --header-row.")


def is_filled(row: Iterable[str]) -> bool:
    return any(cell.strip() for cell in row)


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_head(
    text: str, wanted: Sequence[str], separator: str | None, header_row: int | None
) -> tuple[str, Header] | None:
    """Return the separator under which the start of a file has the best header, and that header."""
    found = []
    for candidate in separator or SEPARATORS:
        reader = split_rows(io.StringIO(text), candidate)
        rows = list(itertools.islice(reader, (header_row or 0) + 2 * SEARCHED_ROWS))
        header = find_header(rows, wanted, header_row)
        # Spaces also stand inside names and titles, so they need more evidence.
        if header and (separator or candidate != " " or _is_spaced_table(header, wanted)):
            found.append((candidate, header))
    return max(found, key=lambda pair: _merit(pair[1]), default=None)


def _merit(header: Header) -> tuple[int, bool, bool]:
    found, regular, words = header.rank
    return found, words > 1, regular


def _is_spaced_table(header: Header, wanted: Sequence[str]) -> bool:
    cells = [cell for row in header.below for cell in row]
    return (
        header.rank[0] == len(wanted)
        and {len(row) - len(header.names) for row in header.below} in ({0}, {1})
        and not any(re.search(r"[,;\t|]", cell) for cell in cells)
    )


def has_row_names(header: Header, separator: str, text: str) -> bool:
    """Recognise R's write.table, whose header has no cell above the row names."""
    rows = header.below
    return (
        {len(row) for row in rows} == {len(header.names) + 1}
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and len(header.names) > 1
        # Unquoted, the extra cell of a comma-separated row may be half of a decimal number.
        and (separator != "," or f'"{rows[0][0]}",' in text)
    )


def find_decimal(rows: Rows, used: Sequence[int], separator: str, source: str) -> tuple[str, str]:
    """Return the decimal mark, and a note if it rests on custom alone. Used columns count first."""
    cells = [row[i].strip() for row in rows for i in used if i < len(row)]
    mark = _evident_mark(cells)
    doubtful = [cell for cell in cells if _EITHER_MARK.fullmatch(cell)]
    if mark or not doubtful:
        return mark or ".", ""
    example = doubtful[0]
    if mark := _evident_mark(cell.strip() for row in rows for cell in row):
        return mark, ""
    if separator == ";":
        mark = "," if "," in example else "."
        return mark, (
            f"Numbers such as {example} were read as fractions. If '{mark}' sets thousands "
            "apart, give the other mark as --decimal."
        )
    if "," in example:
        raise InputError(
            f"{source}: {example} may be a fraction or a number of thousands. Give --decimal ',' "
            "for the first, or --decimal '.' for the second."
        )
    return ".", ""


def _evident_mark(cells: Iterable[str]) -> str | None:
    votes = Counter(
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and not _EITHER_MARK.fullmatch(cell) and cell != "."
        if parse_number(cell, mark) is not None
    )
    return votes.most_common(1)[0][0] if votes else None
