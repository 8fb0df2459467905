"""The colour, marker and dash pattern that identify each algorithm in all figures of a report."""

from collections import Counter
from typing import Any

from bnsl_cli.report.grouped_results import GroupedResults

# Okabe and Ito's colour-blind-safe palette, without its low-contrast yellow.
SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#808080")
# Markers and dash patterns distinguish the series that have the same colour.
SERIES_MARKERS = "osD^vP<X>*hdpH"
DASH_PATTERNS = ("-", "--", ":", "-.")
NEUTRAL_COLOUR = "#555555"

LineStyle = dict[str, Any]
"""Keyword arguments for `Line2D`."""


class Palette:
    """The styles of the algorithms of `study`. If there are several families, a family's variants share a colour."""

    def __init__(self, study: GroupedResults) -> None:
        families = {series.label: series.algorithm.family for series in study.series}
        colour_keys = families if len(set(families.values())) > 1 else {label: label for label in families}
        colour_indices: dict[str, int] = {}
        use_counts: Counter[int] = Counter()
        self._styles: dict[str, LineStyle] = {}
        self._family_labels: dict[str, list[str]] = {}
        for label, key in colour_keys.items():
            least_used_index = min(range(len(SERIES_COLOURS)), key=use_counts.__getitem__)
            colour_index = colour_indices.setdefault(key, least_used_index)
            self._styles[label] = {
                "color": SERIES_COLOURS[colour_index],
                "marker": SERIES_MARKERS[(colour_index + use_counts[colour_index]) % len(SERIES_MARKERS)],
                "linestyle": DASH_PATTERNS[use_counts[colour_index] % len(DASH_PATTERNS)],
                "label": label,
            }
            use_counts[colour_index] += 1
            self._family_labels.setdefault(families[label], []).append(label)

    def get_style(self, label: str) -> LineStyle:
        """Return the style of a line of the algorithm `label`."""
        return self._styles[label]

    def get_point_style(self, label: str) -> LineStyle:
        """Return the style of the algorithm `label` without a line."""
        return self._styles[label] | {"linestyle": ""}

    def get_family_style(self, family: str) -> LineStyle:
        """Return the style of the line through the variants of `family`. It has a marker only for a single variant."""
        first_style, *other_styles = (self._styles[label] for label in self._family_labels[family])
        if not other_styles:
            return first_style
        has_one_colour = all(style["color"] == first_style["color"] for style in other_styles)
        colour = first_style["color"] if has_one_colour else NEUTRAL_COLOUR
        return {"color": colour, "linestyle": first_style["linestyle"], "marker": ""}


def remove_marker(style: LineStyle) -> LineStyle:
    return style | {"marker": ""}
