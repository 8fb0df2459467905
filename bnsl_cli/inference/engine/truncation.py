"""Drawing a continuous variable inside an observed range, so that a narrow or rare range wastes few samples."""

import numpy as np

from bnsl_cli.distributions.base import Columns, ConditionalDistribution
from bnsl_cli.inference.engine.pruning import PrunedNetwork
from bnsl_cli.inference.engine.virtual import NumericRange, RangeIndicator

MAX_NOISE = 32.0
ONE_SIDED_BISECTION_COUNT = 11
TWO_SIDED_BISECTION_COUNT = 19
"""A two-sided range may be narrow, so its bounds need a higher resolution."""


def find_observed_ranges(pruned: PrunedNetwork) -> dict[int, NumericRange]:
    """Return the range of each variable that has a RangeIndicator child which is 1 in all evidence rows."""
    return {
        pruned.network.parents[child][0]: distribution.bounds
        for child, distribution in enumerate(pruned.network.distributions)
        if isinstance(distribution, RangeIndicator) and (pruned.values[child] == 1).all()
    }


def transform_truncated_noise(
    distribution: ConditionalDistribution, noise: np.ndarray, parents: Columns, bounds: NumericRange
) -> tuple[np.ndarray, np.ndarray]:
    """Map standard normal `noise` to values near or in `bounds`, and return them with their log importance weights.

    `transform_noise` increases with the noise, so bisection finds an interval of noise that covers `bounds`. The noise
    is truncated to it, and the weight is its probability. The RangeIndicator rejects the few values outside `bounds`.
    """
    from scipy.special import ndtr, ndtri

    is_two_sided = np.isfinite((bounds.lower, bounds.upper)).all()

    def find_outer_noise(bound: float, sign: int) -> np.ndarray:
        """Return noise beyond which all values are below (`sign` = -1) or above (`sign` = 1) `bound`."""
        outer = np.full(len(noise), sign * MAX_NOISE)
        if np.isfinite(bound):
            for step in range(TWO_SIDED_BISECTION_COUNT if is_two_sided else ONE_SIDED_BISECTION_COUNT):
                middle = outer - sign * MAX_NOISE / 2**step
                outer = np.where(sign * distribution.transform_noise(middle, parents) > sign * bound, middle, outer)
        return outer

    lower, upper = find_outer_noise(bounds.lower, -1), find_outer_noise(bounds.upper, 1)
    # The normal CDF is precise only in the left tail, so an interval in the right tail is mirrored.
    signs = np.where(lower + upper > 0, -1, 1)
    start, end = ndtr(signs * lower), ndtr(signs * upper)
    truncated = (signs * ndtri(start + ndtr(noise) * (end - start))).clip(lower, upper)
    with np.errstate(divide="ignore"):
        return distribution.transform_noise(truncated, parents), np.log(np.abs(end - start))
