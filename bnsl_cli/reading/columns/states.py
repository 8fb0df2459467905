"""Encoding a categorical column: merging its values into states, and ordering the states."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bnsl_cli.data.dataset import MAX_STATES, MISSING
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import CategoricalColumn
from bnsl_cli.reading.columns.decision import ColumnDecision, quote_texts
from bnsl_cli.reading.columns.values import DistinctValues, EncodedColumn, ParsingContext
from bnsl_cli.reading.settings import ColumnSettings, build_column_hint, format_missing_setting
from bnsl_cli.reading.text.numbers import format_category_number, normalise_number
from bnsl_cli.reading.text.scales import are_states_ordinal, are_unsorted_intervals, sort_states
from bnsl_cli.reading.text.spelling import (
    choose_canonical_spelling,
    clean_text,
    group_spellings,
    infer_case_sensitivity,
    make_natural_sort_key,
    make_synonym_key,
    normalise_spelling,
)

CHECKED_MARKERS = frozenset(("x", "✓", "✔", "checked", "selected"))
UNCHECKED_STATE = "(blank)"


def encode_declared_categories(column: CategoricalColumn) -> EncodedColumn | None:
    """Return `column` with the categories that occur as its states, or None if they are not valid states."""
    missing_count, *counts = np.bincount(column.codes, minlength=len(column.values)).tolist()
    states, code_lookup = _build_code_lookup(column.values[1:], tuple(map(bool, counts)), column.ordered)
    if code_lookup is None:
        return None
    decision = ColumnDecision(
        column.name,
        "categorical" if len(states) > 1 else "constant",
        states,
        missing_count,
        ordered=column.ordered or are_states_ordinal(states),
    )
    return EncodedColumn(decision, code_lookup.take(column.codes))


@lru_cache(maxsize=1024)
def _build_code_lookup(
    categories: Sequence[str], is_observed: tuple[bool, ...], is_ordered: bool
) -> tuple[tuple[str, ...], np.ndarray | None]:
    """Return the observed `categories` as states, and an array that maps raw codes to state codes.

    The array is None if there is no state, if there are more than MAX_STATES, or if one is the empty string.
    """
    states = list(dict.fromkeys(category for category, occurs in zip(categories, is_observed, strict=True) if occurs))
    if not 0 < len(states) <= MAX_STATES or "" in states:
        return (), None
    codes = {state: code for code, state in enumerate(states if is_ordered else sort_states(states))}
    return tuple(codes), np.array([MISSING, *(codes.get(category, MISSING) for category in categories)], np.uint8)


def encode_value_labels(values: DistinctValues, column_settings: ColumnSettings) -> EncodedColumn:
    """Return a column with the file's value labels as its states.

    The states keep the file's order, unless that is only alphabetical, or leaves intervals unsorted.
    """
    labels = values.raw.labels
    # Weka's market-basket format declares one value, and writes a missing value for an absent item.
    if len(labels) == 1 and list(labels) == values.texts and list(values.missing_counts) == [""]:
        return _encode_checkbox(values)
    codes = list(labels) if labels.keys() >= set(values.texts) else sorted(values.texts, key=make_natural_sort_key)
    declared_order = [labels.get(code, code) for code in codes if code in values.texts]
    is_alphabetical = declared_order in (sorted(declared_order), sorted(declared_order, key=str.casefold))
    order = None if is_alphabetical or are_unsorted_intervals(declared_order) else declared_order
    return encode_states(values, [labels.get(text, text) for text in values.texts], column_settings, order)


def encode_categorical_column(
    values: DistinctValues, decimal_mark: str, column_settings: ColumnSettings, context: ParsingContext
) -> EncodedColumn:
    """Return a categorical column in which equal numbers, or the spellings of one word, are merged into one state."""
    if _is_checkbox(values):
        return _encode_checkbox(values)
    texts = list(values.texts)
    literals = [normalise_number(text, decimal_mark) for text in texts]
    if all(literals):
        labels = [format_category_number(literal or "") for literal in literals]
        if len(set(labels)) == len(labels) and all(text.isascii() and text.isdigit() for text in texts):
            labels = texts  # Codes keep their leading zeros.
        return encode_states(values, labels, column_settings)
    spellings = list(dict.fromkeys(map(normalise_spelling, texts)))
    case_groups = group_spellings(spellings, str.casefold)
    if case_groups and column_settings.case == "auto":
        is_case_sensitive = infer_case_sensitivity(case_groups, spellings)
    else:
        is_case_sensitive = column_settings.case == "keep"
    if is_case_sensitive is None:
        raise _build_letter_case_error(values, case_groups, context)
    counts = Counter(dict(zip(texts, values.counts.tolist(), strict=True)))
    groups = group_spellings(texts, normalise_spelling if is_case_sensitive else make_synonym_key(spellings))
    canonical_spellings = {text: choose_canonical_spelling(group, counts) for group in groups for text in group}
    return encode_states(values, [canonical_spellings.get(text, text) for text in texts], column_settings)


def _build_letter_case_error(
    values: DistinctValues, case_groups: list[list[str]], context: ParsingContext
) -> BnslError:
    """Return the error for a column whose case sensitivity is ambiguous. It quotes the shortest of `case_groups`."""
    name = values.raw.name
    group = min(case_groups, key=lambda group: len(group[0]))
    message = Message(
        f"'{name}' has {quote_texts(group)}, which differ only in letter case and may be one state or several. Pass ",
        build_column_hint(name, "merge-case"),
        " or ",
        build_column_hint(name, "keep-case"),
        ".",
    )
    value_indices = (index for index, text in enumerate(values.texts) if normalise_spelling(text) in group)
    return context.make_error(message, max(map(values.find_first_row, value_indices)))


def _is_checkbox(values: DistinctValues) -> bool:
    """Return whether a column is a form's checkbox: empty if unchecked, and else a check mark or the option's name."""
    if len(values.texts) != 1 or list(values.missing_counts) != [""]:
        return False
    word = normalise_spelling(values.texts[0]).casefold()
    name = normalise_spelling(values.raw.name).casefold()
    return (
        word in CHECKED_MARKERS
        or name == word
        or " - " in name
        or name.rstrip("])").endswith((f" {word}", f"[{word}", f"({word}"))
    )


def _encode_checkbox(values: DistinctValues) -> EncodedColumn:
    """Return a binary column in which an empty cell is UNCHECKED_STATE, and not a missing value."""
    decision = ColumnDecision(values.raw.name, "categorical", (UNCHECKED_STATE, values.texts[0]))
    return EncodedColumn(decision, (values.text_indices + 1).astype(np.uint8)[values.raw.codes])


def encode_states(
    values: DistinctValues, labels: list[str], column_settings: ColumnSettings, order: list[str] | None = None
) -> EncodedColumn:
    """Return a categorical column in which `values.texts[i]` has the state `labels[i]`.

    The states follow `column_settings.order`, or else `order`, or else the order that `sort_states` infers.
    """
    name = values.raw.name
    spellings: dict[str, list[str]] = {}
    for text, label in zip(values.texts, labels, strict=True):
        spellings.setdefault(label, []).append(text)
    if len(spellings) > MAX_STATES:
        raise BnslError(
            Message(
                f"'{name}' has {len(spellings):,} distinct values; the limit is {MAX_STATES} states per column. ",
                "Group its values, or pass ",
                build_column_hint(name, "ignore"),
                ".",
            )
        )
    is_ordered = bool(column_settings.order or order) or are_states_ordinal(tuple(spellings))
    if column_settings.order:
        order = _resolve_user_order(name, spellings, column_settings.order)
    else:
        order = order or sort_states(spellings)
    state_codes = {state: code for code, state in enumerate(dict.fromkeys(order))}
    merged = {state: sorted(spellings[state]) for state in state_codes if len(spellings[state]) > 1}
    decision = ColumnDecision(name, "categorical", tuple(state_codes), merged=merged, ordered=is_ordered)
    return values.encode_rows(decision, [state_codes[label] for label in labels])


def _resolve_user_order(name: str, spellings: dict[str, list[str]], user_order: Sequence[str]) -> list[str]:
    """Return the states of the column `name` in `user_order`, and raise BnslError if that omits one.

    `user_order` may name a state by any of its `spellings`, and may list levels that no row has.
    """
    states_by_text = {text: state for state, texts in spellings.items() for text in (state, *texts)}
    states_by_folded_text = {text.casefold(): state for text, state in states_by_text.items()}
    matches = (
        states_by_text.get(text) or states_by_folded_text.get(text.casefold()) for text in map(clean_text, user_order)
    )
    order = list(filter(None, matches))
    for state in spellings:
        if state not in order:
            unmatched = [text for text in user_order if clean_text(text).casefold() not in states_by_folded_text]
            raise BnslError(
                Message(
                    f"The order of '{name}' lacks its state '{state}'. Add it, or pass ",
                    build_column_hint(name, format_missing_setting(state)),
                    f". It lists {quote_texts(unmatched)}, which no row has." if unmatched else ".",
                )
            )
    return order
