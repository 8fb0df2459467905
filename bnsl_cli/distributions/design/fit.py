"""The steps of fitting that the distributions share: selecting terms, and turning coefficients into a predictor."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.disclosure import RANGE_EXTENSION, ColumnDistribution
from bnsl_cli.distributions.design.bases import CategoricalBasis
from bnsl_cli.distributions.design.family import FAMILY_PARENTS_INDEX, FamilyDesign, regress_on_all_parents
from bnsl_cli.distributions.design.features import Features
from bnsl_cli.distributions.design.least_squares import (
    FIRST_RESPONSE_INDEX,
    PRODUCT_TERM,
    RESPONSE_COUNT_INDEX,
    TERM_COUNT_INDEX,
)
from bnsl_cli.distributions.design.predictor import AdditivePredictor, Basis, IndexedColumn, Interaction
from bnsl_cli.jit import Record

BASIS_PIECE_COUNT = 40
LOG_KNOT_COUNT = 150
MIN_PRECISION = 1e-4
"""The lower bound on the eigenvalues of a precision matrix, which is singular if terms are collinear."""

ObservedColumns = Mapping[str, ColumnDistribution]
"""The continuous columns before imputation. They round the stored numbers, so that none identifies a row."""


def summarise_continuous_columns(data: Dataset) -> ObservedColumns:
    return {
        name: ColumnDistribution(values, is_extended=name in data.persistent)
        for name, values in data.continuous_values.items()
    }


class SelectedTerms(NamedTuple):
    """The responses and terms of one family's regression."""

    first_response: int
    features: np.ndarray
    """The feature index of each term."""
    parents: np.ndarray
    """The parent of each term, or PRODUCT_TERM."""
    slopes: np.ndarray
    """float[response, term]: the least-squares estimates."""


class Coefficients(NamedTuple):
    """The normal posterior of a regression's coefficients."""

    slopes: np.ndarray
    """float[response, term]"""
    intercepts: np.ndarray
    """One for each response, and possibly further ones that have no slopes."""
    precision: np.ndarray
    """The precision matrix of the flattened slopes and then the intercepts."""


class FitContext:
    """The dataset that distributions are fitted to. Distributions of one context share equal bases and level starts."""

    def __init__(
        self,
        features: Features,
        design: FamilyDesign,
        observed_columns: ObservedColumns,
        with_covariance: bool,
        source_data: Dataset,
    ) -> None:
        self.data = features.data
        self.source_data = source_data
        """The rows with sampling weights of which `data` is a resample, or else `data` itself."""
        self.features = features
        self.design = design
        self.design_record: Any = Record(design)
        self.observed_columns = {
            variable: observed_columns[name]
            for variable, name in enumerate(self.data.names)
            if name in observed_columns
        }
        self.with_covariance = with_covariance
        self.get_level_starts = cache(self._round_level_starts)
        self.get_log_basis = cache(self._build_log_basis)
        self.get_basis = cache(self._build_basis)
        self.get_knots = cache(self._choose_knots)
        self._get_indexed_column = cache(self._index_column)

    def select_terms(self, child: int, parents: Sequence[int], form: int) -> SelectedTerms:
        """Return the terms of all `parents`, without screening, which also remain in `design.least_squares`."""
        least_squares = self.design.least_squares
        self.design.family[: FAMILY_PARENTS_INDEX + len(parents)] = child, len(parents), *parents
        regress_on_all_parents(self.design_record, form)
        first_response, response_count, term_count = least_squares.state[
            [FIRST_RESPONSE_INDEX, RESPONSE_COUNT_INDEX, TERM_COUNT_INDEX]
        ]
        return SelectedTerms(
            first_response,
            features=least_squares.projection.regressors[:term_count].copy(),
            parents=least_squares.term_parents[:term_count].copy(),
            slopes=least_squares.slopes[: response_count * term_count].reshape(response_count, term_count).copy(),
        )

    def select_columns(self, child: int, variables: Sequence[int], max_row_count: int) -> list[np.ndarray]:
        """Return the columns of `variables` in at most `max_row_count` evenly spaced observational rows of `child`."""
        intervened_child = child if self.data.names[child] in self.data.intervened else None
        return [self._get_indexed_column(variable, intervened_child, max_row_count) for variable in variables]

    def _index_column(self, variable: int, intervened_child: int | None, max_row_count: int) -> np.ndarray:
        column = self.data.columns[variable]
        if intervened_child is not None:
            column = column[self.data.get_observational_rows(intervened_child)]
        return IndexedColumn.from_array(np.ascontiguousarray(column[:: len(column) // max_row_count + 1]))

    def build_predictor(
        self,
        parents: Sequence[int],
        terms: SelectedTerms,
        coefficients: Coefficients,
        output_matrix: np.ndarray,
        offsets: np.ndarray | float = 0,
    ) -> AdditivePredictor:
        """Return the predictor offsets + (intercepts + slopes @ terms) @ output_matrix[intercept, output]."""
        # The first vector is the estimate, and the others are the principal axes of its covariance.
        vectors = np.append(coefficients.slopes, coefficients.intercepts)[None]
        if self.with_covariance:
            eigenvalues, eigenvectors = np.linalg.eigh(coefficients.precision)
            vectors = np.vstack((vectors, (eigenvectors / np.sqrt(np.maximum(eigenvalues, MIN_PRECISION))).T))
        slope_count = coefficients.slopes.size
        slopes = vectors[:, :slope_count].reshape(len(vectors), *coefficients.slopes.shape)
        term_indices_by_parent = [np.flatnonzero(terms.parents == parent) for parent in parents]
        product_indices = np.flatnonzero(terms.parents == PRODUCT_TERM)
        term_order = np.concatenate([*term_indices_by_parent, product_indices])
        term_weights = slopes.transpose(0, 2, 1)[:, term_order] @ output_matrix[: len(coefficients.slopes)]
        intercept_weights = vectors[:, slope_count:] @ output_matrix
        weights = np.hstack((intercept_weights[:, None], term_weights))
        weights[0, 0] += offsets

        # A product is stored as it is, so its centring and scaling move into the weights.
        products = terms.features[product_indices] - self.features.block_starts[-1]
        if len(products):
            means, scales = (moments[products] for moments in self.features.product_moments)
            weights[:, -len(products) :] *= scales[:, None]
            weights[:, 0] -= means @ weights[:, -len(products) :]
        interactions = tuple(self._build_interaction(parents, product) for product in products.tolist())
        bases = tuple(
            self.get_basis(parent, *terms.features[term_indices].tolist())
            for parent, term_indices in zip(parents, term_indices_by_parent, strict=True)
        )
        return AdditivePredictor(bases, weights[0].copy(), weights[1:].astype(np.float32), interactions)

    def _choose_knots(self, variable: int, piece_count: int) -> np.ndarray:
        """Return knots at quantiles that would be evenly spaced if the variable were normal."""
        column = self.observed_columns[variable]
        min_score = ndtri(1 / (max(column.row_count, 1) + 1))
        quantile_levels = ndtr(np.linspace(-1, 1, piece_count + 1)[1:-1] * min_score)
        return column.choose_knots(quantile_levels)

    def evaluate_features(self, variable: int, knots: np.ndarray) -> np.ndarray:
        """Return float[feature, knot]. Beyond the observed range, each feature continues with its mean slope."""
        basis = self.features.continuous_bases[variable]
        minimum, maximum = self.observed_columns[variable].observed_range
        mean_slopes = np.diff(basis.evaluate(np.array([minimum, maximum]))) / (maximum - minimum or 1)
        return basis.evaluate(knots) + mean_slopes * (knots - knots.clip(minimum, maximum))

    def _build_log_basis(self, variable: int, range_extension: float) -> Basis:
        """Return the logarithm of a positive variable, over its range widened by the factor `range_extension`."""
        column = self.observed_columns[variable]
        least = column.observed_range[0] / (1 + RANGE_EXTENSION * (self.data.names[variable] in self.data.persistent))
        minimum = column.published_range[0] or column.find_round_number_between(least / 2, least)
        knots = np.geomspace(minimum / range_extension, column.published_range[1] * range_extension, LOG_KNOT_COUNT)
        return Basis(knots, np.log(knots)[:, None])

    def _build_interaction(self, parents: Sequence[int], product: int) -> Interaction:
        factors = self.features.product_factors[product]
        variables = self.features.feature_variables[list(factors)].tolist()
        return Interaction(tuple(map(parents.index, variables)), tuple(map(self.get_basis, variables, factors)))

    def _build_basis(self, parent: int, *features: int) -> Basis:
        """Return some of the parent's features in the form that is stored."""
        basis = self.features.bases[parent]
        indices_in_block = np.array(features, int) - self.features.block_starts[parent]
        if isinstance(basis, CategoricalBasis):
            return Basis(np.empty(0), basis.values[indices_in_block].T)
        knots = self.get_knots(parent, BASIS_PIECE_COUNT)
        return Basis(knots, self.evaluate_features(parent, knots)[indices_in_block].T)

    def _round_level_starts(self, variable: int) -> np.ndarray:
        starts = self.features.level_starts[variable]
        return self.observed_columns[variable].round_thresholds(starts) if variable in self.observed_columns else starts
