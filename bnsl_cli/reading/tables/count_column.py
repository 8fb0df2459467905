"""Detecting and parsing the column of counts in a frequency table."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import CategoricalColumn, FloatTexts, RawColumn, RawTable
from bnsl_cli.reading.columns.decimal_mark import infer_decimal_mark, is_ambiguous_number
from bnsl_cli.reading.columns.exclusion import is_identifier_name
from bnsl_cli.reading.columns.values import ParsingContext
from bnsl_cli.reading.settings import ColumnSettings, build_table_hint
from bnsl_cli.reading.text.numbers import normalise_number, parse_numbers
from bnsl_cli.reading.text.spelling import clean_text

FREQUENCY_NAME_REGEX = (
    r"freq|frequency|(record |frequency )?counts?( of .*)?|cnt|tally|fweight|"
    r"häufigkeit|effectifs?|fréquence|fre[cq]u[eê]n[cz]i?a"
)
COUNT_NAME_PATTERN = re.compile(
    rf"(?i)[\W_]*(?:(?P<certain>{FREQUENCY_NAME_REGEX})"
    r"|(?P<likely>n|cases|observed|anzahl|aantal|(n|num|number)[_ ].*)"
    r"|f|number|num|total|people|persons)[\W_]*"
)
SAMPLING_WEIGHT_PATTERN = re.compile(r"(?i)weight|wg?h?t|gewicht|pond|^pw$")
MIN_SURVEY_ROWS = 50
MIN_SURVEY_WEIGHT = 5
NO_WEIGHTS = "none"
NO_WEIGHTS_HINT = build_table_hint("weights", NO_WEIGHTS)
MIN_EXPECTED_DUPLICATES = 2.0
"""Unique rows are evidence of a frequency table if independent factors would give this many pairs of equal rows."""
MAX_LEADING_INVALID_COUNTS = 5
MAX_SAMPLED_COUNTS = 2000


def find_count_column(
    raw_table: RawTable, column_settings: Mapping[str, ColumnSettings], source: str, context: ParsingContext
) -> RawColumn | None:
    """Return the column of counts if `raw_table` lists each combination of its other columns once, or else None.

    The candidates are the columns whose names match COUNT_NAME_PATTERN, or else the last and the first column.
    A column in `column_settings` is not a candidate. An ambiguous table raises BnslError.
    """
    candidates = [
        column
        for column in raw_table.columns
        if column.name not in column_settings and not isinstance(column, CategoricalColumn) and not column.labels
    ]
    name_matches = {column: match for column in candidates if (match := COUNT_NAME_PATTERN.fullmatch(column.name))}
    has_count_name = bool(name_matches)
    for column in name_matches or dict.fromkeys(candidates[-1:] + candidates[:1]):
        counts = parse_counts(column, context)
        row_count = len(counts)
        # A few invalid cells in a column with a count name are reported later, with their line numbers.
        valid_counts = counts[~np.isnan(counts)]
        min_valid_fraction = 0.75 if has_count_name else 1
        if len(valid_counts) < min_valid_fraction * row_count or valid_counts.max() < 2 or not np.ptp(valid_counts):
            continue
        other_columns = [other for other in raw_table.columns if other is not column]
        factors = [other for other in other_columns if not is_row_statistic(other)]
        if not _may_be_cross_classification(factors, row_count, has_count_name):
            continue
        combination_count = np.unique([factor.codes for factor in factors], axis=1).shape[1]
        has_certain_name = has_count_name and bool(name_matches[column]["certain"])
        if combination_count < (0.8 if has_certain_name else 1) * row_count:
            continue
        # Beside other numeric columns, a column named N is more often one more variable.
        if not has_certain_name and any(map(_is_numeric_variable, factors)):
            continue
        # With a second column of counts, such as events beside n, a row is a group and not one combination.
        other_counts = (parse_counts(other, context) for other in other_columns if other not in factors)
        is_only_count = all(np.isnan(values).any() or (np.diff(values) >= 0).all() for values in other_counts)
        is_unambiguous = len(name_matches) == 1 and combination_count == row_count
        if is_unambiguous and (has_certain_name or (is_only_count and name_matches[column]["likely"])):
            return column
        # A factorial design with one response for each combination has the same structure.
        if has_count_name or (factors == other_columns and valid_counts.max() > 2 * len(np.unique(valid_counts))):
            message = Message(
                f"The rows list combinations of the other columns, so '{column.name}' may hold frequencies. ",
                "If so, pass ",
                build_table_hint("weights", column.name),
                "; if not, ",
                NO_WEIGHTS_HINT,
                ".",
            )
            raise BnslError(message, source)
    return None


def resembles_sampling_weights(raw_table: RawTable, column: RawColumn, counts: np.ndarray) -> bool:
    """Return whether `column` gives large numbers to rows that list single cases, and not their combinations."""
    if (
        len(counts) < MIN_SURVEY_ROWS
        or np.median(counts) < MIN_SURVEY_WEIGHT
        or COUNT_NAME_PATTERN.fullmatch(column.name)
    ):
        return False
    factors = [other for other in raw_table.columns if other is not column and not is_row_statistic(other)]
    combination_count = np.unique([factor.codes for factor in factors], axis=1).shape[1] if factors else 1
    if combination_count < len(counts):
        return bool(SAMPLING_WEIGHT_PATTERN.search(column.name)) or 5 * combination_count < len(counts)
    return bool(SAMPLING_WEIGHT_PATTERN.search(column.name)) and not _may_be_cross_classification(
        factors, len(counts), True
    )


def _may_be_cross_classification(factors: list[RawColumn], row_count: int, allow_incomplete: bool) -> bool:
    """Return whether `row_count` is consistent with one row for each combination of the levels of `factors`.

    With `allow_incomplete`, half of the combinations suffice, and so do enough rows that duplicates would be expected.
    """
    level_fractions = [np.bincount(factor.codes) / row_count for factor in factors]
    level_counts = [int(np.count_nonzero(fractions)) for fractions in level_fractions]
    if sum(count > 1 for count in level_counts) < 2 or any(is_identifier_name(factor.name) for factor in factors):
        return False
    combination_count = math.prod(level_counts)
    collision_probability = math.prod(fractions @ fractions for fractions in level_fractions)
    expected_duplicates = math.comb(row_count, 2) * collision_probability
    is_dense = 2 * row_count >= combination_count or expected_duplicates >= MIN_EXPECTED_DUPLICATES
    return combination_count == row_count or (allow_incomplete and bool(is_dense))


def parse_counts(column: RawColumn, context: ParsingContext) -> np.ndarray:
    """Return each row's count, or NaN unless it is a non-negative integer. An ambiguous 1.234 or 1,234 gives 1234."""
    decimal_marks = infer_count_decimal_mark(column, context) or ".,"
    counts = np.full(len(column.values), np.nan)
    for index, text in enumerate(map(clean_text, column.values)):
        numbers = [float(literal) for mark in decimal_marks if (literal := normalise_number(text, mark))]
        if numbers and max(numbers).is_integer() and max(numbers) >= 0:
            counts[index] = max(numbers)
        elif index > MAX_LEADING_INVALID_COUNTS and np.isnan(counts[:index]).all():
            break
    return counts[column.codes]


def infer_count_decimal_mark(column: RawColumn, context: ParsingContext) -> str | None:
    """Return the decimal mark of a column of counts, or None if it is ambiguous.

    A sampling weight such as 2.475 must never become 2475 rows, so the separator's convention is not enough.
    """
    if isinstance(column.values, FloatTexts):
        return "."
    texts = list(map(clean_text, column.values[:MAX_SAMPLED_COUNTS]))
    decimal_mark = infer_decimal_mark(texts, context)
    ambiguous_text = next((text for text in texts if ("." in text or "," in text) and is_ambiguous_number(text)), None)
    if ambiguous_text is None or context.fixed_decimal_mark or context.settings.decimal:
        return decimal_mark
    if decimal_mark and (decimal_mark in ambiguous_text or decimal_mark == context.table_decimal_mark):
        return decimal_mark
    # Beside counts such as 85 and 850, the mark groups thousands.
    if any(re.fullmatch("[1-9][0-9]{1,2}", text) for text in texts):
        return "." if "," in ambiguous_text else ","
    return None


def parse_numbers_leniently(texts: Sequence[str]) -> np.ndarray:
    """Return the number in each of `texts`, or NaN, with both '.' and ',' accepted as the decimal mark."""
    return parse_numbers([clean_text(text).replace(",", ".") or "nan" for text in texts], ".")[0]


def _is_numeric_variable(column: RawColumn) -> bool:
    """Return whether `column` has more than 12 distinct values, of which all after the first are numbers."""
    return len(column.values) > 12 and not np.isnan(parse_numbers_leniently(column.values[1:])).any()


def is_row_statistic(column: RawColumn) -> bool:
    """Return whether `column` holds mostly unique numbers, as row numbers, percentages and cumulative sums do.

    The levels of a factor, in contrast, recur.
    """
    row_count = len(column.codes)
    if row_count < 4 or len(column.values) < 0.6 * row_count:
        return False
    numbers = parse_numbers_leniently(column.values)[column.codes]
    return bool(np.isfinite(numbers).all() and len(np.unique(numbers)) > 0.6 * row_count)
