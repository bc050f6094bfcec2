"""Figures on disk. One is drawn again only when what it shows has changed."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mixsim.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    """A figure that was drawn earlier."""

    name: str
    caption: str
    png: bytes = field(repr=False)
    source: str = ""


@dataclass(frozen=True)
class Drawing:
    """A figure that is not drawn yet. `inputs` must change whenever `draw` would."""

    name: str
    caption: str
    inputs: str
    draw: Callable[[], Figure]


def read_picture(path: Path) -> Picture | None:
    """Return None unless `path` is a PNG that mixsim wrote."""
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as image:
            notes = image.info
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    if notes.get("Software") != "mixsim":
        return None
    caption, source = (str(notes.get(key, "")) for key in ("Description", "Source"))
    return Picture(path.stem, caption, path.read_bytes(), source)


def save_drawing(drawing: Drawing, folder: Path) -> Picture:
    """Write the PNG and the PDF, unless the folder has them already."""
    inputs = "\0".join([_drawing_code(), drawing.caption, drawing.inputs])
    source = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    saved = read_picture(folder / f"{drawing.name}.png")
    if saved and saved.source == source and (folder / f"{drawing.name}.pdf").is_file():
        return saved
    from mixsim.report.style import Plot, write_plot

    plot = Plot(drawing.name, drawing.caption, drawing.draw(), source)
    write_plot(plot, folder)
    return Picture(plot.name, plot.caption, plot.png, source)


@cache
def _drawing_code() -> str:
    """An edit to these files must reach the figures even before the version changes."""
    modules = ("figures", "names", "pdf", "study_drawings", "study_figures", "style")
    paths = (Path(__file__).with_name(f"{name}.py") for name in modules)
    return __version__ + "".join(path.read_text(encoding="utf-8") for path in paths)
