"""A table of new rows, encoded with the model's fitted schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.inference.history import RowPositions, fill_past_variables, fill_persistent_lags, locate_rows
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.cells import RawColumn, RawTable
from bnsl_cli.reading.columns.decimal_mark import build_ambiguity_error, infer_decimal_mark, infer_table_decimal_mark
from bnsl_cli.reading.columns.decision import quote_texts
from bnsl_cli.reading.columns.values import ParsingContext
from bnsl_cli.reading.schema import UNKNOWN_VALUE, ColumnSchema, UnitError
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.reading.tables.new_rows import SourceText, read_new_rows
from bnsl_cli.reading.text.censoring import CENSORED_VALUE_PATTERN
from bnsl_cli.reading.text.spelling import clean_text

MAX_NAMES_IN_NOTE = 5


@dataclass(frozen=True, eq=False)
class EvidenceColumn:
    """A table column that matches a model variable, with its encoded values."""

    raw: RawColumn
    variable_index: int
    encoded: np.ndarray
    """For each of `raw.values`: its state code or continuous value, NaN if it is missing, or UNKNOWN_VALUE."""
    decimal_mark: str


@dataclass(frozen=True, eq=False)
class EvidenceTable:
    """A table of new rows, with their encoding as evidence and the notes for the user."""

    raw_table: RawTable
    columns: dict[int, EvidenceColumn]
    """The columns that match a variable, by their index in `raw_table.columns`."""
    values: np.ndarray
    """float[variable, row], with NaN where a value is missing or invalid. Numbers are clipped, unless for scoring."""
    notes: list[str]
    source: SourceText | None = None
    positions: RowPositions | None = None
    """For a dynamic model, if the table has times."""

    def get_texts(self, column_index: int) -> np.ndarray:
        """Return the original text of each row in the column `column_index`."""
        column = self.raw_table.columns[column_index]
        return np.array(column.values, object)[column.codes]


def read_evidence(
    ensemble: Ensemble, path: str | PathLike[str], target: int | None, settings: TableSettings, is_scoring: bool = False
) -> EvidenceTable:
    """Read and encode the table at `path`. The values of the variable `target` are never used as evidence."""

    def is_valid_value(name: str, text: str) -> bool | None:
        """Return whether `text` is a value of the variable `name`, or None if it denotes a missing value."""
        variable = ensemble.variables[ensemble.get_variable_index(name)]
        try:
            [value] = variable.encode_texts([text], variable.choose_decimal_mark([text]) or ".")
        except UnitError:
            return True
        return None if np.isnan(value) else bool(value != UNKNOWN_VALUE)

    raw_table, source = read_new_rows(
        Path(path).expanduser(), settings, lambda name: ensemble.find_variable_index(name) is not None, is_valid_value
    )
    return encode_evidence(ensemble, raw_table, target, settings, source, is_scoring)


def encode_evidence(
    ensemble: Ensemble,
    raw_table: RawTable,
    target: int | None,
    settings: TableSettings,
    source: SourceText | None = None,
    is_scoring: bool = False,
    index_columns: Sequence[RawColumn] = (),
) -> EvidenceTable:
    """Match the columns of `raw_table` to the variables by name, and encode all but `target` as evidence.

    With `is_scoring`, the rows are encoded for their likelihood, so numbers are not clipped to the training range.
    A dynamic model's lags come from the earlier rows. Their times may be in a DataFrame's `index_columns`.
    """
    positions = locate_rows(ensemble.timeline, [*index_columns, *raw_table.columns]) if ensemble.timeline else None
    variable_indices = [ensemble.find_variable_index(column.name) for column in raw_table.columns]
    matched_indices = [index for index in variable_indices if index is not None]
    if not matched_indices:
        raise BnslError(
            f"The table has none of the model's variables, such as {quote_texts(ensemble.names[:MAX_NAMES_IN_NOTE])}. "
            f"The columns are {quote_texts(column.name for column in raw_table.columns[:MAX_NAMES_IN_NOTE])}."
        )
    context = ParsingContext(
        settings, raw_table.make_error, raw_table.separator, infer_table_decimal_mark(raw_table), raw_table.decimal_mark
    )
    values = np.full((len(ensemble.names), len(raw_table.columns[0].codes)), np.nan)
    columns = {}
    notes = list(raw_table.notes)
    for column_index, (raw, index) in enumerate(zip(raw_table.columns, variable_indices, strict=True)):
        if index is None or (index == target and ensemble.variables[index].accepts_numbers and not positions):
            continue
        variable = ensemble.variables[index]
        if index != target and matched_indices.count(index) > 1:
            duplicate = raw_table.columns[variable_indices.index(index, column_index + 1)]
            raise BnslError(
                f"Two columns of the table match the variable '{variable.name}'. Keep one. "
                f"They are '{raw.name}' and '{duplicate.name}'."
            )
        column = columns[column_index] = _encode_column(variable, index, raw, context)
        values[index] = np.where(column.encoded == UNKNOWN_VALUE, np.nan, column.encoded)[raw.codes]
        if index != target:
            notes += _describe_unusable_values(variable, column, is_scoring) + _describe_censored_values(
                variable, column
            )
    if positions:
        fill_past_variables(ensemble, values, positions)
        if not is_scoring:
            fill_persistent_lags(ensemble, values, positions, target)
    if target is not None:
        values[target] = np.nan
    matched_indices += ensemble.latent_variables
    if timeline := ensemble.timeline:
        matched_indices += timeline.list_past_variables(ensemble.names)
        if not positions:
            notes.append(f"The table lacks {quote_texts(timeline.time_columns)}, so no row has a known past.")
    if absent_names := [name for index, name in enumerate(ensemble.names) if index not in (*matched_indices, target)]:
        remainder = (
            f" and {len(absent_names) - MAX_NAMES_IN_NOTE:,} more" if len(absent_names) > MAX_NAMES_IN_NOTE else ""
        )
        verb = "counts" if len(absent_names) == 1 else "count"
        notes.append(
            f"The table lacks {quote_texts(absent_names[:MAX_NAMES_IN_NOTE])}{remainder}, which {verb} as unknown."
        )
    return EvidenceTable(
        raw_table, columns, values if is_scoring else ensemble.clip_to_training_range(values), notes, source, positions
    )


def encode_labelled_texts(
    variable: ColumnSchema, texts: Sequence[str], labels: dict[str, str], decimal_mark: str = "."
) -> np.ndarray:
    """Encode `texts`. A code's value label in `labels` takes precedence, unless `variable` has no such state."""
    encoded = variable.encode_texts(texts, decimal_mark)
    labelled_indices = [index for index, text in enumerate(texts) if text in labels]
    for index in labelled_indices:
        try:
            [by_label] = variable.encode_texts([labels[texts[index]]])
        except UnitError:
            continue
        if np.isnan(by_label) or (by_label != UNKNOWN_VALUE and not variable.accepts_numbers):
            encoded[index] = by_label
        elif (
            not variable.accepts_numbers and texts[index] in variable.spellings and labels[texts[index]] != texts[index]
        ):
            encoded[index] = UNKNOWN_VALUE  # the training file gave this code another label
    return encoded


def _encode_column(
    variable: ColumnSchema, variable_index: int, raw: RawColumn, context: ParsingContext
) -> EvidenceColumn:
    """Encode the distinct texts of `raw`. A unit mismatch raises BnslError at the first row that has it."""
    # A fold or a categorical column may list texts that none of its rows has.
    used_indices = np.flatnonzero(np.bincount(raw.codes, minlength=len(raw.values)))
    texts = [raw.values[index] for index in used_indices.tolist()]
    decimal_mark = _choose_decimal_mark(variable, raw, texts, context)
    encoded = np.full(len(raw.values), np.nan)
    try:
        encoded[used_indices] = encode_labelled_texts(variable, texts, dict(raw.labels), decimal_mark)
    except UnitError as error:
        first_row = int((raw.codes == used_indices[error.text_index]).argmax())
        raise context.make_error(str(error), first_row) from None
    return EvidenceColumn(raw, variable_index, encoded, decimal_mark)


def _choose_decimal_mark(variable: ColumnSchema, raw: RawColumn, texts: list[str], context: ParsingContext) -> str:
    """Return the declared decimal mark, or else the one that `variable` or `texts` implies. Raise if ambiguous."""
    if raw.value_type in ("int", "float") or not variable.accepts_numbers:
        return "."
    texts = list(map(clean_text, texts))
    declared_mark = context.fixed_decimal_mark or context.settings.decimal
    if mark := declared_mark or variable.choose_decimal_mark(texts) or infer_decimal_mark(texts, context):
        return mark
    raise build_ambiguity_error(raw, texts, context)


def _describe_unusable_values(variable: ColumnSchema, column: EvidenceColumn, is_scoring: bool) -> list[str]:
    """Return notes on the values in `column` that are invalid or far outside the training range."""
    notes = []
    row_counts = np.bincount(column.raw.codes, minlength=len(column.encoded))
    is_invalid = column.encoded == UNKNOWN_VALUE
    if is_invalid.any():
        texts = [column.raw.values[index] for index in np.flatnonzero(is_invalid)[:MAX_NAMES_IN_NOTE]]
        reason = "not a number" if variable.accepts_numbers else "not a state in the model"
        consequence = "gives a log-likelihood of -inf" if is_scoring else "counts as unknown"
        notes.append(
            f"In '{variable.name}', {quote_texts(column.raw.labels.get(text, text) for text in texts)} is {reason}, "
            f"and {consequence} in {row_counts[is_invalid].sum():,} row(s)."
        )
    if variable.is_continuous and (
        outlier_count := row_counts[variable.find_outliers(column.encoded) & ~is_invalid].sum()
    ):
        minimum, maximum = variable.value_range
        notes.append(
            f"In {outlier_count:,} row(s), '{variable.name}' is far outside the training range of {minimum:.10g} to "
            f"{maximum:.10g}{'' if is_scoring else ', and is clipped to it'}. Check its units."
        )
    return notes


def _describe_censored_values(variable: ColumnSchema, column: EvidenceColumn) -> list[str]:
    """Return a note on cells such as '>60', which count as their limit, unless that determines their bin."""
    if not variable.accepts_numbers or column.raw.value_type in ("int", "float"):
        return []
    indices = []
    for index in np.flatnonzero(np.isfinite(column.encoded)).tolist():
        text = clean_text(column.raw.values[index])
        if match := CENSORED_VALUE_PATTERN.fullmatch(text):
            outer_code = 0 if (match["operator"] or ">")[0] in "<≤" else len(variable.states) - 1
            if variable.is_continuous or column.encoded[index] != outer_code:
                indices.append(index)
    if not indices:
        return []
    texts = quote_texts(column.raw.values[index] for index in indices[:MAX_NAMES_IN_NOTE])
    return [
        f"In '{variable.name}', {texts} counts as exactly its limit, not as a range, in "
        f"{np.isin(column.raw.codes, indices).sum():,} row(s). A query takes a range as evidence."
    ]
