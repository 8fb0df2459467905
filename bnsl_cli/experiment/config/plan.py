"""Reading and validating a config file and the files that it names, without running any algorithm."""

from dataclasses import dataclass, replace
from pathlib import Path

from bnsl_cli.core.params import ScoreParams
from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.catalogue import METRICS
from bnsl_cli.experiment.config.algorithm_entries import AlgorithmEntry, read_algorithm_entry
from bnsl_cli.experiment.config.condition_plans import ConditionPlan, ExperimentContext, plan_conditions
from bnsl_cli.experiment.config.metric_entries import CustomMetric, read_metrics
from bnsl_cli.experiment.config.network_entries import read_network_entries
from bnsl_cli.experiment.config.peer_support import drop_unsupported_peers
from bnsl_cli.experiment.config.section import ConfigNode, ConfigSection
from bnsl_cli.experiment.config.settings import TOP_LEVEL_KEYS, GeneralSettings
from bnsl_cli.experiment.config.sources import DataSource
from bnsl_cli.experiment.store.identity import get_environment_versions, get_result_versions
from bnsl_cli.experiment.store.manifest import ExperimentManifest
from bnsl_cli.experiment.store.report_settings import ReportSettings
from bnsl_cli.files.yaml_file import load_yaml

MAX_RUN_COUNT = 5_000_000


@dataclass(frozen=True, eq=False)
class ExperimentPlan:
    """A manifest, with the data sources and code that a worker needs to compute its runs."""

    manifest: ExperimentManifest
    conditions: list[ConditionPlan]
    label_locations: dict[str, str]
    """For each algorithm label, the file and line of its entry."""
    notes: list[str]
    """Messages for the user: how table columns were transformed, and which algorithms are skipped and why."""
    custom_metrics: list[CustomMetric]
    measures_memory: bool
    """Whether the config requests peak memory. It is off by default, because it is not reproducible."""


def read_plan(path: Path, seed: int | None = None) -> ExperimentPlan:
    """Return the plan of the config file at `path`. `seed`, if given, overrides the config's.

    Every file that the config names is read, but none of its functions or commands is run.
    """
    top_section = _read_top_section(path)
    general = top_section.select_keys(GeneralSettings.model_fields).parse_model(GeneralSettings)
    if seed is None:
        seed = general.seed
    directory = path.parent

    network_items = top_section.require_key("networks", "[asia]").list_entries()
    networks, network_notes = read_network_entries(network_items, directory)
    algorithm_items = top_section.require_key("algorithms", "[hc]").list_entries()
    entries = [read_algorithm_entry(item, directory) for item in algorithm_items]
    installed_entries, installation_notes = _select_installed_entries(entries)
    sections = [top_section, *(section for _, section in networks)]
    _validate_params_exist(sections, entries)

    top_metric_items = _list_metric_items(top_section)
    report_metric_items = _list_metric_items(top_section.get_subsection("report"))
    metric_names, custom_metrics = read_metrics(top_metric_items + report_metric_items, directory)
    metric_digests = [
        (item.metric.name, item.program.content_digest if item.program else None) for item in custom_metrics
    ]
    built_in_metric_names = set(metric_names) - {item.metric.name for item in custom_metrics}
    measures_memory = any("memory" in name.lower() for name in built_in_metric_names)
    if measures_memory:
        metric_digests.append(("peak_memory_mb", None))

    sources = _index_sources(networks)
    label_locations: dict[str, str] = {}
    experiment = ExperimentContext(top_section, sources, installed_entries, seed, metric_digests)
    condition_plans, peer_notes = drop_unsupported_peers(_plan_networks(networks, experiment, label_locations))
    sources = {plan.condition.network: sources[plan.condition.network] for plan in condition_plans}
    planned_labels = {method.label for plan in condition_plans for method in plan.methods}
    label_locations = {label: location for label, location in label_locations.items() if label in planned_labels}
    _validate_params_are_active(sections, condition_plans, entries)

    report = top_section.get_subsection("report").drop_keys(("metrics",)).parse_model(ReportSettings)
    # A top-level list with only custom metrics adds them to the default metrics, so it sets no selection.
    if report_metric_items:
        report = report.model_copy(update={"metrics": tuple(metric_names[len(top_metric_items) :])})
    elif len(custom_metrics) < len(top_metric_items):
        report = report.model_copy(update={"metrics": tuple(metric_names)})
    error_key = "report" if report_metric_items or not top_metric_items else "metrics"
    with top_section.get_node_for_errors(error_key).locate_errors():
        all_metrics = METRICS | {item.metric.name: item.metric for item in custom_metrics}
        report = report.resolve_settings(directory, label_locations, all_metrics)

    if len({plan.datasets.column_order for plan in condition_plans}) > 1:
        condition_plans = list(map(_record_column_order, condition_plans))
    external_versions: dict[str, str] = {}
    for method in (method for plan in condition_plans for method in plan.methods):
        if method.program:
            external_versions |= method.program.package_versions
    manifest = ExperimentManifest(
        name=general.name or path.stem,
        seed=seed,
        column_order=condition_plans[0].datasets.column_order,
        report=report,
        versions=get_result_versions() | get_environment_versions() | external_versions,
        networks={name: source.info for name, source in sources.items()},
        cases=tuple(plan.condition for plan in condition_plans),
        own_metrics=tuple(item.metric for item in custom_metrics),
    )
    table_notes = [note for source in sources.values() for note in source.info.origin.get("notes", ())]
    notes = table_notes + network_notes + installation_notes + peer_notes
    return ExperimentPlan(manifest, condition_plans, label_locations, notes, custom_metrics, measures_memory)


def _read_top_section(path: Path) -> ConfigSection:
    """Return the top-level settings of the config file at `path`, with their keys validated."""
    file = load_yaml(path)
    if not isinstance(file.values, dict):
        raise file.make_error("is not a config: it needs 'networks', 'rows' and 'algorithms'. See `bnsl init`.")
    section = ConfigNode(file.values, file, ()).parse_section()
    for key, setting in section.select_keys(ScoreParams.model_fields).settings.items():
        raise setting.make_error(
            f"'{key}' is an algorithm parameter. Set it in an algorithm's entry, or under 'params:' for all algorithms."
        )
    section.validate_keys(TOP_LEVEL_KEYS)
    return section


def _list_metric_items(section: ConfigSection) -> list[ConfigNode]:
    return section["metrics"].list_entries() if "metrics" in section else []


def _select_installed_entries(entries: list[AlgorithmEntry]) -> tuple[list[AlgorithmEntry], list[str]]:
    """Return the `entries` whose dependencies are installed, and a note on each that is skipped."""
    installed_entries = []
    notes = []
    for entry in entries:
        if not entry.program or not entry.program.missing_dependency:
            installed_entries.append(entry)
        elif instructions := entry.install_advice:
            notes.append(f"{entry.label} is left out: {entry.program.missing_dependency}. To add it: {instructions}")
        else:
            raise entry.section.node.make_error(
                f"{entry.label} cannot run: {entry.program.missing_dependency}. Install it, or correct the name."
            )
    if not installed_entries:
        raise BnslError(" ".join(["No algorithm in 'algorithms' is installed.", *notes]))
    return installed_entries, notes


def _validate_params_exist(sections: list[ConfigSection], entries: list[AlgorithmEntry]) -> None:
    """Raise BnslError for a key under `params`, in any of `sections`, that is a parameter of none of `entries`."""
    valid_keys = dict.fromkeys(name for entry in entries for name in entry.parameter_names)
    for section in sections:
        params = section.get_subsection("params")
        params.validate_keys(valid_keys, "a parameter of any built-in algorithm in this config")


def _validate_params_are_active(
    sections: list[ConfigSection], condition_plans: list[ConditionPlan], entries: list[AlgorithmEntry]
) -> None:
    """Raise BnslError for a key under `params` that is inactive in every method, unless its value is a default."""
    active_keys = {key for plan in condition_plans for method in plan.methods for key in method.params}
    fields = [item for entry in entries if entry.algorithm for item in entry.algorithm.params.model_fields.items()]
    for section in sections:
        for key, setting in section.get_subsection("params").drop_keys(active_keys).settings.items():
            if setting.get_typed_value() not in [field.default for name, field in fields if name == key]:
                raise setting.make_error(
                    f"'{key}' has no effect on any algorithm of this config, given their other parameters. Remove it."
                )


def _index_sources(networks: list[tuple[DataSource, ConfigSection]]) -> dict[str, DataSource]:
    """Return the sources of `networks` by name. Raise BnslError if two with the same name differ."""
    sources: dict[str, DataSource] = {}
    for source, section in networks:
        if sources.setdefault(source.info.name, source).content_digest != source.content_digest:
            raise section.node.make_error(
                f"Two different networks have the name '{source.info.name}'. Give one a different 'name'."
            )
    return sources


def _plan_networks(
    networks: list[tuple[DataSource, ConfigSection]], experiment: ExperimentContext, label_locations: dict[str, str]
) -> list[ConditionPlan]:
    """Return the conditions of all `networks`. Raise BnslError for a duplicate, or for more than MAX_RUN_COUNT runs."""
    plans: dict[tuple[str, int, str, str], ConditionPlan] = {}
    run_count = 0
    for source, section in networks:
        for plan in plan_conditions(source, section, experiment, label_locations):
            condition = plan.condition
            condition_id = (condition.network, condition.rows, condition.noise, plan.datasets.column_order)
            if plans.setdefault(condition_id, plan) is not plan:
                raise section.node.make_error(
                    f"{condition.network} with {condition.rows} rows is listed twice. Remove one, or give it a 'name'."
                )
            run_count += condition.datasets * len(condition.cells)
            if run_count > MAX_RUN_COUNT:
                raise experiment.top_section.settings.get("datasets", section.node).make_error(
                    f"The experiment has more than {MAX_RUN_COUNT:,} runs. Split it, or use fewer datasets. "
                    f"The count reaches {run_count:,} at {condition.network}, with datasets={condition.datasets:,}."
                )
    return list(plans.values())


def _record_column_order(plan: ConditionPlan) -> ConditionPlan:
    """Return `plan` with its column order stored in its condition, as an experiment with several orders requires."""
    return replace(plan, condition=plan.condition.model_copy(update={"column_order": plan.datasets.column_order}))
