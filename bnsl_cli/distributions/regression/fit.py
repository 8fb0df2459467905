"""Fitting a TransformedRegression to one family."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bnsl_cli.data.disclosure import MIN_GROUP_SIZE
from bnsl_cli.distributions.base import Columns
from bnsl_cli.distributions.design.fit import MIN_PRECISION, Coefficients, FitContext, SelectedTerms
from bnsl_cli.distributions.design.least_squares import SCALE_COUNT
from bnsl_cli.distributions.design.predictor import AdditivePredictor
from bnsl_cli.distributions.regression.distribution import MonotoneTransform, TransformedRegression, compute_log_scales
from bnsl_cli.distributions.regression.score import select_variance_terms

MAX_RESIDUAL_ROWS = 50_000
LOG_SCALE_INFORMATION = 1.5
"""The information on log σ in one absolute residual. It is 1 for Laplace noise, and 1.75 for normal noise."""
MIN_POWER_LAW_ROWS = 20
LOG_RANGE_EXTENSION = 3
"""A power law gives values up to this factor beyond the observed range."""
MIN_RELATIVE_MAGNITUDE = 0.02
"""This fraction of the mean absolute residual is added to each, so that a residual near 0 has a finite logarithm."""
MAX_LINEAR_SLOPE_SPREAD = 0.1
NORMAL_PRIOR_ROW_COUNT = 100
"""The weight, in rows, of the normal distribution towards which the residuals' quantiles are shrunk."""


class _TrainingRows(NamedTuple):
    """The columns of one family."""

    child: np.ndarray
    parents: Columns


def fit_regression(
    context: FitContext, workspace: Any, child: int, parents: Sequence[int], model: int
) -> TransformedRegression:
    """Return the fit of `model`, an index below REGRESSION_MODEL_COUNT. `workspace` is a RegressionWorkspace record.

    For a positive child, a power law in the parents replaces that fit if it has the better BIC.
    """
    form = model // SCALE_COUNT
    terms = context.select_terms(child, parents, form)
    log_scale = _fit_log_scale(context, workspace, child, parents, form)
    transform = _build_response_transform(context, child, terms.first_response)
    predictor = _build_predictor(context, child, parents, terms, information_per_row=1)
    child_column, *parent_columns = context.select_columns(child, (child, *parents), MAX_RESIDUAL_ROWS)
    rows = _TrainingRows(np.asarray(child_column), parent_columns)
    if log_scale is not None:
        predictor = _refit_predictor(predictor, transform, log_scale, rows)
    regression = _add_noise_model(predictor, transform, log_scale, _choose_bounds(context, child, transform), rows)
    if context.observed_columns[child].observed_range[0] <= 0 or not parents or len(rows.child) < MIN_POWER_LAW_ROWS:
        return regression
    power_law = _fit_power_law(context, child, parents, regression, rows)
    transform_parameter_count = 0 if _is_linear(transform) else len(transform.inputs) - 2
    is_better = _compute_bic(power_law, rows, 0) > _compute_bic(regression, rows, transform_parameter_count)
    return power_law if is_better else regression


def _fit_power_law(
    context: FitContext, child: int, parents: Sequence[int], regression: TransformedRegression, rows: _TrainingRows
) -> TransformedRegression:
    """Return the regression of log(child) on the logarithms of the positive parents, as ratios and costs need.

    The other parents and the variance keep their terms in `regression`.
    """
    knots = context.get_log_basis(child, LOG_RANGE_EXTENSION).knots
    transform = MonotoneTransform(knots, np.log(knots))
    bases = tuple(
        context.get_log_basis(parent, 1)
        if len(basis.knots) and context.observed_columns[parent].observed_range[0] > 0
        else basis
        for parent, basis in zip(parents, regression.predictor.bases, strict=True)
    )
    predictor = _refit_predictor(AdditivePredictor(bases, np.empty(0), np.empty(0)), transform, None, rows)
    log_scale = regression.log_scale
    if log_scale is not None:
        residuals = transform.evaluate(rows.child)[0] - predictor.evaluate(rows.parents, len(rows.child))[:, 0]
        log_scale = _refit_log_scale(log_scale, residuals, rows.parents)
        predictor = _refit_predictor(predictor, transform, log_scale, rows)
    return _add_noise_model(predictor, transform, log_scale, tuple(knots[[0, -1]].tolist()), rows)


def _add_noise_model(
    predictor: AdditivePredictor,
    transform: MonotoneTransform,
    log_scale: AdditivePredictor | None,
    bounds: tuple[float | None, ...],
    rows: _TrainingRows,
) -> TransformedRegression:
    """Return the distribution with the noise that `rows` show. The covariance of `predictor` is for unit noise."""
    row_count = len(rows.child)
    residuals = transform.evaluate(rows.child)[0] - predictor.evaluate(rows.parents, row_count)[:, 0]
    residuals *= np.exp(-compute_log_scales(log_scale, rows.parents, row_count))
    residual_deviation = residuals.std() if row_count > 1 else 1
    # Under a nonlinear transform the spread moves the mean, whose whole error the tilt supplies.
    has_spread_error = _is_linear(transform)
    if log_scale is not None and not has_spread_error:
        log_scale = replace(log_scale, covariance_factor=log_scale.covariance_factor[:0])
    return TransformedRegression(
        replace(predictor, covariance_factor=predictor.covariance_factor * residual_deviation),
        transform,
        _fit_noise_transform(residuals, _count_slopes(predictor, log_scale)),
        log_scale,
        bounds,
        log_scale_error=(2 * max(row_count, 1)) ** -0.5 * (log_scale is None and has_spread_error),
    )


def _count_slopes(*predictors: AdditivePredictor | None) -> int:
    return sum(len(predictor.weights) - 1 for predictor in predictors if predictor is not None)


def _compute_bic(regression: TransformedRegression, rows: _TrainingRows, transform_parameter_count: int) -> float:
    parameter_count = _count_slopes(regression.predictor, regression.log_scale) + transform_parameter_count
    log_likelihood = regression.compute_log_density(rows.child, rows.parents).sum()
    return log_likelihood - parameter_count * np.log(len(rows.child)) / 2


def _fit_log_scale(
    context: FitContext, workspace: Any, child: int, parents: Sequence[int], form: int
) -> AdditivePredictor | None:
    """Return the predictor of log σ for the regression that `select_terms` left, or None if σ is constant."""
    if not context.features.candidates.variances or not select_variance_terms(workspace, context.design_record, form):
        return None
    variance = workspace.fields.variance
    features = variance.projection.regressors[: variance.term_count[0]].copy()
    slopes = variance.slopes[None, : len(features)].copy()
    terms = SelectedTerms(0, features, context.features.feature_variables[features], slopes)
    return _build_predictor(context, child, parents, terms, LOG_SCALE_INFORMATION)


def _refit_log_scale(log_scale: AdditivePredictor, residuals: np.ndarray, parents: Columns) -> AdditivePredictor:
    """Return `log_scale` with the slopes that a regression of the logarithms of the absolute `residuals` gives."""
    design = log_scale.evaluate_terms(parents, len(residuals))
    magnitudes = np.abs(residuals)
    weights = np.linalg.lstsq(design, np.log(magnitudes + MIN_RELATIVE_MAGNITUDE * magnitudes.mean() + 1e-300))[0]
    weights[0] -= (design @ weights).mean()
    return replace(log_scale, weights=weights[:, None])


def _refit_predictor(
    predictor: AdditivePredictor, transform: MonotoneTransform, log_scale: AdditivePredictor | None, rows: _TrainingRows
) -> AdditivePredictor:
    """Return the weighted least-squares fit of the predictor's terms, with the covariance for unit noise."""
    responses, _ = transform.evaluate(rows.child)
    inverse_scales = np.exp(-compute_log_scales(log_scale, rows.parents, len(responses)))
    design = predictor.evaluate_terms(rows.parents, len(responses)) * inverse_scales[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(design.T @ design)
    factor = (eigenvectors / np.sqrt(np.maximum(eigenvalues, MIN_PRECISION))).T
    weights = factor.T @ (factor @ (design.T @ (responses * inverse_scales)))
    return replace(predictor, weights=weights[:, None], covariance_factor=factor[:, :, None].astype(np.float32))


def _is_linear(transform: MonotoneTransform) -> bool:
    slopes = np.diff(transform.outputs) / np.diff(transform.inputs)
    return bool(np.ptp(slopes) <= MAX_LINEAR_SLOPE_SPREAD * slopes.max())


def _choose_bounds(context: FitContext, child: int, transform: MonotoneTransform) -> tuple[float | None, float | None]:
    """Return the range that samples are clipped to.

    A linear transform is extrapolated, up to zero or to an extreme that many rows have. The tails of any other are
    too uncertain for that.
    """
    minimum, maximum = transform.inputs[[0, -1]].tolist()
    column = context.observed_columns[child]
    if not _is_linear(transform) or not column.row_count or context.data.names[child] in context.data.persistent:
        return minimum, maximum
    lower = minimum if column.counts[0] >= MIN_GROUP_SIZE else 0.0 if minimum >= 0 else None
    return lower, maximum if column.counts[-1] >= MIN_GROUP_SIZE else None


def _build_response_transform(context: FitContext, child: int, response_feature: int) -> MonotoneTransform:
    """Return a piecewise-linear approximation of the child's feature `response_feature`."""
    knots = context.get_knots(child, _choose_piece_count(context.data.row_count))
    if len(knots) < 2:
        knots = knots + np.array([0, 1e-9 * (abs(knots[0]) or 1)])
    responses = context.evaluate_features(child, knots)[response_feature - context.features.block_starts[child]]
    # The increments make it strictly increasing.
    return MonotoneTransform(knots, responses + 1e-9 * np.arange(len(knots)))


def _build_predictor(
    context: FitContext, child: int, parents: Sequence[int], terms: SelectedTerms, information_per_row: float
) -> AdditivePredictor:
    """Return the predictor of `terms`, with the covariance for noise of variance 1 / `information_per_row`."""
    scatters = context.features.scatters
    scatter_index = scatters.matrix_indices[child]
    precision = np.pad(scatters.matrices[scatter_index][np.ix_(terms.features, terms.features)], (0, 1))
    precision[-1, -1] = scatters.row_counts[scatter_index]
    coefficients = Coefficients(terms.slopes, np.zeros(1), information_per_row * precision)
    return context.build_predictor(parents, terms, coefficients, output_matrix=np.ones((1, 1)))


def _fit_noise_transform(residuals: np.ndarray, term_count: int) -> MonotoneTransform:
    """Return the map from residuals to normal scores, through their quantiles shrunk towards a normal's."""
    row_count = len(residuals)
    if row_count < 2:
        return MonotoneTransform(np.array([0.0, 0.5]), np.array([0.0, 1.0]))
    scores = np.linspace(1, -1, _choose_piece_count(row_count) + 1) * ndtri(min(0.25, 3 / row_count))
    centred = residuals - residuals.mean()
    empirical_weight = row_count / (row_count + NORMAL_PRIOR_ROW_COUNT)
    empirical_part = empirical_weight * np.quantile(centred, ndtr(scores))
    normal_part = (1 - empirical_weight) * (centred.std() + 1e-6) * scores
    # Akaike's final prediction error: new rows have larger residuals than the training rows.
    inflation = np.sqrt((row_count + term_count + 1) / max(row_count - term_count - 1, 1))
    return MonotoneTransform(residuals.mean() + (empirical_part + normal_part) * inflation, scores)


def _choose_piece_count(row_count: int) -> int:
    return max(1, round(row_count ** (1 / 3)))
