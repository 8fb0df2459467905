"""Charts of one metric against another, and of a metric against an experimental factor such as noise."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.experiment.store.manifest import ExperimentCell
from bnsl_cli.report.aggregates import MIN_PLOTTED_SECONDS
from bnsl_cli.report.figures.axis import draw_x_axis, draw_y_axis, set_log_x_scale
from bnsl_cli.report.figures.layout import PanelGrid, choose_column_count, create_panels, list_figures
from bnsl_cli.report.figures.palette import Palette, remove_marker
from bnsl_cli.report.figures.point_labels import draw_point_labels
from bnsl_cli.report.figures.rows import create_row_panels
from bnsl_cli.report.formatting import format_setting
from bnsl_cli.report.grouped_results import ConditionResults

FACTOR_ROW_HEIGHT = 0.36
MAX_POINT_LABEL_LENGTH = 18


class TradeOffPoint(NamedTuple):
    """The plotted means of one `algorithm`."""

    x: float
    y: float
    algorithm: ExperimentCell


def plot_trade_off(
    conditions: list[ConditionResults], families: list[str], x_metric: Metric, y_metric: Metric, palette: Palette
) -> list[Figure]:
    """Return figures of mean `y_metric` against mean `x_metric`, with a line through each family's variants."""
    algorithms = [series.algorithm for condition in conditions for series in condition.series.values()]
    parameters = {algorithm.family: ", ".join(algorithm.varied) for algorithm in algorithms if algorithm.varied}
    legend_entries = [
        (f"{family} ({parameters[family]})" if family in parameters else family, palette.get_family_style(family))
        for family in families
    ]
    grid = PanelGrid(choose_column_count(len(conditions)), 1.9)
    panels = create_panels([condition.title for condition in conditions], grid, legend_entries)
    for panel, condition in zip(panels, conditions, strict=True):
        all_points = []
        for family in families:
            points = _sort_points(_collect_points(condition, family, x_metric, y_metric))
            if len(points) > 1:
                x, y, _ = zip(*points, strict=True)
                panel.axes.plot(x, y, **remove_marker(palette.get_family_style(family)))
            all_points += points
        for point in all_points:
            panel.axes.plot(point.x, point.y, **palette.get_point_style(point.algorithm.label))
        panel.axes.margins(0.1)
        if x_metric.name == "cpu_seconds":
            set_log_x_scale(panel.axes)
        draw_x_axis(panel, "False positive rate" if x_metric.name == "specificity" else x_metric.title)
        draw_y_axis(panel, y_metric.title)
        labels = [_format_point_label(point.algorithm) for point in all_points]
        draw_point_labels(panel, [point.x for point in all_points], [point.y for point in all_points], labels)
    return list_figures(panels)


def _format_point_label(algorithm: ExperimentCell) -> str:
    """Return the varied settings of `algorithm`, or else its label, or "" if only the legend has room for that."""
    if algorithm.varied:
        return ", ".join(map(format_setting, algorithm.varied.values()))
    return algorithm.label if len(algorithm.label) <= MAX_POINT_LABEL_LENGTH else ""


def _collect_points(
    condition: ConditionResults, family: str, x_metric: Metric, y_metric: Metric
) -> list[TradeOffPoint]:
    """Return a point for each variant of `family` with both metrics. Specificity becomes the false positive rate."""
    points = []
    for label, series in condition.series.items():
        if series.algorithm.family == family and series.has_metric(x_metric.name) and series.has_metric(y_metric.name):
            x, y = (condition.compute_series_mean(label, metric.name) for metric in (x_metric, y_metric))
            x = {"specificity": 1 - x, "cpu_seconds": max(x, MIN_PLOTTED_SECONDS)}.get(x_metric.name, x)
            points.append(TradeOffPoint(x, y, series.algorithm))
    return points


def _sort_points(points: list[TradeOffPoint]) -> list[TradeOffPoint]:
    """Return `points` in the order of their parameter if they vary a single numeric one, and otherwise of x."""
    settings = [tuple(point.algorithm.varied.values()) for point in points]
    if all(len(values) == 1 and isinstance(values[0], int | float) for values in settings):
        return sorted(points, key=lambda point: tuple(point.algorithm.varied.values()))
    return sorted(points, key=lambda point: (point.x, point.y))


def plot_against_factor(
    groups: dict[str, dict[str, ConditionResults]], labels: list[str], metric: Metric, palette: Palette
) -> list[Figure]:
    """Return figures with a panel for each group in groups[title][level], whose conditions differ in one factor."""
    titles = list(groups)
    levels = list(dict.fromkeys(level for group in groups.values() for level in group))
    legend_entries = [(label, palette.get_point_style(label)) for label in labels]
    row_height = max(FACTOR_ROW_HEIGHT, 0.07 * len(labels))
    # The levels are on the vertical axis, because their names are long.
    row_panels = create_row_panels(titles, levels, row_height, legend_entries)
    for row_panel in row_panels:
        group = groups[titles[row_panel.title_index]]
        rows = {level: y for level, y in row_panel.row_positions.items() if level in group}
        axes = row_panel.panel.axes
        for index, (label, style) in enumerate(legend_entries):
            estimates = [group[level].estimate_series_mean(label, metric.name) for level in rows]
            means, margins = np.reshape(estimates, (-1, 2)).T
            y = np.array(list(rows.values())) + 0.65 * row_height * (index - (len(labels) - 1) / 2) / len(labels)
            endpoints = np.column_stack((means - margins, means + margins, np.full(len(y), np.nan)))
            axes.plot(endpoints.ravel(), y.repeat(3), color=style["color"], linewidth=0.8)
            axes.plot(means, y, **style)
        draw_x_axis(row_panel.panel, metric.title)
    return list_figures([row_panel.panel for row_panel in row_panels])
