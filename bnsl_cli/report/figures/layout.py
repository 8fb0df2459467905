"""An explicit layout of panels, titles and legends on page-sized figures. All lengths are in inches.

matplotlib's layout engines are not used, because they draw each figure twice, which doubles the time of a report.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bnsl_cli.report.figures.canvas import MAX_FIGURE_HEIGHT, MAX_FIGURE_WIDTH, draw_text
from bnsl_cli.report.figures.palette import LineStyle
from bnsl_cli.report.figures.text import measure_text_height, measure_text_width, wrap_text

MAX_PANEL_WIDTH = 4.2
Y_AXIS_MARGIN = 0.85
X_AXIS_MARGIN = 0.52
FIGURE_RIGHT_MARGIN = 0.25
TITLE_PADDING = 0.18
MAX_OVERHANG = 0.16
"""The distance by which a title or a tick label may extend past either side of its panel."""
MAX_TITLE_LINES = 8
LEGEND_HANDLE_WIDTH = 0.4
LEGEND_COLUMN_GAP = 0.3
MAX_NARROW_LEGEND_ROWS = 4
"""The number of rows above which a figure is widened to give its legend more columns."""

LegendEntries = Sequence[tuple[str, LineStyle]]


@dataclass(frozen=True)
class Panel:
    """The `axes` of one chart, and their rectangle in `figure`, measured from its lower left."""

    figure: Figure
    axes: Axes
    left: float
    bottom: float
    width: float
    height: float
    column_index: int

    def convert_to_inches(self, x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray) -> np.ndarray:
        """Return the data coordinates `x` and `y` as float[point, (x, y)] in the figure. The limits must be final."""
        return self.axes.transData.transform(np.column_stack((x, y))) / self.figure.dpi


@dataclass(frozen=True)
class PanelGrid:
    """The dimensions of a grid of panels."""

    column_count: int
    panel_height: float
    left_margin: float = Y_AXIS_MARGIN
    column_gap: float = Y_AXIS_MARGIN
    bottom_margin: float = X_AXIS_MARGIN

    @property
    def panel_width(self) -> float:
        margins = self.left_margin + FIGURE_RIGHT_MARGIN + self.column_gap * (self.column_count - 1)
        return min(MAX_PANEL_WIDTH, (MAX_FIGURE_WIDTH - margins) / self.column_count)

    @property
    def width(self) -> float:
        column_stride = self.panel_width + self.column_gap
        return self.left_margin + self.column_count * column_stride - self.column_gap + FIGURE_RIGHT_MARGIN


class Legend:
    """A legend of `entries` in rows, for a figure that is at least `min_width` wide."""

    def __init__(self, entries: LegendEntries, min_width: float) -> None:
        wrapped_entries = [(wrap_text(label), style) for label, style in entries]
        text_width = max((measure_text_width(text) for text, _ in wrapped_entries), default=0)
        self._column_width = LEGEND_HANDLE_WIDTH + text_width + LEGEND_COLUMN_GAP
        min_column_count = max(1, math.ceil(len(entries) / MAX_NARROW_LEGEND_ROWS))
        self.figure_width = max(min_width, min(MAX_FIGURE_WIDTH, min_column_count * self._column_width))
        column_count = max(1, int(self.figure_width / self._column_width + 1e-9))
        self._rows = [wrapped_entries[start : start + column_count] for start in range(0, len(entries), column_count)]
        self._row_heights = [max(measure_text_height(text) for text, _ in row) + 0.04 for row in self._rows]
        self.height = sum(self._row_heights) + 0.15 if entries else 0.0

    def draw_entries(self, figure: Figure) -> None:
        """Draw the legend at the bottom of `figure`."""
        top = self.height - 0.08
        for row, row_height in zip(self._rows, self._row_heights, strict=True):
            y = top - row_height / 2
            left = (self.figure_width - len(self._rows[0]) * self._column_width + LEGEND_COLUMN_GAP) / 2
            for column_index, (text, style) in enumerate(row):
                x = left + column_index * self._column_width
                handle_x = np.linspace(x, x + LEGEND_HANDLE_WIDTH - 0.08, 3)
                figure.add_artist(Line2D(handle_x, [y] * 3, markevery=[1], transform=figure.dpi_scale_trans, **style))
                draw_text(figure, x + LEGEND_HANDLE_WIDTH, y, text)
            top -= row_height


def choose_column_count(panel_count: int, metric_count: int = 1) -> int:
    """Return the number of columns for `panel_count` panels, which is one per metric if those fit in a row."""
    if panel_count == 4:
        return 2
    return min(panel_count, metric_count if 1 < metric_count <= 4 else 3)


def create_panels(titles: list[str], grid: PanelGrid, legend_entries: LegendEntries = ()) -> list[Panel]:
    """Return a panel for each of `titles` in row-major order, on as many figures as MAX_FIGURE_HEIGHT requires."""
    legend = Legend(legend_entries, grid.width)
    title_width = grid.panel_width + 2 * MAX_OVERHANG
    titles = [wrap_text(title, title_width, MAX_TITLE_LINES, is_bold=True) for title in titles]
    rows = [titles[start : start + grid.column_count] for start in range(0, len(titles), grid.column_count)]
    max_margins = _measure_row_margins(titles, grid)
    available_height = MAX_FIGURE_HEIGHT - legend.height
    panel_height = min(grid.panel_height, available_height - max_margins)
    figure_count = math.ceil(len(rows) / max(1, int(available_height / (panel_height + max_margins))))
    rows_per_figure = math.ceil(len(rows) / figure_count)
    return [
        panel
        for start in range(0, len(rows), rows_per_figure)
        for panel in _create_figure_panels(rows[start : start + rows_per_figure], grid, panel_height, legend)
    ]


def list_figures(panels: list[Panel]) -> list[Figure]:
    return list(dict.fromkeys(panel.figure for panel in panels))


def _measure_row_margins(titles: list[str], grid: PanelGrid) -> float:
    """Return the total height above and below a row of panels with the wrapped `titles`."""
    return max(map(measure_text_height, titles)) + TITLE_PADDING + grid.bottom_margin


def _create_figure_panels(rows: list[list[str]], grid: PanelGrid, panel_height: float, legend: Legend) -> list[Panel]:
    """Return the panels of one new figure, whose wrapped titles are rows[row][column]."""
    row_heights = [panel_height + _measure_row_margins(titles, grid) for titles in rows]
    width = legend.figure_width
    height = sum(row_heights) + legend.height
    figure = Figure((width, height))
    legend.draw_entries(figure)
    panels: list[Panel] = []
    for titles, row_bottom in zip(rows, height - np.cumsum(row_heights), strict=True):
        bottom = row_bottom + grid.bottom_margin
        for column_index, title in enumerate(titles):
            left = (width - grid.width) / 2 + grid.left_margin + column_index * (grid.panel_width + grid.column_gap)
            axes = figure.add_axes((left / width, bottom / height, grid.panel_width / width, panel_height / height))
            axes.set_axis_off()  # axis.py draws the axes, and the grid lines below them.
            title_y = bottom + panel_height + (TITLE_PADDING + measure_text_height(title)) / 2
            draw_text(figure, left + grid.panel_width / 2, title_y, title, ha="center", weight="bold")
            panels.append(Panel(figure, axes, left, bottom, grid.panel_width, panel_height, column_index))
    return panels
