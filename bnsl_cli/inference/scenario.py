"""The observations and interventions of a query, encoded as one evidence row."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.errors import BnslError
from bnsl_cli.inference.conditions import Conditions, describe_condition, list_conditions, parse_condition
from bnsl_cli.inference.engine.virtual import NumericRange, RangeIndicator, append_variable, build_likelihood_table
from bnsl_cli.inference.ranges import compute_bin_fractions, parse_number
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.cells import format_cell
from bnsl_cli.reading.schema import ColumnSchema


@dataclass(frozen=True, eq=False)
class Scenario:
    """An ensemble with one evidence row. Each range, set or likelihood is an observed virtual variable."""

    ensemble: Ensemble
    """The model's variables, followed by the virtual ones."""
    values: np.ndarray
    """float[variable, 1], with NaN where a variable is unobserved."""
    intervened: frozenset[int]
    variable_count: int
    """The number of variables that are not virtual."""
    description: str
    ranges: dict[int, NumericRange] = field(default_factory=dict)
    """The range of each continuous or binned variable that has one. A binned variable's number is a range too."""
    notes: list[str] = field(default_factory=list)
    excesses: dict[int, float] = field(default_factory=dict)
    """For each value that was clipped to the training range, the requested number minus the one that is used."""

    @property
    def unobserved_variables(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.values[: self.variable_count, 0])).tolist()

    def append_variable(
        self, name: str, state_count: int, parents: tuple[int, ...], distribution: ConditionalDistribution, value: float
    ) -> "Scenario":
        """Return the scenario with one more virtual variable, which is observed unless `value` is NaN."""
        states = tuple(map(str, range(state_count)))
        ensemble = replace(
            self.ensemble,
            variables=(*self.ensemble.variables, ColumnSchema(name, states)),
            members=tuple(
                append_variable(member, name, states, parents, distribution) for member in self.ensemble.members
            ),
        )
        return replace(self, ensemble=ensemble, values=np.vstack((self.values, [value])))

    def build_impossibility_error(self, is_exact: bool) -> BnslError:
        reason = "impossible" if is_exact else "impossible, or too rare to be sampled,"
        return BnslError(f"The evidence {self.description} is {reason} in this network. Change or omit a value.")


def encode_scenario(ensemble: Ensemble, given: Conditions, do: Conditions, targets: Collection[int] = ()) -> Scenario:
    """Return the scenario for the observations `given` and the interventions `do`, which must not fix `targets`.

    Several ranges, sets or likelihoods for one variable all apply.
    """
    observations = list_conditions(ensemble, given, "given")
    conditions = [*observations, *list_conditions(ensemble, do, "do")]
    indices = [ensemble.get_variable_index(condition.name) for condition in conditions]
    notes: list[str] = []
    points: dict[int, tuple[float, Any]] = {}
    ranges: dict[int, NumericRange] = {}
    likelihoods: dict[int, np.ndarray] = {}
    for position, (index, condition) in enumerate(zip(indices, conditions, strict=True)):
        variable = ensemble.variables[index]
        parsed = parse_condition(ensemble, variable, condition.value, notes)
        if isinstance(parsed, float):
            if index in targets or indices.count(index) > 1:
                raise _build_repetition_error(variable)
            points[index] = parsed, condition.value
        elif position >= len(observations):
            raise BnslError(
                f"'do' sets a variable to one value, but {describe_condition(ensemble, condition)} is a range, a set "
                "or a likelihood. Specify one value, or use 'given' if it was observed."
            )
        elif isinstance(parsed, NumericRange):
            ranges[index] = parsed.intersect(ranges.get(index, parsed))
        else:
            likelihoods[index] = parsed / (parsed.max() or 1) * likelihoods.get(index, 1)

    description = ", ".join(describe_condition(ensemble, condition, "") for condition in conditions)
    for index, bounds in list(ranges.items()):
        variable = ensemble.variables[index]
        if bounds.lower > bounds.upper:
            raise BnslError(f"No value of '{variable.name}' satisfies {description}. Change or omit a bound.")
        if (number := _find_equivalent_number(variable, ensemble.members[0].distributions[index], bounds)) is not None:
            text = " and ".join(describe_condition(ensemble, conditions[at]) for at in _find_all(indices, index))
            if index in targets:
                raise BnslError(f"{text} is too narrow, or too far outside the data, for a target. Widen the range.")
            points[index] = float(variable.encode_number(number)), text
            del ranges[index]
        elif not variable.is_continuous:
            likelihoods[index] = compute_bin_fractions(variable, bounds, notes) * likelihoods.get(index, 1)

    values = _encode_points(ensemble, points, notes)
    intervened = frozenset(indices[len(observations) :])
    if intervened and ensemble.intervention_note:
        notes.append(ensemble.intervention_note)
    excesses = {index: value - values[index, 0] for index, (value, _) in points.items() if value != values[index, 0]}
    scenario = Scenario(ensemble, values, intervened, len(values), description, ranges, notes, excesses)
    return _append_virtual_evidence(scenario, likelihoods, points)


def _find_all(indices: list[int], index: int) -> list[int]:
    return [position for position, other in enumerate(indices) if other == index]


def _build_repetition_error(variable: ColumnSchema) -> BnslError:
    return BnslError(
        f"'{variable.name}' is specified twice. Give it one value, in only one of 'target', 'given' and 'do'."
    )


def _find_equivalent_number(
    variable: ColumnSchema, distribution: ConditionalDistribution, bounds: NumericRange
) -> float | None:
    """Return a number that stands for `bounds` if they cannot be sampled, or else None.

    That is so if they hold one number, lie beyond the training range, or fall between a discretised variable's values.
    """
    minimum, maximum = variable.value_range or (-np.inf, np.inf)
    if bounds.lower >= min(bounds.upper, maximum):
        return bounds.lower
    if bounds.upper <= minimum:
        return bounds.upper
    if isinstance(distribution, DiscretisedDistribution) and not bounds.contains(distribution.level_values).any():
        return max(bounds.lower, minimum) / 2 + min(bounds.upper, maximum) / 2
    return None


def _encode_points(ensemble: Ensemble, points: dict[int, tuple[float, Any]], notes: list[str]) -> np.ndarray:
    """Return the evidence row for (value, raw value) `points`, and note each that is clipped to the training range."""
    values = np.full((len(ensemble.names), 1), np.nan)
    for index, (value, raw_value) in points.items():
        variable = ensemble.variables[index]
        text = format_cell(raw_value)
        values[index] = value
        clipped = ensemble.clip_to_training_range(values)[index, 0]
        if clipped != value:
            side = "below" if value < clipped else "above"
            notes.append(
                f"The data has no {variable.name} {side} {clipped:.10g}, so the answer is for that, not for {text}."
            )
    return ensemble.clip_to_training_range(values)


def _append_virtual_evidence(
    scenario: Scenario, likelihoods: dict[int, np.ndarray], points: dict[int, tuple[float, Any]]
) -> Scenario:
    """Return `scenario` with an observed child for each range of a continuous variable, and each of `likelihoods`."""
    variables = scenario.ensemble.variables
    children: dict[int, ConditionalDistribution] = {
        index: RangeIndicator(bounds) for index, bounds in scenario.ranges.items() if variables[index].is_continuous
    }
    for index, likelihood in likelihoods.items():
        if not likelihood.any():
            raise BnslError(
                f"No state of '{variables[index].name}' satisfies {scenario.description}. "
                f"The states are {', '.join(variables[index].states)}."
            )
        children[index] = build_likelihood_table(likelihood)
    for index, distribution in children.items():
        scenario = scenario.append_variable(f"(evidence on {variables[index].name})", 2, (index,), distribution, 1)
    numbers = {
        index: NumericRange(number, number)
        for index, (_, raw_value) in points.items()
        if variables[index].bin_values and np.isfinite(number := parse_number(variables[index], format_cell(raw_value)))
    }
    return replace(scenario, ranges=scenario.ranges | numbers)
