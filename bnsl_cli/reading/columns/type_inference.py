"""Inferring the type of one column: categorical, continuous, binned, constant or excluded."""

from dataclasses import replace

import numpy as np

from bnsl_cli.reading.cells import CategoricalColumn, FloatTexts, RawColumn
from bnsl_cli.reading.columns.continuous import NONRESPONSE_PATTERN, PLACEHOLDER_PATTERN, encode_continuous_column
from bnsl_cli.reading.columns.decimal_mark import build_ambiguity_error, infer_decimal_mark
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.columns.exclusion import find_exclusion_reason, is_continuous_column
from bnsl_cli.reading.columns.sentinels import SentinelClass, classify_sentinels, matches_sentinel_pattern
from bnsl_cli.reading.columns.states import (
    encode_categorical_column,
    encode_declared_categories,
    encode_states,
    encode_value_labels,
)
from bnsl_cli.reading.columns.values import DistinctValues, EncodedColumn, ParsingContext, collect_distinct_values
from bnsl_cli.reading.settings import ColumnSettings
from bnsl_cli.reading.text.durations import is_time_of_day
from bnsl_cli.reading.text.numbers import format_shortest_number, parse_numbers

DEFAULT_COLUMN_SETTINGS = ColumnSettings()


def encode_column(raw: RawColumn, column_settings: ColumnSettings | None, context: ParsingContext) -> EncodedColumn:
    """Return `raw` encoded as the type that `column_settings` specify, or else as the type inferred from its values."""
    has_default_settings = column_settings is None and context.settings.missing is None
    if has_default_settings and isinstance(raw, CategoricalColumn) and (encoded := encode_declared_categories(raw)):
        return encoded
    column_settings = column_settings or DEFAULT_COLUMN_SETTINGS
    if column_settings.type == "ignore":
        return exclude_column(raw.name, "as asked")
    values = collect_distinct_values(raw, column_settings, context.settings)
    if not values.texts:
        return exclude_column(raw.name, "no values")
    if column_settings.type == "verbatim":
        return encode_states(values, list(values.texts), column_settings)

    decimal_mark = "." if raw.value_type in ("int", "float") else infer_decimal_mark(values.texts, context)
    if decimal_mark is None:
        raise build_ambiguity_error(raw, values.texts, context)
    if isinstance(values.texts, FloatTexts):
        numbers, unit = values.texts.numbers, ""
    else:
        numbers, unit = parse_numbers(values.texts, decimal_mark)
        if not column_settings.is_numeric and is_time_of_day(values.texts):
            numbers = np.full(len(numbers), np.nan)
    if context.settings.missing is None:
        values, numbers = _remove_placeholders(values, numbers)
    is_labelled = bool(raw.labels) and not column_settings.is_numeric and _has_category_labels(values)
    is_set_categorical = column_settings.type == "categorical" or column_settings.order is not None
    needs_inference = not (is_set_categorical or column_settings.is_numeric or is_labelled)
    if needs_inference and (reason := find_exclusion_reason(values, numbers)):
        return exclude_column(raw.name, reason)

    classes = np.zeros(len(numbers), int)
    if column_settings.type != "categorical" and not column_settings.keep_codes:
        classes = _classify_values(values, numbers, is_labelled, column_settings, context)
    is_sentinel = classes == SentinelClass.SENTINEL
    sentinels = _format_distinct_numbers(numbers[is_sentinel])
    suspects = _format_distinct_numbers(numbers[classes == SentinelClass.SUSPECTED])
    if sentinels:
        values = values.mark_missing(is_sentinel)
        numbers = numbers[~is_sentinel]

    if column_settings.is_numeric or (needs_inference and is_continuous_column(values, numbers)):
        encoded = encode_continuous_column(values, numbers, unit, decimal_mark, column_settings, context)
    elif raw.labels:
        encoded = encode_value_labels(values, column_settings)
    else:
        encoded = encode_categorical_column(values, decimal_mark, column_settings, context)
    labels = {code: label for code, label in raw.labels.items() if code != label}
    decision = replace(encoded.decision, missing_codes=sentinels, suspects=suspects, labels=labels)
    return encoded._replace(decision=decision)


def exclude_column(name: str, reason: str) -> EncodedColumn:
    """Return the result, without codes, for a column that is excluded for `reason`."""
    return EncodedColumn(ColumnDecision(name, "left out", reason=reason))


def _remove_placeholders(values: DistinctValues, numbers: np.ndarray) -> tuple[DistinctValues, np.ndarray]:
    """Return `values` and `numbers` without placeholders such as '-', if all the other values are numbers."""
    is_non_numeric = np.isnan(numbers)
    numeric_count = len(numbers) - is_non_numeric.sum()
    if 2 <= numeric_count < len(numbers) and all(
        PLACEHOLDER_PATTERN.fullmatch(values.texts[index]) for index in np.flatnonzero(is_non_numeric).tolist()
    ):
        return values.mark_missing(is_non_numeric), numbers[~is_non_numeric]
    return values, numbers


def _has_category_labels(values: DistinctValues) -> bool:
    """Return whether the file labels nearly all `values`. Many labels such as '18 years' imply a continuous column."""
    labels = values.raw.labels
    labelled_count = sum(text in labels for text in values.texts)
    quantity_label_count = sum(labels.get(text, "").startswith(f"{text} ") for text in values.texts)
    return labelled_count >= 0.8 * len(values.texts) and quantity_label_count <= 12


def _classify_values(
    values: DistinctValues,
    numbers: np.ndarray,
    is_labelled: bool,
    column_settings: ColumnSettings,
    context: ParsingContext,
) -> np.ndarray:
    """Return the SentinelClass of each of `values.texts`, from `numbers`, the value labels and the settings."""
    if 2 * np.isnan(numbers).sum() < len(numbers):
        classes = classify_sentinels(numbers, values.counts)
    else:  # In a column of words, numbers such as 99 and -9 are sentinels if there is no other number.
        is_candidate = [not 0 <= number < 10 and matches_sentinel_pattern(number) for number in numbers.tolist()]
        has_only_candidates = sum(is_candidate) == np.isfinite(numbers).sum()
        classes = SentinelClass.SENTINEL * np.array(is_candidate) * has_only_candidates
    for index, text in enumerate(values.texts if values.raw.labels or column_settings.order else ()):
        label = values.raw.labels.get(text, text)
        if text in (column_settings.order or ()):
            classes[index] = SentinelClass.VALID
        elif NONRESPONSE_PATTERN.fullmatch(label) and matches_sentinel_pattern(numbers[index]):
            classes[index] = SentinelClass.SENTINEL
        elif is_labelled and label != text and numbers[index] > 0:
            classes[index] = SentinelClass.VALID
    # An explicit `missing` setting takes precedence over detection, and at least one value must remain.
    can_remove_sentinels = context.settings.missing is None and (classes < SentinelClass.SENTINEL).any()
    return classes if can_remove_sentinels else np.minimum(classes, SentinelClass.SUSPECTED)


def _format_distinct_numbers(numbers: np.ndarray) -> tuple[str, ...]:
    return tuple(format_shortest_number(repr(number)) for number in np.unique(numbers).tolist())
