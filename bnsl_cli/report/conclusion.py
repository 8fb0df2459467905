"""The conclusion of a report: the best algorithm, its difference from the others, and the significance of that."""

from dataclasses import dataclass

import numpy as np

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.report.captions import describe_run_counts
from bnsl_cli.report.formatting import (
    MISSING_VALUE_TEXT,
    ReportCell,
    ReportTable,
    format_count,
    format_list,
    format_p_value,
)
from bnsl_cli.report.grouped_results import GroupedResults, select_competitors
from bnsl_cli.report.pairwise import ComparisonsByCondition, PairwiseComparisons, select_metric_comparisons
from bnsl_cli.report.tables import make_metric_cell

MAX_RANKED_ROWS = 12
MAX_LISTED_LABELS = 3
SECONDARY_METRIC_NAMES = ("cpdag_f1", "cpu_seconds")


@dataclass(frozen=True)
class Conclusion:
    """A sentence that names the best algorithm, and the table of means that supports it."""

    sentence: str
    table: ReportTable


def build_conclusion(study: GroupedResults, comparisons_by_condition: ComparisonsByCondition) -> Conclusion | None:
    """Rank the competitors by the mean of the primary metric, or return None if none has a value.

    The mean covers the conditions in which the largest set of competitors has values.
    """
    if (metric := study.primary_metric) is None:
        return None
    candidates = select_metric_comparisons(comparisons_by_condition, metric)
    competitors = select_competitors(study.series)
    label_sets = [
        tuple(label for label in competitors if np.isfinite(comparisons.compute_mean(label)))
        for comparisons in candidates
    ]
    labels = max(label_sets, key=len, default=())
    if not labels:
        return None
    selected = [
        comparisons for comparisons, label_set in zip(candidates, label_sets, strict=True) if label_set == labels
    ]
    means = {label: _average_over_conditions(selected, label, metric) for label in study.labels}
    control_kinds = {
        series.label: series.algorithm.use
        for series in study.series
        if series.algorithm.kind == "control" and np.isfinite(means[series.label])
    }
    ranked_labels = sorted(labels, key=lambda label: -metric.sense * means[label])
    best_label = ranked_labels[0]

    secondary_metrics = [other for other in study.metrics if other.name in SECONDARY_METRIC_NAMES and other != metric]
    rows = []
    for label in (*ranked_labels[:MAX_RANKED_ROWS], *control_kinds):
        row_heading = f"{label} (control)" if label in control_kinds else label
        row = [ReportCell(row_heading), make_metric_cell(metric, means[label])]
        if label == best_label:
            row += [ReportCell(""), ReportCell("")]
        else:
            row.append(make_metric_cell(metric, means[label] - means[best_label], "+"))
            row.append(_make_significance_cell(selected, label, best_label))
        row += [
            make_metric_cell(other, _average_over_conditions(selected, label, other)) for other in secondary_metrics
        ]
        rows.append(row)
    significance_heading = "p" if len(selected) == 1 else "Worse/better"
    header = ["Algorithm", metric.title, "Gap", significance_heading, *(other.title for other in secondary_metrics)]
    title = f"Means on {selected[0].condition.title}" if len(selected) == 1 else f"Means over {len(selected)} cases"
    caption = _build_caption(study, selected, ranked_labels, omitted_count=len(candidates) - len(selected))

    sentence = _describe_best_algorithm(selected, metric, means, ranked_labels)
    dominating_controls = [
        label
        for label, kind in control_kinds.items()
        if kind != "truth" and metric.sense * (means[label] - means[best_label]) >= 0
    ]
    if dominating_controls:
        sentence += f" It does no better than the control {format_list(dominating_controls)}."
    return Conclusion(sentence, ReportTable(title, header, rows, caption))


def _average_over_conditions(selected: list[PairwiseComparisons], label: str, metric: Metric) -> float:
    """Return the mean, over the conditions of `selected`, of the mean `metric` of the algorithm `label`."""
    return float(np.mean([comparisons.condition.compute_series_mean(label, metric.name) for comparisons in selected]))


def _build_caption(
    study: GroupedResults, selected: list[PairwiseComparisons], ranked_labels: list[str], omitted_count: int
) -> str:
    """Return the caption of a table that covers the conditions of `selected` and omits `omitted_count` others."""
    if len(selected) == 1:
        sentences = [f"p is for the difference from {ranked_labels[0]}."]
    else:
        sentences = [f"Worse/better counts the cases with a significant difference from {ranked_labels[0]}."]
    conditions = [comparisons.condition for comparisons in selected]
    sample_ids = [set(map(condition.get_sample_id, range(condition.spec.sample_count))) for condition in conditions]
    sample_count = len(set().union(*sample_ids))
    if sample_count < sum(map(len, sample_ids)):
        sentences.append(f"The cases share their rows, and rest on {format_count(sample_count, 'independent sample')}.")
    if len(ranked_labels) > MAX_RANKED_ROWS:
        sentences.append(f"Only the best {MAX_RANKED_ROWS} of {len(ranked_labels)} are shown.")
    if omitted_count:
        sentences.append(f"{format_count(omitted_count, 'case')} without all of these algorithms left out.")
    if any(series.capped_count or series.failed_count or series.pending_count for series in study.series):
        sentences.append(describe_run_counts(study.series))
    return " ".join(sentences)


def _count_significant_differences(selected: list[PairwiseComparisons], label: str, best_label: str) -> tuple[int, int]:
    """Return the numbers of conditions in which `label` is significantly worse, and better, than `best_label`."""
    improvements = [
        comparisons.metric.sense * test.mean_difference
        for comparisons in selected
        if (test := comparisons.find_test(label, best_label)) and test.is_significant
    ]
    worse_count = sum(improvement < 0 for improvement in improvements)
    return worse_count, len(improvements) - worse_count


def _make_significance_cell(selected: list[PairwiseComparisons], label: str, best_label: str) -> ReportCell:
    """Return the adjusted p-value of `label` against `best_label`, or 'worse/better' counts for several conditions."""
    if not any(comparisons.bold_labels for comparisons in selected):
        return ReportCell(MISSING_VALUE_TEXT)
    if len(selected) > 1:
        worse_count, better_count = _count_significant_differences(selected, label, best_label)
        # The better count only breaks ties.
        return ReportCell(f"{worse_count}/{better_count}", worse_count - better_count / (len(selected) + 1))
    test = selected[0].find_test(label, best_label)
    if test is None:
        return ReportCell(MISSING_VALUE_TEXT)
    return ReportCell(format_p_value(test.adjusted_p_value), test.adjusted_p_value)


def _describe_best_algorithm(
    selected: list[PairwiseComparisons], metric: Metric, means: dict[str, float], ranked_labels: list[str]
) -> str:
    """Return sentences on the mean of the first of `ranked_labels`, and on its difference from the others."""
    best_label, *other_labels = ranked_labels
    best_mean_text = make_metric_cell(metric, means[best_label]).text
    if not other_labels:
        return f"{best_label} has a mean {metric.title} of {best_mean_text}."
    second_label = other_labels[0]
    difference = abs(means[best_label] - means[second_label])
    relation = f"{make_metric_cell(metric, difference).text} ahead of" if difference else "level with"
    sentence = f"{best_label} has the best mean {metric.title}: {best_mean_text}, {relation} {second_label}."
    testable_count = sum(bool(comparisons.bold_labels) for comparisons in selected)
    if not testable_count:
        return f"{sentence} The datasets cannot show whether that is chance."
    counts_by_label = {label: _count_significant_differences(selected, label, best_label) for label in other_labels}
    if tied_labels := [label for label, (worse_count, _) in counts_by_label.items() if not worse_count]:
        return f"{sentence} Its lead over {format_list(tied_labels, MAX_LISTED_LABELS)} may be chance."
    if len(selected) == 1:
        return f"{sentence} It is significantly better than every other algorithm."
    worse_count, better_count = counts_by_label[second_label]
    scope = format_count(testable_count, "case")
    if testable_count < len(selected):
        scope += " that could be tested"
    reversal = f", and reversed in {better_count}" if better_count else ""
    return f"{sentence} That lead is significant in {worse_count} of {scope}{reversal}."
