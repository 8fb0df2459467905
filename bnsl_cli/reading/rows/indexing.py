"""Numbering the group and the step of each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnsl_cli.data.time_scale import Times, TimeScale
from bnsl_cli.reading.cells import RawColumn
from bnsl_cli.reading.columns.values import COMMON_MISSING_MARKERS
from bnsl_cli.reading.text.spelling import clean_text

MAX_REPEATED_TIME_FRACTION = 0.05
"""So many rows may repeat a time, as after a clock change or a double entry, and are then left out."""


class Grouping(NamedTuple):
    names: tuple[str, ...]
    indices: np.ndarray
    """int[row], from 0 without gaps."""


class TimeIndex(NamedTuple):
    names: tuple[str, ...]
    """One column, or the parts of a date."""
    scale: TimeScale
    steps: np.ndarray
    """int[row]. It is meaningless where `has_time` is false."""
    has_time: np.ndarray
    repeat_count: int = 0
    """The rows whose group already has their step. They count as having no time."""


def index_groups(columns: Sequence[RawColumn]) -> Grouping:
    """Return a group for each combination of values in `columns`. A row without a value is a group of its own."""
    indices = np.unique(list(map(_index_values, columns)), axis=1, return_inverse=True)[1]
    return Grouping(tuple(column.name for column in columns), indices)


def _index_values(column: RawColumn) -> np.ndarray:
    texts = [clean_text(value).casefold() for value in column.values]
    codes = np.unique(texts, return_inverse=True)[1][column.codes]
    is_missing = np.array([clean_text(text) in ("", *COMMON_MISSING_MARKERS) for text in column.values])[column.codes]
    return np.where(is_missing, len(texts) + np.arange(len(codes)), codes)


def index_times(
    names: tuple[str, ...], times: Times, grouping: Grouping | None, scale: TimeScale | None = None
) -> TimeIndex:
    """Return the step of each row on `scale`, by default the one that fits."""
    has_time = ~np.isnan(times.values)
    groups = (np.zeros(len(has_time), int) if grouping is None else grouping.indices)[has_time]
    scale = scale or TimeScale.from_times(times._replace(values=times.values[has_time]), groups)
    steps = np.zeros(len(has_time), np.int64)
    steps[has_time] = scale.convert_to_steps(times.values[has_time], groups)
    order = np.lexsort((steps[has_time], groups))
    is_repeat = (np.diff(groups[order]) == 0) & (np.diff(steps[has_time][order]) == 0)
    has_time[np.flatnonzero(has_time)[order[1:][is_repeat]]] = False
    return TimeIndex(names, scale, steps, has_time, int(is_repeat.sum()))
