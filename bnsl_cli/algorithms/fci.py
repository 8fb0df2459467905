"""Fast Causal Inference, which allows for latent confounders."""

import numpy as np
from pydantic import Field

from bnsl_cli.algorithms.separation.orientation import CONSTRAINT_BASED_TRAITS
from bnsl_cli.algorithms.separation.thinning import Skeleton
from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.params import ObservedDfParams
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.graph import Graph
from bnsl_cli.graph.pag import Pag, SeparatingSetLookup
from bnsl_cli.graph.pag_marks import convert_marks_to_arcs, list_pag_edges


class FciParams(ObservedDfParams):
    """The parameters of `fci`."""

    largest_separator: int = Field(3, ge=0)
    """The most variables in a separator that is sought beyond a pair's neighbours. Time grows steeply with it."""


@algorithm("fci", FciParams, allows_latent_variables=True, **CONSTRAINT_BASED_TRAITS)
def run_fci(problem: Problem, params: FciParams, run: Run) -> Graph:
    """FCI (Spirtes, Meek and Richardson 1995), for data with latent variables."""
    skeleton = Skeleton(problem, params, run)
    skeleton.test_neighbour_subsets()
    if run.budget.should_stop():
        return problem.graph(problem.required)
    remove_possible_d_sep_edges(problem, skeleton, skeleton.get_separating_set, params.largest_separator)
    return orient_and_report_pag(problem, skeleton.edges, skeleton.get_separating_set, run)


def remove_possible_d_sep_edges(
    problem: Problem, skeleton: Skeleton, get_separating_set: SeparatingSetLookup, max_order: int
) -> None:
    """Remove each edge of `skeleton` that up to `max_order` variables of an endpoint's Possible-D-SEP separate.

    With latent variables, a separating set may need variables that are adjacent to neither endpoint.
    """
    edges = skeleton.edges
    initial_pag = Pag(edges.copy(), problem.allowed, get_separating_set)
    possible_d_sep = np.zeros_like(edges)
    for x in range(problem.size):
        if skeleton.run.budget.should_stop():
            return
        possible_d_sep[x, list(initial_pag.find_possible_d_sep(x))] = True
    for order in range(1, max_order + 1):
        for x in range(problem.size):
            skeleton.test_edges(x, np.flatnonzero(edges[x]), possible_d_sep[x], order)


def orient_and_report_pag(
    problem: Problem, edges: np.ndarray, get_separating_set: SeparatingSetLookup, run: Run
) -> Graph:
    """Orient `edges` by the colliders and Zhang's rules, and store the PAG in `run.details["pag"]`.

    In the returned graph, an edge is directed if it has exactly one arrowhead.
    """
    pag = Pag(edges, problem.allowed, get_separating_set)
    pag.apply_orientation_rules(run.budget.should_stop)
    run.details["pag"] = list_pag_edges(pag.marks, problem.data.names)
    return problem.graph(convert_marks_to_arcs(pag.marks), "cpdag")
