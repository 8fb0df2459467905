"""Exploratory factor analysis, which gives structural EM its starting points."""

import numpy as np

from bnsl_cli.latent.gaussian import FamilyRegressions, LatentPosterior, fit_parameters

INITIAL_RELIABILITY = 0.7
MAX_ROTATION_STEPS = 50
PROMAX_POWER = 3
MAX_CONDITION_NUMBER = 1e3


def count_large_components(correlations: np.ndarray, row_count: float) -> int:
    """Return the number of eigenvalues above the largest that independent features give (Marchenko and Pastur 1967)."""
    return int((np.linalg.eigvalsh(correlations) > (1 + np.sqrt(len(correlations) / row_count)) ** 2).sum())


def extract_components(correlations: np.ndarray, component_count: int, features: np.ndarray) -> LatentPosterior:
    """Return latent variables that are the leading principal components of the indices `features`, plus noise."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations[np.ix_(features, features)])
    coefficients = np.zeros((component_count, len(correlations)))
    coefficients[:, features] = (eigenvectors * np.sqrt(INITIAL_RELIABILITY / eigenvalues)).T[::-1][:component_count]
    return LatentPosterior(correlations, coefficients, (1 - INITIAL_RELIABILITY) * np.eye(component_count))


def analyse_factors(
    posterior: LatentPosterior, feature_arcs: np.ndarray, is_child: np.ndarray, row_count: float
) -> LatentPosterior:
    """Refit `posterior` with every latent variable as a parent of the features `is_child`, and rotate the result.

    The DAG `feature_arcs` joins the features. The rotation is promax (Hendrickson and White 1964).
    """
    feature_count = len(is_child)
    arcs = np.pad(feature_arcs, (0, posterior.latent_count))
    arcs[feature_count:, :feature_count] = is_child
    posterior, _ = fit_parameters(posterior, arcs, row_count)
    correlations = posterior.expected_correlations
    residuals, _ = FamilyRegressions(arcs, np.flatnonzero(is_child)).solve_regressions(correlations)
    loadings = -residuals[:, feature_count:]
    rotated = _rotate_by_varimax(loadings @ np.linalg.cholesky(correlations[feature_count:, feature_count:]))
    transform = np.linalg.lstsq(loadings, rotated**PROMAX_POWER)[0]
    transform /= np.linalg.norm(transform, axis=0) + 1e-300
    if np.linalg.cond(transform) > MAX_CONDITION_NUMBER:
        return posterior
    return posterior.transform_latents(np.linalg.inv(transform))


def _rotate_by_varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the orthogonal rotation of loadings[feature, factor] whose squares vary most (Kaiser 1958)."""
    rotated = loadings
    objective = 0.0
    for _ in range(MAX_ROTATION_STEPS):
        left, singular_values, right = np.linalg.svd(loadings.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
        rotated = loadings @ left @ right
        if singular_values.sum() < objective * (1 + 1e-4):
            break
        objective = singular_values.sum()
    return rotated
