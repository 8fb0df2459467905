"""The most probable explanation: the most probable joint state of all unobserved categorical variables."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from bnsl_cli.distributions.configurations import enumerate_configurations
from bnsl_cli.inference.conditions import Conditions
from bnsl_cli.inference.engine.buckets import find_configurations
from bnsl_cli.inference.engine.likelihood import compute_log_evidence
from bnsl_cli.inference.engine.virtual import select_all_variables
from bnsl_cli.inference.query import INITIAL_SAMPLE_COUNT, JsonResult
from bnsl_cli.inference.scenario import Scenario, encode_scenario
from bnsl_cli.inference.simulation import draw_columns
from bnsl_cli.model.ensemble import Ensemble

MAX_ENUMERATED_CONFIGURATIONS = 20_000
SAMPLE_COUNT = 20_000
SAMPLED_CANDIDATE_COUNT = 8
SAMPLES_PER_CANDIDATE = 16_000
MAX_CLIMBING_STEPS = 6
MAX_SAMPLED_NEIGHBOURS = 32
"""With continuous variables, each neighbour needs sampling, so hill climbing is skipped if there are more."""


@dataclass(frozen=True)
class Explanation(JsonResult):
    """The most probable joint state of the unobserved categorical variables, given the evidence."""

    states: dict[str, str]
    probability: float
    """The posterior probability of `states`."""
    log_probability: float
    """Its natural logarithm, which does not underflow in a large network."""
    medians: dict[str, float]
    """The median of each unobserved continuous variable, given the evidence and `states`."""
    is_exact: bool
    """Whether `states` is proven to be the maximum, and `probability` involves no sampling."""
    notes: list[str] = field(default_factory=list)


def find_explanation(ensemble: Ensemble, given: Conditions, do: Conditions, seed: int) -> Explanation:
    """Return the most probable explanation. Continuous variables are integrated out, since a mode depends on the scale.

    Max-product elimination is exact for one categorical network, and enumeration for a small categorical ensemble.
    Otherwise hill climbing starts from the best of the members' maxima and of the most frequent samples.
    """
    scenario = encode_scenario(ensemble, given, do)
    continuous = [index for index in scenario.unobserved_variables if ensemble.variables[index].is_continuous]
    categorical = [index for index in scenario.unobserved_variables if index not in continuous]
    scorer = _ConfigurationScorer(scenario, categorical, seed)
    cardinalities = [len(ensemble.variables[index].states) for index in categorical]
    if not categorical or (not continuous and prod(cardinalities) <= MAX_ENUMERATED_CONFIGURATIONS):
        candidates, is_exhaustive = enumerate_configurations(cardinalities), True
    else:
        candidates, is_exhaustive = _propose_candidates(scenario, categorical, seed)
    best, log_probability = scorer.select_best(candidates)
    is_too_costly = continuous and sum(cardinalities) - len(cardinalities) > MAX_SAMPLED_NEIGHBOURS
    for _ in range(0 if is_exhaustive or is_too_costly else MAX_CLIMBING_STEPS):
        previous = best
        best, log_probability = scorer.improve_configuration(best, cardinalities)
        if (best == previous).all():
            break

    medians = {}
    if continuous:
        explained = replace(scenario, values=scorer.build_rows(best[:, None]))
        columns, _ = draw_columns(explained, SAMPLE_COUNT, np.random.default_rng(seed))
        medians = {ensemble.names[index]: float(np.median(columns[index])) for index in continuous}
    states = {
        ensemble.names[index]: ensemble.variables[index].states[code]
        for index, code in zip(categorical, best.tolist(), strict=True)
    }
    log_probability = min(log_probability, 0.0) if categorical else 0.0
    is_exact = is_exhaustive and not (continuous or scorer.is_sampled)
    return Explanation(states, float(np.exp(log_probability)), log_probability, medians, is_exact, scenario.notes)


def _propose_candidates(scenario: Scenario, variables: list[int], seed: int) -> tuple[np.ndarray, bool]:
    """Return configurations as uint8[variable, candidate], and whether they are known to include the maximum."""
    members = scenario.ensemble.members
    maxima = []
    for member in members if variables == scenario.unobserved_variables else ():
        unpruned = select_all_variables(member, scenario.values, scenario.intervened)
        if not (states := find_configurations(unpruned, len(members))):
            break
        maxima.append([states[index][0] for index in variables])
    if len(members) == len(maxima) == 1:
        return np.array(maxima).T, True
    columns, _ = draw_columns(scenario, SAMPLE_COUNT, np.random.default_rng(seed))
    samples, counts = np.unique(np.array([columns[index] for index in variables]).T, axis=0, return_counts=True)
    marginal_modes = [np.bincount(columns[index]).argmax() for index in variables]
    frequent = samples[np.argsort(-counts, kind="stable")[:SAMPLED_CANDIDATE_COUNT]]
    return np.unique(np.array([*maxima, marginal_modes, *frequent], np.uint8), axis=0).T, False


class _ConfigurationScorer:
    """The posterior probability of configurations of `variables`, averaged over the members as in a query."""

    def __init__(self, scenario: Scenario, variables: list[int], seed: int) -> None:
        self.scenario = scenario
        self.variables = variables
        self.seed = seed
        self.is_sampled = False
        self.log_normalisers = self._compute_log_evidence(scenario.values, INITIAL_SAMPLE_COUNT)
        if not np.isfinite(self.log_normalisers).all():
            raise scenario.build_impossibility_error(is_exact=not self.is_sampled)

    def build_rows(self, configurations: np.ndarray) -> np.ndarray:
        """Return an evidence row for each of configurations[variable, candidate]."""
        values = self.scenario.values.repeat(configurations.shape[1], axis=1)
        values[self.variables] = configurations
        return values

    def select_best(self, configurations: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the most probable of `configurations`, and its log probability."""
        scores = self._compute_scores(configurations, SAMPLES_PER_CANDIDATE)
        return configurations[:, scores.argmax()], float(scores.max())

    def improve_configuration(self, configuration: np.ndarray, cardinalities: list[int]) -> tuple[np.ndarray, float]:
        """Score each change of one variable, and return the best result of applying the k best changes, for any k."""
        changes = [
            (position, state)
            for position, cardinality in enumerate(cardinalities)
            for state in range(cardinality)
            if state != configuration[position]
        ]
        neighbours = configuration[:, None].repeat(len(changes) + 1, axis=1)
        for index, (position, state) in enumerate(changes):
            neighbours[position, index] = state
        scores = self._compute_scores(neighbours, SAMPLES_PER_CANDIDATE // 4)
        path = [configuration]
        for index in np.argsort(-scores[:-1]):
            position, state = changes[index]
            if scores[index] > scores[-1] and path[-1][position] == configuration[position]:
                path.append(path[-1].copy())
                path[-1][position] = state
        return self.select_best(np.array(path).T)

    def _compute_scores(self, configurations: np.ndarray, sample_count: int) -> np.ndarray:
        log_posteriors = (
            self._compute_log_evidence(self.build_rows(configurations), sample_count) - self.log_normalisers
        )
        return np.logaddexp.reduce(log_posteriors, axis=0) - np.log(len(log_posteriors))

    def _compute_log_evidence(self, values: np.ndarray, sample_count: int) -> np.ndarray:
        """Return float[member, row], and record in `is_sampled` whether any of it is approximate."""
        members = self.scenario.ensemble.members
        rng = np.random.default_rng(self.seed)
        results = [
            compute_log_evidence(member, values, self.scenario.intervened, sample_count, rng, len(members))
            for member in members
        ]
        self.is_sampled |= any(is_sampled.any() for _, is_sampled in results)
        return np.array([log_evidence for log_evidence, _ in results])
