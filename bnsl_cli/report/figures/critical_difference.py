"""The critical-difference diagram (Demšar 2006)."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnsl_cli.report.figures.canvas import FOREGROUND_COLOUR, MAX_FIGURE_WIDTH, draw_text
from bnsl_cli.report.figures.text import LINE_HEIGHT, measure_text_height, measure_text_width, wrap_text
from bnsl_cli.report.ranking import Ranking

MAX_AXIS_WIDTH = 4.4
MAX_LABEL_WIDTH = 2.4
MAX_LABELS_HEIGHT = 4.9
LABEL_GAP = 0.05
CLIQUE_HEIGHT = 0.09
HEADER_HEIGHT = 0.7


def plot_critical_difference(ranking: Ranking) -> Figure:
    """Return the diagram of `ranking`. Its data coordinates are inches, and y increases down from the rank axis."""
    left_label_count = math.ceil(len(ranking.labels) / 2)
    max_lines = int(MAX_LABELS_HEIGHT / left_label_count / LINE_HEIGHT)
    labels = [
        wrap_text(f"{label} ({rank:.2f})", MAX_LABEL_WIDTH, max_lines)
        for label, rank in zip(ranking.labels, ranking.mean_ranks, strict=True)
    ]
    # The labels of each side, from top to bottom.
    sides = (labels[:left_label_count], labels[left_label_count:][::-1])
    left_margin, right_margin = (max(map(measure_text_width, side)) + 0.35 for side in sides)
    axis_width = min(MAX_AXIS_WIDTH, MAX_FIGURE_WIDTH - left_margin - right_margin)
    cliques = ranking.find_cliques()
    is_truncated = len(labels) < ranking.algorithm_count
    max_rank = max(2, math.ceil(ranking.mean_ranks[-1])) if is_truncated else ranking.algorithm_count
    inches_per_rank = axis_width / (max_rank - 1)
    x_positions = (ranking.mean_ranks - 1) * inches_per_rank
    side_heights = [np.array([measure_text_height(label) + LABEL_GAP for label in side]) for side in sides]
    labels_top = 0.14 + CLIQUE_HEIGHT * len(cliques)
    left_y, right_y = (labels_top + heights.cumsum() - heights / 2 for heights in side_heights)
    max_y = labels_top + max(heights.sum() for heights in side_heights) + LABEL_GAP
    figure = Figure((left_margin + axis_width + right_margin, HEADER_HEIGHT + max_y))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-left_margin, axis_width + right_margin), ylim=(max_y, -HEADER_HEIGHT))
    axes.set_axis_off()

    axes.plot((0, axis_width), (0, 0), color=FOREGROUND_COLOUR, linewidth=1)
    candidate_ticks = MaxNLocator(14, integer=True).tick_values(1, max_rank)
    for tick in {1, *(tick for tick in candidate_ticks if 1 <= tick <= max_rank)}:
        x = (tick - 1) * inches_per_rank
        axes.plot((x, x), (0, -0.05), color=FOREGROUND_COLOUR, linewidth=1)
        axes.text(x, -0.09, f"{tick:g}", ha="center", va="bottom")
    scale_bar_width = min(ranking.critical_difference * inches_per_rank, axis_width)
    axes.plot((0, scale_bar_width), (-0.38, -0.38), "|-", color=FOREGROUND_COLOUR)
    axes.text(0, -0.46, f"Critical difference {ranking.critical_difference:.2f}", va="bottom")

    for index, (label, x, y) in enumerate(zip(labels, x_positions, (*left_y, *right_y[::-1]), strict=True)):
        is_left = index < left_label_count
        end_x = -0.15 if is_left else axis_width + 0.15
        axes.plot((x, x, end_x), (0, y, y), color="#777777", linewidth=0.8)
        text_x = left_margin + end_x + (-0.05 if is_left else 0.05)
        draw_text(figure, text_x, max_y - y, label, ha="right" if is_left else "left")
    for clique_index, (first, last) in enumerate(cliques):
        y = 0.12 + CLIQUE_HEIGHT * clique_index
        # A projecting line cap would appear to include an adjacent algorithm. Equal ranks get a marker instead.
        has_zero_length = x_positions[last] - x_positions[first] < 0.01
        style: dict[str, Any] = {
            "solid_capstyle": "butt",
            "marker": "|" if has_zero_length else "",
            "markersize": 3,
            "gid": f"clique-{clique_index}",
        }
        axes.plot(x_positions[[first, last]], (y, y), color=FOREGROUND_COLOUR, linewidth=3, **style)
    return figure
