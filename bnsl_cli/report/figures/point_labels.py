"""The placement of labels beside the points of a scatter plot, without overlaps. All lengths are in inches."""

from itertools import pairwise

import numpy as np

from bnsl_cli.report.figures.axis import draw_polylines
from bnsl_cli.report.figures.canvas import draw_text
from bnsl_cli.report.figures.layout import Panel
from bnsl_cli.report.figures.text import FONT_SIZE, measure_text_width, wrap_text

LABEL_FONT_SIZE = 7.5
LABEL_HALF_HEIGHT = 0.068
LABEL_PADDING = 0.015
MAX_LABEL_WIDTH = 1.5
MARKER_RADIUS = 0.04
LEADER_COLOUR = "#b0b0b0"
DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
DISTANCES = (0.05, 0.13, 0.21, 0.3, 0.42, 0.56, 0.7, 0.85)
"""The candidate distances from a point to its label. At all but the first, a leader line joins them."""


def draw_point_labels(panel: Panel, x: list[float], y: list[float], labels: list[str]) -> None:
    """Draw each of `labels` at the nearest free position to its point in data coordinates. Omit it if none is free."""
    points = panel.convert_to_inches(x, y)
    line_points = _sample_lines(panel)
    obstacle_centres = np.vstack((points, line_points))
    obstacle_extents = np.vstack((np.full(points.shape, MARKER_RADIUS), np.zeros(line_points.shape)))
    panel_extent = np.array([panel.width, panel.height]) / 2
    panel_centre = np.array([panel.left, panel.bottom]) + panel_extent
    directions = np.tile(DIRECTIONS, (len(DISTANCES), 1))
    offsets = directions * np.repeat(DISTANCES, len(DIRECTIONS))[:, None]
    leaders = []
    for point, label in zip(points, labels, strict=True):
        if not label:
            continue
        text = wrap_text(label, MAX_LABEL_WIDTH, max_lines=1)
        half_width = measure_text_width(text) * LABEL_FONT_SIZE / FONT_SIZE / 2 + LABEL_PADDING
        extent = np.array([half_width, LABEL_HALF_HEIGHT])
        centres = point + offsets + directions * extent
        is_inside = (abs(centres - panel_centre) + extent <= panel_extent).all(axis=1)
        is_overlapping = (abs(centres[:, None] - obstacle_centres) < extent + obstacle_extents).all(axis=2).any(axis=1)
        free_indices = np.flatnonzero(is_inside & ~is_overlapping)
        if len(free_indices):
            index = free_indices[0]
            draw_text(panel.figure, centres[index, 0], centres[index, 1], text, ha="center", size=LABEL_FONT_SIZE)
            obstacle_centres = np.vstack((obstacle_centres, centres[index]))
            obstacle_extents = np.vstack((obstacle_extents, extent))
            if index >= len(DIRECTIONS):
                leaders.append((tuple(point), tuple(point + offsets[index])))
    draw_polylines(panel, leaders, LEADER_COLOUR, zorder=-1)


def _sample_lines(panel: Panel) -> np.ndarray:
    """Return float[point, (x, y)] along the lines of `panel`, at intervals that are less than a label's height."""
    samples = [np.empty((0, 2))]
    for line in panel.axes.lines:
        for start, end in pairwise(panel.convert_to_inches(*np.transpose(line.get_xydata()))):
            samples.append(np.linspace(start, end, 2 + int(np.hypot(*(end - start)) / LABEL_HALF_HEIGHT)))
    return np.vstack(samples)
