"""How far a simple statistic of each variable gives the causal order away (Reisach and others 2021, 2023)."""

import numpy as np

TIE_TOLERANCE = 1e-9


def compute_sortabilities(values: np.ndarray, arcs: np.ndarray) -> dict[str, float]:
    """Return the sortability of values[variable, row] along the DAG `arcs`, by variance and by R² on all others."""
    variances = values.var(axis=1)
    standardised = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(np.maximum(variances, 1e-300))[:, None]
    correlations = standardised @ standardised.T / values.shape[1]
    r_squared = 1 - 1 / np.linalg.inv(correlations + TIE_TOLERANCE * np.eye(len(values))).diagonal()
    return {"variance": compute_sortability(variances, arcs), "r2": compute_sortability(r_squared, arcs)}


def compute_sortability(statistics: np.ndarray, arcs: np.ndarray) -> float:
    """Return the fraction of paths along which `statistics` rises. A pair counts once per length, a tie half."""
    is_tie = np.isclose(statistics[:, None], statistics, rtol=TIE_TOLERANCE, atol=0)
    credits = np.where(is_tie, 0.5, statistics[:, None] < statistics)
    path_counts = np.zeros(arcs.shape)
    has_path = arcs
    while has_path.any():
        path_counts += has_path
        has_path = has_path.astype(np.float32) @ arcs > 0
    return float((credits * path_counts).sum() / path_counts.sum())
