"""What every result on a user's data can do: print itself, and save itself."""

import html
import textwrap
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from mixsim.report.escaping import one_line
from mixsim.report.page import Section, write_report
from mixsim.report.tables import TEXT_WIDTH, Table


class Text(str):
    """A string that a prompt or a notebook shows without quotes and escapes."""

    def __repr__(self) -> str:
        return self


class Reported(ABC):
    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def sections(self, plots: bool = False) -> list[Section]:
        """Return the paragraphs and tables of the report, and its plots if asked."""

    def summary(self) -> str:
        """Return the text that the command prints."""
        blocks = (
            item.text() if isinstance(item, Table) else _paragraph(item) for item in self._items()
        )
        return Text("\n\n".join(blocks))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the tables, the plots and report.html."""
        write_report(Path(folder), self.title, self.sections(plots=True))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return "\n".join(
            item.html() if isinstance(item, Table) else f"<p>{html.escape(item)}</p>"
            for item in self._items()
        )

    def _items(self) -> list[str | Table]:
        items = (item for section in self.sections() for item in section.items)
        return [item for item in items if isinstance(item, str | Table)]


def _paragraph(text: str) -> str:
    return textwrap.fill(one_line(text), TEXT_WIDTH, break_on_hyphens=False, break_long_words=False)
