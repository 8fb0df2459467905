"""Least squares from a Gram matrix, by a Cholesky factorisation that grows by one regressor at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError
from bnsl_cli.jit import inline_kernel, int64

COLLINEARITY_TOLERANCE = 1e-10
"""A regressor is ignored if the earlier ones leave at most this fraction of its sum of squares unexplained."""
MAX_GRAM_ELEMENTS = 300_000_000
CHUNK_ELEMENTS = 6_000_000


class Projection(NamedTuple):
    """An orthogonal projection on a list of regressors."""

    regressors: np.ndarray
    """int32[position]: each regressor's index in the Gram matrix."""
    cholesky_factor: np.ndarray
    """float[position, position]: lower triangular, with the reciprocals of the diagonal elements."""
    response_coordinates: np.ndarray
    """float[response slot, position]: each response's coordinates in the orthonormalised regressors."""


def make_projection(max_regressors: int, response_count: int = 1) -> Projection:
    return Projection(
        np.empty(max_regressors, np.int32),
        np.empty((max_regressors, max_regressors)),
        np.empty((response_count, max_regressors)),
    )


class ScatterMatrices(NamedTuple):
    """Centred sums of products: first over all rows, then over the observational rows of each intervention target."""

    matrices: np.ndarray
    """float[matrix, feature, feature]"""
    matrix_indices: np.ndarray
    """int[child]: the matrix to use for each child."""
    row_counts: np.ndarray
    """float[matrix]"""


def compute_scatter_matrices(
    data: Dataset, feature_count: int, compute_features: Callable[[np.ndarray], np.ndarray]
) -> ScatterMatrices:
    """Return the scatter matrices of `compute_features(row_indices)`, float[feature, row], approximately centred."""
    matrix_count = 1 + len(data.intervened)
    if matrix_count * feature_count**2 > MAX_GRAM_ELEMENTS:
        raise BnslError(
            f"Interventions on {len(data.intervened):,} variables are too many for {feature_count:,} features: "
            f"the scatter matrices would exceed {MAX_GRAM_ELEMENTS:,} elements."
        )
    row_groups = np.arange(data.row_count), *map(np.flatnonzero, data.intervened.values())
    matrices = np.zeros((matrix_count, feature_count, feature_count))
    feature_sums = np.zeros((matrix_count, feature_count))
    for index, row_indices in enumerate(row_groups):
        for chunk in np.array_split(row_indices, 1 + len(row_indices) * feature_count // CHUNK_ELEMENTS):
            features = compute_features(chunk)
            matrices[index] += features @ features.T
            feature_sums[index] += features.sum(axis=1)
    row_counts = np.array(list(map(len, row_groups)), float)
    # The totals over the observational rows are those over all rows minus those over the intervened rows.
    for totals in (matrices, feature_sums, row_counts):
        totals[1:] = totals[0] - totals[1:]
    row_counts = np.maximum(row_counts, 1)
    for matrix, sums, row_count in zip(matrices, feature_sums, row_counts, strict=True):
        matrix -= np.outer(sums, sums / row_count)
    matrix_indices = np.zeros(data.variable_count, np.int64)
    matrix_indices[[data.names.index(name) for name in data.intervened]] = np.arange(1, matrix_count)
    return ScatterMatrices(matrices, matrix_indices, row_counts)


@inline_kernel
def add_regressor(projection: Projection, gram: np.ndarray, position: int, regressor: int) -> float:
    """Put `regressor` at `position`, and return its residual sum of squares given the regressors before it."""
    regressors = projection.regressors
    factor = projection.cholesky_factor
    products = gram[regressor]
    factor_row = factor[position]
    residual = products[regressor]
    for k in range(position):
        partial_product = products[regressors[k]]
        for j in range(k):
            partial_product -= factor_row[j] * factor[k, j]
        factor_row[k] = partial_product * factor[k, k]
        residual -= factor_row[k] * factor_row[k]
    is_independent = residual > COLLINEARITY_TOLERANCE * products[regressor]
    regressors[position] = regressor
    factor_row[position] = 1 / math.sqrt(residual) if is_independent else 0.0
    return residual


@inline_kernel
def project_response(projection: Projection, gram: np.ndarray, position: int, response: int, slot: int) -> float:
    """Return the additional sum of squares of `response` that the regressor at `position` explains.

    The coordinate is stored in the response slot `slot`, which must hold those for all earlier positions.
    """
    coordinates = projection.response_coordinates[slot]
    factor_row = projection.cholesky_factor[position]
    partial_product = gram[response, int64(projection.regressors[position])]
    for k in range(position):
        partial_product -= factor_row[k] * coordinates[k]
    coordinates[position] = partial_product * factor_row[position]
    return coordinates[position] ** 2


@inline_kernel
def solve_coefficients(projection: Projection, regressor_count: int, slot: int, coefficients: np.ndarray) -> None:
    """Write the least-squares coefficients of the response in `slot` to `coefficients`, by back substitution."""
    for k in range(regressor_count - 1, -1, -1):
        remainder = projection.response_coordinates[slot, k]
        for j in range(k + 1, regressor_count):
            remainder -= projection.cholesky_factor[j, k] * coefficients[j]
        coefficients[k] = remainder * projection.cholesky_factor[k, k]
