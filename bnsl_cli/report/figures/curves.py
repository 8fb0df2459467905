"""Line charts of metrics against the row count, a parameter or CPU time, and of the adaptive parent limits."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.report.aggregates import MIN_PLOTTED_SECONDS, AggregatesBySeries
from bnsl_cli.report.figures.axis import MIN_TICK_LABEL_GAP, draw_x_axis, draw_y_axis, set_log_x_scale
from bnsl_cli.report.figures.canvas import FOREGROUND_COLOUR
from bnsl_cli.report.figures.layout import PanelGrid, choose_column_count, create_panels, list_figures
from bnsl_cli.report.figures.palette import SERIES_COLOURS, LineStyle, Palette, remove_marker
from bnsl_cli.report.figures.text import measure_text_width, wrap_text
from bnsl_cli.report.formatting import format_setting
from bnsl_cli.report.grouped_results import ConditionResults, RunSeries

PANEL_HEIGHT = 1.75
MAX_LEVEL_LABEL_WIDTH = 1.6
PARENT_LIMIT_CURVE_TITLES = {"max": "Max", "rms": "RMS", "below": "Below"}


def plot_against_row_count(
    conditions_by_network: dict[str, list[ConditionResults]], labels: list[str], metrics: list[Metric], palette: Palette
) -> list[Figure]:
    """Return figures with a panel for each network and each of `metrics`, and a line for each of `labels`."""
    charts = [(network, metric) for network in conditions_by_network for metric in metrics]
    grid = PanelGrid(choose_column_count(len(charts), len(metrics)), PANEL_HEIGHT)
    titles = [f"{network}: {metric.title}" for network, metric in charts]
    panels = create_panels(titles, grid, [(label, palette.get_style(label)) for label in labels])
    for panel, (network, metric) in zip(panels, charts, strict=True):
        conditions = sorted(conditions_by_network[network], key=lambda condition: condition.spec.rows)
        row_counts = np.array([condition.spec.rows for condition in conditions])
        # A score is proportional to the row count, which would obscure the differences between algorithms.
        is_per_row = metric.name == "score"
        log_row_counts = np.log(row_counts)
        for label in labels:
            estimates = np.array([condition.estimate_series_mean(label, metric.name) for condition in conditions])
            if is_per_row:
                estimates = estimates / row_counts[:, None]
            _draw_estimates(panel.axes, log_row_counts, estimates, palette.get_style(label))
        margin = 0.05 * np.ptp(log_row_counts) or 1
        panel.axes.set_xlim(log_row_counts[0] - margin, log_row_counts[-1] + margin)
        draw_x_axis(panel, "Rows", list(zip(log_row_counts, map(str, row_counts), strict=True)))
        draw_y_axis(panel, f"{metric.title} per row" if is_per_row else metric.title)
    return list_figures(panels)


def plot_against_parameter(
    conditions: list[ConditionResults], parameter: str, metrics: list[Metric], palette: Palette
) -> list[Figure]:
    """Return figures with a line for each algorithm family that varies `parameter`, averaged over other parameters."""
    algorithms = [series.algorithm for condition in conditions for series in condition.series.values()]
    variants = [algorithm for algorithm in algorithms if parameter in algorithm.varied]
    families = list(dict.fromkeys(variant.family for variant in variants))
    settings = [variant.varied[parameter] for variant in variants]
    is_numeric = all(isinstance(setting, int | float) for setting in settings)
    levels = list(dict.fromkeys(map(format_setting, sorted(settings) if is_numeric else settings)))
    charts = [
        (condition, metric) for condition in conditions for metric in metrics if condition.has_metric(metric.name)
    ]
    needs_legend = len(families) > 1 or len(variants) < len(algorithms)
    legend_entries = [(family, palette.get_family_style(family)) for family in families] if needs_legend else []
    grid = PanelGrid(choose_column_count(len(charts), len(metrics)), 1.6)
    ticks = [(index, wrap_text(level, MAX_LEVEL_LABEL_WIDTH, max_lines=1)) for index, level in enumerate(levels)]
    label_width = max(measure_text_width(text) for _, text in ticks)
    rotated_width = label_width if len(levels) * (label_width + MIN_TICK_LABEL_GAP) > grid.panel_width else 0
    grid = replace(grid, bottom_margin=grid.bottom_margin + rotated_width)
    panels = create_panels([f"{condition.title}: {metric.title}" for condition, metric in charts], grid, legend_entries)
    for panel, (condition, metric) in zip(panels, charts, strict=True):
        for index, family in enumerate(families):
            series_by_level: dict[str, list[RunSeries]] = {level: [] for level in levels}
            for series in condition.series.values():
                if series.algorithm.family == family and parameter in series.algorithm.varied:
                    series_by_level[format_setting(series.algorithm.varied[parameter])].append(series)
            x = np.arange(len(levels)) + 0.16 * (index - (len(families) - 1) / 2) / len(families)
            groups = {position: group for position, group in zip(x, series_by_level.values(), strict=True) if group}
            if groups:
                _draw_variants(panel.axes, condition, metric, groups, palette, palette.get_family_style(family))
        panel.axes.set_xlim(-0.5, len(levels) - 0.5)
        draw_x_axis(panel, parameter, ticks, rotated_width)
        draw_y_axis(panel, metric.title)
    return list_figures(panels)


def _draw_variants(
    axes: Axes,
    condition: ConditionResults,
    metric: Metric,
    groups: dict[float, list[RunSeries]],
    palette: Palette,
    line_style: LineStyle,
) -> None:
    """Draw a line through the mean `metric` of each groups[x]. A group of one algorithm has that one's marker."""
    values = (np.mean([series.get_values(metric.name) for series in group], axis=0) for group in groups.values())
    estimates = np.array([condition.estimate_mean(group_values, metric.name) for group_values in values])
    _draw_estimates(axes, np.array(list(groups)), estimates, remove_marker(line_style))
    average_style = {"color": line_style["color"], "marker": "o", "markerfacecolor": "white"}
    for (x, group), mean in zip(groups.items(), estimates[:, 0], strict=True):
        axes.plot(x, mean, **(palette.get_point_style(group[0].label) if len(group) == 1 else average_style))


def plot_score_against_time(
    conditions: list[ConditionResults], labels: list[str], aggregates: AggregatesBySeries, palette: Palette
) -> list[Figure]:
    """Return figures with a panel for each of `conditions`, and the score curve and final score of each label."""
    scored_labels = {
        series.label for condition in conditions for series in condition.series.values() if series.has_metric("score")
    }
    legend_entries = [(label, palette.get_style(label)) for label in labels if label in scored_labels]
    grid = PanelGrid(choose_column_count(len(conditions)), PANEL_HEIGHT)
    panels = create_panels([condition.title for condition in conditions], grid, legend_entries)
    for panel, condition in zip(panels, conditions, strict=True):
        axes = panel.axes
        initial_scores = []
        final_scores = []
        for label, style in legend_entries:
            series = condition.series.get(label)
            if series is None or not series.has_metric("score"):
                continue
            final_scores.append(series.get_finite_values("score").mean())
            if score_curve := aggregates[series].score_curve:
                times, scores = score_curve
                axes.plot(times, scores, **remove_marker(style))
                initial_scores.append(scores[0])
            seconds = max(MIN_PLOTTED_SECONDS, series.get_finite_values("cpu_seconds").mean())
            axes.plot(seconds, final_scores[-1], **style, zorder=3, markersize=6, markeredgecolor="white", mew=0.4)
        axes.set_ylim(*_choose_score_limits(initial_scores, final_scores))
        set_log_x_scale(axes)
        draw_x_axis(panel, "CPU (s)")
        draw_y_axis(panel, condition.metric_catalogue["score"].title)
    return list_figures(panels)


def plot_parent_limits(
    charts: list[tuple[ConditionResults, RunSeries]], aggregates: AggregatesBySeries
) -> list[Figure]:
    """Return figures with the parent-limit curves of each series in `charts`, and the true maximum in-degree."""
    curve_entries: list[tuple[str, LineStyle]] = [
        (title, {"color": SERIES_COLOURS[index]}) for index, title in enumerate(PARENT_LIMIT_CURVE_TITLES.values())
    ]
    truth_style: LineStyle = {"color": FOREGROUND_COLOUR, "linestyle": ":", "linewidth": 1}
    legend_entries = [*curve_entries, ("True most parents", truth_style)]
    titles = [f"{series.label} on {condition.title}" for condition, series in charts]
    panels = create_panels(titles, PanelGrid(min(2, len(charts)), PANEL_HEIGHT), legend_entries)
    for panel, (condition, series) in zip(panels, charts, strict=True):
        axes = panel.axes
        for name, (_, style) in zip(PARENT_LIMIT_CURVE_TITLES, curve_entries, strict=True):
            curve = aggregates[series].parent_limit_curves[name]
            axes.plot(np.arange(len(curve)) + 1, curve, **style)
        if truth := condition.common_truth:
            axes.axhline(truth.arcs.sum(axis=0).max(), **truth_style)
        axes.set_ylim(bottom=-0.3)
        draw_x_axis(panel, "Generation")
        draw_y_axis(panel, "Parents")
    return list_figures(panels)


def _choose_score_limits(initial_scores: list[float], final_scores: list[float]) -> tuple[float, float]:
    """Return axis limits that resolve `final_scores`, and so crop `initial_scores`, which are usually much lower."""
    min_final = min(final_scores)
    max_final = max(final_scores)
    final_range = max_final - min_final
    total_range = max_final - min(initial_scores, default=min_final)
    lower_margin = max(0.3 * final_range, 0.15 * total_range, 1e-3 * abs(final_scores[0]), 1)
    upper_margin = 0.07 * (final_range + lower_margin)
    return min_final - lower_margin, max_final + upper_margin


def _draw_estimates(axes: Axes, x: np.ndarray, estimates: np.ndarray, style: LineStyle) -> None:
    """Draw estimates[point, (mean, margin)] as a line with confidence intervals."""
    means, margins = estimates.T
    axes.plot(x, means, **style)
    # All intervals are one polyline, with NaN between its segments.
    endpoints = np.column_stack((means - margins, means + margins, np.full(len(x), np.nan)))
    axes.plot(x.repeat(3), endpoints.ravel(), color=style["color"], linewidth=0.8, alpha=0.7)
