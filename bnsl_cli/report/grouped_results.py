"""The runs of an experiment, grouped by condition and algorithm, and paired by dataset."""

import math
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bnsl_cli.evaluation.catalogue import METRICS, Metric
from bnsl_cli.evaluation.statistics import compute_margin, compute_mean_and_sd
from bnsl_cli.experiment.results import Results
from bnsl_cli.experiment.store.manifest import ExperimentCell, ExperimentCondition, NetworkInfo
from bnsl_cli.experiment.store.report_settings import ReportSettings
from bnsl_cli.graph.graph import Graph


@dataclass(eq=False)
class RunSeries:
    """The runs of one algorithm in one condition, one for each dataset."""

    algorithm: ExperimentCell
    metric_values: np.ndarray
    """float[dataset, metric]. It is NaN if the run failed or is pending, or if the metric does not apply."""
    metric_indices: dict[str, int]
    """The column of each metric in `metric_values`."""
    is_failed: np.ndarray
    """bool[dataset]: whether the run failed."""
    capped_count: int = 0
    """The number of runs that reached the CPU limit."""
    run_indices: list[int] = field(default_factory=list)
    """The indices, for `Results.outputs`, of the runs that returned a graph."""
    failure_reasons: Counter[str] = field(default_factory=Counter)

    @property
    def label(self) -> str:
        return self.algorithm.label

    @property
    def failed_count(self) -> int:
        return self.failure_reasons.total()

    @property
    def pending_count(self) -> int:
        return len(self.metric_values) - len(self.run_indices) - self.failed_count

    def get_values(self, metric_name: str) -> np.ndarray:
        """Return the metric's values as float[dataset], with NaN for a dataset that has none."""
        return self.metric_values[:, self.metric_indices[metric_name]]

    def get_finite_values(self, metric_name: str) -> np.ndarray:
        """Return the metric's finite values, which are no longer indexed by dataset."""
        values = self.get_values(metric_name)
        return values[np.isfinite(values)]

    def has_metric(self, metric_name: str) -> bool:
        """Return whether any run has a finite value of the metric."""
        return len(self.get_finite_values(metric_name)) > 0


@dataclass(eq=False)
class ConditionResults:
    """The runs of all algorithms in one experimental condition."""

    spec: ExperimentCondition
    """The manifest's specification of the condition."""
    network: NetworkInfo
    settings: ReportSettings
    series: dict[str, RunSeries]
    """The runs of each algorithm, by label."""
    metric_catalogue: dict[str, Metric]

    @property
    def title(self) -> str:
        return self.spec.title

    @property
    def reference_network(self) -> NetworkInfo:
        """The network against which learned graphs are evaluated. It omits any latent variables."""
        return self.spec.observed or self.network

    @property
    def common_truth(self) -> Graph | None:
        """The true graph of `reference_network`, unless each sample has its own."""
        return None if self.network.is_resampled else self.reference_network.truth

    def average_by_sample(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Average values[dataset, column] over each sample's column orders, without the datasets that have a NaN.

        Returns the indices of the samples that remain, and float[sample, column].
        """
        is_complete = ~np.isnan(values).any(axis=1)
        shape = (-1, self.spec.order_count)
        counts = is_complete.reshape(shape).sum(axis=1)
        totals = np.where(is_complete[:, None], values, 0).reshape(*shape, values.shape[1]).sum(axis=1)
        indices = np.flatnonzero(counts)
        return indices, totals[indices] / counts[indices, None]

    def get_sample_id(self, sample_index: int) -> Hashable:
        """Return an identifier that is equal for two samples, of any conditions, if and only if they are dependent.

        A network's samples are drawn independently for each row count, and reused for each noise level and column
        order. All subsamples and folds of a table are one sample of its population, and so are the row counts of
        a resampled graph.
        """
        if self.network.kind == "table":
            return self.network.origin.get("file", self.network.name), self.network.origin.get("rows")
        return self.network.name, None if self.network.is_resampled else self.spec.rows, sample_index

    def count_independent_samples(self, sample_count: int) -> int:
        """Return the number of independent samples among `sample_count` samples of this condition."""
        return min(sample_count, 1) if self.network.kind == "table" else sample_count

    def compute_sample_means(self, values: np.ndarray) -> np.ndarray:
        """Return the means of `average_by_sample` for a single column, values[dataset]."""
        _, means = self.average_by_sample(values[:, None])
        return means[:, 0]

    def compute_series_mean(self, label: str, metric_name: str) -> float:
        """Return the mean of a metric over the runs of the algorithm `label`, or NaN if it has no values."""
        series = self.series.get(label)
        return float(values.mean()) if series and len(values := series.get_finite_values(metric_name)) else math.nan

    def estimate_mean(self, values: np.ndarray, metric_name: str) -> tuple[float, float]:
        """Return the mean of a metric's values[dataset], and the half-width of its confidence interval."""
        mean, _ = compute_mean_and_sd(values[~np.isnan(values)])
        overlap = self.compute_overlap(metric_name)
        return mean, compute_margin(self.compute_sample_means(values), overlap, self.settings.significance)

    def estimate_series_mean(self, label: str, metric_name: str) -> tuple[float, float]:
        """Return `estimate_mean` for the algorithm `label`, or NaNs if it is not in this condition."""
        series = self.series.get(label)
        return self.estimate_mean(series.get_values(metric_name), metric_name) if series else (math.nan, math.nan)

    def compute_overlap(self, metric_name: str) -> float:
        """Return the `overlap` term of `run_corrected_t_test`, which corrects for rows that datasets share.

        It is 0 for samples from a network, and infinite if every dataset is the whole table.
        """
        if self.network.kind != "table":
            return 0.0
        train_count = self.spec.rows
        table_row_count = self.network.origin.get("rows", math.inf)
        remaining_count = table_row_count - train_count
        if not remaining_count:
            return math.inf
        train_ratio = train_count / remaining_count
        if metric_name != "held_out_loglik":
            return train_ratio
        held_out_ratio = self.spec.held_out_rows / (table_row_count - self.spec.held_out_rows)
        return max(held_out_ratio, min(train_ratio, remaining_count / train_count))

    def has_metric(self, metric_name: str) -> bool:
        """Return whether any algorithm has a finite value of the metric."""
        return any(series.has_metric(metric_name) for series in self.series.values())

    @cached_property
    def metrics(self) -> list[Metric]:
        """The metrics to report: those in the settings, or else the defaults that apply to this condition."""
        if self.settings.metrics:
            return [self.metric_catalogue[name] for name in self.settings.metrics]
        is_undirected = [series.algorithm.undirected for series in self.series.values()]
        has_true_graph = self.network.arcs is not None
        is_applicable = {
            "f1": has_true_graph,
            "cpdag_f1": self.has_metric("cpdag_f1"),
            "sensitivity": has_true_graph,
            "specificity": has_true_graph,
            "held_out_loglik": self.network.kind == "table" and self.has_metric("held_out_loglik"),
            "arcs": not has_true_graph,
            "edges_kept_pct": any(is_undirected),
            "score": not all(is_undirected),
            "cpu_seconds": True,
        }
        is_applicable |= {name: self.has_metric(name) for name in self.metric_catalogue if name not in METRICS}
        return [self.metric_catalogue[name] for name in is_applicable if is_applicable[name]]


class GroupedResults:
    """The `results` of an experiment grouped by condition, with the validated report `settings`."""

    def __init__(self, results: Results, settings: ReportSettings) -> None:
        self.results = results
        self.manifest = results.manifest
        self.labels = results.manifest.labels
        catalogue = self.manifest.metrics
        self.settings = settings.validate_names(self.labels, catalogue)
        self.conditions = [
            ConditionResults(
                spec=spec,
                network=self.manifest.networks[spec.network],
                settings=self.settings,
                series=_make_empty_series(spec, catalogue),
                metric_catalogue=catalogue,
            )
            for spec in self.manifest.cases
        ]
        conditions_by_spec_id = {id(condition.spec): condition for condition in self.conditions}
        for run_index, (spec, dataset_number, algorithm, run) in enumerate(results.finished_runs):
            series = conditions_by_spec_id[id(spec)].series[algorithm.label]
            if run.status == "failed":
                series.is_failed[dataset_number - 1] = True
                series.failure_reasons[run.reason or "no reason was recorded"] += 1
            else:
                series.metric_values[dataset_number - 1] = list(map(run.metrics.get, catalogue))
                series.capped_count += run.status == "capped"
                series.run_indices.append(run_index)

    @cached_property
    def metrics(self) -> list[Metric]:
        """The metrics that are reported for at least one condition."""
        return list(dict.fromkeys(metric for condition in self.conditions for metric in condition.metrics))

    @cached_property
    def primary_metric(self) -> Metric | None:
        """The metric that ranks the algorithms over all conditions: the first with a non-zero `sense`."""
        return next((metric for metric in self.metrics if metric.sense), None)

    @cached_property
    def series(self) -> list[RunSeries]:
        """The run series of every algorithm in every condition."""
        return [series for condition in self.conditions for series in condition.series.values()]


def select_competitors(all_series: Collection[RunSeries]) -> list[str]:
    """Return the labels in `all_series` that are eligible to be ranked and to be reported as the best.

    Controls are never eligible. Super-structures solve an easier problem, so they are eligible only if no other
    algorithm is.
    """
    algorithms = [series.algorithm for series in all_series if series.algorithm.kind != "control"]
    directed_algorithms = [algorithm for algorithm in algorithms if not algorithm.undirected]
    return list(dict.fromkeys(algorithm.label for algorithm in directed_algorithms or algorithms))


def _make_empty_series(spec: ExperimentCondition, catalogue: dict[str, Metric]) -> dict[str, RunSeries]:
    """Return a series without finished runs for each algorithm of the condition `spec`, by label."""
    metric_indices = {name: index for index, name in enumerate(catalogue)}
    shape = (spec.datasets, len(catalogue))
    return {
        algorithm.label: RunSeries(algorithm, np.full(shape, np.nan), metric_indices, np.zeros(spec.datasets, bool))
        for algorithm in spec.cells
    }
