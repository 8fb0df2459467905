"""The tables of means, p-values, effect sizes and pairwise wins."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.evaluation.statistics import compute_mean_and_sd
from bnsl_cli.report.captions import describe_correction, describe_run_counts, format_confidence_level
from bnsl_cli.report.formatting import (
    MISSING_VALUE_TEXT,
    ReportCell,
    ReportTable,
    format_count,
    format_number,
    format_p_value,
    make_mean_sd_cell,
    make_number_cell,
)
from bnsl_cli.report.grouped_results import ConditionResults, GroupedResults, RunSeries
from bnsl_cli.report.pairwise import PairedTest, PairwiseComparisons, count_available_and_required_samples
from bnsl_cli.report.ranking import Ranking

MIN_MEAN_WITHOUT_DECIMALS = 10_000
MAX_TIME_DECIMALS = 6
REFERENCE_SORT_KEY = 2.0
"""The sort key of the reference algorithm's cell in a column of p-values. It exceeds every p-value."""


def build_means_table(condition: ConditionResults, metric_comparisons: list[PairwiseComparisons]) -> ReportTable:
    """Return the table of the reported metrics in `condition`, with the best means marked."""
    columns = [(comparisons.metric, comparisons) for comparisons in metric_comparisons]
    caption = f"Mean (sd) over {_describe_datasets(condition)}."
    available_count, required_count = count_available_and_required_samples(metric_comparisons)
    if available_count < required_count:
        caption += " The datasets are too few for any difference from the best to be significant."
    return _tabulate_means(condition, condition.title, columns, caption)


def build_all_metrics_table(condition: ConditionResults) -> ReportTable:
    """Return the table of every metric that has a value in `condition`, without significance tests."""
    columns = [(metric, None) for metric in condition.metric_catalogue.values() if condition.has_metric(metric.name)]
    return _tabulate_means(condition, f"{condition.title}: every metric", columns, "Mean (sd), with no tests.")


def build_p_value_table(
    condition: ConditionResults, metric_comparisons: list[PairwiseComparisons]
) -> ReportTable | None:
    """Return the table of adjusted p-values against the reference algorithm, or None if there are no tests."""
    columns = [comparisons for comparisons in metric_comparisons if comparisons.reference_tests]
    if not columns:
        return None
    rows = [[ReportCell(label)] for label in condition.series]
    for comparisons in columns:
        tests_by_label = {test.label: test for test in comparisons.reference_tests}
        for row, label in zip(rows, condition.series, strict=True):
            row.append(_make_p_value_cell(comparisons, label, tests_by_label.get(label)))
    is_table = condition.network.kind == "table"
    test_name = "corrected t" if is_table else "Wilcoxon"
    title = f"{condition.title}: {test_name} p against {condition.settings.baseline or 'the best'}"
    header = ["Algorithm", *(comparisons.metric.title for comparisons in columns)]
    caption = f"Paired, two-sided{'' if is_table else ', exact'}; {describe_correction(condition.settings)}."
    return _append_run_counts(ReportTable(title, header, rows, caption), list(condition.series.values()), condition)


def build_effects_table(
    condition: ConditionResults, metric_comparisons: list[PairwiseComparisons]
) -> ReportTable | None:
    """Return the table of differences and effect sizes against the reference algorithm, or None if it has no rows."""
    is_corrected = condition.settings.correction == "holm"
    rows = []
    series_by_row = []
    for comparisons in metric_comparisons:
        for test in comparisons.reference_tests:
            if not test.sample_count:
                continue
            key_cells = map(ReportCell, (comparisons.metric.title, test.label, test.other_label))
            test_cells = make_test_cells(comparisons.metric, test)
            rows.append([*key_cells, *(test_cells if is_corrected else test_cells[:-1])])
            series_by_row.append(condition.series[test.label])
    if not rows:
        return None
    interval_heading = f"{format_confidence_level(condition.settings)} CI"
    header = ["Metric", "Algorithm", "Against", "Difference", interval_heading, "Effect", "W/T/L", "p"]
    if is_corrected:
        header.append("Holm p")
    caption = (
        "Mean paired difference, with Student's interval (uncorrected). Effect is the rank-biserial "
        "correlation, from -1 (always worse) to +1 (always better). W/T/L counts the "
        f"{'overlapping parts of the table' if condition.network.kind == 'table' else 'datasets'} won, tied and lost."
    )
    table = ReportTable(f"{condition.title}: effect sizes", header, rows, caption, key_column_count=3)
    return _append_run_counts(table, series_by_row, condition)


def build_wins_table(study: GroupedResults, ranking: Ranking) -> ReportTable:
    """Return the table of the mean ranks and the pairwise win counts in `ranking`."""
    rows = []
    for row_index, label in enumerate(ranking.labels):
        row = [ReportCell(f"{row_index + 1}. {label}", row_index), make_number_cell(ranking.mean_ranks[row_index], 2)]
        for column_index, win_count in enumerate(ranking.win_counts[row_index].tolist()):
            if column_index == row_index:
                row.append(ReportCell(MISSING_VALUE_TEXT))
            else:
                loss_count = ranking.win_counts[column_index, row_index]
                row.append(make_number_cell(win_count)._replace(bold=win_count > loss_count))
        rows.append(row)
    caption = (
        f"On how many of {format_count(ranking.sample_count, 'independent sample')} the row's algorithm did better "
        "than the column's, in bold if more often than the reverse. A failed run loses. "
        f"{describe_run_counts(study.series)}"
    )
    header = ["Algorithm", "Mean rank", *(str(index + 1) for index in range(len(ranking.labels)))]
    return ReportTable(f"Pairwise wins by {ranking.metric.title}", header, rows, caption)


def make_test_cells(metric: Metric, test: PairedTest) -> list[ReportCell]:
    """Return the cells of `test`: mean difference, interval, effect size, wins/ties/losses, p and adjusted p."""
    decimals = choose_decimals(metric, test.mean_difference)
    lower_bound = format_number(test.mean_difference - test.margin, decimals)
    upper_bound = format_number(test.mean_difference + test.margin, decimals)
    has_interval = math.isfinite(test.margin)
    return [
        make_number_cell(test.mean_difference, decimals, "+"),
        ReportCell(f"[{lower_bound}, {upper_bound}]", test.margin) if has_interval else ReportCell(MISSING_VALUE_TEXT),
        make_number_cell(test.effect_size, 2, "+"),
        ReportCell(f"{test.win_count}/{test.tie_count}/{test.loss_count}", test.win_count - test.loss_count),
        *(ReportCell(format_p_value(p_value), p_value) for p_value in (test.p_value, test.adjusted_p_value)),
    ]


def make_metric_cell(metric: Metric, value: float, sign: str = "") -> ReportCell:
    """Return a cell that shows `value` with the decimals that suit `metric`."""
    return make_number_cell(value, choose_decimals(metric, value), sign)


def mark_mean_cell(cell: ReportCell, label: str, comparisons: PairwiseComparisons) -> ReportCell:
    """Return `cell`, which shows a mean of the algorithm `label`, with its marks according to `comparisons`."""
    return cell._replace(bold=label in comparisons.bold_labels, is_best=label in comparisons.best_labels)


def choose_decimals(metric: Metric, value: float) -> int:
    """Return the number of decimals for `value`. A CPU time gets three significant digits, down to a microsecond."""
    if metric.name != "cpu_seconds" or not 0 < abs(value) < math.inf:
        return metric.decimals
    exponent = math.floor(math.log10(abs(value)))
    return min(MAX_TIME_DECIMALS, max(0, 2 - exponent))


def _describe_datasets(condition: ConditionResults) -> str:
    """Return a noun phrase for the datasets of `condition`, such as '10 folds of one table'."""
    spec = condition.spec
    text = format_count(spec.sample_count, "dataset")
    if condition.network.kind == "table":
        text = format_count(spec.sample_count, "fold" if "folds" in spec.design else "subsample") + " of one table"
    return text if spec.order_count == 1 else f"{spec.datasets:,} runs: {text} in {spec.order_count:,} column orders"


def _tabulate_means(
    condition: ConditionResults, title: str, columns: Sequence[tuple[Metric, PairwiseComparisons | None]], caption: str
) -> ReportTable:
    """Return a table with a row for each algorithm, and a column for each metric and its tests in `columns`."""
    all_series = list(condition.series.values())
    rows = [[ReportCell(label)] for label in condition.series]
    for metric, comparisons in columns:
        moments = [compute_mean_and_sd(series.get_finite_values(metric.name)) for series in all_series]
        has_large_mean = any(abs(mean) >= MIN_MEAN_WITHOUT_DECIMALS for mean, _ in moments)
        for row, label, (mean, sd) in zip(rows, condition.series, moments, strict=True):
            if metric.name == "cpu_seconds":
                cell = make_metric_cell(metric, mean)
            else:
                cell = make_mean_sd_cell(mean, sd, 0 if has_large_mean else metric.decimals)
            row.append(mark_mean_cell(cell, label, comparisons) if comparisons else cell)
    header = ["Algorithm", *(metric.title for metric, _ in columns)]
    return _append_run_counts(ReportTable(title, header, rows, caption), all_series, condition)


def _make_p_value_cell(comparisons: PairwiseComparisons, label: str, test: PairedTest | None) -> ReportCell:
    """Return the cell for `test`, which compares the algorithm `label` with the reference algorithm."""
    baseline = comparisons.condition.settings.baseline
    if label == comparisons.reference_label:
        return ReportCell("baseline" if baseline else "best", REFERENCE_SORT_KEY)
    if test is None or not test.sample_count:
        return ReportCell(MISSING_VALUE_TEXT)
    prefix = ""
    if test.is_significant and baseline:
        prefix = "better " if test.effect_size > 0 else "worse "
    elif test.is_significant and comparisons.metric.sense * test.mean_difference > 0:
        prefix = "better "  # A control can outperform the best competitor.
    return ReportCell(prefix + format_p_value(test.adjusted_p_value), test.adjusted_p_value)


def _append_run_counts(table: ReportTable, series_by_row: list[RunSeries], condition: ConditionResults) -> ReportTable:
    """Return `table` with columns for the capped, failed and pending runs, and the totals of `condition` as a caption.

    A column is omitted if its count is 0 in every element of `series_by_row`.
    """
    counts_by_heading = {
        "Capped": [series.capped_count for series in series_by_row],
        "Failed": [series.failed_count for series in series_by_row],
        "To come": [series.pending_count for series in series_by_row],
    }
    columns = {heading: counts for heading, counts in counts_by_heading.items() if any(counts)}
    rows = [
        [*row, *(make_number_cell(counts[row_index]) for counts in columns.values())]
        for row_index, row in enumerate(table.rows)
    ]
    caption = f"{table.caption} {describe_run_counts(condition.series.values())}"
    return replace(table, header=[*table.header, *columns], rows=rows, caption=caption)
