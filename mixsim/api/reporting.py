"""Tables, figures and the report, from results that are already there."""

import logging
from os import PathLike
from pathlib import Path

from mixsim.errors import InputError
from mixsim.report.collection import write_collection
from mixsim.report.index import saved_outputs
from mixsim.study.config import Config
from mixsim.study.outputs import write_results
from mixsim.study.results import Study, find_studies, load_study

_log = logging.getLogger(__name__)


def report(directory: str | PathLike[str] = "results") -> Path:
    """Rebuild the files of every study under `directory`, and return the path of the HTML report.

    Nothing is fitted. A folder without a store is left as it is, and shown from its files.
    """
    root = Path(directory)
    stored = {folder: load_study(folder) for folder in find_studies(root)}
    if not stored and not saved_outputs(root):
        raise InputError(
            f"There are no results in {root}. Make some with `mixsim run model1`, or name "
            "the folder that was given to --out."
        )
    studies = {folder: study for folder, study in stored.items() if _can_rebuild(study, folder)}
    for folder, study in studies.items():
        write_results(study, folder)
        if not study.complete:
            _log.warning("The study in %s is partial. Run it again to finish it.", folder)
    return write_collection(root, studies)


def _can_rebuild(study: Study, folder: Path) -> bool:
    """A criterion given as a Python function is in the files but not the store."""
    path = folder / "criteria.csv"
    lines = path.read_bytes().split(b"\n", 1) if path.is_file() else [b""]
    columns = lines[0].decode(errors="replace").split(",")
    # A varied key has a dot or is a config's own key; `cv` is stored.
    stored = {*study.criteria.columns, *Config.model_fields, "cv"}
    added = [name for name in columns if name.isidentifier() and name not in stored]
    if added:
        _log.warning(
            "%s was not rebuilt, since that would lose your criteria (%s). Use mixsim.run for it.",
            folder,
            ", ".join(added),
        )
    return not added
