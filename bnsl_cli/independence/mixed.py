"""A likelihood-ratio test for any mix of continuous and categorical variables.

Among categorical variables it is G². Otherwise each categorical variable becomes its state indicators, and the test is
Wilks' lambda between the two variables' columns, given the columns of the conditioning set.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.independence.discrete import (
    DiscreteTest,
    compare_with_critical_value,
    compute_statistic,
    make_discrete_test,
)
from bnsl_cli.independence.interface import UNTESTED, Tester, make_tester, prepare_test, run_prepared_test
from bnsl_cli.jit import get_state_record, implements, inline_kernel, int64, kernel
from bnsl_cli.stats.indicators import compute_indicator_scatters
from bnsl_cli.stats.projection import COLLINEARITY_TOLERANCE, Projection, add_regressor, make_projection

# Indices into MixedTest.state.
(
    TARGET_VARIABLE_INDEX,
    IS_CATEGORICAL_INDEX,
    GIVEN_WIDTH_INDEX,
    GIVEN_RANK_INDEX,
    TARGET_WIDTH_INDEX,
    TARGET_RANK_INDEX,
) = range(6)


class MixedTest(NamedTuple):
    discrete: DiscreteTest
    is_continuous: np.ndarray
    feature_starts: np.ndarray
    """int[variable + 1]: the index of each variable's first feature, and last the number of features."""
    scatter: np.ndarray
    """float[feature, feature]: sums of products about the means."""
    row_count: int
    without_target: Projection
    """The projection on the conditioning set."""
    with_target: Projection
    """The projection on the conditioning set and the target."""
    state: np.ndarray


def make_mixed_tester(
    data: Dataset, significance: float = 0.01, rows_per_df: float = 0.0, df: str = "declared"
) -> Tester:
    return make_tester(make_mixed_test(data, significance, df), *compute_test_costs(data, rows_per_df))


def compute_test_costs(data: Dataset, rows_per_df: float) -> tuple[np.ndarray, float]:
    """Return a tester's `costs` and `max_cost`. A continuous variable needs as many rows as a binary one."""
    costs = np.where([name in data.continuous_values for name in data.names], 2, data.state_counts)
    return costs, data.row_count / rows_per_df if rows_per_df else np.inf


def make_mixed_test(data: Dataset, significance: float, df: str) -> MixedTest:
    is_continuous = np.array([name in data.continuous_values for name in data.names])
    feature_starts, scatters = compute_indicator_scatters(data)
    feature_count = feature_starts[-1]
    return MixedTest(
        make_discrete_test(data, "g2", significance, df=df),
        is_continuous,
        feature_starts,
        scatters.matrices[0],
        data.row_count,
        make_projection(feature_count),
        make_projection(feature_count),
        np.zeros(6, np.int64),
    )


@implements(prepare_test, MixedTest)
def _prepare_test(test: MixedTest, y: int, given: np.ndarray, given_count: int) -> None:
    _prepare_projections(test, y, given, given_count)


@implements(run_prepared_test, MixedTest)
def _run_test(test: MixedTest, x: int) -> float:
    if test.state[IS_CATEGORICAL_INDEX] and not test.is_continuous[x]:
        return run_prepared_test(test.discrete, x)
    statistic, df = _compute_wilks_statistic(test, x)
    return UNTESTED if df < 0 else compare_with_critical_value(test.discrete, statistic, df)


@kernel
def _prepare_projections(test: MixedTest, y: int, given: np.ndarray, given_count: int) -> None:
    """Overwrite both projections and `test.state`, for tests against y given given[:given_count]."""
    state = test.state
    starts = test.feature_starts
    state[TARGET_VARIABLE_INDEX] = y
    state[IS_CATEGORICAL_INDEX] = not test.is_continuous[y]
    state[GIVEN_WIDTH_INDEX] = state[GIVEN_RANK_INDEX] = state[TARGET_WIDTH_INDEX] = state[TARGET_RANK_INDEX] = 0
    for variable in given[:given_count]:
        state[IS_CATEGORICAL_INDEX] &= not test.is_continuous[variable]
        for feature in range(starts[variable], starts[variable + 1]):
            add_regressor(test.without_target, test.scatter, state[GIVEN_WIDTH_INDEX], feature)
            residual = add_regressor(test.with_target, test.scatter, state[GIVEN_WIDTH_INDEX], feature)
            state[GIVEN_RANK_INDEX] += residual > COLLINEARITY_TOLERANCE * test.scatter[feature, feature]
            state[GIVEN_WIDTH_INDEX] += 1
    for feature in range(starts[y], starts[y + 1]):
        residual = add_regressor(
            test.with_target, test.scatter, state[GIVEN_WIDTH_INDEX] + state[TARGET_WIDTH_INDEX], feature
        )
        state[TARGET_RANK_INDEX] += residual > COLLINEARITY_TOLERANCE * test.scatter[feature, feature]
        state[TARGET_WIDTH_INDEX] += 1
    if state[IS_CATEGORICAL_INDEX]:
        prepare_test(test.discrete, y, given, given_count)


@inline_kernel
def _compute_wilks_statistic(test: MixedTest, x: int) -> tuple[float, int]:
    """Return Bartlett's chi-squared statistic of x against the target, and its degrees of freedom.

    The degrees of freedom are -1 if there are too few rows.
    """
    state = test.state
    first_feature = test.feature_starts[x]
    log_lambda = 0.0
    rank = 0
    for feature in range(first_feature, test.feature_starts[x + 1]):
        position = state[GIVEN_WIDTH_INDEX] + feature - first_feature
        null_residual = add_regressor(test.without_target, test.scatter, position, feature)
        residual = add_regressor(test.with_target, test.scatter, position + state[TARGET_WIDTH_INDEX], feature)
        min_residual = COLLINEARITY_TOLERANCE * test.scatter[feature, feature]
        if null_residual > min_residual:
            log_lambda += math.log(max(residual, min_residual) / null_residual)
            rank += 1
    residual_df = test.row_count - 1 - state[GIVEN_RANK_INDEX]
    if residual_df < rank + state[TARGET_RANK_INDEX]:
        return 0.0, -1
    bartlett_factor = residual_df - (rank + state[TARGET_RANK_INDEX] + 1) / 2
    return -bartlett_factor * log_lambda, rank * state[TARGET_RANK_INDEX]


def fill_mixed_pair_statistics(
    tester: Tester, given: Sequence[int], start: int, stop: int, statistics: np.ndarray
) -> None:
    """Overwrite statistics[y, x] with the statistic given all of `given`, for start <= y < stop and x < y.

    Pairs that include a given variable have no meaningful value.
    """
    _fill_pair_statistics(get_state_record(tester.handle), np.array(given, np.int32), start, stop, statistics)


@kernel
def _fill_pair_statistics(test: Any, given: np.ndarray, start: int, stop: int, statistics: np.ndarray) -> None:
    for y in range(start, stop):
        if _contains_variable(given, y):
            continue
        _prepare_projections(test, y, given, len(given))
        for x in range(y):
            if test.state[IS_CATEGORICAL_INDEX] and not test.is_continuous[x]:
                statistics[y, x] = compute_statistic(test.discrete, x, y)[0]
            elif not _contains_variable(given, x):
                statistics[y, x] = _compute_wilks_statistic(test, x)[0]


@inline_kernel
def _contains_variable(variables: np.ndarray, variable: int) -> bool:
    is_found = False
    for other in variables:
        is_found |= int64(other) == variable
    return is_found
