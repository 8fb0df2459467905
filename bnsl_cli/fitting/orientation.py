"""The confidence in each arc's direction, calibrated on data whose directions are known.

A search orients an arc on any difference in score, and on real data most such differences are spurious. So its
probability is only one of several kinds of evidence, which a logistic regression weighs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bnsl_cli.distributions.design.features import Features
from bnsl_cli.fitting.triples import TripleEvidence

ORIENTATION_THRESHOLD = 0.9
"""The minimum confidence at which a direction counts as known."""
CONFIDENCE_DECIMALS = 4
MAX_PROBABILITY = 0.98
"""Evidence that is a probability counts as at most this."""
MIN_KNOWLEDGE_GAIN = 0.05
"""The knowledge supports a direction if it raises the probability under the orientation rules by more than this."""
MISFIT_DECAY_RATE = 8.0
MAX_PREDICTABILITY = 1.5
"""A column that others determine would otherwise outweigh all other evidence."""
MAX_COUNTED_VALUES = 50
RIDGE = 1e-3


class DirectionEvidence(NamedTuple):
    """The evidence for the direction of one arc. Each entry changes its sign with that direction."""

    search: float
    """The log odds among the graphs that the search sampled."""
    trusted_search: float
    """The same, times the trust in the model."""
    isolated_search: float
    """The same between continuous variables, where it reflects the shape of the noise, divided by their degrees."""
    rules: float
    """The log odds under the collider rule and Meek's rules."""
    collider: float
    blocked_paths: float
    """For two measures of `TripleEvidence`, the difference in log(1 + x) by direction. `collider` is squared."""
    predictability: float
    """The log ratio of the parent's to the child's variance fraction that all other variables leave unexplained."""
    resolution: float
    """The log ratio of the child's to the parent's number of values. Both ratios are times 1 - trust."""


EVIDENCE_WEIGHTS = DirectionEvidence(
    search=0.15,
    trusted_search=0.53,
    isolated_search=0.2,
    rules=0.19,
    collider=0.59,
    blocked_paths=0.41,
    predictability=0.58,
    resolution=0.1,
)
"""The coefficients that benchmarks/directions.py fits."""


@dataclass(frozen=True, eq=False)
class DirectionConfidence:
    """P(parent -> child | they are adjacent), as float[parent, child] that is defined at the arcs of `dag`."""

    features: Features
    triples: TripleEvidence
    dag: np.ndarray
    omitted_scores: np.ndarray
    """The z² of the dependence that `dag` leaves unexplained, for each pair that it could join but does not."""
    arc_probabilities: np.ndarray | None
    is_constrained: np.ndarray
    """bool[parent, child]: whether the opposite arc is not allowed."""
    is_intervened: np.ndarray
    is_latent: np.ndarray
    """bool[parent, child]: whether either variable is an intervention target, or is latent."""

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Rounded as it is reported, so that a reported value and its comparison with the threshold agree."""
        confidence = np.where(self.is_constrained, 1.0, 0.5)
        for arc, evidence in self.evidence.items():
            confidence[arc] = expit(np.dot(EVIDENCE_WEIGHTS, evidence))
        is_identified = self.is_intervened & ~self.is_constrained
        return np.where(is_identified, self._search_probabilities, confidence).round(CONFIDENCE_DECIMALS)

    @cached_property
    def is_from_knowledge(self) -> np.ndarray:
        """bool[parent, child]: whether the direction rests on the user's knowledge."""
        if not (self.dag & self.is_constrained & ~self.is_latent).any():
            return np.zeros_like(self.dag)
        without_knowledge = self._apply_rules(self.is_constrained & self.is_latent)
        return self.is_constrained | (self._rule_probabilities > without_knowledge + MIN_KNOWLEDGE_GAIN)

    @cached_property
    def evidence(self) -> dict[tuple[int, int], DirectionEvidence]:
        """The evidence for each (parent, child) arc whose direction is open."""
        triples = self.triples
        # Without sampled graphs, the rules stand in for the search.
        search_probabilities = (
            self._rule_probabilities if self.arc_probabilities is None else self._search_probabilities
        )
        degrees = (self.dag | self.dag.T).sum(axis=0)
        evidence = {}
        for parent, child in np.argwhere(self.dag & ~self.is_constrained).tolist():
            probabilities = np.array([search_probabilities[parent, child], self._rule_probabilities[parent, child]])
            search, rules = logit(probabilities.clip(1 - MAX_PROBABILITY, MAX_PROBABILITY))
            collider, blocked_paths = (
                np.log1p(measure(parent, child)) - np.log1p(measure(child, parent))
                for measure in (triples.measure_collider, triples.count_blocked_paths)
            )
            isolation = self.features.is_regressed[[parent, child]].all() / (degrees[parent] * degrees[child])
            predictability, resolution = self._marginal_ranks[child] - self._marginal_ranks[parent]
            evidence[parent, child] = DirectionEvidence(
                search=search,
                trusted_search=search * self.trust,
                isolated_search=search * isolation,
                rules=rules,
                collider=collider * abs(collider) / 2,
                blocked_paths=blocked_paths,
                predictability=np.clip(predictability, -MAX_PREDICTABILITY, MAX_PREDICTABILITY) * (1 - self.trust),
                resolution=resolution * (1 - self.trust),
            )
        return evidence

    @cached_property
    def trust(self) -> float:
        """From 0 to 1: how well the data agrees with a sparse graph that lacks no confounders.

        Real tables seldom do. Their neighbours are linked, and their omitted pairs have a mean z² that is more than
        a standard error above 1.
        """
        if not len(scores := self.omitted_scores):
            return 0.0
        misfit = max(scores.mean() - 1 - math.sqrt(2 / len(scores)), 0)
        return (1 - self.triples.confounding_probability) ** 3 * math.exp(-MISFIT_DECAY_RATE * misfit)

    @cached_property
    def _marginal_ranks(self) -> np.ndarray:
        """float[variable, (predictability, resolution)]: two measures that tend to be higher for effects."""
        data = self.features.data
        first_features = self.features.block_starts[: data.variable_count]
        scatter = self.features.scatters.matrices[0][np.ix_(first_features, first_features)]
        deviations = np.sqrt(np.maximum(scatter.diagonal(), 1e-12))
        correlations = scatter / deviations / deviations[:, None]
        np.fill_diagonal(correlations, 1 + RIDGE)
        value_counts = [len(np.unique(column[self.features.sampled_row_indices])) for column in data.columns]
        return np.log([np.linalg.inv(correlations).diagonal(), np.clip(value_counts, 2, MAX_COUNTED_VALUES)]).T

    @cached_property
    def _search_probabilities(self) -> np.ndarray:
        if self.arc_probabilities is None:
            return np.ones(self.dag.shape)
        adjacency = self.arc_probabilities + self.arc_probabilities.T
        return np.divide(self.arc_probabilities, adjacency, out=np.full(self.dag.shape, 0.5), where=adjacency > 0)

    @cached_property
    def _rule_probabilities(self) -> np.ndarray:
        return self._apply_rules(self.is_constrained)

    def _apply_rules(self, is_fixed: np.ndarray) -> np.ndarray:
        initial = np.where(self.is_intervened, self._search_probabilities, 0.5)
        return self.triples.propagate_orientations(np.where(is_fixed, 1.0, initial))
