"""Newton's method and the Laplace approximation for the logistic regression

    P(state k | parents) ∝ frequency_k exp(Σ_j contrast_jk (intercept_j + Σ_t slope_jt term_t))

with independent normal priors on the slopes and intercepts. Every inner loop runs over the design rows, in float32,
so that it vectorises.
"""

import math
from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.least_squares import MAX_PARAMETERS, MAX_RESPONSES, PRIOR_SCALES, SCALE_COUNT
from bnsl_cli.distributions.logistic.design_matrix import (
    CONTRAST_COUNT_INDEX,
    DATA_ROW_COUNT_INDEX,
    DESIGN_ROW_COUNT_INDEX,
    DESIGN_TERM_COUNT_INDEX,
    STATE_COUNT_INDEX,
    DesignMatrix,
)
from bnsl_cli.jit import inline_kernel, kernel, vector_kernel
from bnsl_cli.stats.projection import Projection, add_regressor, make_projection, project_response, solve_coefficients
from bnsl_cli.stats.single_precision import (
    combine_rows,
    compute_float64_dot,
    compute_weighted_products,
    exp,
    fill_constant,
    float32,
    log,
    make_aligned_rows,
)

MAX_NEWTON_STEPS = 200
MAX_INITIAL_LOGIT_SHIFT = 6
"""A start that shifts a logit further has almost no curvature, so that the next steps would overshoot."""
ROUNDING_ERROR_PER_ROW = 1e-6
"""The error of the float32 log-likelihood, in nats."""
GAIN_SAFETY_FACTOR = 3.0
"""A fit stops early if even this multiple of the predicted gain is too little. A shrunk start raises the multiple."""


class NewtonWorkspace(NamedTuple):
    """The parameters of one fit and its scratch space. The slopes come first, by contrast, and then the intercepts."""

    parameter_contrasts: np.ndarray
    parameter_terms: np.ndarray
    """For each parameter, its contrast and its row of `DesignMatrix.terms`, which is 0 for an intercept."""
    parameters: np.ndarray
    step: np.ndarray
    sufficient_statistics: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    """The lower triangle of the log-likelihood's negative Hessian."""
    system: np.ndarray
    """The same for the log posterior, with its gradient in one more row."""
    projection: Projection
    """The Cholesky factorisation of `system`."""
    state_values: np.ndarray
    """float32[state, design row]: the logits, which `_compute_log_likelihood` turns into probabilities."""
    contrast_values: np.ndarray
    """Scratch: float32[contrast, design row]."""
    row_values: np.ndarray
    """Scratch: float32[2, design row]."""
    factors: np.ndarray
    """Scratch: the coefficients of a linear combination."""
    products: np.ndarray
    """Scratch: float[term, term]."""


def make_newton_workspace(max_row_count: int, max_state_count: int) -> NewtonWorkspace:
    return NewtonWorkspace(
        parameter_contrasts=np.empty(MAX_PARAMETERS, np.int64),
        parameter_terms=np.empty(MAX_PARAMETERS, np.int64),
        parameters=np.empty(MAX_PARAMETERS),
        step=np.empty(MAX_PARAMETERS),
        sufficient_statistics=np.empty(MAX_PARAMETERS),
        gradient=np.empty(MAX_PARAMETERS),
        information=np.empty((MAX_PARAMETERS,) * 2),
        system=np.empty((MAX_PARAMETERS + 1,) * 2),
        projection=make_projection(MAX_PARAMETERS),
        state_values=make_aligned_rows(max_state_count, max_row_count),
        contrast_values=make_aligned_rows(MAX_RESPONSES, max_row_count),
        row_values=make_aligned_rows(2, max_row_count),
        factors=np.empty(MAX_PARAMETERS),
        products=np.empty((MAX_PARAMETERS + 2,) * 2),
    )


@inline_kernel
def initialise_parameters(newton: NewtonWorkspace, matrix: DesignMatrix, response_count: int) -> int:
    """Initialise the slopes of `response_count` contrasts, and set all intercepts to 0. Return the parameter count."""
    parameter_count = 0
    for contrast in range(response_count):
        for term in range(1, matrix.sizes[DESIGN_TERM_COUNT_INDEX] + 1):
            newton.parameter_contrasts[parameter_count] = contrast
            newton.parameter_terms[parameter_count] = term
            parameter_count += 1
    for contrast in range(matrix.sizes[CONTRAST_COUNT_INDEX]):
        newton.parameter_contrasts[parameter_count] = contrast
        newton.parameter_terms[parameter_count] = 0
        newton.parameters[parameter_count] = 0.0
        parameter_count += 1
    for index in range(parameter_count):
        newton.sufficient_statistics[index] = compute_float64_dot(
            matrix.contrast_sums[newton.parameter_contrasts[index]],
            matrix.terms[newton.parameter_terms[index]],
            matrix.sizes[DESIGN_ROW_COUNT_INDEX],
        )
    return parameter_count


@kernel
def maximise_posterior(
    newton: NewtonWorkspace,
    matrix: DesignMatrix,
    parameter_count: int,
    prior_scale: float,
    min_log_evidence: float,
    tolerance: float,
) -> float:
    """Move `newton.parameters` to the posterior mode, and return the log-likelihood ratio against zero parameters.

    It stops once a step is predicted to gain fewer nats than `tolerance`.
    Return -inf if the fit does not converge, or clearly cannot reach `min_log_evidence`.
    """
    parameters = newton.parameters
    step = newton.step
    shrinkage = min(MAX_INITIAL_LOGIT_SHIFT / _find_max_logit_shift(newton, matrix, parameter_count), 1.0)
    for index in range(parameter_count):
        step[index] = parameters[index] = shrinkage * parameters[index]
    previous_log_posterior = 0.0
    for _ in range(MAX_NEWTON_STEPS):
        log_likelihood = _compute_log_likelihood(newton, matrix, parameter_count)
        log_posterior = log_likelihood - compute_float64_dot(parameters, parameters, parameter_count) / (
            2 * prior_scale**2
        )
        if log_posterior < previous_log_posterior - ROUNDING_ERROR_PER_ROW * matrix.sizes[DATA_ROW_COUNT_INDEX]:
            for index in range(parameter_count):  # step halving
                step[index] /= 2
                parameters[index] -= step[index]
            continue
        _compute_derivatives(newton, matrix, parameter_count)
        predicted_gain, occam_penalty = _factorise_system(newton, matrix, parameter_count, prior_scale)
        if predicted_gain < tolerance:
            return log_likelihood
        if log_posterior + GAIN_SAFETY_FACTOR / shrinkage * predicted_gain - occam_penalty / 2 < min_log_evidence:
            break
        solve_coefficients(newton.projection, parameter_count, 0, step)
        previous_log_posterior = log_posterior
        for index in range(parameter_count):
            parameters[index] += step[index]
    return -np.inf


@inline_kernel
def compute_laplace_evidence(
    newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int, log_likelihood: float, log_evidence: np.ndarray
) -> None:
    """Write log_evidence[prior scale], from the quadratic expansion of the log-likelihood at the fitted parameters."""
    squared_norm = compute_float64_dot(newton.parameters, newton.parameters, parameter_count)
    for scale in range(SCALE_COUNT):
        predicted_gain, occam_penalty = _factorise_system(newton, matrix, parameter_count, PRIOR_SCALES[scale])
        log_posterior = log_likelihood - squared_norm / (2 * PRIOR_SCALES[scale] ** 2)
        log_evidence[scale] = log_posterior + predicted_gain - occam_penalty if log_likelihood > -np.inf else -np.inf


@kernel
def _factorise_system(
    newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int, prior_scale: float
) -> tuple[float, float]:
    """Factorise the Newton system. Return the step's predicted gain, and the Occam penalty.

    The penalty is log det(I + prior_scale² information) / 2, minus the same for the model without parents.
    """
    system = newton.system
    predicted_gain = occam_penalty = 0.0
    determinant = 1.0
    for row in range(parameter_count):
        for column in range(row + 1):
            system[row, column] = newton.information[row, column]
        system[row, row] += 1 / prior_scale**2
        system[parameter_count, row] = newton.gradient[row] - newton.parameters[row] / prior_scale**2
        pivot = add_regressor(newton.projection, system, row, row)
        determinant *= max(pivot * prior_scale**2, 1.0)
        predicted_gain += project_response(newton.projection, system, row, parameter_count, 0) / 2
        if newton.parameter_terms[row] == 0:
            determinant /= 1 + prior_scale**2 * matrix.contrast_scatters[newton.parameter_contrasts[row]]
        if determinant > 1e200:
            occam_penalty += math.log(determinant) / 2
            determinant = 1.0
    return predicted_gain, occam_penalty + math.log(determinant) / 2


@kernel
def _compute_logits(newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int) -> None:
    """Write the logits of each design row under the current parameters to `newton.state_values`."""
    row_count = matrix.sizes[DESIGN_ROW_COUNT_INDEX]
    contrast_count = matrix.sizes[CONTRAST_COUNT_INDEX]
    predictors = newton.contrast_values
    for contrast in range(contrast_count):
        slopes = newton.parameters[contrast * matrix.sizes[DESIGN_TERM_COUNT_INDEX] :]
        intercept = newton.parameters[parameter_count - contrast_count + contrast]
        slope_count = _count_slopes(matrix, parameter_count, contrast)
        combine_rows(predictors[contrast], intercept, slopes, matrix.terms[1:], slope_count, row_count)
    for state in range(matrix.sizes[STATE_COUNT_INDEX]):
        for contrast in range(contrast_count):
            newton.factors[contrast] = matrix.contrasts[contrast, state]
        combine_rows(
            newton.state_values[state], matrix.offsets[state], newton.factors, predictors, contrast_count, row_count
        )


@inline_kernel
def _find_max_logit_shift(newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int) -> int:
    """Return the maximum distance of a logit from its offset, rounded up because an integer maximum vectorises."""
    _compute_logits(newton, matrix, parameter_count)
    max_shift = np.int32(0)
    for state in range(matrix.sizes[STATE_COUNT_INDEX]):
        logits = newton.state_values[state]
        offset = float32(matrix.offsets[state])
        for row in range(matrix.sizes[DESIGN_ROW_COUNT_INDEX]):
            max_shift = max(max_shift, np.int32(abs(logits[row] - offset)))
    return int(max_shift) + 1


@vector_kernel
def _compute_log_likelihood(newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int) -> float:
    """Return the log-likelihood ratio against zero parameters, and write the probabilities to `state_values`."""
    row_count = matrix.sizes[DESIGN_ROW_COUNT_INDEX]
    state_count = matrix.sizes[STATE_COUNT_INDEX]
    log_partitions = newton.row_values[0]  # the maximum logit, until the log of the sum is added
    normalisers = newton.row_values[1]
    _compute_logits(newton, matrix, parameter_count)
    fill_constant(log_partitions, -1e30, row_count)
    fill_constant(normalisers, 0.0, row_count)
    for state in range(state_count):
        values = newton.state_values[state]
        for row in range(row_count):
            log_partitions[row] = np.maximum(values[row], log_partitions[row])
    for state in range(state_count):
        values = newton.state_values[state]
        for row in range(row_count):
            values[row] = exp(values[row] - log_partitions[row])
            normalisers[row] += values[row]
    for row in range(row_count):
        log_partitions[row] += log(normalisers[row])
        normalisers[row] = float32(1) / normalisers[row]
    for state in range(state_count):
        values = newton.state_values[state]
        for row in range(row_count):
            values[row] *= normalisers[row]
    linear_part = compute_float64_dot(newton.parameters, newton.sufficient_statistics, parameter_count)
    return linear_part - compute_float64_dot(matrix.weights, log_partitions, row_count)


@vector_kernel
def _compute_derivatives(newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int) -> None:
    """Write `newton.gradient` and `newton.information`, from the probabilities in `state_values`."""
    row_count = matrix.sizes[DESIGN_ROW_COUNT_INDEX]
    state_count = matrix.sizes[STATE_COUNT_INDEX]
    weights = matrix.weights
    means = newton.contrast_values
    residuals = covariances = newton.row_values[0]
    for contrast in range(matrix.sizes[CONTRAST_COUNT_INDEX]):
        combine_rows(means[contrast], 0.0, matrix.contrasts[contrast], newton.state_values, state_count, row_count)
        for row in range(row_count):
            residuals[row] = matrix.contrast_sums[contrast, row] - means[contrast, row] * weights[row]
        slope_count = _count_slopes(matrix, parameter_count, contrast)
        compute_weighted_products(residuals, matrix.terms, 1, slope_count + 1, row_count, newton.products)
        for index in range(parameter_count):
            if newton.parameter_contrasts[index] == contrast:
                newton.gradient[index] = newton.products[0, newton.parameter_terms[index]]
        for earlier in range(contrast + 1):
            for state in range(state_count):
                newton.factors[state] = matrix.contrasts[earlier, state] * matrix.contrasts[contrast, state]
            combine_rows(covariances, 0.0, newton.factors, newton.state_values, state_count, row_count)
            for row in range(row_count):
                covariances[row] = (covariances[row] - means[earlier, row] * means[contrast, row]) * weights[row]
            _fill_information_block(newton, matrix, parameter_count, contrast, earlier)


@inline_kernel
def _fill_information_block(
    newton: NewtonWorkspace, matrix: DesignMatrix, parameter_count: int, contrast: int, earlier: int
) -> None:
    """Write the information between the parameters of two contrasts, whose weighted covariance is row_values[0]."""
    term_count = matrix.sizes[DESIGN_TERM_COUNT_INDEX]
    first_intercept = parameter_count - matrix.sizes[CONTRAST_COUNT_INDEX]
    height = _count_slopes(matrix, parameter_count, contrast) + 1
    width = _count_slopes(matrix, parameter_count, earlier) + 1
    compute_weighted_products(
        newton.row_values[0], matrix.terms, height, width, matrix.sizes[DESIGN_ROW_COUNT_INDEX], newton.products
    )
    for row in range(height):
        for column in range(row, width):
            # The block is symmetric in the two terms.
            for term, earlier_term in ((row, column), (column, row)):
                if term < height:
                    index = contrast * term_count + term - 1 if term else first_intercept + contrast
                    other = earlier * term_count + earlier_term - 1 if earlier_term else first_intercept + earlier
                    newton.information[max(index, other), min(index, other)] = newton.products[row, column]


@inline_kernel
def _count_slopes(matrix: DesignMatrix, parameter_count: int, contrast: int) -> int:
    """Return the contrast's number of slopes: one for each term, or none."""
    total_slope_count = parameter_count - matrix.sizes[CONTRAST_COUNT_INDEX]
    return matrix.sizes[DESIGN_TERM_COUNT_INDEX] * (
        contrast * matrix.sizes[DESIGN_TERM_COUNT_INDEX] < total_slope_count
    )
