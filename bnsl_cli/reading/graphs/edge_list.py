"""A parsed graph, before its node names are validated against the variables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bnsl_cli.data.dataset import check_data_size
from bnsl_cli.data.latent import list_latent_names
from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.graph.graph import Graph


@dataclass
class EdgeList:
    """The nodes and arcs in a graph file. An undirected edge is stored as two opposite arcs."""

    nodes: list[str] = field(default_factory=list)
    """The declared nodes. It is empty if the format names only the endpoints of arcs."""
    arcs: list[tuple[str, str, int | None]] = field(default_factory=list)
    """The parent, the child, and the line number if it is known."""

    def add_edge(self, left: str, mark: str, right: str, line_number: int | None = None) -> None:
        """Add the edge between `left` and `right`. Its `mark` is ->, <- or --, with any number of dashes."""
        if "o" in mark or "@" in mark or (mark[0], mark[-1]) == ("<", ">"):
            raise BnslError(f"has the edge {left} {mark} {right}. Only directed and undirected edges can be read.")
        if mark[0] != "<":
            self.arcs.append((left, right, line_number))
        if mark[-1] != ">":
            self.arcs.append((right, left, line_number))

    @property
    def names(self) -> list[str]:
        """The declared nodes, followed by the other endpoints of arcs."""
        return list(dict.fromkeys([*self.nodes, *(name for arc in self.arcs for name in arc[:2])]))

    def drop_latent_variables(self, observed_names: Collection[str]) -> "EdgeList":
        """Return the subgraph without the latent variables that a learner added."""
        latent_names = set(list_latent_names(self.names, observed_names))
        return EdgeList(
            [name for name in self.nodes if name not in latent_names],
            [arc for arc in self.arcs if latent_names.isdisjoint(arc[:2])],
        )

    def to_graph(self, names: Sequence[str], source: str) -> Graph:
        """Return the graph over `names`. A self-loop or an unknown node raises a BnslError that cites `source`."""
        check_data_size(len(names), 1)
        known_names = set(names)
        for parent, child, line_number in self.arcs:
            if parent == child:
                raise BnslError(f"an arc cannot run from '{parent}' to itself.", source, line_number)
            for name in (parent, child):
                if name not in known_names:
                    raise BnslError(str(build_unknown_variable_error(name, names)), source, line_number)
        return Graph.from_pairs(names, [(parent, child) for parent, child, _ in self.arcs])
