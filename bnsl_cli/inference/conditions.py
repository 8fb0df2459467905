"""The syntax of `given` and `do`: a value, a range, a set of states or a likelihood for each variable."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.inference.engine.virtual import NumericRange
from bnsl_cli.inference.ranges import Comparison, encode_range, parse_number
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.cells import format_cell
from bnsl_cli.reading.schema import UNKNOWN_VALUE, ColumnSchema

Conditions = Mapping[str, Any] | Iterable[str] | str | None
"""A value for each variable name, or texts as on the command line, such as 'age>60'."""

OPERATOR_REGEX = "(<=|>=|[<>≤≥])"
COMPARISON_PATTERN = re.compile(rf"{OPERATOR_REGEX}\s*(.+)", re.DOTALL)
TWO_SIDED_PATTERN = re.compile(rf"([^<>≤≥]+){OPERATOR_REGEX}(.+?){OPERATOR_REGEX}([^<>≤≥]+)", re.DOTALL)
CANONICAL_OPERATORS = {"≤": "<=", "≥": ">="}
MIRRORED_OPERATORS = str.maketrans("<>≤≥", "><≥≤")


class Condition(NamedTuple):
    """A variable's name and its unparsed value, which may start with an operator."""

    name: str
    value: Any


def list_conditions(ensemble: Ensemble, conditions: Conditions, option: str) -> list[Condition]:
    """Return the entries of `conditions`, which is the argument called `option`."""
    if conditions is None:
        return []
    if hasattr(conditions, "items"):
        return [Condition(name, value) for name, value in conditions.items()]
    entries = conditions if isinstance(conditions, Iterable) and not isinstance(conditions, str) else [conditions]
    return [_split_entry(ensemble, entry, option) for entry in dict.fromkeys(map(str, entries))]


def _split_entry(ensemble: Ensemble, entry: str, option: str) -> Condition:
    """Split `entry` at an operator. A name or a state may contain one, so the longest known name is preferred."""
    splits = [
        Condition(entry[: match.start()].strip(), entry[match.start() :].removeprefix("=").strip())
        for match in re.finditer("!=|[=<>≤≥]", entry)
    ]
    if match := TWO_SIDED_PATTERN.fullmatch(entry):
        splits.insert(0, Condition(match[3].strip(), entry.strip()))
    if not splits:
        raise BnslError(f"'{option}' takes NAME=VALUE, such as age=40, not '{entry}'.")
    return next((split for split in splits[::-1] if ensemble.find_variable_index(split.name) is not None), splits[0])


def parse_condition(
    ensemble: Ensemble, variable: ColumnSchema, value: Any, notes: list[str]
) -> float | NumericRange | np.ndarray:
    """Return a state code or number, a range of a continuous or binned variable, or a likelihood for each state.

    A text that is a value of `variable` is never parsed as other syntax. Interpretations are appended to `notes`.
    """
    if hasattr(value, "items"):
        return _encode_likelihoods(variable, list(value.items()))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", None) != 0:
        return _encode_state_set(variable, list(value))
    if not isinstance(value, str) or _is_literal(variable, value):
        return encode_value(variable, value)
    text = value.strip()
    if comparisons := _parse_comparisons(ensemble, variable, text):
        return encode_range(variable, comparisons, notes)
    if text.startswith("!="):
        return 1 - _encode_state_set(variable, _split_items(variable, text[2:].strip()))
    items = _split_items(variable, text)
    if variable.is_continuous and len(items) == 1:
        return encode_value(variable, value)
    if all(":" in item and not _is_literal(variable, item) for item in items):
        return _encode_likelihoods(variable, [item.rpartition(":")[::2] for item in items])
    return _encode_state_set(variable, items) if len(items) > 1 else encode_value(variable, value)


def encode_value(variable: ColumnSchema, raw_value: Any) -> float:
    """Return the state code or the number for `raw_value`, or raise BnslError."""
    text = format_cell(raw_value)
    decimal_mark = variable.choose_decimal_mark([text.strip()]) if isinstance(raw_value, str) else None
    value = variable.encode_texts([text], decimal_mark or ".")[0]
    if value == UNKNOWN_VALUE or np.isnan(value):
        number_hint = "Specify a number or, as evidence, a range such as 40..60."
        hint = number_hint if variable.accepts_numbers else suggest_choice(text, variable.states)
        hint = "That text denotes a missing value, so omit the variable." if np.isnan(value) else hint
        raise BnslError(f"'{text}' is not a value of '{variable.name}'. {hint}")
    return float(value)


def _is_literal(variable: ColumnSchema, text: str) -> bool:
    """Return whether `text` is a state of `variable` or a plain number that it accepts."""
    if not variable.accepts_numbers:
        return bool(np.isfinite(variable.encode_texts([text])[0]))
    is_bin_label = not variable.is_continuous and text.strip() in variable.states
    return is_bin_label or not np.isnan(parse_number(variable, text))


def _parse_comparisons(ensemble: Ensemble, variable: ColumnSchema, text: str) -> list[Comparison]:
    """Return the comparisons in '>60', '60+', '40..60' or '40<age<=60', or an empty list for another text."""
    pairs: list[tuple[str, ...]] = []
    if (match := TWO_SIDED_PATTERN.fullmatch(text)) and ensemble.find_variable_index(match[3].strip()) is not None:
        if ensemble.variables[ensemble.get_variable_index(match[3].strip())] is variable:
            pairs = [(match[2].translate(MIRRORED_OPERATORS), match[1]), (match[4], match[5])]
    elif match := COMPARISON_PATTERN.fullmatch(text):
        pairs = [match.groups()]
    elif match := re.fullmatch(r"(.+?)\.\.(.+)", text):
        pairs = [(">=", match[1]), ("<=", match[2])]
    elif match := re.fullmatch(r"(.*[0-9].*)\+", text):
        pairs = [(">=", match[1])]
    return [Comparison(CANONICAL_OPERATORS.get(operator, operator), bound.strip()) for operator, bound in pairs]


def _split_items(variable: ColumnSchema, text: str) -> list[str]:
    """Split `text` at commas as CSV, unless it is one value of `variable`."""
    if not text or _is_literal(variable, text):
        return [text]
    try:
        return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        return [text]


def _require_states(variable: ColumnSchema) -> None:
    if variable.is_continuous:
        raise BnslError(
            f"'{variable.name}' is continuous, so it takes no set of states or likelihood. "
            "Specify a number, or a range such as '>60' or '40..60'."
        )


def _encode_state_set(variable: ColumnSchema, states: list[Any]) -> np.ndarray:
    """Return the likelihood that is 1 for `states` and 0 for the others."""
    _require_states(variable)
    return np.isin(range(len(variable.states)), [encode_value(variable, state) for state in states]).astype(float)


def _encode_likelihoods(variable: ColumnSchema, pairs: list[tuple[Any, Any]]) -> np.ndarray:
    """Return the likelihoods in (state, likelihood) `pairs`, which must list each state once."""
    _require_states(variable)
    codes = [int(encode_value(variable, state)) for state, _ in pairs]
    if sorted(codes) != list(range(len(variable.states))):
        raise BnslError(f"A likelihood for '{variable.name}' must list each state once: {', '.join(variable.states)}.")
    likelihoods = np.empty(len(codes))
    for code, (state, number) in zip(codes, pairs, strict=True):
        try:
            likelihoods[code] = float(number)
        except (TypeError, ValueError, OverflowError):
            likelihoods[code] = np.nan
        if not 0 <= likelihoods[code] < np.inf:
            raise BnslError(f"The likelihood of {variable.name}={state} must be a non-negative number, not '{number}'.")
    return likelihoods


def describe_condition(ensemble: Ensemble, condition: Condition, padding: str = " ") -> str:
    """Return `condition` for a heading or an error message, with `padding` around its operator."""
    name, value = condition
    variable = ensemble.variables[ensemble.get_variable_index(name)]
    if isinstance(value, str) and not _is_literal(variable, value):
        if TWO_SIDED_PATTERN.fullmatch(value):
            return value
        if match := COMPARISON_PATTERN.fullmatch(value) or re.fullmatch(r"(!=)\s*(.*)", value):
            return f"{name}{padding}{match[1]}{padding}{match[2]}"
    return f"{name}{padding}={padding}{value}"
