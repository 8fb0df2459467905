"""BOSS-FCI (Ramsey, Andrews and Spirtes 2025): the scheme of GFCI, with BOSS as its score-based stage."""

import numpy as np

from bnsl_cli.algorithms.fci import FciParams, orient_and_report_pag, remove_possible_d_sep_edges
from bnsl_cli.algorithms.orders.boss import BossParams, run_boss
from bnsl_cli.algorithms.separation.orientation import CONSTRAINT_BASED_TRAITS
from bnsl_cli.algorithms.separation.params import HybridParams
from bnsl_cli.algorithms.separation.thinning import Skeleton
from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.dag import list_parents, sort_topologically
from bnsl_cli.graph.graph import Graph


class BossFciParams(FciParams, HybridParams, BossParams):
    """The parameters of `boss-fci`."""


@algorithm("boss-fci", BossFciParams, run_boss.honours, allows_latent_variables=True, **CONSTRAINT_BASED_TRAITS)
def run_boss_fci(problem: Problem, params: BossFciParams, run: Run) -> Graph:
    """BOSS-FCI (Ramsey, Andrews and Spirtes 2025): BOSS, then tests that allow for latent variables."""
    with run.budget.limit_to_fraction(0.5):
        dag = run_boss.search(problem, params, run)
    run.output.trace.clear()  # its scores are not those of the returned graph
    dag_edges = dag.skeleton
    parents = list_parents(dag.arcs)
    positions = np.argsort(sort_topologically(dag.arcs))

    # A DAG needs extra edges to fit the effects of latent variables. The tests remove them.
    skeleton = Skeleton(problem.restrict_to_edges(dag_edges), params, run)
    skeleton.test_neighbour_subsets()

    def get_separating_set(x: int, y: int) -> list[int] | None:
        """Return the set that a test found, or for a pair that BOSS left apart, the parents of the later variable.

        Those parents include a common neighbour unless it is a collider, so the PAG keeps BOSS's unshielded colliders.
        """
        if dag_edges[x, y]:
            return skeleton.get_separating_set(x, y)
        return parents[x if positions[x] > positions[y] else y]

    remove_possible_d_sep_edges(problem, skeleton, get_separating_set, params.largest_separator)
    return orient_and_report_pag(problem, skeleton.edges, get_separating_set, run)
