"""Converting the rows below a header to named columns, without empty rows, repeated headers and footers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from operator import itemgetter

import numpy as np

from bnsl_cli.data.dataset import check_data_size
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import RawColumn, RawRows, RawTable
from bnsl_cli.reading.settings import TableSettings, build_table_hint
from bnsl_cli.reading.tables.aggregates import validate_not_matrix
from bnsl_cli.reading.tables.header import TableHeader, find_header
from bnsl_cli.reading.text.numbers import is_number
from bnsl_cli.reading.text.spelling import clean_text

CELLS_PER_CHUNK = 8_000
"""Small enough for a chunk to fit in the CPU cache."""
MIN_CHUNK_ROWS = 100
SUMMARY_ROW_LABELS = frozenset(("total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"))
MAX_FOOTER_ROWS = 20


def parse_raw_table(rows: RawRows, settings: TableSettings) -> RawTable:
    """Return the named columns of the data rows in `rows`, with notes on the rows and columns that were skipped."""
    header = find_header(rows, settings)
    columns, single_cell_rows = read_columns(rows, header)
    notes = [*rows.notes, *header.notes]

    is_data = find_non_empty_rows(columns)
    if (is_header := find_repeated_headers(columns)).any():
        is_data &= ~is_header
        notes.append(f"Skipped {is_header.sum()} repeat(s) of the header.")
    if footer_rows := _find_footer_rows(columns, is_data):
        is_data[footer_rows] = False
        line_number = rows.get_line_number(header.data_start + footer_rows[-1])
        notes.append(f"Skipped the totals or notes from line {line_number} on.")
    for row_index in single_cell_rows:
        if is_data[row_index]:
            raise _build_row_width_error(rows, header.data_start + row_index, 1, len(columns))
    if not is_data.any():
        raise BnslError("has column names but no rows of data.", rows.path)

    data_rows = np.flatnonzero(is_data)
    if len(data_rows) < len(is_data):
        columns = [RawColumn(column.name, column.values, column.codes[data_rows]) for column in columns]
    # This check needs the unnamed column of row labels, which is dropped next.
    validate_not_matrix(RawTable(columns), str(rows.path))
    return RawTable(
        _drop_unnamed_columns(columns, notes),
        notes,
        rows.separator,
        lambda message, row_index: rows.make_error(message, header.data_start + int(data_rows[row_index])),
    )


def read_columns(rows: RawRows, header: TableHeader) -> tuple[list[RawColumn], list[int]]:
    """Return the columns of all records below `header`, and the indices of the records that have a single cell."""
    if rows.read_regular_columns and (columns := rows.read_regular_columns(header.data_start, header.names)):
        return columns, []
    single_cell_rows: list[int] = []
    return _factorise_columns(header, _iterate_padded_chunks(rows, header, single_cell_rows)), single_cell_rows


def _iterate_padded_chunks(
    rows: RawRows, header: TableHeader, single_cell_rows: list[int]
) -> Iterator[list[list[str]]]:
    """Yield the rows below `header` in chunks, each row padded or truncated to the header's width.

    The index of each row with a single cell, which may be a footnote, is appended to `single_cell_rows`.
    """
    width = len(header.names)
    named_width = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
    remaining_rows = islice(rows.iterate_rows(), header.data_start, None)
    offset = 0
    while chunk := list(islice(remaining_rows, max(CELLS_PER_CHUNK // width, MIN_CHUNK_ROWS))):
        check_data_size(named_width, offset + len(chunk))
        if set(map(len, chunk)) != {width}:
            for index, cells in enumerate(chunk):
                if len(cells) == 1 < named_width:
                    single_cell_rows.append(offset + index)
                elif any(map(clean_text, cells[width:] if len(cells) >= named_width else cells)):
                    raise _build_row_width_error(rows, header.data_start + offset + index, len(cells), named_width)
                chunk[index] = cells[:width] + [""] * (width - len(cells))
        offset += len(chunk)
        yield chunk


def _build_row_width_error(rows: RawRows, row_index: int, cell_count: int, header_width: int) -> BnslError:
    """Return the error for a row whose `cell_count` differs from `header_width`."""
    advice = "Quote each cell that contains the separator" if cell_count > header_width else "Add the empty cells"
    message = Message(
        f"this row has {cell_count} cell(s), but the header has {header_width}. {advice}; ",
        "or, if the layout was detected incorrectly, pass ",
        build_table_hint("separator"),
        " or ",
        build_table_hint("header_row"),
        ".",
    )
    return rows.make_error(message, row_index)


def _factorise_columns(header: TableHeader, chunks: Iterator[list[list[str]]]) -> list[RawColumn]:
    """Return a RawColumn for each name in `header`, with its texts numbered in order of appearance in `chunks`."""
    code_maps: list[dict[str, int]] = [defaultdict(count().__next__) for _ in header.names]
    code_chunks: list[list[np.ndarray]] = [[np.zeros(0, np.uint8)] for _ in header.names]
    for chunk in chunks:
        for code_map, arrays, cells in zip(code_maps, code_chunks, zip(*chunk, strict=True), strict=True):
            codes = itemgetter(*cells)(code_map) if len(cells) > 1 else [code_map[cells[0]]]
            arrays.append(np.frombuffer(bytes(codes), np.uint8) if len(code_map) <= 256 else np.array(codes, np.int32))
    return [
        RawColumn(name, list(code_map), np.concatenate(arrays))
        for name, code_map, arrays in zip(header.names, code_maps, code_chunks, strict=True)
    ]


def find_non_empty_rows(columns: list[RawColumn]) -> np.ndarray:
    """Return a mask of the rows that have text in at least one of `columns`."""
    is_non_empty = np.zeros(len(columns[0].codes), bool)
    for column in columns:
        # Only the values in rows that are empty so far need to be cleaned.
        has_text = np.zeros(len(column.values), bool)
        for code in np.flatnonzero(np.bincount(column.codes[~is_non_empty])).tolist():
            has_text[code] = bool(clean_text(column.values[code]))
        is_non_empty |= has_text[column.codes]
        if is_non_empty.all():
            break
    return is_non_empty


def find_repeated_headers(columns: list[RawColumn]) -> np.ndarray:
    """Return a mask of the rows that repeat the header, as in concatenated files.

    The mask is all False if a column's name also occurs in its other rows, since that name is then a state.
    """
    masks = [
        np.array([value.strip("\ufeff ") == column.name for value in column.values], bool)[column.codes]
        for column in islice((column for column in columns if column.name), 5)
    ]
    are_equal = len(masks) > 1 and all(np.array_equal(masks[0], mask) for mask in masks)
    return masks[0] if are_equal else np.zeros(len(columns[0].codes), bool)


def _find_footer_rows(columns: list[RawColumn], is_data: np.ndarray) -> list[int]:
    """Return the descending indices of the last rows in the mask `is_data` that hold a total or a footnote."""
    footer_rows: list[int] = []
    for row_index in np.flatnonzero(is_data)[:0:-1][:MAX_FOOTER_ROWS].tolist():
        cells = [clean_text(column.values[column.codes[row_index]]) for column in columns]
        column_index, first_text = next((index, cell) for index, cell in enumerate(cells) if cell)
        codes = columns[column_index].codes
        is_unique = (codes == codes[row_index]).sum() == 1
        is_total = first_text.casefold().rstrip(":") in SUMMARY_ROW_LABELS and any(map(is_number, cells))
        is_footnote = column_index == 0 and len(cells) > 1 and not any(cells[1:]) and not is_number(first_text)
        if not is_unique or not (is_total or is_footnote):
            break
        footer_rows.append(row_index)
    return footer_rows


def _drop_unnamed_columns(columns: list[RawColumn], notes: list[str]) -> list[RawColumn]:
    """Return the `columns` that have a name, and append a message to `notes` for each other one that has values."""
    for index, column in enumerate(columns):
        if not column.name and any(map(clean_text, column.values)):
            notes.append(
                f"Dropped column {index + 1}, which has no name"
                + (": it is taken to hold row names." if index == 0 else ". Name it to use it.")
            )
    return [column for column in columns if column.name]
