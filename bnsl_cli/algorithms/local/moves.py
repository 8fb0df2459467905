"""Single-arc moves (addition, removal and reversal): their legality and their score gains."""

from typing import NamedTuple

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.problem import Problem
from bnsl_cli.graph.mutable_dag import Dag, creates_cycle, find_ancestors, make_dag, toggle_arc, toggle_member
from bnsl_cli.jit import inline_kernel, int64, kernel
from bnsl_cli.scores.scorer import Scorer, compute_family_score, score_additions
from bnsl_cli.stats.rng import draw_integer_below

NO_MOVE = 0
TOGGLE_MOVE = 1
"""Adds an absent arc, or removes a present one."""
REVERSE_MOVE = 2


class SearchState(NamedTuple):
    """The current DAG of a local search, with the constraints that its moves must satisfy."""

    dag: Dag
    candidates: np.ndarray
    """bool[child, parent]: the allowed arcs."""
    required: np.ndarray
    """bool[parent, child]: the required arcs."""
    max_parents: int


class GainTable(NamedTuple):
    """The cached score gain of every arc toggle. Only the rows of children whose parents changed are recomputed."""

    toggle_gains: np.ndarray
    """float[child, parent]: the gain of adding or removing that parent, or -inf if a constraint forbids it."""
    family_scores: np.ndarray
    """float[child]: the score of the child given its current parents."""
    is_stale: np.ndarray
    """bool[child]: whether the child's row must be recomputed."""
    addition_upper_bounds: np.ndarray
    """float[child]: an upper bound on the gain of any parent addition that keeps the graph acyclic."""


def make_search_state(constraints: Constraints, arcs: np.ndarray) -> SearchState:
    """Return a search state that holds a copy of `arcs`, bool[parent, child], and the `constraints`."""
    candidates = np.ascontiguousarray(constraints.allowed.T)
    return SearchState(make_dag(arcs), candidates, constraints.required, constraints.max_parents)


def make_gain_table(variable_count: int) -> GainTable:
    """Return a gain table in which every row is stale."""
    return GainTable(
        toggle_gains=np.empty((variable_count, variable_count)),
        family_scores=np.zeros(variable_count),
        is_stale=np.ones(variable_count, bool),
        addition_upper_bounds=np.empty(variable_count),
    )


@inline_kernel
def update_stale_gains(scorer: Scorer, state: SearchState, gains: GainTable, evaluation_budget: int) -> int:
    """Recompute the stale rows of `gains`. Return the unused `evaluation_budget`, or -1 if stale rows remain."""
    variable_count = len(gains.is_stale)
    for child in range(variable_count):
        if gains.is_stale[child]:
            if evaluation_budget <= 0:
                return -1
            _update_child_gains(scorer, state, gains, child)
            evaluation_budget = max(evaluation_budget - variable_count, 0)
    return evaluation_budget


@inline_kernel
def _update_child_gains(scorer: Scorer, state: SearchState, gains: GainTable, child: int) -> None:
    """Recompute the family score of `child`, and the gain of adding or removing each parent."""
    parents = state.dag.parents[child]
    parent_count = state.dag.in_degrees[child]
    toggle_gains = gains.toggle_gains[child]
    score = compute_family_score(scorer, child, parents, parent_count)
    can_add_parent = parent_count < state.max_parents
    if can_add_parent:
        score_additions(scorer, child, parents, parent_count, state.candidates[child], toggle_gains)
    for parent in range(len(toggle_gains)):
        toggle_gains[parent] = toggle_gains[parent] - score if can_add_parent else -np.inf
    for k in range(parent_count):
        if not state.required[parents[k], child]:
            reduced_count = list_toggled_parents(state.dag, parents[k], child, scorer.parent_buffer)
            toggle_gains[parents[k]] = compute_family_score(scorer, child, scorer.parent_buffer, reduced_count) - score
    gains.family_scores[child] = score
    gains.is_stale[child] = False
    gains.addition_upper_bounds[child] = np.inf


@inline_kernel
def list_toggled_parents(dag: Dag, parent: int, child: int, parent_buffer: np.ndarray) -> int:
    """Write the parents of `child`, with `parent` added or removed, to `parent_buffer`. Return their count."""
    for k in range(dag.in_degrees[child]):
        parent_buffer[k] = dag.parents[child, k]
    return toggle_member(parent_buffer, dag.in_degrees[child], parent)


@kernel
def apply_toggle(dag: Dag, gains: GainTable, parent: int, child: int) -> None:
    """Add or remove the arc `parent` -> `child`, and invalidate the entries of `gains` that depend on it."""
    if dag.arcs[parent, child]:
        # A removal can make additions to the ancestors of `parent` acyclic, so their upper bounds no longer hold.
        for k in range(find_ancestors(dag, parent, -1)):
            gains.addition_upper_bounds[dag.ancestors[k]] = np.inf
    toggle_arc(dag, parent, child)
    gains.is_stale[child] = True


@inline_kernel
def apply_move(dag: Dag, gains: GainTable, move: int, parent: int, child: int) -> None:
    """Apply `move`, TOGGLE_MOVE or REVERSE_MOVE, to the arc `parent` -> `child`."""
    apply_toggle(dag, gains, parent, child)
    if move == REVERSE_MOVE:
        apply_toggle(dag, gains, child, parent)


@inline_kernel
def can_add_arc(state: SearchState, parent: int, child: int) -> bool:
    """Return whether the constraints allow adding the arc `parent` -> `child`. Acyclicity is not checked."""
    return state.candidates[child, parent] and state.dag.in_degrees[child] < state.max_parents


@inline_kernel
def draw_move(state: SearchState, allowed_arcs: np.ndarray, stream: np.ndarray) -> tuple[int, int, int]:
    """Return a random (move, parent, child), with move = NO_MOVE if the drawn move is illegal.

    Half of the draws select a present arc, because those are a small fraction of `allowed_arcs`.
    """
    dag = state.dag
    if draw_integer_below(stream, 2):
        arc = allowed_arcs[draw_integer_below(stream, len(allowed_arcs))]
        parent, child = arc[0], arc[1]
        is_absent = not dag.arcs[parent, child] and not dag.arcs[child, parent]
        is_legal = is_absent and can_add_arc(state, parent, child) and not creates_cycle(dag, parent, child)
        return TOGGLE_MOVE if is_legal else NO_MOVE, parent, child
    child = draw_integer_below(stream, len(dag.in_degrees))
    if dag.in_degrees[child] == 0:
        return NO_MOVE, child, child
    parent = int64(dag.parents[child, draw_integer_below(stream, dag.in_degrees[child])])
    if state.required[parent, child]:
        return NO_MOVE, parent, child
    if draw_integer_below(stream, 2):
        return TOGGLE_MOVE, parent, child
    is_legal = can_add_arc(state, child, parent) and not creates_cycle(dag, child, parent)
    return REVERSE_MOVE if is_legal else NO_MOVE, parent, child


def list_allowed_arcs(problem: Problem) -> np.ndarray:
    """Return the allowed arcs of `problem`, as int[arc, (parent, child)]."""
    return np.ascontiguousarray(np.argwhere(problem.allowed))
