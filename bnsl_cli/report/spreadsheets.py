"""The rendering of a report's unrounded values as CSV files."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from bnsl_cli.evaluation.statistics import compute_mean_and_sd
from bnsl_cli.files.spreadsheet import format_csv
from bnsl_cli.report.grouped_results import ConditionResults
from bnsl_cli.report.report import Report
from bnsl_cli.report.reproduction import ReproductionCheck

KEY_COLUMNS = ("network", "rows", "algorithm", "metric")
"""The leading columns of every file, by which experiment/store/report_files.py identifies it."""
DESIGN_COLUMNS = ("noise", "column_order", "independent_samples")
SUMMARY_COLUMNS = (
    *KEY_COLUMNS,
    *("mean", "sd", "ci_low", "ci_high", "bold"),
    *("runs", "capped", "failed", "unfinished"),
    *DESIGN_COLUMNS,
    "best",
)
COMPARISON_COLUMNS = (
    *KEY_COLUMNS,
    *("against", "difference", "ci_low", "ci_high", "effect"),
    *("pairs", "nonzero_pairs", "wins", "losses"),
    *("p", "adjusted_p", "significant"),
    *DESIGN_COLUMNS,
)
REPRODUCTION_COLUMNS = (*KEY_COLUMNS, "published_mean", "published_sd", "mean", "sd", "z")


def render_csv_files(report: Report) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each CSV file of `report`."""
    yield "summary.csv", _render_rows(SUMMARY_COLUMNS, _generate_summary_rows(report))
    yield "comparisons.csv", _render_rows(COMPARISON_COLUMNS, _generate_comparison_rows(report))
    if report.reproduction:
        yield "reproduction.csv", _render_rows(REPRODUCTION_COLUMNS, _generate_reproduction_rows(report.reproduction))


def _render_rows(columns: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> str:
    """Return `rows` as CSV text under the header `columns`, with an empty field for NaN."""
    return format_csv(
        list(columns),
        ([None if isinstance(value, float) and math.isnan(value) else value for value in row] for row in rows),
    )


def _get_design_values(report: Report, condition: ConditionResults, sample_count: int) -> tuple[str, str, int]:
    """Return the values of DESIGN_COLUMNS for a row that covers `sample_count` samples of `condition`."""
    column_order = condition.spec.column_order or report.study.manifest.column_order
    return condition.spec.noise, column_order, condition.count_independent_samples(sample_count)


def _generate_summary_rows(report: Report) -> Iterator[tuple[Any, ...]]:
    """Yield the values of SUMMARY_COLUMNS for each condition, algorithm and metric."""
    for condition, metric_comparisons in report.comparisons_by_condition.items():
        bold_labels = {comparisons.metric.name: comparisons.bold_labels for comparisons in metric_comparisons}
        best_labels = {comparisons.metric.name: comparisons.best_labels for comparisons in metric_comparisons}
        metric_names = [
            name for name in condition.metric_catalogue if name in bold_labels or condition.has_metric(name)
        ]
        for label, series in condition.series.items():
            for metric_name in metric_names:
                values = series.get_finite_values(metric_name)
                mean, margin = condition.estimate_series_mean(label, metric_name)
                _, sd = compute_mean_and_sd(values)
                is_bold = label in bold_labels[metric_name] if bold_labels.get(metric_name) else None
                sample_count = len(condition.compute_sample_means(series.get_values(metric_name)))
                yield (
                    *(condition.spec.network, condition.spec.rows, label, metric_name),
                    *(mean, sd, mean - margin, mean + margin, is_bold),
                    *(len(values), series.capped_count, series.failed_count, series.pending_count),
                    *_get_design_values(report, condition, sample_count),
                    label in best_labels[metric_name] if best_labels.get(metric_name) else None,
                )


def _generate_comparison_rows(report: Report) -> Iterator[tuple[Any, ...]]:
    """Yield the values of COMPARISON_COLUMNS for each test, or only for those against the baseline if one is set."""
    for condition, metric_comparisons in report.comparisons_by_condition.items():
        for comparisons in metric_comparisons:
            for test in comparisons.reference_tests if condition.settings.baseline else comparisons.all_tests:
                difference = test.mean_difference
                yield (
                    *(condition.spec.network, condition.spec.rows, test.label, comparisons.metric.name),
                    *(test.other_label, difference, difference - test.margin, difference + test.margin),
                    test.effect_size,
                    *(test.sample_count, test.win_count + test.loss_count, test.win_count, test.loss_count),
                    *(test.p_value, test.adjusted_p_value, test.is_significant),
                    *_get_design_values(report, condition, test.sample_count),
                )


def _generate_reproduction_rows(reproduction: ReproductionCheck) -> Iterator[tuple[Any, ...]]:
    """Yield the values of REPRODUCTION_COLUMNS for each published value."""
    for row in reproduction.rows:
        published = row.published
        yield (
            *(published.network, published.rows, published.algorithm, published.metric),
            *(published.mean, published.sd, row.mean, row.sd, row.z_score),
        )
