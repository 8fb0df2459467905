"""Linear and logistic ridge regression, with a penalty for each block of terms that maximises the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

FREE_PENALTY = 1e-6
"""The penalty of a block that is not shrunk."""
SPARSITY = 0.5
"""Each block is charged this many degrees of freedom more than it uses, so that one without evidence vanishes."""
INITIAL_PENALTY = 5.0
MIN_LOGISTIC_PENALTY = 0.05
MAX_PENALTY = 1e10
ITERATION_COUNT = 15


class TermBlock(NamedTuple):
    """Terms whose coefficients share one prior variance."""

    values: np.ndarray
    """float[row, term], of a standard deviation near 1."""
    max_penalty: float = MAX_PENALTY


@dataclass(frozen=True, eq=False)
class RidgeFit:
    design: np.ndarray
    coefficients: np.ndarray
    penalties: np.ndarray
    """For each term, its prior precision times the noise variance."""
    inverse_precision: np.ndarray
    """The inverse of designᵀ design + diag(penalties), with the rows weighted."""

    @property
    def predictions(self) -> np.ndarray:
        """The linear predictor in each row."""
        return self.design @ self.coefficients


def fit_linear_ridge(blocks: Sequence[TermBlock], responses: np.ndarray, weights: np.ndarray) -> RidgeFit:
    design = np.hstack([block.values for block in blocks])
    gram = (design.T * weights) @ design
    moments = (weights * responses) @ design
    penalties = _make_initial_penalties(blocks)
    for _ in range(ITERATION_COUNT):
        inverse = np.linalg.inv(gram + np.diag(penalties))
        fit = RidgeFit(design, inverse @ moments, penalties, inverse)
        residual_df = max(len(design) - len(penalties) + penalties @ inverse.diagonal(), 1)
        penalties = _update_penalties(blocks, fit, weights @ (responses - fit.predictions) ** 2 / residual_df)
    return fit


def fit_logistic_ridge(blocks: Sequence[TermBlock], is_positive: np.ndarray, weights: np.ndarray) -> RidgeFit:
    """Alternate Newton steps with updates of the penalties."""
    design = np.hstack([block.values for block in blocks])
    penalties = _make_initial_penalties(blocks)
    coefficients = np.zeros(len(penalties))
    for _ in range(ITERATION_COUNT):
        penalties = np.maximum(penalties, MIN_LOGISTIC_PENALTY)
        probabilities = expit(design @ coefficients)
        inverse = np.linalg.inv(
            (design.T * (weights * probabilities * (1 - probabilities))) @ design + np.diag(penalties)
        )
        step = inverse @ ((weights * (is_positive - probabilities)) @ design - penalties * coefficients)
        coefficients = coefficients + step / max(np.abs(step).max() / 2, 1)
        fit = RidgeFit(design, coefficients, penalties, inverse)
        penalties = _update_penalties(blocks, fit, noise_variance=1)
    return fit


def _make_initial_penalties(blocks: Sequence[TermBlock]) -> np.ndarray:
    penalties = [min(block.max_penalty, INITIAL_PENALTY) for block in blocks]
    return np.repeat(penalties, [block.values.shape[1] for block in blocks])


def _update_penalties(blocks: Sequence[TermBlock], fit: RidgeFit, noise_variance: float) -> np.ndarray:
    """Apply MacKay's (1992) fixed-point update to each block."""
    block_indices = np.repeat(np.arange(len(blocks)), [block.values.shape[1] for block in blocks])
    used_df = np.bincount(block_indices, 1 - fit.penalties * fit.inverse_precision.diagonal(), len(blocks))
    squared_norms = np.bincount(block_indices, fit.coefficients**2, len(blocks))
    penalties = noise_variance * (used_df + SPARSITY) / (squared_norms + 1e-100)
    return penalties.clip(FREE_PENALTY, [block.max_penalty for block in blocks])[block_indices]
