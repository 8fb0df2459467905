"""Printing an experiment's report in the terminal."""

from collections.abc import Iterator
from dataclasses import replace

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from bnsl_cli.cli.plain_text import console, print_line
from bnsl_cli.report.captions import describe_marks
from bnsl_cli.report.formatting import BEST_MARKER, ReportCell, ReportTable, replace_unprintable_characters
from bnsl_cli.report.report import Report

BOLD = Style(bold=True)
DIM = Style(dim=True)
BOLD_MARKER = "*"
"""The suffix of each bold value but the best, for terminals and logs that show no bold."""


def print_report(report: Report, with_cases: bool, only_published: bool) -> None:
    """Print the tables, with the conclusion last.

    `with_cases` adds the tables of each experimental condition. `only_published` keeps only the notes and the
    comparison with published figures.
    """
    if with_cases and not only_published:
        for tables in report.condition_tables:
            _print_grid(tables.means)
            baseline_effects = tables.effects if report.study.settings.baseline else None
            for grid in filter(None, (tables.p_values, baseline_effects)):
                _print_grid(grid)
        if any(any(_find_marked_columns(tables.means)) for tables in report.condition_tables):
            print_line(f"\n{describe_marks(report.study, BEST_MARKER, BOLD_MARKER)}", wrap=True)
    if report.conclusion and not only_published:
        _print_grid(report.conclusion.table)
        print_line(report.conclusion.sentence, "bold", wrap=True)
    if report.reproduction:
        _print_grid(report.reproduction.build_table())
    for note in report.notes:
        print_line(f"Note: {note}", "yellow", wrap=True)
    if report.reproduction:
        style = "bold red" if report.reproduction.list_failures() else "bold green"
        print_line(report.reproduction.describe_result(), style, wrap=True)


def _print_grid(grid: ReportTable) -> None:
    """Print `grid`, split by columns if it is wider than the terminal.

    rich's tables are not used, since they shrink the columns that do not fit and take a millisecond per row.
    """
    gap = next((gap for gap in (3, 2) if _measure_total_width(grid, gap) <= console.width), 1)
    if _measure_total_width(grid, gap) > console.width:
        grid = _strip_leading_zeros(grid)
    print_line(f"\n{grid.title}", "bold cyan", wrap=True)
    padded_widths = [width + gap for width in _measure_column_widths(grid)]
    for part_index, part in enumerate(grid.split_columns(padded_widths, console.width + gap)):
        separator = [Segment.line()] if part_index else []
        console.print(Segments([*separator, *_render_grid(part, gap)]), crop=False, end="")
    print_line(grid.caption, "dim", wrap=True)


def _strip_leading_zeros(grid: ReportTable) -> ReportTable:
    """Return `grid` with parenthesised values such as (0.12) shortened to (.12), except in its key columns."""
    rows = []
    for row in grid.rows:
        value_cells = [cell._replace(text=cell.text.replace(" (0.", " (.")) for cell in row[grid.key_column_count :]]
        rows.append([*row[: grid.key_column_count], *value_cells])
    return replace(grid, rows=rows)


def _render_grid(grid: ReportTable, gap: int) -> Iterator[Segment]:
    """Yield the header, a rule and the rows, with `gap` spaces between columns."""
    widths = _measure_column_widths(grid)
    has_marker = _find_marked_columns(grid)
    header = [ReportCell(heading) for heading in grid.header]
    for row in (header, *grid.rows):
        for column_index, cell in enumerate(row):
            text = replace_unprintable_characters(cell.text)
            if cell.is_best:
                text += BEST_MARKER
            elif cell.bold:
                text += BOLD_MARKER
            elif has_marker[column_index] and row is not header:
                text += " "
            padding = " " * (widths[column_index] - cell_len(text))
            text = text + padding if column_index < grid.key_column_count else padding + text
            indent = " " * gap if column_index else ""
            yield Segment(indent + text, BOLD if cell.bold else None)
        yield Segment.line()
        if row is header:
            yield Segment("-" * _measure_total_width(grid, gap), DIM)
            yield Segment.line()


def _find_marked_columns(grid: ReportTable) -> list[bool]:
    """Return whether each column has a bold or best cell, and so needs extra width for a marker."""
    return [any(row[index].bold or row[index].is_best for row in grid.rows) for index in range(len(grid.header))]


def _measure_column_widths(grid: ReportTable) -> list[int]:
    return [
        max(
            cell_len(heading),
            *(cell_len(replace_unprintable_characters(row[column_index].text)) + has_marker for row in grid.rows),
        )
        for column_index, (heading, has_marker) in enumerate(zip(grid.header, _find_marked_columns(grid), strict=True))
    ]


def _measure_total_width(grid: ReportTable, gap: int) -> int:
    return sum(_measure_column_widths(grid)) + gap * (len(grid.header) - 1)
