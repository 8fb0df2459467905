"""Conversion of predictions and imputed tables to DataFrames that preserve each column's dtype."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bnsl_cli.export.decoding import choose_spellings, decode_number, has_numeric_cells, make_cell_formatter
from bnsl_cli.export.prediction_csv import format_imputed_cells, list_passthrough_columns, rename_passthrough_column
from bnsl_cli.inference.evidence import EvidenceColumn, EvidenceTable
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.cells import ValueType
from bnsl_cli.reading.schema import VALUE_PATTERNS, ColumnSchema

VALUE_PARSERS: dict[ValueType, Callable[[str], Any]] = {
    "bool": lambda text: text[0] in "Tt",
    "int": int,
    "float": float,
}


def build_prediction_frame(
    ensemble: Ensemble,
    table: EvidenceTable,
    target_index: int | None,
    predictions: Mapping[str, np.ndarray],
    frame: pd.DataFrame | None,
) -> pd.DataFrame:
    """Return the passthrough columns of `table` and the `predictions` of the variable at `target_index`.

    `target_index` is None for row scores. `frame` is the input DataFrame, or None if the input was a file.
    """
    output: dict[Any, Any] = {}
    for index in list_passthrough_columns(ensemble, table):
        label = table.raw_table.columns[index].name if frame is None else frame.columns[index]
        output[rename_passthrough_column(label, predictions)] = (
            table.get_texts(index) if frame is None else frame.iloc[:, index].array
        )
    output |= predictions
    if target_index is not None and not (variable := ensemble.variables[target_index]).is_continuous:
        state_values = [_parse_state(state, variable.value_type) for state in variable.states]
        dtype = None
        for index, column in table.columns.items():
            if (
                frame is not None
                and column.variable_index == target_index
                and _has_informative_dtype(frame.iloc[:, index])
            ):
                state_values = _list_state_values(variable, column, frame.iloc[:, index])
                dtype = frame.iloc[:, index].dtype
        codes = np.nan_to_num(predictions["prediction"], nan=-1).astype(int)
        output["prediction"] = _cast_cells(_to_object_array([*state_values, None])[codes], dtype)
    return pd.DataFrame(output, None if frame is None else frame.index)


def build_imputed_frame(
    ensemble: Ensemble, table: EvidenceTable, imputed: Mapping[int, Mapping[int, float]], frame: pd.DataFrame
) -> pd.DataFrame:
    """Return a copy of `frame` with the values imputed[column][row]."""
    output = frame.copy()
    for index, values in imputed.items():
        series = frame.iloc[:, index]
        column = table.columns[index]
        convert_value = _make_converter(ensemble.variables[column.variable_index], column, series)
        cells = series.to_numpy(object, copy=True)
        cells[list(values)] = _to_object_array(list(map(convert_value, values.values())))
        output.isetitem(index, _cast_cells(cells, series.dtype if _has_informative_dtype(series) else None))
    return output


def build_imputed_frame_from_file(
    ensemble: Ensemble, table: EvidenceTable, imputed: Mapping[int, Mapping[int, float]]
) -> pd.DataFrame:
    """Return `table` with the values imputed[column][row], and each variable converted to its value type."""
    columns = list(map(table.get_texts, range(len(table.raw_table.columns))))
    for index, texts in format_imputed_cells(ensemble, table, imputed).items():
        columns[index][list(texts)] = list(texts.values())
    for index, column in table.columns.items():
        variable = ensemble.variables[column.variable_index]
        if variable.accepts_numbers:
            with suppress(ValueError):
                columns[index] = np.array(
                    [text.replace(column.decimal_mark, ".") or "nan" for text in columns[index]], float
                )
        else:
            columns[index] = _cast_cells(
                _to_object_array([_parse_state(text, variable.value_type) for text in columns[index]]), None
            )
    return pd.DataFrame(dict(enumerate(columns))).set_axis([column.name for column in table.raw_table.columns], axis=1)


def convert_categories(ensemble: Ensemble, frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the categories of the sampled `frame` in place to each variable's value type, and return `frame`."""
    for variable in (variable for variable in ensemble.variables if not variable.is_latent):
        categories = [_parse_state(state, variable.value_type) for state in variable.states]
        if isinstance(frame[variable.name].dtype, pd.CategoricalDtype) and len(set(categories)) == len(categories):
            frame[variable.name] = frame[variable.name].cat.rename_categories(categories)
    return frame


def _has_informative_dtype(series: "pd.Series[Any]") -> bool:
    """Return whether the dtype of `series` indicates the type of its values.

    pandas assigns float or object to a column in which all values are missing, regardless of the intended type.
    """
    return bool(series.notna().any()) or not isinstance(series.dtype, np.dtype) or series.dtype.kind == "m"


def _make_converter(variable: ColumnSchema, column: EvidenceColumn, series: "pd.Series[Any]") -> Callable[[float], Any]:
    """Return a function from an imputed code or number to a cell of `series`."""
    if not has_numeric_cells(variable):
        state_values = [_parse_state(state, variable.value_type) for state in variable.states]
        if _has_informative_dtype(series):
            state_values = _list_state_values(variable, column, series)
        return lambda code: state_values[int(code)]
    if series.dtype.kind == "m":
        return lambda value: pd.Timedelta(seconds=round(3600 * decode_number(variable, value)))
    if series.dtype.kind in "iu":
        return lambda value: round(decode_number(variable, value))
    if column.raw.value_type == "text" and _has_informative_dtype(series):
        return make_cell_formatter(variable, column)
    return lambda value: decode_number(variable, value)


def _list_state_values(variable: ColumnSchema, column: EvidenceColumn, series: "pd.Series[Any]") -> list[Any]:
    """Return the object that represents each state in `series`."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        objects = list(series.dtype.categories)
    else:
        objects = list(pd.factorize(series)[1])
    # raw.values[0] is the empty string, and the remaining texts are in the order of `objects`.
    object_by_text = dict(zip(column.raw.values[1:], objects, strict=True))
    value_type = column.raw.value_type or variable.value_type
    return [object_by_text.get(text, _parse_state(text, value_type)) for text in choose_spellings(variable, column)]


def _parse_state(text: str, value_type: ValueType) -> Any:
    """Return `text` parsed as `value_type`, or unchanged if it is not a literal of that type."""
    return (
        VALUE_PARSERS[value_type](text) if value_type != "text" and VALUE_PATTERNS[value_type].fullmatch(text) else text
    )


def _to_object_array(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _cast_cells(cells: np.ndarray, dtype: Any) -> Any:
    """Return `cells` as an array of `dtype`, or of the inferred dtype if that is None or would change a value."""
    series = pd.Series(cells, dtype=object)
    observed = series.dropna()
    if isinstance(dtype, pd.CategoricalDtype):
        new_categories = [value for value in observed.unique() if value not in dtype.categories]
        categories = dtype.categories.append(pd.Index(new_categories)) if new_categories else dtype.categories
        return pd.Categorical(series, categories, dtype.ordered)
    if dtype is not None:
        with suppress(TypeError, ValueError):
            converted = series.astype(dtype)
            if (converted.isna() == series.isna()).all() and (
                dtype.kind in "fO" or (converted[observed.index] == observed).all()
            ):
                return converted.array
    return series.infer_objects().array
