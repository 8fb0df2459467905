"""Tables that are independent of the output format, and the formatting of values as text."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

MISSING_VALUE_TEXT = "–"
UNSET_SETTING_TEXT = "unset"
BEST_MARKER = "†"
"""The suffix of the best mean in the formats that cannot underline it."""


class ReportCell(NamedTuple):
    """One cell of a `ReportTable`."""

    text: str
    sort_key: float | None = None
    bold: bool = False
    is_best: bool = False
    """Whether the cell shows the best of the means with which it is compared."""


@dataclass(frozen=True)
class ReportTable:
    """A table of formatted cells, which can be rendered in a terminal or as Markdown, HTML or LaTeX."""

    title: str
    header: list[str]
    rows: list[list[ReportCell]]
    caption: str = ""
    key_column_count: int = 1
    """The number of leading columns that identify a row."""

    def is_key_column(self, column_index: int) -> bool:
        return column_index < self.key_column_count

    def measure_column_widths(self) -> list[int]:
        """Return the length of the longest text in each column, including its heading."""
        return [
            max([len(heading), *(len(row[column_index].text) for row in self.rows)])
            for column_index, heading in enumerate(self.header)
        ]

    def group_columns(self, column_widths: list[int], max_width: int) -> list[list[int]]:
        """Return groups of column indices whose `column_widths` sum to at most `max_width`. All have the keys."""
        key_indices = list(range(self.key_column_count))
        parts = [key_indices.copy()]
        for column_index in range(self.key_column_count, len(column_widths)):
            extended_width = sum(column_widths[index] for index in (*parts[-1], column_index))
            if parts[-1] != key_indices and extended_width > max_width:
                parts.append(key_indices.copy())
            parts[-1].append(column_index)
        return parts

    def split_columns(self, column_widths: list[int], max_width: int) -> Iterator["ReportTable"]:
        """Yield a table for each group of `group_columns`."""
        for indices in self.group_columns(column_widths, max_width):
            rows = [[row[index] for index in indices] for row in self.rows]
            yield replace(self, header=[self.header[index] for index in indices], rows=rows)


def make_number_cell(value: float, decimals: int = 0, sign: str = "") -> ReportCell:
    """Return a cell that shows `value` as `format_number` does, and sorts by it."""
    return ReportCell(format_number(value, decimals, sign), value if math.isfinite(value) else None)


def make_mean_sd_cell(mean: float, sd: float, decimals: int) -> ReportCell:
    """Return a cell that shows `mean`, followed by `sd` in parentheses if that is finite."""
    cell = make_number_cell(mean, decimals)
    return cell._replace(text=f"{cell.text} ({format_number(sd, decimals)})") if math.isfinite(sd) else cell


def replace_unprintable_characters(text: str) -> str:
    """Return `text` with spaces for line breaks and other control characters, which terminals and parsers interpret."""
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)


def format_number(value: float, decimals: int, sign: str = "") -> str:
    """Return `value` in fixed-point notation, or a dash if it is not finite. `sign` is a format-spec sign option."""
    return f"{value:{sign}z.{decimals}f}" if math.isfinite(value) else MISSING_VALUE_TEXT


def format_p_value(p_value: float) -> str:
    return "<0.0001" if p_value < 0.0001 else f"{p_value:.4f}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which is pluralised unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: list[str], max_items: int | None = None) -> str:
    """Return `items` as 'a, b and c', or as 'a, b and 7 more' if there are more than `max_items`."""
    if max_items is not None and len(items) > max_items:
        items = [*items[:max_items], f"{len(items) - max_items:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def format_setting(value: Any) -> str:
    """Return a setting's `value` in the syntax of a config file, or UNSET_SETTING_TEXT if it is None."""
    if value is None:
        return UNSET_SETTING_TEXT
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")


def format_distinct_settings(values: Iterable[Any]) -> str:
    """Return the distinct `values` of a setting as 'a or b'."""
    return " or ".join(dict.fromkeys(map(format_setting, values)))
