"""The interface of a conditional distribution. Sampling, inference, imputation and export depend only on it.

A column holds state indices for a categorical variable, and floats for a continuous one. `parents` is a sequence of
columns, each of shape (row_count,).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bnsl_cli.distributions.probability import compute_normal_cdf, invert_cdf, sample_states

Columns = Sequence[np.ndarray]
Cardinalities = Sequence[int | None]
"""Each variable's number of states, or None if it is continuous."""


class ConditionalDistribution(ABC):
    """The distribution of a child variable given its parents."""

    def sample(self, parents: Columns, row_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return one random value of the child for each row."""
        return self.transform_noise(rng.normal(size=row_count), parents)

    @abstractmethod
    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        """Return each row's value of the child, given its parents and one standard normal number."""

    @abstractmethod
    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        """Return log p(child_values | parents) for each row."""

    def sample_parameters(self, rng: np.random.Generator, count: int) -> Sequence["ConditionalDistribution"]:
        """Return `count` distributions whose parameters are drawn from their posterior, unless they are fixed."""
        return [self] * count

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        """Raise ValueError unless the parameters are valid for a family with these cardinalities.

        Only the distributions that model.json can store implement this.
        """
        raise NotImplementedError


class CategoricalDistribution(ConditionalDistribution):
    """The distribution of a categorical child, defined by the probabilities of its states."""

    @abstractmethod
    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        """Return P(state | parents), of shape (row_count, state_count)."""

    def sample(self, parents: Columns, row_count: int, rng: np.random.Generator) -> np.ndarray:
        return sample_states(self.compute_probabilities(parents, row_count), rng)

    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        return invert_cdf(self.compute_probabilities(parents, len(noise)), compute_normal_cdf(noise))

    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        probabilities = self.compute_probabilities(parents, len(child_values))
        with np.errstate(divide="ignore"):
            return np.log(probabilities[np.arange(len(child_values)), child_values])

    def sample_parameters(self, rng: np.random.Generator, count: int) -> Sequence["CategoricalDistribution"]:
        return [self] * count
