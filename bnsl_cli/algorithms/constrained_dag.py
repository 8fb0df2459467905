"""Greedy construction of a DAG that satisfies the constraints, from a ranked list of candidate arcs."""

import numpy as np

from bnsl_cli.algorithms.local.moves import SearchState, can_add_arc, make_search_state
from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.graph.mutable_dag import creates_cycle, toggle_arc
from bnsl_cli.jit import kernel


def build_constrained_dag(constraints: Constraints, candidate_arcs: np.ndarray) -> np.ndarray:
    """Return a DAG, bool[parent, child], of the required arcs and as many `candidate_arcs` as can be added in order.

    `candidate_arcs` is int[k, (parent, child)]. An arc that would violate a constraint or create a cycle is reversed,
    or skipped if its reverse would too.
    """
    search_state = make_search_state(constraints, constraints.required)
    _add_legal_arcs(search_state, np.ascontiguousarray(candidate_arcs, np.int64).reshape(-1, 2))
    return search_state.dag.arcs


def build_consensus_dag(constraints: Constraints, probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Return a DAG of the edges whose probability exceeds `threshold`. `probabilities` is float[parent, child].

    The arcs are added in descending order of probability, each in its more probable direction if that is legal.
    """
    edge_probabilities = probabilities + probabilities.T
    is_preferred_direction = (probabilities > probabilities.T) | np.triu(probabilities == probabilities.T)
    candidate_arcs = np.argwhere((edge_probabilities > threshold) & is_preferred_direction)
    ranking = np.argsort(-probabilities[candidate_arcs[:, 0], candidate_arcs[:, 1]], kind="stable")
    return build_constrained_dag(constraints, candidate_arcs[ranking])


@kernel
def _add_legal_arcs(search_state: SearchState, candidate_arcs: np.ndarray) -> None:
    """Add each of `candidate_arcs`, or else its reverse, to `search_state.dag` if that is legal."""
    dag = search_state.dag
    for k in range(len(candidate_arcs)):
        for direction in range(2):
            parent, child = candidate_arcs[k, direction], candidate_arcs[k, 1 - direction]
            is_absent = not dag.arcs[parent, child] and not dag.arcs[child, parent]
            if is_absent and can_add_arc(search_state, parent, child) and not creates_cycle(dag, parent, child):
                toggle_arc(dag, parent, child)
