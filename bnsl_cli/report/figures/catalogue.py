"""The selection of the figures that apply to a report, with their titles and captions."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.experiment.store.manifest import NO_NOISE_LABEL
from bnsl_cli.report.captions import format_confidence_level
from bnsl_cli.report.figures.bars import plot_means
from bnsl_cli.report.figures.canvas import ReportFigure, use_report_style
from bnsl_cli.report.figures.critical_difference import plot_critical_difference
from bnsl_cli.report.figures.curves import (
    plot_against_parameter,
    plot_against_row_count,
    plot_parent_limits,
    plot_score_against_time,
)
from bnsl_cli.report.figures.palette import Palette
from bnsl_cli.report.figures.trade_offs import plot_against_factor, plot_trade_off
from bnsl_cli.report.file_names import FileNameAllocator
from bnsl_cli.report.formatting import format_count, format_p_value
from bnsl_cli.report.grouped_results import ConditionResults
from bnsl_cli.report.report import Report

# A figure is illegible with more algorithms. The tables are not subject to these limits.
MAX_BARS = 64
MAX_LINES = 24
MAX_ALL_METRICS_PANELS = 48
"""The number of panels above which a chart with a panel for each metric keeps only the first metric."""


class Chart(NamedTuple):
    """A chart whose panels are distributed over the page-sized `plots`."""

    name: str
    title: str
    caption: str
    plots: list[Figure]


def draw_figures(report: Report) -> list[ReportFigure]:
    """Return every figure that applies to `report`, each with a unique file stem as its name."""
    palette = Palette(report.study)
    with use_report_style():
        charts = [
            *_draw_ranking_figure(report),
            *_draw_mean_figures(report, palette),
            *_draw_row_count_figure(report, palette),
            *_draw_factor_figures(report, palette),
            *_draw_parameter_figures(report, palette),
            *_draw_trade_off_figures(report, palette),
            *_draw_score_curve_figure(report, palette),
            *_draw_parent_limit_figure(report),
        ]
    allocator = FileNameAllocator()
    return [
        ReportFigure(
            allocator.allocate_name(name),
            f"{title} ({index + 1} of {len(plots)})" if len(plots) > 1 else title,
            caption,
            plot,
            index,
        )
        for name, title, caption, plots in charts
        for index, plot in enumerate(plots)
    ]


def _describe_truncation(count: int, max_count: int, noun: str) -> str:
    """Return a sentence to append to a caption if `count` exceeds `max_count`, and otherwise an empty string."""
    return f" Only the first {max_count} of {format_count(count, noun)} are drawn." if count > max_count else ""


def _limit_metrics(metrics: list[Metric], group_count: int) -> tuple[list[Metric], str]:
    """Return the `metrics` to plot for each of `group_count` groups, and a sentence for the caption if not all."""
    if len(metrics) == 1 or group_count * len(metrics) <= MAX_ALL_METRICS_PANELS:
        return metrics, ""
    return metrics[:1], f" With this many cases, only the first metric, {metrics[0].title}, is drawn."


def _draw_ranking_figure(report: Report) -> Iterator[Chart]:
    """Yield the critical-difference diagram, if `report` has a ranking."""
    if ranking := report.ranking:
        caption = (
            f"Mean rank of {ranking.algorithm_count} algorithms "
            f"over {format_count(ranking.sample_count, 'independent sample')}; "
            "1 is best, and a failed run ranks last. A thick line joins those that Friedman's and Nemenyi's tests "
            f"do not tell apart at level {report.study.settings.significance:g}. "
            f"Friedman's p: {format_p_value(ranking.friedman_p_value)}."
        )
        title = f"Critical difference by {ranking.metric.title}"
        yield Chart("critical-difference", title, caption, [plot_critical_difference(ranking)])


def _draw_mean_figures(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield a chart of the means for each reported metric that has values."""
    study = report.study
    for metric in study.metrics:
        if conditions := [condition for condition in study.conditions if condition.has_metric(metric.name)]:
            caption = "Mean, with one standard deviation to each side."
            caption += _describe_truncation(len(study.labels), MAX_BARS, "algorithm")
            plots = plot_means(conditions, study.labels[:MAX_BARS], metric, palette)
            yield Chart(metric.name, metric.title, caption, plots)


def _draw_row_count_figure(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield the learning curves, if any network has conditions with several row counts."""
    study = report.study
    groups: dict[str, list[ConditionResults]] = {}
    for condition in study.conditions:
        groups.setdefault(", ".join((condition.spec.network, *condition.spec.factors)), []).append(condition)
    plotted_groups = {title: conditions for title, conditions in groups.items() if len(conditions) > 1}
    metrics = [
        metric
        for metric in study.metrics
        if any(condition.has_metric(metric.name) for conditions in plotted_groups.values() for condition in conditions)
    ]
    metrics = [metric for metric in metrics if metric.name != "cpu_seconds"] or metrics
    if metrics:
        metrics, metric_note = _limit_metrics(metrics, len(plotted_groups))
        caption = f"Mean, with its {format_confidence_level(study.settings)} confidence interval.{metric_note}"
        caption += _describe_truncation(len(study.labels), MAX_LINES, "algorithm")
        plots = plot_against_row_count(plotted_groups, study.labels[:MAX_LINES], metrics, palette)
        yield Chart("against-rows", "Against rows", caption, plots)


def _draw_factor_figures(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield a chart of the primary metric against noise, and one against column order, if that factor is varied."""
    study = report.study
    if study.primary_metric is None:
        return
    for factor, default_level in (("noise", NO_NOISE_LABEL), ("column_order", None)):
        groups: dict[str, dict[str, ConditionResults]] = {}
        for condition in study.conditions:
            title = condition.spec.model_copy(update={factor: default_level}).title
            groups.setdefault(title, {})[getattr(condition.spec, factor)] = condition
        if varied_groups := {title: group for title, group in groups.items() if len(group) > 1}:
            caption = f"Mean, with its {format_confidence_level(study.settings)} confidence interval."
            caption += _describe_truncation(len(study.labels), MAX_LINES, "algorithm")
            plots = plot_against_factor(varied_groups, study.labels[:MAX_LINES], study.primary_metric, palette)
            yield Chart(f"against {factor}", f"Against {factor.replace('_', ' ')}", caption, plots)


def _draw_parameter_figures(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield a chart of the reported metrics against each varied parameter."""
    study = report.study
    metrics = [metric for metric in study.metrics if metric.name != "cpu_seconds"] or study.metrics
    for parameter in dict.fromkeys(name for series in study.series for name in series.algorithm.varied):
        conditions = [
            condition
            for condition in study.conditions
            if any(parameter in series.algorithm.varied for series in condition.series.values())
            and any(condition.has_metric(metric.name) for metric in metrics)
        ]
        if conditions:
            available = [metric for metric in metrics if any(item.has_metric(metric.name) for item in conditions)]
            plotted_metrics, metric_note = _limit_metrics(available, len(conditions))
            caption = (
                f"Mean, with its {format_confidence_level(study.settings)} confidence interval over the datasets. "
                f"A hollow marker is an average over any other varied parameters.{metric_note}"
            )
            plots = plot_against_parameter(conditions, parameter, plotted_metrics, palette)
            yield Chart(f"against {parameter}", f"Against {parameter}", caption, plots)


def _draw_trade_off_figures(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield the ROC and precision-recall charts of parameter grids, and the primary metric against CPU time."""
    study = report.study
    charts = []
    has_grid = any(series.algorithm.varied for series in study.series)
    if has_grid:
        charts += [
            ("roc", "ROC", "specificity", "sensitivity"),
            ("precision-recall", "Precision and recall", "sensitivity", "precision"),
        ]
    metric = study.primary_metric
    if metric and metric.name not in ("cpu_seconds", "score") and len(study.labels) > 1:
        charts.append(("accuracy-against-time", f"{metric.title} against CPU time", "cpu_seconds", metric.name))
    catalogue = study.manifest.metrics
    for name, title, x_name, y_name in charts:
        conditions = [
            condition for condition in study.conditions if condition.has_metric(x_name) and condition.has_metric(y_name)
        ]
        if conditions:
            families = list(
                dict.fromkeys(
                    series.algorithm.family for condition in conditions for series in condition.series.values()
                )
            )
            caption = "Means over the datasets. A label is omitted if its panel has no room for it."
            if has_grid:
                caption += (
                    " The points of one algorithm's grid are labelled with their settings. A line joins them in "
                    "the order of a single numeric parameter, and otherwise from left to right."
                )
            caption += _describe_truncation(len(families), MAX_LINES, "algorithm")
            plots = plot_trade_off(conditions, families[:MAX_LINES], catalogue[x_name], catalogue[y_name], palette)
            yield Chart(name, title, caption, plots)


def _draw_score_curve_figure(report: Report, palette: Palette) -> Iterator[Chart]:
    """Yield the chart of the best score against CPU time, if any plotted algorithm has a score."""
    study = report.study
    labels = study.labels[:MAX_LINES]
    conditions = [
        condition
        for condition in study.conditions
        if any(condition.series[label].has_metric("score") for label in labels if label in condition.series)
    ]
    if conditions:
        caption = (
            "A line is the mean of the runs' best scores so far, and a marker is the mean final score "
            "at the mean time. An algorithm that keeps no trace, or maximises another score, has only the "
            "marker."
        )
        caption += _describe_truncation(len(study.labels), MAX_LINES, "algorithm")
        plots = plot_score_against_time(conditions, labels, report.aggregates, palette)
        yield Chart("score-against-time", "Best score against CPU time", caption, plots)


def _draw_parent_limit_figure(report: Report) -> Iterator[Chart]:
    """Yield the chart of the adaptive parent limits, if any run recorded them."""
    charts = [
        (condition, series)
        for condition in report.study.conditions
        for series in condition.series.values()
        if report.aggregates[series].parent_limit_curves
    ]
    if charts:
        caption = (
            "Means over the runs. Max is the largest cap; RMS is the root mean square of each variable's "
            "cap less its true number of parents; Below is the sum of the caps' shortfalls from that."
        )
        plots = plot_parent_limits(charts, report.aggregates)
        yield Chart("caps", "Adapting caps on parents", caption, plots)
