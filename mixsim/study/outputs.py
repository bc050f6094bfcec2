"""The plain files of a study: three CSV tables and a manifest."""

import json
import platform
from importlib.metadata import version
from pathlib import Path

from mixsim.files import write_atomically
from mixsim.study.results import Study
from mixsim.study.store import FORMAT_VERSION
from mixsim.version import __version__

TABLES = ("criteria", "blrt", "selection")


def write_results(study: Study, folder: Path) -> None:
    # No cell can start a spreadsheet formula: the schema limits every name and varied value.
    for name in TABLES:
        text = getattr(study, name).to_csv(index=False, lineterminator="\n")
        write_atomically(folder / f"{name}.csv", text)
    manifest = {
        "config": study.config.plain(),
        "seed": study.config.seed,
        "complete": study.complete,
        "versions": {
            "mixsim": __version__,
            "engine": study.engine,
            "store_format": FORMAT_VERSION,
            "python": platform.python_version(),
            **{package: version(package) for package in ("numpy", "numba", "pandas", "scipy")},
        },
    }
    write_atomically(folder / "manifest.json", json.dumps(manifest, indent=2) + "\n")
