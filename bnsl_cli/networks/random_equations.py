"""Random structural equations. By default, continuous variables have variance 1, which hides the causal order."""

from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import zip_longest
from typing import Any

import numpy as np

from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.fixed.equations import (
    NOISE_SAMPLERS,
    PARENT_FUNCTIONS,
    LocationScaleEquation,
    ParentTerm,
    SoftmaxEquation,
)
from bnsl_cli.networks.network import TERTILE_STATES, Network
from bnsl_cli.networks.sampling import OUTPUT_TRANSFORMS

EFFECT_SIZE_RANGE = (0.3, 0.9)
"""The range of the standard deviation of a parent's effect, relative to that of the noise."""
FACTOR_SIZE_RANGE = (0.8, 1.3)
"""The same range for a factor of a product."""
LOADING_SIZE_RANGE = (0.6, 1.2)
"""The same range for a latent parent."""
CATEGORICAL_FRACTION = 0.4
LOGIT_EFFECT_SCALE = 1.7
"""The factor that makes an effect on a categorical variable about as strong as one on a continuous variable."""
CALIBRATION_ROW_COUNT = 2000
COMBINATIONS: dict[str, Any] = {"product": "product", "sign-flip": "product", "variance": "variance"}
"""The `LocationScaleEquation.combination` of each kind whose effects are not summed."""


def generate_equation_network(
    kind: str,
    names: tuple[str, ...],
    parents: tuple[tuple[int, ...], ...],
    cardinalities: list[int],
    rng: np.random.Generator,
    weight_range: tuple[float, float] | None = None,
) -> Network:
    """Return a network with the given `parents` and random structural equations of the given `kind`.

    `cardinalities` applies only to the variables that are chosen to be categorical, for "mixed" and "sign-flip".
    Any `names` beyond its length are latent factors, which are continuous and have stronger effects.
    Effects and variances are scaled on a sample of CALIBRATION_ROW_COUNT rows.
    With `weight_range`, the coefficients have those magnitudes, and only a "monotone" network is scaled.
    """
    variable_count = len(cardinalities)
    categorical_count = round(CATEGORICAL_FRACTION * variable_count) if kind in ("mixed", "sign-flip") else 0
    is_categorical = np.pad(rng.permutation(variable_count) < categorical_count, (0, len(names) - variable_count))
    combination = COMBINATIONS.get(kind, "sum")
    function_names = {"curved": list(PARENT_FUNCTIONS)[1:], "variance": ["saturating"]}.get(kind, ["line"])
    noise_names = list(NOISE_SAMPLERS)[1:] if kind == "non-gaussian" else ["normal"]
    if kind == "sign-flip":
        parents = tuple(_interleave_by_type(parent_set, is_categorical) for parent_set in parents)
    columns: dict[int, np.ndarray] = {}
    deviations: dict[int, float] = {}
    distributions: dict[int, ConditionalDistribution] = {}

    def draw_parent_term(parent: int, output_count: int) -> ParentTerm:
        """Return a random function of `parent`, scaled to a random effect size."""
        input_count = cardinalities[parent] if is_categorical[parent] else 1
        function_name = "" if is_categorical[parent] else str(rng.choice(function_names))
        term = ParentTerm(function_name, rng.normal(size=(input_count, output_count)))
        is_loading = parent >= variable_count
        if weight_range and not is_loading:
            return replace(term, weights=np.sign(term.weights) * rng.uniform(*weight_range) * deviations[parent])
        is_factor = combination == "product" and output_count == 1
        if output_count > 1:
            term = replace(term, weights=term.weights - term.weights.mean(axis=1, keepdims=True))
        elif is_factor and is_categorical[parent]:
            term = replace(term, weights=term.weights - term(columns[parent]).mean())
        deviation = np.sqrt(term(columns[parent]).var(axis=0).mean())
        effect_size = deviation * (2**0.5 / LOGIT_EFFECT_SCALE if output_count > 1 else 1)
        size_range = LOADING_SIZE_RANGE if is_loading else FACTOR_SIZE_RANGE if is_factor else EFFECT_SIZE_RANGE
        return replace(term, weights=term.weights * rng.uniform(*size_range) / max(effect_size, 1e-9))

    for child in TopologicalSorter(dict(enumerate(parents))).static_order():
        output_count = cardinalities[child] if is_categorical[child] else 1
        terms = tuple(draw_parent_term(parent, output_count) for parent in parents[child])
        parent_columns = [columns[parent] for parent in parents[child]]
        if is_categorical[child]:
            mean_logits = sum(term(column).mean(axis=0) for term, column in zip(terms, parent_columns, strict=True))
            distributions[child] = SoftmaxEquation(terms, rng.normal(0, 0.4, output_count) - mean_logits)
        else:
            equation = LocationScaleEquation(terms, str(rng.choice(noise_names)), combination=combination)
            unscaled = equation.sample(parent_columns, CALIBRATION_ROW_COUNT, rng)
            deviations[child] = 1.0 if weight_range and kind != "monotone" else float(unscaled.std())
            distributions[child] = replace(equation, offset=float(unscaled.mean()), scale=deviations[child])
        columns[child] = distributions[child].sample(parent_columns, CALIBRATION_ROW_COUNT, rng)
    states = tuple(
        tuple(f"s{index + 1}" for index in range(cardinalities[variable]))
        if is_categorical[variable]
        else TERTILE_STATES
        for variable in range(len(names))
    )
    return Network(
        names,
        states,
        parents,
        tuple(distributions[child] for child in range(len(names))),
        tuple(rng.choice(list(OUTPUT_TRANSFORMS), len(names)).tolist()) if kind == "monotone" else (),
    )


def _interleave_by_type(parents: tuple[int, ...], is_categorical: np.ndarray) -> tuple[int, ...]:
    """Return `parents` in an order that pairs each categorical one with a continuous one, as far as possible."""
    categorical = [parent for parent in parents if is_categorical[parent]]
    continuous = [parent for parent in parents if not is_categorical[parent]]
    return tuple(parent for pair in zip_longest(categorical, continuous) for parent in pair if parent is not None)
