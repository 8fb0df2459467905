"""Fitting a LogisticRegression to one family."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.distributions.configurations import count_distinct_rows
from bnsl_cli.distributions.design.bases import MAX_REGRESSION_STATES
from bnsl_cli.distributions.design.family import GENERAL_FORM
from bnsl_cli.distributions.design.fit import Coefficients, FitContext, SelectedTerms
from bnsl_cli.distributions.design.least_squares import MAX_RESPONSES, PRIOR_SCALES, SCALE_COUNT
from bnsl_cli.distributions.design.predictor import AdditivePredictor
from bnsl_cli.distributions.logistic.design_matrix import CONTRAST_COUNT_INDEX, STATE_COUNT_INDEX
from bnsl_cli.distributions.logistic.distribution import LogisticRegression
from bnsl_cli.distributions.logistic.score import fit_terms
from bnsl_cli.jit import kernel

SEPARATION_PRIOR_SCALE = 60.0
"""The prior scale for slopes that exceed the widest of PRIOR_SCALES, as when the child is a threshold on a parent."""
CONVERGENCE_TOLERANCE = 0.02
OFFSET_PSEUDO_COUNT = 0.05
MAX_UNCHECKED_ERROR = 1.5
"""An axis of the covariance with a larger standard error in a logit is checked against the likelihood."""
MAX_CHECKED_ROWS = 1000
MAX_LOG_LIKELIHOOD_DROP = 3
"""The limit at two standard errors from the mode, where a quadratic log-likelihood drops by 2."""
SHRINKAGE_FACTOR = 0.6
MAX_SHRINKAGE_STEPS = 8


class LogisticPosterior(NamedTuple):
    """The Laplace approximation for one logistic model of one family."""

    terms: SelectedTerms
    coefficients: Coefficients
    contrasts: np.ndarray
    """float[contrast, state]"""
    log_evidence: np.ndarray
    """float[prior scale]"""


def fit_logistic(
    context: FitContext, workspace: Any, child: int, parents: Sequence[int], form: int, scale_weights: np.ndarray
) -> LogisticRegression | None:
    """Return the fitted model, or None if fitting fails. The arguments are those of `approximate_posterior`."""
    posterior = approximate_posterior(context, workspace, child, parents, form, scale_weights)
    if posterior is None:
        return None
    offsets = np.log(context.features.marginal_counts[child] + OFFSET_PSEUDO_COUNT)
    predictor = context.build_predictor(parents, posterior.terms, posterior.coefficients, posterior.contrasts, offsets)
    return LogisticRegression(_shrink_covariance(context, child, parents, predictor))


def approximate_posterior(
    context: FitContext, workspace: Any, child: int, parents: Sequence[int], form: int, scale_weights: np.ndarray
) -> LogisticPosterior | None:
    """Return the posterior under `form`, or None if the child has too many states or the fit does not converge.

    `workspace` is the Record of a LogisticWorkspace. The prior scale is the geometric mean of PRIOR_SCALES under
    `scale_weights`, which comes close to averaging a fit at each of them.
    """
    if not _fits_workspace(context, child, form):
        return None
    terms = context.select_terms(child, parents, form)
    prior_scale = float(np.exp(np.average(np.log(PRIOR_SCALES), weights=scale_weights)))
    posterior = _fit_with_prior_scale(context, workspace, terms, prior_scale)
    is_widest_prior = scale_weights.argmax() == SCALE_COUNT - 1
    if posterior and is_widest_prior and np.abs(posterior.coefficients.slopes[0]).max(initial=0) > PRIOR_SCALES[-1]:
        return _fit_with_prior_scale(context, workspace, terms, SEPARATION_PRIOR_SCALE)
    return posterior


def _fits_workspace(context: FitContext, child: int, form: int) -> bool:
    """Return whether the kernels, which do not check bounds, have capacity for the child's states and responses."""
    features = context.features
    response_basis, _ = features.blocks[features.response_blocks[child]]
    response_count = response_basis.feature_count if form == GENERAL_FORM else 1
    return features.discretised_data.state_counts[child] <= MAX_REGRESSION_STATES and response_count <= MAX_RESPONSES


def _fit_with_prior_scale(
    context: FitContext, workspace: Any, terms: SelectedTerms, prior_scale: float
) -> LogisticPosterior | None:
    log_evidence = np.empty(SCALE_COUNT)
    _fit_to_convergence(workspace, context.design_record, prior_scale, log_evidence)
    if not log_evidence[0] > -np.inf:
        return None
    matrix = workspace.fields.matrix
    newton = workspace.fields.newton
    contrast_count, state_count = matrix.sizes[[CONTRAST_COUNT_INDEX, STATE_COUNT_INDEX]]
    slope_count = terms.slopes.size
    parameter_count = slope_count + contrast_count
    parameters = newton.parameters[:parameter_count].copy()
    lower_triangle = np.tril(newton.information[:parameter_count, :parameter_count])
    information = lower_triangle + np.tril(lower_triangle, -1).T
    coefficients = Coefficients(
        slopes=parameters[:slope_count].reshape(terms.slopes.shape),
        intercepts=parameters[slope_count:],
        precision=information + np.eye(parameter_count) / prior_scale**2,
    )
    return LogisticPosterior(terms, coefficients, matrix.contrasts[:contrast_count, :state_count].copy(), log_evidence)


@kernel
def _fit_to_convergence(workspace: Any, design: Any, prior_scale: float, log_evidence: np.ndarray) -> None:
    """Call `fit_terms` without early stopping. A direct call from Python would translate that kernel a second time."""
    fit_terms(workspace, design, prior_scale, -np.inf, CONVERGENCE_TOLERANCE, log_evidence)


def _shrink_covariance(
    context: FitContext, child: int, parents: Sequence[int], predictor: AdditivePredictor
) -> AdditivePredictor:
    """Shrink the covariance factor under quasi-separation, where the Laplace approximation fails.

    Each wide axis is scaled by SHRINKAGE_FACTOR until a step of two standard errors along it, in either direction,
    lowers the log-likelihood by at most MAX_LOG_LIKELIHOOD_DROP.
    """
    max_errors = np.abs(predictor.covariance_factor).max(axis=(1, 2), initial=0)
    wide_axes = np.flatnonzero(max_errors > MAX_UNCHECKED_ERROR).tolist()
    if not wide_axes:
        return predictor
    child_values, *columns = context.select_columns(child, (child, *parents), MAX_CHECKED_ROWS)
    states = context.features.level_starts[child].searchsorted(child_values, "right")
    distinct_rows, row_weights = count_distinct_rows([states, *columns])
    states = states[distinct_rows]
    design = predictor.evaluate_terms(columns, len(child_values))[distinct_rows]
    fitted_logits = predictor.weights.T @ design.T
    [max_log_likelihood] = _compute_log_probabilities(fitted_logits[None], states) @ row_weights
    covariance_factor = predictor.covariance_factor.copy()
    for axis in wide_axes:
        direction = covariance_factor[axis].T @ design.T
        for _ in range(MAX_SHRINKAGE_STEPS):
            trial_logits = fitted_logits + np.multiply.outer((2, -2), direction)
            drops = max_log_likelihood - _compute_log_probabilities(trial_logits, states) @ row_weights
            if drops.max() <= MAX_LOG_LIKELIHOOD_DROP:
                break
            direction *= SHRINKAGE_FACTOR
            covariance_factor[axis] *= SHRINKAGE_FACTOR
    return replace(predictor, covariance_factor=covariance_factor)


def _compute_log_probabilities(logits: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return float[trial, row], from logits[trial, state, row]. numpy would be slow with the states last."""
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits[:, states, np.arange(len(states))] - np.log(np.exp(logits).sum(axis=1))
