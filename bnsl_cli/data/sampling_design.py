"""How the rows of a dataset were sampled, where they are not independent and equally weighted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnsl_cli.data.lags import split_lagged_name

MIN_CLUSTER_COUNT = 10
"""Fewer groups cannot show the variance of an estimate, so their rows are split into blocks of time, or left single."""
MAX_BLOCKED_GROUP_COUNT = 20
BLOCK_LENGTH_EXPONENT = 0.4


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Each array has one entry for each row, or is None if the data lacks that structure."""

    groups: np.ndarray | None = None
    """The index of the row's patient, site or series."""
    steps: np.ndarray | None = None
    """The row's time, as a whole number of steps."""
    weights: np.ndarray | None = None
    """Positive sampling weights, on any scale."""
    lag_count: int = 0
    """If it is positive, the dataset has lagged copies of its variables, named as in `data.lags`."""
    calendar: tuple[str, ...] = ()
    """The variables that are functions of the time alone."""
    group_names: tuple[str, ...] = ()
    """The columns of `groups`. They are variables too if they have few values."""
    min_cluster_count: int = MIN_CLUSTER_COUNT
    persistent: frozenset[str] = frozenset()
    """The continuous variables that wander or grow. They enter models linearly, and may leave their training range."""

    def take_rows(self, row_indices: np.ndarray) -> "SamplingDesign":
        groups, steps, weights = (
            None if values is None else values[row_indices] for values in (self.groups, self.steps, self.weights)
        )
        return replace(self, groups=groups, steps=steps, weights=weights)

    def infer_steps(self) -> "SamplingDesign":
        """Return the design with each row's position in its group as its step, if many groups are listed in turn."""
        if self.steps is not None or self.groups is None or self.group_count < MIN_CLUSTER_COUNT:
            return self
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        positions = np.arange(self.row_count) - starts.repeat(np.diff(starts, append=self.row_count))
        return replace(self, steps=positions) if len(starts) == self.group_count else self

    def split_name(self, name: str) -> tuple[str, int]:
        """Return the user's column and the lag of the variable `name`."""
        return split_lagged_name(name) if self.lag_count else (name, 0)

    def is_past(self, name: str) -> bool:
        """Return whether `name` is a lagged or calendar variable of a dynamic network."""
        return bool(self.lag_count) and (name in self.calendar or self.split_name(name)[1] > 0)

    @cached_property
    def row_count(self) -> int:
        return next(len(values) for values in (self.groups, self.steps, self.weights) if values is not None)

    @cached_property
    def group_count(self) -> int:
        return 0 if self.groups is None else len(np.unique(self.groups))

    @cached_property
    def time_blocks(self) -> np.ndarray:
        """int[row]: runs of consecutive steps, long enough that the dependence between runs is negligible."""
        distinct_steps, ranks = np.unique(np.asarray(self.steps), return_inverse=True)
        return ranks // max(
            min(round(len(distinct_steps) ** BLOCK_LENGTH_EXPONENT), len(distinct_steps) // MIN_CLUSTER_COUNT), 1
        )

    @cached_property
    def has_group_clusters(self) -> bool:
        """Whether the groups are the independent units. Given its lags, a long series may be cut into blocks."""
        block_count = self.time_blocks.max() + 1 if self.lag_count else 0
        return self.group_count >= max(self.min_cluster_count, min(block_count + 1, MAX_BLOCKED_GROUP_COUNT))

    @cached_property
    def clusters(self) -> np.ndarray:
        """int[row]: the index of each row's independent unit."""
        if self.has_group_clusters:
            return np.unique(np.asarray(self.groups), return_inverse=True)[1]
        return np.arange(self.row_count) if self.steps is None else self.time_blocks

    @cached_property
    def scaled_weights(self) -> np.ndarray:
        """The weights, scaled to sum to Kish's effective sample size."""
        if self.weights is None:
            return np.ones(self.row_count)
        weights = self.weights / self.weights.max()
        return weights * weights.sum() / (weights @ weights)

    def draw_bootstrap_rows(self, rng: np.random.Generator) -> tuple[np.ndarray, "SamplingDesign"]:
        """Return the rows of clusters that are drawn with replacement, and their design."""
        members = np.split(self.clusters.argsort(kind="stable"), np.bincount(self.clusters).cumsum()[:-1])
        drawn = [members[index] for index in rng.integers(len(members), size=len(members))]
        row_indices = np.concatenate(drawn)
        design = self.take_rows(row_indices)
        if self.has_group_clusters:
            design = replace(design, groups=np.repeat(np.arange(len(drawn)), list(map(len, drawn))))
        return row_indices, design


def sum_by_cluster(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return the sums of values[row, ...] over the rows of each cluster that has any."""
    order = clusters.argsort(kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(clusters[order], prepend=clusters[order[0]] - 1)))


def subtract_group_means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return values[row, column] minus the weighted mean of each row's group."""
    totals = sum_by_cluster(np.column_stack((weights, values * weights[:, None])), groups)
    means = totals[:, 1:] / np.maximum(totals[:, :1], 1e-300)
    return values - means[np.unique(groups, return_inverse=True)[1]]
