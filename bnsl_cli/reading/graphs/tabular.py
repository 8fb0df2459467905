"""Parsing a graph from a table: an arc list or an adjacency matrix."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

import numpy as np

from bnsl_cli.data.dataset import MAX_VARIABLES
from bnsl_cli.data.lags import format_lagged_name
from bnsl_cli.errors import BnslError
from bnsl_cli.reading.cells import RawRows
from bnsl_cli.reading.graphs.edge_list import EdgeList
from bnsl_cli.reading.text.spelling import clean_text

ARC_HEADINGS = (("from", "to"), ("source", "target"), ("parent", "child"), ("tail", "head"))
# Bayesys and Tetrad name the endpoints neutrally, and give the edge's type in a third column.
ENDPOINT_HEADINGS = (("variable 1", "variable 2"), ("node 1", "node 2"), ("node1", "node2"))
EDGE_TYPE_HEADINGS = ("dependency", "interaction", "edge", "edge type", "edge_type", "type", "direction")
EDGE_MARK_PATTERN = re.compile(r"[<o]?-+[>o]?")
EDGE_MARK_TRANSLATION = str.maketrans({"−": "-", "–": "-", "—": "-", "→": "->", "←": "<-", "↔": "<->"})
MAX_TITLE_ROWS = 10
MAX_ARCS_WITH_LINE_NUMBERS = 299
"""Each line number costs a pass over the file, so a longer arc list has none."""
MATRIX_LITERALS = {"": "0", "na": "0", "true": "1", "false": "0"}


def parse_graph_table(rows: RawRows) -> EdgeList:
    """Return the graph in `rows`, which hold an adjacency matrix, edges with marks, or an arc list."""
    if matrix := _read_matrix(rows):
        return matrix
    if edge_list := _read_typed_edges(rows):
        return edge_list
    arcs = list(iterate_column_pair(rows, ARC_HEADINGS, ", or must be a square adjacency matrix"))
    if {"strength", "direction"} <= set(next(rows.iterate_rows(), ())):  # bnlearn's boot.strength lists every pair
        is_selected = []
        for row_index, cells in iterate_column_pair(rows, [("strength", "direction")]):
            try:
                strength, direction = map(float, cells)
            except ValueError:
                raise BnslError(
                    "has a non-numeric value in the column 'strength' or 'direction'. "
                    f"Line {rows.get_line_number(row_index)} has '{cells[0][:40]}' and '{cells[1][:40]}'.",
                    rows.path,
                ) from None
            is_selected.append(strength > 0.5 and direction >= 0.5)
        arcs = list(compress(arcs, is_selected))
    if "lag" in next(rows.iterate_rows(), ()):
        lags = list(_read_column(rows, "lag"))
        for index, _ in arcs:
            if not re.fullmatch("[0-9]{0,3}", lags[index]):
                raise rows.make_error(f"the lag '{lags[index][:40]}' is not a whole number from 0 to 999.", index)
        arcs = [(index, (format_lagged_name(parent, int(lags[index] or 0)), child)) for index, (parent, child) in arcs]
    has_line_numbers = len(arcs) <= MAX_ARCS_WITH_LINE_NUMBERS
    return EdgeList(arcs=[(*pair, rows.get_line_number(index) if has_line_numbers else None) for index, pair in arcs])


def _read_typed_edges(rows: RawRows) -> EdgeList | None:
    """Return the edges of a table with a column of marks such as -> and --, or None if it has no such column."""
    all_headings = (*ENDPOINT_HEADINGS, *ARC_HEADINGS)
    for raw_cells in rows.iterate_rows():
        header = [clean_text(cell).casefold() for cell in raw_cells]
        if endpoints := next((pair for pair in all_headings if set(pair) <= set(header)), None):
            break
    else:
        return None
    type_heading = next((heading for heading in EDGE_TYPE_HEADINGS if heading in header), None)
    if type_heading is None:
        return None
    marks = [cell.translate(EDGE_MARK_TRANSLATION).lstrip("'") for cell in _read_column(rows, type_heading)]
    # Beside 'from' and 'to', such a column may hold anything else, with a dash for an empty cell.
    if endpoints in ARC_HEADINGS and not any(EDGE_MARK_PATTERN.fullmatch(mark) and mark != "-" for mark in marks):
        return None
    edge_list = EdgeList()
    for row_index, (first_name, second_name) in iterate_column_pair(rows, [endpoints]):
        mark = marks[row_index]
        if not EDGE_MARK_PATTERN.fullmatch(mark):
            raise rows.make_error(f"the {type_heading} '{mark}' is not an edge mark. Write ->, <- or --.", row_index)
        try:
            edge_list.add_edge(first_name, mark, second_name)
        except BnslError as error:
            raise rows.make_error(error.message, row_index) from None
    return edge_list


def _read_column(rows: RawRows, heading: str) -> Iterator[str]:
    """Yield each row's cell under `heading`, and an empty string for the header and the rows above it."""
    header: list[str] = []
    for raw_cells in rows.iterate_rows():
        cells = list(map(clean_text, raw_cells))
        if header:
            index = header.index(heading) + _has_row_name(cells, len(header))
            yield cells[index] if index < len(cells) else ""
        else:
            folded_cells = [cell.casefold() for cell in cells]
            header = folded_cells if heading in folded_cells else []
            yield ""


def _has_row_name(cells: list[str], header_width: int) -> bool:
    """Return whether `cells` start with a row name that has no heading, as R's write.table writes it."""
    return len(cells) == header_width + 1 and cells[0].isdecimal() and bool(cells[-1])


def _read_matrix(rows: RawRows) -> EdgeList | None:
    """Return the graph of an adjacency matrix that may follow a title, or None if `rows` hold no such matrix."""
    non_empty_rows = (
        cells
        for raw_cells in rows.iterate_rows()
        if any(cells := list(map(clean_text, raw_cells))) and cells[0][:3] != "```"
    )
    table = list(islice(non_empty_rows, MAX_VARIABLES + MAX_TITLE_ROWS + 2))
    if len(table) > 1 and len(table[0]) == len(table) and set(table[0]) <= {"0", "1"}:
        raise BnslError("is an adjacency matrix without names. Put the variables' names in its first row.", rows.path)
    for header_index, header in enumerate(table[: MAX_TITLE_ROWS + 1]):
        if any(set(pair) <= set(map(str.casefold, header)) for pair in (*ARC_HEADINGS, *ENDPOINT_HEADINGS)):
            break
        body = table[header_index + 1 :]
        if all(cells[-1] == "" for cells in (header, *body)):  # each line ends with a separator
            header = header[:-1]
            body = [cells[:-1] for cells in body]
        if edge_list := _parse_matrix(header, body, rows.path):
            return edge_list
    return None


def _parse_matrix(header: list[str], body: list[list[str]], path: Path) -> EdgeList | None:
    """Return the graph in which row i, column j is the arc from i to j. The rows of `body` may start with labels."""
    variable_count = len(body)
    widths = (variable_count, variable_count + 1)
    names = header[-variable_count:]
    if variable_count < 2 or len(header) not in widths or len(set(filter(None, names))) < variable_count:
        return None
    if len(body[0]) not in widths or any(len(cells) != len(body[0]) for cells in body):
        return None
    row_labels = [cells[0] for cells in body] if len(body[0]) > variable_count else names
    if set(row_labels) != set(names):
        names_by_folded = {name.casefold(): name for name in names}
        row_labels = [names_by_folded.get(label.casefold(), label) for label in row_labels]
    unmatched_labels = set(row_labels) ^ set(names)
    texts = [
        [MATRIX_LITERALS.get(cell.lower(), cell.replace(",", ".")) for cell in cells[-variable_count:]]
        for cells in body
    ]
    try:
        weights = np.array(texts, float)
    except ValueError as error:
        if unmatched_labels or len(body[0]) == variable_count:
            return None
        raise BnslError(f"is an adjacency matrix with a cell that is not a number ({error}).", path) from None
    if not unmatched_labels:
        weights = weights[[row_labels.index(name) for name in names]]
    elif not all(map(str.isdecimal, row_labels)):
        examples = ", ".join(f"'{label}'" for label in sorted(unmatched_labels)[:5])
        raise BnslError(f"the matrix's row labels must match its column labels; unmatched: {examples}.", path)
    if np.isnan(weights).any() or (arcs := _convert_weights_to_arcs(weights)) is None:
        raise BnslError(
            "has NaN, or non-zero weights at both [i, j] and [j, i], as a matrix of probabilities, correlations or "
            f"edge marks does. {_describe_invalid_weight(weights, names)} "
            "Write 1 for an arc from the row to the column, and 0 elsewhere.",
            path,
        )
    return EdgeList(names, [(names[parent], names[child], None) for parent, child in np.argwhere(arcs).tolist()])


def _describe_invalid_weight(weights: np.ndarray, names: Sequence[str]) -> str:
    """Return a sentence that locates the first NaN in `weights`, or else the first ambiguous pair of weights."""
    is_invalid = np.isnan(weights)
    if not is_invalid.any():
        is_invalid = (weights != 0) & (weights != 1) & (weights.T != 0) & ~np.eye(len(weights), dtype=bool)
    row, column = divmod(int(is_invalid.argmax()), len(weights))
    return (
        f"The weight from '{names[row]}' to '{names[column]}' is {weights[row, column]:g}, "
        f"and the reverse weight is {weights[column, row]:g}."
    )


def _convert_weights_to_arcs(weights: np.ndarray) -> np.ndarray | None:
    """Return the boolean adjacency matrix for the square matrix `weights`, or None if it is ambiguous.

    Each non-zero weight is an arc, unless both endpoints of every edge are marked in causal-learn's convention.
    """
    arcs = weights != 0
    is_mutual = arcs & arcs.T & ~np.eye(len(arcs), dtype=bool)
    if (weights[is_mutual] == 1).all():
        return arcs
    if (arcs == arcs.T).all() and set(weights[arcs].tolist()) <= {-1, 1} and not (weights + weights.T == 2).any():
        return weights == -1
    return None


def iterate_column_pair(
    rows: RawRows, headings: Sequence[tuple[str, str]], error_suffix: str = ""
) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield each data row's index and its two cells under the first header that has one of the pairs in `headings`.

    If there is no such header, raise BnslError with `error_suffix` appended to its message.
    """
    column_indices: list[int] = []
    matched_headings: Sequence[str] = ()
    for row_index, raw_cells in enumerate(rows.iterate_rows()):
        cells = list(map(clean_text, raw_cells))
        if not column_indices:
            header = [cell.casefold() for cell in cells]
            matched_headings = next((pair for pair in headings if set(pair) <= set(header)), ())
            column_indices = [header.index(heading) for heading in matched_headings]
        elif any(cells) and cells[0] != "```":
            offset = _has_row_name(cells, len(header))
            first, second = ("".join(cells[index + offset : index + offset + 1]) for index in column_indices)
            if not first or not second:
                message = f"this row needs both its '{matched_headings[0]}' and its '{matched_headings[1]}'."
                raise rows.make_error(message, row_index)
            yield row_index, (first, second)
    if not column_indices:
        raise BnslError(
            f"needs a header with the columns '{headings[0][0]}' and '{headings[0][1]}'{error_suffix}.", rows.path
        )
