"""Sampling the graphs of the ensemble that answers queries.

They start from the DAGs that the search sampled. A search is overconfident about directions, so arcs are then reversed
at random until each has its direction in the fraction of graphs that its direction confidence gives.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.algorithms.local.climb import HillClimber
from bnsl_cli.core.budget import CpuBudget
from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.parallel import make_rng_factory, map_in_threads
from bnsl_cli.core.problem import Problem, create_problem
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.fitting.orientation import ORIENTATION_THRESHOLD
from bnsl_cli.graph.graph import Graph
from bnsl_cli.scores.interface import Score

MIN_MEMBERS = 4
MAX_MEMBERS = 32
MAX_FAMILIES = 2000
MAX_FAMILY_ROWS = 100_000_000
"""The limit on families times rows. A long dataset leaves little uncertainty, and is slow to fit."""
MAX_ARC_ROWS = 6_000_000
MIN_DENSE_MEMBERS = 8
"""The limit on rows times arcs, over all members, leaves at least one member for each default chain."""
MAX_PARENTS = 8
"""The limit on a variable's parents after reversals, unless the graph already has a larger family."""

NamedArcs = Sequence[tuple[str, str]]


def compute_max_member_count(data: Dataset) -> int:
    family_count = min(MAX_FAMILIES, MAX_FAMILY_ROWS // data.row_count)
    return int(np.clip(family_count // data.variable_count, MIN_MEMBERS, MAX_MEMBERS))


def sample_ensemble_graphs(
    score: Score,
    constraints: Constraints,
    dag: np.ndarray,
    sampled_graphs: Sequence[NamedArcs],
    direction_confidence: np.ndarray,
    rng: np.random.Generator,
    jobs: int,
    max_members: int,
) -> list[np.ndarray]:
    """Return each member's DAG as bool[parent, child]. `direction_confidence` is read at the arcs of `dag`."""
    data = score.data
    affordable_count = max(MAX_ARC_ROWS // (data.row_count * int(dag.sum() + 1)), MIN_DENSE_MEMBERS)
    member_count = min(compute_max_member_count(data), affordable_count, max_members)
    # The graphs are listed chain by chain, so evenly spaced ones represent all chains.
    graph_indices = np.linspace(0, len(sampled_graphs), member_count, endpoint=False).astype(int).tolist()
    graphs = [
        Graph.from_pairs(data.names, sampled_graphs[index]).arcs if sampled_graphs else dag for index in graph_indices
    ]
    reversals = list(_sample_reversals(graphs, dag, direction_confidence, rng))
    is_oriented = dag & (direction_confidence >= ORIENTATION_THRESHOLD)
    problem = create_problem(replace(score.simplify_fits(), prior="sparse"), constraints)
    new_member_rng = make_rng_factory(rng)
    cancellation = threading.Event()

    def build_member_graph(index: int) -> np.ndarray:
        if not reversals[index].any():
            return graphs[index]
        run = Run(new_member_rng(index), CpuBudget(cancellation=cancellation))
        return _reverse_arcs(problem, graphs[index], reversals[index], is_oriented, run)

    return map_in_threads(build_member_graph, member_count, jobs, cancellation)


def _sample_reversals(
    graphs: list[np.ndarray], dag: np.ndarray, direction_confidence: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield, for each of `graphs`, a mask bool[parent, child] of the arcs to reverse."""
    parents, children = np.nonzero(dag & (direction_confidence < ORIENTATION_THRESHOLD))
    # Both are bool[graph, uncertain arc].
    has_arc = np.array([arcs[parents, children] for arcs in graphs])
    has_opposite = np.array([arcs[children, parents] for arcs in graphs])
    expected_counts = direction_confidence[parents, children] * (has_arc | has_opposite).sum(axis=0)
    excess_counts = (has_arc.sum(axis=0) - expected_counts).round()
    random_ranks = np.where(has_arc, rng.random(has_arc.shape), np.inf).argsort(axis=0).argsort(axis=0)
    for is_selected in random_ranks < excess_counts:
        is_reversed = np.zeros_like(dag)
        is_reversed[parents[is_selected], children[is_selected]] = True
        yield is_reversed


def _reverse_arcs(
    problem: Problem, arcs: np.ndarray, is_reversed: np.ndarray, is_oriented: np.ndarray, run: Run
) -> np.ndarray:
    """Return `arcs` with those in `is_reversed` reversed, and with the further arcs that the score then supports."""
    max_parents = min(problem.max_parents, max(MAX_PARENTS, int(arcs.sum(axis=0).max())))
    problem = replace(problem, max_parents=max_parents)
    arcs_by_priority = arcs & is_oriented, is_reversed.T, arcs & ~is_oriented & ~is_reversed
    start = build_constrained_dag(
        problem, np.vstack([run.rng.permutation(np.argwhere(mask)) for mask in arcs_by_priority])
    )
    # After a reversal, each endpoint may need the other's parents (Shachter 1986).
    is_changed = start != arcs
    is_candidate = (arcs | start).astype(np.float32) @ (is_changed | is_changed.T) > 0
    allowed = start | (problem.allowed & is_candidate & ~start.T)
    climber = HillClimber(replace(problem, allowed=allowed, required=start), run)
    climber.run_ascent()
    return climber.best_arcs
