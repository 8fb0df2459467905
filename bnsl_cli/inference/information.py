"""Ranking the unobserved variables by their mutual information with a target."""

from dataclasses import dataclass, field

import numpy as np

from bnsl_cli.inference.conditions import Conditions
from bnsl_cli.inference.engine.buckets import propagate_marginals
from bnsl_cli.inference.engine.posterior import compute_marginals
from bnsl_cli.inference.engine.pruning import Query
from bnsl_cli.inference.engine.virtual import select_all_variables
from bnsl_cli.inference.query import INITIAL_SAMPLE_COUNT, JsonResult
from bnsl_cli.inference.scenario import Scenario, encode_scenario
from bnsl_cli.inference.simulation import draw_columns
from bnsl_cli.model.ensemble import Ensemble

SAMPLE_COUNT = 100_000
BIN_COUNT = 32
"""A continuous variable is split at this many quantiles, which slightly underestimates its information."""
MIN_RELIABLE_ESS = 5000
ROUNDING_ERROR = 1e-13


@dataclass(frozen=True)
class InformationRanking(JsonResult):
    """How much each unobserved variable would tell about `target`, given the evidence."""

    target: str
    mutual_information: dict[str, float]
    """The bits for each unobserved variable, in descending order."""
    entropy: float | None
    """The bits of uncertainty in a categorical target, which no mutual information exceeds."""
    is_exact: bool
    notes: list[str] = field(default_factory=list)


def rank_variables(ensemble: Ensemble, target: str, given: Conditions, do: Conditions, seed: int) -> InformationRanking:
    """Return the mutual information of `target` with each variable that neither `given` nor `do` fixes."""
    target_index = ensemble.get_variable_index(target)
    scenario = encode_scenario(ensemble, given, do, [target_index])
    excluded = (target_index, *ensemble.latent_variables)
    candidates = [index for index in scenario.unobserved_variables if index not in excluded]
    rng = np.random.default_rng(seed)
    notes = list(scenario.notes)
    exact_result = _compute_information(scenario, target_index, candidates, rng)
    if exact_result:
        probabilities, information = exact_result
    else:
        columns, ess = draw_columns(scenario, SAMPLE_COUNT, rng)
        target_codes = _discretise_column(columns[target_index])
        probabilities = np.bincount(target_codes) / SAMPLE_COUNT
        information = [
            _estimate_information(target_codes, _discretise_column(columns[index]), ess) for index in candidates
        ]
        if ess < MIN_RELIABLE_ESS:
            notes.append("Few of the samples fit this evidence. The ranking is imprecise.")
    ranking = sorted(zip(candidates, information, strict=True), key=lambda item: -item[1])
    entropy = None if ensemble.variables[target_index].is_continuous else _compute_entropy(probabilities)
    bits_by_name = {ensemble.names[index]: bits for index, bits in ranking}
    return InformationRanking(ensemble.names[target_index], bits_by_name, entropy, exact_result is not None, notes)


def _compute_information(
    scenario: Scenario, target: int, candidates: list[int], rng: np.random.Generator
) -> tuple[np.ndarray, list[float]] | None:
    """Return the target's posterior and its information with each candidate, or None if that needs sampling."""
    members = scenario.ensemble.members
    if len(members) > 1 or set(members[0].continuous_variables) & {target, *candidates}:
        return None
    query = Query(target, scenario.values, scenario.intervened)
    [marginal] = compute_marginals(members, query, INITIAL_SAMPLE_COUNT, rng, keep_all_evidence=True)
    if marginal.inverse_ess[0] != 0:
        return None
    if np.isnan(marginal.weights).any():
        raise scenario.build_impossibility_error(is_exact=True)
    states = np.flatnonzero(marginal.weights[0])
    probabilities = marginal.weights[0, states]
    values = scenario.values.repeat(len(states), axis=1)
    values[target] = states
    conditionals = propagate_marginals(select_all_variables(members[0], values, scenario.intervened))
    if conditionals is None:
        return None
    return probabilities, [
        _compute_table_information(probabilities[:, None] * conditionals[index]) for index in candidates
    ]


def _discretise_column(column: np.ndarray) -> np.ndarray:
    """Return codes from 0 for the states of `column`, or for its quantile bins. A point mass gets its own bin."""
    if column.dtype.kind != "f":
        return column.astype(int)
    cuts = np.unique(np.quantile(column, np.arange(1, BIN_COUNT) / BIN_COUNT))
    is_point_mass = (column[:, None] == cuts).mean(axis=0) > 1 / BIN_COUNT
    return np.sort(np.append(cuts, np.nextafter(cuts[is_point_mass], np.inf))).searchsorted(column, "right")


def _estimate_information(first: np.ndarray, second: np.ndarray, ess: float) -> float:
    """Return the mutual information of two columns of codes, with the Miller-Madow correction for `ess` rows."""
    shape = first.max() + 1, second.max() + 1
    counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
    degrees_of_freedom = np.count_nonzero(counts) - counts.any(axis=0).sum() - counts.any(axis=1).sum() + 1
    bias = max(degrees_of_freedom, 0) / (2 * ess * np.log(2))
    return max(_compute_table_information(counts / len(first)) - float(bias), 0.0)


def _compute_table_information(joint: np.ndarray) -> float:
    bits = _compute_entropy(joint.sum(axis=0)) + _compute_entropy(joint.sum(axis=1)) - _compute_entropy(joint)
    return bits if bits > ROUNDING_ERROR else 0.0


def _compute_entropy(probabilities: np.ndarray) -> float:
    positive = probabilities[probabilities > 0]
    return float(-positive @ np.log2(positive)) + 0.0
