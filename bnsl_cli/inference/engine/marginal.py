"""The posterior marginal of a query's target, and its summary statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnsl_cli.inference.engine.pruning import PrunedNetwork
from bnsl_cli.inference.engine.sampling import WeightedSamples, count_cycled_states

NORMAL_POINT_COUNT = 2000
"""A closed-form normal distribution is represented by this many of its quantiles."""


@dataclass(frozen=True, eq=False)
class PosteriorMarginal:
    """The target's posterior distribution in each evidence row: state probabilities, or weighted samples."""

    weights: np.ndarray
    """float[row, state or sample], with NaN where the evidence is impossible."""
    values: np.ndarray | None
    """float[row, sample] for a continuous target, and None for a categorical one."""
    inverse_ess: np.ndarray
    """For each row, the reciprocal of the effective sample size, or 0 where inference was exact."""

    @classmethod
    def from_samples(cls, pruned: PrunedNetwork, samples: WeightedSamples) -> "PosteriorMarginal":
        """Return the marginal of `pruned.target` in `samples`."""
        values = samples.columns[pruned.target]
        if pruned.target in pruned.network.continuous_variables:
            return cls(samples.weights, values, samples.inverse_ess)
        state_count = len(pruned.network.states[pruned.target])
        if not count_cycled_states(pruned):
            rows = zip(values, samples.weights, strict=True)
            return cls(np.array([np.bincount(*row, state_count) for row in rows]), None, samples.inverse_ess)
        # The samples cycle through the target's states.
        by_state = samples.weights.reshape(len(values), -1, state_count)
        return cls(by_state.sum(axis=1), None, samples.inverse_ess)

    @classmethod
    def from_normal(cls, means: np.ndarray, deviations: np.ndarray) -> "PosteriorMarginal":
        """Return a normal distribution for each row, represented by NORMAL_POINT_COUNT equally weighted quantiles."""
        from scipy.special import ndtri

        z_scores = ndtri((np.arange(NORMAL_POINT_COUNT) + 0.5) / NORMAL_POINT_COUNT)
        values = means[:, None] + deviations[:, None] * z_scores
        return cls(np.where(np.isnan(values), np.nan, 1 / NORMAL_POINT_COUNT), values, np.zeros(len(means)))

    @classmethod
    def combine_rows(cls, parts: Sequence[tuple[np.ndarray, "PosteriorMarginal"]]) -> "PosteriorMarginal":
        """Combine parts that each give the indices of some evidence rows and their distributions."""
        shape = sum(len(rows) for rows, _ in parts), max(part.weights.shape[1] for _, part in parts)
        weights = np.zeros(shape)
        values = None if parts[0][1].values is None else np.empty(shape)
        inverse_ess = np.empty(shape[0])
        for rows, part in parts:
            width = part.weights.shape[1]
            weights[rows, :width] = part.weights
            inverse_ess[rows] = part.inverse_ess
            if values is not None and part.values is not None:
                values[rows, :width] = part.values
                values[rows, width:] = part.values[:, :1]
        return cls(weights, values, inverse_ess)

    @classmethod
    def from_mixture(cls, parts: Sequence["PosteriorMarginal"]) -> "PosteriorMarginal":
        """Return the equally weighted mixture of `parts`, which cover the same evidence rows."""
        inverse_ess = np.mean([part.inverse_ess for part in parts], axis=0) / len(parts)
        if parts[0].values is None:
            return cls(np.mean([part.weights for part in parts], axis=0), None, inverse_ess)
        weights = np.hstack([part.weights for part in parts]) / len(parts)
        return cls(weights, np.hstack([np.asarray(part.values) for part in parts]), inverse_ess)

    @property
    def expectations(self) -> np.ndarray:
        """The state probabilities as float[row, state], or the means of a continuous target as float[row, 1]."""
        return self.weights if self.values is None else (self.weights * self.values).sum(axis=1, keepdims=True)

    @property
    def standard_deviations(self) -> np.ndarray:
        """For each row, the standard deviation of a continuous target, or the maximum over the state indicators."""
        if self.values is None:
            return np.sqrt((self.weights * np.abs(1 - self.weights)).max(axis=1))
        return np.sqrt((self.weights * (self.values - self.expectations) ** 2).sum(axis=1))

    def compute_quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Return the quantiles of a continuous target at `levels`, linearly interpolated, as float[row, level]."""
        order = np.asarray(self.values).argsort(axis=1)
        values = np.take_along_axis(np.asarray(self.values), order, 1)
        weights = np.take_along_axis(self.weights, order, 1)
        midpoints = weights.cumsum(axis=1) - weights / 2
        rows = np.arange(len(values))
        quantiles = []
        for level in levels:
            upper = (midpoints[:, :-1] < level).sum(axis=1)
            lower = np.maximum(upper - 1, 0)
            gap = np.maximum(midpoints[rows, upper] - midpoints[rows, lower], 1e-300)
            fraction = np.minimum(level - midpoints[rows, lower], gap) / gap
            quantiles.append(values[rows, lower] + fraction * (values[rows, upper] - values[rows, lower]))
        return np.transpose(quantiles)
