"""Best order score search (Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld 2023)."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from bnsl_cli.algorithms.orders.greedy_parents import (
    EVALUATION_COUNT_INDEX,
    GrowShrinkForest,
    compute_greedy_score,
    make_grow_shrink_forest,
)
from bnsl_cli.algorithms.orders.k2 import build_greedy_graph
from bnsl_cli.algorithms.orders.linear_orders import DenseGraphParams, LinearOrderSearch
from bnsl_cli.algorithms.orders.ordering import ORDER_CONSTRAINT_KINDS, draw_random_order
from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.graph import Graph
from bnsl_cli.jit import inline_kernel, kernel
from bnsl_cli.scores.scorer import Scorer, compute_graph_score

# The outcomes of _move_to_best_position.
STATUS_UNCHANGED, STATUS_MOVED, STATUS_INTERRUPTED = range(3)


class BossParams(DenseGraphParams):
    """The parameters of `boss`."""

    restarts: int = Field(9, ge=0)
    """Further searches, each from a new random order."""


@algorithm("boss", BossParams, ORDER_CONSTRAINT_KINDS)
def run_boss(problem: Problem, params: BossParams, run: Run) -> Graph:
    """Best order score search: move each variable to its best position in the order, until none moves."""
    scorer = problem.make_scorer()
    best_arcs = problem.required
    best_score = -np.inf
    for arcs in _iterate_optima(problem, scorer, params.restarts + 1, run):
        score = compute_graph_score(scorer, arcs)
        if score > best_score:
            best_arcs = arcs
            best_score = score
            run.record(score)
    return problem.graph(best_arcs)


def _iterate_optima(problem: Problem, scorer: Scorer, search_count: int, run: Run) -> Iterator[np.ndarray]:
    """Yield the DAG of each search. A linear score has a faster search, which applies unless `max_parents` binds."""
    linear_search = LinearOrderSearch.from_problem(problem, run) if problem.score.is_linear else None
    forest = None
    for index in run.steps(search_count):
        order = draw_random_order(problem, run.rng)
        if linear_search is not None:
            _, linear_order = linear_search.optimise_order(order if index else linear_search.choose_initial_order())
            arcs = linear_search.get_arcs()
            if arcs.sum(axis=0).max() <= problem.max_parents:
                yield arcs
                continue
            order = linear_order
            linear_search = None
        forest = forest or make_grow_shrink_forest(problem, has_shrink_phase=True)
        arcs = build_greedy_graph(scorer, forest, order, run)
        if not run.budget.should_stop():
            _optimise_order(problem, scorer, forest, order, run)
            arcs = build_greedy_graph(scorer, forest, order)
        yield arcs


def _optimise_order(problem: Problem, scorer: Scorer, forest: GrowShrinkForest, order: np.ndarray, run: Run) -> None:
    """Move each variable to its best position in `order`, in place, until a whole pass changes nothing."""
    positions = order.argsort()
    has_moved = True
    while has_moved:
        has_moved = False
        for variable in run.rng.permutation(problem.size).tolist():
            outcome = STATUS_INTERRUPTED
            while outcome == STATUS_INTERRUPTED and not run.budget.should_stop():
                outcome = _move_to_best_position(
                    scorer, forest, order, positions, variable, problem.evaluations_per_call
                )
            has_moved |= outcome == STATUS_MOVED


@kernel
def _move_to_best_position(
    scorer: Scorer,
    forest: GrowShrinkForest,
    order: np.ndarray,
    positions: np.ndarray,
    variable: int,
    max_evaluations: int,
) -> int:
    """Score `variable` at every position of `order`, and move it to the best. Return a STATUS_ constant.

    After about `max_evaluations` score evaluations, restore `order` and return STATUS_INTERRUPTED. `forest` caches
    those evaluations, so a repeated call progresses further.
    """
    initial_position = positions[variable]
    evaluation_limit = forest.counters[EVALUATION_COUNT_INDEX] + max_evaluations
    _move_variable(order, positions, variable, 0)
    # Gains are relative to position 0.
    gain = best_gain = initial_gain = 0.0
    best_position = 0
    variable_score = compute_greedy_score(scorer, forest, variable, positions)
    for position in range(1, len(order)):
        # Swapping adjacent variables changes the parents of only those two.
        successor = order[position]
        gain -= variable_score + compute_greedy_score(scorer, forest, successor, positions)
        _move_variable(order, positions, variable, position)
        variable_score = compute_greedy_score(scorer, forest, variable, positions)
        gain += variable_score + compute_greedy_score(scorer, forest, successor, positions)
        if forest.counters[EVALUATION_COUNT_INDEX] > evaluation_limit:
            _move_variable(order, positions, variable, initial_position)
            return STATUS_INTERRUPTED
        if gain > best_gain:
            best_position = position
            best_gain = gain
        if position == initial_position:
            initial_gain = gain
    has_improved = best_gain > initial_gain + forest.score_tolerance
    _move_variable(order, positions, variable, best_position if has_improved else initial_position)
    return STATUS_MOVED if has_improved else STATUS_UNCHANGED


@inline_kernel
def _move_variable(order: np.ndarray, positions: np.ndarray, variable: int, new_position: int) -> None:
    """Move `variable` to `new_position` in `order`, and update the inverse permutation `positions`."""
    step = 1 if new_position > positions[variable] else -1
    for position in range(positions[variable], new_position, step):
        order[position] = order[position + step]
        positions[order[position]] = position
    order[new_position] = variable
    positions[variable] = new_position
