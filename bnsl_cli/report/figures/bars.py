"""Bar charts of each algorithm's mean in each condition, with error bars."""

import math
from statistics import fmean, geometric_mean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.evaluation.statistics import compute_mean_and_sd
from bnsl_cli.report.aggregates import MIN_PLOTTED_SECONDS
from bnsl_cli.report.figures.axis import draw_polylines, draw_x_axis, set_log_x_scale
from bnsl_cli.report.figures.canvas import FOREGROUND_COLOUR, GRID_COLOUR
from bnsl_cli.report.figures.layout import Panel, list_figures
from bnsl_cli.report.figures.palette import Palette
from bnsl_cli.report.figures.rows import create_row_panels
from bnsl_cli.report.grouped_results import ConditionResults, RunSeries

ROW_HEIGHT = 0.19
BAR_HALF_HEIGHT = 0.072
CAP_HALF_HEIGHT = 0.028
DOT_PLOT_METRICS = ("specificity", "score", "held_out_loglik", "cpu_seconds")
"""The metrics that are plotted as dots. A bar must start at zero, which would make their differences invisible."""
SHARED_AXIS_METRICS = ("f1", "precision", "sensitivity", "skeleton_f1", "cpdag_f1", "edges_kept_pct")


def plot_means(conditions: list[ConditionResults], labels: list[str], metric: Metric, palette: Palette) -> list[Figure]:
    """Return figures with a panel for each of `conditions`, and a row for the mean `metric` of each of `labels`."""
    row_panels = create_row_panels([condition.title for condition in conditions], labels, ROW_HEIGHT)
    for row_panel in row_panels:
        all_series = conditions[row_panel.title_index].series
        rows = {y: all_series[label] for label, y in row_panel.row_positions.items() if label in all_series}
        _draw_panel(row_panel.panel, rows, metric, palette)
    panels = [row_panel.panel for row_panel in row_panels]
    if metric.name in SHARED_AXIS_METRICS:
        max_x = max(panel.axes.get_xlim()[1] for panel in panels)
        for panel in panels:
            panel.axes.set_xlim(0, max_x)
    for panel in panels:
        draw_x_axis(panel, metric.title)
    return list_figures(panels)


def _draw_panel(panel: Panel, series_by_position: dict[float, RunSeries], metric: Metric, palette: Palette) -> None:
    """Draw the mean and the standard deviation of `metric` for each series, at its vertical position."""
    axes = panel.axes
    plotted = {y: series for y, series in series_by_position.items() if series.has_metric(metric.name)}
    positions = np.array(list(plotted))
    styles = [palette.get_point_style(series.label) for series in plotted.values()]
    moments = [compute_mean_and_sd(series.get_finite_values(metric.name)) for series in plotted.values()]
    means, sds = np.nan_to_num(np.reshape(moments, (-1, 2))).T
    lower_bounds = means - sds
    if metric.name == "cpu_seconds":
        means = means.clip(min=MIN_PLOTTED_SECONDS)
        lower_bounds = lower_bounds.clip(min=means / 10)
    if metric.name in DOT_PLOT_METRICS:
        row_heights = panel.bottom + panel.height * (1 - positions / axes.get_ylim()[0])
        guides = [((panel.left, y), (panel.left + panel.width, y)) for y in row_heights]
        draw_polylines(panel, guides, GRID_COLOUR, zorder=-1)
        for x, y, style in zip(means, positions, styles, strict=True):
            axes.plot(x, y, **style, markersize=5.5, zorder=3)
    else:
        vertices = [
            [(0, y - BAR_HALF_HEIGHT), (x, y - BAR_HALF_HEIGHT), (x, y + BAR_HALF_HEIGHT), (0, y + BAR_HALF_HEIGHT)]
            for x, y in zip(means, positions, strict=True)
        ]
        bars = PolyCollection(vertices, facecolors=[style["color"] for style in styles])
        bars.sticky_edges.x.append(0)
        axes.add_collection(bars)
    _draw_error_bars(axes, lower_bounds, means + sds, positions)
    if metric.name == "cpu_seconds":
        set_log_x_scale(axes)
    _annotate_run_counts(axes, series_by_position, dict(zip(plotted, means, strict=True)))


def _draw_error_bars(axes: Axes, lower_bounds: np.ndarray, upper_bounds: np.ndarray, positions: np.ndarray) -> None:
    """Draw all error bars and their caps as one polyline, with NaN between the bars."""
    x = np.column_stack((lower_bounds, upper_bounds, np.full(len(positions), np.nan))).repeat((3, 3, 1), axis=1)
    y = positions[:, None] + CAP_HALF_HEIGHT * np.array([-1, 1, 0, 0, -1, 1, 0])
    axes.plot(x.ravel(), y.ravel(), color=FOREGROUND_COLOUR, linewidth=0.9)


def _annotate_run_counts(
    axes: Axes, series_by_position: dict[float, RunSeries], means_by_position: dict[float, float]
) -> None:
    """Annotate each row with its numbers of capped and failed runs, on the side of `axes` opposite to its mean."""
    for y, series in series_by_position.items():
        if series.capped_count or series.failed_count:
            counts = {"capped": series.capped_count, "failed": series.failed_count}
            text = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
            midpoint = (geometric_mean if axes.get_xscale() == "log" else fmean)(axes.get_xlim())
            x, alignment = (0.02, "left") if means_by_position.get(y, math.inf) > midpoint else (0.98, "right")
            background = {"facecolor": "white", "alpha": 0.75, "pad": 0.5, "linewidth": 0}
            transform = axes.get_yaxis_transform()
            axes.text(x, y, text, transform=transform, size=6.5, ha=alignment, va="center", bbox=background)
