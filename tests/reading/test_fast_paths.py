"""Long files and float columns have faster readers, which must give the results of the general ones."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnsl_cli.api.learning import load_table
from bnsl_cli.errors import BnslError
from bnsl_cli.reading.formats import delimited, long_delimited
from bnsl_cli.reading.tables.body import read_columns
from bnsl_cli.reading.tables.header import TableHeader

CELLS = st.sampled_from(
    ["", " ", "a", " b", "c ", "NA", "1", "01", "1.0", "é", "#", "\\", "\ufeffa", "\t", "\x0c", "\x1a"]
)
IRREGULAR_LINES = st.sampled_from(["", "a", "a,b", "a,b,c,d", "a,b,c,", '"a,b",c,d', "a,\0,c", "a,b\rc,d", "a,b,c\rd"])
REGULAR_LINES = st.lists(CELLS, min_size=3, max_size=3).map(",".join)


def read_body(text, data_start, min_long_table_bytes):
    """Return the columns and the rows with one cell, or else the error message."""
    rows = delimited.parse_delimited_rows(text, Path("data.csv"), ",")
    try:
        with patch.multiple(long_delimited, MIN_LONG_TABLE_BYTES=min_long_table_bytes, CELLS_PER_LONG_CHUNK=6):
            columns, single_cell_rows = read_columns(rows, TableHeader(["x", "y", "z"], data_start, []))
    except BnslError as error:
        return str(error)
    return [(column.name, column.values, column.codes.tolist()) for column in columns], single_cell_rows


@given(
    title=st.sampled_from([[], ["A title"], ['"Two', 'lines"'], [""]]),
    lines=st.lists(REGULAR_LINES, max_size=6) | st.lists(REGULAR_LINES | IRREGULAR_LINES, max_size=4),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    has_last_newline=st.booleans(),
)
def test_the_reader_of_long_files_equals_the_csv_module(title, lines, newline, has_last_newline):
    text = newline.join([*title, '"x",y,z', *lines]) + newline * has_last_newline
    data_start = 1 + bool(title)
    assert read_body(text, data_start, 0) == read_body(text, data_start, np.inf)


def test_a_long_regular_file_is_read_by_the_faster_reader(monkeypatch):
    monkeypatch.setattr(long_delimited, "MIN_LONG_TABLE_BYTES", 0)
    rows = delimited.parse_delimited_rows('"x";y\r\nb;1\r\na;\r\n', Path("data.csv"))
    assert [column.values for column in rows.read_regular_columns(1, ["x", "y"])] == [["b", "a"], ["1", ""]]


@pytest.mark.parametrize("settings", [None, {"missing": "0.5"}, {"columns": {"levels": "categorical"}}])
def test_float_columns_are_read_as_their_csv_file_is(tmp_path, settings):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "normal": rng.normal(size=300),
            "blanks": np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300).round(1)),
            "sentinel": np.where(rng.random(300) < 0.1, -999, rng.uniform(10, 20, 300).round(2)),
            "levels": rng.choice([0.5, 1.0, 2.0, np.nan], 300),
            "infinite": np.append(rng.normal(size=299), np.inf),
            "id": np.arange(300.0),
            "empty": np.nan,
        }
    )
    frame.to_csv(tmp_path / "data.csv", index=False)
    from_frame, from_file = (load_table(source, settings) for source in (frame, tmp_path / "data.csv"))
    assert from_frame.decisions == from_file.decisions
    assert (from_frame.data.codes == from_file.data.codes).all()
    np.testing.assert_equal(dict(from_frame.data.continuous_values), dict(from_file.data.continuous_values))
