"""One report for all the results under a directory."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mixsim.files import remove_outdated, write_atomically
from mixsim.report.index import SIGNATURE, heading, render_index, saved_outputs
from mixsim.report.page import PAGE_NAME, Section, holds_other_page, render_page
from mixsim.report.paper.audit import AUDIT_FILES, audit
from mixsim.report.paper.comparison import INTRODUCTION, error_table, parameter_table
from mixsim.report.pictures import Picture
from mixsim.report.sample_tables import paper_model
from mixsim.report.studies import Item, write_study
from mixsim.report.tables import Table, write_table
from mixsim.study.results import Study

KIND = "Collection"
MAX_PAGE_ROWS = 500
_log = logging.getLogger(__name__)


def write_collection(directory: Path, studies: Mapping[Path, Study]) -> Path:
    """Write each study's files, then the paper's, then report.html and README.md."""
    written = {folder: write_study(study, folder) for folder, study in studies.items()}
    for folder, tables in _paper_tables(directory, studies).items():
        for table in tables:
            write_table(table, folder)
        remove_outdated(folder, AUDIT_FILES, {table.name for table in tables})
        written[folder] = [*tables, *written.get(folder, [])]
    outputs = saved_outputs(directory)
    page, index = directory / PAGE_NAME, directory / "README.md"
    if holds_other_page(directory, KIND):
        if not studies and set(outputs) <= {directory}:
            _log.info("%s has one result, and its page needs no rebuilding.", directory)
            return page
        _log.warning("%s is the page of another result, so it was kept.", page)
        page = directory / "overview.html"
    sections = list(_sections(directory, outputs, written))
    write_atomically(page, render_page("How many components?", sections, KIND))
    if index.exists() and not index.read_bytes().startswith(SIGNATURE.encode()):
        _log.warning("%s is not mixsim's, so it was kept and no index was written.", index)
    else:
        write_atomically(index, render_index(directory, outputs))
    return page


def _paper_tables(directory: Path, studies: Mapping[Path, Study]) -> dict[Path, list[Table]]:
    """An audit goes beside the studies it rests on, so only their stores can replace it."""
    groups: dict[Path, list[Study]] = {}
    for folder, study in studies.items():
        groups.setdefault(folder if folder == directory else folder.parent, []).append(study)
    tables = {folder: audit(group) for folder, group in groups.items()}
    if any(map(paper_model, studies.values())):
        tables[directory] = [parameter_table(), error_table(), *tables.get(directory, [])]
    return tables


def _sections(
    directory: Path,
    outputs: Mapping[Path, Sequence[Table | Picture]],
    written: Mapping[Path, Sequence[Item]],
) -> Iterator[Section]:
    shown: set[str | bytes] = set()
    for folder, saved in outputs.items():
        items = list(written.get(folder, []))
        fresh = {item.name for item in items if not isinstance(item, str)}
        items += [item for item in saved if item.name not in fresh]
        names = {item.name for item in saved}
        if "table-1" in names:
            items.insert(0, INTRODUCTION)
        if "table-model" in names - fresh:
            items.insert(0, "These are shown as they were saved, not rebuilt from a store.")
        audited = folder != directory and names & {"table-claims", "table-guard-claims"}
        title = heading(folder, directory) + ": audit of the paper" * bool(audited)
        yield Section(title, [_shortened(item) for item in items if _is_new(item, shown)])


def _is_new(item: Item, shown: set[str | bytes]) -> bool:
    """A replicated study repeats the paper's tables and figures; the page shows each once."""
    if isinstance(item, str):
        return True
    content = item.png if isinstance(item, Picture) else item.markdown()
    repeated = content in shown and item.name != "table-model"
    shown.add(content)
    return not repeated


def _shortened(item: Item) -> Item:
    if not isinstance(item, Table) or len(item.frame) <= MAX_PAGE_ROWS:
        return item
    note = f"The first {MAX_PAGE_ROWS} of {len(item.frame):,} rows; {item.name}.csv has all."
    bold = None if item.bold is None else item.bold.head(MAX_PAGE_ROWS)
    return replace(
        item, frame=item.frame.head(MAX_PAGE_ROWS), bold=bold, note=f"{note} {item.note}"
    )
