"""The distribution of a continuous child with a point mass, such as a cost that is mostly zero."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, CategoricalDistribution, Columns, ConditionalDistribution
from bnsl_cli.distributions.probability import compute_normal_cdf, invert_cdf
from bnsl_cli.distributions.serialisation import (
    MAX_FLOAT,
    StoredType,
    require_array,
    require_condition,
    require_increasing,
)


@dataclass(frozen=True, eq=False)
class DiscretisedDistribution(ConditionalDistribution):
    """A categorical distribution over the child's levels, and a uniform choice among the values of that level."""

    STORED_TYPE = StoredType(
        "discretised",
        {"level_distribution": "level_distribution", "level_starts": "level_starts", "level_values": "level_values"},
    )

    level_distribution: CategoricalDistribution
    level_starts: np.ndarray
    """The minimum value of each level but the first."""
    level_values: np.ndarray
    """float[level, quantile]: evenly spaced quantiles of the child within each level."""

    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        probabilities = self.level_distribution.compute_probabilities(parents, len(noise))
        uniforms = compute_normal_cdf(noise)
        levels = invert_cdf(probabilities, uniforms)
        selected = np.arange(len(noise)), levels
        fraction_of_level = 1 - (probabilities.cumsum(axis=1)[selected] - uniforms) / probabilities[selected]
        value_count = self.level_values.shape[1]
        value_indices = (fraction_of_level * value_count).clip(0, value_count - 1).astype(int)
        return self.level_values[levels, value_indices]

    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        """Return the log probability of each value's level. The density within a level does not depend on parents."""
        levels = self.level_starts.searchsorted(child_values, "right")
        return self.level_distribution.compute_log_density(levels, parents)

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        draws = self.level_distribution.sample_parameters(rng, count)
        return [replace(self, level_distribution=draw) for draw in draws]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(cardinality is None, "the variable is continuous")
        require_condition(isinstance(self.level_distribution, CategoricalDistribution), "the levels are categorical")
        require_increasing(self.level_starts, is_strict=False)
        require_array(self.level_values, (len(self.level_starts) + 1, None), MAX_FLOAT)
        require_condition(self.level_values.size, "each level has values")
        self.level_distribution.validate(parent_cardinalities, len(self.level_values))
