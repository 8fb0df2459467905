"""Fitting a learned graph to the bins of its continuous variables, for the network files.

The parents were chosen for the numbers. Between bins, some of them add little but noise. So each family is averaged
over nested subsets of its parents, by their marginal likelihood.
"""

from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import cast

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.base import CategoricalDistribution, Columns
from bnsl_cli.distributions.mixture.distribution import MixtureDistribution
from bnsl_cli.distributions.mixture.fit import DistributionFitter
from bnsl_cli.distributions.mixture.score import MixtureScore
from bnsl_cli.distributions.probability import normalise, normalise_log_weights
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.networks.network import Network
from bnsl_cli.scores.scorer import Scorer, compute_family_score, make_scorer

TEMPERATURE = 3.0
"""The log marginal likelihoods are divided by this, since every parent is known to matter for the numbers."""
MIN_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class _ParentSubset(CategoricalDistribution):
    """The distribution `base`, of only the parents at `positions`."""

    base: CategoricalDistribution
    positions: list[int]

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        return self.base.compute_probabilities([parents[position] for position in self.positions], row_count)


def fit_binned_network(data: Dataset, arcs: np.ndarray) -> Network:
    """Return the categorical network of the DAG `arcs` over the codes of `data`."""
    score = MixtureScore(replace(data, continuous_values={})).fit_to_graphs([arcs])
    fitter = DistributionFitter(score, {}, with_covariance=False)
    scorer = make_scorer(score, 0)
    parent_sets = tuple(map(tuple, list_parents(arcs)))
    distributions = []
    for child, parents in enumerate(parent_sets):
        scores_by_subset = _eliminate_parents(scorer, child, parents)
        weights = normalise_log_weights(np.array(list(scores_by_subset.values())) / TEMPERATURE)
        components = tuple(
            _ParentSubset(
                cast(CategoricalDistribution, fitter.fit_family(child, subset)), list(map(parents.index, subset))
            )
            for subset in compress(scores_by_subset, weights >= MIN_WEIGHT)
        )
        distributions.append(MixtureDistribution(normalise(weights[weights >= MIN_WEIGHT]), components))
    return Network(data.names, data.states, parent_sets, tuple(distributions))


def _eliminate_parents(scorer: Scorer, child: int, parents: tuple[int, ...]) -> dict[tuple[int, ...], float]:
    """Return the score of each subset on the path of backward elimination, until their weights are negligible."""

    def score_subset(subset: tuple[int, ...]) -> float:
        return compute_family_score(scorer, child, np.array(subset, np.int32), len(subset))

    scores = {parents: score_subset(parents)}
    while parents and scores[parents] > max(scores.values()) + TEMPERATURE * np.log(MIN_WEIGHT):
        best_score, parents = max((score_subset(subset), subset) for subset in combinations(parents, len(parents) - 1))
        scores[parents] = best_score
    return scores
