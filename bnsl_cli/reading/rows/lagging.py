"""Turning a table of time series into one whose rows also hold the earlier steps and the calendar."""

from dataclasses import replace

import numpy as np

from bnsl_cli.data.dataset import MISSING, Dataset, check_data_size, compute_canonical_order
from bnsl_cli.data.disclosure import extend_range
from bnsl_cli.data.lags import TREND_NAME, format_lagged_name, format_season_name, split_lagged_name
from bnsl_cli.data.sampling_design import SamplingDesign, subtract_group_means
from bnsl_cli.data.timeline import Timeline
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.columns.binning import format_bin_labels
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.rows.dependence import compute_rank_scores, find_earlier_rows, find_last_observed_rows
from bnsl_cli.reading.rows.indexing import TimeIndex
from bnsl_cli.reading.rows.lag_selection import choose_lag_count, find_periods
from bnsl_cli.reading.settings import build_table_hint
from bnsl_cli.reading.tables.table import EncodedTable

MIN_PERSISTENCE = 0.8
"""A continuous variable is persistent if it has this correlation with its previous value."""
MIN_LAGGED_ROWS = 8
MAX_NOMINAL_PERIOD = 12


def add_lags(table: EncodedTable, time: TimeIndex, group_columns: tuple[str, ...]) -> EncodedTable:
    """Return the rows of `table` that have all their lags, in order of time, with lagged and calendar variables."""
    for name in table.names:
        if split_lagged_name(name)[1] or name == TREND_NAME:
            text = f"The column '{name}' is named like a variable of a dynamic network. Rename it, or pass "
            raise BnslError(Message(text, build_table_hint("time", "none"), "."))
    assert table.data.design is not None
    all_groups = table.data.design.groups
    order = np.lexsort((time.steps, time.steps * 0 if all_groups is None else all_groups))
    data = table.data.take_rows(order[time.has_time[order]])
    assert data.design is not None and data.design.steps is not None
    steps = data.design.steps
    groups = np.zeros(data.row_count, int) if data.design.groups is None else data.design.groups

    values = _standardise_columns(data)
    is_observed = data.codes != MISSING
    is_varying = np.array(
        [
            (np.abs(subtract_group_means(column[:, None], groups, 1.0 * weights)[weights]) > 1e-9).any()
            for column, weights in zip(values.T, is_observed, strict=True)
        ]
    )
    if not is_varying.any():
        raise BnslError(Message("No column changes over time. Pass ", build_table_hint("time", "none"), "."))
    persistent = _find_persistent_variables(data, values, find_earlier_rows(groups, steps, 1), is_varying)
    sources = np.tile(np.arange(data.row_count), (data.variable_count, 1))
    # A persistent variable's last value is a better lag than any imputation from the same row.
    sources[persistent] = find_last_observed_rows(is_observed[persistent], groups)
    values = np.take_along_axis(values, sources.T, axis=0)[:, is_varying]

    periods = find_periods(values, groups, steps) if time.scale.step else ()
    for period in periods:
        values = subtract_group_means(values, steps % period, np.ones(len(steps)))
    lag_count = table.settings.lags or choose_lag_count(values, groups, steps, periods)
    check_data_size(data.variable_count + lag_count * int(is_varying.sum()), data.row_count)
    earlier_rows = np.array([find_earlier_rows(groups, steps, lag) for lag in range(1, lag_count + 1)])
    rows = np.flatnonzero((earlier_rows >= 0).all(axis=0))
    if len(rows) < MIN_LAGGED_ROWS:
        text = f"Only {len(rows)} row(s) have the {lag_count} step(s) before them, and {MIN_LAGGED_ROWS} are needed. "
        raise BnslError(
            Message(text, "Lower ", build_table_hint("lags"), ", or pass ", build_table_hint("time", "none"), ".")
        )

    timeline = Timeline(
        time.names,
        group_columns,
        time.scale,
        lag_count,
        periods,
        tuple(data.names[variable] for variable in persistent),
    )
    decisions = {decision.name: decision for decision in table.decisions}
    persistent_names = {*timeline.persistent, TREND_NAME}
    for name in persistent_names & decisions.keys():
        decisions[name] = replace(decisions[name], span=extend_range(*decisions[name].span or (0, 0)))
    # For each new variable: its codes, and its numbers if it is continuous.
    columns = {
        name: (codes[rows], data.continuous_values.get(name, codes)[rows])
        for name, codes in zip(data.names, data.codes, strict=True)
    }
    for lag, earlier in enumerate(earlier_rows[:, rows], 1):
        for name in table.names:
            if is_varying[variable := data.names.index(name)]:
                lagged_name = format_lagged_name(name, lag)
                decisions[lagged_name] = replace(decisions[name], name=lagged_name, missing=0, suspects=())
                indices = sources[variable, earlier]
                columns[lagged_name] = data.codes[variable, indices], data.columns[variable][indices]
    calendar = timeline.compute_calendar(steps[rows])
    for name, column in calendar.items():
        decisions[name], codes = _encode_calendar_variable(name, column, timeline)
        columns[name] = codes, column
    design = replace(
        data.design.take_rows(rows),
        lag_count=lag_count,
        calendar=tuple(calendar),
        persistent=frozenset(name for name in columns if split_lagged_name(name)[0] in persistent_names),
    )
    intervened = {name: mask[rows] for name, mask in data.intervened.items()}
    lagged_data = _build_dataset(decisions, columns, design)
    return replace(
        table, data=replace(lagged_data, intervened=intervened), decisions=tuple(decisions.values()), timeline=timeline
    )


def _standardise_columns(data: Dataset) -> np.ndarray:
    """Return float[row, variable], with 0 for a missing value. A categorical variable gives its rank scores."""
    values = compute_rank_scores(data)
    for name, column in data.continuous_values.items():
        values[:, data.names.index(name)] = column / (np.nanmax(np.abs(column), initial=0) or 1)
    is_observed = ~np.isnan(values)
    values = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(is_observed.sum(axis=0), 1))
    return values / np.maximum(values.std(axis=0), 1e-300)


def _find_persistent_variables(
    data: Dataset, values: np.ndarray, earlier_rows: np.ndarray, is_varying: np.ndarray
) -> list[int]:
    persistent = []
    for variable in map(data.names.index, data.continuous_values):
        is_observed = data.codes[variable] != MISSING
        rows = np.flatnonzero((earlier_rows >= 0) & is_observed & is_observed[earlier_rows])
        current, previous = values[rows, variable], values[earlier_rows[rows], variable]
        if (
            is_varying[variable]
            and len(rows)
            and 1 - np.mean((current - previous) ** 2) / 2 / np.mean(current**2 + 1e-300) > MIN_PERSISTENCE
        ):
            persistent.append(variable)
    return persistent


def _encode_calendar_variable(name: str, column: np.ndarray, timeline: Timeline) -> tuple[ColumnDecision, np.ndarray]:
    if name == TREND_NAME:
        cuts = np.unique(np.quantile(column, [1 / 3, 2 / 3]).round()).tolist()
        span = extend_range(column.min() - 1 - timeline.lag_count, column.max())
        decision = ColumnDecision(name, "measured", tuple(format_bin_labels(cuts)), cuts=tuple(cuts), span=span)
        return decision, np.searchsorted(cuts, column, "right")
    period = next(period for period in timeline.periods if name == format_season_name(period))
    states = tuple(map(str, range(1, period + 1)))
    return ColumnDecision(name, "categorical", states, ordered=period > MAX_NOMINAL_PERIOD), column


def _build_dataset(
    decisions: dict[str, ColumnDecision], columns: dict[str, tuple[np.ndarray, np.ndarray]], design: SamplingDesign
) -> Dataset:
    user_order = tuple(name for name in decisions if name in columns)
    names = tuple(user_order[index] for index in compute_canonical_order(user_order))
    return Dataset(
        np.array([columns[name][0] for name in names], np.uint8),
        names,
        tuple(decisions[name].states for name in names),
        user_order,
        {name: columns[name][1] for name in names if decisions[name].action == "measured"},
        unordered=frozenset(name for name in names if not decisions[name].ordered),
        design=design,
    )
