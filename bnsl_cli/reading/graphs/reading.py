"""Reading a graph from a network, a graph notation or a table."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from bnsl_cli.data.latent import list_latent_names
from bnsl_cli.errors import BnslError
from bnsl_cli.files.compression import read_file, strip_compression_suffix
from bnsl_cli.files.text import decode_file
from bnsl_cli.files.unsupported_formats import detect_unsupported_format
from bnsl_cli.graph.graph import Graph
from bnsl_cli.networks.library import NETWORK_SUFFIXES, find_network, list_bundled_networks, read_network
from bnsl_cli.reading.graphs.edge_list import EdgeList
from bnsl_cli.reading.graphs.notations import MODEL_STRING_PATTERN, parse_graph_notation
from bnsl_cli.reading.graphs.tabular import parse_graph_table
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.reading.tables.loading import WORKBOOK_SUFFIXES, parse_file_rows
from bnsl_cli.reading.text.spelling import normalise_spelling

LAGGED_ROW_PATTERN = re.compile(rb"(?sm)\A[^\n]*,lag\r?$.*,[1-9][0-9]*\r?$")


def read_graph(
    source: Path | str, names: Sequence[str] | None = None, relative_to: Path = Path(), keeps_latents: bool = False
) -> Graph:
    """Return the graph that `source` specifies.

    Parameters
    ----------
    source : path or str
        A graph file, an output directory of `bnsl learn`, the name of a bundled network, or a model string.
    names : sequence of str, optional
        The variables of the result. An arc with any other endpoint raises BnslError. By default, those in `source`.
    relative_to : path
        The directory against which a relative `source` is resolved.
    keeps_latents : bool
        Whether latent variables such as latent_1, which `names` lacks, follow `names` instead of being dropped.
    """
    source = str(source)
    if not _is_network(source):
        source = _resolve_graph_source(source, relative_to)
    source_name, edge_list = _read_edge_list(source, relative_to)
    names = edge_list.names if names is None else names
    if keeps_latents:
        return edge_list.to_graph([*names, *list_latent_names(edge_list.names, names)], source_name)
    return edge_list.drop_latent_variables(names).to_graph(names, source_name)


def read_graph_pair(learned: str, true: str) -> tuple[Graph, Graph]:
    """Return the graphs in the sources `learned` and `true`, over the same observed variables.

    Most formats declare every variable, but an arc list omits the isolated ones.
    """
    learned_source, learned_edges = _read_edge_list(_resolve_graph_source(learned))
    # In `compare asia asia`, with an output directory of that name, the true graph is the bundled network.
    true_source, true_edges = _read_edge_list(true if _is_network(true) else _resolve_graph_source(true))
    # An arc list that has only arcs from latent variables still names its observed variables.
    endpoints = [name for name in (*true_edges.names, *learned_edges.names) if not list_latent_names([name], ())]
    learned_edges, true_edges = (edges.drop_latent_variables(()) for edges in (learned_edges, true_edges))
    if _is_network(true_source):
        names = true_edges.names
    elif _is_network(learned_source):
        names = learned_edges.names
    else:
        if learned_edges.names and true_edges.names and not set(learned_edges.names) & set(true_edges.names):
            raise BnslError(
                f"{learned_source} and {true_source} have no variable in common. Check the spelling of the names."
            )
        _check_spelling(learned_edges, true_edges, learned_source, true_source)
        _check_spelling(true_edges, learned_edges, true_source, learned_source)
        names = list(dict.fromkeys(endpoints))
    if not names:
        raise BnslError(f"Neither {learned_source} nor {true_source} has an arc, so there is nothing to compare.")
    return learned_edges.to_graph(names, learned_source), true_edges.to_graph(names, true_source)


def _check_spelling(edge_list: EdgeList, other: EdgeList, source: str, other_source: str) -> None:
    """Raise an error if a name that `other` lacks differs from one of its names only in case, width or a full stop."""
    other_names = {normalise_spelling(name).casefold(): name for name in other.names}
    for name in sorted(set(edge_list.names) - set(other.names)):
        other_name = other_names.get(normalise_spelling(name).casefold())
        if other_name and not {name, other_name} <= set(edge_list.nodes):
            raise BnslError(f"has '{name}' where {other_source} has '{other_name}'. Use one spelling in both.", source)


def _is_network(source: str) -> bool:
    """Return whether `source` names a bundled network or a network file."""
    return (
        source.lower() in list_bundled_networks()
        or strip_compression_suffix(Path(source.lower())).suffix in NETWORK_SUFFIXES
    )


def _read_edge_list(source: str, relative_to: Path = Path()) -> tuple[str, EdgeList]:
    """Return the name of `source` for error messages, and its parsed graph."""
    if MODEL_STRING_PATTERN.fullmatch(source):
        return "the model string", parse_graph_notation(source) or EdgeList()
    path = relative_to / Path(source).expanduser()
    if _is_network(source) or not (path.suffix or os.path.lexists(path)):
        graph = read_network(find_network(source, relative_to)).graph
        return source, EdgeList(list(graph.names), [(*pair, None) for pair in graph.pairs()])
    file = read_file(path)
    if format_name := detect_unsupported_format(file):
        message = f"is {format_name}, which bnsl does not read as a graph. Save it as a from,to CSV or as DOT."
        raise BnslError(message, path)
    text = "" if file.suffix in WORKBOOK_SUFFIXES else decode_file(file)[0]
    try:
        edge_list = parse_graph_notation(text)
    except BnslError as error:
        raise BnslError(error.message, path) from None
    return str(path), edge_list or parse_graph_table(parse_file_rows(file, TableSettings()))


def _resolve_graph_source(source: str, relative_to: Path = Path()) -> str:
    """Return the most complete graph file in `source` if it is an output directory of `bnsl learn`, else `source`."""
    if MODEL_STRING_PATTERN.fullmatch(source):
        return source
    arcs_path = relative_to / source / "arcs.csv"
    # A dynamic network's BIF file also has the calendar's arcs.
    is_dynamic = arcs_path.is_file() and LAGGED_ROW_PATTERN.search(arcs_path.read_bytes())
    paths = (Path(source, name) for name in (("arcs.csv",) if is_dynamic else ("network.bif", "arcs.csv")))
    return str(next((path for path in paths if (relative_to / path).is_file()), source))
