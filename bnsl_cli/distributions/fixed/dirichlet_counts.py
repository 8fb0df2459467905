"""The contingency table of a family, and its posterior mean under the BDeu prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.distributions.base import CategoricalDistribution, Columns
from bnsl_cli.distributions.configurations import encode_configurations, find_key_indices
from bnsl_cli.distributions.probability import normalise

MAX_DENSE_CELLS_PER_ROW = 8
MIN_DENSE_CELLS = 1000
"""Up to this size, a family is counted in a complete table. Beyond it, sorting the rows is faster."""


@dataclass(frozen=True, eq=False)
class DirichletCounts(CategoricalDistribution):
    """Counts with a BDeu prior. Only observed configurations are stored, so memory is linear in the row count."""

    cardinalities: tuple[int, ...]
    """Each parent's number of states."""
    keys: np.ndarray
    """The sorted keys of the observed configurations."""
    configurations: np.ndarray
    """uint8[parent, observed configuration]"""
    counts: np.ndarray
    """int[observed configuration, state]"""
    equivalent_sample_size: float

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        keys = encode_configurations(parents, self.cardinalities, row_count)
        return self._posterior_means.take(find_key_indices(self.keys, keys), axis=0)

    @cached_property
    def padded_counts(self) -> np.ndarray:
        """`counts`, with a last row of zeros that stands for every unobserved configuration."""
        return np.vstack((self.counts, np.zeros(self.counts.shape[1])))

    @cached_property
    def _posterior_means(self) -> np.ndarray:
        cell_count = prod(self.cardinalities) * self.counts.shape[1]
        # A pseudo-count that underflows to 0 would leave an unobserved configuration at 0 / 0.
        pseudo_count = max(self.equivalent_sample_size * (1 / cell_count), 1e-300)
        return normalise(self.padded_counts + pseudo_count)


def count_family(
    data: Dataset, child: int, parents: Sequence[int], equivalent_sample_size: float = 1.0
) -> DirichletCounts:
    """Return the counts of the child's states in each observed configuration of `parents`."""
    child_codes, *parent_codes = select_family_codes(data, child, parents)
    row_count = len(child_codes)
    state_count = len(data.states[child])
    cardinalities = tuple(len(data.states[parent]) for parent in parents)
    if prod(cardinalities) * state_count <= MAX_DENSE_CELLS_PER_ROW * row_count + MIN_DENSE_CELLS:
        cells = encode_configurations((*parent_codes, child_codes), (*cardinalities, state_count), row_count)
        counts = np.bincount(cells, minlength=prod(cardinalities) * state_count).reshape(-1, state_count)
        keys = np.flatnonzero(counts.any(axis=1))
        counts = counts[keys]
        strides = np.cumprod((1, *cardinalities[::-1]))[-2::-1, None]
        configurations = (keys // strides % np.array(cardinalities, int)[:, None]).astype(np.uint8)
    else:
        row_keys = encode_configurations(parent_codes, cardinalities, row_count)
        keys, example_rows, key_indices = np.unique(row_keys, return_index=True, return_inverse=True)
        counts = np.bincount(key_indices * state_count + child_codes, minlength=len(keys) * state_count)
        counts = counts.reshape(len(keys), state_count)
        configurations = np.array([codes[example_rows] for codes in parent_codes], np.uint8)
    return DirichletCounts(cardinalities, keys, configurations, counts, equivalent_sample_size)


def select_family_codes(data: Dataset, child: int, parents: Sequence[int]) -> np.ndarray:
    """Return the codes of the child and then its parents, in the child's observational rows that have them all."""
    codes = data.codes[[child, *parents]][:, data.get_observational_rows(child)]
    return codes[:, (codes != MISSING).all(axis=0)] if data.has_missing else codes
