"""Parsing a CSV or TSV file into rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from bnsl_cli.errors import BnslError
from bnsl_cli.reading.cells import RawRows
from bnsl_cli.reading.formats.long_delimited import read_long_table

# In order of priority on a tie: commas are common inside cells, and tabs are not.
SEPARATORS = "\t;|,"
MAX_SEPARATOR_SAMPLE_ROWS = 200
MAX_SAMPLE_CHARACTERS = 2_000_000
MAX_CELL_LENGTH = 10_000_000


def parse_delimited_rows(text: str, path: Path, separator: str | None = None) -> RawRows:
    """Return the rows of the delimited `text`. The default `separator` comes from a 'sep=' line, or is inferred."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if declaration := re.match(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        separator = separator or declaration[1]
        text = text[declaration.end() :]
    separator = separator or _infer_separator(text[:MAX_SAMPLE_CHARACTERS], path)
    cell_boundary = f"[\r\n{re.escape(separator)}]"
    if separator != " " and '"' in text and re.search(f'" +(?:{cell_boundary}|\\Z)', text):
        # The csv module allows spaces before a quoted cell, but not after one.
        text = re.sub(f'((?:^|{cell_boundary}) *+"(?:[^"]++|"")*+") *+', r"\1", text)
    # The text is kept as UTF-8 bytes, since a StringIO takes four bytes per character.
    content = text.encode()

    def make_reader() -> Any:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        source = map(str.strip, lines) if separator == " " else lines
        return csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)

    def get_line_number(row_index: int) -> int:
        reader = make_reader()
        for _ in islice(reader, row_index):
            pass
        return reader.line_num + 1

    def iterate_rows() -> Iterator[list[str]]:
        try:
            yield from make_reader()
        except csv.Error:
            raise BnslError(
                'a quotation mark is not closed, or is unescaped inside a quoted cell. Escape it as "".',
                path,
                _find_malformed_line(make_reader()),
            ) from None

    return RawRows(path, iterate_rows, get_line_number, separator, (), partial(read_long_table, content, separator))


def _find_malformed_line(reader: Any) -> int:
    """Return the number of the line that starts the first record that the csv `reader` cannot parse."""
    last_valid_line = 0
    try:
        for _ in reader:
            last_valid_line = reader.line_num
    except csv.Error:
        pass
    return last_valid_line + 1


def _infer_separator(sample: str, path: Path) -> str:
    """Return the separator that splits the most rows of `sample` into the same number of cells."""
    if re.match(r'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]', sample):
        return " "
    row_counts = {separator: _find_modal_width(sample, separator)[1] for separator in SEPARATORS if separator in sample}
    if any(row_counts.values()):
        return max(row_counts, key=row_counts.__getitem__)
    if row_counts:
        return max(row_counts, key=sample.count)
    # One column of two-word values is indistinguishable from two space-separated columns.
    min_width = 3 if ".csv" in path.name.lower() else 2
    return " " if _find_modal_width(sample, " ")[0] >= min_width else ","


def _find_modal_width(sample: str, separator: str) -> tuple[int, int]:
    """Return the most common cell count above 1 in the rows of `sample`, and the number of rows that have it.

    The result is (1, 0) if fewer than half of the rows have it.
    """
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    widths = [len(row) for row in islice(rows, MAX_SEPARATOR_SAMPLE_ROWS) if "".join(row).strip()]
    modes = Counter(width for width in widths if width > 1).most_common(1)
    width, row_count = modes[0] if modes else (1, 0)
    # R writes a header with one cell fewer, and some programs end each data row with a separator.
    has_short_header = bool(widths) and widths[0] == width - 1 > 1
    row_count += has_short_header
    return (width, row_count) if 2 * row_count >= len(widths) else (1, 0)
