"""The closed-form posterior of a continuous target, where all unobserved variables are linear Gaussian."""

from typing import NamedTuple, cast

import numpy as np

from bnsl_cli.distributions.fixed.linear_gaussian import LinearGaussian
from bnsl_cli.inference.engine.pruning import PrunedNetwork

CONSISTENCY_TOLERANCE = 1e-6
"""Evidence on noiseless variables is impossible if the relative residual of their equations exceeds this."""
MIN_SINGULAR_VALUE = 1e-6
"""Noiseless evidence has no density, so it gets this standard deviation."""


class _LinearSystem(NamedTuple):
    """Each unobserved variable as offset + loadings @ z, and the evidence as equations @ z = residuals."""

    offsets: dict[int, np.ndarray]
    loadings: dict[int, np.ndarray]
    equations: np.ndarray
    """float[observed variable, noise term], with rows of unit length."""
    residuals: np.ndarray
    tolerances: np.ndarray
    norms: np.ndarray
    """The length that each equation was divided by."""


def find_gaussian_rows(pruned: PrunedNetwork) -> np.ndarray:
    """Return a mask of the evidence rows whose unobserved variables and their children are all linear Gaussian."""
    network = pruned.network
    is_linear = np.array([isinstance(distribution, LinearGaussian) for distribution in network.distributions])
    if not is_linear.any():
        return np.zeros(pruned.row_count, bool)
    has_unobserved_parent = network.graph.arcs.T.astype(np.float32) @ pruned.is_unobserved > 0
    return ~(pruned.is_unobserved | (pruned.has_factor & has_unobserved_parent))[~is_linear].any(axis=0)


def condition_gaussian(pruned: PrunedNetwork) -> tuple[np.ndarray, np.ndarray]:
    """Return the target's mean and standard deviation in each row, with a NaN mean where the evidence is impossible."""
    means = np.empty(pruned.row_count)
    deviations = np.empty(pruned.row_count)
    for rows in _group_rows(pruned):
        means[rows], deviations[rows] = _condition_group(pruned.select_rows(rows))
    return means, deviations


def compute_gaussian_log_evidence(pruned: PrunedNetwork) -> np.ndarray:
    """Return each row's joint log density of the observed continuous variables that have a factor."""
    log_densities = np.empty(pruned.row_count)
    for rows in _group_rows(pruned):
        system = _build_system(pruned.select_rows(rows))
        axes, scales, _ = np.linalg.svd(system.equations, full_matrices=False)
        scales = np.maximum(scales, MIN_SINGULAR_VALUE)
        noise = axes.T @ system.residuals / scales[:, None]
        log_densities[rows] = -(noise**2 + np.log(2 * np.pi)).sum(axis=0) / 2 - np.log(scales * system.norms).sum()
    return log_densities


def _group_rows(pruned: PrunedNetwork) -> list[np.ndarray]:
    """Return the indices of each group of rows with the same unobserved variables and categorical values."""
    is_categorical = np.ones(len(pruned.values), bool)
    is_categorical[pruned.network.continuous_variables] = False
    patterns = np.vstack(
        (pruned.is_unobserved, pruned.has_factor, np.nan_to_num(pruned.values[is_categorical]))
    ).astype(np.uint8)
    _, groups = np.unique(patterns.T.copy().view(f"V{len(patterns)}").ravel(), return_inverse=True)
    return np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])


def _build_system(pruned: PrunedNetwork) -> _LinearSystem:
    """Return the linear system of one group of rows.

    Each variable is an offset plus loadings times a vector z of standard normal noise. The evidence imposes A z = r, so
    z has the mean A⁺ r and varies only in the null space of A. Unlike a covariance matrix, A holds a precise or
    noiseless observation without loss of precision.
    """
    network = pruned.network
    children = [child for child in network.topological_order if pruned.has_factor[child, 0]]
    offsets: dict[int, np.ndarray] = {}
    loadings: dict[int, np.ndarray] = {}
    equations, residuals, tolerances, norms = [], [], [], []
    for index, child in enumerate(children):
        parents = network.parents[child]
        columns = [offsets[parent] if parent in offsets else pruned.get_column(parent) for parent in parents]
        if child not in network.continuous_variables:
            continue
        distribution = cast(LinearGaussian, network.distributions[child])
        slopes, deviation = distribution.get_equation([column[0] for column in columns])
        offset = distribution.transform_noise(np.zeros(pruned.row_count), columns)
        loading = np.zeros(len(children))
        loading[index] = deviation
        for parent, slope in zip(parents, slopes, strict=True):
            loading += slope * loadings.get(parent, 0)
        if pruned.is_unobserved[child, 0]:
            offsets[child] = offset
            loadings[child] = loading
        else:
            norm = np.linalg.norm(loading) or 1
            equations.append(loading / norm)
            residuals.append((pruned.values[child] - offset) / norm)
            tolerances.append(CONSISTENCY_TOLERANCE * (1 + np.abs(pruned.values[child]) / norm))
            norms.append(norm)
    return _LinearSystem(offsets, loadings, *map(np.array, (equations, residuals, tolerances, norms)))


def _condition_group(pruned: PrunedNetwork) -> tuple[np.ndarray, float]:
    """Return the target's means and deviation in one group of rows."""
    offsets, loadings, system, residuals, tolerances, _ = _build_system(pruned)
    target_loading = loadings[pruned.target]
    if not len(system):
        return offsets[pruned.target], float(np.linalg.norm(target_loading))
    inverse = np.linalg.pinv(system, 1e-12)
    noise_means = inverse @ residuals
    is_possible = (np.abs(system @ noise_means - residuals) <= tolerances).all(axis=0)
    target_deviation = float(np.linalg.norm(target_loading - target_loading @ inverse @ system))
    return np.where(is_possible, offsets[pruned.target] + target_loading @ noise_means, np.nan), target_deviation
