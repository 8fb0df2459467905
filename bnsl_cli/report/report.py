"""The content of a report, independent of the output format."""

from dataclasses import dataclass
from functools import cached_property

from bnsl_cli.experiment.results import Results
from bnsl_cli.experiment.store.report_settings import ReportSettings
from bnsl_cli.report.aggregates import aggregate_run_outputs
from bnsl_cli.report.conclusion import build_conclusion
from bnsl_cli.report.formatting import ReportTable
from bnsl_cli.report.grouped_results import ConditionResults, GroupedResults
from bnsl_cli.report.methods.section import build_methods_section
from bnsl_cli.report.notes import collect_notes
from bnsl_cli.report.overview import build_overview_tables
from bnsl_cli.report.pairwise import compare_algorithms
from bnsl_cli.report.ranking import rank_algorithms
from bnsl_cli.report.reproduction import ReproductionCheck
from bnsl_cli.report.tables import build_effects_table, build_means_table, build_p_value_table, build_wins_table


@dataclass(frozen=True)
class ConditionTables:
    """The tables of one condition. `p_values` and `effects` are None if nothing was tested."""

    condition: ConditionResults
    means: ReportTable
    p_values: ReportTable | None
    effects: ReportTable | None


class Report:
    """The tables, tests and text that describe an experiment's `results` under `settings`."""

    def __init__(self, results: Results, settings: ReportSettings) -> None:
        study = GroupedResults(results, settings)
        self.study = study
        self.title = results.manifest.name
        self.comparisons_by_condition = compare_algorithms(study)
        self.aggregates = aggregate_run_outputs(study)
        self.ranking = rank_algorithms(study)
        self.reproduction = ReproductionCheck(study, settings.published) if settings.published else None
        self.notes = collect_notes(study, self.comparisons_by_condition, self.aggregates)
        self.conclusion = build_conclusion(study, self.comparisons_by_condition)
        self.overview_tables = build_overview_tables(study, self.comparisons_by_condition)
        self.condition_tables = [
            ConditionTables(
                condition,
                build_means_table(condition, metric_comparisons),
                build_p_value_table(condition, metric_comparisons),
                build_effects_table(condition, metric_comparisons),
            )
            for condition, metric_comparisons in self.comparisons_by_condition.items()
        ]
        self.wins_table = build_wins_table(study, self.ranking) if self.ranking else None

    @cached_property
    def methods(self) -> list[str]:
        """The paragraphs of the methods section."""
        return build_methods_section(self.study, self.aggregates)
