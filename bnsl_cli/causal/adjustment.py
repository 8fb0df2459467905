"""Which covariates to adjust for, according to the user's knowledge and the plausible graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.fitting.orientation import ORIENTATION_THRESHOLD
from bnsl_cli.graph.dag import find_descendants

MAX_DESCENDANT_FREQUENCY = 0.25
"""A covariate is safe if the treatment affects it in at most this fraction of the graphs, which overstate doubt."""
MIN_ADJUSTMENT_FREQUENCY = 0.25
"""A safe covariate is essential if it is in the optimal adjustment set of this fraction of the graphs."""


@dataclass(frozen=True, eq=False)
class CovariateRoles:
    """Disjoint masks over the variables. Those in none of them are never adjusted for."""

    essential: np.ndarray
    """The causes of the outcome that the treatment does not affect."""
    optional: np.ndarray
    """Other variables that the treatment does not affect. The graphs deem them needless, but may lack weak arcs."""
    unsettled: np.ndarray
    """The variables that may be either direct causes or consequences of the treatment."""
    affected: np.ndarray
    """The variables that the treatment affects, or that the knowledge puts after it."""


def assign_covariate_roles(
    graphs: Sequence[np.ndarray],
    constraints: Constraints,
    treatment: int,
    outcome: int,
    is_baseline: np.ndarray,
    has_residual_association: np.ndarray,
) -> CovariateRoles:
    """Return the roles under `graphs`, each bool[parent, child], given that the treatment may affect the outcome.

    `is_baseline` marks further variables that are known to precede the treatment. `has_residual_association` marks
    those that are associated with the treatment in a way that the graphs omit, and whose direction is thus unknown.
    """
    graphs = [arcs.copy() for arcs in graphs if not find_descendants(arcs, outcome)[treatment]] or [
        arcs & (np.arange(len(arcs)) != outcome)[:, None] for arcs in graphs
    ]
    for arcs in graphs:
        arcs[treatment, outcome] = True
    tiers = constraints.tiers
    is_covariate = ~np.isin(np.arange(len(tiers)), (treatment, outcome))
    has_tier = tiers != NO_TIER
    is_before = is_baseline | ~constraints.allowed.any(axis=0) | (has_tier & (tiers < tiers[treatment]))
    is_after = np.zeros(len(tiers), bool)
    for variable in (treatment, outcome):
        is_after |= has_tier[variable] & (tiers > tiers[variable]) & ~is_before

    descendant_frequencies = np.mean([find_descendants(arcs, treatment) for arcs in graphs], axis=0)
    ancestor_frequencies = np.mean([find_descendants(arcs.T, treatment) for arcs in graphs], axis=0)
    is_affected = is_covariate & ~is_before & (is_after | (descendant_frequencies >= ORIENTATION_THRESHOLD))
    is_suspect = has_residual_association & (ancestor_frequencies < 1 - MAX_DESCENDANT_FREQUENCY)
    is_unaffected = (descendant_frequencies <= MAX_DESCENDANT_FREQUENCY) & ~is_suspect
    is_safe = is_covariate & ~is_affected & (is_before | is_unaffected)
    parent_frequencies = np.mean([arcs[:, treatment] for arcs in graphs], axis=0)
    may_be_cause = (parent_frequencies > 1 - ORIENTATION_THRESHOLD) | (is_suspect & constraints.allowed[:, treatment])

    optimal_sets = [find_optimal_adjustment_set(arcs, treatment, outcome, is_safe) for arcs in graphs]
    is_essential = np.mean(optimal_sets, axis=0) >= MIN_ADJUSTMENT_FREQUENCY
    is_collider = np.mean([_find_colliders(arcs, treatment, outcome) for arcs in graphs], axis=0) > 0.5
    return CovariateRoles(
        essential=is_essential,
        optional=is_safe & ~is_essential & ~is_collider,
        unsettled=is_covariate & ~is_safe & ~is_affected & may_be_cause,
        affected=is_affected,
    )


def find_optimal_adjustment_set(arcs: np.ndarray, treatment: int, outcome: int, is_permitted: np.ndarray) -> np.ndarray:
    """Return the permitted variables with a directed path to the outcome that avoids the treatment and each other.

    If just the non-descendants of the treatment are permitted, this is the valid adjustment set with the least
    variance (Henckel, Perković and Maathuis 2022).
    """
    is_blocking = is_permitted | (np.arange(len(arcs)) == treatment)
    return is_permitted & find_descendants((arcs & ~is_blocking).T, outcome)


def _find_colliders(arcs: np.ndarray, treatment: int, outcome: int) -> np.ndarray:
    """Return the common effects of a cause of the treatment and a non-adjacent cause of the outcome.

    A variable that is itself such a cause is excluded, since it may be needed.
    """
    causes_treatment = find_descendants(arcs.T, treatment)
    causes_outcome = find_descendants((arcs & (np.arange(len(arcs)) != treatment)).T, outcome)
    is_nonadjacent = ~(arcs | arcs.T | np.eye(len(arcs), dtype=bool))
    open_pairs = is_nonadjacent[np.ix_(causes_treatment, causes_outcome)].astype(np.float32)
    has_open_pair = ((open_pairs @ arcs[causes_outcome]) * arcs[causes_treatment]).any(axis=0)
    return has_open_pair & ~causes_treatment & ~causes_outcome
