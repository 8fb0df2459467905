"""A user-supplied graph, and the tests of its arcs and independences against the data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.params import LatentRequest, Params
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.graph.dag import find_descendants, list_parents
from bnsl_cli.graph.graph import Graph
from bnsl_cli.scores.scorer import compute_family_score, make_scorer

STRONG_LOG_BAYES_FACTOR = 3.0
"""The threshold for strong evidence: odds of 20 to 1."""


class UserGraphParams(Params):
    """The parameters of a user-supplied graph, which is fitted without discretisation."""

    graph_with_latents: tuple[tuple[str, str], ...] = Field((), exclude=True)
    """All its arcs, if some are at latent variables."""

    def get_latent_request(self) -> LatentRequest:
        names = tuple(dict.fromkeys(name for arc in self.graph_with_latents for name in arc))
        return Graph.from_pairs(names, self.graph_with_latents) if names else 0

    @property
    def uses_continuous_values(self) -> bool:
        return True


@algorithm("your graph", UserGraphParams)
def build_user_graph(problem: Problem, params: UserGraphParams, run: Run) -> Graph:
    """The arcs are fixed by the user, and only the conditional distributions are learned."""
    return problem.graph(problem.required)


@dataclass(frozen=True)
class GraphViolation:
    """An arc from `first` to `second` that the graph lacks despite the data, or has without support from the data."""

    kind: Literal["missing", "unsupported"]
    first: str
    second: str
    log_odds: float
    """The log Bayes factor in favour of the arc."""

    def __str__(self) -> str:
        if self.kind == "missing":
            return f"{self.first} and {self.second} depend on each other in a way that your graph rules out."
        return f"The data shows no sign of {self.first} -> {self.second}."


def find_graph_violations(models: FittedModels) -> list[GraphViolation]:
    """Return the missing arcs and then the unsupported arcs of the DAG, each with the strongest evidence first.

    An arc is missing if the data contradicts the local Markov property: given its parents, a variable is independent
    of its non-descendants. Isolated variables are not tested.
    """
    data = models.data
    dag = models.arcs
    scorers = [make_scorer(score, 0) for score in models.scores]

    def compute_log_bayes_factor(parent: int, child: int, other_parents: list[int]) -> float:
        """Return the score gain of adding `parent` to `other_parents`, averaged over the imputed datasets."""
        parents = np.array([*other_parents, parent], np.int32)
        parent_counts = (len(other_parents), len(parents))
        scores = [
            [compute_family_score(scorer, child, parents, count) for count in parent_counts] for scorer in scorers
        ]
        return float(np.diff(scores).mean())

    is_connected = (dag | dag.T).any(axis=0)
    is_observed = data.codes != MISSING
    unsupported = []
    missing: dict[frozenset[int], GraphViolation] = {}
    for child, parents in enumerate(list_parents(dag)):
        for parent in parents:
            log_odds = compute_log_bayes_factor(parent, child, [other for other in parents if other != parent])
            if log_odds < 0:
                unsupported.append(GraphViolation("unsupported", data.names[parent], data.names[child], log_odds))
        is_candidate = is_connected & is_connected[child] & ~find_descendants(dag, child) & ~dag[:, child]
        for candidate in np.flatnonzero(is_candidate).tolist():
            log_odds = compute_log_bayes_factor(candidate, child, parents)
            pair = frozenset((candidate, child))
            is_significant = log_odds > STRONG_LOG_BAYES_FACTOR + np.log(is_connected.sum())
            is_strongest = pair not in missing or log_odds > missing[pair].log_odds
            if is_significant and is_strongest and (is_observed[candidate] & is_observed[child]).any():
                missing[pair] = GraphViolation("missing", data.names[candidate], data.names[child], log_odds)
    return [
        *sorted(missing.values(), key=lambda violation: -violation.log_odds),
        *sorted(unsupported, key=lambda violation: violation.log_odds),
    ]
