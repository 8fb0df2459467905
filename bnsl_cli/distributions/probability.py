"""Operations on arrays of probabilities."""

import numpy as np


def normalise(weights: np.ndarray) -> np.ndarray:
    """Return `weights`, scaled to sum to 1 along the last axis."""
    return weights / weights.sum(axis=-1, keepdims=True)


def normalise_log_weights(log_weights: np.ndarray) -> np.ndarray:
    """Return exp(log_weights), scaled to sum to 1 along the last axis."""
    return normalise(np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)))


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the row-wise softmax of `logits`, of shape (row_count, state_count).

    It reduces over the transpose, which is faster than `normalise_log_weights` for many rows and few states.
    """
    weights = logits.T.copy()
    weights -= weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights.T


def sample_states(weights: np.ndarray, rng: np.random.Generator, row_indices: np.ndarray | None = None) -> np.ndarray:
    """Return a random state for each row of weights[row, state], or for each of `row_indices`."""
    sample_count = len(weights if row_indices is None else row_indices)
    return invert_cdf(weights, rng.random(sample_count), row_indices)


def invert_cdf(weights: np.ndarray, quantile_levels: np.ndarray, row_indices: np.ndarray | None = None) -> np.ndarray:
    """Return the state at each quantile level in [0, 1), under each row of weights[row, state] or of `row_indices`."""
    cumulative = weights.cumsum(axis=1)
    # The CDF is exactly 1 from the last possible state on, so that rounding never selects an impossible state.
    cumulative /= cumulative[:, -1:]
    states = np.zeros(len(quantile_levels), np.uint8)
    for boundary in cumulative.T[:-1]:
        states += quantile_levels >= (boundary if row_indices is None else boundary[row_indices])
    return states


def compute_normal_cdf(noise: np.ndarray) -> np.ndarray:
    """Return the standard normal CDF of `noise`, clipped to below 1."""
    from scipy.special import ndtr

    return np.minimum(ndtr(noise), 1 - 2**-53)


def sample_stratified_normal(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """Return float[count, dimension]: a Latin hypercube sample of the standard normal distribution."""
    from scipy.special import ndtri

    strata = rng.permuted(np.broadcast_to(np.arange(count), (dimension, count)), axis=1).T
    return ndtri((strata + rng.uniform(1e-9, 1 - 1e-9, strata.shape)) / count)
