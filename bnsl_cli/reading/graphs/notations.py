"""Parsing graph notations: bnlearn's model string, Tetrad's text format, DOT and dagitty."""

import re
from collections.abc import Iterator
from itertools import product

from bnsl_cli.errors import BnslError
from bnsl_cli.reading.graphs.edge_list import EdgeList
from bnsl_cli.reading.text.spelling import clean_text

# R prints a string in quotes, after an index.
MODEL_STRING_PATTERN = re.compile(r"""\s*(?:\[1\] +(?="))?["']?((?:\s*\[[^\[\]]+\])++)\s*["']?\s*""")
EMBEDDED_MODEL_STRING_PATTERN = re.compile(r"""(?:^\s*model:|model2network\(\s*["'])((?:\s*\[[^\[\]]+\])++)""", re.M)
TETRAD_NODES_PATTERN = re.compile(r"^Graph Nodes:\s*?\n(.*)", re.M)
TETRAD_EDGE_PATTERN = re.compile(r"\s*(?:\d+\.\s+)?(.+?)\s+([<o-]-+[>o-])\s+(.+)")
TETRAD_LATENT_NAME_PATTERN = re.compile(r"\(((?:[^()]|\([^()]*\))+)\)")
DOT_HEADER_PATTERN = re.compile(
    r'(?:\s|//[^\n]*+|#[^\n]*+|/\*.*?\*/)*+(strict\s+)?(di)?graph\b("[^"]*"|[^{,;"])*+\{', re.I | re.S
)
DOT_ENDPOINT_MARKS = {"none": "-", "odot": "o"}
DAGITTY_GRAPH_PATTERN = re.compile(r"""(?:\A|dagitty\s*\(\s*["'])\s*(?:dag|pdag|mag|pag)\b[^{,;]*\{(.*)\}""", re.S)
DAGITTY_TOKEN_PATTERN = re.compile(
    r'(?P<skip>[\s;,]+|\[(?:"[^"]*"|[^\]"])*+\]|\w+\s*=\s*(?:"[^"]*"|\S+))'
    r'|(?P<mark>[<@]-[>@]?|-[->@])|(?P<brace>[{}])|"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?P<name>[\w.%]+)|(?P<invalid>.)'
)
MAX_DAGITTY_DEPTH = 50


def parse_graph_notation(text: str) -> EdgeList | None:
    """Return the graph in `text`, or None if `text` is in none of the supported notations."""
    text = re.sub(r"\r\n?", "\n", text)
    if match := MODEL_STRING_PATTERN.fullmatch(text) or EMBEDDED_MODEL_STRING_PATTERN.search(text):
        return _parse_model_string(match[1])
    if match := TETRAD_NODES_PATTERN.search(text):
        return _parse_tetrad_graph(match[1], text)
    if match := DAGITTY_GRAPH_PATTERN.search(text):
        edge_list = EdgeList()
        _parse_dagitty_group(DAGITTY_TOKEN_PATTERN.finditer(match[1]), edge_list, 0)
        return edge_list
    return _parse_dot_graph(text) if DOT_HEADER_PATTERN.match(text) else None


def _parse_model_string(text: str) -> EdgeList:
    """Return the graph of a bnlearn model string such as [a][b][c|a:b]."""
    edge_list = EdgeList()
    for family in re.findall(r"\[([^\]]+)\]", text):
        child, _, parents = map(clean_text, family.partition("|"))
        edge_list.nodes.append(child)
        edge_list.arcs += [(clean_text(parent), child, None) for parent in parents.split(":") if parent]
    for undeclared in set(edge_list.names) - set(edge_list.nodes):
        raise BnslError(f"The model string has the parent '{undeclared}', but no such node. Separate parents with ':'.")
    return edge_list


def list_tetrad_edges(text: str) -> list[tuple[str, str, str]] | None:
    """Return the (left, mark, right) of each edge in `text`, circles included, or None if it is not Tetrad's format."""
    text = re.sub(r"\r\n?", "\n", text)
    match = TETRAD_NODES_PATTERN.search(text)
    return [edge[:3] for edge in _iterate_tetrad_edges(_split_tetrad_nodes(match[1]), text)] if match else None


def _parse_tetrad_graph(node_line: str, text: str) -> EdgeList:
    """Return the graph in Tetrad's `text`, in which `node_line` follows 'Graph Nodes:'."""
    declared_names = _split_tetrad_nodes(node_line)
    edge_list = EdgeList(list(map(_remove_latent_brackets, declared_names)))
    for edge in _iterate_tetrad_edges(declared_names, text):
        edge_list.add_edge(*edge)
    return edge_list


def _split_tetrad_nodes(node_line: str) -> list[str]:
    """Return the names in `node_line`, with the brackets of latent variables."""
    # Older versions separate the names with commas or spaces.
    separator = next((character for character in ";," if character in node_line), None)
    return list(filter(None, map(clean_text, node_line.split(separator))))


def _iterate_tetrad_edges(declared_names: list[str], text: str) -> Iterator[tuple[str, str, str, int]]:
    """Yield the left name, mark, right name and line number of each edge in Tetrad's `text`."""
    known_names = (*declared_names, *map(_remove_latent_brackets, declared_names))
    for line_number, line in enumerate(text.splitlines(), 1):
        if match := TETRAD_EDGE_PATTERN.fullmatch(clean_text(line)):
            left, mark, remainder = match.groups()
            # The edge's properties may follow the second name.
            names = (name for name in known_names if f"{remainder} ".startswith(f"{name} "))
            right = max(names, key=len, default=remainder.split()[0])
            yield _remove_latent_brackets(left), mark, _remove_latent_brackets(right), line_number


def _remove_latent_brackets(name: str) -> str:
    """Return `name` without the pair of brackets with which Tetrad encloses a latent variable."""
    match = TETRAD_LATENT_NAME_PATTERN.fullmatch(name)
    return match[1] if match else name


def _parse_dot_graph(text: str) -> EdgeList:
    """Return the graph in the DOT `text`, without its invisible edges."""
    from pygraphviz import AGraph, DotError

    try:
        graph = AGraph(string=text)
    except (DotError, ValueError):
        raise BnslError("is not valid DOT.") from None
    labels = {str(node): node.attr.get("label") for node in graph.nodes()}
    # Some programs number their nodes, and store the names in the labels.
    has_unique_labels = len(set(labels.values()) - {None, "", "\\N"}) == len(labels)
    is_numbered = has_unique_labels and all(re.fullmatch(r"(n|node)?\d+", node) for node in labels)
    names = {node: clean_text(label if is_numbered else node.replace("\\\\", "\\")) for node, label in labels.items()}
    edge_list = EdgeList(list(names.values()))
    for edge in graph.edges():
        direction = edge.attr.get("dir") or ("forward" if graph.directed else "none")
        head_shape = (edge.attr.get("arrowhead") or "normal") if direction in ("forward", "both") else "none"
        tail_shape = (edge.attr.get("arrowtail") or "normal") if direction in ("back", "both") else "none"
        mark = f"{DOT_ENDPOINT_MARKS.get(tail_shape, '<')}-{DOT_ENDPOINT_MARKS.get(head_shape, '>')}"
        if "invis" not in (edge.attr.get("style") or ""):
            edge_list.add_edge(names[str(edge[0])], mark, names[str(edge[1])])
    return edge_list


def _parse_dagitty_group(tokens: Iterator[re.Match[str]], edge_list: EdgeList, depth: int) -> list[str]:
    """Consume `tokens` up to the closing brace, add the group's nodes and edges to `edge_list`, and return its nodes.

    An edge mark connects every node of its left operand to every node of its right operand.
    """
    nodes: list[str] = []
    left_nodes: list[str] = []
    mark = ""
    for token in tokens:
        if token["invalid"] or depth > MAX_DAGITTY_DEPTH:
            raise BnslError(f"has '{token[0]}' where dagitty syntax requires a node name or an edge mark.")
        if token[0] == "}":
            break
        if token["mark"]:
            mark = token[0]
        elif not token["skip"]:
            name = token["name"] or re.sub(r"\\(.)", r"\1", token["quoted"] or "")
            right_nodes = _parse_dagitty_group(tokens, edge_list, depth + 1) if token["brace"] else [clean_text(name)]
            if mark:
                for left, right in product(left_nodes, right_nodes):
                    edge_list.add_edge(left, mark, right)
            nodes += right_nodes
            left_nodes = right_nodes
            mark = ""
    edge_list.nodes += nodes
    return nodes
