"""The style that all figures share, and their rendering as files. All lengths are in inches."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from bnsl_cli.report.figures.text import FONT_SIZE, LINE_HEIGHT

FOREGROUND_COLOUR = "#222222"
GRID_COLOUR = "#e4e4e4"
MAX_FIGURE_WIDTH = 9.0
MAX_FIGURE_HEIGHT = 9.6
"""The height that fits an A4 page without scaling, together with a heading and a caption."""
BASELINE_OFFSET = 0.045
"""The distance from the vertical centre of a line of text down to its baseline."""
RC_PARAMS: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Arial"],  # An SVG file repeats this list for each text.
    "lines.markersize": 4.5,
    "lines.linewidth": 1.3,
    "text.parse_math": False,  # A label with two dollar signs must not be parsed as a formula.
    "svg.fonttype": "none",
    "svg.hashsalt": "bnsl",
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
    "savefig.dpi": 150,
}
METADATA_BY_FORMAT: dict[str, Any] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
"""The metadata to omit. experiment/store/report_files.py identifies the figures by its absence."""


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply RC_PARAMS regardless of the user's matplotlibrc, and suppress warnings about missing glyphs."""
    with matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@dataclass(frozen=True, eq=False)
class ReportFigure:
    """A matplotlib figure with its file stem, title and caption."""

    name: str
    title: str
    caption: str
    plot: Figure
    part_index: int = 0
    """The index of the figure among the page-sized parts of one chart."""

    def render_image(self, image_format: str) -> bytes:
        """Return the figure as the content of a file in `image_format`, such as "png"."""
        buffer = io.BytesIO()
        with use_report_style():
            self.plot.savefig(buffer, format=image_format, metadata=METADATA_BY_FORMAT.get(image_format))
        return buffer.getvalue()

    @cached_property
    def svg(self) -> bytes:
        return self.render_image("svg")


def draw_text(figure: Figure, x: float, y: float, text: str, **properties: Any) -> None:
    """Draw the lines of `text`, centred vertically on (`x`, `y`), which is measured from the lower left of `figure`."""
    lines = text.split("\n")
    offset = BASELINE_OFFSET * properties.get("size", FONT_SIZE) / FONT_SIZE
    for index, line in enumerate(lines):
        baseline = y + LINE_HEIGHT * ((len(lines) - 1) / 2 - index) - offset
        figure.text(x, baseline, line, transform=figure.dpi_scale_trans, **properties)
