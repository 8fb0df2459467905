"""The data from which report.html lists and draws the arc errors of any condition and algorithm."""

from dataclasses import dataclass
from typing import Any

from bnsl_cli.experiment.store.manifest import NetworkInfo
from bnsl_cli.export.drawing import StyledArc, draw_graph
from bnsl_cli.report.arc_errors import MAX_ARC_ERRORS
from bnsl_cli.report.grouped_results import ConditionResults
from bnsl_cli.report.report import Report

TRUE_ARC_COLOUR = "#b4bcc8"
TRUE_ARC_WIDTH = 1.2


@dataclass(frozen=True)
class ArcErrorSection:
    """The `titles` of the conditions with a true graph, the SVG `drawings` of those graphs, and arc_errors.js' data."""

    titles: list[str]
    drawings: list[str]
    script_data: dict[str, Any]


def build_arc_error_section(report: Report) -> ArcErrorSection | None:
    """Return the section for `report`, or None if no condition has both a true graph and results."""
    conditions = [
        condition for condition in report.study.conditions if condition.common_truth and condition.has_metric("f1")
    ]
    if not conditions:
        return None
    networks = {_get_true_graph_key(condition): condition.reference_network for condition in conditions}
    network_indices = {key: index for index, key in enumerate(networks)}
    script_data = {
        "maxArcCount": MAX_ARC_ERRORS,
        "variablesByNetwork": [network.variables for network in networks.values()],
        "conditions": [
            {
                "networkIndex": network_indices[_get_true_graph_key(condition)],
                "algorithms": _serialise_arc_errors(report, condition),
            }
            for condition in conditions
        ],
    }
    titles = [condition.title for condition in conditions]
    return ArcErrorSection(titles, list(map(_draw_true_graph, networks.values())), script_data)


def _get_true_graph_key(condition: ConditionResults) -> tuple[str, ...]:
    """Return a key that is equal for conditions with the same network and the same observed variables."""
    return condition.network.name, *condition.reference_network.variables


def _serialise_arc_errors(report: Report, condition: ConditionResults) -> list[dict[str, Any] | None]:
    """Return, for each label, its run count and its errors as (parent index, child index, run count), or None."""
    node_indices = {name: index for index, name in enumerate(condition.reference_network.variables)}
    return [
        {
            "runCount": len(series.run_indices),
            "arcsByKind": [
                (kind, [(node_indices[arc.parent], node_indices[arc.child], arc.run_count) for arc in arcs])
                for kind, arcs in report.aggregates[series].arc_errors.items()
            ],
        }
        if series and series.run_indices
        else None
        for series in map(condition.series.get, report.study.labels)
    ]


def _draw_true_graph(network: NetworkInfo) -> str:
    arcs = [StyledArc(parent, child, TRUE_ARC_WIDTH, TRUE_ARC_COLOUR) for parent, child in network.arcs or ()]
    return draw_graph(network.variables, arcs, f"The true graph of {network.name}")
