"""Rendering of report.html for one learned network."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import cast

import numpy as np

from bnsl_cli.data.disclosure import MIN_GROUP_SIZE
from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.distributions.base import CategoricalDistribution
from bnsl_cli.distributions.catalogue import read_javascript
from bnsl_cli.distributions.fixed.dirichlet_counts import count_family
from bnsl_cli.export.formatting import (
    describe_children,
    describe_effect,
    format_effect_size,
    format_metric_rows,
    format_percent,
)
from bnsl_cli.export.network_diagram import draw_markov_blanket, draw_network
from bnsl_cli.export.page_graph import describe_graph
from bnsl_cli.export.page_model import pack_ensemble
from bnsl_cli.export.root_suggestion import suggest_roots
from bnsl_cli.export.templating import render_template
from bnsl_cli.fitting.orientation import ORIENTATION_THRESHOLD
from bnsl_cli.hints import format_message, format_option
from bnsl_cli.pipeline.arcs import LearnedArc
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.reading.schema import ColumnSchema
from bnsl_cli.version import __version__

MAX_CPT_ROWS = 64
MAX_CPT_COLUMNS = 5
MIN_OMITTED_EDGE_CONFIDENCE = 0.25
MAX_OMITTED_EDGES = 20


@dataclass(frozen=True)
class _CptRow:
    """One parent configuration of a conditional probability table (CPT), with its number of data rows."""

    parent_states: list[str]
    probabilities: list[float]
    row_count: int

    def list_most_probable_states(self, count: int) -> list[int]:
        """Return the indices of the `count` most probable states, in descending order of probability."""
        return np.argsort(np.negative(self.probabilities), kind="stable")[:count].tolist()


@dataclass(frozen=True)
class _VariableView:
    """The template data of one variable: its states, its adjacent variables and the displayed rows of its CPT."""

    name: str
    states: tuple[str, ...]
    parents: list[str]
    """The variables that index the CPT, whether or not the direction of their arcs is settled."""
    arcs_by_heading: dict[str, list[LearnedArc]]
    cpt_rows: list[_CptRow]
    omitted_configuration_count: int


def render_report(learning_result: LearningResult, warnings: list[str]) -> str:
    """Return the self-contained HTML report of `learning_result`, with `warnings` at its top."""
    request = learning_result.request
    anchors = {name: f"node-{node}" for node, name in enumerate(learning_result.column_names)}
    anchors |= {
        name: anchors.get(split_lagged_name(name)[0], "method") for name in learning_result.names if name not in anchors
    }
    return render_template(
        Path(__file__).parent / "templates" / "report.html",
        format_percent=format_percent,
        describe_children=describe_children,
        describe_effect=describe_effect,
        format_effect_size=format_effect_size,
        learning_result=learning_result,
        request=request,
        table=learning_result.table,
        missing_count=sum(column.missing for column in learning_result.table.decisions),
        has_confidence=learning_result.full_result.arc_probabilities is not None,
        validation=learning_result.validation,
        metric_rows=learning_result.validation and format_metric_rows(learning_result.validation),
        markov_blanket_svg=request.target and draw_markov_blanket(learning_result, request.target),
        network_svg=draw_network(learning_result, {name: f"#{anchor}" for name, anchor in anchors.items()}),
        root_suggestion=format_message(suggest_roots(learning_result.arc_table, request.target), format_option),
        anchors=anchors,
        omitted_edges=_list_omitted_edges(learning_result),
        variables=[
            _build_variable_view(learning_result, variable)
            for variable in learning_result.ensemble.variables
            if variable.name in learning_result.column_names
        ],
        packed_model=pack_ensemble(learning_result.ensemble),
        graph=describe_graph(learning_result, anchors),
        distribution_script=read_javascript(),
        parameters=request.params.model_dump(mode="json", exclude=set(request.params.get_inactive_parameters())),
        warnings=[format_message(warning, format_option) for warning in warnings],
        notes=[format_message(note, format_option) for note in learning_result.table.notes],
        orientation_threshold=ORIENTATION_THRESHOLD,
        min_group_size=MIN_GROUP_SIZE,
        max_cpt_columns=MAX_CPT_COLUMNS,
        version=__version__,
    )


def _list_omitted_edges(learning_result: LearningResult) -> list[tuple[str, str, float]]:
    """Return (name, name, confidence) for the most probable edges that are not in the learned graph."""
    probabilities = learning_result.full_result.arc_probabilities
    if probabilities is None:
        return []
    names = learning_result.names
    confidences = np.triu(probabilities + probabilities.T) * ~learning_result.full_result.graph.skeleton
    edges = [
        (names[first], names[second], float(confidences[first, second]))
        for first, second in np.argwhere(confidences >= MIN_OMITTED_EDGE_CONFIDENCE)
    ]
    return sorted(edges, key=lambda edge: -edge[2])[:MAX_OMITTED_EDGES]


def _group_arcs(arcs: list[LearnedArc], name: str) -> dict[str, list[LearnedArc]]:
    """Return the arcs of the variable `name`, under the headings of its card."""
    incident_arcs = [arc for arc in arcs if name in (arc.parent, arc.child)]
    settled_arcs = [arc for arc in incident_arcs if arc.direction_from != "undetermined"]
    return {
        "Parents": [arc for arc in settled_arcs if arc.child == name],
        "Children": [arc for arc in settled_arcs if arc.parent == name],
        "Unsettled links": [arc for arc in incident_arcs if arc.direction_from == "undetermined"],
    }


def _build_variable_view(learning_result: LearningResult, variable: ColumnSchema) -> _VariableView:
    """Return the template data of `variable`.

    Its CPT shows the MAX_CPT_ROWS parent configurations with the most complete rows, and none with fewer than
    MIN_GROUP_SIZE rows.
    """
    data = learning_result.models.data
    child = data.names.index(variable.name)
    parents, family = learning_result.families[child]
    if data.has_missing:
        family = count_family(data, child, parents)
    row_counts = family.counts.sum(axis=1)
    displayed_count = min(np.count_nonzero(row_counts >= MIN_GROUP_SIZE), MAX_CPT_ROWS)
    displayed_indices = np.sort(np.argsort(-row_counts, kind="stable")[:displayed_count])
    configurations = family.configurations[:, displayed_indices]
    distribution = cast(CategoricalDistribution, learning_result.models.discretised_network.distributions[child])
    probabilities = distribution.compute_probabilities(list(configurations), len(displayed_indices))
    cpt_rows = [
        _CptRow(
            parent_states=[data.states[parent][code] for parent, code in zip(parents, codes, strict=True)],
            probabilities=state_probabilities,
            row_count=int(row_count),
        )
        for codes, state_probabilities, row_count in zip(
            configurations.T.tolist(), probabilities.tolist(), row_counts[displayed_indices], strict=True
        )
    ]
    return _VariableView(
        name=variable.name,
        states=variable.states,
        parents=[data.names[parent] for parent in parents],
        arcs_by_heading=_group_arcs(learning_result.arc_table, variable.name),
        cpt_rows=cpt_rows,
        omitted_configuration_count=prod(family.cardinalities) - len(cpt_rows),
    )
