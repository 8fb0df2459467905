"""Local search over variable orders for a linear Gaussian score, after FLOP (Wienöbst, Henckel and Weichwald 2025).

Each variable's parents are chosen stepwise from its predecessors. When two neighbours in the order swap, only their
two regressions can change, and each continues from the parents that it had.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.algorithms.orders.ordering import sort_by_tier
from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.params import ScoreParams
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.jit import Record, kernel
from bnsl_cli.scores.interface import LinearScore
from bnsl_cli.stats.stepwise import (
    Regressions,
    add_parent,
    compute_regression_score,
    copy_regression,
    find_parent,
    grow_and_shrink,
    is_useful_parent,
    make_regressions,
    remove_parent,
    reset_regression,
)

MAX_STALLED_SWEEPS = 3
"""A sweep without gain still moves between orders of equal score, and so can open the way for the next."""
MAX_POSITIONS_PER_CALL = 200_000
RELAXED_MAX_PARENTS = 100
MAX_COEFFICIENT_COUNT = 200_000_000
MIN_STORED_PARENTS = 12
"""With over 1,400 variables, MAX_COEFFICIENT_COUNT lowers the limit on parents, but not below this."""


class DenseGraphParams(ScoreParams):
    """The parameters of a search that uses `LinearOrderSearch` when its score is linear."""

    max_parents: int = Field(12, ge=0)
    """The maximum number of parents of a variable. With the score bic-g, the default is 100."""

    @model_validator(mode="after")
    def _select_default_max_parents(self) -> Self:
        if self.score == "bic-g" and "max_parents" not in self.model_fields_set:
            object.__setattr__(self, "max_parents", RELAXED_MAX_PARENTS)
        return self


class LinearOrderState(NamedTuple):
    """Slot v holds the regression of variable v. Two more slots are scratch space for trial moves."""

    regressions: Regressions
    allowed: np.ndarray
    """bool[child, parent]"""
    order: np.ndarray
    is_candidate: np.ndarray
    """bool[slot, variable]: whether the variable is an allowed predecessor of the slot's child."""
    scores: np.ndarray
    """For each slot."""
    tolerance: float


class LinearOrderSearch:
    """Finds orders whose DAG scores well under a linear score. Differences up to `tolerance` are ties.

    It ignores required arcs and `max_parents`. Low-scoring orders need many more parents, so that limit would
    mask the gains of improving moves. `max_sweeps` limits all of its sweeps over the variables together.
    """

    def __init__(
        self, constraints: Constraints, score: LinearScore, tolerance: float, run: Run, max_sweeps: float = math.inf
    ) -> None:
        self._constraints = constraints
        self._run = run
        self._remaining_sweeps = max_sweeps
        variable_count = constraints.size
        slot_count = variable_count + 2
        self._state = LinearOrderState(
            make_regressions(*score, slot_count),
            np.ascontiguousarray(constraints.allowed.T),
            np.arange(variable_count),
            np.zeros((slot_count, variable_count), bool),
            np.zeros(slot_count),
            tolerance,
        )
        self._record: Any = Record(self._state)
        self._best_score = -math.inf
        self._best_order: np.ndarray | None = None
        self._best_arcs = np.zeros_like(constraints.allowed)

    @classmethod
    def from_problem(cls, problem: Problem, run: Run, max_sweeps: float = math.inf) -> Self:
        """Return the search under the linear form of the problem's score."""
        max_stored_parents = max(MAX_COEFFICIENT_COUNT // problem.size**2, MIN_STORED_PARENTS)
        parent_limit = min(max(problem.max_parents, RELAXED_MAX_PARENTS), max_stored_parents)
        return cls(problem, problem.score.build_linear_score(parent_limit), problem.score_tolerance, run, max_sweeps)

    def choose_initial_order(self) -> np.ndarray:
        """Return an order that starts at the strongest correlation, and goes on with the best-explained variable."""
        correlations = self._state.regressions.correlations[0]
        variable_count = len(correlations)
        cholesky_rows = np.zeros(correlations.shape)
        variances = np.ones(variable_count)
        order = [int(np.abs(correlations - np.eye(variable_count)).max(axis=1).argmax())]
        for step in range(variable_count - 1):
            pivot = order[-1]
            covariances = correlations[pivot] - cholesky_rows[:step, pivot] @ cholesky_rows[:step]
            cholesky_rows[step] = covariances / math.sqrt(variances[pivot]) if variances[pivot] > 1e-9 else 0
            variances -= cholesky_rows[step] ** 2
            variances[pivot] = np.inf
            order.append(int(variances.argmin()))
        return sort_by_tier(self._constraints, np.array(order))

    def _perturb_order(self, order: np.ndarray) -> np.ndarray:
        """Return `order` after log(variable_count) random swaps."""
        perturbed = order.copy()
        swap_count = max(round(math.log(len(order))), 1)
        for first, second in self._run.rng.integers(len(order), size=(swap_count, 2)).tolist():
            perturbed[[first, second]] = perturbed[[second, first]]
        return sort_by_tier(self._constraints, perturbed)

    def optimise_order(
        self, order: np.ndarray, max_stalled_sweeps: int = MAX_STALLED_SWEEPS
    ) -> tuple[float, np.ndarray]:
        """Return the score and the order of a local optimum near `order`. `get_arcs` then gives its DAG."""
        rng = self._run.rng
        self._state.order[:] = order
        score = _fit_order(self._record)
        batch_size = max(MAX_POSITIONS_PER_CALL // len(order), 1)
        stalled_sweeps = 0
        while stalled_sweeps < max_stalled_sweeps and not self._should_stop():
            self._remaining_sweeps -= 1
            variables = rng.permutation(len(order))
            first_direction = 1 if rng.random() < 0.5 else -1
            gain = 0.0
            for start in range(0, len(order), batch_size):
                if not (start and self._run.budget.should_stop()):
                    gain += _reinsert_variables(self._record, variables[start : start + batch_size], first_direction)
            score += gain
            stalled_sweeps = 0 if gain > len(order) * self._state.tolerance else stalled_sweeps + 1
        return score, self._state.order.copy()

    def run_iterations(self, iteration_count: int) -> np.ndarray:
        """Continue an iterated local search, and return its best DAG so far, edited to satisfy the constraints.

        The first iteration ever optimises the initial order. Each later one perturbs the best order and optimises that.
        """
        for _ in range(iteration_count):
            if self._best_order is None:
                score, order = self.optimise_order(self.choose_initial_order())
            elif self._should_stop():
                break
            else:
                score, order = self.optimise_order(self._perturb_order(self._best_order), max_stalled_sweeps=1)
            if score > self._best_score - self._state.tolerance:
                self._best_score = max(score, self._best_score)
                self._best_order = order
                self._best_arcs = self.get_arcs()
        return build_constrained_dag(self._constraints, np.argwhere(self._best_arcs))

    def get_arcs(self) -> np.ndarray:
        """Return bool[parent, child] for the order that was optimised last."""
        regressions = self._state.regressions
        variable_count = self._constraints.size
        is_used = np.arange(regressions.parents.shape[1]) < regressions.parent_counts[:variable_count, None]
        arcs = np.zeros((variable_count, variable_count), bool)
        arcs[regressions.parents[:variable_count][is_used], np.nonzero(is_used)[0]] = True
        return arcs

    def _should_stop(self) -> bool:
        return self._remaining_sweeps <= 0 or self._run.budget.should_stop()


@kernel
def _fit_order(state: LinearOrderState) -> float:
    """Choose every variable's parents afresh, and return the total score."""
    total = 0.0
    for position in range(len(state.order)):
        child = state.order[position]
        for other_position in range(len(state.order)):
            other = state.order[other_position]
            state.is_candidate[child, other] = other_position < position and state.allowed[child, other]
        reset_regression(state.regressions, child, child)
        grow_and_shrink(state.regressions, child, state.is_candidate[child])
        state.scores[child] = compute_regression_score(state.regressions, child)
        total += state.scores[child]
    return total


@kernel
def _reinsert_variables(state: LinearOrderState, variables: np.ndarray, first_direction: int) -> float:
    """Move each of `variables` to its best position, and return the gain. Among equals, the last one tried wins."""
    order = state.order
    mover_slot = len(order)
    passed_slot = len(order) + 1
    total_gain = 0.0
    for variable in variables:
        origin = 0
        for position in range(len(order)):
            origin = position if order[position] == variable else origin

        best_position = origin
        best_gain = 0.0
        for direction in range(first_direction, -2 * first_direction, -2 * first_direction):
            copy_regression(state.regressions, variable, mover_slot)
            state.scores[mover_slot] = state.scores[variable]
            for other in range(len(order)):
                state.is_candidate[mover_slot, other] = state.is_candidate[variable, other]
            gain = 0.0
            for position in range(origin + direction, len(order) if direction > 0 else -1, direction):
                passed = order[position]
                was_candidate = state.is_candidate[passed, variable]
                gain += _change_predecessor(state, mover_slot, mover_slot, passed, direction > 0)
                gain += _change_predecessor(state, passed, passed_slot, variable, direction < 0)
                state.is_candidate[passed, variable] = was_candidate
                if gain > best_gain - state.tolerance:
                    best_position = position
                    best_gain = max(gain, best_gain)

        direction = 1 if best_position > origin else -1
        for position in range(origin, best_position, direction):
            passed = order[position + direction]
            order[position] = passed
            order[position + direction] = variable
            total_gain += _change_predecessor(state, variable, variable, passed, direction > 0)
            total_gain += _change_predecessor(state, passed, passed, variable, direction < 0)
    return total_gain


@kernel
def _change_predecessor(
    state: LinearOrderState, source: int, destination: int, variable: int, is_predecessor: bool
) -> float:
    """Give the regression in slot `source` another predecessor, or take one away, and return the change in score.

    If its parents change, the result is written to the slot `destination`. The candidates of `source` always change.
    """
    regressions = state.regressions
    is_candidate = state.is_candidate[source]
    is_candidate[variable] = is_predecessor and state.allowed[regressions.children[source], variable]
    parent_index = -1
    if is_predecessor:
        if not (is_candidate[variable] and is_useful_parent(regressions, source, variable)):
            return 0.0
    else:
        parent_index = find_parent(regressions, source, variable)
        if parent_index < 0:
            return 0.0

    if destination != source:
        copy_regression(regressions, source, destination)
    if is_predecessor:
        add_parent(regressions, destination, variable)
    else:
        remove_parent(regressions, destination, parent_index)
    grow_and_shrink(regressions, destination, is_candidate)
    old_score = state.scores[source]
    state.scores[destination] = compute_regression_score(regressions, destination)
    return state.scores[destination] - old_score
