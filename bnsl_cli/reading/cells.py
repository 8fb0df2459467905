"""A table before type inference: a file's rows of text, and columns that are dictionary-encoded by their text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.reading.text.durations import format_duration

ValueType = Literal["text", "bool", "int", "float"]
RowErrorFactory = Callable[[str, int], BnslError]
"""Takes a message and the index of a data row, and returns an error that names the row's location."""


@dataclass(frozen=True)
class RawRows:
    """The rows of a text file or a spreadsheet as lists of strings, empty rows included."""

    path: Path
    iterate_rows: Callable[[], Iterator[list[str]]]
    """Returns a new iterator, from the first row, at each call."""
    get_line_number: Callable[[int], int] = lambda row_index: row_index + 1
    """Maps a row index to the number of the line, counted from 1, on which the row starts."""
    separator: str | None = None
    notes: Sequence[str] = ()
    read_regular_columns: "Callable[[int, list[str]], list[RawColumn] | None] | None" = None
    """A faster reader of the named columns from a row index on. It returns None if a row might be irregular."""

    def make_error(self, message: str, row_index: int) -> BnslError:
        """Return an error with `message`, prefixed with the path and the line number of the row."""
        return BnslError(message, self.path, self.get_line_number(row_index))


@dataclass(frozen=True, eq=False)
class FloatTexts(Sequence[str]):
    """The texts of distinct floats, with '' for NaN. Each is formatted only when it is read, since few ever are."""

    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(FloatTexts(self.numbers[index]))
        return _format_float(float(self.numbers[index]))

    def __iter__(self) -> Iterator[str]:
        return map(_format_float, self.numbers.tolist())


def _format_float(number: float) -> str:
    return str(number) if number == number else ""


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A named column of text, stored as a list of values and a code for each row."""

    name: str
    values: Sequence[str]
    """The texts that its cells may have."""
    codes: np.ndarray
    """int[row]: an index into `values`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The value labels that the file declares, by value and in the file's order."""
    value_type: ValueType | None = None
    """The type of the cells before conversion to text, if their source has types."""


@dataclass(frozen=True, eq=False)
class CategoricalColumn(RawColumn):
    """A column with a categorical dtype. `values[0]` is the empty string, and the other values are its states."""

    ordered: bool = False


class InstanceWeights(RawColumn):
    """A column of counts that the file format declares, so that it is never a variable."""


def make_row_error(message: str, row_index: int) -> BnslError:
    """Return an error with `message`, prefixed with the row number, for a table that has no file."""
    return BnslError(message, f"Row {row_index + 1}")


@dataclass(frozen=True, eq=False)
class RawTable:
    """A parsed table whose column types have not been inferred yet."""

    columns: list[RawColumn]
    notes: list[str] = field(default_factory=list)
    """Messages that report what the parser skipped."""
    separator: str | None = None
    make_error: RowErrorFactory = make_row_error
    decimal_mark: str | None = None
    """The decimal mark, if the file format specifies one."""

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, without `make_error`, which may be a closure over the whole file."""
        return vars(replace(self, make_error=make_row_error))


def format_cell(value: Any) -> str:
    """Return the text that a CSV export would write for the typed cell `value`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date) else str(value)
