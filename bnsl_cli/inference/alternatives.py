"""The pair of arc directions, if any, on which the result of an intervention depends."""

from collections.abc import Iterator

import numpy as np

from bnsl_cli.graph.dag import find_descendants
from bnsl_cli.inference.engine.marginal import PosteriorMarginal
from bnsl_cli.inference.engine.pruning import Query
from bnsl_cli.model.ensemble import Ensemble

MIN_STANDARDISED_DIFFERENCE = 0.05
"""Two groups of members are reported separately only if their results differ by this many standard deviations."""
MIN_EXPLAINED_VARIANCE_FRACTION = 0.4
"""The grouping must also explain this fraction of the variance between the members' results."""


def select_hypothesis_pair(
    ensemble: Ensemble, query: Query, marginals: list[PosteriorMarginal], posterior_draws: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the two hypotheses that explain the most variance between `marginals`, each with a mask of its members.

    The dict is empty if the members agree to within the spread of their `posterior_draws[member, draw, output]`.
    """
    expectations = np.vstack([marginal.expectations for marginal in marginals])
    min_differences = np.fmax(
        MIN_STANDARDISED_DIFFERENCE * PosteriorMarginal.from_mixture(marginals).standard_deviations[0],
        np.sqrt(posterior_draws.var(axis=1).mean(axis=0)),
    )
    best_pair = {}
    best_variance = MIN_EXPLAINED_VARIANCE_FRACTION * expectations.var(axis=0).sum()
    for pair in _iterate_hypothesis_pairs(ensemble, query):
        first, second = pair.values()
        if first.any() and second.any():
            difference = expectations[first].mean(axis=0) - expectations[second].mean(axis=0)
            between_group_squares = difference @ difference * first.sum() * second.sum() / (first | second).sum()
            explained_variance = between_group_squares / len(expectations)
            if (np.abs(difference) > min_differences).any() and explained_variance > 1.05 * best_variance:
                best_pair = pair
                best_variance = explained_variance
    return best_pair


def _iterate_hypothesis_pairs(ensemble: Ensemble, query: Query) -> Iterator[dict[str, np.ndarray]]:
    """Yield pairs of exclusive causal hypotheses about an intervened variable, each with a mask of its members.

    A member that lacks a causal path only because it lacks an edge is in neither: it shows no other direction.
    """
    names = ensemble.names
    graphs = np.array([member.graph.arcs for member in ensemble.members])
    for cause in sorted(query.intervened):
        is_ancestor = np.array([find_descendants(arcs, cause)[query.target] for arcs in graphs])
        causal_arcs = graphs[is_ancestor].any(axis=0)
        has_edges = np.array([find_descendants((arcs | arcs.T) & causal_arcs, cause)[query.target] for arcs in graphs])
        yield {
            f"{names[cause]} is a cause of {names[query.target]}": is_ancestor,
            f"{names[cause]} is no cause of {names[query.target]}": has_edges & ~is_ancestor,
        }
        is_child, is_parent = graphs[:, cause], graphs[:, :, cause]
        for neighbour in np.flatnonzero(is_child.any(axis=0) & is_parent.any(axis=0)).tolist():
            yield {
                f"{names[cause]} causes {names[neighbour]}": is_child[:, neighbour],
                f"{names[neighbour]} causes {names[cause]}": is_parent[:, neighbour],
            }
