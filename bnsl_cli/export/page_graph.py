"""The nodes and arcs that the workbench of report.html draws."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.export.network_diagram import LAGGED_STYLE, STYLES_BY_DIRECTION_SOURCE, style_arc
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.reading.columns.binning import format_bin_labels
from bnsl_cli.reading.schema import ColumnSchema

MAX_NODE_ROWS = 8
LAGGED_LEGEND_ENTRY = replace(LAGGED_STYLE, tooltip="from an earlier step")


def describe_graph(learning_result: LearningResult, anchors: Mapping[str, str]) -> dict[str, Any]:
    """Return the JSON data of the workbench. `anchors` maps each variable's name to the id of its card."""
    indices = {name: index for index, name in enumerate(learning_result.names)}
    arcs = learning_result.arc_table
    styles = dict.fromkeys(
        LAGGED_LEGEND_ENTRY if arc.lag else STYLES_BY_DIRECTION_SOURCE[arc.direction_from] for arc in arcs
    )
    return {
        "nodes": [
            _describe_node(learning_result, variable) | {"anchor": anchors[variable.name]}
            for variable in learning_result.ensemble.variables
        ],
        "arcs": [asdict(style_arc(arc)) | {"parent": indices[arc.parent], "child": indices[arc.child]} for arc in arcs],
        "legend": list(map(asdict, styles)),
        "target": indices.get(learning_result.request.target or ""),
    }


def _describe_node(learning_result: LearningResult, variable: ColumnSchema) -> dict[str, Any]:
    """Return the data of one node. Its `range` is None unless it is continuous."""
    kind, caption = ("latent", "latent") if variable.is_latent else ("column", "")
    if variable.name not in learning_result.column_names:
        lag = split_lagged_name(variable.name)[1]
        kind, caption = "past", f"{lag} step{'' if lag == 1 else 's'} earlier" if lag else "from the calendar"
    labels = format_bin_labels(variable.cuts) if variable.is_continuous else variable.states
    displayed_states = list(range(len(labels)))
    if len(labels) > MAX_NODE_ROWS and not variable.is_continuous:
        _, family = learning_result.families[learning_result.models.data.names.index(variable.name)]
        most_frequent = np.argsort(-family.counts.sum(axis=0), kind="stable")[: MAX_NODE_ROWS - 1]
        displayed_states = sorted(most_frequent.tolist())
    return {
        "name": variable.name,
        "kind": kind,
        "caption": caption,
        "labels": labels,
        "displayedStates": displayed_states,
        "range": variable.value_range if variable.is_continuous else None,
        "cuts": variable.cuts,
    }
