"""Converting a program's output to a square matrix or a list of edges that each have a value."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.graph.graph import reorder_matrix


class ValuedEdge(NamedTuple):
    """A row of an edge list, with its probability or its edge symbol."""

    source: str
    target: str
    value: Any


def is_triple(item: Any) -> bool:
    """Return whether `item` has three scalar elements of which one is a string, unlike a row of a matrix."""
    is_sequence = isinstance(item, tuple | list) or (isinstance(item, np.ndarray) and item.ndim == 1)
    return is_sequence and len(item) == 3 and all(map(np.isscalar, item)) and any(isinstance(x, str) for x in item)


def convert_to_table(
    value: Any, names: Sequence[str], value_position: int, advice: str
) -> np.ndarray | list[ValuedEdge]:
    """Return `value` as a float matrix in the order of `names`, or as an edge list.

    `value_position` is the index of the element of a triple that is not a variable. `advice` ends each error message.
    """
    if hasattr(value, "columns") and hasattr(value, "to_numpy"):
        header = list(map(str, value.columns))
        rows = value.to_numpy().tolist()
        if set(header) == set(names):
            row_labels = list(map(str, getattr(value, "index", header)))
            return _align_matrix(_convert_to_matrix(rows, len(names), advice), row_labels, header, names)
        if edges := _convert_edge_rows(header, rows, names):
            return edges
        if value.shape == (len(names), len(names)) and not all(map(str.isdecimal, header)):
            label = min(set(header) ^ set(names))
            raise BnslError(f"The matrix's column labels must be the variables' names, but they differ in '{label}'.")
        value = rows
    if hasattr(value, "toarray"):
        value = value.toarray()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return _convert_to_matrix(array, len(names), advice)
        value = array.tolist()
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | dict):
        raise BnslError(f"The function returned {'nothing' if value is None else repr(value)[:60]}. {advice}")
    rows = list(value)
    if all(map(is_triple, rows)):
        return [_make_edge(list(row), value_position, names) for row in rows]
    return _convert_to_matrix(rows, len(names), advice)


def read_table(path: Path, names: Sequence[str], advice: str) -> np.ndarray | list[ValuedEdge]:
    """Return the matrix or edge list in the CSV file at `path`. A matrix may have column labels and row labels."""
    from bnsl_cli.reading.tables.loading import read_rows

    rows = [[cell.strip() for cell in cells] for cells in read_rows(path).iterate_rows() if any(cells)]
    header, body = (rows[0], rows[1:]) if rows else ([], [])
    column_labels = header[-len(names) :]
    if set(column_labels) != set(names):
        edges = _convert_edge_rows(header, body, names)
        return _convert_to_matrix(rows, len(names), advice) if edges is None else edges
    has_row_labels = all(len(cells) == len(names) + 1 for cells in body)
    matrix = _convert_to_matrix([cells[has_row_labels:] for cells in body], len(names), advice)
    row_labels = [cells[0] for cells in body] if has_row_labels else column_labels
    return _align_matrix(matrix, row_labels, column_labels, names)


def _convert_edge_rows(header: list[str], rows: list[list[Any]], names: Sequence[str]) -> list[ValuedEdge] | None:
    """Return the edges in `rows` if the named columns in `header` are 'from', 'to' and one more, and otherwise None."""
    headings = [heading.casefold() for heading in header]
    value_headings = [heading for heading in headings if heading not in ("from", "to", "")]
    if not {"from", "to"} <= set(headings):
        return None
    if len(value_headings) != 1:
        raise BnslError(f"The edge list needs 'from', 'to' and one column of values, but has {', '.join(header)}.")
    indices = [headings.index(heading) for heading in ("from", "to", *value_headings)]
    for row in rows:
        if len(row) != len(header):
            raise BnslError(f"The row {repr(row)[:60]} has {len(row)} cells, but the header has {len(header)}.")
    return [_make_edge([row[index] for index in indices], 2, names) for row in rows]


def _make_edge(elements: list[Any], value_position: int, names: Sequence[str]) -> ValuedEdge:
    """Return the edge of three `elements`. The two that are not at `value_position` are its variables."""
    value = elements.pop(value_position)
    return ValuedEdge(resolve_endpoint(elements[0], names), resolve_endpoint(elements[1], names), value)


def resolve_endpoint(endpoint: Any, names: Sequence[str]) -> str:
    """Return the variable name for `endpoint`. An integer is a column index, unless one of `names` is an integer."""
    is_index = isinstance(endpoint, Integral) and 0 <= int(endpoint) < len(names) and not any(map(str.isdigit, names))
    return names[endpoint] if is_index else str(endpoint)


def _convert_to_matrix(rows: list[Any] | np.ndarray, variable_count: int, advice: str) -> np.ndarray:
    """Return `rows` as a new float array. Raise BnslError unless it has `variable_count` rows and columns."""
    try:
        matrix = np.array(rows, float)
    except (TypeError, ValueError) as error:
        raise BnslError(f"The output is not a matrix of numbers ({str(error)[:80]}). {advice}") from None
    if matrix.shape != (variable_count, variable_count):
        raise BnslError(f"The matrix has the shape {matrix.shape}, but there are {variable_count} variables. {advice}")
    return matrix


def _align_matrix(
    matrix: np.ndarray, row_labels: list[str], column_labels: list[str], names: Sequence[str]
) -> np.ndarray:
    """Return `matrix` in the order of `names`. Rows that are only numbered are in the order of `column_labels`."""
    if set(row_labels) == set(names):
        matrix = matrix[[row_labels.index(label) for label in column_labels]]
    elif not all(map(str.isdecimal, row_labels)):
        label = min(set(row_labels) ^ set(names))
        raise BnslError(f"The matrix's row labels must match its column labels, but they differ in '{label}'.")
    return reorder_matrix(matrix, column_labels, names)
