"""Building a table from a subset of another table's rows, as cross-validation does."""

from dataclasses import replace
from typing import Any

import numpy as np

from bnsl_cli.reading.cells import CategoricalColumn, RawTable
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.settings import ColumnSettings
from bnsl_cli.reading.tables.count_column import NO_WEIGHTS
from bnsl_cli.reading.tables.table import EncodedTable, encode_observations, resolve_column_settings


def select_observations(table: EncodedTable, row_indices: np.ndarray) -> RawTable:
    """Return the raw cells of the rows `row_indices` of `table.data`, in its variables and its intervention column."""
    if table.observations is None:
        from bnsl_cli.reading.formats.frames import convert_frame, to_frame

        return convert_frame(to_frame(table.data.take_rows(row_indices)))
    columns = [
        replace(column, codes=column.codes[row_indices])
        for column in table.observations.columns
        if column.name in table.data.names or column.name == table.settings.interventions
    ]
    return replace(table.observations, columns=columns, notes=[])


def build_subset_table(table: EncodedTable, row_indices: np.ndarray, target: str) -> EncodedTable:
    """Return the rows `row_indices` of `table`, with states and bins inferred from those rows only.

    Each column keeps its type, and the column `target` also keeps its bins.
    """
    if table.timeline is not None:  # its lags must keep the states and bins of their columns
        return replace(table, data=table.data.take_rows(row_indices))
    if table.observations is None:
        return EncodedTable.from_dataset(table.data.take_rows(row_indices))
    observations = select_observations(table, row_indices)
    user_settings = resolve_column_settings(table.observations, table.settings)
    decisions = {decision.name: decision for decision in table.decisions}
    subset_settings = {}
    for column in observations.columns:
        name = column.name
        if name in table.data.names and (name in user_settings or not isinstance(column, CategoricalColumn)):
            column_settings = user_settings.get(name, ColumnSettings())
            subset_settings[name] = _pin_column_settings(column_settings, decisions[name], keep_bins=name == target)
    settings = table.settings.model_copy(update={"columns": subset_settings, "weights": NO_WEIGHTS})
    subset = encode_observations(observations, settings, {}, table.source)
    return replace(
        subset, data=replace(subset.data, design=table.data.design and table.data.design.take_rows(row_indices))
    )


def _pin_column_settings(settings: ColumnSettings, decision: ColumnDecision, keep_bins: bool) -> ColumnSettings:
    """Return `settings` with the type and missing markers of `decision` made explicit, and its cuts if `keep_bins`."""
    overrides: dict[str, Any] = {"missing": (*settings.missing, *decision.missing_markers), "keep_codes": True}
    if settings.type == "auto":
        overrides["type"] = decision.action if decision.binning and decision.action != "constant" else "categorical"
    if keep_bins and decision.action == "binned":
        overrides |= {"type": "binned", "cuts": decision.cuts, "bins": None, "binning": None}
    return settings.model_copy(update=overrides)
