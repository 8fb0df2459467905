"""The linear features that stand for a table's variables in the search for latent variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnsl_cli.core.knowledge import INNATE_NAME_PATTERN, Constraints
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.redundancy import find_redundant_column_groups
from bnsl_cli.distributions.design.bases import FeatureBasis
from bnsl_cli.distributions.design.state_orders import build_features
from bnsl_cli.latent.gaussian import LatentPosterior

MAX_SAMPLED_ROWS = 10_000
MAX_EFFECTIVE_ROWS = 2000
"""No linear model fits a real table exactly, so with more rows every small misfit would earn a latent variable."""
RIDGE = 1e-4
MIN_DEVIATION = 1e-6


@dataclass(frozen=True, eq=False)
class LinearFeatures:
    """A normal score for each continuous variable, a rank for each ordinal one, and contrasts for each nominal one."""

    sample: Dataset
    """Equally weighted rows without missing values."""
    bases: list[FeatureBasis]
    variable_constraints: Constraints

    @classmethod
    def from_dataset(cls, data: Dataset, constraints: Constraints, rng: np.random.Generator) -> "LinearFeatures":
        sample = sample_rows(data.resample_by_weights(), MAX_SAMPLED_ROWS, rng)
        return cls(sample, build_features(sample).bases, constraints)

    @cached_property
    def variables(self) -> np.ndarray:
        """The variable of each feature."""
        return np.arange(len(self.bases)).repeat([basis.linear_count for basis in self.bases])

    @property
    def count(self) -> int:
        return len(self.variables)

    @cached_property
    def row_count(self) -> float:
        """The number of independent rows that the correlations count for."""
        return float(np.clip(self.sample.row_count / self.sample.design_effect, 2, MAX_EFFECTIVE_ROWS))

    @cached_property
    def correlations(self) -> np.ndarray:
        values = self._standardise_features(self.sample)
        correlations = values @ values.T / self.sample.row_count / (1 + RIDGE)
        np.fill_diagonal(correlations, 1)
        return correlations

    @cached_property
    def constraints(self) -> Constraints:
        """The constraints between the features. Those of one variable are uncorrelated, and need no arcs."""
        constraints = self.variable_constraints.take_columns(self.variables.tolist())
        return Constraints(constraints.allowed, constraints.required, constraints.tiers, self.count - 1)

    @cached_property
    def is_exogenous(self) -> np.ndarray:
        """bool[feature]: whether no latent variable may cause it, by the user's knowledge or by its name."""
        is_innate = [bool(INNATE_NAME_PATTERN.fullmatch(name)) for name in self.sample.names]
        return (np.array(is_innate) | ~self.variable_constraints.allowed.any(axis=0))[self.variables]

    def merge_features(self, values: np.ndarray) -> np.ndarray:
        """Return the maximum of values[..., feature] over the features of each variable."""
        return np.maximum.reduceat(values, np.flatnonzero(np.diff(self.variables, prepend=-1)), axis=-1)

    def impute_latents(self, posterior: LatentPosterior, data: Dataset, seed: int) -> np.ndarray:
        """Return float[latent, row]: a draw from `posterior` for each row of the complete `data`.

        Given enough rows, the noise is exactly uncorrelated with the features, and has exactly its covariance. One
        draw then has the expected sufficient statistics, which a random one has only on average.
        """
        values = self._standardise_features(data)
        noise = np.random.default_rng(seed).normal(size=(posterior.latent_count, data.row_count))
        if data.row_count > 2 * (self.count + posterior.latent_count):
            design = np.vstack((values, np.ones(data.row_count)))
            noise -= np.linalg.lstsq(design @ design.T, design @ noise.T)[0].T @ design
            noise = np.linalg.solve(np.linalg.cholesky(noise @ noise.T / data.row_count), noise)
        return posterior.coefficients @ values + np.linalg.cholesky(posterior.covariance) @ noise

    def _evaluate_bases(self, data: Dataset) -> np.ndarray:
        blocks = zip(self.bases, data.columns, strict=True)
        return np.vstack([basis.evaluate(column)[: basis.linear_count] for basis, column in blocks])

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and deviations. The latter are infinite for a constant, and for a copy of another column."""
        values = self._evaluate_bases(self.sample)
        copies = [name for group in find_redundant_column_groups(self.sample) for name in group[1:]]
        values[np.isin(self.sample.names, copies)[self.variables]] = 0
        deviations = values.std(axis=1, keepdims=True)
        return values.mean(axis=1, keepdims=True), np.where(deviations > MIN_DEVIATION, deviations, np.inf)

    def _standardise_features(self, data: Dataset) -> np.ndarray:
        means, deviations = self._moments
        return (self._evaluate_bases(data) - means) / deviations


def sample_rows(data: Dataset, max_row_count: int, rng: np.random.Generator) -> Dataset:
    """Return `data`, or `max_row_count` of its rows if it has more."""
    if data.row_count <= max_row_count:
        return data
    return data.take_rows(np.sort(rng.choice(data.row_count, max_row_count, replace=False)))
