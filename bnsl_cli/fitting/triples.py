"""What the unshielded triples of a DAG say about the directions of its arcs.

A collider, and Meek's rules applied to other directions, each rest on an independence. That may be a dependence too
weak to detect, which is likelier the higher the closure rate: the probability that two neighbours of a variable are
directly dependent. A high rate also suggests confounders that the graph lacks.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit

from bnsl_cli.distributions.mixture.score import MixtureScore
from bnsl_cli.graph.dag import list_parents, sort_topologically
from bnsl_cli.scores.scorer import compute_family_score, make_scorer

UNCONFOUNDED_PRIOR = (1.0, 6.0)
CONFOUNDED_PRIOR = (6.0, 4.0)
"""The parameters of the Beta prior on the closure rate, without and with latent confounders."""
CONFOUNDING_PRIOR_ODDS = 0.5
MIN_DEPENDENCE_EVIDENCE = 3.0
MAX_INDEPENDENCE_EVIDENCE = 5.0
EM_STEP_COUNT = 20


class UnshieldedTriple(NamedTuple):
    """first -> middle, where `last` is adjacent to `middle` but not to `first`."""

    first: int
    middle: int
    last: int


class TripleEvidence:
    """The tests on the triples of `dag`. is_observed[variable, row] is false for an imputed value."""

    def __init__(self, score: MixtureScore, dag: np.ndarray, is_observed: np.ndarray) -> None:
        self._score = score
        self._dag = dag
        self._is_adjacent = dag | dag.T
        self._is_observed = is_observed
        self._scorer = make_scorer(score, 0)
        self._score_family = cache(self._compute_family_score)
        self._triples = list(_find_unshielded_triples(dag))
        independence = self._compute_independence_evidence()
        closure_rate, self.confounding_probability = _estimate_closure_rate(
            dag, independence.max(axis=1, initial=-np.inf)
        )
        marginal_likelihoods, conditional_likelihoods = (closure_rate + (1 - closure_rate) * np.exp(independence)).T
        exponents = np.array(list(map(self._compute_effective_fraction, self._triples)))
        self._collider_odds = ((marginal_likelihoods / conditional_likelihoods) ** exponents).tolist()

    def measure_collider(self, parent: int, child: int) -> float:
        """Return the most standard errors by which `parent` lacks the correlation that a chain through `child` implies.

        The chains start at the child's other neighbours that are independent of `parent`.
        """
        shortfall = 0.0
        for other in np.flatnonzero(self._is_adjacent[child]).tolist():
            if other != parent and self._get_dependence(parent, other) < 0 and self._is_dependent(child, other):
                implied = self._get_correlation(parent, child) * self._get_correlation(child, other)
                row_count = self._score.data.row_count * self._compute_effective_fraction((parent, child, other))
                shortfall = max(shortfall, (implied - self._get_correlation(parent, other)) * math.sqrt(row_count))
        return shortfall

    def count_blocked_paths(self, parent: int, child: int) -> int:
        """Return the number of neighbours of `parent` that depend on `child`, but not once `parent` is known."""
        return sum(
            self._score_family(child, frozenset((parent, other))) < self._score_family(child, frozenset((parent,)))
            for other in np.flatnonzero(self._is_adjacent[parent] & ~self._is_adjacent[child]).tolist()
            if other != child and self._is_dependent(child, other)
        )

    def propagate_orientations(self, initial: np.ndarray) -> np.ndarray:
        """Return float[parent, child]: the fixed point of the collider rule and Meek's first two rules from `initial`.

        An arc's probability is that of its strongest single derivation, since derivations are not independent.
        """
        dag = self._dag
        probabilities = initial.copy()
        parent_sets = list_parents(dag)

        def apply_rule(parent: int, child: int, premise_weight: float, probability: float) -> bool:
            """Give the arc `probability` if the premise holds. Return whether that is an increase."""
            derived = 0.5 + premise_weight * (probability - 0.5)
            is_increase = derived > probabilities[parent, child] + 1e-6
            probabilities[parent, child] = max(derived, probabilities[parent, child])
            return bool(is_increase)

        def get_margin(parent: int, child: int) -> float:
            return max(2 * probabilities[parent, child] - 1, 0)

        has_changed = True
        while has_changed:
            has_changed = False
            for (first, middle, last), odds in zip(self._triples, self._collider_odds, strict=True):
                if dag[middle, last]:  # Meek's first rule: no new collider
                    has_changed |= apply_rule(middle, last, get_margin(first, middle), 1 / (1 + odds))
                    continue
                for parent, co_parent in ((first, last), (last, first)):
                    # Of the triple's four orientations, the collider and one chain have this arc.
                    has_changed |= apply_rule(parent, middle, 1, (odds + 1) / (odds + 3))
                    has_changed |= apply_rule(parent, middle, get_margin(co_parent, middle), odds / (odds + 1))
            for child, parents in enumerate(parent_sets):
                for parent, mediator in product(parents, parents):
                    if dag[parent, mediator]:  # Meek's second rule: no cycle
                        premise_weight = get_margin(parent, mediator) * get_margin(mediator, child)
                        has_changed |= apply_rule(parent, child, premise_weight, 1)
        return probabilities

    def _compute_independence_evidence(self) -> np.ndarray:
        """Return float[triple, (without the middle, given it)]: the log Bayes factor against joining its ends."""
        parent_sets = list_parents(self._dag)
        topological_ranks = np.argsort(sort_topologically(self._dag))
        evidence = np.empty((len(self._triples), 2))
        for index, (first, middle, last) in enumerate(self._triples):
            earlier, later = sorted((first, last), key=topological_ranks.__getitem__)
            parents = frozenset(parent_sets[later])
            evidence[index] = [
                self._score_family(later, given) - self._score_family(later, given | {earlier})
                for given in (parents - {middle}, parents | {middle})
            ]
        return np.minimum(evidence, MAX_INDEPENDENCE_EVIDENCE)

    def _compute_family_score(self, child: int, parents: frozenset[int]) -> float:
        return compute_family_score(self._scorer, child, np.array(sorted(parents), np.int32), len(parents))

    def _get_dependence(self, first: int, second: int) -> float:
        """Return the larger log Bayes factor of an arc between the two variables alone."""
        return max(
            self._score_family(child, frozenset((parent,))) - self._score_family(child, frozenset())
            for parent, child in ((first, second), (second, first))
        )

    def _is_dependent(self, first: int, second: int) -> bool:
        return self._get_dependence(first, second) > MIN_DEPENDENCE_EVIDENCE

    def _get_correlation(self, first: int, second: int) -> float:
        """Return the absolute correlation of the first features of the two variables."""
        features = self._score.features
        scatter = features.scatters.matrices[0]
        first, second = features.block_starts[[first, second]]
        return abs(scatter[first, second]) / math.sqrt(max(scatter[first, first] * scatter[second, second], 1e-300))

    def _compute_effective_fraction(self, variables: tuple[int, ...]) -> float:
        """Return the fraction of the rows that are independent evidence on `variables`. An imputed value is none."""
        return self._is_observed[list(variables)].all(axis=0).mean() / self._score.data.design_effect


def _find_unshielded_triples(dag: np.ndarray) -> Iterator[UnshieldedTriple]:
    is_adjacent = dag | dag.T
    for middle, parents in enumerate(list_parents(dag)):
        children = np.flatnonzero(dag[middle]).tolist()
        for first, last in (*combinations(parents, 2), *product(parents, children)):
            if not is_adjacent[first, last]:
                yield UnshieldedTriple(first, middle, last)


def _estimate_closure_rate(dag: np.ndarray, independence: np.ndarray) -> tuple[float, float]:
    """Return the closure rate and the probability of confounding, by expectation-maximisation.

    independence[triple] is the log Bayes factor against a dependence between the ends of an unshielded triple.
    """
    triangle_count = sum(int(dag[parents][:, parents].sum()) for parents in list_parents(dag))
    # A triple needs an arc into its middle, which two of a triangle's three vertices have.
    shielded_count = 2 * triangle_count
    priors = np.array([UNCONFOUNDED_PRIOR, CONFOUNDED_PRIOR])
    closure_rate = 0.5
    for _ in range(EM_STEP_COUNT):
        undetected_count = expit(logit(closure_rate) - independence).sum()
        posteriors = priors + np.array([shielded_count + undetected_count, len(independence) - undetected_count])
        [log_bayes_factor] = np.diff(betaln(*posteriors.T) - betaln(*priors.T))
        confounding_probability = expit(np.log(CONFOUNDING_PRIOR_ODDS) + log_bayes_factor)
        posterior_means = posteriors[:, 0] / posteriors.sum(axis=1)
        closure_rate = np.array([1 - confounding_probability, confounding_probability]) @ posterior_means
    return closure_rate, confounding_probability
