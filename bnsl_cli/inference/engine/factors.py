"""Products of discrete factors that do not underflow.

A factor is stored on the linear scale, where products are fast, while the range of its entries allows it, and otherwise
as logarithms. Each factor is scaled separately for each evidence row, since only ratios within a row matter.
"""

from dataclasses import dataclass
from functools import reduce
from math import log, prod

import numpy as np

ROW_AXIS = -1
"""The label of the axis of evidence rows, which comes last. The other labels are variable indices."""
MAX_LOG_RANGE = 600.0
"""The largest log ratio between positive entries that float64 holds with a safe margin."""
MAX_BROADCAST_CELLS = 1_000_000
MIN_OPTIMISED_CELLS = 10_000

Axes = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Factor:
    """An array over `axes`, whose largest entry in each evidence row is 1 unless the row is impossible."""

    values: np.ndarray
    axes: Axes
    log_range: float
    """An upper bound on minus the logarithm of the smallest positive entry."""
    is_logarithmic: bool = False
    log_scale: np.ndarray | float = 0.0
    """For each evidence row, the logarithm of the constant that `from_logarithms` divided the entries by."""

    @classmethod
    def from_logarithms(cls, logarithms: np.ndarray, axes: Axes) -> "Factor":
        """Return the scaled factor, on the linear scale unless its range exceeds MAX_LOG_RANGE."""
        maxima = np.maximum(_find_row_maxima(logarithms, axes), -1e300)
        scaled = logarithms - maxima
        log_range = -float(scaled.min())
        if log_range == np.inf:
            log_range = -float(scaled[np.isfinite(scaled)].min(initial=0))
        if log_range > MAX_LOG_RANGE:
            return cls(scaled, axes, log_range, is_logarithmic=True, log_scale=maxima)
        return cls(np.exp(scaled), axes, log_range, log_scale=maxima)

    def to_linear_scale(self) -> np.ndarray:
        return np.exp(self.values) if self.is_logarithmic else self.values

    def to_logarithms(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self.values if self.is_logarithmic else np.log(self.values)

    def compute_log_range(self) -> float:
        """Return the exact value that `log_range` bounds."""
        return self.log_range if self.is_logarithmic else -log(self.values[self.values > 0].min(initial=1))


def multiply_factors(factors: list[Factor], required_axes: set[int]) -> Factor:
    """Return the product of `factors`, summed over the axes that are not in `required_axes`."""
    lengths = {
        axis: length for factor in factors for axis, length in zip(factor.axes, factor.values.shape, strict=True)
    }
    all_axes = sorted(lengths, reverse=True)
    kept_axes = tuple(axis for axis in all_axes if axis in required_axes)
    summed_axes = [axis for axis in all_axes if axis not in required_axes]

    log_range = sum(factor.log_range for factor in factors)
    if log_range > MAX_LOG_RANGE:
        log_range = sum(factor.compute_log_range() for factor in factors)
    if log_range > MAX_LOG_RANGE:
        terms = [align_logarithms(factor, [*summed_axes, *kept_axes]) for factor in factors]
        return Factor.from_logarithms(_sum_leading_axes(terms, len(summed_axes)), kept_axes)

    operands = [part for factor in factors for part in (factor.values, list(map(all_axes.index, factor.axes)))]
    is_large = ROW_AXIS not in kept_axes and max(factor.values.size for factor in factors) > MIN_OPTIMISED_CELLS
    product = np.einsum(*operands, list(map(all_axes.index, kept_axes)), optimize=is_large)
    scaled = np.asarray(product / np.maximum(_find_row_maxima(product, kept_axes), 1e-300))
    return Factor(scaled, kept_axes, log_range + log(prod(lengths[axis] for axis in summed_axes)))


def _find_row_maxima(array: np.ndarray, axes: Axes) -> np.ndarray:
    """Return the maximum of `array` for each evidence row, or its overall maximum if `axes` lacks ROW_AXIS."""
    return array.reshape(-1, array.shape[-1]).max(axis=0) if ROW_AXIS in axes else array.max()


def align_logarithms(factor: Factor, axes: list[int]) -> np.ndarray:
    """Return the factor's logarithms over `axes`, with length 1 along those that it lacks."""
    transposed = factor.to_logarithms().transpose([factor.axes.index(axis) for axis in axes if axis in factor.axes])
    return np.expand_dims(transposed, [index for index, axis in enumerate(axes) if axis not in factor.axes])


def _sum_leading_axes(terms: list[np.ndarray], axis_count: int) -> np.ndarray:
    """Return the log-sum-exp of the broadcast sum of `terms` over its first `axis_count` axes."""
    terms = list(np.broadcast_arrays(*terms))
    if not axis_count or terms[0].size <= MAX_BROADCAST_CELLS:
        total = np.sum(terms, axis=0)
        return np.logaddexp.reduce(total.reshape(-1, *total.shape[axis_count:]), axis=0)
    slices = (_sum_leading_axes([term[state] for term in terms], axis_count - 1) for state in range(len(terms[0])))
    return reduce(np.logaddexp, slices)
