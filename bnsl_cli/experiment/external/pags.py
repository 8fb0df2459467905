"""Converting the output of a program with `returns: pag` to a matrix of edge marks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.external.tables import ValuedEdge, convert_to_table, read_table
from bnsl_cli.files.compression import read_file
from bnsl_cli.files.text import decode_file
from bnsl_cli.graph.graph import reorder_matrix
from bnsl_cli.graph.pag import ARROW, CIRCLE, NO_MARK, TAIL
from bnsl_cli.graph.pag_marks import parse_pag_edges
from bnsl_cli.reading.graphs.notations import list_tetrad_edges

FORMAT_ADVICE = "Give from,edge,to rows such as a,o->,b, Tetrad's text, or causal-learn's or pcalg's matrix of marks."
MARKS_BY_CODING = {
    "causal-learn": {0: NO_MARK, -1: TAIL, 1: ARROW, 2: CIRCLE},
    "pcalg": {0: NO_MARK, 1: CIRCLE, 2: ARROW, 3: TAIL},
}
"""The mark for each number. Element [i, j] is the mark at i in causal-learn's matrix, and at j in pcalg's."""


def convert_to_pag(value: Any, names: Sequence[str], coding: str | None = None) -> np.ndarray:
    """Return the marks of a function's return `value`. `coding` is a key of MARKS_BY_CODING, or None to detect it."""
    if isinstance(value, str) and (edges := list_tetrad_edges(value)) is not None:
        return parse_pag_edges(edges, names)
    # causal-learn's fci returns (graph, edges), and its other searches return an object whose graph is `G`.
    graph = value[0] if isinstance(value, tuple) and value else getattr(value, "G", value)
    if hasattr(graph, "get_node_names") and hasattr(graph, "graph"):
        marks = convert_to_pag(graph.graph, names, "causal-learn")
        node_names = graph.get_node_names()
        # Its default names are X1, X2 and so on in column order, even if the columns have those names in another order.
        has_default_names = node_names == [f"X{index + 1}" for index in range(len(names))]
        is_named = set(node_names) == set(names) and not has_default_names
        return reorder_matrix(marks, node_names, names) if is_named else marks
    return _build_marks(convert_to_table(value, names, 1, FORMAT_ADVICE), names, coding)


def read_pag(path: Path, names: Sequence[str], coding: str | None = None) -> np.ndarray:
    """Return the marks in the file that a command wrote to `path`. `coding` is as for `convert_to_pag`."""
    if (edges := list_tetrad_edges(decode_file(read_file(path))[0])) is not None:
        return parse_pag_edges(edges, names)
    return _build_marks(read_table(path, names, FORMAT_ADVICE), names, coding)


def _build_marks(table: np.ndarray | list[ValuedEdge], names: Sequence[str], coding: str | None) -> np.ndarray:
    """Return the marks of `table`. Raise BnslError for a matrix that is invalid, or whose `coding` is ambiguous."""
    if not isinstance(table, np.ndarray):
        return parse_pag_edges(((source, str(symbol), target) for source, target, symbol in table), names)
    codings = [coding] if coding else list(MARKS_BY_CODING)
    candidates = [marks for name in codings if (marks := _decode_matrix(table, name)) is not None]
    if not candidates:
        numbers = ", ".join(f"{number:g}" for number in np.unique(table)[:8])
        raise BnslError(f"The matrix has the values {numbers}, which are not the edge marks of {' or '.join(codings)}.")
    for node in np.flatnonzero(table.diagonal()).tolist():
        raise BnslError(f"The PAG has an edge from {names[node]} to itself.")
    for a, b in np.argwhere((table != 0) & (table.T == 0)):
        raise BnslError(f"The edge between {names[a]} and {names[b]} has a mark at only one end. {FORMAT_ADVICE}")
    if (candidates[0] != candidates[-1]).any():
        raise BnslError(
            "The matrix has only the marks 1 and 2, which causal-learn and pcalg interpret differently. "
            "Add 'marks: causal-learn' or 'marks: pcalg' to the entry."
        )
    return candidates[0]


def _decode_matrix(matrix: np.ndarray, coding: str) -> np.ndarray | None:
    """Return the marks that `matrix` has in `coding`, or None if it contains a number that `coding` does not define."""
    mark_by_number = MARKS_BY_CODING[coding]
    if not np.isin(matrix, list(mark_by_number)).all():
        return None
    marks = np.select([matrix == number for number in mark_by_number], list(mark_by_number.values()))
    return marks.T if coding == "causal-learn" else marks
