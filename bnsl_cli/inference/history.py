"""The lagged and calendar variables of new rows, from the earlier rows of the same table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnsl_cli.data.lags import format_lagged_name, split_lagged_name
from bnsl_cli.data.timeline import Timeline
from bnsl_cli.errors import BnslError
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.cells import RawColumn
from bnsl_cli.reading.columns.decision import quote_texts
from bnsl_cli.reading.rows.dependence import find_earlier_rows, find_last_observed_rows
from bnsl_cli.reading.rows.indexing import MAX_REPEATED_TIME_FRACTION, index_groups, index_times
from bnsl_cli.reading.rows.times import parse_times
from bnsl_cli.reading.text.spelling import clean_text


class RowPositions(NamedTuple):
    """Each array has one entry for each row."""

    groups: np.ndarray
    steps: np.ndarray
    times: np.ndarray
    """NaN for a row without a time, which is in a group of its own."""
    group_columns: list[RawColumn]


def locate_rows(timeline: Timeline, raw_columns: Sequence[RawColumn]) -> RowPositions | None:
    """Return the series and the step of each row, or None if `raw_columns` lack the time column."""
    columns = {clean_text(column.name).casefold(): column for column in raw_columns}
    if not all(name.casefold() in columns for name in timeline.time_columns):
        return None
    description = quote_texts(timeline.time_columns)
    times = parse_times([columns[name.casefold()] for name in timeline.time_columns], timeline.scale.date_format)
    if times is None or times.is_date != timeline.scale.is_date:
        raise BnslError(
            f"{description} must hold {'dates' if timeline.scale.is_date else 'numbers'}, as it did in training."
        )
    group_columns = [columns[name.casefold()] for name in timeline.group_columns if name.casefold() in columns]
    grouping = index_groups(group_columns) if group_columns else None
    time = index_times(timeline.time_columns, times, grouping, timeline.scale)
    if time.repeat_count > MAX_REPEATED_TIME_FRACTION * len(time.steps):
        advice = f" of each {quote_texts(timeline.group_columns)}" if timeline.group_columns else ""
        raise BnslError(f"Some rows have the same {description}. Keep one row for each step{advice}.")
    groups = np.zeros(len(time.steps), int) if grouping is None else grouping.indices
    groups = np.where(time.has_time, groups, len(groups) + np.arange(len(groups)))
    return RowPositions(groups, time.steps, np.where(time.has_time, times.values, np.nan), group_columns)


def fill_past_variables(ensemble: Ensemble, values: np.ndarray, positions: RowPositions) -> None:
    """Write the lagged and calendar variables that values[variable, row] lacks, from its current ones."""
    timeline = ensemble.timeline
    assert timeline is not None
    lags = range(1, timeline.lag_count + 1)
    earlier_rows = {lag: find_earlier_rows(positions.groups, positions.steps, lag) for lag in lags}
    calendar = timeline.compute_calendar(positions.steps)
    for variable in timeline.list_past_variables(ensemble.names):
        column, lag = split_lagged_name(ensemble.names[variable])
        if lag:
            filled = np.append(values[ensemble.names.index(column)], np.nan)[earlier_rows[lag]]
        else:
            filled = np.where(np.isnan(positions.times), np.nan, calendar[column])
        values[variable] = np.where(np.isnan(values[variable]), filled, values[variable])


def fill_persistent_lags(ensemble: Ensemble, values: np.ndarray, positions: RowPositions, target: int | None) -> None:
    """Give each unknown lag of a persistent column its series' last known value, or else the next one in its row.

    Such a value pins the lag so tightly that sampling it would be very slow. The current `target` is never used.
    """
    assert ensemble.timeline is not None
    order = np.lexsort((positions.steps, positions.groups))
    groups = positions.groups[order]
    for column in ensemble.timeline.persistent:
        lags = range(ensemble.timeline.lag_count + 1)
        current, *lagged = (ensemble.names.index(format_lagged_name(column, lag)) for lag in lags)
        series = values[current, order]
        [last_rows] = find_last_observed_rows(~np.isnan(series)[None], groups)
        nearest = np.full(len(order), np.nan)
        nearest[order[1:]] = np.where(groups[1:] == groups[:-1], series[last_rows[:-1]], np.nan)
        if current != target:
            nearest = np.where(np.isnan(nearest), values[current], nearest)
        for variable in lagged:
            nearest = values[variable] = np.where(np.isnan(values[variable]), nearest, values[variable])
