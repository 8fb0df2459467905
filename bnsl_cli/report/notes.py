"""The notes of a report, which state the limitations of its tables."""

import math
from collections import Counter

from bnsl_cli.experiment.store.manifest import METRICS_VERSION, NetworkInfo
from bnsl_cli.report.aggregates import AggregatesBySeries
from bnsl_cli.report.continuous_data import describe_binning
from bnsl_cli.report.formatting import format_count, format_list
from bnsl_cli.report.grouped_results import GroupedResults
from bnsl_cli.report.pairwise import (
    MAX_PAIRWISE_ALGORITHMS,
    ComparisonsByCondition,
    count_available_and_required_samples,
)

MAX_LISTED_ITEMS = 5
MAX_MESSAGE_LENGTH = 300


def collect_notes(
    study: GroupedResults, comparisons_by_condition: ComparisonsByCondition, aggregates: AggregatesBySeries
) -> list[str]:
    """Return the notes on run statuses, limited comparisons, binning, old results and insufficient samples."""
    return [
        *_describe_run_statuses(study, aggregates),
        *_describe_comparison_limits(study),
        *describe_binning(study.manifest, MAX_LISTED_ITEMS),
        *_describe_old_runs(study),
        *_describe_insufficient_samples(comparisons_by_condition),
    ]


def _describe_run_statuses(study: GroupedResults, aggregates: AggregatesBySeries) -> list[str]:
    """Return notes on the runs of `study` that are pending, failed, issued warnings or reached the CPU limit."""
    notes = []
    if pending_count := sum(series.pending_count for series in study.series):
        notes.append(
            f"{pending_count:,} of {format_count(study.results.planned_run_count, 'run')} have not finished. "
            "These tables cover the rest; `bnsl run` completes them."
        )
    failures: Counter[tuple[str, str]] = Counter()
    warnings: Counter[tuple[str, str]] = Counter()
    for series in study.series:
        failures.update({(series.label, text): count for text, count in series.failure_reasons.items()})
        warnings.update({(series.label, text): count for text, count in aggregates[series].warnings.items()})
    if failures:
        notes.append(
            f"{format_count(failures.total(), 'run')} failed. Means and tests cover only the runs that "
            "gave a graph, which can flatter an algorithm that fails on hard datasets."
        )
    notes += _describe_frequent_messages(failures, "failed")
    notes += _describe_frequent_messages(warnings, "warned")
    if capped_count := sum(series.capped_count for series in study.series):
        notes.append(
            f"{format_count(capped_count, 'run')} stopped at the CPU limit. Each counts with its best graph by then."
        )
    return notes


def _describe_frequent_messages(run_counts: Counter[tuple[str, str]], verb: str) -> list[str]:
    """Return a note for each of the most frequent (label, message) keys in `run_counts`, and one for the rest."""
    notes = [
        f"{label} {verb} in {format_count(run_count, 'run')}: {message[:MAX_MESSAGE_LENGTH]}"
        for (label, message), run_count in run_counts.most_common(MAX_LISTED_ITEMS)
    ]
    if len(run_counts) > MAX_LISTED_ITEMS:
        notes.append(f"Runs {verb} in {format_count(len(run_counts) - MAX_LISTED_ITEMS, 'other way')} too.")
    return notes


def _describe_comparison_limits(study: GroupedResults) -> list[str]:
    """Return notes if `study` mixes super-structures with directed graphs, or has too many algorithms to test."""
    notes = []
    undirected_labels = list(dict.fromkeys(series.label for series in study.series if series.algorithm.undirected))
    if 0 < len(undirected_labels) < len(study.labels):
        notes.append(
            f"Super-structures ({format_list(undirected_labels, MAX_LISTED_ITEMS)}) are judged without direction, "
            "which is easier than the others' task."
        )
    if len(study.labels) > MAX_PAIRWISE_ALGORITHMS:
        notes.append(
            f"With over {MAX_PAIRWISE_ALGORITHMS} algorithms, not every pair is tested, "
            f"and the ranking shows the best {MAX_PAIRWISE_ALGORITHMS}."
        )
    return notes


def _describe_old_runs(study: GroupedResults) -> list[str]:
    """Return notes on the runs that were stored under version 1 of the metrics."""
    networks = {
        condition.network.name: condition.network
        for condition in study.conditions
        if any(algorithm.metrics_version < METRICS_VERSION for algorithm in condition.spec.cells)
    }
    metric_names = {metric.name for metric in study.metrics}
    notes = []
    if networks and "bsf" in metric_names:
        notes.append(
            "An earlier bnsl stored some of these runs, and gave a reversed arc no credit in BSF. This report "
            "recomputes BSF from their graphs, so it differs from their runs.csv."
        )
    if names := [name for name, network in networks.items() if _may_have_continuous_variables(network)]:
        notes.append(
            f"An earlier bnsl stored the runs on {format_list(names, MAX_LISTED_ITEMS)}. It put any continuous "
            "variables in bins for the score, the held-out log-likelihood and most built-in algorithms, and on a table "
            "also for functions and commands. Run the config again to use the continuous values."
        )
    if "held_out_loglik" in metric_names and any(network.kind != "table" for network in networks.values()):
        notes.append(
            "An earlier bnsl stored some of these runs, with the same held-out rows for all datasets of a network. "
            "Their held-out log-likelihoods have too narrow intervals, and are left out beside newer runs."
        )
    return notes


def _may_have_continuous_variables(network: NetworkInfo) -> bool:
    """Return whether the origin of `network` allows continuous variables, which older results do not list."""
    is_gaussian_file = ".json" in str(network.origin.get("file", "")).lower()
    return network.kind == "table" or is_gaussian_file or network.origin.get("kind", "discrete") != "discrete"


def _describe_insufficient_samples(comparisons_by_condition: ComparisonsByCondition) -> list[str]:
    """Return notes on the conditions and algorithms that have too few samples for any test to be significant."""
    titles_by_counts: dict[tuple[int, float], list[str]] = {}
    undersampled_labels: dict[str, None] = {}
    for condition, metric_comparisons in comparisons_by_condition.items():
        available_count, required_count = count_available_and_required_samples(metric_comparisons)
        if available_count < required_count:
            titles_by_counts.setdefault((available_count, required_count), []).append(f"({condition.title})")
        else:
            for label, series in condition.series.items():
                sample_count = len(condition.compute_sample_means(series.get_values("cpu_seconds")))
                if 0 < sample_count < required_count:
                    undersampled_labels[label] = None
    notes = []
    for (available_count, required_count), titles in titles_by_counts.items():
        scope = "" if len(titles) == len(comparisons_by_condition) else f" on {format_list(titles, MAX_LISTED_ITEMS)}"
        notes.append(
            f"There are too few datasets{scope} for any difference from the best to be significant, "
            f"so nothing is bold: {available_count} finished, and at least {required_count} are needed."
            if required_count < math.inf
            else f"Each dataset{scope} is the whole table, so nothing is tested. Use 'folds', or fewer 'rows'."
        )
    if titles_by_counts and any(condition.spec.order_count > 1 for condition in comparisons_by_condition):
        notes.append("The column orders of one dataset hold the same rows, so together they count as one dataset.")
    if undersampled_labels:
        labels = format_list(list(undersampled_labels), MAX_LISTED_ITEMS)
        notes.append(f"Too few runs of {labels} gave a graph to be tested.")
    return notes
