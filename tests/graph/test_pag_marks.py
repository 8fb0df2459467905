"""The PAG of an ancestral graph, against enumeration of its equivalence class, and the metrics of two PAGs."""

from itertools import combinations, product

import networkx
import numpy as np
import pytest

from bnsl_cli.evaluation.endpoints import compute_endpoint_metrics
from bnsl_cli.graph.ancestral import build_ancestral_graph
from bnsl_cli.graph.graph import Graph
from bnsl_cli.graph.pag import ARROW, CIRCLE, NO_MARK, TAIL
from bnsl_cli.graph.pag_marks import compute_pag_marks, list_pag_edges, parse_pag_edges, restrict_marks


def build_canonical_dag(arcs):
    """Return the DAG with a latent parent for each bidirected edge, or None if `arcs` is not ancestral."""
    dag = networkx.DiGraph(arcs & ~arcs.T)
    bidirected_edges = np.argwhere(np.triu(arcs & arcs.T)).tolist()
    if not networkx.is_directed_acyclic_graph(dag):
        return None
    if any(networkx.has_path(dag, a, b) or networkx.has_path(dag, b, a) for a, b in bidirected_edges):
        return None
    dag.add_edges_from((f"{a}-{b}", end) for a, b in bidirected_edges for end in (a, b))
    return dag


def enumerate_pag(arcs):
    """Return the marks that all ancestral graphs with the skeleton and the separations of `arcs` share."""
    skeleton = arcs | arcs.T
    nodes = range(len(arcs))
    true_dag = build_canonical_dag(arcs)
    is_separated = {
        (a, b, given): networkx.is_d_separator(true_dag, a, b, set(given))
        for size in nodes
        for given in combinations(nodes, size)
        for a, b in combinations(nodes, 2)
        if not skeleton[a, b] and a not in given and b not in given
    }
    rows, columns = np.triu(skeleton).nonzero()
    members = []
    for arrowheads in product([(True, False), (False, True), (True, True)], repeat=len(rows)):
        candidate = np.zeros_like(arcs)
        candidate[rows, columns], candidate[columns, rows] = np.array(arrowheads, bool).reshape(-1, 2).T
        dag = build_canonical_dag(candidate)
        if dag and all(
            networkx.is_d_separator(dag, a, b, set(given)) == expected
            for (a, b, given), expected in is_separated.items()
        ):
            members.append(candidate)
    return np.select([~skeleton, np.all(members, axis=0), np.any(members, axis=0)], [NO_MARK, ARROW, CIRCLE], TAIL)


def draw_ancestral_graph(seed, max_edge_count=6):
    """Return the arcs over five observed variables of a random DAG with two latent ones."""
    rng = np.random.default_rng(seed)
    while True:
        dag = Graph(tuple("LMabcde"), np.triu(rng.random((7, 7)) < 0.35, 1))
        graph = build_ancestral_graph(dag, ("L", "M")).reordered(rng.permutation(list("abcde")).tolist())
        if 4 <= graph.skeleton.sum() // 2 <= max_edge_count:
            return graph.arcs


@pytest.mark.parametrize("seed", range(25))
def test_the_pag_of_a_random_graph_has_the_marks_that_all_equivalent_graphs_share(seed):
    arcs = draw_ancestral_graph(seed)
    assert compute_pag_marks(arcs).tolist() == enumerate_pag(arcs).tolist()


@pytest.mark.parametrize(
    "arcs",
    [
        "ab cb ad cd bd",
        "ab bc cb bd cd",  # a discriminating path on which c is not a collider
        "ab bc cb bd cd dc",  # one on which it is
        "ab ac bd cd",  # rule 9
        "ab ac ad be ce de",
        "ab bc cb dc",
    ],
)
def test_the_pag_of_a_special_graph_has_the_marks_that_all_equivalent_graphs_share(arcs):
    graph = Graph.from_pairs("abcde", arcs.split())
    assert compute_pag_marks(graph.arcs).tolist() == enumerate_pag(graph.arcs).tolist()


def parse_edges(text):
    return parse_pag_edges((edge.split() for edge in text.split(",")), "abcd")


def test_endpoint_metrics_count_the_marks_at_each_end():
    true_marks = parse_edges("a o-> c, b o-> c, c --> d")
    marks = parse_edges("a --> c, b <-> c, c --> d, a o-> d")
    assert compute_endpoint_metrics(marks, true_marks) == {
        "pag_shd": 3,
        **{"arrowhead_precision": 3 / 5, "arrowhead_recall": 1, "arrowhead_f1": 6 / 8},
        **{"tail_precision": 1 / 2, "tail_recall": 1, "tail_f1": 2 / 3},
    }


def test_restricted_marks_have_the_edges_of_the_skeleton():
    marks = restrict_marks(parse_edges("a <-o b, b --> c"), Graph.from_pairs("abcd", ["ab", "cd"]).skeleton)
    assert list_pag_edges(marks, "abcd") == [["a", "<-o", "b"], ["c", "o-o", "d"]]
