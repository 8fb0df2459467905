"""Printing lines and tables. Users' text is never interpreted as markup or control codes."""

import os
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from bnsl_cli.hints import format_message, format_option
from bnsl_cli.report.formatting import replace_unprintable_characters


class _PipeSafeConsole(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output instead of exiting, so that `bnsl ... | head` still writes its files."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self.quiet = True


console = _PipeSafeConsole(highlight=False, emoji=False)
error_console = _PipeSafeConsole(stderr=True, highlight=False, emoji=False)


def print_line(line: str, style: str = "", wrap: bool = False) -> None:
    """Print to standard output. Unless `wrap` is set, the line is not broken, so that a path in it can be copied."""
    console.print(build_plain_text(line, style), soft_wrap=not wrap)


def print_stderr(line: str, style: str = "") -> None:
    """Print to standard error, without wrapping."""
    error_console.print(build_plain_text(line, style), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. A heading that starts with '>' right-aligns its column."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        table.add_column(
            build_plain_text(heading.lstrip(">")),
            justify="right" if heading.startswith(">") else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(build_plain_text, row))
    console.print(table)


def print_definitions(definitions: Mapping[str, str], term_width: int) -> None:
    """Print indented terms with their definitions. Terms are padded to `term_width`, which aligns several lists."""
    table = Table.grid(padding=(0, 2))
    for term, definition in definitions.items():
        table.add_row(build_plain_text(f"  {term:{term_width}}"), build_plain_text(definition))
    table.columns[0].no_wrap = True
    console.print(table)


def build_plain_text(message: str, style: str = "") -> Text:
    """Return `message` with its hints formatted as options and its control characters escaped."""
    lines = format_message(message, format_option).split("\n")
    return Text("\n".join(map(replace_unprintable_characters, lines)), style)
