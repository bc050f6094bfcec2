"""One self-contained HTML page of paragraphs, tables and figures."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mixsim.files import write_atomically
from mixsim.report.pictures import Picture
from mixsim.report.tables import Table, write_table
from mixsim.version import __version__

if TYPE_CHECKING:
    from mixsim.report.style import Plot

PAGE_NAME = "report.html"
FOLDED_ROWS = 30  # a longer table opens on a click


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A string is a paragraph of plain text."""

    title: str
    items: Sequence[str | Table | Plot | Picture]


def render_page(title: str, sections: Sequence[Section], kind: str = "") -> str:
    """`kind` is recorded in the page, so that only a result of that kind replaces it."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mixsim.report", ""),
        autoescape=True,
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests["table"] = lambda item: isinstance(item, Table)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.get_template("page.html")
    return template.render(
        title=title, kind=kind, sections=sections, version=__version__, folded=FOLDED_ROWS
    )


def write_report(folder: Path, title: str, sections: Sequence[Section], kind: str = "") -> None:
    """Write each table as CSV, Markdown and LaTeX, each plot as PNG and PDF, and the page."""
    for item in (item for section in sections for item in section.items):
        if isinstance(item, Table):
            write_table(item, folder)
        elif not isinstance(item, str | Picture):
            from mixsim.report.style import write_plot

            write_plot(item, folder)
    write_atomically(folder / PAGE_NAME, render_page(title, sections, kind))


def holds_other_page(folder: Path, kind: str) -> bool:
    """Whether the folder's page is one that mixsim wrote for another kind of result."""
    if not (folder / PAGE_NAME).is_file():
        return False
    with (folder / PAGE_NAME).open(encoding="utf-8", errors="replace") as page:
        found = re.search(r'<meta name="mixsim-kind" content="(\w+)">', page.read(500))
    return found is not None and found[1] != kind
