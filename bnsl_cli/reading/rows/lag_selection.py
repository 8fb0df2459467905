"""Choosing the number of lags and the seasons of a time series, by the BIC of linear regressions."""

from collections.abc import Sequence

import numpy as np

from bnsl_cli.data.sampling_design import subtract_group_means
from bnsl_cli.reading.rows.dependence import find_earlier_rows

MAX_CHOSEN_LAGS = 4
MAX_SEASONAL_LAG = 13
"""A season that changes over the years needs the lag of one period, and the one after it."""
MAX_LAGGED_VARIABLES = 120
MIN_STEPS_PER_LAG = 6
LAG_PENALTY = 2.0
"""Nats, since each further lag gives every variable more chances of a false gain."""
MAX_PERIOD = 60
MIN_CYCLE_COUNT = 3
MAX_SEASON_COUNT = 2
MIN_SEASON_GAIN = 4.0
"""Nats, beyond the BIC's penalty, since many periods are tried on every variable."""


def choose_lag_count(values: np.ndarray, groups: np.ndarray, steps: np.ndarray, periods: Sequence[int]) -> int:
    """Return the number of lags at which sparse regressions of values[row, variable] have the best extended BIC.

    A full vector autoregression would charge each lag for all pairs of variables, and so miss a lag that few need.
    """
    series_length = len(steps) // len(np.unique(groups))
    seasonal_lags = [period + 1 for period in periods if period < MAX_SEASONAL_LAG]
    limits = (
        max([MAX_CHOSEN_LAGS, *seasonal_lags]),
        MAX_LAGGED_VARIABLES // values.shape[1],
        series_length // MIN_STEPS_PER_LAG,
    )
    earlier_rows = np.array([find_earlier_rows(groups, steps, lag) for lag in range(1, max(min(limits), 1) + 1)])
    # Gaps must leave at least half of the rows.
    has_lags = np.logical_and.accumulate(earlier_rows >= 0)
    max_lag = max(int((has_lags.mean(axis=1) >= 0.5).sum()), 1)
    rows = np.flatnonzero(has_lags[max_lag - 1])
    if max_lag == 1:
        return 1
    columns = np.hstack([values[indices] for indices in (rows, *earlier_rows[:max_lag, rows])])
    columns -= columns.mean(axis=0)
    gram = columns.T @ columns
    variable_count = values.shape[1]
    scores = [
        sum(_score_sparse_regression(gram, child, variable_count, lag, len(rows)) for child in range(variable_count))
        - LAG_PENALTY * lag
        for lag in range(1, max_lag + 1)
    ]
    return 1 + int(np.argmax(scores))


def _score_sparse_regression(
    gram: np.ndarray, child: int, variable_count: int, lag_count: int, row_count: int
) -> float:
    """Return the score of forward selection among the other current variables and all lagged ones."""
    size = variable_count * (1 + lag_count)
    residual_gram = gram[:size, :size].copy()
    penalty = np.log(row_count) / 2 + np.log(variable_count)
    floors = 1e-9 * gram.diagonal()[:size] + 1e-100
    score = 0.0
    for _ in range(min(size, row_count // 4)):
        variances = residual_gram.diagonal() + floors
        explained_fractions = residual_gram[child] ** 2 / (variances * variances[child]) * (np.arange(size) != child)
        best = explained_fractions.argmax()
        gain = -row_count / 2 * np.log(max(1 - explained_fractions[best], 1e-9)) - penalty
        if gain <= 0:
            break
        score += gain
        residual_gram -= np.outer(residual_gram[best], residual_gram[best]) / variances[best]
    return score


def find_periods(values: np.ndarray, groups: np.ndarray, steps: np.ndarray) -> tuple[int, ...]:
    """Return the periods whose means best explain what the previous step leaves of values[row, variable]."""
    earlier_rows = find_earlier_rows(groups, steps, 1)
    rows = np.flatnonzero(earlier_rows >= 0)
    if not len(rows):
        return ()
    # float[row, (current, previous), variable]
    pairs = np.stack((values[rows], values[earlier_rows[rows]]), axis=1)
    pairs -= pairs.mean(axis=0)
    step_count = len(np.unique(steps))
    periods: list[int] = []
    for _ in range(MAX_SEASON_COUNT):
        gains = {}
        for period in range(2, min(MAX_PERIOD, step_count // MIN_CYCLE_COUNT) + 1):
            ratios = _compute_residual_sums(pairs) / _compute_residual_sums(_remove_season(pairs, steps[rows] % period))
            # The series of a panel share their shocks, so it has only as many observations as steps.
            penalty = (period - 1) * np.log(step_count) / 2 + MIN_SEASON_GAIN
            gains[period] = np.maximum(step_count / 2 * np.log(ratios) - penalty, 0).sum()
        if not any(gains.values()):
            break
        periods.append(max(gains, key=gains.__getitem__))
        pairs = _remove_season(pairs, steps[rows] % periods[-1])
    return tuple(period for period in periods if not any(other > period and other % period == 0 for other in periods))


def _remove_season(pairs: np.ndarray, phases: np.ndarray) -> np.ndarray:
    return subtract_group_means(pairs.reshape(len(pairs), -1), phases, np.ones(len(pairs))).reshape(pairs.shape)


def _compute_residual_sums(pairs: np.ndarray) -> np.ndarray:
    """Return each variable's residual sum of squares, after a regression of its current value on its previous one."""
    current, previous = pairs[:, 0], pairs[:, 1]
    explained = (current * previous).sum(axis=0) ** 2 / ((previous**2).sum(axis=0) + 1e-100)
    return np.maximum((current**2).sum(axis=0) - explained, 1e-9)
