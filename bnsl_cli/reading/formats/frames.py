"""Conversions between pandas DataFrames and bnsl's tables."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bnsl_cli.data.dataset import MISSING, Dataset, check_data_size
from bnsl_cli.errors import BnslError
from bnsl_cli.reading.cells import CategoricalColumn, FloatTexts, RawColumn, RawTable, ValueType
from bnsl_cli.reading.text.floats import to_python_values

VALUE_TYPES_BY_CLASS: dict[type, ValueType] = {str: "text", bool: "bool", int: "int", float: "float"}
VALUE_TYPES_BY_DTYPE_KIND: dict[str, ValueType] = {"b": "bool", "i": "int", "u": "int", "f": "float"}


def convert_frame(frame: pd.DataFrame, source: str = "") -> RawTable:
    """Return the columns of `frame` as a RawTable. `source` is the file name for error messages."""
    if not isinstance(frame, pd.DataFrame):
        raise BnslError(f"The data must be a pandas DataFrame or a file's path, not {type(frame).__name__}.")
    if frame.empty:
        raise BnslError(
            f"The data needs at least one row and one column, but has shape {frame.shape}.",
            source,
        )
    check_data_size(frame.shape[1], len(frame))
    names = list(map(str, frame.columns.tolist()))
    if len(set(names)) < len(names):
        raise BnslError(f"The column name '{Counter(names).most_common(1)[0][0]}' is used twice.", source)
    return RawTable([convert_series(name, series) for name, (_, series) in zip(names, frame.items(), strict=True)])


def expose_time_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as columns if that holds dates or periods, as it does in a time series."""
    index = getattr(frame, "index", None)
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    if not isinstance(frame, pd.DataFrame) or not any(
        isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) for level in levels
    ):
        return frame
    names = [
        name or ("date" if len(levels) == 1 else f"level {number}") for number, name in enumerate(frame.index.names)
    ]
    return frame if set(names) & set(frame.columns) else frame.rename_axis(names).reset_index()


def convert_series(name: str, series: "pd.Series[Any]", format_value: Callable[[Any], str] = str) -> RawColumn:
    """Return `series` as a column of texts from `format_value`. Code 0 is the empty string, for a missing value."""
    if isinstance(array := series.array, pd.Categorical):
        categories = to_python_values(array.categories)
        codes = np.add(array.codes, 1, dtype=np.intp)
        value_type = VALUE_TYPES_BY_CLASS.get(type(categories[0])) if categories else None
        return CategoricalColumn(
            name, ("", *map(format_value, categories)), codes, value_type=value_type, ordered=bool(array.ordered)
        )
    try:
        codes, distinct_values = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise BnslError(f"'{name}' contains lists or other nested values. Drop the column.") from None
    values = to_python_values(distinct_values)
    if series.dtype.kind == "f" and format_value is str:
        return RawColumn(name, FloatTexts(np.array([np.nan, *values])), codes + 1, value_type="float")
    types = set(map(type, values))
    value_type = VALUE_TYPES_BY_CLASS.get(types.pop()) if len(types) == 1 else None
    return RawColumn(
        name,
        ["", *map(format_value, values)],
        codes + 1,
        value_type=value_type or VALUE_TYPES_BY_DTYPE_KIND.get(series.dtype.kind),
    )


def to_frame(data: Dataset) -> pd.DataFrame:
    """Return `data` as a DataFrame of float and categorical columns, in the same column order."""
    return pd.DataFrame(
        {
            name: data.continuous_values[name]
            if name in data.continuous_values
            else pd.Categorical.from_codes(np.where(codes == MISSING, -1, codes.astype(np.int16)), pd.Index(states))
            for name, states, codes in zip(data.names, data.states, data.codes, strict=True)
        }
    )
