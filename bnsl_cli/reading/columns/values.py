"""The distinct non-missing values of a column, and the input and result types of column encoding."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bnsl_cli.data.dataset import MISSING
from bnsl_cli.files.spreadsheet import unescape_formula
from bnsl_cli.reading.cells import FloatTexts, RawColumn, RowErrorFactory
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.settings import ColumnSettings, TableSettings
from bnsl_cli.reading.text.numbers import normalise_number
from bnsl_cli.reading.text.spelling import clean_text

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
COMMON_MISSING_MARKERS = frozenset(
    ("NA", "na", "N/A", "n/a", "N/a", "NaN", "nan", "NAN", "?", "<NA>", *SPREADSHEET_ERRORS)
)
SOFTWARE_MISSING_MARKERS = frozenset(("*", ".", "NULL", "\\N"))
"""The markers of Tetrad, SAS, Stata and databases. They are states only in a column of symbols such as *, ** and +."""
DEFAULT_MISSING_MARKERS = tuple(sorted(COMMON_MISSING_MARKERS | SOFTWARE_MISSING_MARKERS))


class EncodedColumn(NamedTuple):
    """A column's inferred type, with the state code and the continuous value of each row."""

    decision: ColumnDecision
    codes: np.ndarray | None = None
    """uint8[row], or None for an excluded column."""
    continuous_values: np.ndarray | None = None
    """float[row] with NaN for a missing value, or None unless the column is continuous."""


@dataclass(frozen=True)
class ParsingContext:
    """The table-level settings and properties that the parsing of a column depends on."""

    settings: TableSettings
    make_error: RowErrorFactory
    separator: str | None = None
    table_decimal_mark: str | None = None
    """The decimal mark inferred from all the columns of the table."""
    fixed_decimal_mark: str | None = None
    """The decimal mark that the file format specifies."""


@dataclass
class DistinctValues:
    """The distinct non-missing texts of the column `raw`, with the number of rows that have each."""

    raw: RawColumn
    texts: Sequence[str]
    counts: np.ndarray
    text_indices: np.ndarray
    """int[raw value]: an index into `texts`, or -1 for a value that is missing or that no row has."""
    missing_counts: Counter[str] = field(default_factory=Counter)
    """The number of rows with each missing-value marker."""

    def find_first_row(self, text_index: int) -> int:
        """Return the index of the first row whose value is `texts[text_index]`."""
        return int((self.text_indices == text_index)[self.raw.codes].argmax())

    def mark_missing(self, mask: np.ndarray) -> "DistinctValues":
        """Return a copy in which the texts that the boolean `mask` selects are missing values too."""
        if not mask.any():
            return self
        removed_counts = Counter({self.texts[index]: int(self.counts[index]) for index in mask.nonzero()[0].tolist()})
        new_indices = np.append(np.where(mask, -1, (~mask).cumsum() - 1), -1)
        texts = [text for text, is_removed in zip(self.texts, mask.tolist(), strict=True) if not is_removed]
        return DistinctValues(
            self.raw, texts, self.counts[~mask], new_indices[self.text_indices], self.missing_counts + removed_counts
        )

    def encode_rows(self, decision: ColumnDecision, state_codes: Sequence[int] | np.ndarray) -> EncodedColumn:
        """Return the column in which `texts[i]` has the code `state_codes[i]`, with missing counts in `decision`."""
        code_lookup = np.append(state_codes, MISSING).astype(np.uint8)[self.text_indices]
        markers = tuple(sorted(filter(None, self.missing_counts)))
        action = "constant" if len(decision.states) == 1 else decision.action
        decision = replace(decision, action=action, missing=self.missing_counts.total(), missing_markers=markers)
        return EncodedColumn(decision, code_lookup[self.raw.codes])


def list_missing_markers(column_settings: ColumnSettings | None, settings: TableSettings) -> set[str]:
    """Return the missing-value markers that the settings declare for a column, independently of its cells."""
    column_settings = column_settings or ColumnSettings()
    default_markers = () if column_settings.type == "verbatim" else DEFAULT_MISSING_MARKERS
    return {*(default_markers if settings.missing is None else settings.missing), *column_settings.missing}


def collect_distinct_values(raw: RawColumn, column_settings: ColumnSettings, settings: TableSettings) -> DistinctValues:
    """Return the distinct cleaned texts that occur in `raw`, without its missing values."""
    normalise_text = unescape_formula if column_settings.type == "verbatim" else clean_text
    indices_by_text: dict[str, int] = {}
    raw_counts = np.bincount(raw.codes, minlength=len(raw.values))
    if isinstance(raw.values, FloatTexts) and not (raw.labels or settings.missing or column_settings.missing):
        is_used = (raw_counts > 0) & ~np.isnan(raw.values.numbers)
        missing_counts = +Counter({"": int(raw_counts[~is_used].sum())})
        texts = FloatTexts(raw.values.numbers[is_used])
        return DistinctValues(
            raw, texts, raw_counts[is_used], np.where(is_used, is_used.cumsum() - 1, -1), missing_counts
        )
    text_indices = np.array(
        [
            indices_by_text.setdefault(normalise_text(value), len(indices_by_text)) if count else -1
            for value, count in zip(raw.values, raw_counts.tolist(), strict=True)
        ]
    )
    counts = np.bincount(text_indices + 1, raw_counts, len(indices_by_text) + 1)[1:].astype(np.int64)
    markers = list_missing_markers(column_settings, settings)
    declared_markers = {*(settings.missing or ()), *column_settings.missing}
    if any(text and not text.strip("*+") for text in indices_by_text.keys() - {"*"}):
        markers -= SOFTWARE_MISSING_MARKERS - declared_markers
    markers -= raw.labels.keys() - declared_markers
    # A numeric marker such as -99 also matches -99.0.
    numeric_markers = {float(literal) for marker in markers if (literal := normalise_number(marker, "."))}
    is_missing = [
        not text
        or text in markers
        or raw.labels.get(text) in markers
        or bool(numeric_markers and float(normalise_number(text.replace(",", "."), ".") or "nan") in numeric_markers)
        for text in indices_by_text
    ]
    values = DistinctValues(raw, list(indices_by_text), counts, text_indices)
    return values.mark_missing(np.array(is_missing))
