"""Tables whose rows are not observations: frequency tables, which are expanded, and matrices, which are rejected."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bnsl_cli.data.dataset import MAX_CELLS
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import InstanceWeights, RawColumn, RawTable
from bnsl_cli.reading.columns.decimal_mark import build_ambiguity_error, build_parsing_context
from bnsl_cli.reading.settings import ColumnSettings, TableSettings, build_table_hint
from bnsl_cli.reading.tables.count_column import (
    NO_WEIGHTS,
    NO_WEIGHTS_HINT,
    find_count_column,
    infer_count_decimal_mark,
    is_row_statistic,
    parse_counts,
    parse_numbers_leniently,
    resembles_sampling_weights,
)
from bnsl_cli.reading.text.spelling import clean_text

MIN_MATRIX_VARIABLES = 3
MAX_MATRIX_MARGINS = 3
"""The number of extra rows or columns, such as labels and means, that a square matrix may have."""


def validate_not_matrix(raw_table: RawTable, source: str) -> None:
    """Raise BnslError if `raw_table` is a matrix of variables against variables, such as a correlation matrix.

    Such a matrix is numeric, and is symmetric, is triangular, or has its column names as row labels.
    """
    columns = raw_table.columns
    row_count = len(columns[0].codes)
    dimension = min(row_count, len(columns))
    if dimension < MIN_MATRIX_VARIABLES or abs(row_count - len(columns)) > MAX_MATRIX_MARGINS:
        return
    column_texts = [[clean_text(column.values[code]) for code in column.codes.tolist()] for column in columns]
    row_labels = set(column_texts[0]) & {column.name for column in columns[1:]}
    is_matrix = len(row_labels) >= max(MIN_MATRIX_VARIABLES, dimension - MAX_MATRIX_MARGINS)
    numbers = np.array(
        [parse_numbers_leniently([text.rstrip("*") for text in texts]) for texts in column_texts[-row_count:]]
    )
    if numbers.shape[0] == row_count:
        is_nan = np.isnan(numbers)
        is_symmetric = not is_nan.any() and np.allclose(numbers, numbers.T) and len(np.unique(numbers)) > row_count
        is_triangular = (is_nan != is_nan.T)[np.triu_indices(row_count, 1)].all()
        is_matrix |= is_symmetric or is_triangular
    if is_matrix and np.isfinite(numbers).any():
        raise BnslError(
            "This is a matrix of variables against variables, such as correlations, and holds no observations. "
            "bnsl needs the table that it was computed from, with one row per observation.",
            source,
        )


def expand_frequency_table(
    raw_table: RawTable, settings: TableSettings, column_settings: Mapping[str, ColumnSettings], source: str
) -> tuple[RawTable, dict[str, str]]:
    """Return `raw_table` with each row repeated by its count, and the reason for each column to exclude.

    The counts are in the column `settings.weights`, in the file's instance weights, or in a detected column. Without
    counts, the rows are unchanged and no column is excluded. A column in `column_settings` is never detected.
    """
    columns_by_name = {column.name: column for column in raw_table.columns}
    name = settings.weights
    if name and name not in columns_by_name:
        name = clean_text(name)
    instance_weights = next((column for column in raw_table.columns if isinstance(column, InstanceWeights)), None)
    if instance_weights and name and name != instance_weights.name:
        columns = [column for column in raw_table.columns if column is not instance_weights]
        raw_table = replace(raw_table, columns=columns)
    if name and name not in columns_by_name:
        if name.lower() == NO_WEIGHTS:
            return raw_table, {}
        raise BnslError(
            f"There is no column '{name}' to use as weights. {suggest_choice(name, columns_by_name)}", source
        )
    context = build_parsing_context(raw_table, settings)
    count_column = columns_by_name[name] if name else instance_weights
    count_column = count_column or find_count_column(raw_table, column_settings, source, context)
    if count_column is None:
        return raw_table, {}
    if infer_count_decimal_mark(count_column, context) is None:
        raise build_ambiguity_error(count_column, list(map(clean_text, count_column.values)), context)
    counts = parse_counts(count_column, context)
    _validate_counts(raw_table, count_column, counts, source)
    if name and resembles_sampling_weights(raw_table, count_column, counts):
        text = f"'{name}' looks like sampling weights, which as counts would make {counts.sum():,.0f} cases. Pass "
        hint = build_table_hint("sampling_weights", name)
        raise BnslError(Message(text, hint, ". If it does count identical cases, rename it to 'count'."), source)

    excluded_columns = {count_column.name: "the count of each row"}
    if not instance_weights:
        for column in _find_derived_columns(raw_table, count_column):
            if column.name not in column_settings:
                excluded_columns[column.name] = "describes the rows of counts, not their cases"
    integer_counts = counts.astype(np.int64)
    cumulative_counts = counts.cumsum()
    columns = [
        column if column.name in excluded_columns else replace(column, codes=column.codes.repeat(integer_counts))
        for column in raw_table.columns
    ]
    note = f"Took '{count_column.name}' as counts: the {len(counts):,} rows stand for {int(counts.sum()):,} cases."
    notes = [
        *raw_table.notes,
        note if name else Message(note, " If each row is one observation, pass ", NO_WEIGHTS_HINT, "."),
    ]

    def make_error(message: str, observation_index: int) -> BnslError:
        return raw_table.make_error(message, int(np.searchsorted(cumulative_counts, observation_index, side="right")))

    return replace(raw_table, columns=columns, notes=notes, make_error=make_error), excluded_columns


def _validate_counts(raw_table: RawTable, column: RawColumn, counts: np.ndarray, source: str) -> None:
    """Raise BnslError if the `counts` parsed from `column` have a NaN, are all 0, or expand beyond MAX_CELLS."""
    for row_index in np.flatnonzero(np.isnan(counts)).tolist():
        message = Message(
            f"'{column.values[column.codes[row_index]]}' in '{column.name}' is not a count. Weights must be ",
            "non-negative integer frequencies, and not sampling weights. For those, pass ",
            build_table_hint("sampling_weights", column.name),
            ". To use none, pass ",
            NO_WEIGHTS_HINT,
            ".",
        )
        raise raw_table.make_error(message, row_index)
    if not counts.any():
        raise BnslError(f"Every count in '{column.name}' is 0.", source)
    total = int(counts.sum())
    if total * len(raw_table.columns) > MAX_CELLS:
        message = Message(
            f"The counts in '{column.name}' sum to {total:,} observations, which exceeds the limit of {MAX_CELLS:,} ",
            "cells. Scale them down; or, if each row is one observation, pass ",
            NO_WEIGHTS_HINT,
            ".",
        )
        raise BnslError(message, source)


def _find_derived_columns(raw_table: RawTable, count_column: RawColumn) -> list[RawColumn]:
    """Return the columns that were computed from `count_column`, such as percentages and cumulative sums.

    These are the row statistics of a table in which the factors alone identify each row.
    """
    other_columns = [column for column in raw_table.columns if column is not count_column]
    statistics = list(filter(is_row_statistic, other_columns))
    factor_codes = [column.codes for column in other_columns if column not in statistics]
    has_unique_rows = bool(factor_codes) and np.unique(factor_codes, axis=1).shape[1] == len(count_column.codes)
    return statistics if has_unique_rows else []
