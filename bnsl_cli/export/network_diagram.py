"""Diagrams of the learned network as SVG, DOT, PDF and PNG, all in one style."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO

from bnsl_cli.export.drawing import FOREGROUND_COLOUR, StyledArc, draw_graph
from bnsl_cli.export.formatting import format_percent
from bnsl_cli.pipeline.arcs import LearnedArc
from bnsl_cli.pipeline.result import LearningResult

STYLES_BY_DIRECTION_SOURCE = {
    "data": StyledArc("", "", 1.8, FOREGROUND_COLOUR, tooltip="direction from the data"),
    "knowledge": StyledArc("", "", 1.8, "#0b7a9e", tooltip="direction from your knowledge"),
    "latent": StyledArc("", "", 1.8, "#3f8f6b", tooltip="direction assumed for a latent variable"),
    "undetermined": StyledArc("", "", 1.8, "#b26a00", is_directed=False, tooltip="direction undetermined"),
}
LAGGED_STYLE = StyledArc("", "", 1.8, "#6b4fa0", is_dashed=True, tooltip="from that many steps earlier")


def draw_network(learning_result: LearningResult, node_urls: Mapping[str, str] | None = None) -> str:
    """Return the network of `learning_result` as SVG. `node_urls` maps variable names to hyperlinks."""
    return _draw_subgraph(learning_result, learning_result.column_names, learning_result.arc_table, node_urls)


def draw_markov_blanket(learning_result: LearningResult, target: str) -> str:
    """Return an SVG diagram of `target`, its parents, its children and their other parents."""
    children = {arc.child for arc in learning_result.arc_table if arc.parent == target}
    arcs = [arc for arc in learning_result.arc_table if arc.child in (target, *children)]
    included_names = {target, *children, *(arc.parent_column for arc in arcs)}
    names = [name for name in learning_result.column_names if name in included_names]
    return _draw_subgraph(learning_result, names, arcs, highlighted_name=target)


def write_image(learning_result: LearningResult, image_format: str, file: IO[bytes]) -> None:
    """Render the network with Graphviz in `image_format` ("pdf" or "png"), and write it to `file`."""
    from pygraphviz import AGraph

    graph = AGraph(string=format_network_dot(learning_result))
    graph.graph_attr.update({"dpi": 200, "size": "40,40"} if image_format == "png" else {})
    file.write(graph.draw(format=image_format, prog="dot"))


def format_network_dot(learning_result: LearningResult) -> str:
    """Return the network of `learning_result` in Graphviz's DOT language."""
    lines = ["digraph network {", '  node [shape=box, style=rounded, fontname="Helvetica"];']
    for name in learning_result.column_names:
        # Graphviz decodes HTML entities in a label, but not in a node's name.
        label = f" [label={_quote_dot_string(name.replace('&', '&amp;'))}]" if "&" in name else ""
        style = " [shape=ellipse, style=dashed]" if name in learning_result.latent_names else label
        lines.append(f"  {_quote_dot_string(name)}{style};")
    for arc in _style_arcs(learning_result.arc_table):
        style = f'penwidth={arc.width:.2f}, color="{arc.colour}"' + ("" if arc.is_directed else ", arrowhead=none")
        style += f', style=dashed, label="{arc.label}"' if arc.label else ""
        lines.append(f"  {_quote_dot_string(arc.parent)} -> {_quote_dot_string(arc.child)} [{style}];")
    return "\n".join([*lines, "}\n"])


def _draw_subgraph(
    learning_result: LearningResult,
    names: Sequence[str],
    arcs: list[LearnedArc],
    node_urls: Mapping[str, str] | None = None,
    highlighted_name: str = "",
) -> str:
    """Return an SVG diagram of the variables `names` and the `arcs`, with a legend of the styles that occur."""
    direction_sources = {arc.direction_from for arc in arcs if not arc.lag}
    legend = [style for source, style in STYLES_BY_DIRECTION_SOURCE.items() if source in direction_sources]
    styled_arcs = _style_arcs(arcs)
    captions = {arc.child: f"(own lag {arc.label})" for arc in styled_arcs if arc.parent == arc.child}
    styled_arcs = [arc for arc in styled_arcs if arc.parent != arc.child]
    if any(arc.label for arc in styled_arcs):
        legend.append(LAGGED_STYLE)
    if styled_arcs and learning_result.full_result.arc_probabilities is not None:
        for confidence in (1.0, 0.5):
            width = _compute_stroke_width(confidence)
            legend.append(
                StyledArc("", "", width, "#8a94a3", is_directed=False, tooltip=f"confidence {confidence:.0%}")
            )
    title, latent_names = "The learned network", learning_result.latent_names
    return draw_graph(names, styled_arcs, title, legend, node_urls, highlighted_name, captions, latent_names)


def _style_arcs(arcs: Sequence[LearnedArc]) -> list[StyledArc]:
    """Return `arcs` with styles. All lags between two columns become one arc, in the style of the surest."""
    arcs_by_pair: dict[tuple[str, str, bool], list[LearnedArc]] = {}
    for arc in arcs:
        arcs_by_pair.setdefault((arc.parent_column, arc.child, arc.lag > 0), []).append(arc)
    return [
        replace(style_arc(group[0]), label=", ".join(map(str, sorted(arc.lag for arc in group if arc.lag))))
        for group in arcs_by_pair.values()
    ]


def style_arc(arc: LearnedArc) -> StyledArc:
    """Return `arc` with a colour for the source of its direction, and a width for its confidence."""
    style = LAGGED_STYLE if arc.lag else STYLES_BY_DIRECTION_SOURCE[arc.direction_from]
    confidence_text = "" if arc.confidence is None else f"confidence {format_percent(arc.confidence)}, "
    return replace(
        style,
        parent=arc.parent_column,
        child=arc.child,
        width=style.width if arc.confidence is None else _compute_stroke_width(arc.confidence),
        tooltip=f"{arc.parent} {'→' if style.is_directed else '–'} {arc.child}: {confidence_text}{style.tooltip}",
    )


def _compute_stroke_width(confidence: float) -> float:
    """Return a width that is quadratic in `confidence`, since most learned arcs have a confidence from 0.5 to 1."""
    return 0.6 + 2.8 * confidence**2


def _quote_dot_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
