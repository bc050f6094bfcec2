"""How figures look and how they are saved."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from PIL import Image, PngImagePlugin

from mixsim.files import write_atomically
from mixsim.report.escaping import one_line

DPI = 170
FONT_SIZE = 8
INK = "#222222"
GREY = "#BBBBBB"

# Okabe and Ito's palette for colour-blind readers, less its yellow, which is faint on white.
# The three lengths share no factor, so that combinations do not repeat soon.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")


def colour(j: int) -> str:
    return _COLOURS[j % len(_COLOURS)]


def line_style(j: int) -> Any:
    return _LINE_STYLES[j % len(_LINE_STYLES)]


def marker(j: int) -> str:
    return _MARKERS[j % len(_MARKERS)]


def plain(text: object, width: int | None = None) -> str:
    """Keep a user's text from being read as mathematics in a label, and within `width`."""
    line = one_line(text)
    if width and len(line) > width:  # both ends stay, since similar names differ at either
        line = f"{line[: (width - 1) // 2]}…{line[-(width // 2) :]}"
    return line.replace("$", r"\$")


class _StyledFigure(Figure):
    """Styles each panel as it is added, since Matplotlib's own style settings are global."""

    def add_subplot(self, *args: Any, **kwargs: Any) -> Any:
        ax = super().add_subplot(*args, **kwargs)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=FONT_SIZE, length=2.5, pad=2)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize(FONT_SIZE + 1)
            axis.get_offset_text().set_fontsize(FONT_SIZE)
        return ax


def new_figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    """Return an empty figure of this size in inches."""
    return _StyledFigure(figsize=(width, height), dpi=DPI, layout=layout, facecolor="white")


def new_grid(
    rows: int, columns: int, panel: tuple[float, float] = (2.4, 1.9), legend_rows: int = 0
) -> tuple[Figure, np.ndarray]:
    """Return a figure and its (rows, columns) panels, each `panel` inches with its labels.

    The margins are fixed, because a layout engine would double the time to draw a large grid.
    """
    left, right, below, above, legend = 0.62, 0.1, 0.42, 0.28, 0.22 * legend_rows
    width, height = columns * panel[0], rows * panel[1] + legend
    figure = new_figure(width, height, layout=None)
    margins = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": (below + legend) / height,
        "top": 1 - above / height,
        "wspace": (left + right) / (panel[0] - left - right),
        "hspace": (below + above) / (panel[1] - below - above),
    }
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins)
    # One line of tick labels has a known height, so Matplotlib need not measure it.
    under_ticks = ScaledTranslation(0, -(FONT_SIZE + 8.5) / 72, figure.dpi_scale_trans)
    for ax in axes.flat:
        ax.xaxis.set_label_coords(0.5, 0, ax.transAxes + under_ticks)
    return figure, axes


def set_title(ax: Any, text: str, width: int | None = None) -> None:
    # A given height spares Matplotlib from measuring every tick label to place the title.
    ax.set_title(plain(text, width), loc="left", fontsize=FONT_SIZE + 1, y=1.0, pad=5)


def _freeze_layout(figure: Figure) -> None:
    """Keep the panels and their labels where they were drawn, so that the PDF reuses that work."""
    figure.set_layout_engine(None)
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            drawn = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*ax.transAxes.inverted().transform(drawn))


@dataclass(frozen=True, eq=False)
class Plot:
    """A finished figure. `name` is the stem of its files.

    The PNG carries the caption, and `source`, a digest of what the figure was drawn from.
    """

    name: str
    caption: str
    figure: Figure
    source: str = ""

    @cached_property
    def png(self) -> bytes:
        """The picture in 256 colours, which takes a third of the space."""
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        _freeze_layout(self.figure)
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image = image.quantize(method=Image.Quantize.FASTOCTREE)
        # Quantising averages white with its neighbours, which would tint the background.
        image.putpalette([255 if level > 250 else level for level in image.getpalette() or []])
        out, notes = io.BytesIO(), PngImagePlugin.PngInfo()
        notes.add_text("Software", "mixsim")
        notes.add_text("Description", self.caption)
        notes.add_text("Source", self.source)
        image.save(out, "png", dpi=(DPI, DPI), pnginfo=notes)
        return out.getvalue()


def write_plot(plot: Plot, folder: Path) -> None:
    from mixsim.report.pdf import render_pdf  # a figure that is only shown needs no fontTools

    # The PNG is drawn first, for its layout, and written last, so that it vouches for the PDF.
    png, pdf = plot.png, render_pdf(plot.figure)
    write_atomically(Path(folder) / f"{plot.name}.pdf", pdf)
    write_atomically(Path(folder) / f"{plot.name}.png", png)
