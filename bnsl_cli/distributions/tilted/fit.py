"""Fitting the tilt of a distribution by the estimating equation Σ_rows terms · (observed - expected statistic) = 0.

The statistic of a continuous child is its raw value. The fitted mean then matches the data in each group of rows, even
if the base has the wrong shape. Weak parents have small coefficients, so one Newton step gives them. All sets of
weak parents of one base thus share a single pass over the rows.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from typing import cast

import numpy as np

from bnsl_cli.data.sampling_design import sum_by_cluster
from bnsl_cli.distributions.base import CategoricalDistribution, ConditionalDistribution
from bnsl_cli.distributions.design.fit import FitContext
from bnsl_cli.distributions.design.predictor import AdditivePredictor, IndexedColumn
from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.distributions.regression.distribution import TransformedRegression
from bnsl_cli.distributions.tilted.distribution import TiltedCategorical, TiltedRegression
from bnsl_cli.distributions.tilted.moments import (
    TiltMoments,
    TiltSupport,
    build_tilt_basis,
    compute_tilt_moments,
    tabulate_support,
)

MIN_PRIOR_PRECISION = 1.0
"""It limits the coefficients about which the rows have almost no information, as with rare states or heavy tails."""
MAX_CALIBRATION_STEPS = 4
CALIBRATION_TOLERANCE = 0.03
SMALL_SAMPLE_CLUSTER_COUNT = 6
HEAVY_TAIL_FACTOR = 4
"""A variance that a few rows carry is probably underestimated, so each row's is raised by this times its share."""
LAG_VARIANCE_FACTOR = 2
"""A lag's errors coincide with those of its column, but are drawn apart, and var(a + b) ≤ 2 var(a) + 2 var(b)."""
MIN_NOISE_SCALE = 0.85
MIN_AXIS_VARIANCE = 1e-3
"""An axis of the covariance is stored if its variance exceeds this fraction of a typical coefficient's."""


@dataclass(frozen=True, eq=False)
class _LinearisedFamily:
    """The estimating equation of all candidate terms, at `estimate`. The coefficients are flattened [term, output]."""

    contrasts: np.ndarray
    term_variables: np.ndarray
    """The variable of each term, after -1 for the intercept."""
    min_penalty: float
    """MIN_PRIOR_PRECISION times the dispersion, which is the ratio of the score's variance to its slope."""
    estimate: np.ndarray
    """The solution without weak parents."""
    score: np.ndarray
    jacobian: np.ndarray
    score_covariance: np.ndarray
    base_covariance: np.ndarray
    """The part of the coefficients' covariance that the base's own parameter draws already give."""
    term_covariance: np.ndarray
    """float[term, term], over the rows."""


class TiltFitter:
    """Adds weak parents to the distributions that were fitted in `context`.

    prior_ratios[parent, child] is the prior variance of a weak parent's coefficients, as a multiple of their sampling
    variance. It is 0 for a variable that is no candidate. A family that would exceed `max_parents` gets no weak ones.
    """

    def __init__(self, context: FitContext, prior_ratios: np.ndarray, max_parents: int) -> None:
        self._context = context
        self._prior_ratios = prior_ratios
        self._max_parents = max_parents
        self._get_tilted = cache(self._fit_tilted)
        self._linearise_family = cache(self._build_linearised_family)
        self._get_basis = cache(lambda variable: build_tilt_basis(context, variable))
        self._columns: list[np.ndarray] = list(map(IndexedColumn.from_array, context.source_data.columns))
        self._get_terms = cache(lambda variable: self._get_basis(variable).evaluate(self._columns[variable]).T)

    def add_weak_parents(
        self, base: ConditionalDistribution, child: int, parents: tuple[int, ...], is_permitted: np.ndarray
    ) -> tuple[ConditionalDistribution, tuple[int, ...]]:
        """Return the distribution and the parents of `child`, with each candidate that is_permitted[variable]."""
        candidates = np.flatnonzero(is_permitted & (self._prior_ratios[:, child] > 0)).tolist()
        weak_parents = tuple(candidate for candidate in candidates if candidate not in parents)
        if len(parents) + len(weak_parents) > self._max_parents:
            weak_parents = ()
        return self._get_tilted(base, child, parents, weak_parents), (*parents, *weak_parents)

    def _fit_tilted(
        self, base: ConditionalDistribution, child: int, parents: tuple[int, ...], weak_parents: tuple[int, ...]
    ) -> ConditionalDistribution:
        is_normal = isinstance(base, TransformedRegression) and not self._context.features.has_raw_feature[child]
        design = self._context.source_data.design
        is_calibrated = design is None and (is_normal or isinstance(base, CategoricalDistribution))
        if (is_calibrated and not weak_parents) or (
            design and self._context.data.names[child] in design.calendar and design.lag_count
        ):
            return base
        family = self._linearise_family(base, child, parents)
        output_count = len(family.contrasts)
        terms = np.flatnonzero(np.isin(family.term_variables, (-1, *parents, *weak_parents)))
        is_weak = np.isin(family.term_variables[terms], weak_parents)
        inverse_ratios = np.zeros(len(terms))
        inverse_ratios[is_weak] = 1 / self._prior_ratios[family.term_variables[terms[is_weak]], child]
        indices = (terms[:, None] * output_count + np.arange(output_count)).ravel()
        step, covariance_factor = _solve_equation(family, indices, inverse_ratios.repeat(output_count))
        shape = len(terms), output_count
        predictor = AdditivePredictor(
            tuple(map(self._get_basis, (*parents, *weak_parents))),
            (family.estimate[indices] + step).reshape(shape),
            covariance_factor.reshape(-1, *shape).astype(np.float32),
        )
        if isinstance(base, TransformedRegression):
            explained_variance = step @ family.term_covariance[np.ix_(terms, terms)] @ step
            noise_scale = float(np.clip(1 - explained_variance, MIN_NOISE_SCALE**2, 1) ** 0.5)
            return TiltedRegression(base, len(parents), predictor, noise_scale)
        if isinstance(base, DiscretisedDistribution):
            tilted = TiltedCategorical(base.level_distribution, len(parents), predictor, family.contrasts)
            return replace(base, level_distribution=tilted)
        return TiltedCategorical(cast(CategoricalDistribution, base), len(parents), predictor, family.contrasts)

    def _build_linearised_family(
        self, base: ConditionalDistribution, child: int, parents: tuple[int, ...]
    ) -> _LinearisedFamily:
        data = self._context.source_data
        rows = data.get_observational_rows(child)
        candidates = [other for other in np.flatnonzero(self._prior_ratios[:, child]).tolist() if other not in parents]
        blocks = [np.ones((1, data.row_count)), *map(self._get_terms, (*parents, *candidates))]
        term_variables = np.repeat((-1, *parents, *candidates), list(map(len, blocks)))
        design = np.vstack(blocks)[:, rows].T
        base_design = design[:, : len(term_variables) - np.isin(term_variables, candidates).sum()]
        parent_columns = [self._columns[parent] for parent in parents]
        if data.names[child] in data.intervened:
            parent_columns = [column[rows] for column in parent_columns]
        support = tabulate_support(self._context, base, child, data.columns[child][rows], parent_columns)
        weights = np.ones(len(design)) if data.design is None else data.design.scaled_weights[rows]
        estimate, min_penalty, moments = _calibrate_base(support, base_design, weights)

        jacobian = score_covariance = _sum_kronecker_products(design, moments.slopes)
        if data.design is not None:
            score_covariance = _compute_cluster_covariance(design, moments.residuals, data.design.clusters[rows])
            if data.design.is_past(data.names[child]):
                score_covariance *= LAG_VARIANCE_FACTOR
        elif not support.is_categorical:
            squares = moments.residuals[0] ** 2
            inflations = 1 + HEAVY_TAIL_FACTOR * squares / (squares.sum() + 1e-100)
            score_covariance = _sum_kronecker_products(design, moments.variances * inflations)
        padding = 0, len(jacobian) - len(estimate)
        information = _sum_kronecker_products(base_design, moments.information)
        centred_design = design - design.sum(axis=0) / max(len(design), 1)
        return _LinearisedFamily(
            support.contrasts,
            term_variables,
            min_penalty,
            np.pad(estimate, padding),
            (moments.residuals @ design).T.ravel() - min_penalty * np.pad(estimate, padding),
            jacobian,
            score_covariance,
            np.pad(np.linalg.inv(information + MIN_PRIOR_PRECISION * np.eye(len(estimate))), padding),
            centred_design.T @ centred_design / max(len(design), 1),
        )


def _calibrate_base(
    support: TiltSupport, design: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, float, TiltMoments]:
    """Solve the equation for the terms of `design` by Newton's method.

    Return the coefficients, their ridge penalty and their moments.
    """
    output_count = len(support.contrasts)
    estimate = np.zeros(design.shape[1] * output_count)
    moments = compute_tilt_moments(support, np.zeros((output_count, len(design))), row_weights)
    penalty = MIN_PRIOR_PRECISION * max(moments.variances.sum() / (moments.slopes.sum() + 1e-100), 1)
    for _ in range(MAX_CALIBRATION_STEPS):
        jacobian = _sum_kronecker_products(design, moments.slopes) + penalty * np.eye(len(estimate))
        step = np.linalg.solve(jacobian, (moments.residuals @ design).T.ravel() - penalty * estimate)
        if np.abs(step).max() < CALIBRATION_TOLERANCE:
            break
        estimate += step / max(np.abs(step).max(), 1)
        moments = compute_tilt_moments(support, (design @ estimate.reshape(-1, output_count)).T, row_weights)
    return estimate, float(penalty), moments


def _sum_kronecker_products(design: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return Σ_row (design[row] design[row]ᵀ) ⊗ matrices[:, :, row], for symmetric `matrices`."""
    if len(matrices) > 1:  # the matrices of a categorical child are bounded, so single precision suffices
        design, matrices = design.astype(np.float32), matrices.astype(np.float32)
    blocks = np.empty((len(matrices), len(matrices), design.shape[1], design.shape[1]))
    for first, second in combinations_with_replacement(range(len(matrices)), 2):
        blocks[first, second] = blocks[second, first] = (design.T * matrices[first, second]) @ design
    return blocks.transpose(2, 0, 3, 1).reshape(2 * [design.shape[1] * len(matrices)])


def _compute_cluster_covariance(design: np.ndarray, residuals: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return the covariance of the score between clusters, inflated as a t distribution is for few of them."""
    row_scores = (design[:, :, None] * residuals.T[:, None]).reshape(len(design), design.shape[1] * len(residuals))
    scores = sum_by_cluster(row_scores, clusters) if len(clusters) else row_scores
    return scores.T @ scores * (1 + SMALL_SAMPLE_CLUSTER_COUNT / max(len(scores), 1))


def _solve_equation(
    family: _LinearisedFamily, indices: np.ndarray, inverse_ratios: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ridge Newton step of the coefficients `indices`, and the axes of its sandwich covariance."""
    submatrix = np.ix_(indices, indices)
    jacobian = family.jacobian[submatrix]
    score_covariance = family.score_covariance[submatrix]
    inverse = np.linalg.inv(jacobian + np.diag(family.min_penalty + inverse_ratios * jacobian.diagonal()))
    prior_term = np.diag(family.min_penalty**2 / MIN_PRIOR_PRECISION + inverse_ratios * score_covariance.diagonal())
    covariance = inverse @ (score_covariance + prior_term) @ inverse.T
    variances, axes = np.linalg.eigh(covariance - family.base_covariance[submatrix])
    is_stored = variances > MIN_AXIS_VARIANCE * np.median(covariance.diagonal())
    return inverse @ family.score[indices], (axes[:, is_stored] * np.sqrt(variances[is_stored])).T
