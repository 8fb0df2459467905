"""Expectation-maximisation for a linear Gaussian network with latent variables.

The nodes are the observed features, followed by the latent variables. All have mean 0 and variance 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAX_EM_STEPS = 30
MIN_GAIN = 0.05
"""EM stops when a step gains fewer nats than this."""


@dataclass(frozen=True, eq=False)
class LatentPosterior:
    """The normal distribution of the latent variables given a row of features."""

    correlations: np.ndarray
    """float[feature, feature], of the data."""
    coefficients: np.ndarray
    """float[latent, feature]: the mean is this times the row."""
    covariance: np.ndarray
    """float[latent, latent]"""

    @classmethod
    def from_precision(cls, correlations: np.ndarray, precision_rows: np.ndarray) -> "LatentPosterior":
        """Return the posterior for the latent variables' rows of the nodes' precision matrix."""
        covariance = np.linalg.inv(precision_rows[:, len(correlations) :])
        coefficients = -covariance @ precision_rows[:, : len(correlations)]
        return cls(correlations, coefficients, covariance).transform_latents(np.eye(len(covariance)))

    @property
    def latent_count(self) -> int:
        return len(self.coefficients)

    @cached_property
    def expected_correlations(self) -> np.ndarray:
        """float[node, node]: the expected sufficient statistics."""
        cross = self.coefficients @ self.correlations
        return np.block([[self.correlations, cross.T], [cross, cross @ self.coefficients.T + self.covariance]])

    @property
    def partial_covariance(self) -> np.ndarray:
        """float[feature, feature], given the latent variables."""
        latent_rows = self.expected_correlations[len(self.correlations) :]
        cross, latent_correlations = np.hsplit(latent_rows, [len(self.correlations)])
        return self.correlations - cross.T @ np.linalg.solve(latent_correlations, cross)

    @property
    def information(self) -> float:
        """The entropy of independent standard normal latent variables minus that of the posterior, in nats per row."""
        return -float(np.linalg.slogdet(self.covariance)[1]) / 2

    def transform_latents(self, matrix: np.ndarray) -> "LatentPosterior":
        """Return the posterior of matrix[new latent, latent] times the latent variables, rescaled to variance 1."""
        coefficients, covariance = matrix @ self.coefficients, matrix @ self.covariance @ matrix.T
        deviations = np.sqrt(((coefficients @ self.correlations) * coefficients).sum(axis=1) + covariance.diagonal())
        return LatentPosterior(
            self.correlations, coefficients / deviations[:, None], covariance / np.outer(deviations, deviations)
        )

    def take_latents(self, indices: np.ndarray | list[int]) -> "LatentPosterior":
        return self.transform_latents(np.eye(self.latent_count)[indices])

    def append_latents(self, other: "LatentPosterior") -> "LatentPosterior":
        """Return the posterior that also has the latent variables of `other`, with independent errors."""
        covariance = np.pad(self.covariance, (0, other.latent_count))
        covariance[self.latent_count :, self.latent_count :] = other.covariance
        return LatentPosterior(self.correlations, np.vstack((self.coefficients, other.coefficients)), covariance)


class FamilyRegressions:
    """The least-squares regression of each of `children` on its parents in `arcs`, solved in one batch."""

    def __init__(self, arcs: np.ndarray, children: np.ndarray) -> None:
        self.children = children
        has_parent = arcs.T[children]
        width = max(int(has_parent.sum(axis=1).max(initial=0)), 1)
        self._parents = np.argsort(~has_parent, axis=1, kind="stable")[:, :width]
        self._is_used = np.take_along_axis(has_parent, self._parents, 1)
        self._is_pair_used = self._is_used[:, :, None] & self._is_used[:, None, :]

    def solve_regressions(self, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return float[child, node], the coefficients of each child's residual, and the residuals' variances."""
        parents = self._parents
        grams = np.where(
            self._is_pair_used, correlations[parents[:, :, None], parents[:, None, :]], np.eye(parents.shape[1])
        )
        covariances = correlations[self.children[:, None], parents] * self._is_used
        slopes = np.linalg.solve(grams, covariances[..., None])[..., 0]
        residuals = np.zeros((len(parents), len(correlations)))
        np.put_along_axis(residuals, parents, -slopes, 1)
        residuals[np.arange(len(parents)), self.children] = 1
        return residuals, np.maximum(1 - (slopes * covariances).sum(axis=1), 1e-12)


def fit_parameters(posterior: LatentPosterior, arcs: np.ndarray, row_count: float) -> tuple[LatentPosterior, float]:
    """Run EM on the DAG `arcs` from `posterior`. Return the last posterior, and the log-likelihood up to a constant."""
    feature_count = len(posterior.correlations)
    is_changing = arcs[feature_count:].any(axis=0) | (np.arange(len(arcs)) >= feature_count)
    _, fixed_variances = FamilyRegressions(arcs, np.flatnonzero(~is_changing)).solve_regressions(
        posterior.expected_correlations
    )
    regressions = FamilyRegressions(arcs, np.flatnonzero(is_changing))
    log_likelihood = -np.inf
    for _ in range(MAX_EM_STEPS if posterior.latent_count else 1):
        residuals, variances = regressions.solve_regressions(posterior.expected_correlations)
        previous, log_likelihood = log_likelihood, -row_count * (np.log(variances).sum() / 2 + posterior.information)
        precision_rows = (residuals[:, feature_count:].T / variances) @ residuals
        posterior = LatentPosterior.from_precision(posterior.correlations, precision_rows)
        if log_likelihood - previous < MIN_GAIN:
            break
    return posterior, float(log_likelihood - row_count * np.log(fixed_variances).sum() / 2)
