"""The statistics that a tilt changes, and their moments in each row under a fitted distribution."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from bnsl_cli.data.disclosure import MIN_GROUP_SIZE
from bnsl_cli.distributions.base import CategoricalDistribution, Columns, ConditionalDistribution
from bnsl_cli.distributions.design.fit import FitContext
from bnsl_cli.distributions.design.predictor import Basis
from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.distributions.probability import normalise
from bnsl_cli.distributions.regression.distribution import TransformedRegression

MAX_PARENT_FEATURES = 5
MAX_CHILD_CONTRASTS = 3
NOISE_GRID = np.linspace(-4, 4, 25)


class TiltSupport(NamedTuple):
    """A base distribution in each row, on a finite set of points: states, levels or values of the noise."""

    probabilities: np.ndarray
    """float[point, row or 1]"""
    contrasts: np.ndarray
    """float[output, point]"""
    statistics: np.ndarray
    """float[output, point, row or 1]"""
    observed: np.ndarray
    """float[output, row]: the statistics of the child's values."""
    is_categorical: bool = False
    """Whether the statistics are the contrasts."""


def build_tilt_basis(context: FitContext, variable: int) -> Basis:
    """Return the normal score of a continuous variable, or contrasts between the states of a categorical one.

    A rare state gets the values of the commonest, because its own coefficients would disclose its rows.
    """
    features = context.features
    if variable in features.continuous_bases:
        return context.get_basis(variable, int(features.block_starts[variable]))
    basis = context.get_basis(variable, *range(*features.block_starts[variable : variable + 2]))
    counts = np.bincount(context.source_data.codes[variable], minlength=len(basis.values))
    states = np.where(counts >= MIN_GROUP_SIZE, np.arange(len(counts)), counts.argmax())
    feature_count = np.clip(len(set(states)) - 1, 1, MAX_PARENT_FEATURES)
    return Basis(basis.knots, basis.values[states, :feature_count])


def compute_residuals(
    context: FitContext, base: ConditionalDistribution, child: int, parents: Sequence[int]
) -> np.ndarray:
    """Return float[output, row]: what `base` leaves unexplained, or 0 in the rows where `child` was intervened on."""
    data = context.source_data
    parent_columns = [data.columns[parent] for parent in parents]
    if isinstance(base, TransformedRegression):
        residuals = base.recover_noise(data.columns[child], parent_columns)[0].clip(*NOISE_GRID[[0, -1]])[None]
    else:
        support = tabulate_support(context, base, child, data.columns[child], parent_columns)
        residuals = support.observed - support.statistics[:, :, 0] @ support.probabilities
    return residuals * ~data.intervened.get(data.names[child], np.False_)


def tabulate_support(
    context: FitContext, base: ConditionalDistribution, child: int, values: np.ndarray, parents: Columns
) -> TiltSupport:
    if isinstance(base, CategoricalDistribution):
        contrasts = build_tilt_basis(context, child).values.T[:MAX_CHILD_CONTRASTS].copy()
        probabilities = base.compute_probabilities(parents, len(values)).T
        return TiltSupport(probabilities, contrasts, contrasts[:, :, None], contrasts[:, values], is_categorical=True)
    if isinstance(base, DiscretisedDistribution):
        probabilities = base.level_distribution.compute_probabilities(parents, len(values)).T
        statistics = base.level_values.mean(axis=1, keepdims=True)
        positions = context.evaluate_features(child, statistics[:, 0])[0]
    else:
        probabilities = normalise(np.exp(-(NOISE_GRID**2) / 2))[:, None]
        statistics = cast(TransformedRegression, base).transform_noise_grid(NOISE_GRID, parents, len(values))
        positions = NOISE_GRID
    # The statistic is scaled so that its mean slope in the tilt equals the information, as for a categorical child.
    deviations = probabilities * (positions[:, None] - positions @ probabilities)
    slope = (deviations * statistics).sum() / max(len(values), 1)
    information = (positions @ deviations).sum() / max(deviations.shape[1], 1)
    scale = information / slope if slope > 1e-300 else 0.0
    return TiltSupport(probabilities, positions[None], scale * statistics[None], scale * values[None])


class TiltMoments(NamedTuple):
    """The tilted distribution in each row. All but the residuals are float[output, output, row]."""

    residuals: np.ndarray
    """float[output, row]"""
    slopes: np.ndarray
    """The derivatives of the statistics' means by the tilt."""
    variances: np.ndarray
    information: np.ndarray
    """The covariance of the contrasts."""


def compute_tilt_moments(support: TiltSupport, tilts: np.ndarray, row_weights: np.ndarray) -> TiltMoments:
    """Return the moments under tilts[output, row], times `row_weights`."""
    weights = support.probabilities * np.exp(support.contrasts.T @ tilts)
    weights /= weights.sum(axis=0)
    contrast_means = support.contrasts @ weights
    second_moments = (support.contrasts * support.contrasts[:, None]) @ weights
    information = (second_moments - contrast_means * contrast_means[:, None]) * row_weights
    if support.is_categorical:
        return TiltMoments((support.observed - contrast_means) * row_weights, information, information, information)
    means = (support.statistics * weights).sum(axis=1)
    residuals = support.observed - means
    statistics = support.statistics - means[:, None]
    weighted = statistics * weights
    # The residuals alone are unreliable in a small group, and the base's variance is so in a skewed one.
    variances = ((weighted * statistics).sum(axis=1) + residuals**2) / 2
    slopes = support.contrasts @ weighted[0]
    return TiltMoments(residuals * row_weights, slopes[None] * row_weights, variances[None] * row_weights, information)
