"""Reading the output of an external program, and converting it to a validated result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_consensus_dag
from bnsl_cli.core.knowledge import Constraints, Knowledge
from bnsl_cli.core.result import Result
from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.external.arc_scores import read_arc_scores
from bnsl_cli.experiment.external.pags import read_pag
from bnsl_cli.graph.cpdag import extend_to_dag
from bnsl_cli.graph.dag import describe_cycle
from bnsl_cli.graph.graph import Graph
from bnsl_cli.graph.pag import ARROW, TAIL
from bnsl_cli.graph.pag_marks import convert_marks_to_arcs, list_pag_edges, parse_pag_edges


class ProgramOutput(NamedTuple):
    """What a program returned, in the column order of its data. Only a plug-in sets more than one field."""

    graph: Graph | None = None
    arc_scores: np.ndarray | None = None
    pag_marks: np.ndarray | None = None


def read_output(path: Path, names: Sequence[str], returns: str, mark_coding: str | None) -> ProgramOutput:
    """Return the output that a command wrote to `path`. Error messages show '{out}' instead of the temporary path."""
    from bnsl_cli.reading.graphs.reading import read_graph

    try:
        if returns == "probabilities":
            return ProgramOutput(arc_scores=read_arc_scores(path, names))
        if returns == "pag":
            return ProgramOutput(pag_marks=read_pag(path, names, mark_coding))
        return ProgramOutput(read_graph(path, names))
    except BnslError as error:
        raise BnslError(str(error).replace(str(path), "{out}")) from None


def decode_output(fields: dict[str, Any], names: Sequence[str]) -> ProgramOutput:
    """Return the output in the `fields` of a function's or a plug-in's result file."""
    return ProgramOutput(
        Graph.from_pairs(names, fields["arcs"]) if "arcs" in fields else None,
        np.array(fields["arc_scores"], float) if fields.get("arc_scores") else None,
        parse_pag_edges(fields["pag"], names) if "pag" in fields else None,
    )


def build_result(
    output: ProgramOutput,
    fields: dict[str, Any],
    names: tuple[str, ...],
    returns: str,
    knowledge: Knowledge | None,
    threshold: float,
) -> Result:
    """Return the unscored result of `output`, with the other `fields`. Raise BnslError if its graph is invalid."""
    constraints = (knowledge or Knowledge()).build_constraints(names)
    pattern = None
    if output.graph is not None:
        graph = _validate_graph(output.graph, returns, constraints)
        if returns == "cpdag":
            pattern = Graph(names, _orient_by_constraints(output.graph.arcs, constraints), "cpdag")
    elif output.pag_marks is not None:
        _validate_pag(output.pag_marks, names, constraints)
        pattern = Graph(names, convert_marks_to_arcs(output.pag_marks), "cpdag")
        graph = Graph(names, extend_to_dag(pattern.arcs & constraints.allowed))
        fields = fields | {"details": fields.get("details", {}) | {"pag": list_pag_edges(output.pag_marks, names)}}
    else:
        assert output.arc_scores is not None
        graph = Graph(names, build_consensus_dag(constraints, np.abs(output.arc_scores), threshold))
    return Result(graph, None, arc_probabilities=output.arc_scores, pattern=pattern, **fields)


def _validate_pag(marks: np.ndarray, names: Sequence[str], constraints: Constraints) -> None:
    """Raise BnslError if `marks` have a forbidden edge a --> b, or no edge that can be a required arc."""
    for parent, child in np.argwhere((marks == ARROW) & (marks.T == TAIL) & ~constraints.allowed):
        raise BnslError(f"The returned PAG has the forbidden arc {names[parent]} -> {names[child]}.")
    for parent, child in np.argwhere(constraints.required & ~convert_marks_to_arcs(marks)):
        raise BnslError(f"The returned PAG lacks the required arc {names[parent]} -> {names[child]}.")


def _orient_by_constraints(arcs: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Return `arcs` with each undirected edge directed if `constraints` allow only one of its directions."""
    return arcs & ~(arcs.T & constraints.allowed.T & ~constraints.allowed)


def _validate_graph(graph: Graph, returns: str, constraints: Constraints) -> Graph:
    """Return `graph` as a skeleton or a DAG, according to `returns`. A CPDAG is replaced by a consistent extension.

    Raise BnslError for a self-loop and, unless it is a skeleton, for a cycle or a violation of `constraints`.
    """
    names = graph.names
    arcs = graph.arcs
    for node in np.flatnonzero(arcs.diagonal()):
        raise BnslError(f"The returned graph has an arc from {names[node]} to itself.")
    if returns == "skeleton":
        return Graph(names, graph.skeleton)
    if returns == "cpdag":
        if cycle := describe_cycle(arcs & ~arcs.T, names):
            raise BnslError(f"The returned graph has the cycle {cycle}.")
        arcs = extend_to_dag(_orient_by_constraints(arcs, constraints))
    for first, second in np.argwhere(arcs & arcs.T):
        raise BnslError(
            f"The returned graph has the cycle {names[first]} -> {names[second]} -> {names[first]}. If it represents "
            "an undirected edge, add 'returns: cpdag' or 'returns: skeleton' to the entry."
        )
    constraints.check_dag(arcs, names)
    return Graph(names, arcs)
