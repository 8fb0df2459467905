"""A nonparametric test: the generalised covariance measure (Shah and Peters 2020) of several features of each variable.

Both variables are regressed on a polynomial of the conditioning set. Under independence, every product of a residual
feature of one and a residual feature of the other has mean zero. The statistic tests those means together. It
estimates their covariance from the rows, so the noise may be heteroscedastic.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.independence.discrete import compare_with_critical_value
from bnsl_cli.independence.interface import Tester, make_tester, prepare_test, run_prepared_test
from bnsl_cli.independence.mixed import IS_CATEGORICAL_INDEX, MixedTest, compute_test_costs, make_mixed_test
from bnsl_cli.independence.polynomial_basis import (
    PolynomialBasis,
    build_basis,
    make_polynomial_basis,
    subtract_projection,
)
from bnsl_cli.jit import implements, inline_kernel, int64, kernel
from bnsl_cli.stats.projection import Projection, add_regressor, make_projection, project_response
from bnsl_cli.stats.single_precision import compute_float64_dot

RESIDUAL_POWER_COUNT = 3
"""The number of features of a continuous variable."""
MAX_PRODUCT_COUNT = 48
MIN_ROWS_PER_PRODUCT = 5
TERMS_PER_ROOT_ROW_COUNT = 2.5
MAX_TERM_COUNT = 130
RELATIVE_TEST_COST = 200
"""The approximate time of a test, as a multiple of that of one pass over the rows."""

# Indices into GcmTest.state.
TERM_COUNT_INDEX, TARGET_WIDTH_INDEX, HAS_TARGET_FEATURES_INDEX = range(3)


class GcmTest(NamedTuple):
    fallback: MixedTest
    """The test among categorical variables, and where the rows are too few for the terms or the products."""
    basis: PolynomialBasis
    target_features: np.ndarray
    """float[feature, row]"""
    tested_features: np.ndarray
    """float[feature, row]"""
    products: np.ndarray
    """float[product, row]"""
    product_gram: np.ndarray
    """float[product + 1, product + 1]. The last row holds the sum of each product."""
    product_projection: Projection
    state: np.ndarray


def make_gcm_tester(
    data: Dataset, significance: float = 0.01, rows_per_df: float = 0.0, df: str = "observed"
) -> Tester:
    """Return a tester with the costs of `mixed-lr`. It draws no random numbers."""
    fallback = make_mixed_test(data, significance, df)
    max_terms = min(int(TERMS_PER_ROOT_ROW_COUNT * math.sqrt(data.row_count)), MAX_TERM_COUNT)
    max_products = min(data.row_count // MIN_ROWS_PER_PRODUCT, MAX_PRODUCT_COUNT)
    test = GcmTest(
        fallback=fallback,
        basis=make_polynomial_basis(
            _encode_variables(data), fallback.feature_starts, fallback.is_continuous, max_terms
        ),
        target_features=np.empty((max_products, data.row_count)),
        tested_features=np.empty((max_products, data.row_count)),
        products=np.empty((max_products, data.row_count)),
        product_gram=np.empty((max_products + 1, max_products + 1)),
        product_projection=make_projection(max_products),
        state=np.zeros(3, np.int64),
    )
    return make_tester(test, *compute_test_costs(data, rows_per_df))


def _encode_variables(data: Dataset) -> np.ndarray:
    """Return float[column, row]: normal scores of the mid-ranks, or indicators of all observed states but the first."""
    blocks = []
    for name, column in zip(data.names, data.columns, strict=True):
        _, indices, counts = np.unique(column, return_inverse=True, return_counts=True)
        if name in data.continuous_values:
            blocks.append(ndtri((counts.cumsum() - counts / 2) / data.row_count)[indices])
        else:
            blocks.append(indices == np.arange(1, len(counts))[:, None])
    return np.vstack(blocks, dtype=float)


@implements(prepare_test, GcmTest)
def _prepare_test(test: GcmTest, y: int, given: np.ndarray, given_count: int) -> None:
    prepare_test(test.fallback, y, given, given_count)
    term_count = build_basis(test.basis, given, given_count)
    width = _count_features(test, y)
    test.state[TERM_COUNT_INDEX] = term_count
    test.state[TARGET_WIDTH_INDEX] = width
    test.state[HAS_TARGET_FEATURES_INDEX] = term_count > 0 and 0 < width <= len(test.products)
    if test.state[HAS_TARGET_FEATURES_INDEX]:
        _fill_residual_features(test.basis, term_count, y, test.target_features)


@implements(run_prepared_test, GcmTest)
def _run_test(test: GcmTest, x: int) -> float:
    width = _count_features(test, x)
    is_categorical = test.fallback.state[IS_CATEGORICAL_INDEX] and not test.basis.is_continuous[x]
    has_enough_rows = width * test.state[TARGET_WIDTH_INDEX] <= len(test.products)
    if is_categorical or not has_enough_rows or not test.state[HAS_TARGET_FEATURES_INDEX]:
        return run_prepared_test(test.fallback, x)
    _fill_residual_features(test.basis, test.state[TERM_COUNT_INDEX], x, test.tested_features)
    statistic, df = _compute_statistic(test, width)
    return compare_with_critical_value(test.fallback.discrete, statistic, df)


@inline_kernel
def _count_features(test: GcmTest, variable: int) -> int:
    starts = test.basis.column_starts
    return (
        RESIDUAL_POWER_COUNT if test.basis.is_continuous[variable] else int64(starts[variable + 1] - starts[variable])
    )


@kernel
def _fill_residual_features(basis: PolynomialBasis, term_count: int, variable: int, features: np.ndarray) -> None:
    """Write the features of `variable` to `features`, each orthogonal to the first `term_count` terms of `basis`.

    A continuous variable's features are powers of its residual, which is first mapped into (-1, 1). Powers of the
    variable itself would depend on the conditioning set in ways that need many more terms.
    """
    row_count = features.shape[1]
    first_column = basis.column_starts[variable]
    for index in range(basis.column_starts[variable + 1] - first_column):
        for row in range(row_count):
            features[index, row] = basis.columns[first_column + index, row]
        subtract_projection(basis, term_count, features[index])
    if not basis.is_continuous[variable]:
        return
    variance = compute_float64_dot(features[0], features[0], row_count) / row_count
    for row in range(row_count):
        residual = features[0, row]
        features[0, row] = residual / math.sqrt(4 * variance + residual * residual) if variance > 0 else 0.0
        for index in range(1, RESIDUAL_POWER_COUNT):
            features[index, row] = features[index - 1, row] * features[0, row]
    for index in range(RESIDUAL_POWER_COUNT):
        subtract_projection(basis, term_count, features[index])


@kernel
def _compute_statistic(test: GcmTest, width: int) -> tuple[float, int]:
    """Return the χ² statistic of the `width` tested features against the target's, and its degrees of freedom.

    With P the matrix of products, it is 1'P (P'P)⁻¹ P'1, times the fraction of the rows that the regression leaves.
    """
    products = test.products
    gram = test.product_gram
    sums_index, row_count = products.shape
    statistic = 0.0
    df = 0
    for index in range(width * test.state[TARGET_WIDTH_INDEX]):
        tested_feature = test.tested_features[index % width]
        target_feature = test.target_features[index // width]
        product = products[index]
        for row in range(row_count):
            product[row] = tested_feature[row] * target_feature[row]
        gram[sums_index, index] = compute_float64_dot(tested_feature, target_feature, row_count)
        for other in range(index + 1):
            gram[index, other] = compute_float64_dot(product, products[other], row_count)
        add_regressor(test.product_projection, gram, index, index)
        statistic += project_response(test.product_projection, gram, index, sums_index, 0)
        df += test.product_projection.cholesky_factor[index, index] > 0
    return statistic * (1 - test.state[TERM_COUNT_INDEX] / row_count), df
