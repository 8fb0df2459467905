"""Converting the return value of a user function to a graph."""

from collections.abc import Iterable, Sequence, Sized
from numbers import Integral
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.external.tables import resolve_endpoint
from bnsl_cli.graph.graph import Graph
from bnsl_cli.reading.graphs.notations import parse_graph_notation

RETURN_TYPE_ADVICE = "Return (from, to) pairs, a networkx graph or an adjacency matrix."
# The edge marks of causal-learn, whose matrix[i, j] is the mark at i of the edge between i and j.
TAIL_MARK = -1
ARROWHEAD_MARK = 1
CIRCLE_MARK = 2


def is_arc(item: Any) -> bool:
    """Return whether `item` is a pair of variable names or column indices."""
    is_pair = isinstance(item, tuple | list | np.ndarray) and len(item) == 2
    return is_pair and all(isinstance(endpoint, str | Integral) for endpoint in item)


def convert_to_graph(value: Any, names: Sequence[str], is_skeleton: bool = False) -> Graph:
    """Convert a function's return `value` to a graph. `names` are the columns in the order that it received them."""
    if isinstance(value, Graph):
        return value.reordered(names)
    if isinstance(value, str) and (listing := parse_graph_notation(value)):
        return listing.to_graph(names, "")
    if hasattr(value, "is_directed") and hasattr(value, "edges"):
        pairs = list(value.edges())
        return _convert_pairs(pairs if value.is_directed() else pairs + [pair[::-1] for pair in pairs], names)
    if hasattr(value, "to_networkx"):
        return convert_to_graph(value.to_networkx(), names)
    if hasattr(value, "columns") and hasattr(value, "to_numpy"):
        return _convert_frame(value, names, is_skeleton)
    if hasattr(value, "toarray"):
        value = value.toarray()
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | dict):
        raise BnslError(
            f"The function returned {'nothing' if value is None else repr(value)[:60]}. {RETURN_TYPE_ADVICE}"
        )
    rows = list(np.asarray(value) if isinstance(value, np.matrix) else value)
    is_square = len(rows) == len(names) and all(isinstance(row, Sized) and len(row) == len(names) for row in rows)
    if is_square and not any(isinstance(cell, str) for cell in rows[0]):
        return Graph(tuple(names), _convert_matrix(rows, is_skeleton))
    return _convert_pairs(rows, names)


def _convert_frame(frame: Any, names: Sequence[str], is_skeleton: bool) -> Graph:
    """Convert a DataFrame that is an adjacency matrix or an arc list to a graph over `names`."""
    columns = list(frame.columns)
    if frame.shape == (len(names), len(names)) and set(columns) == set(names):
        rows = frame.loc[columns] if set(frame.index) == set(names) else frame
        return Graph(tuple(columns), _convert_matrix(rows.to_numpy(), is_skeleton)).reordered(names)
    if "from" in columns and "to" in columns:
        frame = frame[["from", "to"]]
    return convert_to_graph(frame.to_numpy(), names, is_skeleton)


def _convert_matrix(matrix: Any, is_skeleton: bool) -> np.ndarray:
    """Return bool[parent, child] from a matrix of weights or of edge marks.

    An edge with exactly one arrowhead is an arc, as for the built-in `fci`. Every other edge is undirected.
    """
    weights = np.asarray(matrix, float)
    if np.isnan(weights).any():
        raise BnslError(f"The adjacency matrix contains NaN at {np.argwhere(np.isnan(weights))[0].tolist()}.")
    is_nonzero = weights != 0
    is_ambiguous = is_nonzero & is_nonzero.T & (weights != weights.T)
    if is_skeleton or not is_ambiguous.any():
        return is_nonzero
    if (is_nonzero == is_nonzero.T).all() and np.isin(weights, (0, TAIL_MARK, ARROWHEAD_MARK, CIRCLE_MARK)).all():
        has_arrowhead = weights == ARROWHEAD_MARK
        return is_nonzero & (has_arrowhead.T | ~has_arrowhead)
    row, column = np.argwhere(is_ambiguous)[0]
    raise BnslError(
        f"The adjacency matrix has {weights[row, column]:g} at [{row}, {column}] and {weights[column, row]:g} at "
        f"[{column}, {row}], so that edge's direction is ambiguous. Return 1 for an arc from the row to the column, "
        "1 in both cells for an undirected edge, and 0 elsewhere."
    )


def _convert_pairs(pairs: list[Any], names: Sequence[str]) -> Graph:
    """Convert (from, to) `pairs` of names or column indices to a graph over `names`."""
    for pair in pairs:
        if not is_arc(pair):
            raise BnslError(
                f"{repr(pair)[:60]} is not a (from, to) pair, nor a row of a {len(names)} by {len(names)} "
                f"matrix. {RETURN_TYPE_ADVICE}"
            )
    return Graph.from_pairs(names, [[resolve_endpoint(endpoint, names) for endpoint in pair] for pair in pairs])
