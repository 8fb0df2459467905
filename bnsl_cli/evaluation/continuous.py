"""A graph's score and held-out log-likelihood on data with continuous variables. docs/metrics.md defines them."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.distributions.configurations import encode_configurations
from bnsl_cli.distributions.fixed.dirichlet_counts import count_family
from bnsl_cli.evaluation.regressions import (
    MIN_RELATIVE_VARIANCE,
    RegressionFit,
    TrainTestSplit,
    fit_gaussian,
    fit_heteroscedastic_gaussian,
    fit_multinomial_logit,
    fit_stratified_gaussian,
)
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.graph.graph import Graph

# The number of features that represent one continuous parent in each kind of regression.
LINEAR_FEATURE_COUNT = 1
CUBIC_FEATURE_COUNT = 3
SPLINE_FEATURE_COUNT = 6
MAX_INTERACTING_FEATURES = 12
"""A wider design gets no products, whose number grows with the square of its width."""


class GraphFit(NamedTuple):
    """The score and the held-out log-likelihood of a graph, or one family's contribution to them."""

    score: float
    """The BIC on the training rows."""
    held_out_log_likelihood: float
    """The mean over the held-out rows, in nats."""


class TransformedColumn(NamedTuple):
    """A continuous variable after an increasing transform that was fitted to its training rows."""

    values: np.ndarray
    log_jacobians: np.ndarray
    """For each row, the log of the transform's derivative, which converts a density back to the original units."""
    parameter_count: int


class ContinuousEvaluator:
    """An evaluator that fits each family by the candidate model with the best BIC, and caches it across graphs.

    `train` must have no missing values. With `is_nonlinear`, the candidates include splines and normal scores.
    """

    def __init__(self, train: Dataset, test: Dataset | None, is_nonlinear: bool) -> None:
        self._train = train
        self._is_nonlinear = is_nonlinear
        self._is_continuous = [name in train.continuous_values for name in train.names]
        parts = [train, test.reorder_columns(train.names)] if test else [train]
        # Each array has the training rows and then the held-out rows.
        self._columns = [np.concatenate(column) for column in zip(*(part.columns for part in parts), strict=True)]
        self._is_observed = np.hstack([part.codes != MISSING for part in parts])
        self._is_intervened = np.block(
            [[part.intervened.get(name, np.zeros(part.row_count, bool)) for part in parts] for name in train.names]
        )
        self._evaluate_family = cache(self._compute_family_fit)
        self._get_transformed_column = cache(self._transform_column)

    def evaluate_graph(self, graph: Graph) -> GraphFit:
        """Return the BIC and the held-out log-likelihood of the DAG `graph`, summed over its families.

        Both are conditional on the lagged variables, whose families are left out.
        """
        families = enumerate(list_parents(graph.reordered(self._train.names).arcs))
        design = self._train.design
        fits = [
            self._evaluate_family(child, tuple(parents))
            for child, parents in families
            if not (design and design.is_past(self._train.names[child]))
        ]
        return GraphFit(*map(math.fsum, zip(*fits, strict=True)))

    def _compute_family_fit(self, child: int, parents: tuple[int, ...]) -> GraphFit:
        """Evaluate the best model of `child` given `parents`, on their complete, observational rows."""
        is_used = self._is_observed[[child, *parents]].all(axis=0) & ~self._is_intervened[child]
        indices = np.flatnonzero(is_used)
        rows = TrainTestSplit(*np.split(indices, [indices.searchsorted(self._train.row_count)]))
        if len(rows.train) < 2:
            return GraphFit(0.0, 0.0)
        fit_candidates = self._fit_continuous_child if self._is_continuous[child] else self._fit_categorical_child
        best_fit = max(fit_candidates(child, parents, rows), key=self._compute_bic)
        if best_fit.log_likelihood == -math.inf:
            # As in `bic-g`, a family with more coefficients than rows gets the marginal fit, minus one nat per row.
            marginal = self._evaluate_family(child, ())
            penalty = len(rows.train) + len(parents) * math.log(self._train.row_count) / 2
            return marginal._replace(score=marginal.score - penalty)
        if not len(rows.test):
            held_out = self._evaluate_family(child, ()).held_out_log_likelihood if parents else 0.0
            return GraphFit(self._compute_bic(best_fit), held_out)
        return GraphFit(self._compute_bic(best_fit), float(best_fit.compute_test_log_densities().mean()))

    def _compute_bic(self, fit: RegressionFit) -> float:
        return fit.log_likelihood - fit.parameter_count * math.log(self._train.row_count) / 2

    def _fit_continuous_child(
        self, child: int, parents: Sequence[int], rows: TrainTestSplit
    ) -> Iterator[RegressionFit]:
        """Yield the regressions of `child`: additive, stratified, with products, and with a varying variance."""
        continuous_parents = [parent for parent in parents if self._is_continuous[parent]]
        categorical_parents = [parent for parent in parents if not self._is_continuous[parent]]
        for is_normalised, feature_count in self._list_variants(parents, is_child_continuous=True):
            transformed = self._get_transformed_column(child, is_normalised)
            response = _take_rows(transformed.values, rows)
            design = self._build_design(parents, rows, is_normalised, feature_count)
            additive = fit_gaussian(response, design, MIN_RELATIVE_VARIANCE)
            yield _convert_to_original_units(additive, transformed, rows)
            if self._is_nonlinear and parents and feature_count == LINEAR_FEATURE_COUNT:
                yield _convert_to_original_units(fit_heteroscedastic_gaussian(response, design), transformed, rows)
                if 2 < design.train.shape[1] <= MAX_INTERACTING_FEATURES:
                    products = TrainTestSplit(*map(_append_products, design))
                    interacting = fit_gaussian(response, products, MIN_RELATIVE_VARIANCE)
                    yield _convert_to_original_units(interacting, transformed, rows)
            if categorical_parents and feature_count == LINEAR_FEATURE_COUNT:
                cardinalities = self._train.state_counts[categorical_parents].tolist()
                configurations = encode_configurations(
                    [self._columns[parent] for parent in categorical_parents], cardinalities, len(transformed.values)
                )
                design = self._build_design(continuous_parents, rows, is_normalised, feature_count)
                stratified = fit_stratified_gaussian(
                    response, design, _take_rows(configurations, rows), math.prod(cardinalities), additive
                )
                yield _convert_to_original_units(stratified, transformed, rows)

    def _fit_categorical_child(
        self, child: int, parents: Sequence[int], rows: TrainTestSplit
    ) -> Iterator[RegressionFit]:
        """Yield the logistic regressions of `child`, and its CPT if all `parents` are categorical."""
        state_count = int(self._train.state_counts[child])
        states = _take_rows(self._columns[child], rows)
        has_continuous_parent = any(self._is_continuous[parent] for parent in parents)
        if has_continuous_parent or len(parents) > 1:
            for is_normalised, feature_count in self._list_variants(parents, is_child_continuous=False):
                design = self._build_design(parents, rows, is_normalised, feature_count)
                yield fit_multinomial_logit(states, state_count, design)
        if not has_continuous_parent:
            table = count_family(self._train, child, parents)
            log_likelihood = xlogy(table.counts, table.counts / table.counts.sum(axis=1, keepdims=True)).sum()
            parent_states = [self._columns[parent][rows.test] for parent in parents]
            parameter_count = (state_count - 1) * math.prod(table.cardinalities)
            yield RegressionFit(
                float(log_likelihood), parameter_count, lambda: table.compute_log_density(states.test, parent_states)
            )

    def _list_variants(self, parents: Sequence[int], is_child_continuous: bool) -> list[tuple[bool, int]]:
        """Return each distinct pair of whether to use normal scores and the feature count per continuous parent."""
        has_continuous_parent = any(self._is_continuous[parent] for parent in parents)
        if not self._is_nonlinear or not (is_child_continuous or has_continuous_parent):
            return [(False, LINEAR_FEATURE_COUNT)]
        feature_counts = (
            (LINEAR_FEATURE_COUNT, CUBIC_FEATURE_COUNT, SPLINE_FEATURE_COUNT)
            if has_continuous_parent
            else (LINEAR_FEATURE_COUNT,)
        )
        return [(is_normalised, feature_count) for is_normalised in (False, True) for feature_count in feature_counts]

    def _build_design(
        self, parents: Sequence[int], rows: TrainTestSplit, is_normalised: bool, feature_count: int
    ) -> TrainTestSplit:
        """Return design[row, feature]: the intercept, and each parent's state indicators or continuous features."""
        indices = np.concatenate(rows)
        train_count = len(rows.train)
        blocks = [np.ones((1, len(indices)))]
        for parent in parents:
            if self._is_continuous[parent]:
                blocks.append(
                    _expand_features(
                        self._get_transformed_column(parent, is_normalised).values[indices], train_count, feature_count
                    )
                )
            else:
                blocks.append(self._columns[parent][indices] == np.arange(1, self._train.state_counts[parent])[:, None])
        design = np.concatenate(blocks).T
        return TrainTestSplit(design[:train_count], design[train_count:])

    def _transform_column(self, variable: int, is_normalised: bool) -> TransformedColumn:
        """Return `variable` as normal scores if `is_normalised`, and otherwise standardised."""
        column = self._columns[variable]
        train = column[: self._train.row_count]
        if is_normalised and np.ptp(train):
            return _fit_normal_scores(train, column)
        sd = float(train.std()) if np.ptp(train) else 1.0
        return TransformedColumn((column - train.mean()) / sd, np.broadcast_to(-math.log(sd), column.shape), 0)


def _append_products(design: np.ndarray) -> np.ndarray:
    """Return the product of each pair of columns. The first column is the intercept, so the others are included."""
    first, second = np.triu_indices(design.shape[1], 1)
    return np.column_stack((design[:, 0], design[:, first] * design[:, second]))


def _take_rows(column: np.ndarray, rows: TrainTestSplit) -> TrainTestSplit:
    return TrainTestSplit(column[rows.train], column[rows.test])


def _convert_to_original_units(
    fit: RegressionFit, transformed: TransformedColumn, rows: TrainTestSplit
) -> RegressionFit:
    """Return `fit` with the log-Jacobian and the parameter count of the transform behind `transformed` added."""
    log_likelihood = fit.log_likelihood + float(transformed.log_jacobians[rows.train].sum())
    parameter_count = fit.parameter_count + transformed.parameter_count
    return RegressionFit(
        log_likelihood, parameter_count, lambda: fit.compute_test_log_densities() + transformed.log_jacobians[rows.test]
    )


def _expand_features(values: np.ndarray, train_count: int, feature_count: int) -> np.ndarray:
    """Return float[feature, row]: `feature_count` terms of a cubic spline with knots at the training quartiles."""
    if feature_count == LINEAR_FEATURE_COUNT:
        return values[None]
    knots = (
        np.quantile(values[:train_count], (0.25, 0.5, 0.75)) if feature_count == SPLINE_FEATURE_COUNT else np.empty(0)
    )
    excesses = np.maximum(values - knots[:, None], 0)
    features = np.vstack((values, values * values, values * values * values, excesses * excesses * excesses))
    sds = features[:, :train_count].std(axis=1, keepdims=True)
    return features / np.where(sds > 1e-6, sds, 1)


def _fit_normal_scores(train: np.ndarray, column: np.ndarray) -> TransformedColumn:
    """Transform `column` by the piecewise-linear map that takes some quantiles of `train` to normal quantiles.

    Beyond the outer knots it grows logarithmically, so that a held-out outlier has a moderate score.
    """
    segment_count = max(2, round(len(train) ** (1 / 3)))
    quantile_levels = ndtr(np.linspace(1, -1, segment_count + 1) * ndtri(0.5 / len(train)))
    sorted_train = np.sort(train)
    knots = np.unique(sorted_train[(quantile_levels * len(train)).astype(int)])
    mid_ranks = (sorted_train.searchsorted(knots, "left") + sorted_train.searchsorted(knots, "right")) / 2
    scores = ndtri(mid_ranks / len(train))
    slopes = (np.diff(scores) / np.diff(knots))[knots[1:-1].searchsorted(column)]
    excesses = slopes * (column - column.clip(knots[0], knots[-1]))
    values = np.interp(column, knots, scores) + np.arcsinh(excesses)
    return TransformedColumn(values, np.log(slopes) - np.log1p(excesses**2) / 2, len(knots) - 2)
