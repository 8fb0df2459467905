"""`bnsl compare`"""

from pathlib import Path
from typing import Annotated

import typer

from bnsl_cli.cli.plain_text import print_line, print_stderr, print_table

JSON_FORMAT_VERSION = 1
MAX_LISTED_ARCS = 20
SOURCE_HELP = (
    "a bundled network, a network file, a directory from bnsl learn, a from,to CSV, an adjacency matrix, "
    "a bnlearn model string, or a Tetrad, DOT or dagitty file."
)


def compare(
    learned: Annotated[str, typer.Argument(help=f"The graph to evaluate: {SOURCE_HELP}")],
    true: Annotated[str, typer.Argument(help="The reference graph, in any of the same forms.")],
    output_path: Annotated[
        Path, typer.Option("--out", "-o", metavar="PATH", help="The SVG file for the diagram, or a directory.")
    ] = Path("differences.svg"),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Compare a learned graph with the true graph, and draw the differences."""
    import json

    from bnsl_cli.data.lags import split_lagged_name
    from bnsl_cli.evaluation.metrics import graph_metrics
    from bnsl_cli.export.differences import classify_differences, write_differences
    from bnsl_cli.reading.graphs.reading import read_graph_pair

    learned_graph, true_graph = read_graph_pair(learned, true)
    metrics = graph_metrics(
        learned_graph, true_graph, lagged=[name for name in true_graph.names if split_lagged_name(name)[1]]
    )
    arcs_by_category = classify_differences(learned_graph, true_graph)
    picture_path, changes = write_differences(learned_graph, true_graph, output_path.expanduser())
    for note in changes.notes:
        print_stderr(note, "yellow")
    if as_json:
        typer.echo(json.dumps({"format": JSON_FORMAT_VERSION, "metrics": metrics, "arcs": arcs_by_category}, indent=2))
        return
    print_line(f"{learned} against {true}: {len(true_graph.names):,} variables", "bold")
    _print_metrics(metrics)
    _print_arcs(arcs_by_category)
    print_line(f"\nOpen {picture_path}", "bold")


def _print_metrics(values: dict[str, float | None]) -> None:
    from bnsl_cli.evaluation.catalogue import METRICS

    rows = [
        (METRICS[name].title, _format_metric(value, METRICS[name].decimals), METRICS[name].definition)
        for name, value in values.items()
    ]
    print_table(("Metric", ">Value", "Meaning"), rows)


def _print_arcs(arcs_by_category: dict[str, list[tuple[str, str]]]) -> None:
    print_line(f"\n{len(arcs_by_category['correct']):,} correct")
    for category, arcs in arcs_by_category.items():
        if arcs and category != "correct":
            listed_arcs = ", ".join(f"{parent} -> {child}" for parent, child in arcs[:MAX_LISTED_ARCS])
            print_line(f"{len(arcs):,} {category}: {listed_arcs}{', ...' if len(arcs) > MAX_LISTED_ARCS else ''}")


def _format_metric(value: float | None, decimals: int) -> str:
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{decimals}f}"
