"""The rendering of a report as one self-contained HTML page."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from bnsl_cli.export.templating import render_template
from bnsl_cli.report.captions import describe_marks, describe_run_counts
from bnsl_cli.report.figures.canvas import ReportFigure
from bnsl_cli.report.formatting import format_count
from bnsl_cli.report.html_arc_errors import build_arc_error_section
from bnsl_cli.report.html_tables import group_printed_columns, is_breakable
from bnsl_cli.report.pairwise import PairwiseComparisons
from bnsl_cli.report.report import Report
from bnsl_cli.report.tables import build_all_metrics_table, make_test_cells

MAX_EMBEDDED_TESTS = 150_000
"""The maximum number of pairwise tests in the page. The conditions beyond it are omitted from the pair table."""
GENERATED_MARKUP_PATTERN = re.compile(r'(?<=>)\n *|(?<=<g) id="\w+_\d+"')


def render_html(report: Report, figures: Sequence[ReportFigure]) -> str:
    """Return the text of report.html for `report`, with `figures` inlined as SVG."""
    study = report.study
    counts = {"case": len(study.conditions), "algorithm": len(study.labels), "run": len(study.results.finished_runs)}
    scope = ", ".join(format_count(count, noun) for noun, count in counts.items())
    comparison_lists = list(report.comparisons_by_condition.values())
    test_counts = (sum(len(comparisons.all_tests) for comparisons in items) for items in comparison_lists)
    embedded_count = sum(total <= MAX_EMBEDDED_TESTS for total in accumulate(test_counts))
    return render_template(
        Path(__file__).parent / "templates" / "report.html",
        report=report,
        conclusion=report.conclusion,
        scope=f"{scope}. {describe_run_counts(study.series)}",
        marks_legend=describe_marks(study, "An underline", "Bold"),
        charts=_group_chart_parts(figures),
        paired_tests=list(map(_serialise_tests, comparison_lists[:embedded_count])),
        arc_errors=build_arc_error_section(report),
        build_all_metrics_table=build_all_metrics_table,
        group_printed_columns=group_printed_columns,
        is_breakable=is_breakable,
        render_inline_svg=_render_inline_svg,
    )


def _group_chart_parts(figures: Sequence[ReportFigure]) -> list[list[ReportFigure]]:
    """Return `figures` in a list for each chart."""
    charts: list[list[ReportFigure]] = []
    for figure in figures:
        if figure.part_index == 0:
            charts.append([])
        charts[-1].append(figure)
    return charts


def _serialise_tests(metric_comparisons: list[PairwiseComparisons]) -> list[list[object]]:
    """Return [metric title, label, other label, cell texts, cell texts with the labels swapped] for each test."""
    return [
        [
            comparisons.metric.title,
            test.label,
            test.other_label,
            [cell.text for cell in make_test_cells(comparisons.metric, test)],
            [cell.text for cell in make_test_cells(comparisons.metric, test.swap_algorithms())],
        ]
        for comparisons in metric_comparisons
        for test in comparisons.all_tests
        if test.sample_count
    ]


def _render_inline_svg(figure: ReportFigure) -> str:
    """Return the SVG of `figure` without its XML prolog, its indentation and the IDs that matplotlib generates."""
    svg = figure.svg.decode()
    return GENERATED_MARKUP_PATTERN.sub("", svg[svg.index("<svg") :])
