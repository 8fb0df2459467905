"""`bnsl report`"""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bnsl_cli.cli.plain_text import print_line
from bnsl_cli.errors import BnslError
from bnsl_cli.files.bundled import get_bundled_directory

if TYPE_CHECKING:
    from bnsl_cli.experiment.store.report_settings import ReportSettings
    from bnsl_cli.report.report import Report

EXIT_NOT_REPRODUCED = 1
MAX_LISTED_FILES = 5


class ReportFormat(StrEnum):
    markdown = "markdown"
    csv = "csv"
    html = "html"
    figures = "figures"
    latex = "latex"


FORMATS_AFTER_RUN = (ReportFormat.markdown, ReportFormat.csv, ReportFormat.html)


def report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="Directories that `bnsl run` wrote, or is writing.")
    ],
    formats: Annotated[
        list[ReportFormat] | None,
        typer.Option(
            "--format",
            metavar="NAME",
            case_sensitive=False,
            help="markdown, csv, html, figures or latex; may be repeated. Default: all but latex.",
        ),
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="The metrics to show, such as f1,cpdag_shd,sid.")
    ] = None,
    algorithms: Annotated[
        list[str] | None, typer.Option(metavar="LABELS", help="Show only these, such as hc,tabu.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Test the others against this algorithm, not the best.")
    ] = None,
    correction: Annotated[
        str | None, typer.Option(metavar="holm|none", help="The correction for many tests. Default: the config's.")
    ] = None,
    published: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV of published figures to set beside the measured ones.")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="The table of the published file to use.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 1 unless the published figures are reproduced.")
    ] = False,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Write here, not beside the results.")
    ] = None,
) -> None:
    """Print an experiment's tables and tests, and write them with figures."""
    from bnsl_cli.experiment.combining import combine_results
    from bnsl_cli.experiment.results import load_results
    from bnsl_cli.experiment.selection import select_algorithms
    from bnsl_cli.report.report import Report

    if len(directories) > 1 and not output_directory:
        raise BnslError(
            f"A report of {len(directories)} results directories requires a separate output directory. Pass --out."
        )
    output_directory = (output_directory or directories[0]).expanduser()
    results = combine_results([load_results(directory.expanduser()) for directory in directories])
    if algorithms:
        results = select_algorithms(results, algorithms)
    overrides = {"metrics": metrics and ",".join(metrics), "baseline": baseline, "correction": correction}
    settings = _override_settings(results.manifest.report, overrides, published, table)
    if check and not settings.published:
        raise BnslError(
            "--check needs published results. Pass --published FILE, or set 'published' in the config's "
            "'report' section."
        )
    experiment_report = Report(results, settings)
    requested_formats = set(formats or (*FORMATS_AFTER_RUN, ReportFormat.figures))
    if ReportFormat.latex in requested_formats:
        requested_formats.add(ReportFormat.figures)
    _write_and_print_report(
        experiment_report, output_directory, requested_formats, with_cases=True, only_published=check
    )
    if check and experiment_report.reproduction and experiment_report.reproduction.list_failures():
        raise typer.Exit(EXIT_NOT_REPRODUCED)


def report_after_run(directory: Path) -> None:
    """Write and print the report that ends `bnsl run`. It omits the figure files, which are the slowest to write."""
    from bnsl_cli.experiment.results import load_results
    from bnsl_cli.report.report import Report

    results = load_results(directory)
    experiment_report = Report(results, results.manifest.report)
    _write_and_print_report(experiment_report, directory, FORMATS_AFTER_RUN, with_cases=False, only_published=False)


def _override_settings(
    stored: "ReportSettings", overrides: dict[str, Any], published_path: Path | None, table: str | None
) -> "ReportSettings":
    """Return the `stored` settings with the options applied. An option that is None was not given."""
    from bnsl_cli.experiment.store.report_settings import PublishedResults, ReportSettings
    from bnsl_cli.files.validation import validate_values

    published = stored.published
    if published_path:
        published = (published or PublishedResults(file="")).model_copy(
            update={"file": str(published_path), "credit": None}
        )
    if table is not None:
        if published is None:
            raise BnslError("--table needs --published FILE.")
        published = published.model_copy(update={"table": table})
    # The stored copy of the published figures is used only if their file no longer exists.
    if published and (published_path or table is not None or published.stored_path.is_file()):
        published = published.read_cells(Path() if published_path else get_bundled_directory("configs").parent)
    given_overrides = {name: value for name, value in overrides.items() if value is not None}
    return validate_values(ReportSettings, {**dict(stored), **given_overrides, "published": published})


def _write_and_print_report(
    experiment_report: "Report", directory: Path, formats: Collection[str], *, with_cases: bool, only_published: bool
) -> None:
    from bnsl_cli.cli.report_text import print_report
    from bnsl_cli.report.formatting import format_list
    from bnsl_cli.report.writing import write_report

    changes = write_report(experiment_report, directory, formats)
    print_report(experiment_report, with_cases, only_published)
    print_line(f"\nWrote {format_list(_list_top_level_entries(changes.written))} in {directory}.")
    if changes.removed:
        print_line(f"Removed {format_list(changes.removed, MAX_LISTED_FILES)}, which an earlier report left.")
    for note in changes.notes:
        print_line(note, "yellow")


def _list_top_level_entries(relative_paths: list[str]) -> list[str]:
    """Return the distinct first components of `relative_paths`, with a trailing slash on directories."""
    return list(dict.fromkeys("".join(path.partition("/")[:2]) for path in relative_paths))
