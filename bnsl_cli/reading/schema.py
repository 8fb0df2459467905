"""The fitted schema of one column: the mapping from cell texts to its state codes or numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.reading.cells import ValueType
from bnsl_cli.reading.columns.binning import format_bin_labels
from bnsl_cli.reading.columns.continuous import is_missing_among_numbers
from bnsl_cli.reading.columns.decimal_mark import MAX_COLUMN_VOTES, is_ambiguous_number
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.columns.states import UNCHECKED_STATE
from bnsl_cli.reading.columns.values import DEFAULT_MISSING_MARKERS, list_missing_markers
from bnsl_cli.reading.tables.table import EncodedTable, resolve_column_settings
from bnsl_cli.reading.text.censoring import CENSORED_VALUE_PATTERN, parse_censored_value
from bnsl_cli.reading.text.durations import parse_hours
from bnsl_cli.reading.text.numbers import count_decimal_mark_votes, format_category_number, normalise_number, split_unit
from bnsl_cli.reading.text.spelling import ABBREVIATION_MAPS, clean_text, normalise_spelling

UNKNOWN_VALUE = np.inf
"""The encoding of a text that is neither a valid value of the variable nor a missing value."""
RANGE_TOLERANCE = 0.1
"""A number is far outside the training range if it exceeds it by this fraction of its width."""
UNIT_SUFFIX_PATTERN = re.compile(r"(?i).*[\W_](kg|g|mg|lbs?|oz|km|m|cm|mm|mi|ft|in|h|s|ms|l|ml)\W?")
VALUE_PATTERNS: dict[ValueType, re.Pattern[str]] = {
    "bool": re.compile("True|TRUE|true|False|FALSE|false"),
    "int": re.compile("0|-?[1-9][0-9]{0,17}"),
    "float": re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[+-][0-9]+)?"),
}


class UnitError(BnslError):
    """The unit of the text at `text_index` differs from that of its variable."""

    def __init__(self, message: str, text_index: int = 0) -> None:
        super().__init__(message)
        self.text_index = text_index


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """The type, states, bins and missing markers of one variable, as inferred from the training table."""

    name: str
    states: tuple[str, ...]
    """The state labels. For a continuous variable, these are its bin labels."""
    is_continuous: bool = False
    cuts: tuple[float, ...] = ()
    value_range: tuple[float, ...] = ()
    """An interval that holds the training values."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The state for each alternative spelling or labelled code."""
    missing_markers: tuple[str, ...] = DEFAULT_MISSING_MARKERS
    """The texts and codes of a missing value, whether or not the training rows had them."""
    unit: str = ""
    value_type: ValueType = "text"
    """The Python type that the states represent."""
    bin_values: tuple[float, ...] = ()
    """For a variable that the model has only as bins, a representative value in each."""
    is_latent: bool = False
    """Whether the learner added the variable, so that no table has it."""

    def __post_init__(self) -> None:
        """Raise TypeError or ValueError for fields that a corrupt model file could hold."""
        for text in (self.name, self.unit, *self.states, *self.missing_markers, *self.spellings.values()):
            str.encode(text, errors="replace")
        numbers = np.array([*self.cuts, *self.value_range, *self.bin_values]) + 0.0
        has_valid_range = not self.value_range or (
            len(self.value_range) == 2 and self.value_range[0] <= self.value_range[1]
        )
        has_bin_values = len(self.bin_values) in (0, len(self.states))
        has_valid_type = self.value_type == "text" or all(map(VALUE_PATTERNS[self.value_type].fullmatch, self.states))
        if not (np.isfinite(numbers).all() and has_valid_range and has_bin_values and has_valid_type):
            raise ValueError(
                f"The variable {self.name!r} has an invalid range, cut, bin value or value type. "
                f"Got value_range={self.value_range[:3]}, value_type={self.value_type!r}, {len(self.states)} states, "
                f"{len(self.bin_values)} bin values and {np.count_nonzero(~np.isfinite(numbers))} non-finite numbers."
            )

    @property
    def accepts_numbers(self) -> bool:
        """Whether the variable is continuous or binned."""
        return self.is_continuous or bool(self.cuts)

    def choose_decimal_mark(self, texts: Sequence[str]) -> str | None:
        """Return the decimal mark that `texts` imply, or else the mark under which they lie in the training range."""
        if votes := count_decimal_mark_votes(texts, MAX_COLUMN_VOTES):
            return max(".,", key=votes.__getitem__)
        digits = [split_unit(text)[0] for text in texts if ("." in text or "," in text) and is_ambiguous_number(text)]
        marks = [
            mark
            for mark in ".,"
            if not self.find_outliers(np.array([normalise_number(number, mark) for number in digits], float)).any()
        ]
        return marks[0] if len(marks) == 1 else None

    def find_outliers(self, numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the numbers that are far outside the training range."""
        minimum, maximum = self.value_range or (-np.inf, np.inf)
        margin = RANGE_TOLERANCE * (maximum - minimum)
        return (numbers < minimum - margin) | (numbers > maximum + margin)

    def encode_texts(self, texts: Sequence[str], decimal_mark: str = ".") -> np.ndarray:
        """Return each text's code or number: NaN for a missing value, and UNKNOWN_VALUE for an invalid one.

        Raises UnitError for a number whose unit differs from the variable's, or else from that of an earlier number.
        """
        values = np.empty(len(texts))
        expected_unit = self.unit or self._unit_in_name
        for index, raw_text in enumerate(texts):
            text = clean_text(raw_text)
            if (code := self._exact_codes.get(raw_text, self._exact_codes.get(text))) is not None:
                values[index] = code
                continue
            if not self.is_continuous and (code := self.normalised_codes.get(_normalise_text(text))) is not None:
                values[index] = code
                continue
            number, unit = _parse_number(text, decimal_mark) if self.accepts_numbers else (math.nan, "")
            if math.isnan(number):
                values[index] = np.nan if self._is_missing(text) else UNKNOWN_VALUE
                continue
            expected_unit = expected_unit or unit
            if unit and _normalise_unit(unit) != _normalise_unit(expected_unit):
                message = f"'{text}' is in {unit}, but '{self.name}' is in {expected_unit}. Convert the value."
                raise UnitError(message, index)
            values[index] = np.nan if number in self._missing_numbers else self.encode_number(number)
        return values

    def _is_missing(self, text: str) -> bool:
        return _normalise_text(text) in self._normalised_markers or (
            self.accepts_numbers and is_missing_among_numbers(text)
        )

    def encode_number(self, number: float) -> float:
        """Return `number` itself for a continuous variable, or else the state code of its bin."""
        if self.is_continuous:
            return number if math.isfinite(number) else UNKNOWN_VALUE
        return float(self.state_codes_by_bin[np.searchsorted(self.cuts, number, "right")])

    @cached_property
    def normalised_codes(self) -> dict[str, int]:
        """The code for each normalised spelling that fits only one state, abbreviations such as 'y' included."""
        candidates: dict[str, set[float]] = {}
        for text, code in self._exact_codes.items():
            if text and not math.isnan(code):
                candidates.setdefault(_normalise_text(text), set()).add(code)
        for abbreviations in ABBREVIATION_MAPS:
            if candidates.keys() <= {*abbreviations, *abbreviations.values()}:
                for _ in range(2):  # 't' and '1' are linked only through 'true'
                    synonyms = (link for pair in abbreviations.items() for link in (pair, pair[::-1]))
                    candidates = {new: candidates[known] for new, known in synonyms if known in candidates} | candidates
        return {key: int(min(codes)) for key, codes in candidates.items() if len(codes) == 1}

    @cached_property
    def _exact_codes(self) -> dict[str, float]:
        """The code for each state and recorded spelling, and NaN for each missing marker."""
        codes: dict[str, float] = dict.fromkeys(("", *self.missing_markers), math.nan)
        if self.is_continuous:
            return codes
        state_codes = {state: code for code, state in enumerate(self.states)}
        codes |= {text: state_codes[state] for text, state in self.spellings.items() if state in state_codes}
        return codes | state_codes | ({"": state_codes[UNCHECKED_STATE]} if UNCHECKED_STATE in state_codes else {})

    @cached_property
    def _normalised_markers(self) -> set[str]:
        """The normalised missing markers, with the codes and value labels that are equivalent to them."""
        markers = set(self.missing_markers)
        codes_of_markers = (code for code, label in self.spellings.items() if label in markers)
        labels_of_markers = (label for code, label in self.spellings.items() if code in markers)
        return set(map(_normalise_text, (*markers, *codes_of_markers, *labels_of_markers)))

    @cached_property
    def _missing_numbers(self) -> set[float]:
        return {float(number) for marker in self._normalised_markers if (number := normalise_number(marker, "."))}

    @cached_property
    def state_codes_by_bin(self) -> np.ndarray:
        """The state code for each bin. A bin without training rows has no state, and maps to the nearest that has."""
        labels = [f"{label} " for label in format_bin_labels(self.cuts)]
        state_bins = [
            next((index for index, label in enumerate(labels) if f"{state} ".startswith(label)), 0)
            for state in self.states
        ]
        distances = np.abs(np.array(state_bins) - np.arange(len(labels))[:, None])
        return distances.argmin(axis=1)

    @cached_property
    def _unit_in_name(self) -> str:
        return match[1] if (match := UNIT_SUFFIX_PATTERN.fullmatch(self.name)) else ""


def fit_column_schemas(table: EncodedTable) -> tuple[ColumnSchema, ...]:
    """Return the schema of each column that is a variable of `table`, in the user's order."""
    column_settings = resolve_column_settings(table.observations, table.settings) if table.observations else {}
    value_types = (
        {column.name: column.value_type for column in table.observations.columns} if table.observations else {}
    )
    return tuple(
        _fit_column_schema(
            decision,
            list_missing_markers(column_settings.get(decision.name), table.settings),
            value_types.get(decision.name, "text"),
        )
        for decision in table.decisions
        if decision.action != "left out"
    )


def infer_value_type(states: Sequence[str]) -> ValueType:
    """Return the type that a CSV reader would give a column with these `states`."""
    matching = (name for name, pattern in VALUE_PATTERNS.items() if all(map(pattern.fullmatch, states)))
    return next(matching, "text")


def recover_unit(states: Sequence[str], cuts: Sequence[float]) -> str:
    """Return the unit that follows the bin labels in `states`, for stored models that have no other record of it."""
    labels = (label for label in format_bin_labels(cuts) if cuts and f"{states[0]} ".startswith(f"{label} "))
    return states[0].removeprefix(next(labels, states[0])).strip()


def _fit_column_schema(
    decision: ColumnDecision, declared_markers: set[str], declared_type: ValueType | None
) -> ColumnSchema:
    """Return the schema for `decision`, with the markers from the settings and the type from the file or frame."""
    merged_spellings = {text: state for state, texts in decision.merged.items() for text in texts}
    is_declared_type_valid = declared_type == "text" or (
        declared_type is not None and all(map(VALUE_PATTERNS[declared_type].fullmatch, decision.states))
    )
    is_continuous = decision.action == "measured"
    return ColumnSchema(
        name=decision.name,
        states=decision.states,
        is_continuous=is_continuous,
        cuts=tuple(filter(np.isfinite, decision.cuts)),
        value_range=decision.span or (),
        spellings=merged_spellings | dict(decision.labels),
        missing_markers=tuple(sorted({*declared_markers, *decision.missing_markers, *decision.missing_codes})),
        unit=decision.unit,
        value_type=declared_type if declared_type and is_declared_type_valid else infer_value_type(decision.states),
        bin_values=() if is_continuous else decision.bin_values,
    )


def _parse_number(text: str, decimal_mark: str) -> tuple[float, str]:
    """Return the number in `text`, or NaN, and its unit. A censored value such as '<5' counts as its limit."""
    digits, unit = split_unit(text)
    if literal := normalise_number(digits, decimal_mark):
        return float(literal), unit
    if match := CENSORED_VALUE_PATTERN.fullmatch(text):
        unit = split_unit(match["limit"] or match["minimum"])[1]
        censored = parse_censored_value(text, decimal_mark, unit)
        return censored.limit if censored else math.nan, unit
    return parse_hours(text), "h"


def _normalise_text(text: str) -> str:
    """Return a comparison key for `text`: its shortest form if it is a number, or else its lower-case spelling."""
    number = normalise_number(text.replace(",", "."), ".")
    return format_category_number(number) if number else normalise_spelling(text).casefold()


def _normalise_unit(unit: str) -> str:
    """Return `unit` in lower case and in the singular, so that 'Kgs' equals 'kg'."""
    return unit.casefold().removesuffix("s" if len(unit) > 2 else "")
