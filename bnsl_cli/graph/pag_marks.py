"""A partial ancestral graph (PAG) as int[a, b]: the mark at b's end of the edge between a and b."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.graph.dag import sort_topologically
from bnsl_cli.graph.pag import ARROW, CIRCLE, NO_MARK, TAIL, Pag

EDGE_SYMBOL_PATTERN = re.compile(r"[<o]?-+[>o]?")
MARK_BY_SYMBOL = {"o": CIRCLE, "<": ARROW, ">": ARROW, "-": TAIL}


def compute_pag_marks(arcs: np.ndarray) -> np.ndarray:
    """Return the PAG of `arcs`: a DAG, or a maximal ancestral graph in which a bidirected edge has both arcs."""
    directed_arcs = arcs & ~arcs.T
    ancestors: dict[int, set[int]] = {}
    for node in sort_topologically(directed_arcs):
        parents = np.flatnonzero(directed_arcs[:, node]).tolist()
        ancestors[node] = set(parents).union(*(ancestors[parent] for parent in parents))
    # In a maximal ancestral graph, the ancestors of two non-adjacent nodes separate them.
    pag = Pag(arcs | arcs.T, np.ones_like(arcs), lambda a, b: (ancestors[a] | ancestors[b]) - {a, b})
    pag.apply_orientation_rules(lambda: False)
    return pag.marks


def parse_pag_edges(edges: Iterable[Sequence[str]], names: Sequence[str]) -> np.ndarray:
    """Return the marks of `edges` such as (a, "o->", b), in the order of `names`. Raise BnslError if invalid."""
    index_by_name = {name: index for index, name in enumerate(names)}
    marks = np.full((len(names), len(names)), NO_MARK)
    for left, symbol, right in edges:
        if not EDGE_SYMBOL_PATTERN.fullmatch(symbol):
            raise BnslError(f"'{symbol}' is not a PAG edge. Write -->, o->, o-o, <-> or --- between the two names.")
        for name in (left, right):
            if name not in index_by_name:
                raise build_unknown_variable_error(name, names)
        if left == right:
            raise BnslError(f"The PAG has an edge from {left} to itself.")
        a, b = index_by_name[left], index_by_name[right]
        edge_marks = MARK_BY_SYMBOL[symbol[0]], MARK_BY_SYMBOL[symbol[-1]]
        if marks[a, b] != NO_MARK and (marks[b, a], marks[a, b]) != edge_marks:
            raise BnslError(f"The PAG has two different edges between {left} and {right}.")
        marks[b, a], marks[a, b] = edge_marks
    return marks


def list_pag_edges(marks: np.ndarray, names: Sequence[str]) -> list[list[str]]:
    """Return each edge of `marks` once, as [a, "o->", b]."""
    symbols = {CIRCLE: "oo", ARROW: "<>", TAIL: "--"}
    return [
        [names[a], f"{symbols[marks[b, a]][0]}-{symbols[marks[a, b]][1]}", names[b]]
        for a, b in np.argwhere(np.triu(marks != NO_MARK))
    ]


def restrict_marks(marks: np.ndarray, skeleton: np.ndarray) -> np.ndarray:
    """Return `marks` on the edges of the symmetric `skeleton`. An edge that `marks` lack has a circle at each end."""
    return np.where(skeleton, np.where(marks == NO_MARK, CIRCLE, marks), NO_MARK)


def convert_marks_to_arcs(marks: np.ndarray) -> np.ndarray:
    """Return bool[parent, child], in which an edge with exactly one arrowhead is an arc and any other is undirected."""
    return (marks != NO_MARK) & ((marks == ARROW) | (marks.T != ARROW))
