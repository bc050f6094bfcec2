"""What is shown of one study, and its files."""

from pathlib import Path

from mixsim.files import remove_outdated
from mixsim.report import study_drawings, summary_tables
from mixsim.report.paper.comparison import compare_criteria, compare_tests
from mixsim.report.pictures import Drawing, Picture, save_drawing
from mixsim.report.protocol import is_replicated, protocol
from mixsim.report.sample_tables import blrt_table, criteria_table, paper_model
from mixsim.report.tables import Table, write_table
from mixsim.study.results import Study

Item = str | Table | Picture

# Every file that `write_study` can write, in reading order.
STUDY_FILES = (
    "table-progress",
    "table-model",
    "table-correct",
    r"figure-correct-(n|varied-\d+)",
    "table-(rejections|accuracy|selection|differences|recovery)",
    "table-(2a|2b|3|4|criteria)",
    "table-published-criteria",
    r"figure-([1-4]|fits(-\d+)?)",
    "table-([5-7]|blrt)",
    "table-published-blrt",
    r"figure-([5-7]|blrt(-\d+)?-n\d+)",
)


def study_tables(study: Study) -> list[Table]:
    """Return the tables worth printing when a run ends."""
    first = [*criteria_table(study), *blrt_table(study)]
    if not is_replicated(study):
        return first
    summaries = [*summary_tables.correct_table(study), *summary_tables.rejection_table(study)]
    return summaries if study.varied else [*first, *summaries]


def write_study(study: Study, folder: Path) -> list[Item]:
    """Write the formatted tables and the figures, and return all that the report shows."""
    items = [
        save_drawing(item, folder) if isinstance(item, Drawing) else item
        for item in _contents(study)
    ]
    for item in items:
        if isinstance(item, Table):
            write_table(item, folder)
    remove_outdated(folder, STUDY_FILES, {item.name for item in items if not isinstance(item, str)})
    return items


def _contents(study: Study) -> list[Item | Drawing]:
    model = paper_model(study)
    return [
        *summary_tables.progress_table(study),
        *protocol(study),
        *(_summaries(study) if is_replicated(study) else []),
        *criteria_table(study),
        *(compare_criteria(study, model) if model else []),
        *study_drawings.fit_drawings(study),
        *blrt_table(study),
        *(compare_tests(study, model) if model else []),
        *study_drawings.bootstrap_drawings(study),
    ]


def _summaries(study: Study) -> list[Table | Drawing]:
    return [
        *summary_tables.correct_table(study),
        *study_drawings.correct_drawings(study),
        *summary_tables.rejection_table(study),
        *summary_tables.accuracy_table(study),
        *summary_tables.selection_table(study),
        *summary_tables.difference_table(study),
        *summary_tables.recovery_table(study),
    ]
