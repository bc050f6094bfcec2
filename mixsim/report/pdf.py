"""A figure as a PDF with embedded TrueType fonts, the same bytes every time."""

import atexit
import io
import shutil
import tempfile
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

_DEFAULT_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf").resolve()
# Characters that need no shaping, so that they look the same without the font's layout tables.
# A dollar sign may open mathematics, which draws on others.
_SIMPLE = frozenset([*map(chr, range(32, 127)), "−", "…"]) - {"$"}


def render_pdf(figure: Figure) -> bytes:
    """This changes the figure's fonts, so draw any other format first."""
    if not _lean_font().is_file():  # a long session can outlive its temporary files
        _lean_font.cache_clear()
    for text in filter(_is_simple, figure.findobj(Text)):
        font = text.get_fontproperties().copy()  # the original is a key in Matplotlib's caches
        font.set_file(_lean_font())
        text.set_fontproperties(font)
    out = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default Type 3
        figure.savefig(out, format="pdf", dpi=300, metadata={"CreationDate": None})
    return out.getvalue()


def _is_simple(text: Text) -> bool:
    """Other scripts, and any font that the user chose, keep their whole font."""
    words = text.get_text()
    return (
        bool(words)
        and _SIMPLE.issuperset(words)
        and findfont(text.get_fontproperties()) == str(_DEFAULT_FONT)
    )


@cache
def _lean_font() -> Path:
    """Cut the default font down once, or Matplotlib would parse all of it twice for each PDF."""
    options = subset.Options(legacy_kern=True, notdef_outline=True, name_IDs=["*"])
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    folder = tempfile.mkdtemp(prefix="mixsim-font-")  # Matplotlib takes fonts only from files
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, _DEFAULT_FONT.name)
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(_SIMPLE))
    with subset.load_font(_DEFAULT_FONT, options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, path, options)
    return path
