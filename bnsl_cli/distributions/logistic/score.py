"""The log marginal likelihood of the logistic regression models of a categorical child.

There is one model for each form and prior scale. In SCORE_FORM only the first contrast has slopes, so the parents
shift the child along its ordered states. In GENERAL_FORM all contrasts have slopes, so the states need no order.
"""

from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.bases import MAX_REGRESSION_STATES
from bnsl_cli.distributions.design.family import (
    FAMILY_PARENT_COUNT_INDEX,
    FAMILY_PARENTS_INDEX,
    GENERAL_FORM,
    SCORE_FORM,
    UNCACHED_SLOT,
    FamilyDesign,
    find_cache_slot,
    get_response_range,
    screen_parents,
)
from bnsl_cli.distributions.design.features import Features
from bnsl_cli.distributions.design.least_squares import (
    CHILD_INDEX,
    MAX_RESPONSES,
    PRIOR_SCALES,
    RESPONSE_COUNT_INDEX,
    SCALE_COUNT,
    TERM_COUNT_INDEX,
    solve_slopes,
)
from bnsl_cli.distributions.design.sampled_rows import estimate_subsample_bias
from bnsl_cli.distributions.logistic.design_matrix import (
    DATA_ROW_COUNT_INDEX,
    DesignMatrix,
    build_design_matrix,
    make_design_matrix,
)
from bnsl_cli.distributions.logistic.newton import (
    NewtonWorkspace,
    compute_laplace_evidence,
    initialise_parameters,
    make_newton_workspace,
    maximise_posterior,
)
from bnsl_cli.jit import inline_kernel, int64, kernel
from bnsl_cli.stats.counts import prepare_counter

LOGISTIC_MODEL_COUNT = 2 * SCALE_COUNT
"""Model form * SCALE_COUNT + scale has that form and prior scale."""
SCORING_TOLERANCE = 0.3
"""Nats. The evidence includes the predicted gain of the next step, so its error is much smaller than this."""
MIN_INITIAL_RESIDUAL_FRACTION = 0.3
"""The starting slopes divide by the residual variance, or by this fraction of the total variance if that is more."""


class LogisticWorkspace(NamedTuple):
    """The scratch space of `score_logistic`."""

    matrix: DesignMatrix
    newton: NewtonWorkspace
    is_approximate: np.ndarray
    """bool[1]: whether the least-squares evidence replaces that of the logistic fit."""


def make_logistic_workspace(features: Features, is_approximate: bool) -> LogisticWorkspace:
    max_state_count = min(features.discretised_data.state_counts.max(), MAX_REGRESSION_STATES)
    return LogisticWorkspace(
        matrix=make_design_matrix(features),
        newton=make_newton_workspace(len(features.sampled_row_indices), max_state_count),
        is_approximate=np.array([is_approximate]),
    )


@inline_kernel
def score_logistic(
    workspace: LogisticWorkspace,
    design: FamilyDesign,
    child: int,
    form: int,
    root_score: float,
    min_log_evidence: float,
    model_scores: np.ndarray,
) -> None:
    """Write the scores of the models of `form`, whose terms `screen_parents` has chosen, to model_scores[model].

    `root_score` is the child's score without parents. A fit that cannot gain `min_log_evidence` may score -inf.
    """
    least_squares = design.least_squares
    log_evidence = least_squares.log_evidence[least_squares.state[TERM_COUNT_INDEX]]
    if not workspace.is_approximate[0]:
        # Only a fit with excluded parents is shared between families, and a shared fit must not stop early.
        is_shared = design.excluded_log_evidence[-1] != 0
        log_evidence = design.cached_fits[find_cache_slot(design, 0) if is_shared else UNCACHED_SLOT]
        if not is_shared or log_evidence[0] != log_evidence[0]:
            required_evidence = -np.inf if is_shared else min_log_evidence
            fit_terms(workspace, design, PRIOR_SCALES[-1], required_evidence, SCORING_TOLERANCE, log_evidence)
    for scale in range(SCALE_COUNT):
        score = root_score + log_evidence[scale] + design.excluded_log_evidence[scale]
        model_scores[form * SCALE_COUNT + scale] = score


@inline_kernel
def screen_logistic_form(
    design: FamilyDesign, child: int, parent_count: int, form: int, has_continuous_parent: bool
) -> float:
    """Return the least-squares log evidence of `form`, or -inf if it does not apply.

    Its screened terms remain in `design.least_squares`.
    """
    if form == SCORE_FORM:
        is_applicable = design.least_squares.linear_counts[design.response_blocks[child]] == 1
    else:
        # With only categorical parents, the tables already cover what the general form would.
        is_applicable = has_continuous_parent and 1 < get_response_range(design, child, form)[1] <= MAX_RESPONSES
    return screen_parents(design, child, parent_count, form) if is_applicable else -np.inf


@kernel
def fit_terms(
    workspace: LogisticWorkspace,
    design: FamilyDesign,
    prior_scale: float,
    min_log_evidence: float,
    tolerance: float,
    log_evidence: np.ndarray,
) -> None:
    """Fit a logistic regression on the current terms of `design.least_squares`, and write log_evidence[prior scale]."""
    least_squares = design.least_squares
    matrix = workspace.matrix
    newton = workspace.newton
    child = int64(least_squares.state[CHILD_INDEX])
    term_count = least_squares.state[TERM_COUNT_INDEX]
    response_count = least_squares.state[RESPONSE_COUNT_INDEX]
    # An ordinal child's second contrast also has an intercept, which narrows its conditional distribution.
    contrast_count = max(response_count, min(get_response_range(design, child, GENERAL_FORM)[1], 2))
    build_design_matrix(matrix, design, contrast_count)
    prepare_counter(
        design.counter, child, design.family[FAMILY_PARENTS_INDEX:], int64(design.family[FAMILY_PARENT_COUNT_INDEX])
    )
    parameter_count = initialise_parameters(newton, matrix, response_count)
    total_row_count = least_squares.scatters.row_counts[least_squares.scatters.matrix_indices[child]]
    sampled_fraction = max(matrix.sizes[DATA_ROW_COUNT_INDEX], 1) / total_row_count
    solve_slopes(least_squares)
    bias = (
        total_row_count * estimate_subsample_bias(design.sampled_rows, least_squares) if sampled_fraction < 1 else 0.0
    )
    # Linear discriminant analysis gives the starting slopes.
    for index in range(term_count * response_count):
        response = index // term_count
        min_residual_sum = MIN_INITIAL_RESIDUAL_FRACTION * least_squares.residual_sums[0, response]
        precision = total_row_count / max(least_squares.residual_sums[term_count, response], min_residual_sum)
        newton.parameters[index] = least_squares.slopes[index] * precision
    min_sampled_evidence = (min_log_evidence + bias) * sampled_fraction
    log_likelihood = maximise_posterior(newton, matrix, parameter_count, prior_scale, min_sampled_evidence, tolerance)
    compute_laplace_evidence(newton, matrix, parameter_count, log_likelihood, log_evidence)
    for scale in range(SCALE_COUNT):
        log_evidence[scale] = log_evidence[scale] / sampled_fraction - bias
