"""Least squares of a child's features on its parents' features, from the scatter matrix alone.

A response is a feature of the child, and a term is a feature of a parent that has entered the regression. A parent's
linear features always enter, and each nonlinear one only if it raises the evidence. The slopes have a normal prior
with one of PRIOR_SCALES, so each term costs an Occam factor.
"""

import math
from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.features import Features
from bnsl_cli.jit import inline_kernel, int64, kernel
from bnsl_cli.stats.projection import (
    Projection,
    ScatterMatrices,
    add_regressor,
    make_projection,
    project_response,
    solve_coefficients,
)

PRIOR_SCALES = (2.0, 5.0, 12.0)
SCALE_COUNT = len(PRIOR_SCALES)
MIDDLE_SCALE_INDEX = 1
"""The index of the prior scale under which terms are selected."""
MAX_RESPONSES = 5
MAX_TERMS = 96
MAX_PARAMETERS = 64
"""The limit on the slopes and intercepts of a model whose coefficients are solved for."""
MIN_F_STATISTIC = 3
"""A nonlinear feature below this is rejected without computing its evidence."""
NUGGET = 1e-4
"""The fraction of a response's variance that is never explained, so that fitting rounding errors gains nothing."""
PRODUCT_TERM = -1
"""Stands for the parent of a term that is the product of two parents' features."""
INTERACTION_PENALTY = 2.0
"""The negative log prior odds that two parents interact."""
MIN_INTERACTION_GAIN_PER_ROW = 0.0008
"""Nats. No basis fits exactly, and with many rows a false parent's products could fit the remaining error."""

# The indices of LeastSquares.state.
(
    CHILD_INDEX,
    FIRST_RESPONSE_INDEX,
    RESPONSE_COUNT_INDEX,
    USES_RAW_VALUES_INDEX,
    TERM_COUNT_INDEX,
    NONLINEAR_PARENT_COUNT_INDEX,
) = range(6)


class LeastSquares(NamedTuple):
    """One regression that grows term by term. Lowering state[TERM_COUNT_INDEX] removes the last terms."""

    scatters: ScatterMatrices
    block_starts: np.ndarray
    linear_counts: np.ndarray
    """The number of linear features in each block."""
    has_raw_feature: np.ndarray
    """bool[variable]: whether its last feature is its raw value, which then differs from its normal score."""
    nonlinearity_penalty: float
    """The negative log prior odds that a parent has nonlinear terms."""
    projection: Projection
    """Its `regressors` are the feature index of each term."""
    term_parents: np.ndarray
    """The parent of each term, or PRODUCT_TERM."""
    residual_sums: np.ndarray
    """float[term count, response]: the residual sum of squares."""
    log_evidence: np.ndarray
    """float[term count, prior scale]: the log Bayes factor against no terms."""
    slopes: np.ndarray
    """float[response * term count + term], after `solve_slopes`."""
    state: np.ndarray


def make_least_squares(features: Features, nonlinearity_penalty: float) -> LeastSquares:
    return LeastSquares(
        scatters=features.scatters,
        block_starts=features.block_starts,
        linear_counts=np.array([basis.linear_count for basis, _ in features.blocks]),
        has_raw_feature=features.has_raw_feature,
        nonlinearity_penalty=nonlinearity_penalty,
        projection=make_projection(MAX_TERMS, MAX_RESPONSES),
        term_parents=np.empty(MAX_TERMS, np.int64),
        residual_sums=np.empty((MAX_TERMS + 1, MAX_RESPONSES)),
        log_evidence=np.zeros((MAX_TERMS + 1, SCALE_COUNT)),
        slopes=np.empty(MAX_TERMS),
        state=np.zeros(NONLINEAR_PARENT_COUNT_INDEX + 1, np.int64),
    )


@inline_kernel
def start_regression(
    least_squares: LeastSquares, child: int, first_response: int, response_count: int, uses_raw_values: bool
) -> None:
    """Reset to a regression without terms. With `uses_raw_values`, a parent's raw value is its linear feature."""
    state = least_squares.state
    state[CHILD_INDEX] = child
    state[FIRST_RESPONSE_INDEX] = first_response
    state[RESPONSE_COUNT_INDEX] = response_count
    state[USES_RAW_VALUES_INDEX] = uses_raw_values
    state[TERM_COUNT_INDEX] = state[NONLINEAR_PARENT_COUNT_INDEX] = 0
    scatter = least_squares.scatters.matrices[least_squares.scatters.matrix_indices[child]]
    for response in range(response_count):
        feature = first_response + response
        least_squares.residual_sums[0, response] = (1 + NUGGET) * scatter[feature, feature] + 1e-9


@kernel
def add_parent(least_squares: LeastSquares, parent: int) -> bool:
    """Add the parent's linear and useful nonlinear terms. Return False, adding none, if they may exceed MAX_TERMS."""
    state = least_squares.state
    log_evidence = least_squares.log_evidence
    first = least_squares.block_starts[parent]
    last = least_squares.block_starts[parent + 1] - 1
    linear_count = least_squares.linear_counts[parent]
    if state[TERM_COUNT_INDEX] + last - first >= MAX_TERMS:
        return False
    swaps_first_and_last = state[USES_RAW_VALUES_INDEX] and least_squares.has_raw_feature[parent]
    linear_end = state[TERM_COUNT_INDEX] + linear_count
    for feature in range(first, last + 1 if least_squares.nonlinearity_penalty < np.inf else first + linear_count):
        if swaps_first_and_last and not first < feature < last:
            feature = first + last - feature
        _add_term(least_squares, parent, feature, state[TERM_COUNT_INDEX] < linear_end)
    if state[TERM_COUNT_INDEX] > linear_end:
        for scale in range(SCALE_COUNT):
            log_evidence[state[TERM_COUNT_INDEX], scale] -= least_squares.nonlinearity_penalty
        if log_evidence[state[TERM_COUNT_INDEX], MIDDLE_SCALE_INDEX] > log_evidence[linear_end, MIDDLE_SCALE_INDEX]:
            state[NONLINEAR_PARENT_COUNT_INDEX] += 1
        else:
            state[TERM_COUNT_INDEX] = linear_end
    return True


@kernel
def add_interaction(least_squares: LeastSquares, features: np.ndarray, is_forced: bool) -> None:
    """Add `features`, the products of one pair of parents: all if `is_forced`, else those that raise the evidence."""
    state = least_squares.state
    log_evidence = least_squares.log_evidence
    previous_count = state[TERM_COUNT_INDEX]
    for feature in features:
        if (state[TERM_COUNT_INDEX] + 2) * state[RESPONSE_COUNT_INDEX] < MAX_PARAMETERS:
            _add_term(least_squares, PRODUCT_TERM, feature, is_forced)
    if state[TERM_COUNT_INDEX] > previous_count and not is_forced:
        row_count = least_squares.scatters.row_counts[least_squares.scatters.matrix_indices[state[CHILD_INDEX]]]
        for scale in range(SCALE_COUNT):
            log_evidence[state[TERM_COUNT_INDEX], scale] -= (
                INTERACTION_PENALTY + MIN_INTERACTION_GAIN_PER_ROW * row_count
            )
        if (
            log_evidence[state[TERM_COUNT_INDEX], MIDDLE_SCALE_INDEX]
            <= log_evidence[previous_count, MIDDLE_SCALE_INDEX]
        ):
            state[TERM_COUNT_INDEX] = previous_count


@inline_kernel
def _add_term(least_squares: LeastSquares, parent: int, feature: int, is_linear: bool) -> None:
    """Append `feature` as a term if it is linear or raises the evidence.

    With prior signal-to-noise ratio g, the log evidence changes by g / (1 + g) times the log-likelihood gain, minus
    log(1 + g) / 2 for each response.
    """
    state = least_squares.state
    residual_sums = least_squares.residual_sums
    log_evidence = least_squares.log_evidence
    scatter_index = least_squares.scatters.matrix_indices[state[CHILD_INDEX]]
    scatter = least_squares.scatters.matrices[scatter_index]
    row_count = least_squares.scatters.row_counts[scatter_index]
    term = int64(state[TERM_COUNT_INDEX])
    response_count = state[RESPONSE_COUNT_INDEX]
    add_regressor(least_squares.projection, scatter, term, feature)
    residual_ratio = 1.0
    mean_variance = 0.0
    for response in range(response_count):
        explained_sum = project_response(
            least_squares.projection, scatter, term, state[FIRST_RESPONSE_INDEX] + response, response
        )
        total_sum = residual_sums[0, response]
        residual_sums[term + 1, response] = max(residual_sums[term, response] - explained_sum, NUGGET * total_sum)
        residual_ratio *= residual_sums[term, response] / residual_sums[term + 1, response]
        mean_variance += total_sum / (row_count * response_count)
    degrees_of_freedom = max(row_count - term - 2, 0.0)
    if not is_linear and degrees_of_freedom * (residual_ratio - 1) < MIN_F_STATISTIC * response_count:
        return
    log_likelihood_gain = degrees_of_freedom / 2 * math.log(residual_ratio)
    for scale in range(SCALE_COUNT):
        signal_to_noise = PRIOR_SCALES[scale] ** 2 * mean_variance * scatter[feature, feature]
        shrunk_gain = log_likelihood_gain * signal_to_noise / (1 + signal_to_noise)
        occam_penalty = response_count / 2 * math.log(1 + signal_to_noise)
        log_evidence[term + 1, scale] = log_evidence[term, scale] + (shrunk_gain - occam_penalty)
    if is_linear or log_evidence[term + 1, MIDDLE_SCALE_INDEX] > log_evidence[term, MIDDLE_SCALE_INDEX]:
        least_squares.term_parents[term] = parent
        state[TERM_COUNT_INDEX] += 1


@inline_kernel
def solve_slopes(least_squares: LeastSquares) -> None:
    """Write the slopes of the current terms to `least_squares.slopes`."""
    term_count = least_squares.state[TERM_COUNT_INDEX]
    for response in range(least_squares.state[RESPONSE_COUNT_INDEX]):
        solve_coefficients(
            least_squares.projection, term_count, response, least_squares.slopes[response * term_count :]
        )
