"""Rendering of a graph as a layered SVG diagram that needs no script, style sheet or font file."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from bnsl_cli.export.layout import Point, compute_layout

FOREGROUND_COLOUR = "#44546a"
FONT_SIZE = 13
LINE_HEIGHT = 16
MARGIN_WIDTH = 12
MAX_LABEL_LINE_LENGTH = 26
MAX_LABEL_LINES = 3
NODE_STYLE = 'rx="7" fill="#eef3fa" stroke="#7c93b2"'
HIGHLIGHTED_NODE_STYLE = 'rx="7" fill="#ffe9a8" stroke="#7c93b2"'
LATENT_NODE_STYLE = 'rx="15" fill="#e6f4ec" stroke="#3f8f6b" stroke-width="1.5" stroke-dasharray="5 3"'
INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class StyledArc:
    """An arc from `parent` to `child`, with the style in which it is drawn."""

    parent: str
    child: str
    width: float = 1.5
    colour: str = FOREGROUND_COLOUR
    is_dashed: bool = False
    is_directed: bool = True
    """Whether the arc has an arrowhead."""
    tooltip: str = ""
    label: str = ""
    """A short text beside the middle of the arc."""


def draw_graph(
    names: Sequence[str],
    arcs: Sequence[StyledArc],
    title: str = "",
    legend: Sequence[StyledArc] = (),
    node_urls: Mapping[str, str] | None = None,
    highlighted_name: str = "",
    captions: Mapping[str, str] | None = None,
    latent_names: Collection[str] = (),
) -> str:
    """Return the SVG source of the graph with the nodes `names` and the `arcs`.

    `title` is the accessible label. Each arc of `legend` is drawn below the graph, with its tooltip as the caption.
    `node_urls` maps node names to hyperlinks, and the node `highlighted_name` gets a different fill colour.
    `captions` maps node names to a further line of text. The nodes `latent_names` are round, with a dashed outline.
    """
    node_indices = {name: node for node, name in enumerate(names)}
    labels = [
        textwrap.wrap(name, MAX_LABEL_LINE_LENGTH, max_lines=MAX_LABEL_LINES, placeholder="…") or [""] for name in names
    ]
    labels = [
        [*lines, captions[name]] if captions and name in captions else lines
        for name, lines in zip(names, labels, strict=True)
    ]
    node_sizes = tuple(map(_compute_node_size, labels))
    pairs = tuple((node_indices[arc.parent], node_indices[arc.child]) for arc in arcs)
    layout = compute_layout(node_sizes, pairs)

    elements = [
        f'<g class="arc" data-from="{parent}" data-to="{child}">{_draw_arc(arc, route)}</g>'
        for arc, (parent, child), route in zip(arcs, pairs, layout.routes, strict=True)
    ]
    for node, name in enumerate(names):
        style = (
            LATENT_NODE_STYLE
            if name in latent_names
            else HIGHLIGHTED_NODE_STYLE
            if name == highlighted_name
            else NODE_STYLE
        )
        markup = _draw_node(name, labels[node], layout.centres[node], node_sizes[node], style)
        if node_urls and name in node_urls:
            markup = f'<a href="{_escape_xml(node_urls[name])}">{markup}</a>'
        elements.append(f'<g class="node" data-node="{node}">{markup}</g>')
    width = layout.width
    height = layout.height + (10 if legend else 0)
    for entry in legend:
        height += 20
        y = height - 6
        caption = _escape_xml(entry.tooltip)
        elements.append(_draw_arc(entry, [(x, y) for x in (0, 12, 24, 40)]))
        elements.append(f'<text x="50" y="{y + 4:.1f}" font-size="12" fill="{FOREGROUND_COLOUR}">{caption}</text>')
        width = max(width, 50 + _estimate_text_width(entry.tooltip))
    width = math.ceil(width) + 2 * MARGIN_WIDTH
    height = math.ceil(height) + 2 * MARGIN_WIDTH
    origin = -MARGIN_WIDTH
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{origin} {origin} {width} {height}" aria-label="{_escape_xml(title or "Network")}" '
            f'font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}">',
            f'<rect x="{origin}" y="{origin}" width="{width}" height="{height}" fill="#fff"/>',
            *elements,
            "</svg>\n",
        ]
    )


def _compute_node_size(label_lines: list[str]) -> Point:
    """Return the width and height of a padded rectangle around `label_lines`."""
    text_width = max(map(_estimate_text_width, label_lines))
    return max(44, text_width + 20), len(label_lines) * LINE_HEIGHT + 14


def _draw_node(name: str, label_lines: list[str], centre: Point, size: Point, style: str) -> str:
    """Return the SVG elements of a node: `name` as its tooltip, a rectangle of `size`, and `label_lines`."""
    x, y = centre
    width, height = size
    baseline = y - (len(label_lines) - 1) * LINE_HEIGHT / 2 + FONT_SIZE * 0.35
    return (
        f'<title>{_escape_xml(name)}</title><rect x="{x - width / 2:.1f}" y="{y - height / 2:.1f}" '
        f'width="{width:.1f}" height="{height:.1f}" {style}/>'
    ) + "".join(
        f'<text x="{x:.1f}" y="{baseline + index * LINE_HEIGHT:.1f}" text-anchor="middle" fill="#16202e">'
        f"{_escape_xml(line)}</text>"
        for index, line in enumerate(label_lines)
    )


def _draw_arc(arc: StyledArc, route: list[Point]) -> str:
    """Return the SVG elements of `arc`, whose Bézier control points are `route`."""
    colour = _escape_xml(arc.colour)
    arrowhead = ""
    if arc.is_directed:
        route, corners = _attach_arrowhead(route, 7 + 1.4 * arc.width)
        arrowhead = f'<polygon points="{_format_points(corners)}" fill="{colour}"/>'
    dashes = f' stroke-dasharray="{4 + arc.width:.1f} {3 + arc.width / 2:.1f}"' if arc.is_dashed else ""
    tooltip = f"<title>{_escape_xml(arc.tooltip)}</title>" if arc.tooltip else ""
    return _draw_arc_label(arc, route) + (
        f'{tooltip}<path d="M{_format_points(route[:1])} C{_format_points(route[1:])}" fill="none" stroke="{colour}" '
        f'stroke-width="{arc.width:.2f}"{dashes}/>{arrowhead}'
    )


def _draw_arc_label(arc: StyledArc, route: list[Point]) -> str:
    if not arc.label:
        return ""
    segment = route[(len(route) - 1) // 6 * 3 :][:4]
    x, y = (
        sum(weight * point[axis] for weight, point in zip((1, 3, 3, 1), segment, strict=True)) / 8 for axis in (0, 1)
    )
    colour, label = map(_escape_xml, (arc.colour, arc.label))
    return f'<text x="{x + 5:.1f}" y="{y - 3:.1f}" font-size="11" fill="{colour}">{label}</text>'


def _attach_arrowhead(route: list[Point], length: float) -> tuple[list[Point], list[Point]]:
    """Return the shortened `route`, and the corners of an arrowhead of `length` at its original end.

    The route is shortened so that a wide stroke does not cover the arrowhead's tip.
    """
    tip = route[-1]
    previous_point = next((point for point in reversed(route) if math.dist(point, tip) > length), route[0])
    distance = math.dist(previous_point, tip) or 1.0
    dx, dy = ((tip[axis] - previous_point[axis]) / distance * length for axis in (0, 1))
    base = (tip[0] - dx, tip[1] - dy)
    corners = [tip, (base[0] - dy * 0.42, base[1] + dx * 0.42), (base[0] + dy * 0.42, base[1] - dx * 0.42)]
    end = (tip[0] - 0.9 * dx, tip[1] - 0.9 * dy)
    return [route[0], *(end if math.dist(point, tip) < length else point for point in route[1:])], corners


def _format_points(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _escape_xml(text: str) -> str:
    """Return `text` with markup escaped, and with U+FFFD for each character that XML forbids."""
    return escape(INVALID_XML_PATTERN.sub("\ufffd", text))


def _estimate_text_width(text: str) -> float:
    """Return a conservative (high) estimate of the width of `text` in pixels, since the viewer's font is unknown."""
    return FONT_SIZE * sum(map(_estimate_character_width, text))


def _estimate_character_width(character: str) -> float:
    """Return the approximate width of `character` in em units."""
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%":
        return 1.0
    if character in "ijlItf.,:;'|!() ":
        return 0.34
    return 0.74 if character.isupper() else 0.59
