"""Structural metrics of a learned graph against the true graph. docs/metrics.md defines each metric."""

import math
import os
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.graph.cpdag import compute_cpdag
from bnsl_cli.graph.dag import find_cycle
from bnsl_cli.graph.graph import Graph

GRAPH_METRIC_NAMES = (
    *("f1", "precision", "sensitivity", "specificity", "skeleton_f1", "cpdag_f1"),
    *("dag_shd", "cpdag_shd", "sid", "arcs", "edges_kept_pct"),
    *("tp", "fp", "fn", "reversed", "bsf", "scaled_shd", "parent_aid", "ancestor_aid", "oset_aid"),
    *("adjacency_precision", "adjacency_recall"),
)


def graph_metrics(
    learned: Graph, truth: Graph | None, undirected: bool = False, with_sid: bool = True, lagged: Collection[str] = ()
) -> dict[str, float | None]:
    """Compute the structural metrics of a learned graph against the true graph.

    Parameters
    ----------
    learned : Graph
        The graph to evaluate. An undirected edge is an arc in both directions.
    truth : Graph or None
        The true graph, whose variables are matched to those of `learned` by name. If None, only `arcs` and
        `edges_kept_pct` are computed.
    undirected : bool, default=False
        Whether `learned` is a super-structure. If so, directions are ignored, and `reversed`, `cpdag_f1` and all
        distances are None.
    with_sid : bool, default=True
        Whether to compute `sid`, `parent_aid`, `ancestor_aid` and `oset_aid`, which are slow on large graphs. They
        are None unless both graphs are DAGs.
    lagged : collection of str, default=()
        The variables that hold the earlier steps of a dynamic network. Pairs of them are not counted, arcs out of
        them are directed in both CPDAGs, and `sid` and the adjustment distances are None.

    Returns
    -------
    dict of str to float or None
        The value of each metric, or None if it does not apply. docs/metrics.md defines the metrics.

    Raises
    ------
    BnslError
        If `learned` and `truth` have different variables.

    Examples
    --------
    >>> truth = Graph.from_pairs("ABC", [("A", "B"), ("B", "C")])
    >>> learned = Graph.from_pairs("ABC", [("B", "A"), ("B", "C")])
    >>> metrics = graph_metrics(learned, truth)
    >>> metrics["f1"], metrics["dag_shd"], metrics["cpdag_shd"]
    (0.5, 1, 0)
    """
    metrics: dict[str, float | None] = dict.fromkeys(GRAPH_METRIC_NAMES)
    pair_count = math.comb(len(learned.names), 2) - math.comb(len(lagged), 2)
    if lagged:
        is_lagged = np.isin(learned.names, list(lagged))
        learned = Graph(learned.names, learned.arcs & ~(is_lagged[:, None] & is_lagged), learned.kind)
    learned_edge_count = _count_edges(learned.arcs)
    metrics.update(arcs=learned_edge_count, edges_kept_pct=100 * compute_ratio(learned_edge_count, pair_count))
    if truth is None:
        return metrics

    arcs = _align_arcs(learned, truth.names)
    true_edge_count = _count_edges(truth.arcs)
    shared_edge_count = _count_edges(arcs & truth.skeleton)
    identical_edge_count = _count_identical_edges(arcs, truth.arcs)
    total_edge_count = true_edge_count + learned_edge_count
    union_edge_count = total_edge_count - shared_edge_count
    # An undirected edge against an arc is half a true positive: the mean over its two orientations.
    true_positives = shared_edge_count if undirected else (identical_edge_count + _count_edges(arcs & truth.arcs)) / 2
    metrics.update(
        f1=compute_ratio(2 * true_positives, total_edge_count),
        precision=compute_ratio(true_positives, learned_edge_count),
        sensitivity=compute_ratio(true_positives, true_edge_count),
        specificity=compute_ratio(pair_count - union_edge_count, pair_count - true_edge_count),
        skeleton_f1=compute_ratio(2 * shared_edge_count, total_edge_count),
        adjacency_precision=compute_ratio(shared_edge_count, learned_edge_count),
        adjacency_recall=compute_ratio(shared_edge_count, true_edge_count),
        tp=shared_edge_count if undirected else identical_edge_count,
        fp=learned_edge_count - shared_edge_count,
        fn=true_edge_count - shared_edge_count,
        reversed=None if undirected else shared_edge_count - identical_edge_count,
        bsf=compute_bsf(arcs, truth.arcs, undirected, pair_count),
    )
    if undirected:
        return metrics

    lagged_indices = tuple(map(truth.names.index, lagged))
    learned_cpdag, is_learned_dag = _convert_to_cpdag(arcs, lagged_indices)
    true_cpdag, is_true_dag = _get_true_cpdag(truth, lagged_indices)
    identical_cpdag_edge_count = _count_identical_edges(learned_cpdag, true_cpdag)
    cpdag_shd = union_edge_count - identical_cpdag_edge_count
    metrics.update(
        cpdag_f1=compute_ratio(2 * identical_cpdag_edge_count, total_edge_count),
        dag_shd=union_edge_count - identical_edge_count,
        cpdag_shd=cpdag_shd,
        scaled_shd=cpdag_shd / max(true_edge_count, 1),
    )
    if with_sid and is_learned_dag and is_true_dag and not lagged:
        metrics.update(_compute_causal_distances(arcs, truth.arcs))
    return metrics


def compute_bsf(
    arcs: np.ndarray, true_arcs: np.ndarray, undirected: bool = False, pair_count: int | None = None
) -> float:
    """Return the balanced scoring function (Constantinou 2019) of two bool[parent, child] matrices.

    A true arc that is learned reversed or undirected is half a true positive and half a false negative. A true edge
    without a direction is matched by any edge, and so is every true edge if `undirected` is set.
    `pair_count` is the number of pairs that may be adjacent, by default all.
    """
    is_adjacent = arcs | arcs.T
    true_edge_count = _count_edges(true_arcs)
    shared_edge_count = _count_edges(is_adjacent & true_arcs)
    is_partial_match = (true_arcs & ~true_arcs.T) & arcs.T
    true_positives = shared_edge_count - (0 if undirected else np.count_nonzero(is_partial_match) / 2)
    absent_edge_count = (pair_count or math.comb(len(arcs), 2)) - true_edge_count
    true_negatives = absent_edge_count - (_count_edges(arcs) - shared_edge_count)
    true_positive_rate = compute_ratio(true_positives, true_edge_count)
    true_negative_rate = compute_ratio(true_negatives, absent_edge_count)
    # (TP/a + TN/i - FP/i - FN/a) / 2, with FN = a - TP and FP = i - TN.
    return float(true_positive_rate + true_negative_rate - 1)


def compute_parent_limit_curves(
    parent_limits: Sequence[Sequence[int]], names: Sequence[str], truth: Graph
) -> dict[str, list[float]]:
    """Return three statistics of parent_limits[generation][variable in `names`], with one value per generation.

    "max" is the largest limit, "rms" is the root mean square difference from the in-degrees of `truth`, and "below"
    is the total by which the limits are less than those in-degrees.
    """
    true_in_degrees = _align_arcs(truth, names).sum(axis=0)
    limits = np.array(parent_limits, float).reshape(-1, len(names))
    return {
        "max": limits.max(axis=1).tolist(),
        "rms": np.sqrt(((limits - true_in_degrees) ** 2).mean(axis=1)).tolist(),
        "below": (true_in_degrees - limits).clip(min=0).sum(axis=1).tolist(),
    }


def _align_arcs(graph: Graph, names: Sequence[str]) -> np.ndarray:
    """Return the adjacency matrix of `graph` with its variables in the order of `names`."""
    if graph.names == names:
        return graph.arcs
    if unmatched_names := set(graph.names) ^ set(names):
        raise BnslError(f"The graphs must have the same variables, but only one has '{min(unmatched_names)}'.")
    return graph.reordered(names).arcs


def _count_edges(arcs: np.ndarray) -> int:
    """Return the number of adjacent pairs in the adjacency matrix `arcs`, ignoring direction."""
    return int(np.count_nonzero(arcs | arcs.T)) // 2


def _count_identical_edges(first: np.ndarray, second: np.ndarray) -> int:
    """Return the number of edges that have the same orientation in the adjacency matrices `first` and `second`."""
    return _count_edges(first & second & (first == second).T)


def compute_ratio(numerator: float, denominator: float) -> float:
    """Return `numerator / denominator`, or 1 if `denominator` is 0."""
    return numerator / denominator if denominator else 1.0


def _convert_to_cpdag(arcs: np.ndarray, lagged_indices: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    """Return the CPDAG of `arcs` and True if it is a DAG, and otherwise `arcs` unchanged and False."""
    is_fixed = np.zeros_like(arcs)
    is_fixed[list(lagged_indices)] = True
    return (arcs, False) if find_cycle(arcs) else (compute_cpdag(arcs, is_fixed), True)


@lru_cache(maxsize=16)
def _get_true_cpdag(truth: Graph, lagged_indices: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    """Return `_convert_to_cpdag` of `truth`, cached because many runs have the same true graph."""
    return _convert_to_cpdag(truth.arcs, lagged_indices)


def _compute_causal_distances(arcs: np.ndarray, true_arcs: np.ndarray) -> dict[str, int]:
    """Return the SID and the three adjustment identification distances of the DAG `arcs` from the DAG `true_arcs`."""
    # One thread per core in each worker would compete with the timed runs.
    os.environ.setdefault("RAYON_NUM_THREADS", "1")
    import gadjid

    matrices = true_arcs.astype(np.int8), arcs.astype(np.int8)
    distances = {
        # gadjid panics on a graph with one variable.
        name: getattr(gadjid, name)(*matrices, edge_direction="from row to column")[1] if len(arcs) > 1 else 0
        for name in ("parent_aid", "ancestor_aid", "oset_aid")
    }
    return distances | {"sid": distances["parent_aid"]}  # The two distances are equal for DAGs.
