"""The meaning of a range for a continuous, a binned or an ordered categorical variable."""

import math
import re
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.inference.engine.virtual import NumericRange
from bnsl_cli.reading.schema import ColumnSchema
from bnsl_cli.reading.text.censoring import CENSORED_VALUE_PATTERN
from bnsl_cli.reading.text.intervals import parse_intervals
from bnsl_cli.reading.text.scales import rank_states
from bnsl_cli.reading.text.spelling import clean_text

OPEN_ENDED_LABEL_PATTERN = re.compile(r"(?i)≥|\+|at least|or (more|older|over|above)|and (over|above|older|up)")
MIN_PARTIAL_FRACTION = 1e-9


class Comparison(NamedTuple):
    """One of <, <=, > and >=, and the text of its bound."""

    operator: str
    bound: str

    def to_range(self, number: float) -> NumericRange:
        """Return the numbers that satisfy the comparison if its bound is `number`."""
        direction = math.inf if self.operator[0] == ">" else -math.inf
        limit = number if "=" in self.operator else math.nextafter(number, direction)
        return NumericRange(lower=limit) if direction > 0 else NumericRange(upper=limit)


def parse_number(variable: ColumnSchema, text: str) -> float:
    """Return the number in `text`, in the unit of `variable`, or NaN. A missing-value code is a number here."""
    if CENSORED_VALUE_PATTERN.fullmatch(text := clean_text(text)):
        return math.nan
    numeric = replace(variable, is_continuous=True, missing_markers=())
    [number] = numeric.encode_texts([text], variable.choose_decimal_mark([text]) or ".")
    return float(number) if np.isfinite(number) else math.nan


def encode_range(variable: ColumnSchema, comparisons: list[Comparison], notes: list[str]) -> NumericRange | np.ndarray:
    """Return the range of a variable that accepts numbers, or else an indicator of the states in the range."""
    if variable.accepts_numbers:
        return reduce(NumericRange.intersect, (_parse_range(variable, comparison) for comparison in comparisons))
    is_selected = np.all([_select_states(variable, comparison) for comparison in comparisons], axis=0)
    if not all(np.isfinite(parse_number(variable, state)) for state in variable.states):
        description = " and ".join(f"{variable.name} {operator} {bound}" for operator, bound in comparisons)
        notes.append(f"{description} selects the states {', '.join(np.array(variable.states)[is_selected])}.")
    return is_selected.astype(float)


def _parse_range(variable: ColumnSchema, comparison: Comparison) -> NumericRange:
    if math.isnan(number := parse_number(variable, comparison.bound)):
        raise BnslError(f"The bound '{comparison.bound}' for '{variable.name}' is not a number.")
    return comparison.to_range(number)


def _select_states(variable: ColumnSchema, comparison: Comparison) -> np.ndarray:
    """Return a mask of the states that satisfy `comparison`, whose bound is a state or a number."""
    extents = _parse_state_extents(variable.states)
    [code] = variable.encode_texts([comparison.bound])
    number = parse_number(variable, comparison.bound)
    is_numeric = not math.isnan(number) and not np.isnan(extents).all()
    if np.isfinite(code) and not (is_numeric and not np.isnan(extents[int(code)]).any()):
        scale = rank_states(variable.states)
        ranks = np.array([scale.get(state, index) for index, state in enumerate(variable.states)], float)
        if not scale and np.isfinite(extents[int(code)]).any():
            ranks = np.where(np.isfinite(extents), extents, extents[:, ::-1] + [-0.5, 0.5]).mean(axis=1)
        return comparison.to_range(ranks[int(code)]).contains(ranks) & np.isfinite(ranks)
    if not is_numeric:
        hint = suggest_choice(comparison.bound, variable.states)
        raise BnslError(f"The bound '{comparison.bound}' is not a state of '{variable.name}'. {hint}")
    lower, upper = extents.T
    if (is_split := (lower < number) & (number < upper)).any():
        raise BnslError(
            f"The bound {comparison.bound} lies inside the state '{variable.states[is_split.argmax()]}' of "
            f"'{variable.name}'. Move it to the end of a state, or list the states."
        )
    return comparison.to_range(number).contains(lower / 2 + upper / 2)


def _parse_state_extents(states: tuple[str, ...]) -> np.ndarray:
    """Return float[state, (lower, upper)] for labels such as '3', '18-30' and '65+', with NaN for other labels."""
    extents = np.full((len(states), 2), np.nan)
    for state, (lower, side, upper) in parse_intervals(states).items():
        if lower == upper and side < 0:
            lower = -math.inf
        elif lower == upper and (side > 0 or OPEN_ENDED_LABEL_PATTERN.search(state)):
            upper = math.inf
        extents[states.index(state)] = lower, upper
    return extents


def list_bin_knots(variable: ColumnSchema) -> np.ndarray:
    """Return float[state, (minimum, median, maximum)] for a binned variable. An unknown outer end is infinite.

    Within a bin, the values are assumed uniform on each side of the median.
    """
    minimum, maximum = variable.value_range or (-math.inf, math.inf)
    edges = np.clip([minimum, *variable.cuts, maximum], minimum, maximum)
    if not variable.bin_values:
        bins = np.unique(variable.state_codes_by_bin, return_index=True)[1]
        return np.column_stack((edges[bins], edges[bins] / 2 + edges[bins + 1] / 2, edges[bins + 1]))
    bins = np.searchsorted(variable.cuts, variable.bin_values, "right")
    return np.column_stack((edges[bins], variable.bin_values, edges[bins + 1]))


def compute_bin_levels(variable: ColumnSchema, bounds: NumericRange) -> np.ndarray:
    """Return float[state, (lower, upper)]: the quantile levels of `bounds` within each bin of `variable`."""
    levels: list[tuple[float, float]] = []
    for state, knots in zip(variable.states, list_bin_knots(variable), strict=True):
        # A bound within one float of an edge is on that edge.
        start, end = np.nextafter(knots[::2], (math.inf, -math.inf))
        if np.isfinite(knots).all() and knots[0] < knots[2]:
            lower, upper = np.interp((bounds.lower, bounds.upper), knots, (0, 0.5, 1))
            levels.append((0 if bounds.lower <= knots[0] else lower, 1 if bounds.upper >= end else upper))
        elif knots[0] == knots[2]:
            levels.append((0, float(bounds.contains(knots[0]))))
        elif start < bounds.lower < end or start < bounds.upper < end:
            raise BnslError(
                f"The range ends inside the open bin '{state}' of '{variable.name}'. End it at a cut point."
            )
        else:
            levels.append((0, float(bounds.lower <= start and bounds.upper >= end)))
    return np.array(levels, float)


def compute_bin_fractions(variable: ColumnSchema, bounds: NumericRange, notes: list[str]) -> np.ndarray:
    """Return the fraction of each bin of `variable` that lies in `bounds`, and note each bin that they split."""
    fractions = np.diff(compute_bin_levels(variable, bounds))[:, 0].round(12).clip(0, 1)
    notes += [
        f"The model has {variable.name} only in bins, and the range splits the bin '{state}'. "
        f"An estimated {fraction:.0%} of that bin is counted, as if it were like the rest of the bin."
        for state, fraction in zip(variable.states, fractions, strict=True)
        if MIN_PARTIAL_FRACTION < fraction < 1 - MIN_PARTIAL_FRACTION
    ]
    return fractions
