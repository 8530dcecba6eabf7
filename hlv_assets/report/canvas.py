"""Lays out panels and turns a drawing into a file.

Margins are computed from the measured text. Matplotlib's layout engines would draw every figure twice.
"""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

FONT_SIZE = 7.5
NOTE_SIZE = 6.5
WIDTH = 7.0
"""Inches: the text width of a two-column paper. A figure is wider only if its panels would not fit."""

_LINE = 0.15
_MAX_LABEL = 44
_STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "axes.titlesize": FONT_SIZE + 0.5,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.6,
    "hatch.linewidth": 0.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "hlv",
    "pdf.fonttype": 42,
}
# Without dates, the same tables give the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}
# Matplotlib reads its style from one dictionary per process.
_DRAWING = threading.Lock()


def label(name: str) -> str:
    """A user's name as one printable line. A long one loses its middle, since names often share a start or an end."""
    text = "".join(character if character.isprintable() else " " for character in name)
    half = _MAX_LABEL // 2
    return text if len(text) <= _MAX_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def width_of(texts: Iterable[str]) -> float:
    """The inches that the widest line takes."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    lines = {line for text in texts for line in text.splitlines()}
    font = FontProperties(size=FONT_SIZE)
    return max((text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines), default=0) / 72


class Canvas:
    """A figure that holds one grid of panels, with a legend above it and a note below."""

    def __init__(self, figure: "Figure", note: str) -> None:
        self.figure, self._note = figure, note

    def grid(
        self,
        shape: tuple[int, int],
        height: float,
        *,
        widths: tuple[float, float] = (1.2, 2.6),
        left: float = 0.45,
        bottom: float = 0.2,
        gaps: tuple[float, float] = (0.5, 0.45),
        top: float = 0.25,
        labels: tuple[str, str] = ("", ""),
        legend: Mapping[str, "Artist"] | None = None,
    ) -> Any:
        """Panels as a 2-D array. Sizes are inches: `widths` bounds a panel's, and pairs run across, then down."""
        n_rows, n_columns = shape
        left += 1.4 * _LINE * bool(labels[1])
        around = left + (n_columns - 1) * gaps[0] + 0.2
        panel = max(widths[0], min(widths[1], (WIDTH - around) / n_columns))
        entry = width_of(legend or ()) + 0.52
        width = max(around + n_columns * panel, entry, width_of(labels[:1]) + left, WIDTH / 2)
        legend_rows = math.ceil(len(legend or ()) / (width // entry))
        note = textwrap.wrap("".join(c if c.isprintable() else " " for c in self._note), int(width * 19))
        note_height = 0.12 * len(note) + 0.08
        bottom += note_height + 1.2 * _LINE * bool(labels[0])
        inner = n_rows * height + (n_rows - 1) * gaps[1]
        total = bottom + inner + top + (0.17 * legend_rows + 0.08 if legend else 0)
        right = left + n_columns * panel + (n_columns - 1) * gaps[0]

        figure, inches = self.figure, self.figure.dpi_scale_trans
        figure.set_size_inches(width, total)
        figure.text(0.05, 0.04, "\n".join(note), size=NOTE_SIZE, color="0.3", va="bottom", transform=inches)
        figure.text((left + right) / 2, note_height + 0.04, labels[0], ha="center", transform=inches)
        figure.text(0.05, bottom + inner / 2, labels[1], rotation=90, va="center", transform=inches)
        if legend:
            columns = math.ceil(len(legend) / legend_rows)
            spacing = {"columnspacing": 1.4, "handletextpad": 0.5, "handlelength": 2.4, "borderaxespad": 0.1}
            figure.legend(legend.values(), legend.keys(), loc="upper center", ncols=columns, frameon=False, **spacing)
        box = {"left": left / width, "right": right / width, "bottom": bottom / total, "top": (bottom + inner) / total}
        spaces = {"wspace": gaps[0] / panel, "hspace": gaps[1] / height}
        return figure.subplots(n_rows, n_columns, squeeze=False, gridspec_kw=box | spaces)

    def wrapped(self, n: int, height: float, width: float, left: float, gaps: tuple[float, float], **more: Any) -> Any:
        """`n` panels of one width, in as few rows as hold them."""
        n_rows = math.ceil(n / max(1, (WIDTH - left + gaps[0]) // (width + gaps[0])))
        shape = n_rows, math.ceil(n / n_rows)
        panels = self.grid(shape, height, widths=(width, 1.6 * width), left=left, gaps=gaps, **more).ravel()
        for spare in panels[n:]:
            spare.remove()
        return panels[:n]


def render(draw: Callable[[Canvas], None], note: str, formats: Sequence[str], dpi: int = 110) -> list[bytes]:
    """A drawing in each of the formats `svg`, `pdf` and `png`, whatever the user's own Matplotlib style is."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        # SVG keeps text as text, and the viewer finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(dpi=dpi)
        draw(Canvas(figure, note))
        files = [io.BytesIO() for _ in formats]
        for file, kind in zip(files, formats, strict=True):
            figure.savefig(file, format=kind, metadata=_METADATA[kind])
    return [file.getvalue() for file in files]
