"""Giving an encoded table its sampling design: its weights, its groups and its lags."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bnsl_cli.data.dataset import MISSING
from bnsl_cli.data.sampling_design import MIN_CLUSTER_COUNT, SamplingDesign
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.columns.decimal_mark import build_parsing_context, infer_decimal_mark
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.rows.detection import RowStructure, find_row_structure
from bnsl_cli.reading.rows.lagging import add_lags
from bnsl_cli.reading.settings import GROUP_ROLE, TIME_ROLE, build_table_hint
from bnsl_cli.reading.tables.table import EncodedTable
from bnsl_cli.reading.text.numbers import parse_numbers
from bnsl_cli.reading.text.spelling import clean_text


def apply_row_structure(table: EncodedTable, variable_names: Collection[str], allows_lags: bool) -> EncodedTable:
    """Return `table` with the structure that its settings name or its rows show, if there is any.

    The columns `variable_names` are never taken as the time or the group. Without `allows_lags`, no lags are detected.
    """
    if table.observations is None or table.data.design is not None:
        return table
    structure = find_row_structure(table, variable_names, allows_lags)
    grouping, time, is_dynamic = structure
    weights = _read_sampling_weights(table)
    if not (grouping or time) and weights is None:
        # A later call, with other `variable_names`, must not decide otherwise.
        return replace(table, settings=table.settings.model_copy(update={"time": ("none",), "group": ("none",)}))
    design = SamplingDesign(
        grouping and grouping.indices,
        time and time.steps,
        weights,
        calendar=time.names if time else (),
        group_names=grouping.names if grouping else (),
    )
    roles = dict.fromkeys(time.names if time and is_dynamic else (), TIME_ROLE)
    for name in design.group_names:
        if name in table.excluded_columns or (design.group_count > MIN_CLUSTER_COUNT and len(design.group_names) == 1):
            roles[name] = GROUP_ROLE
    table = _exclude_columns(table, roles)
    table = replace(table, data=replace(table.data, design=design))
    notes = _describe_structure(table, structure)
    if time and is_dynamic:
        table = add_lags(table, time, design.group_names)
        notes.insert(0, _describe_lags(table, int(time.has_time.sum())))
    return replace(table, notes=(*notes, *table.notes))


def treat_groups_as_units(table: EncodedTable, structured: EncodedTable, name: str) -> EncodedTable:
    """Return `structured`, unless the variable `name` is constant in each of its groups, as in a cluster trial.

    Then return `table` with only those groups, however few. A lag would come after such a treatment, and the variable
    that names the groups would determine it.
    """
    design = structured.data.design
    if design is None or design.groups is None:
        return structured
    variable = structured.data.names.index(name)
    is_observed = structured.data.codes[variable] != MISSING
    pairs = np.unique([design.groups[is_observed], structured.data.columns[variable][is_observed]], axis=1)
    if pairs.shape[1] > len(np.unique(pairs[0])):
        return structured
    settings = table.settings.model_copy(update={"time": ("none",), "lags": None, "group": design.group_names})
    grouped = _exclude_columns(
        apply_row_structure(replace(table, settings=settings), (), allows_lags=False),
        dict.fromkeys(design.group_names, GROUP_ROLE),
    )
    assert grouped.data.design is not None
    return replace(grouped, data=replace(grouped.data, design=replace(grouped.data.design, min_cluster_count=2)))


def _exclude_columns(table: EncodedTable, reasons: dict[str, str]) -> EncodedTable:
    data = table.data
    kept_indices = [index for index, name in enumerate(data.names) if name not in reasons]
    if not kept_indices:
        raise BnslError("The table has no column besides the time and the group.", table.source)
    return replace(
        table,
        data=replace(
            data.take_columns(kept_indices), user_order=tuple(name for name in table.names if name not in reasons)
        ),
        decisions=tuple(
            ColumnDecision(decision.name, "left out", reason=reasons[decision.name])
            if decision.name in reasons
            else decision
            for decision in table.decisions
        ),
    )


def _read_sampling_weights(table: EncodedTable) -> np.ndarray | None:
    name = table.settings.sampling_weights
    if name is None or table.observations is None:
        return None
    [column] = (column for column in table.observations.columns if column.name == name)
    texts = [clean_text(text) or "nan" for text in column.values]
    context = build_parsing_context(table.observations, table.settings)
    weights = parse_numbers(texts, infer_decimal_mark(texts, context) or ".")[0][column.codes]
    for row_index in np.flatnonzero(~((weights >= 0) & np.isfinite(weights))).tolist():
        message = (
            f"'{column.values[column.codes[row_index]]}' in '{name}' is not a sampling weight, which is 0 or more."
        )
        raise table.observations.make_error(message, row_index)
    if not weights.any():
        raise BnslError(f"Every sampling weight in '{name}' is 0.", table.source)
    return weights


def _describe_structure(table: EncodedTable, structure: RowStructure) -> list[str]:
    design = table.data.design
    assert design is not None
    notes: list[str] = []
    if structure.grouping:
        units = "series" if structure.is_dynamic else "groups"
        text = (
            f"Took '{','.join(design.group_names)}' as {design.group_count:,} {units}, whose rows are not independent."
        )
        is_named = table.settings.group or structure.is_dynamic
        notes.append(
            text if is_named else Message(text, " To ignore that, pass ", build_table_hint("group", "none"), ".")
        )
    if structure.time and structure.time.repeat_count:
        notes.append(f"{structure.time.repeat_count:,} row(s) repeat the time of an earlier row, and are left out.")
    if design.weights is not None:
        notes.append(f"The sampling weights leave an effective sample size of {design.scaled_weights.sum():,.0f}.")
    return notes


def _describe_lags(table: EncodedTable, original_row_count: int) -> str:
    timeline = table.timeline
    assert timeline is not None
    source = "" if table.settings.lags else ", chosen from the data"
    seasons = "".join(f" A season repeats every {period} steps." for period in timeline.periods)
    order = "" if timeline.scale.step else " The times are irregular, so a step is simply the next row."
    text = (
        f"Took '{','.join(timeline.time_columns)}' as the time, with {timeline.lag_count} lag(s){source}."
        f"{seasons}{order} "
        f"{original_row_count - table.data.row_count:,} row(s) lack earlier steps, and serve only as lags."
    )
    hint = build_table_hint("time", "none")
    return text if table.settings.time_columns else Message(text, " To treat the rows as independent, pass ", hint, ".")
