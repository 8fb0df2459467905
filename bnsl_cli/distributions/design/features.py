"""The features of every variable of a complete dataset, and their scatter matrices."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.design.bases import (
    FEATURE_DEVIATION,
    ContinuousBasis,
    FeatureBasis,
    build_continuous_basis,
    build_nominal_basis,
    build_ordinal_basis,
    compute_even_positions,
)
from bnsl_cli.stats.projection import ScatterMatrices, compute_scatter_matrices

MAX_TOTAL_FEATURES = 4000
"""The variables of a very wide dataset get fewer features each."""
MAX_SAMPLED_ROWS = 5000
"""A fit that needs a pass over the rows uses at most this many, and its log evidence is scaled up."""


@dataclass(frozen=True)
class CandidateTerms:
    """The interaction and variance terms that passed the screening, by feature index."""

    products: Mapping[tuple[int, int, int], float] = field(default_factory=dict)
    """For each (child, feature, feature), the z-statistic of its pair of variables."""
    variances: frozenset[tuple[int, int]] = frozenset()
    """Each (child, feature) whose feature may affect the child's variance."""


@dataclass(frozen=True, eq=False)
class Features:
    """The features of a dataset, numbered consecutively in blocks.

    Block v belongs to variable v. Each continuous variable with a point mass has a further block, for its levels.
    The candidate products of two features come last.
    """

    data: Dataset
    state_ranks: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The rank of each state, for the nominal variables whose order was inferred from the data."""
    candidates: CandidateTerms = field(default_factory=CandidateTerms)

    def with_candidates(self, candidates: CandidateTerms) -> "Features":
        """Return the features with other candidates, and with the cached properties that do not depend on those."""
        features = replace(self, candidates=candidates)
        stale_names = {"candidates"}
        if features.product_factors != self.product_factors:
            stale_names |= {"product_factors", "product_moments", "scatters", "sampled_features"}
        vars(features).update({name: value for name, value in vars(self).items() if name not in stale_names})
        return features

    def apply_to_imputation(self, data: Dataset) -> "Features":
        """Return the same features, evaluated on another imputation of the same table."""
        features = replace(self, data=data)
        vars(features)["bases"] = self.bases
        return features

    @cached_property
    def bases(self) -> list[FeatureBasis]:
        """The basis of each variable."""
        return [self._build_basis(variable) for variable in range(self.data.variable_count)]

    def _build_basis(self, variable: int) -> FeatureBasis:
        name = self.data.names[variable]
        max_feature_count = max(1, MAX_TOTAL_FEATURES // self.data.variable_count)
        if name in self.data.continuous_values:
            return build_continuous_basis(
                self.data.continuous_values[name], max_feature_count, name in self.data.persistent
            )
        counts = np.bincount(self.data.codes[variable], minlength=self.data.state_counts[variable])
        positions = compute_even_positions(len(counts))
        if variable in self.state_ranks:
            positions = positions[self.state_ranks[variable].argsort().argsort()]
        elif name in self.data.unordered:
            return build_nominal_basis(counts, max_feature_count)
        return build_ordinal_basis(counts, positions, max_feature_count)

    @cached_property
    def continuous_bases(self) -> dict[int, ContinuousBasis]:
        """The basis of each continuous variable, by its index."""
        return {variable: basis for variable, basis in enumerate(self.bases) if isinstance(basis, ContinuousBasis)}

    @cached_property
    def is_regressed(self) -> np.ndarray:
        """bool[variable]: whether it is modelled as a continuous response, and not by its states or levels."""
        return np.array([isinstance(basis, ContinuousBasis) and not basis.has_point_mass for basis in self.bases])

    @cached_property
    def has_raw_feature(self) -> np.ndarray:
        """bool[variable]: whether its last feature is its raw value, which then differs from its normal score."""
        return np.array(
            [
                isinstance(basis, ContinuousBasis) and basis.negentropy > 0 and basis.feature_count > 1
                for basis in self.bases
            ]
        )

    @cached_property
    def discretised_data(self) -> Dataset:
        """The data with each continuous variable as its levels, which are independent of the exported bins."""
        if not self.continuous_bases:
            return self.data
        codes = self.data.codes.copy()
        states = list(self.data.states)
        for variable in self.continuous_bases:
            codes[variable] = self.level_starts[variable].searchsorted(self.data.columns[variable], "right")
            states[variable] = tuple(map(str, range(codes[variable].max() + 1)))
        return replace(self.data, codes=codes, states=tuple(states), continuous_values={})

    @cached_property
    def level_starts(self) -> list[np.ndarray]:
        """For each variable, the minimum value of each state or level but the first."""
        starts = [np.arange(1, cardinality) for cardinality in self.data.state_counts]
        for variable, basis in self.continuous_bases.items():
            distinct_values = np.unique(self.data.columns[variable])
            is_start = np.diff(basis.compute_levels(distinct_values)) > 0
            starts[variable] = distinct_values[1:][is_start] if is_start.any() else distinct_values[1:2]
        return starts

    @cached_property
    def marginal_counts(self) -> list[np.ndarray]:
        """For each variable, the count of each state or level in its observational rows."""
        data = self.discretised_data
        return [
            np.bincount(
                data.codes[variable][data.get_observational_rows(variable)], minlength=data.state_counts[variable]
            )
            for variable in range(data.variable_count)
        ]

    @cached_property
    def blocks(self) -> list[tuple[FeatureBasis, np.ndarray]]:
        """The basis of each block, and the column at which it is evaluated."""
        blocks = list(zip(self.bases, self.data.columns, strict=True))
        for variable in self._point_mass_variables:
            levels = self.discretised_data.codes[variable]
            scores = self.continuous_bases[variable].compute_normal_scores(self.data.columns[variable])
            counts = np.bincount(levels)
            positions = np.bincount(levels, scores) / counts * FEATURE_DEVIATION
            blocks.append((build_ordinal_basis(counts, positions, max_feature_count=2), levels))
        return blocks

    @property
    def _point_mass_variables(self) -> list[int]:
        return [variable for variable, basis in self.continuous_bases.items() if basis.has_point_mass]

    @cached_property
    def response_blocks(self) -> np.ndarray:
        """For each variable, the block that holds its responses when it is the child."""
        block_indices = np.arange(self.data.variable_count)
        block_indices[self._point_mass_variables] = self.data.variable_count + np.arange(
            len(self._point_mass_variables)
        )
        return block_indices

    @cached_property
    def block_starts(self) -> np.ndarray:
        """The index of each block's first feature, followed by the total number of features."""
        return np.cumsum([0, *(basis.feature_count for basis, _ in self.blocks)])

    @cached_property
    def feature_variables(self) -> np.ndarray:
        """The variable of each feature in the first data.size blocks."""
        return np.arange(self.data.variable_count).repeat(np.diff(self.block_starts[: self.data.variable_count + 1]))

    @cached_property
    def product_factors(self) -> list[tuple[int, int]]:
        """The two features of each product. Product k is the feature block_starts[-1] + k."""
        return sorted({(first, second) for _, first, second in self.candidates.products})

    @cached_property
    def product_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each product, and the factor that scales it to FEATURE_DEVIATION."""
        products = self._multiply_factors(self._sampled_blocks)
        return products.mean(axis=1), FEATURE_DEVIATION / np.maximum(products.std(axis=1), 1e-6)

    @cached_property
    def scatters(self) -> ScatterMatrices:
        return compute_scatter_matrices(
            self.data, self.block_starts[-1] + len(self.product_factors), self._evaluate_features
        )

    @cached_property
    def association(self) -> np.ndarray:
        """float32[variable, variable]: the summed squared correlations of their features, minus the null mean."""
        starts = self.block_starts[: self.data.variable_count]
        end = self.block_starts[self.data.variable_count]
        scatter = self.scatters.matrices[0]
        inverse_diagonal = 1 / np.maximum(scatter.diagonal(), 1e-9)
        squared_correlations = scatter**2 * inverse_diagonal * inverse_diagonal[:, None]
        squared_correlations -= 1 / self.data.row_count
        by_variable_and_feature = np.add.reduceat(squared_correlations[:end, :end], starts)
        return np.add.reduceat(by_variable_and_feature, starts, axis=1).astype(np.float32)

    @cached_property
    def sampled_row_indices(self) -> np.ndarray:
        """All rows, or a fixed random subset of MAX_SAMPLED_ROWS."""
        if self.data.row_count <= MAX_SAMPLED_ROWS:
            return np.arange(self.data.row_count)
        return np.random.default_rng(0).choice(self.data.row_count, MAX_SAMPLED_ROWS, replace=False)

    @cached_property
    def sampled_features(self) -> np.ndarray:
        """float32[feature, sampled row]. It has no rows if every fit can use contingency tables."""
        is_needed = self.continuous_bases or self.data.row_count > MAX_SAMPLED_ROWS
        row_indices = self.sampled_row_indices if is_needed else np.arange(0)
        return self._evaluate_features(row_indices).astype(np.float32, order="C")

    def _evaluate_features(self, row_indices: np.ndarray) -> np.ndarray:
        """Return float[feature, row]."""
        is_sample = self.continuous_bases and np.array_equal(row_indices, self.sampled_row_indices)
        values = self._sampled_blocks if is_sample else self._evaluate_blocks(row_indices)
        if not self.product_factors:
            return values
        means, scales = self.product_moments
        return np.vstack((values, (self._multiply_factors(values) - means[:, None]) * scales[:, None]))

    @cached_property
    def _sampled_blocks(self) -> np.ndarray:
        return self._evaluate_blocks(self.sampled_row_indices)

    def _evaluate_blocks(self, row_indices: np.ndarray) -> np.ndarray:
        return np.vstack([basis.evaluate(column[row_indices]) for basis, column in self.blocks])

    def _multiply_factors(self, values: np.ndarray) -> np.ndarray:
        first, second = np.array(self.product_factors, int).reshape(-1, 2).T
        return values[first] * values[second]
