"""Converting between a sampled time series and the table with lagged variables that algorithms receive."""

from dataclasses import replace

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.lags import format_lagged_name
from bnsl_cli.data.sampling_design import SamplingDesign
from bnsl_cli.data.time_scale import TimeScale
from bnsl_cli.reading.rows.indexing import TimeIndex
from bnsl_cli.reading.rows.lagging import add_lags
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.reading.tables.table import EncodedTable

ORDINAL_SCALE = TimeScale(is_date=False, skips_weekends=False, origin=0, step=0)
"""A scale without a step gives no trend and no seasons, so all datasets of a network have the same variables."""


def expand_series(series: Dataset, lag_count: int) -> Dataset:
    """Return the consecutive rows `series` with lagged variables. The first `lag_count` rows serve only as lags."""
    steps = np.arange(series.row_count)
    table = EncodedTable.from_dataset(replace(series, design=SamplingDesign(steps=steps)))
    time = TimeIndex(("time",), ORDINAL_SCALE, steps, np.ones(len(steps), bool))
    lagged_table = add_lags(replace(table, settings=TableSettings(lags=lag_count)), time, ())
    return replace(lagged_table.data.reorder_columns(lagged_table.names), unordered=series.unordered)


def restore_series(data: Dataset) -> Dataset:
    """Return the series from which `expand_series` built `data`, with its columns in the order of `data`."""
    design = data.design
    assert design is not None
    names = [name for name in data.names if not design.is_past(name)]
    earlier_tables = (
        data.reorder_columns([format_lagged_name(name, lag) for name in names]).take_rows(np.arange(1))
        for lag in range(design.lag_count, 0, -1)
    )
    current = data.reorder_columns(names)
    parts = [*earlier_tables, current]
    values = np.hstack([part.columns for part in parts])
    codes = np.hstack([part.codes for part in parts])
    return Dataset(codes, current.names, current.states, continuous_values=dict(zip(names, values, strict=True)))
