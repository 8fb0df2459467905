"""Translating a linear model into the constraints under which the full search treats its latent variables.

The data cannot tell whether any one child of a latent variable is really its cause. By convention its indicators are
not: the children that correlate well with it, unless something sets one of them apart.
"""

from dataclasses import replace

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.latent.features import LinearFeatures
from bnsl_cli.latent.structural_em import LinearModel

MIN_INDICATOR_CORRELATION = 0.3
ANCHOR_COUNT = 2
"""Each latent variable must keep this many of its strongest children, which say what it is."""
MAX_INDEPENDENT_Z = 2.0
MIN_IMPLIED_Z = 4.0
"""Two children are a collider's parents if their correlation is insignificant, though a common cause implies one."""


def merge_model_arcs(features: LinearFeatures, arcs: np.ndarray) -> np.ndarray:
    """Return the `arcs` between features and latent variables as arcs between variables. They may have cycles."""
    for _ in range(2):
        arcs = np.hstack((features.merge_features(arcs[:, : features.count]), arcs[:, features.count :])).T
    return arcs


def get_child_correlations(features: LinearFeatures, model: LinearModel) -> np.ndarray:
    """Return float[latent, feature]: the correlation of each child, and 0 for the other features."""
    return (model.posterior.expected_correlations * model.arcs)[features.count :, : features.count]


def list_indicators(features: LinearFeatures, model: LinearModel) -> list[list[int]]:
    """Return the indicators of each latent variable, as variable indices with the most correlated first."""
    return [_select_indicators(features, correlations) for correlations in get_child_correlations(features, model)]


def _select_indicators(features: LinearFeatures, correlations: np.ndarray) -> list[int]:
    """Return the strong children but for likely causes: a collider's parents, and one alone in its tier or its type."""
    data = features.sample
    strengths = features.merge_features(np.abs(correlations))
    ranked = np.argsort(-strengths, kind="stable")
    children = ranked[: max((strengths >= MIN_INDICATOR_CORRELATION).sum(), ANCHOR_COUNT)]

    standard_error = features.row_count**-0.5
    is_collider = np.abs(np.outer(correlations, correlations)) > MIN_IMPLIED_Z * standard_error
    is_collider &= np.abs(features.correlations) < MAX_INDEPENDENT_Z * standard_error
    is_collider &= features.variables != features.variables[:, None]
    is_cause = features.merge_features(is_collider.any(axis=0))[children]

    types = np.where(np.isin(data.names, list(data.continuous_values)), 0, np.minimum(data.state_counts, 3))[children]
    is_cause |= (np.bincount(types)[types] == 1) & (np.bincount(types).max() == len(children) - 1)
    tiers = features.variable_constraints.tiers[children]
    if len(known_tiers := np.sort(tiers[tiers != NO_TIER])):
        is_cause |= (tiers != NO_TIER) & (tiers < np.append(known_tiers, np.inf)[1])
    return (children[~is_cause] if (~is_cause).sum() >= ANCHOR_COUNT else children).tolist()


def build_latent_constraints(features: LinearFeatures, model: LinearModel) -> Constraints:
    """Return the constraints over the variables and the latent ones, each in its earliest indicator's tier."""
    observed = features.variable_constraints
    count = observed.size
    indicators = list_indicators(features, model)
    latent_tiers = [min(set(observed.tiers[indices]) - {NO_TIER}, default=NO_TIER) for indices in indicators]
    tiers = np.append(observed.tiers, latent_tiers)
    allowed = ~((tiers[:, None] > tiers) & (tiers != NO_TIER))
    allowed[:count, :count] = observed.allowed
    allowed[count:, :count] &= ~features.merge_features(features.is_exogenous)
    for latent, indices in enumerate(indicators, count):
        allowed[:count, latent] &= observed.allowed[:, indices].all(axis=1)
        allowed[indices, count:] = False
    np.fill_diagonal(allowed, False)
    constraints = Constraints(allowed, np.pad(observed.required, (0, len(indicators))), tiers, observed.max_parents)
    anchors = [(latent, child) for latent, indices in enumerate(indicators, count) for child in indices[:ANCHOR_COUNT]]
    return replace(constraints, required=build_constrained_dag(constraints, np.array(anchors)))
