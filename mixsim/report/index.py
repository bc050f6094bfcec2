"""The tables and figures under a directory, and their Markdown index.

The index is made from the files alone, so it is the same with and without the stores.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from mixsim.report.escaping import markdown_text
from mixsim.report.paper.audit import AUDIT_FILES
from mixsim.report.pictures import Picture, read_picture
from mixsim.report.studies import STUDY_FILES
from mixsim.report.tables import Table, read_table

SIGNATURE = "<!-- Written by `mixsim report`, which replaces this file. -->"
_ORDER = ("table-1", "table-errata", *AUDIT_FILES, *STUDY_FILES, ".*")
# What the index shows in place, and does not merely link. A summary displaces the rest.
_SHOWN_SUMMARIES = "table-(progress|correct)|figure-correct-n"
_SHOWN = r"table-(progress|\d[ab]?|criteria|blrt|claims|guard-claims)|(?!table-).*"
_MAX_SHOWN_ROWS = 50
_FORMATS = {"csv": "CSV", "md": "Markdown", "tex": "LaTeX", "png": "PNG", "pdf": "PDF"}


def saved_items(folder: Path) -> list[Table | Picture]:
    """Return the formatted tables and the figures that mixsim wrote in a folder."""

    def place(item: Table | Picture) -> int:
        return next(i for i, pattern in enumerate(_ORDER) if re.fullmatch(pattern, item.name))

    tables = [
        read_table(path)
        for path in sorted(folder.glob("table-*.md"))
        if re.fullmatch("|".join(_ORDER[:-1]), path.stem)
    ]
    pictures = filter(None, map(read_picture, sorted(folder.glob("*.png"))))
    return sorted([*tables, *pictures, *_diagnostic_tables(folder)], key=place)


def _diagnostic_tables(folder: Path) -> list[Table]:
    if not (folder / "diagnostics.json").is_file():  # then files with these names are not ours
        return []
    paths = (folder / "solutions.md", folder / "bootstrap_parameters.md")
    return [read_table(path) for path in paths if path.is_file()]


def saved_outputs(directory: Path) -> dict[Path, list[Table | Picture]]:
    """Look in `directory` and up to two levels down. A folder's single samples come first."""
    below = [path for pattern in ("*/", "*/*/") for path in directory.glob(pattern)]
    found = {folder: saved_items(folder) for folder in sorted([directory, *below])}

    def rank(folder: Path) -> int:
        is_study = any(item.name == "table-model" for item in found[folder])
        return 0 if folder == directory else 1 if is_study and folder.parent == directory else 2

    return {folder: found[folder] for folder in sorted(found, key=rank) if found[folder]}


def heading(folder: Path, directory: Path) -> str:
    return "Overview" if folder == directory else folder.relative_to(directory).as_posix()


def render_index(directory: Path, outputs: dict[Path, list[Table | Picture]]) -> str:
    blocks = [
        SIGNATURE,
        "# Results",
        "`mixsim report` also writes `report.html`, which has all of this on one page.",
    ]
    for folder, items in outputs.items():
        blocks += [f"## {markdown_text(heading(folder, directory))}"]
        blocks += _folder_blocks(folder, directory, items)
    return "\n\n".join(blocks) + "\n"


def _folder_blocks(folder: Path, directory: Path, items: list[Table | Picture]) -> Iterator[str]:
    summarised = any(item.name == "table-correct" for item in items)
    linked = []
    for item in items:
        stem = quote((folder / item.name).relative_to(directory).as_posix())
        links = " · ".join(
            f"[{label}]({stem}.{suffix})"
            for suffix, label in _FORMATS.items()
            if (folder / f"{item.name}.{suffix}").is_file()
        )
        shown = re.fullmatch(_SHOWN_SUMMARIES if summarised else _SHOWN, item.name)
        if isinstance(item, Picture) and shown:
            yield f"![{markdown_text(item.name)}]({stem}.png)"
            yield f"{markdown_text(item.caption)} {links}"
        elif isinstance(item, Table) and shown and len(item.frame) <= _MAX_SHOWN_ROWS:
            yield (folder / f"{item.name}.md").read_text(encoding="utf-8").strip()
            yield links
        else:
            title = item.title if isinstance(item, Table) else item.caption
            opening = re.split(r"(?<!^Figure \d)(?<!^Table \d)(?<!^Table \d\w)\. ", title)[0]
            linked.append(f"- {markdown_text(opening)}: {links}")
    if linked:
        yield "\n".join(linked)
