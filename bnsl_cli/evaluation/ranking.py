"""Metrics of a score for each ordered pair of variables against the true arcs. docs/metrics.md defines each metric."""

from collections.abc import Collection

import numpy as np

from bnsl_cli.graph.graph import Graph

CALIBRATION_BIN_COUNT = 10


def convert_arcs_to_scores(arcs: np.ndarray) -> np.ndarray:
    """Return float[parent, child] with 1 for each of `arcs`, and 0.5 in both directions for an undirected edge."""
    return arcs * np.where(arcs.T, np.float32(0.5), np.float32(1))


def compute_ranking_metrics(
    scores: np.ndarray, truth: Graph, lagged_names: Collection[str] = (), with_calibration: bool = True
) -> dict[str, float]:
    """Return those of `auroc`, `auprc` and `calibration_error` that are defined for `scores`.

    `scores` is float[parent, child] in the variable order of `truth`, and is ranked by absolute value. The diagonal and
    the pairs of `lagged_names` are not counted.
    """
    is_counted = ~np.eye(len(scores), dtype=bool)
    if lagged_names:
        is_lagged = np.isin(truth.names, list(lagged_names))
        is_counted &= ~(is_lagged[:, None] & is_lagged)
    values = scores[is_counted]
    metrics = _compute_curve_areas(np.abs(values), truth.arcs[is_counted])
    if with_calibration and values.size and values.min() >= 0 and values.max() <= 1:
        outcomes = convert_arcs_to_scores(truth.arcs)[is_counted]
        metrics["calibration_error"] = _compute_calibration_error(values, outcomes)
    return metrics


def _compute_curve_areas(values: np.ndarray, is_positive: np.ndarray) -> dict[str, float]:
    """Return `auprc` if `is_positive` has a true element, and `auroc` if it also has a false one."""
    positives = np.sort(values[is_positive])
    negatives = np.sort(values[~is_positive])
    if not positives.size:
        return {}
    # Each positive value is a threshold. The values that are tied with it are selected together.
    lower_negative_counts = negatives.searchsorted(positives)
    true_positive_counts = positives.size - positives.searchsorted(positives)
    precisions = true_positive_counts / (true_positive_counts + negatives.size - lower_negative_counts)
    areas = {"auprc": float(precisions.sum()) / positives.size}
    if negatives.size:
        doubled_u_statistic = int((lower_negative_counts + negatives.searchsorted(positives, "right")).sum())
        areas["auroc"] = doubled_u_statistic / (2 * positives.size * negatives.size)
    return areas


def _compute_calibration_error(probabilities: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the expected calibration error over CALIBRATION_BIN_COUNT bins of equal width, closed on the left."""
    bin_indices = np.minimum((probabilities * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bin_indices, probabilities - outcomes)).sum()) / probabilities.size
