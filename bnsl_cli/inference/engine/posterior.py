"""Computing a query's posterior: exactly where that is feasible, and otherwise by sampling."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnsl_cli.inference.engine.elimination import MAX_FACTOR_CELLS, VariableElimination
from bnsl_cli.inference.engine.gaussian import condition_gaussian, find_gaussian_rows
from bnsl_cli.inference.engine.marginal import PosteriorMarginal
from bnsl_cli.inference.engine.pruning import PrunedNetwork, Query, prune_network
from bnsl_cli.inference.engine.sampling import sample_posterior
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import track_items

COST_PER_FACTOR = 30_000
"""The cost of setting up one factor, in multiplications."""
COST_PER_CELL = 50
"""The cost of computing one cell of a factor, in multiplications."""
MAX_ELIMINATION_COST = 2e10
"""An evidence row whose variable elimination needs more multiplications than this is sampled."""
MAX_MEMBER_ELIMINATION_COST = 1e7
"""The cost limit in an ensemble, where the members' sampling errors average out and exact inference gains little."""


def compute_marginals(
    networks: Sequence[Network],
    query: Query,
    sample_count: int,
    rng: np.random.Generator,
    keep_all_evidence: bool = False,
    stride: int = 1,
) -> list[PosteriorMarginal]:
    """Return the target's posterior in each of `networks[::stride]`.

    An evidence row that has no affordable exact solution is sampled, with `sample_count` divided equally among
    the networks. With `keep_all_evidence`, impossible evidence is detected even if it is d-separated from the target.
    """
    samples_per_network = -(-sample_count // len(networks))
    max_cost = MAX_ELIMINATION_COST if len(networks) == 1 else MAX_MEMBER_ELIMINATION_COST
    marginals = []
    for network in track_items("Computing the answer", networks[::stride]):
        pruned = prune_network(network, query, keep_all_evidence)
        parts = list(compute_exact_marginals(pruned, max_cost))
        needs_sampling = np.ones(pruned.row_count, bool)
        for rows, _ in parts:
            needs_sampling[rows] = False
        batches = sample_posterior(pruned, np.flatnonzero(needs_sampling), samples_per_network, rng, len(networks))
        parts += [(samples.rows, PosteriorMarginal.from_samples(pruned, samples)) for samples in batches]
        marginals.append(PosteriorMarginal.combine_rows(parts))
    return marginals


def compute_exact_marginals(
    pruned: PrunedNetwork, max_cost: float = MAX_ELIMINATION_COST
) -> Iterator[tuple[np.ndarray, PosteriorMarginal]]:
    """Yield the indices and distributions of the evidence rows that need no sampling."""
    if len(rows := np.flatnonzero(find_gaussian_rows(pruned))):
        yield rows, PosteriorMarginal.from_normal(*condition_gaussian(pruned.select_rows(rows)))
    categorical_rows = np.flatnonzero(~pruned.is_unobserved[pruned.network.continuous_variables].any(axis=0))
    for rows, elimination in _plan_eliminations(pruned, categorical_rows, max_cost):
        yield rows, PosteriorMarginal(elimination.compute_probabilities(), None, np.zeros(len(rows)))


def _plan_eliminations(
    pruned: PrunedNetwork, rows: np.ndarray, max_cost: float
) -> Iterator[tuple[np.ndarray, VariableElimination]]:
    """Yield groups of `rows`, each with its elimination. Rows that exceed `max_cost` or MAX_FACTOR_CELLS are omitted.

    A group is split recursively, by whether one variable is observed, while that is cheaper than one joint elimination.
    """
    if not len(rows):
        return
    elimination = VariableElimination(pruned.select_rows(rows), max_cost)
    unobserved_fractions = elimination.pruned.is_unobserved.mean(axis=1)
    has_single_pattern = np.isin(unobserved_fractions, (0, 1)).all()
    row_budget = 20 * COST_PER_FACTOR * len(elimination.factor_axes) / len(rows)
    # Planning is itself expensive, so `elimination.plan` is evaluated last.
    is_joint_cheaper = COST_PER_CELL * elimination.cell_count <= max_cost and (
        has_single_pattern
        or (COST_PER_CELL * elimination.cells_per_row <= row_budget and elimination.plan.cost <= row_budget)
    )
    if is_joint_cheaper and elimination.plan.max_factor_cells <= MAX_FACTOR_CELLS and elimination.plan.cost <= max_cost:
        yield rows, elimination
    elif not has_single_pattern:
        split_variable = np.abs(unobserved_fractions - 0.5).argmin()
        is_unobserved = elimination.pruned.is_unobserved[split_variable]
        yield from _plan_eliminations(pruned, rows[is_unobserved], max_cost)
        yield from _plan_eliminations(pruned, rows[~is_unobserved], max_cost)
