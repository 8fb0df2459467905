"""The layout of charts whose vertical axis has a labelled row for each category. All lengths are in inches."""

import math
from dataclasses import dataclass

import numpy as np

from bnsl_cli.report.figures.canvas import MAX_FIGURE_WIDTH, draw_text
from bnsl_cli.report.figures.layout import FIGURE_RIGHT_MARGIN, Legend, LegendEntries, Panel, PanelGrid, create_panels
from bnsl_cli.report.figures.text import measure_text_height, measure_text_width, wrap_text

MAX_ROWS_HEIGHT = 7.2
"""The height of the rows of one panel that leaves room on a page for the longest title."""
MAX_ROW_LABEL_WIDTH = 2.2
MAX_ROW_LABEL_LINES = 5
MIN_PANEL_WIDTH = 1.6
COLUMN_GAP = 0.42
ROWS_PADDING = 0.06


@dataclass(frozen=True)
class RowPanel:
    """A `panel` for the title at `title_index`, with the vertical data coordinate of each of its categories."""

    panel: Panel
    title_index: int
    row_positions: dict[str, float]


def create_row_panels(
    titles: list[str], categories: list[str], min_row_height: float, legend_entries: LegendEntries = ()
) -> list[RowPanel]:
    """Return panels for `titles`, with labelled rows. Categories that exceed a page continue in further figures."""
    labels = {category: wrap_text(category, MAX_ROW_LABEL_WIDTH, MAX_ROW_LABEL_LINES) for category in categories}
    heights = {category: max(min_row_height, measure_text_height(label) + 0.03) for category, label in labels.items()}
    left_margin = max(map(measure_text_width, labels.values())) + 0.25
    available_width = MAX_FIGURE_WIDTH - left_margin - FIGURE_RIGHT_MARGIN + COLUMN_GAP
    grid_row_count = math.ceil(len(titles) / int(available_width / (MIN_PANEL_WIDTH + COLUMN_GAP)))
    column_count = math.ceil(len(titles) / grid_row_count)
    max_rows_height = MAX_ROWS_HEIGHT - Legend(legend_entries, 0).height
    row_panels = []
    for group in _group_categories(heights, max_rows_height):
        row_heights = np.array([heights[category] for category in group])
        positions = ROWS_PADDING + row_heights.cumsum() - row_heights / 2
        height = row_heights.sum() + 2 * ROWS_PADDING
        panels = create_panels(titles, PanelGrid(column_count, height, left_margin, COLUMN_GAP), legend_entries)
        for title_index, panel in enumerate(panels):
            panel.axes.set_ylim(height, 0)
            if panel.column_index == 0:
                for category, position in zip(group, positions, strict=True):
                    y = panel.bottom + panel.height * (1 - position / height)
                    draw_text(panel.figure, panel.left - 0.07, y, labels[category], ha="right")
            row_panels.append(RowPanel(panel, title_index, dict(zip(group, positions.tolist(), strict=True))))
    return row_panels


def _group_categories(heights: dict[str, float], max_height: float) -> list[list[str]]:
    """Return the keys of `heights` in consecutive groups of similar size, each at most `max_height` high."""
    total_height = sum(heights.values())
    max_height = max(max_height, *heights.values())
    limit = min(max_height, total_height / math.ceil(total_height / max_height) + max(heights.values()))
    groups: list[list[str]] = [[]]
    for category, height in heights.items():
        if sum(map(heights.__getitem__, groups[-1])) + height > limit:
            groups.append([])
        groups[-1].append(category)
    return groups
