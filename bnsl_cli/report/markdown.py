"""The rendering of a report as Markdown."""

import re

from bnsl_cli.report.captions import describe_marks
from bnsl_cli.report.formatting import BEST_MARKER, ReportCell, ReportTable, replace_unprintable_characters
from bnsl_cli.report.report import Report

# An underscore inside a word, '<' before a digit, and brackets that form no link need no escaping.
MARKUP_PATTERN = re.compile(r"[\\`*|~$&#]|<(?![\d ])|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//)|@")


def render_markdown(report: Report) -> str:
    """Return the text of report.md for `report`."""
    blocks = [f"# {_escape_text(report.title)}"]
    if conclusion := report.conclusion:
        blocks += [
            _escape_text(conclusion.sentence),
            _render_table(conclusion.table),
            _escape_text(f"{conclusion.table.title}. {conclusion.table.caption}"),
        ]
    blocks += [f"**Note.** {_escape_text(note)}" for note in report.notes]
    if reproduction := report.reproduction:
        blocks += [*_render_section(reproduction.build_table(), 2), _escape_text(reproduction.describe_result())]
    blocks.append(describe_marks(report.study, BEST_MARKER, "Bold"))
    for table in report.overview_tables:
        blocks += _render_section(table, 2)
    for tables in report.condition_tables:
        blocks += _render_section(tables.means, 2) + _render_section(tables.p_values, 3)
    blocks += _render_section(report.wins_table, 2)
    if effect_blocks := [block for tables in report.condition_tables for block in _render_section(tables.effects, 3)]:
        blocks += ["## Effect sizes", *effect_blocks]
    blocks += ["## Methods", *map(_escape_text, report.methods)]
    return "\n\n".join(blocks) + "\n"


def _render_section(table: ReportTable | None, heading_level: int) -> list[str]:
    """Return the heading, body and caption of `table` as Markdown blocks, or no blocks if it is None."""
    if table is None:
        return []
    return [f"{'#' * heading_level} {_escape_text(table.title)}", _render_table(table), _escape_text(table.caption)]


def _render_table(table: ReportTable) -> str:
    """Return `table` as a pipe table, with its key columns left-aligned and the others right-aligned."""
    header = list(map(_escape_text, table.header))
    alignments = [":--" if table.is_key_column(index) else "--:" for index in range(len(header))]
    rows = [list(map(_render_cell, row)) for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *rows))


def _render_cell(cell: ReportCell) -> str:
    text = f"**{_escape_text(cell.text)}**" if cell.bold else _escape_text(cell.text)
    return text + BEST_MARKER if cell.is_best else text


def _escape_text(text: str) -> str:
    """Return `text` escaped so that Markdown renders it literally."""
    return MARKUP_PATTERN.sub(r"\\\g<0>", replace_unprintable_characters(text))
