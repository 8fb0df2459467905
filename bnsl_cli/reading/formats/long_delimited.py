"""Reading the columns of a long and regular CSV file with pandas."""

import codecs
import csv
import io
from collections import defaultdict
from itertools import count, islice
from typing import Any

import numpy as np

from bnsl_cli.data.dataset import check_data_size
from bnsl_cli.reading.cells import RawColumn

CELLS_PER_LONG_CHUNK = 4_000_000
MIN_LONG_TABLE_BYTES = 30_000_000
"""From this size on, pandas reads a file in less time than the csv module, including its import."""


def read_long_table(content: bytes, separator: str, start: int, names: list[str]) -> list[RawColumn] | None:
    """Return the columns `names` of the rows from the index `start` on, as the csv module reads them but faster.

    Return None unless the file is long, and each of those rows is one line with one unquoted cell for each name.
    """
    if len(content) < MIN_LONG_TABLE_BYTES or len(names) < 2 or separator == " " or not separator.isascii():
        return None
    stream = io.BytesIO(content)
    preamble = b"".join(islice(stream, start))
    preamble_rows = csv.reader(io.StringIO(preamble.decode(), newline=""), delimiter=separator, skipinitialspace=True)
    # pandas would drop a byte order mark.
    if len(list(preamble_rows)) != start or content.startswith(codecs.BOM_UTF8, len(preamble)):
        return None
    if not (row_count := _count_regular_lines(content, preamble, separator.encode() * (len(names) - 1))):
        return None
    check_data_size(sum(map(bool, names)), row_count)
    import pandas as pd

    code_maps: list[dict[str, int]] = [defaultdict(count().__next__) for _ in names]
    code_chunks: list[list[np.ndarray]] = [[] for _ in names]
    options: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False, "skip_blank_lines": False}
    chunk_size = CELLS_PER_LONG_CHUNK // len(names) + 1
    for frame in pd.read_csv(stream, sep=separator, skipinitialspace=True, chunksize=chunk_size, **options):
        for code_map, arrays, (_, cells) in zip(code_maps, code_chunks, frame.items(), strict=True):
            indices, texts = pd.factorize(cells.to_numpy())
            codes = list(map(code_map.__getitem__, texts))
            arrays.append(np.array(codes, np.uint8 if len(code_map) <= 256 else np.int32).take(indices))
    columns = list(map(RawColumn, names, map(list, code_maps), map(np.concatenate, code_chunks)))
    return columns if len(columns[0].codes) == row_count else None  # a carriage return may have split a line


def _count_regular_lines(content: bytes, preamble: bytes, separators: bytes) -> int:
    """Return the number of lines after `preamble` if each has just these `separators` and no quote, or else 0."""
    ordinary_bytes = bytes(set(range(256)) - set(separators + b'\r\n"\0'))
    skeleton = content.translate(None, ordinary_bytes)[len(preamble.translate(None, ordinary_bytes)) :]
    newline = b"\r\n" if skeleton.startswith(separators + b"\r\n") else b"\n"
    skeleton += b"" if content.endswith(b"\n") else newline
    line_count = len(skeleton) // len(separators + newline)
    return line_count if skeleton == (separators + newline) * line_count else 0
