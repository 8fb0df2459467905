"""Weak arcs: the dependences that a sparse graph omits, which the model that answers queries shrinks but keeps.

A search deletes an arc that it cannot prove. An effect then comes out as exactly 0, or stays confounded, and its
interval ignores that. So each variable also gets the other variables before it as weak parents, under a normal prior.
Pairs between the same two tiers share the prior's variance, which is estimated from the residuals (empirical Bayes).
"""

from dataclasses import replace

import numpy as np

from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.data.sampling_design import sum_by_cluster
from bnsl_cli.distributions.design.fit import FitContext
from bnsl_cli.distributions.tilted.fit import TiltFitter
from bnsl_cli.distributions.tilted.moments import MAX_CHILD_CONTRASTS, build_tilt_basis, compute_residuals
from bnsl_cli.fitting.ensemble import compute_max_member_count
from bnsl_cli.networks.network import Network

INITIAL_PRIOR_RATIO = 9.0
"""Before the residuals are seen, a weak arc's prior variance is this multiple of its sampling variance."""
PRIOR_PAIR_COUNT = 10
"""The weight of INITIAL_PRIOR_RATIO, in pairs."""
MIN_PRIOR_RATIO = 0.5
"""Below this, the data shows that the graph is truly sparse, and the weak arcs are omitted."""
MAX_COVARIANCE_ENTRIES = 600_000
"""The limit, over all families, that keeps model.json small."""
MIN_ROWS_PER_COEFFICIENT = 4


def compute_residual_scores(context: FitContext, network: Network) -> np.ndarray:
    """Return float[variable, variable]: the mean z² of the covariances of their residuals (Shah and Peters 2020).

    Each z uses the larger of two variance estimates, since either can be far too small for rare states.
    """
    residuals = [
        compute_residuals(context, distribution, child, parents).astype(np.float32)
        for child, (distribution, parents) in enumerate(zip(network.distributions, network.parents, strict=True))
    ]
    stacked = np.vstack(residuals)
    design = context.source_data.design
    if design is not None:
        stacked *= np.sqrt(design.scaled_weights)
    squares = stacked**2
    totals = squares.sum(axis=1)
    variances = np.maximum(squares @ squares.T, np.outer(totals, totals) / stacked.shape[1])
    if design is not None and design.groups is not None:
        by_cluster = [(sum_by_cluster((stacked * row).T, design.clusters) ** 2).sum(axis=0) for row in stacked]
        variances = np.maximum(variances, by_cluster)
    squared_scores = (stacked @ stacked.T) ** 2 / (variances + 1e-30)
    counts = np.array(list(map(len, residuals)))
    starts = counts.cumsum() - counts
    return np.add.reduceat(np.add.reduceat(squared_scores, starts), starts, axis=1) / np.outer(counts, counts)


def mark_omitted_pairs(arcs: np.ndarray, residual_scores: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Return bool[variable, variable]: the pairs of non-constant variables that `arcs` could join, but does not."""
    is_variable = residual_scores.diagonal() > 0
    return (constraints.allowed | constraints.allowed.T) & is_variable & is_variable[:, None] & ~(arcs | arcs.T)


def estimate_prior_ratios(
    context: FitContext,
    arcs: np.ndarray,
    residual_scores: np.ndarray,
    constraints: Constraints,
    latent_arcs: np.ndarray,
) -> np.ndarray:
    """Return the `prior_ratios` of a TiltFitter, from the `residual_scores` of the learned DAG `arcs`.

    If a child has more candidates than its share of MAX_COVARIANCE_ENTRIES allows, it keeps those with the largest
    posterior effects. Two children in one tier of a common parent in latent_arcs[latent, child] are presumed to be
    unrelated otherwise, so their variance rests on the residuals alone.
    """
    data = context.source_data
    is_adjacent = arcs | arcs.T
    is_variable = residual_scores.diagonal() > 0
    is_allowed = constraints.allowed & is_variable & is_variable[:, None]
    is_omitted = mark_omitted_pairs(arcs, residual_scores, constraints)
    ratios = _pool_within_tiers(residual_scores, is_omitted, constraints.tiers)
    is_sibling = is_omitted & (latent_arcs.T @ latent_arcs) & (constraints.tiers == constraints.tiers[:, None])
    if is_sibling.any():
        ratios[is_sibling] = residual_scores[is_sibling].mean() - 1
    ratios[~is_allowed | (ratios < MIN_PRIOR_RATIO)] = 0
    if not ratios.any():
        return ratios

    family_count = compute_max_member_count(data) * data.variable_count
    max_coefficients = min((MAX_COVARIANCE_ENTRIES / family_count) ** 0.5, data.row_count / MIN_ROWS_PER_COEFFICIENT)
    feature_counts = np.array([build_tilt_basis(context, variable).function_count for variable in range(len(arcs))])
    priorities = ratios * (1 + residual_scores)
    for child, output_count in enumerate(np.minimum(feature_counts, MAX_CHILD_CONTRASTS)):
        # A neighbour is not counted, since it is a weak parent only in the few members that lack its arc.
        ranked = np.argsort(-priorities[:, child], kind="stable")
        ranked = ranked[~is_adjacent[ranked, child]]
        ratios[ranked[output_count * feature_counts[ranked].cumsum() > max_coefficients], child] = 0
    return ratios


def _pool_within_tiers(residual_scores: np.ndarray, is_omitted: np.ndarray, tiers: np.ndarray) -> np.ndarray:
    """Return float[variable, variable]: the mean of z² - 1 over the omitted pairs between their tiers, shrunk."""
    _, tier_indices = np.unique(tiers, return_inverse=True)
    membership = np.eye(tier_indices.max() + 1)[tier_indices]
    # Within a tier, each pair appears twice.
    multiplicities = 1 + np.eye(membership.shape[1])
    pair_counts = membership.T @ is_omitted @ membership / multiplicities
    excesses = membership.T @ (is_omitted * (residual_scores - 1)) @ membership / multiplicities
    ratios = (excesses + PRIOR_PAIR_COUNT * INITIAL_PRIOR_RATIO) / (pair_counts + PRIOR_PAIR_COUNT)
    return ratios[np.ix_(tier_indices, tier_indices)]


def sample_predecessors(network: Network, constraints: Constraints, rng: np.random.Generator) -> np.ndarray:
    """Return bool[earlier, later] for a random order of the variables that agrees with `network` and `constraints`."""
    tiers = constraints.tiers
    has_tier = tiers != NO_TIER
    positions = np.where(has_tier, tiers + rng.random(len(tiers)), (max(tiers.max(), 0) + 1) * rng.random(len(tiers)))
    positions += (tiers.max() + 2) * (1.0 * constraints.allowed.any(axis=0) - constraints.allowed.any(axis=1))
    for child in reversed(network.topological_order):
        parents = list(network.parents[child])
        positions[parents] = np.minimum(positions[parents], positions[child] - 1e-9 * (1 + rng.random(len(parents))))
    return positions[:, None] < positions


def add_weak_arcs(fitter: TiltFitter, network: Network, is_earlier: np.ndarray) -> Network:
    """Return `network`, in which each variable has those candidates as weak parents that is_earlier[parent, child]."""
    families = [
        fitter.add_weak_parents(base, child, parents, is_earlier[:, child])
        for child, (base, parents) in enumerate(zip(network.distributions, network.parents, strict=True))
    ]
    distributions, parent_sets = zip(*families, strict=True)
    return replace(network, parents=parent_sets, distributions=distributions)
