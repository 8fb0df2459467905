"""Phrases that several captions and paragraphs of a report have in common."""

from collections.abc import Collection

from bnsl_cli.experiment.store.report_settings import ReportSettings
from bnsl_cli.report.grouped_results import GroupedResults, RunSeries


def describe_correction(settings: ReportSettings) -> str:
    """Return an adjective for the multiple-testing correction in `settings`."""
    return "Holm-corrected" if settings.correction == "holm" else "uncorrected"


def format_confidence_level(settings: ReportSettings) -> str:
    """Return 1 - `settings.significance` as a percentage."""
    return f"{100 * (1 - settings.significance):g}%"


def describe_marks(study: GroupedResults, best_mark: str, bold_mark: str) -> str:
    """Return the legend of the means in the tables of `study`, in a format whose marks have the given names."""
    test_names = dict.fromkeys(
        "corrected t" if condition.network.kind == "table" else "Wilcoxon" for condition in study.conditions
    )
    settings = study.settings
    has_controls = any(series.algorithm.kind == "control" for series in study.series)
    exclusion = " apart from the controls" if has_controls else ""
    return (
        f"{best_mark} marks the best mean{exclusion}. {bold_mark} marks the means not significantly different "
        f"from it (paired {' or '.join(test_names)} test, {describe_correction(settings)}, "
        f"level {settings.significance:g})."
    )


def describe_run_counts(all_series: Collection[RunSeries]) -> str:
    """Return a sentence with the numbers of capped, failed and pending runs in `all_series`."""
    capped_count = sum(series.capped_count for series in all_series)
    failed_count = sum(series.failed_count for series in all_series)
    pending_count = sum(series.pending_count for series in all_series)
    if not (capped_count or failed_count or pending_count):
        return "No run capped or failed."
    pending_clause = f", {pending_count:,} still to come" if pending_count else ""
    return f"Runs: {capped_count:,} capped, {failed_count:,} failed{pending_clause}."
