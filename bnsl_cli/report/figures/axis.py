"""The axes of a panel, with tick labels that are measured so that they do not overlap. All lengths are in inches.

matplotlib's `Axis` is not drawn, because it ignores the size of its labels and takes most of a figure's time.
An axis must be drawn after the data, since that fixes its limits.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from bnsl_cli.report.figures.canvas import FOREGROUND_COLOUR, GRID_COLOUR, draw_text
from bnsl_cli.report.figures.layout import MAX_OVERHANG, X_AXIS_MARGIN, Panel
from bnsl_cli.report.figures.text import FONT_SIZE, LINE_HEIGHT, measure_text_width, wrap_text

TICK_LENGTH = 0.045
TICK_LABEL_OFFSET = 0.08
MIN_TICK_LABEL_GAP = 0.09
MAX_Y_TICK_LABEL_WIDTH = 0.52
UNIT_SUFFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
MAX_PLAIN_TICK_LENGTH = 6

Ticks = Sequence[tuple[float, str]]
"""The value and the label of each tick, in ascending order of value."""


def set_log_x_scale(axes: Axes) -> None:
    """Make the horizontal axis logarithmic, with limits that enclose the plotted data, even if that is one value."""
    minimum, maximum = axes.dataLim.intervalx
    if not 0 < minimum <= maximum:  # Nothing is plotted.
        return
    margin_factor = max((maximum / minimum) ** 0.08, 1.1)
    axes.set_xlim(minimum / margin_factor, maximum * margin_factor)
    axes.set_xscale("log")


def draw_x_axis(panel: Panel, title: str, ticks: Ticks | None = None, rotated_label_width: float = 0) -> None:
    """Draw the horizontal axis of `panel`, by default with ticks at round values and grid lines.

    If `rotated_label_width` is not 0, the labels are vertical, and the panel's bottom margin must include that width.
    """
    axes = panel.axes
    axes.set_xlim(_widen_degenerate_limits(*axes.get_xlim()))
    has_grid = ticks is None
    if ticks is None:
        ticks = _choose_ticks(axes.get_xlim(), axes.get_xscale(), 4)
    positions = panel.convert_to_inches([value for value, _ in ticks], [axes.get_ylim()[0]] * len(ticks))[:, 0]
    widths = np.array([LINE_HEIGHT / 2 if rotated_label_width else measure_text_width(text) for _, text in ticks])
    right = panel.left + panel.width
    centres = positions.clip(panel.left - MAX_OVERHANG + widths / 2, right + MAX_OVERHANG - widths / 2)
    indices = _select_separated_labels(centres, widths, is_evenly_spaced=has_grid)
    for index in indices:
        text = ticks[index][1]
        if rotated_label_width:
            _draw_vertical_text(panel, centres[index], panel.bottom - TICK_LABEL_OFFSET, text, "right")
        else:
            draw_text(panel.figure, centres[index], panel.bottom - 0.16, text, ha="center")
    marks = [((x, panel.bottom), (x, panel.bottom - TICK_LENGTH)) for x in positions[indices]]
    spines = [((panel.left, panel.bottom + panel.height), (panel.left, panel.bottom), (right, panel.bottom))]
    draw_polylines(panel, [*spines, *marks], FOREGROUND_COLOUR)
    if has_grid:
        grid_lines = [((x, panel.bottom), (x, panel.bottom + panel.height)) for x in positions[indices]]
        draw_polylines(panel, grid_lines, GRID_COLOUR, zorder=-1)
    title_y = panel.bottom - X_AXIS_MARGIN + LINE_HEIGHT - rotated_label_width
    title = wrap_text(title, panel.width + 2 * MAX_OVERHANG, max_lines=1)
    draw_text(panel.figure, panel.left + panel.width / 2, title_y, title, ha="center")


def draw_y_axis(panel: Panel, title: str) -> None:
    """Draw the vertical axis of `panel`, with ticks at round values and grid lines."""
    axes = panel.axes
    axes.set_ylim(_widen_degenerate_limits(*axes.get_ylim()))
    ticks = _choose_ticks(axes.get_ylim(), "linear", max(1, min(5, int(panel.height / 0.3))))
    positions = panel.convert_to_inches([axes.get_xlim()[0]] * len(ticks), [value for value, _ in ticks])[:, 1]
    label_width = max((measure_text_width(text) for _, text in ticks), default=MAX_Y_TICK_LABEL_WIDTH)
    scale = min(1, MAX_Y_TICK_LABEL_WIDTH / label_width)
    for (_, text), y in zip(ticks, positions, strict=True):
        draw_text(panel.figure, panel.left - TICK_LABEL_OFFSET, y, text, ha="right", size=scale * FONT_SIZE)
    draw_polylines(panel, [((panel.left - TICK_LENGTH, y), (panel.left, y)) for y in positions], FOREGROUND_COLOUR)
    draw_polylines(panel, [((panel.left, y), (panel.left + panel.width, y)) for y in positions], GRID_COLOUR, zorder=-1)
    title_x = panel.left - TICK_LABEL_OFFSET - scale * label_width - 0.75 * LINE_HEIGHT
    title = wrap_text(title, panel.height + 2 * MAX_OVERHANG, max_lines=1)
    _draw_vertical_text(panel, title_x, panel.bottom + panel.height / 2, title, "center")


def draw_polylines(
    panel: Panel, polylines: Sequence[Sequence[tuple[float, float]]], colour: str, zorder: int = 1
) -> None:
    """Draw `polylines`, whose points are in the figure's inches, as one artist. The panels have a `zorder` of 0."""
    x, y = np.reshape([point for points in polylines for point in (*points, (math.nan, math.nan))], (-1, 2)).T
    transform = panel.figure.dpi_scale_trans
    panel.figure.add_artist(Line2D(x, y, color=colour, linewidth=0.8, zorder=zorder, transform=transform))


def _draw_vertical_text(panel: Panel, x: float, y: float, text: str, alignment: str) -> None:
    """Draw `text` upwards, centred horizontally on `x`. `alignment` refers to the direction of the text."""
    transform = panel.figure.dpi_scale_trans
    panel.figure.text(x + 0.04, y, text, transform=transform, rotation=90, rotation_mode="anchor", ha=alignment)


def _select_separated_labels(centres: np.ndarray, widths: np.ndarray, is_evenly_spaced: bool) -> list[int]:
    """Return the indices of labels that do not overlap. If `is_evenly_spaced`, those have a constant stride."""

    def are_separated(first: int, second: int) -> bool:
        return centres[second] - centres[first] >= (widths[first] + widths[second]) / 2 + MIN_TICK_LABEL_GAP

    if is_evenly_spaced:
        candidates = (range(0, len(centres), stride) for stride in range(1, len(centres) + 1))
        return list(next((kept for kept in candidates if all(are_separated(*pair) for pair in pairwise(kept))), ()))
    indices: list[int] = []
    for index in range(len(centres)):
        if not indices or are_separated(indices[-1], index):
            indices.append(index)
    return indices


def _widen_degenerate_limits(lower: float, upper: float) -> tuple[float, float]:
    """Return the limits with a margin of 5% of their value if they differ only by rounding errors."""
    margin = 0.05 * abs(lower) if math.isclose(lower, upper) else 0
    return lower - margin, upper + margin


def _choose_ticks(limits: tuple[float, float], scale: str, max_intervals: int) -> Ticks:
    """Return ticks at round values within `limits`, on an axis whose `scale` is "linear" or "log"."""
    minimum, maximum = sorted(limits)
    if scale == "log" and maximum >= 10 * minimum:
        locator = LogLocator(subs=(1, 3) if maximum < 100 * minimum else (1,), numticks=20)
        values = [float(value) for value in locator.tick_values(minimum, maximum) if minimum <= value <= maximum]
        return [(value, f"{value:g}") for value in values]
    candidates = MaxNLocator(max_intervals, steps=[1, 2, 2.5, 5, 10]).tick_values(minimum, maximum)
    tolerance = 1e-9 * (maximum - minimum)
    values = [float(value) for value in candidates if minimum - tolerance <= value <= maximum + tolerance]
    step = candidates[1] - candidates[0]
    label_sets = [_format_ticks(values, step, unit, suffix) for suffix, unit in UNIT_SUFFIXES.items()]
    labels = min(label_sets, key=lambda texts: max([MAX_PLAIN_TICK_LENGTH, *map(len, texts)]))
    return list(zip(values, labels, strict=True))


def _format_ticks(values: list[float], step: float, unit: float, suffix: str) -> list[str]:
    """Return `values` as multiples of `unit`, with the decimals that their spacing `step` requires."""
    mantissa, exponent = f"{step / unit:.1e}".split("e")
    decimals = max(0, (not mantissa.endswith("0")) - int(exponent))
    return [f"{value / unit:z.{decimals}f}{suffix if value else ''}".replace("-", "−") for value in values]
