"""How far the true result may lie from one whose evidence or target was clipped to the training range."""

from dataclasses import replace

import numpy as np

from bnsl_cli.inference.engine.marginal import PosteriorMarginal
from bnsl_cli.inference.engine.posterior import compute_marginals
from bnsl_cli.inference.engine.pruning import Query
from bnsl_cli.inference.scenario import Scenario

SAMPLE_COUNT = 32_000
MAX_TREND_FACTOR = 1.5
"""A trend may continue beyond the range at up to this multiple of its slope inside."""
MAX_TREND_FRACTION = 0.5
"""The slope is measured over at most this fraction of the range."""
MIN_CLIPPED_MASS = 0.25
MIN_BOUNDARY_MASS = 0.02
"""A limit that holds this much of the target's marginal distribution is real, as for a top score."""
TARGET_RANGE_EXTENSION = 0.5


def estimate_clipping_error(
    scenario: Scenario, query: Query, mixture: PosteriorMarginal, notes: list[str]
) -> np.ndarray:
    """Return float[state or mean]: the largest plausible amount, with its sign, that clipping takes from the result."""
    return _extend_trends(scenario, query, mixture) + _extend_target(scenario, query, mixture, notes)


def _compute_mixture(scenario: Scenario, query: Query) -> PosteriorMarginal:
    marginals = compute_marginals(scenario.ensemble.members, query, SAMPLE_COUNT, np.random.default_rng(0))
    return PosteriorMarginal.from_mixture(marginals)


def _extend_trends(scenario: Scenario, query: Query, mixture: PosteriorMarginal) -> np.ndarray:
    error = np.zeros(mixture.expectations.shape[1])
    for index, excess in scenario.excesses.items():
        minimum, maximum = scenario.ensemble.variables[index].value_range
        step = np.sign(excess) * min(abs(excess), MAX_TREND_FRACTION * (maximum - minimum))
        inner_values = query.values.copy()
        inner_values[index] -= step
        inner = _compute_mixture(scenario, replace(query, values=inner_values))
        error += MAX_TREND_FACTOR * (mixture.expectations - inner.expectations)[0] * excess / (step or 1)
    return np.nan_to_num(error)


def _extend_target(scenario: Scenario, query: Query, mixture: PosteriorMarginal, notes: list[str]) -> float:
    """Return a fraction of the range if many samples of a continuous target are piled on a limit that is not real."""
    variable = scenario.ensemble.variables[query.target]
    if mixture.values is None or not variable.value_range:
        return 0.0
    minimum, maximum = variable.value_range
    for sign, side, end in ((1, "above", maximum), (-1, "below", minimum)):
        values, counts = np.unique(mixture.values[sign * mixture.values >= sign * end], return_counts=True)
        is_piled = np.isin(mixture.values, values[counts > 1])
        if end == 0 or (mass := float(mixture.weights[is_piled].sum())) < MIN_CLIPPED_MASS:
            continue
        prior = _compute_mixture(scenario, Query(query.target, np.full_like(query.values, np.nan)))
        if prior.weights[sign * np.asarray(prior.values) >= sign * end].sum() < MIN_BOUNDARY_MASS:
            notes.append(f"The data has no {variable.name} {side} {end:.10g}, and the true answer may lie beyond that.")
            extension = mass * TARGET_RANGE_EXTENSION * (maximum - minimum)
            return extension if sign > 0 else -min(extension, minimum if minimum > 0 else np.inf)
    return 0.0
