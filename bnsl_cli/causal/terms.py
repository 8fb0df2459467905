"""The regression terms of the treatment and the covariates."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bnsl_cli.causal.ridge import TermBlock
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.design.bases import FEATURE_DEVIATION, build_continuous_basis
from bnsl_cli.reading.text.numbers import parse_numbers

MAX_CONTINUOUS_FEATURES = 6
MAX_INTERACTING_TERMS = 10
MAX_NONLINEAR_VARIABLES = 40


class VariableTerms(NamedTuple):
    """Both are float[row, term], and centred."""

    linear: np.ndarray
    nonlinear: np.ndarray


class CovariateTerms(NamedTuple):
    linear: np.ndarray
    """float[row, term]"""
    flexible: list[TermBlock]
    """The curves and products, which enter a regression only as far as its evidence supports them."""
    weak: np.ndarray
    """float[row, term]: the linear terms that enter only the outcome's regression."""
    row_weights: np.ndarray
    """They sum to the effective number of rows."""
    clusters: np.ndarray
    """int[row]: the index of each row's independent unit."""


def get_numeric_values(data: Dataset, variable: int) -> np.ndarray | None:
    """Return the numbers of a complete `variable`, even one that is read as categorical, or None for other states."""
    if data.names[variable] in data.continuous_values:
        return data.columns[variable]
    numbers, _ = parse_numbers(data.states[variable], ".")
    return numbers[data.codes[variable]] if np.isfinite(numbers).all() else None


def build_continuous_terms(training_values: np.ndarray, values: np.ndarray) -> VariableTerms:
    """Return the raw `values` and smooth functions of them, standardised as in `training_values`."""
    basis = build_continuous_basis(training_values, MAX_CONTINUOUS_FEATURES)
    features = basis.evaluate(values).T / FEATURE_DEVIATION
    linear_index = -1 if basis.negentropy > 0 else 0
    nonlinear = np.delete(features, linear_index, axis=1)
    return VariableTerms(features[:, [linear_index]], nonlinear / np.sqrt(1 + np.arange(nonlinear.shape[1])))


def build_covariate_terms(data: Dataset, covariates: Sequence[int], weak_covariates: Sequence[int]) -> CovariateTerms:
    """Return the terms of `covariates`. If they are many, only the first ones get curves and products."""
    terms = [_build_variable_terms(data, covariate) for covariate in covariates]
    linear, weak = (
        np.hstack([np.empty((data.row_count, 0)), *(variable.linear for variable in group)])
        for group in (terms, [_build_variable_terms(data, covariate) for covariate in weak_covariates])
    )
    curves = [TermBlock(variable.nonlinear) for variable in terms[:MAX_NONLINEAR_VARIABLES]]
    products = [first * second for first, second in combinations(linear.T[:MAX_INTERACTING_TERMS], 2)]
    interactions = [TermBlock((product - product.mean())[:, None]) for product in products]
    if data.design is None:
        return CovariateTerms(linear, curves + interactions, weak, np.ones(data.row_count), np.arange(data.row_count))
    row_weights = data.design.scaled_weights / data.design_effect
    return CovariateTerms(linear, curves + interactions, weak, row_weights, data.design.clusters)


def _build_variable_terms(data: Dataset, variable: int) -> VariableTerms:
    numbers = get_numeric_values(data, variable)
    if data.names[variable] in data.continuous_values and numbers is not None and np.ptp(numbers):
        return build_continuous_terms(numbers, numbers)
    states, counts = np.unique(data.codes[variable], return_counts=True)
    indicators = 2.0 * (data.codes[variable][:, None] == np.delete(states, counts.argmax()))
    indicators -= indicators.mean(axis=0)
    if numbers is None or len(states) <= 2:
        return VariableTerms(indicators, indicators[:, :0])
    return VariableTerms(((numbers - numbers.mean()) / numbers.std())[:, None], indicators)
