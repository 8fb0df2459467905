"""The measurement and wrapping of the text in figures. All lengths are in inches."""

import re
import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from bnsl_cli.report.formatting import replace_unprintable_characters

FONT_SIZE = 9
POINTS_PER_INCH = 72
LINE_HEIGHT = 0.16
MAX_LABEL_WIDTH = 3.4
MAX_LABEL_LINES = 3
BREAK_PATTERNS = (r"(?<=[,:] )", r"(?<= )", r"(?<=[-_/=])", r"(?<=.)")
"""The positions at which a line may break, in descending order of preference."""


def measure_text_width(text: str, is_bold: bool = False) -> float:
    """Return the width of the widest line of `text` at FONT_SIZE."""
    return max(sum(_measure_character_width(character, is_bold) for character in line) for line in text.split("\n"))


def measure_text_height(text: str) -> float:
    return LINE_HEIGHT * (text.count("\n") + 1)


def wrap_text(
    text: str, max_width: float = MAX_LABEL_WIDTH, max_lines: int = MAX_LABEL_LINES, is_bold: bool = False
) -> str:
    """Return `text` as printable lines of at most `max_width`. Beyond `max_lines`, an ellipsis replaces its middle."""
    text = replace_unprintable_characters(text)
    lines = _break_lines(text, max_width, is_bold)
    kept_length = len(text) // 2
    while len(lines) > max_lines and kept_length > 1:
        kept_length = int(0.9 * kept_length)
        lines = _break_lines(f"{text[:kept_length]}…{text[-kept_length:]}", max_width, is_bold)
    return "\n".join(line.rstrip() for line in lines)


def _break_lines(text: str, max_width: float, is_bold: bool, pattern_index: int = 0) -> list[str]:
    """Return `text` split at BREAK_PATTERNS[pattern_index], and at later patterns within parts that are too wide."""
    if pattern_index == len(BREAK_PATTERNS) or measure_text_width(text.rstrip(), is_bold) <= max_width:
        return [text]
    lines: list[str] = []
    for part in filter(None, re.split(BREAK_PATTERNS[pattern_index], text)):
        if lines and measure_text_width(lines[-1] + part.rstrip(), is_bold) <= max_width:
            lines[-1] += part
        else:
            lines += _break_lines(part, max_width, is_bold, pattern_index + 1)
    return lines


@cache
def _measure_character_width(character: str, is_bold: bool) -> float:
    """Return the advance width of `character`. A wide character, which a viewer's own font supplies, is one em."""
    if unicodedata.east_asian_width(character) in "WF":
        return FONT_SIZE / POINTS_PER_INCH
    font = FontProperties(family="DejaVu Sans", size=FONT_SIZE, weight="bold" if is_bold else "normal")
    enclosed_width, enclosure_width = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] for text in (f"|{character}|", "||")
    )
    return (enclosed_width - enclosure_width) / POINTS_PER_INCH
