"""Tests of whether rows resemble those of their group, or those just before them."""

import numpy as np

from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.data.sampling_design import subtract_group_means

MIN_Z = 4.0
"""Every variable of every table with a date or an identifier is tested, so the threshold is high."""
MIN_AUTOCORRELATION = 0.15
MIN_INTRACLASS_CORRELATION = 0.05
MAX_TESTED_LAG = 3
SORTED_CURVE_DEGREE = 6


def compute_rank_scores(data: Dataset) -> np.ndarray:
    """Return float[row, variable]: centred ranks, or an indicator of a nominal variable's commonest state, or NaN."""
    scores = np.full((data.row_count, data.variable_count), np.nan)
    for variable, (name, column, codes) in enumerate(zip(data.names, data.columns, data.codes, strict=True)):
        is_observed = codes != MISSING
        _, indices, counts = np.unique(column[is_observed], return_inverse=True, return_counts=True)
        if len(counts):
            is_nominal = name in data.unordered and name not in data.continuous_values
            ranks = indices == counts.argmax() if is_nominal else (counts.cumsum() - counts / 2)[indices] / len(indices)
            scores[is_observed, variable] = ranks - ranks.mean()
    return scores


def measure_group_resemblance(scores: np.ndarray, groups: np.ndarray) -> float:
    """Return the mean intraclass correlation of `scores`, in which one that is small or insignificant counts as 0."""
    correlations = []
    for column in scores.T:
        is_observed = ~np.isnan(column)
        values = column[is_observed]
        _, indices, sizes = np.unique(groups[is_observed], return_inverse=True, return_counts=True)
        # The products of all pairs of rows in one group, against their spread under independence.
        squares = np.bincount(indices, values**2)
        product_sum = (np.bincount(indices, values) ** 2 - squares).sum()
        null_variance = 2 * max((squares**2 - np.bincount(indices, values**4)).sum(), 1e-100)
        correlation = product_sum / max(squares @ (sizes - 1), 1e-100)
        # With few groups the statistic is skewed, like a chi-squared one (Wilson and Hilferty 1931).
        df = max(int((sizes > 1).sum()), 1)
        chi_ratio = np.cbrt(1 + product_sum / null_variance**0.5 * (2 / df) ** 0.5)
        is_significant = (chi_ratio - 1) * (4.5 * df) ** 0.5 > MIN_Z
        correlations.append(correlation * (is_significant and correlation > MIN_INTRACLASS_CORRELATION))
    return float(np.mean(correlations or 0))


def find_earlier_rows(groups: np.ndarray, steps: np.ndarray, lag: int) -> np.ndarray:
    """Return the index of the row of the same group `lag` steps before each row, or -1."""
    _, distinct_indices = np.unique(np.append(steps, steps - lag), return_inverse=True)
    keys, earlier_keys = np.split(np.tile(groups, 2) * (2 * len(steps)) + distinct_indices, 2)
    order = keys.argsort()
    candidates = order[keys[order].searchsorted(earlier_keys).clip(max=len(keys) - 1)]
    return np.where(keys[candidates] == earlier_keys, candidates, -1)


def compute_autocorrelations(scores: np.ndarray, groups: np.ndarray, earlier_rows: np.ndarray) -> np.ndarray:
    """Return float[(correlation, z), variable], by von Neumann's ratio. Exchangeable rows of a group give 0."""
    results = np.zeros((2, scores.shape[1]))
    rows = np.flatnonzero(earlier_rows >= 0)
    for variable, column in enumerate(scores.T):
        is_observed = ~np.isnan(column)
        deviations = subtract_group_means(np.nan_to_num(column)[:, None], groups, 1.0 * is_observed)[:, 0]
        sizes = np.bincount(groups, is_observed)[groups]
        variances = np.bincount(groups, is_observed * deviations**2)[groups] / np.maximum(sizes - 1, 1)
        paired = rows[is_observed[rows] & is_observed[earlier_rows[rows]]]
        products = variances[paired] - (column[paired] - column[earlier_rows[paired]]) ** 2 / 2
        if variances[paired].sum() > 1e-12:
            # Rare states make the products heavy-tailed, so the larger of two variance estimates is used.
            error = max(
                np.linalg.norm(variances[paired]), np.linalg.norm(deviations[paired] * deviations[earlier_rows[paired]])
            )
            results[:, variable] = products.sum() / variances[paired].sum(), products.sum() / error
    return results


def has_serial_dependence(scores: np.ndarray, groups: np.ndarray, steps: np.ndarray, is_panel: bool) -> bool:
    """Return whether some variable is autocorrelated, beyond what sorting or a panel's common course explains."""
    is_observed = ~np.isnan(scores)
    residuals = np.nan_to_num(scores)
    changes = np.diff(scores[np.lexsort((steps, groups))], axis=0)
    is_sorted = (changes > 0).any(axis=0) != (changes < 0).any(axis=0)
    if is_panel:
        for variable, weights in enumerate(1.0 * is_observed.T):
            for indices in (groups, steps, groups, steps):
                residuals[:, [variable]] = subtract_group_means(residuals[:, [variable]], indices, weights)
    elif is_sorted.any():
        # A variable that depends on a sorted column follows a smooth curve in it, or has a mean in each of its states.
        sorted_scores = residuals[:, is_sorted.argmax()]
        if len(np.unique(sorted_scores)) < len(steps) / SORTED_CURVE_DEGREE:
            residuals = subtract_group_means(residuals, sorted_scores, np.ones(len(steps)))
        curves = np.polynomial.legendre.legvander(2 * sorted_scores, SORTED_CURVE_DEGREE)
        residuals = (residuals - curves @ np.linalg.lstsq(curves, residuals)[0]) * ~is_sorted
    scores = np.where(is_observed, residuals, np.nan)
    for lag in range(1, MAX_TESTED_LAG + 1):
        correlations, z_statistics = np.abs(
            compute_autocorrelations(scores, groups, find_earlier_rows(groups, steps, lag))
        )
        if ((correlations > MIN_AUTOCORRELATION) & (z_statistics > MIN_Z)).any():
            return True
    return False


def find_last_observed_rows(is_observed: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return int[variable, row]: the latest row of the group in which the variable is observed, or else the row itself.

    The rows must be sorted by group, and then by time.
    """
    rows = np.arange(len(groups))
    latest = np.maximum.accumulate(is_observed * rows, axis=1)
    return np.where(groups[latest] == groups, latest, rows)
