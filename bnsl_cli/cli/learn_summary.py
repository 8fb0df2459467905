"""The terminal summary of `bnsl learn`: the arcs, the diagnostics, and then the table's preprocessing."""

import textwrap

from bnsl_cli.cli.plain_text import print_line, print_table
from bnsl_cli.export.formatting import (
    describe_children,
    describe_effect,
    format_effect_size,
    format_metric_rows,
    format_percent,
)
from bnsl_cli.export.root_suggestion import suggest_roots
from bnsl_cli.export.saving import SaveResult
from bnsl_cli.hints import Hint, Message, format_message, format_option
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.tables.table import EncodedTable
from bnsl_cli.report.formatting import format_count

MAX_ARCS = 7
MAX_ARCS_WITH_DIAGNOSTICS = 4
"""The limit beside metrics, graph violations or latent variables, so that the summary fits one screen."""
MAX_LATENT_VARIABLES = 8
MAX_CHILDREN = 6
MAX_VIOLATIONS = 6
MAX_COLUMNS = 5
LINE_WIDTH = 80
SPACE_PLACEHOLDER = "\ue000"
"""A private-use character that replaces the spaces at which a line must not break."""


def print_summary(findings: LearningResult, saved: SaveResult) -> None:
    table = findings.table
    job = findings.request
    latent_count = len(findings.latent_names)
    variable_count = len(findings.column_names) - latent_count
    shape = f"{format_count(table.data.row_count, 'row')}, {format_count(variable_count, 'variable')}"
    action = "fitted your graph of" if job.has_user_graph else f"{job.algorithm.name} found"
    latent_text = f" and {format_count(latent_count, 'latent variable')}" if latent_count else ""
    _print_wrapped(
        f"{table.source}: {shape}; {action} {format_count(len(findings.arc_table), 'arc')}{latent_text}", "bold"
    )
    for latent in findings.latent_variables[:MAX_LATENT_VARIABLES]:
        _print_wrapped(f"{latent.name} is behind {describe_children(latent, MAX_CHILDREN)}")
    _print_arcs(findings)
    if job.has_user_graph:
        _print_violations(findings)
    if validation := findings.validation:
        print_line("")
        print_table(
            (f"Predicting {validation.target} in held-out rows", ">Network", ">Guess"), format_metric_rows(validation)
        )
    print_line("")
    _print_preprocessing(table, findings.column_decisions)
    for warning in saved.warnings:
        _print_wrapped(Message("Warning: ", warning), "yellow")
    print_line(f"Open {saved.files[0]}", "bold")


def _print_arcs(findings: LearningResult) -> None:
    job = findings.request
    arcs = sorted(
        findings.arc_table,
        key=lambda arc: (
            job.target not in (arc.parent_column, arc.child),
            arc.parent_column == arc.child or arc.parent in findings.latent_names,
        ),
    )
    has_diagnostics = job.target or job.has_user_graph or findings.latent_names
    printed_arcs = arcs[: MAX_ARCS_WITH_DIAGNOSTICS if has_diagnostics else MAX_ARCS]
    for arc in printed_arcs:
        effect = findings.effects[arc.parent, arc.child]
        arrow = "--" if arc.direction_from == "undetermined" else "->"
        confidence = "" if arc.confidence is None else f", {format_percent(arc.confidence)} sure"
        _print_wrapped(f"{arc.parent} {arrow} {arc.child}{confidence}: {format_effect_size(effect)}")
        _print_wrapped(describe_effect(arc.parent, arc.child, effect), "dim", "    ")
    notes = []
    if omitted_count := len(arcs) - len(printed_arcs):
        notes.append(f"There {'is' if omitted_count == 1 else 'are'} {omitted_count:,} more in arcs.csv. ")
    if any(arc.direction_from == "undetermined" for arc in printed_arcs):
        notes.append("A link shown as -- may point either way. ")
    if arcs and findings.full_result.arc_probabilities is None and not job.has_user_graph:
        notes.append(Message("Add ", Hint("bootstrap", value=200), " to estimate the confidence of each arc."))
    _print_wrapped(Message(*notes))
    _print_wrapped(suggest_roots(arcs, job.target))


def _print_violations(findings: LearningResult) -> None:
    violations = findings.objections
    punctuation = ":" if violations else "."
    print_line(f"\nThe data has {format_count(len(violations), 'objection')} to your graph{punctuation}", "bold")
    for violation in violations[:MAX_VIOLATIONS]:
        _print_wrapped(str(violation))
    if len(violations) > MAX_VIOLATIONS:
        print_line("The report lists the others.")


def _print_preprocessing(table: EncodedTable, decisions: list[ColumnDecision]) -> None:
    if missing_count := sum(column.missing for column in table.decisions):
        print_line(f"No row is dropped for the {format_count(missing_count, 'missing cell')}.")
    for note in table.notes:
        _print_wrapped(note)
    changed_columns = [
        column for column in decisions if column.action not in ("categorical", "measured") or column.merged
    ]
    changed_columns.sort(key=lambda column: column.action == "binned")
    for column in changed_columns[:MAX_COLUMNS]:
        _print_wrapped(f"'{column.name}' is {column.action}: {column.format_details()}")
    if len(changed_columns) > MAX_COLUMNS:
        print_line(f"The report lists {format_count(len(changed_columns) - MAX_COLUMNS, 'more column')} that changed.")


def _print_wrapped(message: str, style: str = "", indent: str = "") -> None:
    """Print `message` wrapped between words, but never inside a hint, so that the option can be copied."""
    text = format_message(message, lambda hint: format_option(hint).replace(" ", SPACE_PLACEHOLDER))
    lines = textwrap.wrap(
        text,
        LINE_WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for line in lines:
        print_line(line.replace(SPACE_PLACEHOLDER, " "), style)
