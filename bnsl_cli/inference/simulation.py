"""Sampling rows from a model, under observations and interventions."""

import math

import numpy as np

from bnsl_cli.data.dataset import Dataset, check_data_size
from bnsl_cli.inference.engine.joint_samples import draw_joint_samples
from bnsl_cli.inference.engine.virtual import NumericRange
from bnsl_cli.inference.ranges import compute_bin_levels, list_bin_knots
from bnsl_cli.inference.scenario import Scenario
from bnsl_cli.reading.schema import ColumnSchema

ESS_PER_INDEPENDENT_ROW = 4
"""A pool with this effective sample size for each resampled row gives few repeated rows."""
RANGE_DIGITS = 6
"""A learned variable is rounded to this many digits of the width of its range."""


def draw_columns(
    scenario: Scenario, row_count: int, rng: np.random.Generator, ess_per_row: float = 1
) -> tuple[list[np.ndarray], float]:
    """Return `row_count` codes or numbers for each variable, and the effective number of independent rows."""
    members = scenario.ensemble.members
    columns, ess = draw_joint_samples(members, scenario.values, scenario.intervened, row_count, rng, ess_per_row)
    if not columns:
        raise scenario.build_impossibility_error(is_exact=not members[0].continuous_variables)
    return columns[: scenario.variable_count], ess


def simulate_dataset(scenario: Scenario, row_count: int, rng: np.random.Generator) -> tuple[Dataset, list[str]]:
    """Return `row_count` rows with numbers for the continuous and the binned variables, and notes for the user."""
    check_data_size(scenario.variable_count, row_count)
    variables = scenario.ensemble.variables[: scenario.variable_count]
    columns, ess = draw_columns(scenario, row_count, rng, ESS_PER_INDEPENDENT_ROW)
    numbers = {}
    for index, variable in enumerate(variables):
        bounds = scenario.ranges.get(index, NumericRange())
        if variable.is_continuous:
            values = columns[index]
            numbers[variable.name] = (
                _round_values(variable, values, bounds) if np.isnan(scenario.values[index, 0]) else values
            )
            columns[index] = np.zeros(row_count, np.uint8)
        elif variable.bin_values and variable.value_range:
            numbers[variable.name] = _round_values(
                variable, _draw_within_bins(variable, columns[index], bounds, rng), bounds
            )
    names = tuple(variable.name for variable in variables)
    data = Dataset(np.array(columns), names, tuple(variable.states for variable in variables), None, numbers)
    if scenario.ensemble.latent_variables:
        data = data.take_columns([index for index, variable in enumerate(variables) if not variable.is_latent])
    if ess < row_count:
        return data, [
            *scenario.notes,
            f"The evidence is rare, so the rows are worth about {ess:,.0f} independent ones.",
        ]
    return data, scenario.notes


def _draw_within_bins(
    variable: ColumnSchema, codes: np.ndarray, bounds: NumericRange, rng: np.random.Generator
) -> np.ndarray:
    """Return a random number in `bounds` from each of the bins `codes`."""
    levels = rng.uniform(*np.sort(compute_bin_levels(variable, bounds))[codes].T)
    minima, medians, maxima = list_bin_knots(variable)[codes].T
    return medians + (2 * levels - 1) * np.where(levels < 0.5, medians - minima, maxima - medians)


def _round_values(variable: ColumnSchema, values: np.ndarray, bounds: NumericRange) -> np.ndarray:
    """Return `values` in `bounds`, rounded to RANGE_DIGITS if `variable` has a training range."""
    if variable.value_range and 0 < (width := variable.value_range[1] - variable.value_range[0]) < math.inf:
        rounded = values.round(RANGE_DIGITS - round(math.log10(width))) + 0.0
        values = np.where(bounds.contains(rounded), rounded, values)
    return values.clip(bounds.lower, bounds.upper)
