"""Metrics of a learned PAG's edge marks against those of the true PAG. docs/metrics.md defines each metric."""

import numpy as np

from bnsl_cli.evaluation.metrics import compute_ratio
from bnsl_cli.graph.pag import ARROW, TAIL


def compute_endpoint_metrics(marks: np.ndarray, true_marks: np.ndarray) -> dict[str, float]:
    """Return `pag_shd`, and the precision, recall and F1 of arrowheads and of tails, for two matrices of marks."""
    is_different = marks != true_marks
    metrics: dict[str, float] = {"pag_shd": int(np.count_nonzero(is_different | is_different.T)) // 2}
    for prefix, mark in (("arrowhead", ARROW), ("tail", TAIL)):
        learned_count = int(np.count_nonzero(marks == mark))
        true_count = int(np.count_nonzero(true_marks == mark))
        shared_count = int(np.count_nonzero((marks == mark) & ~is_different))
        metrics[f"{prefix}_precision"] = compute_ratio(shared_count, learned_count)
        metrics[f"{prefix}_recall"] = compute_ratio(shared_count, true_count)
        metrics[f"{prefix}_f1"] = compute_ratio(2 * shared_count, learned_count + true_count)
    return metrics
