"""Screening for the interaction and variance terms that the regressions may use.

Trying every such term in every family would be slow. So each child's residuals are first tested against all products
of two features, and their absolute values against all features. The kernels try only the terms that pass, and data
without such effects costs them nothing. A term that passes must still raise the evidence to enter a regression.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bnsl_cli.distributions.design.features import CandidateTerms, Features
from bnsl_cli.graph.dag import find_descendants

MIN_Z_OF_PARENTS = 2.5
"""The z-statistic that a term needs if its variables are already parents of the child."""
MIN_Z_OF_OTHERS = 4.0
MIN_Z_OF_FEATURE = 2.0
"""Once a term passes, the other terms of the same variables need this z-statistic."""
MAX_PAIRS_PER_CHILD = 8
MAX_PRODUCT_COUNT = 500
MAX_PRODUCT_FEATURES = 3
"""How many features of a variable enter products, unless more of them are linear."""
MAX_SCREENING_WORK = 2e9
"""In multiplications. Beyond it, one factor of each product is among the features that look most relevant."""
MAX_ABSOLUTE_RESIDUAL = 4.0
"""In multiples of the mean, so that an outlier does not pass for a change of variance."""

ScoredProducts = dict[tuple[int, int, int], float]
"""For (child, feature, feature), the greatest z-statistic of that pair of variables."""


def add_candidate_terms(features: Features, graphs: Sequence[np.ndarray] = ()) -> Features:
    """Return `features` with the terms that the residuals under `graphs` show.

    Without graphs, each child is regressed on all other variables. Categorical data gets no terms, because its tables
    hold every interaction.
    """
    if not features.continuous_bases or features.data.variable_count < 2:
        return features
    screen = _Screen(features)
    products = dict(features.candidates.products)
    variances = set(features.candidates.variances)
    for child, residuals, is_parent, is_eligible in screen.iterate_residuals(graphs):
        for key, z_statistic in screen.test_products(child, residuals, is_parent, is_eligible).items():
            products[key] = max(z_statistic, products.get(key, 0))
        if features.is_regressed[child]:
            variances |= {(child, feature) for feature in screen.test_variances(residuals, is_parent, is_eligible)}
    strongest = sorted(products, key=products.__getitem__, reverse=True)[:MAX_PRODUCT_COUNT]
    return features.with_candidates(CandidateTerms({key: products[key] for key in strongest}, frozenset(variances)))


class _Screen:
    """The features of the sampled rows, and the tests of one child's residuals against them."""

    def __init__(self, features: Features) -> None:
        self.features = features
        variable_count = features.data.variable_count
        self.starts = features.block_starts[: variable_count + 1]
        self.values = features.sampled_features[: self.starts[-1]]
        self.squares = self.values**2
        self.value_deviations, self.square_deviations = (
            _compute_deviations(self.values),
            _compute_deviations(self.squares),
        )
        self.owners = features.feature_variables
        offsets = np.arange(self.starts[-1]) - self.starts[self.owners]
        self.is_linear = offsets < np.array([basis.linear_count for basis in features.bases])[self.owners]
        self.raw_features = np.arange(self.starts[-1])
        """For each feature, the one that replaces it in a regression of raw values."""
        for variable in np.flatnonzero(features.has_raw_feature).tolist():
            self.raw_features[self.starts[variable]] = self.starts[variable + 1] - 1
        self.is_raw = np.isin(np.arange(self.starts[-1]), self.starts[1:][features.has_raw_feature] - 1)
        # The product of two wandering series would stand in for the time, and would not extrapolate.
        self.may_multiply = ~np.isin(features.data.names, list(features.data.persistent))
        self.is_factor = self.is_linear | ((offsets < MAX_PRODUCT_FEATURES) & ~self.is_raw)

    def iterate_residuals(
        self, graphs: Sequence[np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield a child, its residuals, and masks of its parents and of all variables that could become parents."""
        variable_count = self.features.data.variable_count
        responses = self.features.sampled_features[self.features.block_starts[self.features.response_blocks]]
        if not graphs:
            linear = self.values[self.is_linear].astype(float)
            scatter = linear @ linear.T
            # The ridge keeps a table with more features than rows from having no residuals at all.
            ridge = len(scatter) ** 2 / linear.shape[1] / 4 + 1e-6
            precision = np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
            first_linear = self.is_linear.cumsum()[self.starts[:-1]] - 1
            for child, residuals in enumerate(precision[first_linear] @ linear):
                yield (
                    child,
                    self._standardise_residuals(child, residuals),
                    np.zeros(variable_count, bool),
                    np.arange(variable_count) != child,
                )
        for child in range(variable_count):
            for arcs in {arcs[:, child].tobytes(): arcs for arcs in graphs}.values():
                terms = self.values[arcs[:, child][self.owners]].astype(float)
                slopes = np.linalg.solve(terms @ terms.T + 1e-3 * np.eye(len(terms)), terms @ responses[child])
                residuals = self._standardise_residuals(child, responses[child] - slopes @ terms)
                yield child, residuals, arcs[:, child], ~find_descendants(arcs, child)

    def test_products(
        self, child: int, residuals: np.ndarray, is_parent: np.ndarray, is_eligible: np.ndarray
    ) -> ScoredProducts:
        """Return the products that correlate with `residuals`, by a z-statistic that allows for unequal variances."""
        columns = np.flatnonzero(
            (is_eligible & self.may_multiply)[self.owners]
            & (self.is_linear | (self.is_factor & is_parent[self.owners]))
        )
        factors, squares = self.values[columns], self.squares[columns]
        max_row_count = int(MAX_SCREENING_WORK / max(factors.size * len(is_parent), 1)) + 1
        relevance = _compute_z_statistics(factors, self.value_deviations[columns], residuals) ** 2
        relevance += _compute_z_statistics(squares, self.square_deviations[columns], residuals**2) ** 2
        rows = np.lexsort((-relevance, ~is_parent[self.owners[columns]]))[:max_row_count]
        sums = (factors[rows] * residuals) @ factors.T
        z_statistics = np.abs(sums) / np.sqrt((squares[rows] * residuals**2) @ squares.T + 1e-12)

        row_indices, column_indices = np.nonzero(z_statistics > MIN_Z_OF_FEATURE)
        feature_pairs = np.sort((columns[rows[row_indices]], columns[column_indices]), axis=0)
        z_values = z_statistics[row_indices, column_indices]
        first_owners, second_owners = self.owners[feature_pairs]
        pair_keys = first_owners * len(is_parent) + second_owners
        is_significant = z_values > _get_min_z(is_parent[first_owners] & is_parent[second_owners])
        passing = np.flatnonzero(is_significant & (first_owners != second_owners))
        passing = passing[np.argsort(-z_values[passing], kind="stable")]
        strongest = passing[np.sort(np.unique(pair_keys[passing], return_index=True)[1])[:MAX_PAIRS_PER_CHILD]]
        products: ScoredProducts = {}
        for pair_key, strength in zip(pair_keys[strongest], z_values[strongest].tolist(), strict=True):
            for first, second in feature_pairs[:, pair_keys == pair_key].T.tolist():
                products[child, first, second] = strength
                if self.features.is_regressed[child]:
                    products[child, int(self.raw_features[first]), int(self.raw_features[second])] = strength
        return products

    def test_variances(self, residuals: np.ndarray, is_parent: np.ndarray, is_eligible: np.ndarray) -> list[int]:
        """Return the features that correlate with the absolute `residuals`."""
        magnitudes = np.minimum(np.abs(residuals), MAX_ABSOLUTE_RESIDUAL * np.abs(residuals).mean())
        z_statistics = np.abs(_compute_z_statistics(self.values, self.value_deviations, magnitudes)) * ~self.is_raw
        passes = is_eligible & (np.maximum.reduceat(z_statistics, self.starts[:-1]) > _get_min_z(is_parent))
        return np.flatnonzero(passes[self.owners] & (z_statistics > MIN_Z_OF_FEATURE)).tolist()

    def _standardise_residuals(self, child: int, residuals: np.ndarray) -> np.ndarray:
        """Return `residuals` with mean 0 and variance 1, and with 0 in the rows where the child was intervened on."""
        is_intervened = self.features.data.intervened.get(self.features.data.names[child])
        if is_intervened is not None:
            residuals = np.where(is_intervened[self.features.sampled_row_indices], 0, residuals)
        return ((residuals - residuals.mean()) / (residuals.std() or 1)).astype(np.float32)


def _get_min_z(is_parent: np.ndarray) -> np.ndarray:
    return np.where(is_parent, MIN_Z_OF_PARENTS, MIN_Z_OF_OTHERS)


def _compute_deviations(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(rows.var(axis=1), 1e-9))


def _compute_z_statistics(rows: np.ndarray, deviations: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Return each row's correlation with `response`, times the square root of their length."""
    centred = response - response.mean()
    return rows @ centred / np.sqrt(deviations**2 * (centred @ centred) + 1e-12)
