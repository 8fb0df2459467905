"""`bnsl algorithms` and `bnsl networks`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from bnsl_cli.cli.plain_text import console, print_definitions, print_table
from bnsl_cli.errors import BnslError

if TYPE_CHECKING:
    from bnsl_cli.experiment.peers.catalogue import Peer


def algorithms(name: Annotated[str | None, typer.Argument(help="Show this algorithm's parameters.")] = None) -> None:
    """List the algorithms, or one algorithm's parameters."""
    from bnsl_cli.experiment.peers.catalogue import PEERS, resolve_peer_name
    from bnsl_cli.registry import ALGORITHM_FAMILIES, BUILT_IN_ALGORITHMS, DEFAULT_ALGORITHM, list_algorithm_names

    names = list_algorithm_names()
    if name is not None:
        if name not in names and (peer_name := resolve_peer_name(name)):
            _print_peer_parameters(peer_name, PEERS[peer_name])
        else:
            _print_parameters(name)
        return
    plug_in_names = [name for name in names if name not in BUILT_IN_ALGORITHMS]
    for family, member_names in {**ALGORITHM_FAMILIES, "Plug-ins": plug_in_names}.items():
        if member_names:
            console.print(Text(family, "bold"))
            print_definitions({name: _load_summary(name) for name in member_names}, max(map(len, names)))
    console.print(Text("Peers, for `bnsl run`", "bold"))
    print_definitions({name: _describe_peer(peer) for name, peer in PEERS.items()}, max(map(len, PEERS)))
    console.print(f"The default of `bnsl learn` is {DEFAULT_ALGORITHM}. `bnsl algorithms NAME` shows parameters.")


def networks() -> None:
    """List the bundled networks and their sizes."""
    from bnsl_cli.networks.library import list_bundled_networks, read_network

    rows = []
    for name, path in list_bundled_networks().items():
        network = read_network(path)
        in_degrees = [len(parents) for parents in network.parents]
        node_count = len(in_degrees)
        arc_count = sum(in_degrees)
        if network.continuous_variables:
            max_states = "continuous"
            parameter_count = 2 * node_count + arc_count
        else:
            max_states = str(max(map(len, network.states)))
            parameter_count = sum(table.size - len(table) for table in network.tables)
        rows.append((name, node_count, arc_count, max(in_degrees), max_states, parameter_count))
    rows.sort(key=lambda row: row[1:3])
    headings = ("Network", ">Nodes", ">Arcs", ">Max parents", ">Max states", ">Parameters")
    print_table(headings, (list(map(str, row)) for row in rows))


def _load_summary(name: str) -> str:
    """Return the algorithm's summary, or the error if it is a plug-in that fails to load."""
    from bnsl_cli.registry import find_algorithm

    try:
        return find_algorithm(name).summary
    except BnslError as error:
        return error.message


def _describe_peer(peer: "Peer") -> str:
    """Return the summary of `peer`, with its installed version or its install command."""
    library = peer.library
    if version := library.find_version():
        return f"{peer.summary} Installed: {library.package} {version}."
    return f"{peer.summary} Not installed: {library.install_command}"


def _print_peer_parameters(name: str, peer: "Peer") -> None:
    """Print the default of each parameter of `peer`, for each kind of data that it accepts."""
    console.print(Text.assemble((name, "bold"), f": {_describe_peer(peer)}"))
    defaults = [peer.get_defaults(kind) for kind in peer.defaults_by_kind]
    rows = [[key, *(_format_default({"default": values[key]}) for values in defaults)] for key in peer.parameter_names]
    print_table(("Parameter", *(f"Default for {kind} data" for kind in peer.defaults_by_kind)), rows)


def _print_parameters(name: str) -> None:
    from bnsl_cli.core.algorithm import ALL_CONSTRAINT_KINDS
    from bnsl_cli.registry import find_algorithm

    algorithm = find_algorithm(name)
    console.print(Text.assemble((algorithm.name, "bold"), f": {algorithm.summary}"))
    if unsupported_constraints := sorted(ALL_CONSTRAINT_KINDS - algorithm.honours):
        console.print(f"Knowledge that it refuses: {', '.join(unsupported_constraints)}.")
    rows = [
        [key, _format_default(schema), f"{schema.get('description', '')} {_format_choices(schema)}"]
        for key, schema in reversed(algorithm.params.model_json_schema()["properties"].items())
    ]
    print_table(("Parameter", "Default", "Meaning"), rows or [["none", "", ""]])


def _format_default(schema: dict[str, Any]) -> str:
    if "default" not in schema:
        return "(required)"
    return "" if schema["default"] is None else str(schema["default"])


def _format_choices(schema: dict[str, Any]) -> str:
    choices = [choice for variant in schema.get("anyOf", [schema]) for choice in variant.get("enum", ())]
    if choices and any(variant.get("type") == "integer" for variant in schema.get("anyOf", ())):
        choices.append("a number")
    return f"[{' | '.join(map(str, choices))}]" if choices else ""
