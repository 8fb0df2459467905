"""The decisions by which report.html fits a table to a narrow screen or to an A4 page."""

from dataclasses import replace

from bnsl_cli.report.formatting import ReportTable

MAX_PRINTED_TABLE_WIDTH = 106
"""The number of characters that fit across an A4 page."""
CELL_PADDING = 1
MAX_UNBROKEN_LENGTH = 16
"""The number of characters above which report.css may break a row name or a heading within a word."""


def is_breakable(text: str) -> bool:
    """Return whether `text` has a word that is longer than MAX_UNBROKEN_LENGTH."""
    return len(_find_longest_word(text)) > MAX_UNBROKEN_LENGTH


def group_printed_columns(table: ReportTable) -> list[list[int]]:
    """Return the column indices of each part in which `table` is printed, given that names and headings wrap."""
    header = [_find_longest_word(heading)[:MAX_UNBROKEN_LENGTH] for heading in table.header]
    widths = [
        CELL_PADDING + (min(width, MAX_UNBROKEN_LENGTH) if table.is_key_column(index) else width)
        for index, width in enumerate(replace(table, header=header).measure_column_widths())
    ]
    return table.group_columns(widths, MAX_PRINTED_TABLE_WIDTH)


def _find_longest_word(text: str) -> str:
    return max(text.split(), key=len, default="")
