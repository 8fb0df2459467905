"""The state of a chain, and the Metropolis-Hastings test that accepts or rejects a proposed move."""

import math
from typing import NamedTuple

import numpy as np

from bnsl_cli.algorithms.local.moves import SearchState, make_search_state
from bnsl_cli.algorithms.posterior.fit_meter import FitMeter, charge_family, make_fit_meter
from bnsl_cli.algorithms.posterior.graph_prior import DegreeCounts, GraphPrior, count_degrees, toggle_arc_with_prior
from bnsl_cli.core.problem import Problem
from bnsl_cli.graph.mutable_dag import Dag, find_ancestors
from bnsl_cli.jit import inline_kernel
from bnsl_cli.scores.scorer import Scorer, get_cached_approximation, get_cached_score
from bnsl_cli.stats.rng import draw_uniform

# The columns of ChainState.scores and ChainState.proposed_scores.
EXACT_SCORE_COLUMN, APPROXIMATE_SCORE_COLUMN = range(2)

SCREENING_WEIGHT = 0.7
SCREENING_OFFSET = 1.0
"""The first acceptance test scales and shifts the estimated gain, to tolerate the error of the approximation."""
MIN_LOG_ACCEPTANCE = -40
"""A move with no higher log acceptance probability is rejected without a random draw."""


class ChainState(NamedTuple):
    """The current DAG of a chain, its family scores, scratch arrays and accumulated samples."""

    search_state: SearchState
    degree_counts: DegreeCounts
    scores: np.ndarray
    """float[variable, (exact, approximate)]: the family scores."""
    has_approximation: bool
    toggles: np.ndarray
    """Scratch, int[k, (parent, child)]: the arcs that the proposed move adds or removes."""
    changed_children: np.ndarray
    """Scratch, int[k]: the distinct children in `toggles`."""
    proposed_scores: np.ndarray
    """Scratch, float[k, (exact, approximate)]: the scores of `changed_children` after the move."""
    arc_counts: np.ndarray
    """int32[parent, child]: the number of samples that contain the arc."""
    fit_meter: FitMeter


def make_chain_state(problem: Problem, initial_arcs: np.ndarray) -> ChainState:
    """Return the state of a chain at `initial_arcs`, bool[parent, child]. The caller fills in `scores`."""
    variable_count = problem.size
    return ChainState(
        search_state=make_search_state(problem, initial_arcs),
        degree_counts=count_degrees(initial_arcs),
        scores=np.zeros((variable_count, 2)),
        has_approximation=problem.score.has_approximation,
        toggles=np.empty((4 * variable_count, 2), np.int64),
        changed_children=np.empty(variable_count, np.int64),
        proposed_scores=np.empty((variable_count, 2)),
        arc_counts=np.zeros((variable_count, variable_count), np.int32),
        fit_meter=make_fit_meter(problem),
    )


@inline_kernel
def satisfies_constraints(search_state: SearchState, toggles: np.ndarray, toggle_count: int) -> bool:
    """Return whether no arc in `toggles[:toggle_count]` is required or forbidden."""
    for k in range(toggle_count):
        parent, child = toggles[k, 0], toggles[k, 1]
        if search_state.required[parent, child] or not search_state.candidates[child, parent]:
            return False
    return True


@inline_kernel
def try_move(
    scorer: Scorer,
    prior: GraphPrior,
    state: ChainState,
    toggle_count: int,
    hastings_ratio: float,
    temperature: float,
    stream: np.ndarray,
) -> None:
    """Apply the move in `state.toggles[:toggle_count]`, and revert it unless it is accepted.

    This is delayed acceptance (Christen and Fox 2005): a first test on approximate scores rejects most moves before
    they are scored exactly, and a second test corrects for the first, so that the stationary distribution is exact.
    `temperature` divides only the log likelihood, since a tempered prior would favour dense graphs.
    """
    dag = state.search_state.dag
    children = state.changed_children
    proposed_scores = state.proposed_scores
    log_ratio = _apply_toggles(prior, state, toggle_count)
    log_ratio += math.log(hastings_ratio)

    child_count = 0
    accepted = True
    for k in range(toggle_count):
        child = state.toggles[k, 1]
        is_new = True
        for previous in range(child_count):
            is_new &= children[previous] != child
        if is_new:
            children[child_count] = child
            child_count += 1
            accepted &= dag.in_degrees[child] <= state.search_state.max_parents

    forward_gain = log_ratio
    reverse_gain = -log_ratio
    for k in range(child_count if accepted and state.has_approximation else 0):
        child = children[k]
        charge_family(state.fit_meter, dag, child, APPROXIMATE_SCORE_COLUMN)
        proposed_scores[k, APPROXIMATE_SCORE_COLUMN] = get_cached_approximation(
            scorer, child, dag.parents[child], dag.in_degrees[child]
        )
        forward_gain += _estimate_gain(state.scores[child], proposed_scores[k]) / temperature
    forward_log_probability = _compute_screening_log_probability(state, forward_gain)
    accepted = accepted and _draw_acceptance(forward_log_probability, stream)

    for k in range(child_count):
        accepted = accepted and not _is_on_cycle(dag, children[k])

    for k in range(child_count if accepted else 0):
        child = children[k]
        charge_family(state.fit_meter, dag, child, EXACT_SCORE_COLUMN)
        proposed_scores[k, EXACT_SCORE_COLUMN] = get_cached_score(
            scorer, child, dag.parents[child], dag.in_degrees[child]
        )
        log_ratio += (proposed_scores[k, EXACT_SCORE_COLUMN] - state.scores[child, EXACT_SCORE_COLUMN]) / temperature
        reverse_gain += _estimate_gain(proposed_scores[k], state.scores[child]) / temperature
    reverse_log_probability = _compute_screening_log_probability(state, reverse_gain)
    accepted = accepted and _draw_acceptance(log_ratio + reverse_log_probability - forward_log_probability, stream)

    if not accepted:
        _apply_toggles(prior, state, toggle_count)
        return
    for k in range(child_count):
        state.scores[children[k], EXACT_SCORE_COLUMN] = proposed_scores[k, EXACT_SCORE_COLUMN]
        state.scores[children[k], APPROXIMATE_SCORE_COLUMN] = proposed_scores[k, APPROXIMATE_SCORE_COLUMN]


@inline_kernel
def _estimate_gain(old_scores: np.ndarray, new_scores: np.ndarray) -> float:
    """Return the approximate change of a family's score.

    The baseline is the lower of the old scores, so that an overestimate does not block moves from that family.
    """
    return new_scores[APPROXIMATE_SCORE_COLUMN] - min(
        old_scores[EXACT_SCORE_COLUMN], old_scores[APPROXIMATE_SCORE_COLUMN]
    )


@inline_kernel
def _compute_screening_log_probability(state: ChainState, estimated_gain: float) -> float:
    """Return the log probability that a move passes the first test: 0 if the score has no approximation."""
    return min(SCREENING_WEIGHT * estimated_gain + SCREENING_OFFSET, 0.0) if state.has_approximation else 0.0


@inline_kernel
def _draw_acceptance(log_probability: float, stream: np.ndarray) -> bool:
    """Return True with probability min(1, exp(`log_probability`))."""
    if log_probability >= 0:
        return True
    return log_probability > MIN_LOG_ACCEPTANCE and draw_uniform(stream) < math.exp(log_probability)


@inline_kernel
def _apply_toggles(prior: GraphPrior, state: ChainState, toggle_count: int) -> float:
    """Toggle the arcs in `state.toggles[:toggle_count]`, and return the change in the log prior."""
    log_prior_change = 0.0
    for k in range(toggle_count):
        parent, child = state.toggles[k, 0], state.toggles[k, 1]
        log_prior_change += toggle_arc_with_prior(prior, state.degree_counts, state.search_state.dag, parent, child)
    return log_prior_change


@inline_kernel
def _is_on_cycle(dag: Dag, node: int) -> bool:
    """Return whether `node` has an arc to one of its ancestors."""
    has_cycle = False
    for k in range(find_ancestors(dag, node, -1)):
        has_cycle |= dag.arcs[node, dag.ancestors[k]]
    return has_cycle
