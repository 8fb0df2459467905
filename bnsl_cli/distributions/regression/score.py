"""The log evidence of the regression models of a continuous child, against the same child without parents.

There is one model for each form and prior scale. SCORE_FORM regresses normal scores on normal scores, with normal
noise. GENERAL_FORM regresses raw values on raw values, with noise of any distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.entropy import Histogram, estimate_entropies, make_histogram
from bnsl_cli.distributions.design.family import (
    GENERAL_FORM,
    SCORE_FORM,
    FamilyDesign,
    add_interactions,
    find_cache_slot,
    rank_parents,
    screen_parents,
)
from bnsl_cli.distributions.design.features import Features
from bnsl_cli.distributions.design.least_squares import (
    NUGGET,
    SCALE_COUNT,
    TERM_COUNT_INDEX,
    add_parent,
    solve_slopes,
    start_regression,
)
from bnsl_cli.distributions.design.sampled_rows import compute_residuals, estimate_subsample_bias
from bnsl_cli.distributions.regression.variance import (
    VarianceWorkspace,
    fit_variance,
    get_cached_variance_gain,
    make_variance_workspace,
)
from bnsl_cli.jit import inline_kernel, int64, kernel
from bnsl_cli.stats.counts import NO_EXTRA_PARENT

REGRESSION_MODEL_COUNT = 2 * SCALE_COUNT
"""Model form * SCALE_COUNT + scale has that form and prior scale."""


class RegressionWorkspace(NamedTuple):
    """The scratch space of `score_regression`."""

    residual_histogram: Histogram
    variance: VarianceWorkspace
    assumes_normal_noise: bool
    """Whether the noise counts as normal with a constant variance in both forms, which needs no pass over the rows."""


def make_regression_workspace(features: Features, assumes_normal_noise: bool) -> RegressionWorkspace:
    histogram = make_histogram(len(features.sampled_row_indices))
    return RegressionWorkspace(histogram, make_variance_workspace(features), assumes_normal_noise)


@inline_kernel
def score_regression(
    workspace: RegressionWorkspace, design: FamilyDesign, child: int, parent_count: int, model_scores: np.ndarray
) -> None:
    """Write each model's log evidence to model_scores[:REGRESSION_MODEL_COUNT], unless there are too many terms."""
    least_squares = design.least_squares
    parents = design.ranked_parents
    forms_differ = least_squares.has_raw_feature[child]
    start_regression(least_squares, child, least_squares.block_starts[child], 1, False)
    for index in range(parent_count):
        forms_differ |= least_squares.has_raw_feature[parents[index]]
        if not add_parent(least_squares, int64(parents[index])):
            return
    add_interactions(design, parent_count, False)
    variance_gain = 0.0
    if not workspace.assumes_normal_noise:
        variance_gain = get_cached_variance_gain(
            workspace.variance, workspace.residual_histogram, design, parent_count, True
        )
    for scale in range(SCALE_COUNT):
        log_evidence = least_squares.log_evidence[least_squares.state[TERM_COUNT_INDEX], scale]
        model_scores[scale] = model_scores[SCALE_COUNT + scale] = log_evidence + variance_gain
    if forms_differ:
        is_feasible = screen_parents(design, child, parent_count, GENERAL_FORM) > -np.inf
        correction = 0.0 if is_feasible else -np.inf
        if is_feasible and not workspace.assumes_normal_noise:
            correction = _compute_non_normal_gain(workspace, design, child)
            correction += get_cached_variance_gain(
                workspace.variance, workspace.residual_histogram, design, parent_count, False
            )
        for scale in range(SCALE_COUNT):
            log_evidence = least_squares.log_evidence[least_squares.state[TERM_COUNT_INDEX], scale]
            model_scores[SCALE_COUNT + scale] = log_evidence + design.excluded_log_evidence[scale] + correction


@inline_kernel
def _compute_non_normal_gain(workspace: RegressionWorkspace, design: FamilyDesign, child: int) -> float:
    """Return the current terms' log-likelihood gain under noise of any distribution, minus that under normal noise.

    Per row, the first is the entropy of the response minus the entropy of the residuals.
    """
    least_squares = design.least_squares
    rows = design.sampled_rows
    term_count = least_squares.state[TERM_COUNT_INDEX]
    total_row_count = least_squares.scatters.row_counts[least_squares.scatters.matrix_indices[child]]
    total_sum = least_squares.residual_sums[0, 0]
    gain_per_row = -math.log(total_sum / least_squares.residual_sums[term_count, 0]) / 2
    for sign in range(-1, 2, 2):  # without the terms, and with them
        least_squares.state[TERM_COUNT_INDEX] = term_count * (sign > 0)
        cached_entropy = design.cached_fits[find_cache_slot(design, 0)]
        if cached_entropy[0] != cached_entropy[0]:
            solve_slopes(least_squares)
            row_count = compute_residuals(rows, least_squares, int64(0), least_squares.state[TERM_COUNT_INDEX])
            min_deviation = math.sqrt(NUGGET * total_sum / total_row_count)
            entropy = 0.0
            if row_count:
                entropy = estimate_entropies(workspace.residual_histogram, rows.residuals, row_count, min_deviation)[1]
            if row_count < total_row_count:
                entropy += estimate_subsample_bias(rows, least_squares)
            cached_entropy[0] = entropy
        gain_per_row -= sign * cached_entropy[0]
    return gain_per_row * total_row_count


@kernel
def select_variance_terms(workspace: RegressionWorkspace, design: FamilyDesign, form: int) -> bool:
    """Fit the variance of the regression that `regress_on_all_parents` left, and return whether it has any term."""
    parent_count = rank_parents(design, NO_EXTRA_PARENT)
    return fit_variance(workspace.variance, workspace.residual_histogram, design, parent_count, form == SCORE_FORM) > 0
