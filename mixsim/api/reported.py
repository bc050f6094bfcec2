"""What every result on a user's data can do: print itself, and save itself."""

import html
import textwrap
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import ClassVar

from mixsim.errors import InputError
from mixsim.files import remove_outdated
from mixsim.report.escaping import one_line
from mixsim.report.page import PAGE_NAME, Section, holds_other_page, write_report
from mixsim.report.tables import TEXT_WIDTH, Table
from mixsim.study.store import STORE_NAME


class FolderTakenError(InputError):
    """Raised before anything is written."""


class Text(str):
    """A string that a prompt or a notebook shows without quotes and escapes."""

    def __repr__(self) -> str:
        return self


class Reported(ABC):
    _occasional: ClassVar[tuple[str, ...]] = ()  # names of files that not every result writes
    _may_join_study: ClassVar[bool] = False  # a study has a criteria.csv and a blrt.csv too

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
        folder = Path(folder)
        self._require_room(folder)
        sections = self.sections(plots=True)
        if (folder / PAGE_NAME).exists():
            remove_outdated(folder, self._occasional, set())
        write_report(folder, self.title, sections, self._kind)

    def _require_room(self, folder: Path) -> None:
        has_study = (folder / STORE_NAME).exists() and not self._may_join_study
        if has_study or holds_other_page(folder, self._kind):
            raise FolderTakenError(
                f"{folder} holds another kind of result, which this one would overwrite. Save it "
                "in a folder of its own."
            )

    @property
    def _kind(self) -> str:
        return type(self).__name__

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
