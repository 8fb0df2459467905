"""Least squares on the monomials of a conditioning set, up to the highest total degree that a limit on terms allows."""

from typing import NamedTuple

import numpy as np

from bnsl_cli.jit import kernel
from bnsl_cli.stats.projection import (
    COLLINEARITY_TOLERANCE,
    Projection,
    add_regressor,
    make_projection,
    project_response,
    solve_coefficients,
)
from bnsl_cli.stats.single_precision import compute_float64_dot

MAX_DEGREE = 9


class PolynomialBasis(NamedTuple):
    columns: np.ndarray
    """float[column, row]: one column for a continuous variable, and state indicators for a categorical one."""
    column_starts: np.ndarray
    """int[variable + 1]: the index of each variable's first column, and last the number of columns."""
    is_continuous: np.ndarray
    terms: np.ndarray
    """float[term, row]: the monomials, in ascending order of degree. The first is the constant."""
    next_positions: np.ndarray
    """int[term]: the first position in the conditioning set whose variable may multiply the term."""
    gram: np.ndarray
    """float[term + 1, term]: lower triangular. The last row holds the products with the response."""
    projection: Projection
    coefficients: np.ndarray


def make_polynomial_basis(
    columns: np.ndarray, column_starts: np.ndarray, is_continuous: np.ndarray, max_terms: int
) -> PolynomialBasis:
    terms = np.empty((max_terms, columns.shape[1]))
    terms[0] = 1
    return PolynomialBasis(
        columns=columns,
        column_starts=column_starts,
        is_continuous=is_continuous,
        terms=terms,
        next_positions=np.zeros(max_terms, np.int64),
        gram=np.empty((max_terms + 1, max_terms)),
        projection=make_projection(max_terms),
        coefficients=np.empty(max_terms),
    )


@kernel
def build_basis(basis: PolynomialBasis, given: np.ndarray, given_count: int) -> int:
    """Build the terms of given[:given_count], and return their number, or 0 if the linear terms exceed the limit.

    A degree is included whole or not at all, so the order of `given` has no effect on the span.
    """
    row_count = basis.terms.shape[1]
    start = 0
    term_count = 1
    for degree in range(1, MAX_DEGREE + 1):
        new_term_count = _append_next_degree(basis, given, given_count, start, term_count)
        if new_term_count < 0:
            if degree == 1:
                return 0
            break
        start, term_count = term_count, new_term_count
    for term in range(term_count):
        for other in range(term + 1):
            basis.gram[term, other] = compute_float64_dot(basis.terms[term], basis.terms[other], row_count)
        add_regressor(basis.projection, basis.gram, term, term)
    return term_count


@kernel
def _append_next_degree(basis: PolynomialBasis, given: np.ndarray, given_count: int, start: int, stop: int) -> int:
    """Append the products of terms[start:stop] with one more column. Return the term count, or -1 beyond the limit."""
    term_count = stop
    for parent in range(start, stop):
        for position in range(basis.next_positions[parent], given_count):
            variable = given[position]
            for column in range(basis.column_starts[variable], basis.column_starts[variable + 1]):
                if term_count == len(basis.terms):
                    return -1
                term, parent_term, factor = basis.terms[term_count], basis.terms[parent], basis.columns[column]
                for row in range(len(term)):
                    term[row] = parent_term[row] * factor[row]
                # A product of two indicators of one variable is zero, or one of them.
                basis.next_positions[term_count] = position if basis.is_continuous[variable] else position + 1
                term_count += 1
    return term_count


@kernel
def subtract_projection(basis: PolynomialBasis, term_count: int, response: np.ndarray) -> None:
    """Replace `response` by its residual on the first `term_count` terms, or by zeros if that is rounding error."""
    response_index, row_count = basis.terms.shape
    sum_of_squares = compute_float64_dot(response, response, row_count)
    for index in range(term_count):
        basis.gram[response_index, index] = compute_float64_dot(response, basis.terms[index], row_count)
        project_response(basis.projection, basis.gram, index, response_index, 0)
    solve_coefficients(basis.projection, term_count, 0, basis.coefficients)
    for index in range(term_count):
        term, coefficient = basis.terms[index], basis.coefficients[index]
        for row in range(row_count):
            response[row] -= coefficient * term[row]
    if compute_float64_dot(response, response, row_count) <= COLLINEARITY_TOLERANCE * sum_of_squares:
        for row in range(row_count):
            response[row] = 0.0
