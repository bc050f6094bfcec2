"""One self-contained HTML page of paragraphs, tables and figures."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mixsim.files import write_atomically
from mixsim.report.pictures import Picture
from mixsim.report.tables import Table, write_table
from mixsim.version import __version__

if TYPE_CHECKING:
    from mixsim.report.style import Plot

FOLDED_ROWS = 30  # a longer table opens on a click


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A string is a paragraph of plain text."""

    title: str
    items: Sequence[str | Table | Plot | Picture]


def render_page(title: str, sections: Sequence[Section]) -> str:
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
    return template.render(title=title, sections=sections, version=__version__, folded=FOLDED_ROWS)


def write_items(items: Iterable[str | Table | Plot | Picture], folder: Path) -> None:
    """Write each table as CSV, Markdown and LaTeX, and each plot as PNG and PDF."""
    for item in items:
        if isinstance(item, Table):
            write_table(item, folder)
        elif not isinstance(item, str | Picture):
            from mixsim.report.style import write_plot

            write_plot(item, folder)


def write_report(folder: Path, title: str, sections: Sequence[Section]) -> None:
    """Write every table and plot as files, and report.html."""
    write_items((item for section in sections for item in section.items), folder)
    write_atomically(Path(folder) / "report.html", render_page(title, sections))
