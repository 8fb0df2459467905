"""Aggregates of the stored graphs, score traces and details of each algorithm's runs."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bnsl_cli.report.arc_errors import ArcError, ArcErrorCounter
from bnsl_cli.report.grouped_results import ConditionResults, GroupedResults, RunSeries

VERSION_PATTERN = re.compile(r"^version: *(\S.{0,100})$", re.M)
CURVE_POINT_COUNT = 60
MIN_PLOTTED_SECONDS = 1e-5


@dataclass(frozen=True, eq=False)
class SeriesAggregate:
    """The aggregated outputs of one algorithm's runs in one condition."""

    arc_errors: dict[str, list[ArcError]]
    """The result of `ArcErrorCounter.list_errors`. It is empty if there is no true graph."""
    score_curve: tuple[np.ndarray, np.ndarray] | None
    """CPU times, and the mean best score at each. It is None unless every run maximised the reported score."""
    parent_limit_curves: dict[str, np.ndarray]
    """The mean of each curve of `compute_parent_limit_curves`, over the generations that every run reached."""
    warnings: Counter[str]
    versions: set[str]
    """The strings that external code printed after 'version:'."""


AggregatesBySeries = dict[RunSeries, SeriesAggregate]


def aggregate_run_outputs(study: GroupedResults) -> AggregatesBySeries:
    """Return the aggregate of each run series in `study`."""
    return {
        series: _aggregate_series(study, condition, series)
        for condition in study.conditions
        for series in condition.series.values()
    }


def _aggregate_series(study: GroupedResults, condition: ConditionResults, series: RunSeries) -> SeriesAggregate:
    """Read the stored outputs of `series` in one pass, and return their aggregate."""
    truth = condition.common_truth
    error_counter = ArcErrorCounter(truth) if truth else None
    warnings: Counter[str] = Counter()
    versions: set[str] = set()
    traces = []
    limit_curves_by_run = []
    for output in study.results.outputs(series.run_indices):
        versions.update(map(str.strip, VERSION_PATTERN.findall(output.output)))
        if error_counter:
            error_counter.add_graph(output.arcs)
        if output.warnings:
            warnings.update(set(output.warnings))
        if output.trace:
            traces.append(np.array(output.trace))
        if limit_curves := output.details.get("cap_curves"):
            limit_curves_by_run.append(limit_curves)
    return SeriesAggregate(
        arc_errors=error_counter.list_errors() if error_counter else {},
        score_curve=_average_score_traces(series, traces),
        parent_limit_curves=_average_limit_curves(limit_curves_by_run),
        warnings=warnings,
        versions=versions,
    )


def _average_score_traces(series: RunSeries, traces: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray] | None:
    """Return log-spaced CPU times, and the mean of the step functions traces[run][step, (seconds, score)] at each.

    The result is None if the traces do not end at the scores of `series`, or if each has only one step.
    """
    scores = series.get_finite_values("score")
    final_scores = [trace[-1, 1] for trace in traces]
    # A trace records the score that the search maximised, which may differ from the reported score.
    if not traces or len(traces) != len(scores) or not np.allclose(final_scores, scores, rtol=1e-7):
        return None
    if all(len(trace) == 1 for trace in traces):
        return None
    start_time = max(MIN_PLOTTED_SECONDS, *(trace[0, 0] for trace in traces))
    end_time = max(start_time, *(trace[-1, 0] for trace in traces))
    times = np.geomspace(start_time, end_time, CURVE_POINT_COUNT)
    score_sums = np.zeros(CURVE_POINT_COUNT)
    for trace in traces:
        step_indices = trace[:, 0].searchsorted(times * (1 + 1e-9), "right") - 1
        score_sums += trace[step_indices, 1]
    return times, score_sums / len(traces)


def _average_limit_curves(curves_by_run: list[dict[str, list[float]]]) -> dict[str, np.ndarray]:
    """Return the mean of each parent-limit curve in `curves_by_run`, truncated to the shortest run."""
    generation_count = min((len(curves["max"]) for curves in curves_by_run), default=0)
    if not generation_count:
        return {}
    return {
        name: np.mean([curves[name][:generation_count] for curves in curves_by_run], axis=0)
        for name in curves_by_run[0]
    }
