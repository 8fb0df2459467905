"""The overview tables, each of which shows one metric in all conditions."""

import numpy as np

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.report.captions import describe_run_counts
from bnsl_cli.report.formatting import ReportCell, ReportTable
from bnsl_cli.report.grouped_results import GroupedResults
from bnsl_cli.report.pairwise import ComparisonsByCondition, PairwiseComparisons, select_metric_comparisons
from bnsl_cli.report.tables import make_metric_cell, mark_mean_cell

MAX_ALGORITHM_COLUMNS = 6
"""The limit above which the algorithms are shown as rows, if they also outnumber the conditions."""


def build_overview_tables(study: GroupedResults, comparisons_by_condition: ComparisonsByCondition) -> list[ReportTable]:
    """Return a table for each reported metric that has values in at least two conditions."""
    tables = []
    for metric in study.metrics:
        selected = [
            comparisons
            for comparisons in select_metric_comparisons(comparisons_by_condition, metric)
            if comparisons.condition.has_metric(metric.name)
        ]
        if len(selected) > 1:
            tables.append(_build_overview_table(study, selected, metric))
    return tables


def _build_overview_table(study: GroupedResults, selected: list[PairwiseComparisons], metric: Metric) -> ReportTable:
    """Return the means of `metric` in the conditions of `selected`. As in most papers, algorithms are the columns."""
    labels = [
        label for label in study.labels if any(np.isfinite(comparisons.compute_mean(label)) for comparisons in selected)
    ]
    titles = [comparisons.condition.title for comparisons in selected]

    def make_cell(comparisons: PairwiseComparisons, label: str) -> ReportCell:
        return mark_mean_cell(make_metric_cell(metric, comparisons.compute_mean(label)), label, comparisons)

    if len(labels) <= max(len(titles), MAX_ALGORITHM_COLUMNS):
        header = ["Case", *labels]
        rows = [
            [ReportCell(comparisons.condition.title), *(make_cell(comparisons, label) for label in labels)]
            for comparisons in selected
        ]
    else:
        header = ["Algorithm", *titles]
        rows = [[ReportCell(label), *(make_cell(comparisons, label) for comparisons in selected)] for label in labels]
    caption = f"Means over the datasets. {describe_run_counts(study.series)}"
    return ReportTable(f"{metric.title} in every case", header, rows, caption)
