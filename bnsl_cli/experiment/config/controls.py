"""Control graphs, which need no search: the empty graph, a random DAG and the true graph."""

from collections.abc import Collection, Sequence

import numpy as np

from bnsl_cli.graph.graph import Graph
from bnsl_cli.networks.random import generate_random_dag

CONTROL_NAMES = ("empty", "random", "truth")
CONTROLS_REQUIRING_TRUTH = ("random", "truth")


def make_control_graph(
    control_name: str, names: Sequence[str], truth: Graph | None, seed: int, lagged_names: Collection[str] = ()
) -> Graph:
    """Return the graph of `control_name` over the variables `names`.

    A random DAG has as many edges as `truth`. As many of them start at `lagged_names`, and none ends there.
    """
    variable_count = len(names)
    if control_name == "empty" or truth is None:
        return Graph(tuple(names), np.zeros((variable_count, variable_count), bool))
    if control_name == "truth":
        return truth
    edge_count = int(truth.skeleton.sum()) // 2
    rng = np.random.default_rng(seed)
    is_lagged = np.array([name in lagged_names for name in names])
    lagged_arc_count = sum(parent in lagged_names for parent, _ in truth.pairs())
    arcs = np.zeros((variable_count, variable_count), bool)
    arcs[np.ix_(~is_lagged, ~is_lagged)] = generate_random_dag(
        variable_count - len(lagged_names), edge_count - lagged_arc_count, rng
    )
    arcs.flat[rng.choice(np.flatnonzero(is_lagged[:, None] & ~is_lagged), lagged_arc_count, replace=False)] = True
    return Graph(tuple(names), arcs)
