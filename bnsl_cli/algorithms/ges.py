"""Greedy equivalence search (Chickering 2002).

Both of the paper's operators add a clique C of y's undirected neighbours to its parents: NA ∪ T for Insert(x, y, T),
and NA minus H for Delete(x, y, H). The operators are therefore enumerated by clique.
With constraints, an equivalence class contains only the DAGs that satisfy them.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.params import ScoreParams
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.bitset import ZERO, clear_lowest_bit, find_lowest_bit, get_bit_mask, has_member, pack_bitsets
from bnsl_cli.graph.cpdag import compute_cpdag, extend_to_dag
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.graph.graph import Graph
from bnsl_cli.jit import kernel
from bnsl_cli.scores.scorer import Scorer, compute_graph_score, get_cached_score, score_additions

MAX_UNPENALISED_VARIABLES = 100


class OperatorGroup(NamedTuple):
    """The Insert or Delete operators that share a target y and a clique, and differ in x."""

    clique: np.ndarray
    gains: np.ndarray
    """float[x]"""


class GesParams(ScoreParams):
    """The parameters of `ges`."""

    min_gain: float | None = Field(None, ge=0, allow_inf_nan=False)
    """The score that an edge must add. The default is log(variables / 100), or 0 for up to 100 variables."""


@algorithm("ges", GesParams, returns="cpdag", supports_interventions=False)
def run_ges(problem: Problem, params: GesParams, run: Run) -> Graph:
    """Greedy equivalence search: insert edges into an equivalence class, then delete edges, while the score rises."""
    # Among very many candidates, thousands of false edges gain a little, and they would take most of the time.
    default_gain = math.log(max(problem.size / MAX_UNPENALISED_VARIABLES, 1))
    search = _EquivalenceSearch(problem, default_gain if params.min_gain is None else params.min_gain, run)
    search.run_phase(search.iterate_insertions, is_forward=True)
    search.run_phase(search.iterate_deletions, is_forward=False)
    return problem.graph(search.pattern, "cpdag")


class _EquivalenceSearch:
    """The current equivalence class of a greedy search, as the CPDAG `pattern`, with its `score`.

    The gain of an operator includes `edge_penalty` for each edge, and `score` does not.
    """

    def __init__(self, problem: Problem, edge_penalty: float, run: Run) -> None:
        self.problem = problem
        self.edge_penalty = edge_penalty
        self.run = run
        self.scorer = problem.make_scorer()
        candidates = np.ascontiguousarray(problem.allowed.T)
        self.is_irreversible = ~candidates
        self.pattern = compute_cpdag(problem.required, self.is_irreversible)
        self.adjacent_nodes = list(map(set, list_parents(problem.required | problem.required.T)))
        self.score = compute_graph_score(self.scorer, problem.required)
        # Edges alternate between directed and undirected, so the same families recur.
        compute_gains = partial(_compute_addition_gains, self.scorer, candidates, edge_penalty)
        self._get_addition_gains = lru_cache(4 * problem.size)(compute_gains)

    def run_phase(self, iterate_operators: Callable[[int], Iterator[OperatorGroup]], is_forward: bool) -> None:
        """Apply the best valid operator from `iterate_operators(y)`, over all y, until none increases the score."""
        operators: dict[int, list[OperatorGroup]] = {}
        best_gains = np.zeros(self.problem.size)
        stale_targets = set(range(self.problem.size))
        for _ in self.run.steps():
            for y in stale_targets:
                if self.run.budget.should_stop():
                    return
                operators[y] = [
                    group for group in iterate_operators(y) if group.gains.max() > self.problem.score_tolerance
                ]
                best_gains[y] = max((group.gains.max() for group in operators[y]), default=0)
            best_operator = self._find_best_valid_operator(operators, best_gains, is_forward)
            if best_operator is None:
                return
            gain, x, y, dag = best_operator
            pattern = compute_cpdag(dag, self.is_irreversible)
            # A target's operators depend on its incident edges, and on the adjacencies of its neighbours.
            changed_endpoints = np.divmod(np.flatnonzero(pattern != self.pattern), len(dag))
            stale_targets = set(np.concatenate(changed_endpoints).tolist())
            self.pattern = pattern
            self.adjacent_nodes[x] ^= {y}
            self.adjacent_nodes[y] ^= {x}
            stale_targets.update(self._get_parents_and_neighbours(x)[1], self._get_parents_and_neighbours(y)[1])
            self.score += gain + (self.edge_penalty if is_forward else -self.edge_penalty)
            self.run.record(self.score)

    def iterate_insertions(self, y: int) -> Iterator[OperatorGroup]:
        """Yield the Insert operators with target `y`. An inapplicable or useless x has gain 0."""
        parents, neighbours = self._get_parents_and_neighbours(y)
        for clique in self._iterate_cliques(neighbours, self.problem.max_parents - len(parents) - 1):
            gains, candidates = self._get_addition_gains(y, tuple(sorted(parents + clique)))
            candidates = candidates - self.adjacent_nodes[y]
            # The clique must contain every neighbour of y that is adjacent to x.
            for node in neighbours:
                if candidates and node not in clique:
                    candidates -= self.adjacent_nodes[node]
            if candidates:
                group = OperatorGroup(np.array(clique, int), np.zeros(len(gains)))
                group.gains[list(candidates)] = gains[list(candidates)]
                yield group

    def iterate_deletions(self, y: int) -> Iterator[OperatorGroup]:
        """Yield the Delete operators with target `y`. An inapplicable x has gain 0."""
        parents, neighbours = self._get_parents_and_neighbours(y)
        for clique in self._iterate_cliques(neighbours, len(neighbours)):
            gains = np.zeros(self.problem.size)
            for x in parents + neighbours:
                if self.adjacent_nodes[x].issuperset(clique) and not self.problem.required[x, y]:
                    other_parents = [node for node in parents + clique if node != x]
                    loss = self._score_family(y, [*other_parents, x]) - self._score_family(y, other_parents)
                    gains[x] = self.edge_penalty - loss
            yield OperatorGroup(np.array(clique, int), gains)

    def _find_best_valid_operator(
        self, operators: dict[int, list[OperatorGroup]], best_gains: np.ndarray, is_forward: bool
    ) -> tuple[float, int, int, np.ndarray] | None:
        """Return the gain, x and y of the best valid operator and a DAG of the resulting class, or None."""
        # Theorem 15: for an insertion, the clique must block every semi-directed path from y to x.
        successors = pack_bitsets(self.pattern if is_forward else np.zeros_like(self.pattern))
        visited = np.empty_like(successors[0])
        stack = np.empty(len(successors), int)
        targets_by_gain = (-best_gains).argsort(kind="stable").tolist()
        while True:
            gain = self.problem.score_tolerance
            best_operator = None
            for y in targets_by_gain:
                if best_gains[y] <= gain:
                    break
                for group in operators[y]:
                    x = _find_best_unreachable_node(successors, y, group.clique, group.gains, gain, visited, stack)
                    if x >= 0:
                        gain = group.gains[x]
                        best_operator = (x, y, group)
            if best_operator is None:
                return None
            x, y, group = best_operator
            dag = self._apply_operator(x, y, group.clique.tolist())
            if dag is not None:
                return gain, x, y, dag
            group.gains[x] = 0

    def _apply_operator(self, x: int, y: int, clique: list[int]) -> np.ndarray | None:
        """Return a DAG of the current class in which `clique` are parents of `y`, with the arc x -> y toggled.

        Return None if the class has no such DAG, which can happen only with constraints.
        """
        pattern = self.pattern.copy()
        _, neighbours = self._get_parents_and_neighbours(y)
        pattern[neighbours, y] = False
        pattern[[x, *clique], y] = True
        pattern[y, [x, *clique]] = False
        dag = extend_to_dag(pattern)
        if (dag > pattern).any():
            return None
        dag[x, y] = y not in self.adjacent_nodes[x]
        return dag

    def _get_parents_and_neighbours(self, y: int) -> tuple[list[int], list[int]]:
        """Return the nodes with a directed edge into `y`, and those with an undirected edge to it."""
        incoming = self.pattern[:, y]
        outgoing = self.pattern[y]
        return np.flatnonzero(incoming & ~outgoing).tolist(), np.flatnonzero(incoming & outgoing).tolist()

    def _iterate_cliques(self, nodes: list[int], max_size: int) -> Iterator[list[int]]:
        """Yield every clique of at most `max_size` of `nodes`, including the empty one."""
        if max_size >= 0:
            yield []
            for index, node in enumerate(nodes):
                later_neighbours = [other for other in nodes[index + 1 :] if other in self.adjacent_nodes[node]]
                yield from ([node, *clique] for clique in self._iterate_cliques(later_neighbours, max_size - 1))

    def _score_family(self, y: int, parents: list[int]) -> float:
        return get_cached_score(self.scorer, y, np.array(sorted(parents), np.int32), len(parents))


def _compute_addition_gains(
    scorer: Scorer, candidates: np.ndarray, edge_penalty: float, y: int, parents: tuple[int, ...]
) -> tuple[np.ndarray, frozenset[int]]:
    """Return float[x], the gain of adding x to the `parents` of `y`, and the `candidates[y]` whose gain is positive."""
    parent_array = np.array(parents, np.int32)
    scores = np.empty(len(candidates))
    score_additions(scorer, y, parent_array, len(parents), candidates[y], scores)
    gains = scores - get_cached_score(scorer, y, parent_array, len(parents)) - edge_penalty
    return gains, frozenset(np.flatnonzero(gains > 0).tolist())


@kernel
def _find_best_unreachable_node(
    successors: np.ndarray,
    y: int,
    clique: np.ndarray,
    gains: np.ndarray,
    min_gain: float,
    visited: np.ndarray,
    stack: np.ndarray,
) -> int:
    """Return the x with the highest gain above `min_gain` that has no path from `y` avoiding `clique`, or -1.

    `successors` has a bitset for each node. The bitset `visited` and `stack` are scratch space.
    """
    for word in range(len(visited)):
        visited[word] = get_bit_mask(y) if word == y >> 6 else ZERO
    for node in clique:
        visited[node >> 6] |= get_bit_mask(node)
    stack[0] = y
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        for word in range(len(visited)):
            unvisited = successors[node, word] & ~visited[word]
            visited[word] |= unvisited
            while unvisited:
                stack[stack_size] = 64 * word + find_lowest_bit(unvisited)
                stack_size += 1
                unvisited = clear_lowest_bit(unvisited)
    best_node = -1
    for x in range(len(gains)):
        if gains[x] > min_gain and not has_member(visited, x):
            best_node = x
            min_gain = gains[x]
    return best_node
