"""The features through which a variable enters a regression: its linear features, and then nonlinear ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bnsl_cli.distributions.design.entropy import estimate_negentropy

FEATURE_DEVIATION = 0.5
"""The standard deviation of a continuous variable's features, which equals that of a balanced binary indicator."""
MAX_NONLINEAR_FEATURES = 7
ROWS_PER_NONLINEAR_FEATURE = 50
SATURATION_SCORE = 3.0
"""Nonlinear features are polynomials in tanh(normal score / this), which bounds the leverage of a single row."""
MAX_KNOTS = 500
MAX_POLYNOMIAL_CONTRASTS = 5
MAX_REGRESSION_STATES = 12
"""A categorical variable with more states has an incomplete basis, and is not the child of a logistic regression."""
MIN_POINT_MASS_FRACTION = 0.5
"""A continuous child with one value in this fraction of its rows is modelled by discrete levels."""
TERTILE_THRESHOLDS = np.array([-0.43, 0.43])
POINT_MASS_THRESHOLDS = np.arange(-2, 2.1, 0.5)
"""The normal scores that separate the levels of a continuous variable, without and with a point mass."""


@dataclass(frozen=True, eq=False)
class CategoricalBasis:
    """Contrasts between the states of a categorical variable."""

    values: np.ndarray
    """float[feature, state], centred and uncorrelated in the data."""
    linear_count: int
    """The number of features that always enter together: one if the states are ordered, and otherwise all."""

    @property
    def feature_count(self) -> int:
        return len(self.values)

    def evaluate(self, codes: np.ndarray) -> np.ndarray:
        """Return the features, of shape (feature_count, row_count)."""
        return self.values.take(codes, axis=1)


@dataclass(frozen=True, eq=False)
class ContinuousBasis:
    """The normal score, orthogonal polynomials in it, and last the raw value if that is not normally distributed."""

    knots: np.ndarray
    knot_scores: np.ndarray
    """The normal score at each knot."""
    negentropy: float
    has_point_mass: bool
    coefficients: np.ndarray
    """float[feature, term]: each feature as a linear combination of the rows of `compute_terms`."""
    linear_count: int = 1

    @property
    def feature_count(self) -> int:
        return len(self.coefficients)

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """Return the features, of shape (feature_count, row_count)."""
        return self.coefficients @ self.compute_terms(values)

    def compute_terms(self, values: np.ndarray) -> np.ndarray:
        """Return float[term, row]: 1, the normal score, powers of the saturated score, and the value in [0, 1]."""
        scores = self.compute_normal_scores(values)
        saturated = np.tanh(scores / SATURATION_SCORE)
        powers = np.cumprod([saturated] * (MAX_NONLINEAR_FEATURES + 1), axis=0)[1:]
        # Halved, so that the width of the range cannot overflow.
        minimum, maximum = self.knots[[0, -1]] / 2
        rescaled = ((values / 2).clip(minimum, maximum) - minimum) / (maximum - minimum or 1)
        return np.array([scores**0, scores, *powers, rescaled])

    def compute_normal_scores(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, self.knot_scores)

    def compute_levels(self, values: np.ndarray) -> np.ndarray:
        """Return the discrete level of each value, by which a table counts it."""
        thresholds = POINT_MASS_THRESHOLDS if self.has_point_mass else TERTILE_THRESHOLDS
        return np.digitize(self.compute_normal_scores(values), thresholds).astype(np.uint8)


FeatureBasis = CategoricalBasis | ContinuousBasis


def build_ordinal_basis(counts: np.ndarray, positions: np.ndarray, max_feature_count: int) -> CategoricalBasis:
    """Return the states' `positions` and polynomial contrasts in them, orthogonalised under the states' `counts`."""
    feature_count = max(1, min(int(np.count_nonzero(counts)) - 1, MAX_POLYNOMIAL_CONTRASTS, max_feature_count))
    powers = np.vander(positions - positions.mean(), feature_count + 1, increasing=True)
    contrasts = np.linalg.qr(powers)[0].T / 2**0.5
    terms = np.vstack((positions**0, positions, contrasts[2:]))
    coefficients, _ = _orthogonalise_terms(terms * np.sqrt(counts / counts.sum()))
    return CategoricalBasis((coefficients @ terms)[1:], linear_count=1)


def compute_even_positions(state_count: int) -> np.ndarray:
    """Return evenly spaced positions for ordered states, with a range of sqrt(state_count - 1)."""
    return np.arange(state_count) / max(state_count - 1, 1) ** 0.5


def build_nominal_basis(counts: np.ndarray, max_feature_count: int) -> CategoricalBasis:
    """Return the principal components of the states' indicators, which do not depend on the order of the states."""
    frequencies = counts / counts.sum()
    feature_count = max(1, min(int(np.count_nonzero(counts)) - 1, MAX_REGRESSION_STATES - 1, max_feature_count))
    _, eigenvectors = np.linalg.eigh(np.diag(frequencies) - np.outer(frequencies, frequencies))
    components = eigenvectors.T[::-1][:feature_count] / 2**0.5
    return CategoricalBasis(components - (components @ frequencies)[:, None], linear_count=feature_count)


def build_continuous_basis(values: np.ndarray, max_feature_count: int, is_linear: bool = False) -> ContinuousBasis:
    """Return a basis whose features have mean 0 and standard deviation FEATURE_DEVIATION in `values`.

    With `is_linear`, its only feature is the raw value.
    """
    max_feature_count = 1 if is_linear else max_feature_count
    row_count = len(values)
    distinct_values, counts = np.unique(values, return_counts=True)
    standardised = _standardise(distinct_values, counts)
    negentropy = 0.0 if is_linear else estimate_negentropy(standardised.repeat(counts))
    has_point_mass = not is_linear and bool(counts.max() >= MIN_POINT_MASS_FRACTION * row_count)
    scores = _compute_tied_normal_scores(counts) if negentropy or has_point_mass else standardised
    knot_indices = scores.searchsorted(np.linspace(scores[0], scores[-1], MAX_KNOTS))
    knot_indices = np.union1d(knot_indices, np.maximum(knot_indices - 1, 0))
    basis = ContinuousBasis(
        distinct_values[knot_indices], scores[knot_indices], negentropy, has_point_mass, coefficients=np.empty(0)
    )

    weighted_terms = basis.compute_terms(distinct_values) * np.sqrt(counts / row_count)
    has_raw_feature = negentropy > 0 and max_feature_count > 1
    nonlinear_count = min(MAX_NONLINEAR_FEATURES, 1 + row_count // ROWS_PER_NONLINEAR_FEATURE)
    term_count = min(2 + nonlinear_count, max_feature_count + 1 - has_raw_feature, max(len(distinct_values), 2))
    coefficients, norms = _orthogonalise_terms(weighted_terms, np.arange(term_count))
    feature_coefficients = [coefficients[1:] / norms[1:, None]]
    if has_raw_feature:
        coefficients, norms = _orthogonalise_terms(weighted_terms, np.array([0, -1]))
        feature_coefficients.append(coefficients[1:] / norms[1])
    return replace(basis, coefficients=FEATURE_DEVIATION * np.vstack(feature_coefficients))


def _standardise(distinct_values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the z-scores of `distinct_values`, which occur `counts` times."""
    scores = distinct_values / (np.abs(distinct_values).max() or 1)  # so that the squares cannot overflow
    scores -= scores @ counts / counts.sum()
    scores /= np.sqrt(scores**2 @ counts / counts.sum()) or 1
    return scores


def _compute_tied_normal_scores(counts: np.ndarray) -> np.ndarray:
    """Return, for each run of `counts` tied values, the mean of the standard normal over the run's quantiles."""
    cumulative = np.append(0, counts.cumsum()) / counts.sum()
    unscaled_densities = np.exp(-(ndtri(cumulative) ** 2) / 2)
    return -np.diff(unscaled_densities) / np.diff(cumulative) / np.sqrt(2 * np.pi)


def _orthogonalise_terms(
    terms: np.ndarray, selected: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Apply Gram-Schmidt to terms[selected]. Return the results as float[result, term] coefficients, and norms."""
    coefficients = np.eye(len(terms))[selected]
    norms = []
    for index in range(len(coefficients)):
        residual = coefficients[index] @ terms
        norm = max(float(np.linalg.norm(residual)), 1e-9)
        inner_products = coefficients[index + 1 :] @ (terms @ residual)
        coefficients[index + 1 :] -= np.outer(inner_products, coefficients[index]) / norm**2
        norms.append(norm)
    return coefficients, np.array(norms)
