"""The distribution of a categorical child as a conditional probability table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, CategoricalDistribution, Columns
from bnsl_cli.distributions.configurations import encode_configurations, find_key_indices
from bnsl_cli.distributions.probability import normalise
from bnsl_cli.distributions.serialisation import (
    StoredType,
    require_array,
    require_condition,
    require_increasing,
    require_probabilities,
)

ALL_STATES = np.arange(256)


@dataclass(frozen=True, eq=False)
class SparseTable(CategoricalDistribution):
    """A table with a row for each observed parent configuration, and a last row for all others."""

    STORED_TYPE = StoredType(
        "sparse_table",
        {
            "cardinalities": "cardinalities",
            "level_starts": "level_starts",
            "keys": "keys",
            "probabilities": "probabilities",
            "concentrations": "concentrations",
        },
    )

    cardinalities: tuple[int, ...]
    """Each parent's number of states, or of levels if it is continuous."""
    level_starts: tuple[np.ndarray, ...]
    """For each parent, the minimum value of each state or level but the first."""
    keys: np.ndarray
    """The sorted keys of the observed configurations."""
    probabilities: np.ndarray
    """float[table row, state]: the posterior means."""
    concentrations: np.ndarray
    """For each table row, the concentration of the Dirichlet distribution that approximates its posterior."""

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        levels = [_find_levels(starts, column) for starts, column in zip(self.level_starts, parents, strict=True)]
        keys = encode_configurations(levels, self.cardinalities, row_count)
        return self.probabilities.take(find_key_indices(self.keys, keys), axis=0)

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        shapes = self.probabilities * self.concentrations[:, None]
        # At a low concentration, all variates of a row can underflow to 0.
        gamma_variates = rng.standard_gamma(shapes, (count, *shapes.shape)) + 1e-12 * self.probabilities
        return [replace(self, probabilities=probabilities) for probabilities in normalise(gamma_variates)]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(cardinality, "the variable is categorical")
        for starts, level_count, _ in zip(self.level_starts, self.cardinalities, parent_cardinalities, strict=True):
            require_increasing(starts, is_strict=False)
            require_condition(type(level_count) is int and 0 < level_count <= len(starts) + 1, "each level has a start")
        require_condition(self.keys.dtype == np.int64, "keys are integers")
        require_increasing(self.keys)
        require_array(self.probabilities, (len(self.keys) + 1, cardinality))
        require_probabilities(self.probabilities)
        require_array(self.concentrations, (len(self.probabilities),))
        require_condition((self.concentrations > 0).all(), "concentrations are positive")


def _find_levels(level_starts: np.ndarray, column: np.ndarray) -> np.ndarray:
    if column.dtype == np.uint8 and len(column) > len(ALL_STATES):  # looking up states is faster than searching
        return level_starts.searchsorted(ALL_STATES, "right").astype(np.uint8).take(column)
    return level_starts.searchsorted(column, "right")
