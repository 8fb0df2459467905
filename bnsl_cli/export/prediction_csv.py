"""Formatting of predictions and imputed tables as CSV."""

import codecs
from collections.abc import Mapping

import numpy as np

from bnsl_cli.export.decoding import make_cell_formatter
from bnsl_cli.export.patching import replace_cells
from bnsl_cli.files.spreadsheet import format_csv
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.schema import ColumnSchema


def list_passthrough_columns(ensemble: Ensemble, table: EvidenceTable) -> list[int]:
    """Return the indices of the non-empty columns of `table` that are not variables of `ensemble`.

    These columns are copied to the output, before the predictions.
    """
    return [
        index
        for index, column in enumerate(table.raw_table.columns)
        if ensemble.find_variable_index(column.name) is None and (column.name or any(column.values))
    ]


def rename_passthrough_column(name: str, predictions: Mapping[str, np.ndarray]) -> str:
    """Return `name`, with a suffix if it collides with a column of `predictions`."""
    return f"{name} (given)" if name in predictions else name


def format_predictions(
    ensemble: Ensemble, table: EvidenceTable, variable: ColumnSchema | None, predictions: Mapping[str, np.ndarray]
) -> bytes:
    """Return the passthrough columns of `table` and the `predictions` of `variable`, or row scores, as CSV.

    The encoding is UTF-8, with a byte order mark if the input had one.
    """
    passthrough_indices = list_passthrough_columns(ensemble, table)
    header = [
        rename_passthrough_column(table.raw_table.columns[index].name, predictions) for index in passthrough_indices
    ]
    columns = [table.get_texts(index).tolist() for index in passthrough_indices]
    for name, values in predictions.items():
        cells = values.tolist()
        if variable and name == "prediction" and not variable.is_continuous:
            cells = [variable.states[int(code)] if code == code else None for code in cells]
        elif values.dtype != object:
            cells = [f"{value:.13g}" if value == value else None for value in cells]
        columns.append(cells)
    content = format_csv([*header, *predictions], zip(*columns, strict=True)).encode(errors="replace")
    return codecs.BOM_UTF8 + content if table.source and table.source.has_byte_order_mark else content


def format_imputed_cells(
    ensemble: Ensemble, table: EvidenceTable, imputed: Mapping[int, Mapping[int, float]]
) -> dict[int, dict[int, str]]:
    """Return each value of imputed[column][row] as text in the format of its column of `table`."""
    texts = {}
    for column_index, values in imputed.items():
        column = table.columns[column_index]
        format_cell = make_cell_formatter(ensemble.variables[column.variable_index], column)
        texts[column_index] = {row: format_cell(value) for row, value in values.items()}
    return texts


def format_imputed_table(ensemble: Ensemble, table: EvidenceTable, imputed: Mapping[int, Mapping[int, float]]) -> bytes:
    """Return `table` as CSV with the values imputed[column][row]. The other bytes of a delimited file are preserved."""
    replacements = format_imputed_cells(ensemble, table, imputed)
    if table.source and table.raw_table.separator:
        return replace_cells(table.source, table.raw_table.separator, replacements)
    columns = list(map(table.get_texts, range(len(table.raw_table.columns))))
    for column_index, texts in replacements.items():
        columns[column_index][list(texts)] = list(texts.values())
    header = [column.name for column in table.raw_table.columns]
    return format_csv(header, zip(*columns, strict=True)).encode(errors="replace")
