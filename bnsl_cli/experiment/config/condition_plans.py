"""Planning the conditions of one item of a config's `networks` list."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from bnsl_cli.core.dynamic_knowledge import expand_knowledge
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.experiment.config.algorithm_entries import AlgorithmEntry
from bnsl_cli.experiment.config.conditions import ROW_COUNT_KEYS, expand_conditions
from bnsl_cli.experiment.config.datasets import DatasetFactory
from bnsl_cli.experiment.config.methods import MethodSpec, NetworkContext, expand_methods
from bnsl_cli.experiment.config.network_entries import resolve_existing_file
from bnsl_cli.experiment.config.section import ConfigSection
from bnsl_cli.experiment.config.settings import DesignSettings
from bnsl_cli.experiment.config.sources import DataSource, TableSource
from bnsl_cli.experiment.environment import ResourceLimits
from bnsl_cli.experiment.store.identity import compute_digest, get_result_versions
from bnsl_cli.experiment.store.manifest import ExperimentCell, ExperimentCondition

MAX_NODES_FOR_DEFAULT_SID = 100


@dataclass(frozen=True, eq=False)
class ConditionPlan:
    """A condition of the manifest, with the objects that are needed to run it."""

    condition: ExperimentCondition
    datasets: DatasetFactory
    knowledge: Knowledge | None
    computes_sid: bool
    methods: list[MethodSpec]
    """One method for each of the condition's cells."""

    @property
    def source(self) -> DataSource:
        return self.datasets.source


@dataclass(frozen=True)
class ExperimentContext:
    """The parts of a config that apply to all of its networks."""

    top_section: ConfigSection
    network_names: Collection[str]
    algorithm_entries: list[AlgorithmEntry]
    seed: int
    optional_metric_digests: list[tuple[str, str | None]]
    """The name and code digest of each metric that is computed only on request. They are part of each cell's key."""


def plan_conditions(
    source: DataSource, section: ConfigSection, experiment: ExperimentContext, label_locations: dict[str, str]
) -> list[ConditionPlan]:
    """Return the conditions of `source`, whose item of `networks` has the settings `section`.

    The file and line of each method's entry is added to `label_locations`, under the method's label.
    """
    info = source.info
    top_section = experiment.top_section

    def merge_sections(defaults: ConfigSection, overrides: ConfigSection) -> ConfigSection:
        defaults = defaults.resolve_for_network(info.name, experiment.network_names)
        return defaults | overrides.resolve_for_network(info.name, experiment.network_names)

    # On a table, 'interventions' names a column and is not a design setting.
    network_design = section.drop_keys(("interventions",)) if isinstance(source, TableSource) else section
    # Any of ROW_COUNT_KEYS on the network overrides all of them at the top level.
    sets_row_count = any(key in section for key in ROW_COUNT_KEYS)
    default_design = top_section.drop_keys(ROW_COUNT_KEYS) if sets_row_count else top_section
    # A mapping under 'noise' is keyed by the kind of noise, not by network.
    design_keys = DesignSettings.model_fields.keys() - {"noise"}
    design_section = merge_sections(default_design.select_keys(design_keys), network_design.select_keys(design_keys))
    design_section |= (top_section | section).select_keys(("noise",))
    design = design_section.parse_model(DesignSettings)
    with design_section.settings.get("intervene_on", section.node).locate_errors():
        source = source.apply_design(design)

    knowledge = given_knowledge = _read_knowledge(top_section | section, source)
    if info.lagged_variables:
        knowledge = expand_knowledge(knowledge or Knowledge(), source.sample_training_data(experiment.seed, 1, 1))
    limit_keys = ResourceLimits.model_fields
    limits = merge_sections(top_section.select_keys(limit_keys), section.select_keys(limit_keys))
    params = merge_sections(top_section.get_subsection("params"), section.get_subsection("params"))
    context = NetworkContext(info, experiment.network_names, params, limits, knowledge, source.has_interventions)
    methods = _collect_methods(experiment.algorithm_entries, context, label_locations)
    if not methods:
        raise section.node.make_error(
            f"No algorithm runs on {info.name}. Remove it, or add it to an entry's 'networks'."
        )

    computes_sid = len(info.variables) <= MAX_NODES_FOR_DEFAULT_SID if design.sid is None else design.sid
    plans = []
    for datasets, fields in expand_conditions(source, design, design_section, experiment.seed):
        latent_variables = datasets.noise_injector.latent_variables
        observed_knowledge = knowledge and knowledge.drop_variables(latent_variables)
        stored_knowledge = (
            given_knowledge.drop_variables(latent_variables).model_dump(mode="json") if given_knowledge else None
        )
        condition_digest = _digest_condition(datasets, computes_sid, stored_knowledge, experiment)
        cells = tuple(_make_cell(method, condition_digest) for method in methods)
        condition = ExperimentCondition(**fields, knowledge=stored_knowledge, cells=cells)
        plans.append(ConditionPlan(condition, datasets, observed_knowledge, computes_sid, methods))
    return plans


def _read_knowledge(section: ConfigSection, source: DataSource) -> Knowledge | None:
    """Return the section's `knowledge`, given inline or as a file name, or None if it has no constraints."""
    if "knowledge" not in section:
        return None
    from bnsl_cli.reading.knowledge import read_knowledge

    setting = section["knowledge"]
    is_inline = isinstance(setting.value, dict)
    mapping_or_path = setting.value if is_inline else resolve_existing_file(setting, setting.file.path.parent)
    lagged_variables = source.info.lagged_variables
    names = [name for name in source.info.variables if name not in lagged_variables]
    with setting.locate_errors():
        knowledge = read_knowledge(mapping_or_path, names, source.info.origin.get("left_out"))
    return None if knowledge == Knowledge() else knowledge


def _collect_methods(
    entries: list[AlgorithmEntry], context: NetworkContext, label_locations: dict[str, str]
) -> list[MethodSpec]:
    """Return the methods of all `entries` on one network, and add them to `label_locations`. Labels must be unique."""
    methods: dict[str, MethodSpec] = {}
    for entry in entries:
        source_location = entry.section.node.source_location
        for method in expand_methods(entry, context):
            if methods.setdefault(method.label, method) is not method:
                raise entry.section.node.make_error(
                    f"Two algorithms have the label '{method.label}'. Remove one, or give it a 'label'."
                )
            label_locations[method.label] = source_location
    return list(methods.values())


def _digest_condition(
    datasets: DatasetFactory, computes_sid: bool, knowledge: dict[str, Any] | None, experiment: ExperimentContext
) -> str:
    """Return a digest of the inputs that all runs of one condition have in common."""
    data_identity = (
        datasets.seed,
        datasets.column_order,
        datasets.order_count,
        datasets.source.info.name,
        datasets.source.content_digest,
        datasets.row_count,
        datasets.noise_injector.levels.label,
    )
    return compute_digest(
        get_result_versions(),
        data_identity,
        datasets.held_out_row_count,
        computes_sid,
        knowledge,
        experiment.optional_metric_digests,
    )


def _make_cell(method: MethodSpec, condition_digest: str) -> ExperimentCell:
    """Return the manifest's cell for `method`. Its key is a digest of `condition_digest` and the method."""
    code_digest = method.program and method.program.content_digest
    limits = method.limits
    key = compute_digest(
        condition_digest, method.use, code_digest, method.params, method.non_default_params, limits.model_dump()
    )
    return ExperimentCell(
        key=key,
        label=method.label,
        family=method.grid_label,
        varied=method.varied_params,
        kind=method.kind,
        use=method.use,
        params=method.params,
        undirected=method.returns_skeleton,
        cpu_limit=limits.cpu_limit,
        memory_limit=limits.memory_limit,
        binning=method.binning,
    )
