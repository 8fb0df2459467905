"""Expanding an item of a config's `algorithms` list into methods: one for each point of its parameter grid."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.experiment.config.algorithm_entries import COMMON_ALGORITHM_KEYS, AlgorithmEntry
from bnsl_cli.experiment.config.continuous_defaults import choose_continuous_defaults, get_binning
from bnsl_cli.experiment.config.controls import CONTROLS_REQUIRING_TRUTH
from bnsl_cli.experiment.config.peer_entries import choose_peer_encoding, get_data_kind
from bnsl_cli.experiment.config.program_entries import EXTERNAL_PROGRAM_KEYS, validate_placeholders
from bnsl_cli.experiment.config.section import ConfigNode, ConfigSection
from bnsl_cli.experiment.environment import ResourceLimits
from bnsl_cli.experiment.external.program import ExternalProgram
from bnsl_cli.experiment.peers.catalogue import Peer
from bnsl_cli.experiment.store.manifest import Binning, NetworkInfo


@dataclass(frozen=True)
class MethodSpec:
    """An algorithm with one value for each parameter."""

    label: str
    grid_label: str
    """The label before the grid was expanded."""
    varied_params: dict[str, Any]
    """This method's value of each parameter that was given as a list."""
    kind: Any
    use: str
    arguments: dict[str, Any]
    """The keyword arguments that the algorithm is called with."""
    params: dict[str, Any]
    """Every active parameter, defaults included."""
    non_default_params: dict[str, Any]
    """The parameters that the seed is derived from, so that a parameter added in a later version changes no seed."""
    returns_skeleton: bool
    limits: ResourceLimits
    program: ExternalProgram | None
    """The function, command or plug-in, which runs in a separate process."""
    binning: Binning
    peer: Peer | None = None


@dataclass(frozen=True)
class NetworkContext:
    """The settings that an algorithm entry inherits from the network that it runs on."""

    network: NetworkInfo
    network_names: Collection[str]
    """The names of all networks in the config."""
    params: ConfigSection
    limits: ConfigSection
    knowledge: Knowledge | None
    has_interventions: bool

    def resolve_section(self, section: ConfigSection) -> ConfigSection:
        """Return `section` with this network's value in place of each {network: value} mapping."""
        return section.resolve_for_network(self.network.name, self.network_names)


class _ResolvedParameters(NamedTuple):
    """The resolved parameters of one grid point. `MethodSpec` documents the fields."""

    arguments: dict[str, Any]
    params: dict[str, Any]
    non_default_params: dict[str, Any]


def expand_methods(entry: AlgorithmEntry, context: NetworkContext) -> Iterator[MethodSpec]:
    """Yield a method for each distinct grid point of `entry`, or none if the entry excludes the context's network."""
    if not _includes_network(entry, context):
        return
    section = entry.section
    if entry.peer and entry.program and "measurements" not in section:
        entry = replace(entry, program=choose_peer_encoding(entry.peer, entry.program, context.network))
    with section.node.locate_errors():
        _validate_compatibility(entry, context)
    entry_limits = context.resolve_section(section.select_keys(ResourceLimits.model_fields))
    limits = (context.limits | entry_limits).parse_model(ResourceLimits)
    if not entry.program:
        limits = ResourceLimits(cpu_limit=limits.cpu_limit)
    if entry.algorithm:
        entry_params = context.resolve_section(section.select_keys(entry.parameter_names))
        settings = context.params.select_keys(entry.parameter_names) | entry_params
        axes = [key for key in settings.find_list_keys() if not _is_list_value(entry.algorithm, key, settings[key])]
    else:
        settings = section.drop_keys((*COMMON_ALGORITHM_KEYS, *EXTERNAL_PROGRAM_KEYS))
        axes = settings.find_list_keys()
    # [[1, 2]] passes the list [1, 2] to a function, and does not vary the parameter.
    varied_keys = [key for key in axes if [type(item) for item in settings[key].value] != [list]]
    implementation = entry.algorithm or entry.program
    for point in _list_distinct_points(entry, settings, axes):
        arguments, params, non_default_params = _resolve_parameters(entry, point, context.network)
        label, grid_label = _format_labels(entry, point, params, varied_keys)
        yield MethodSpec(
            label=label,
            grid_label=grid_label,
            varied_params={key: params[key] for key in varied_keys if key in params},
            kind=entry.kind,
            use=entry.use,
            arguments=arguments,
            params=params,
            non_default_params=non_default_params,
            returns_skeleton=bool(implementation and implementation.returns == "skeleton"),
            limits=limits,
            program=entry.program,
            binning=_get_entry_binning(entry, arguments) if context.network.continuous else "none",
            peer=entry.peer,
        )


def _includes_network(entry: AlgorithmEntry, context: NetworkContext) -> bool:
    """Return whether the entry's `networks` key is absent or lists the context's network."""
    if "networks" not in entry.section:
        return True
    items = entry.section["networks"].list_entries()
    return context.network.name in [item.resolve_network_name(item.get_text(), context.network_names) for item in items]


def _validate_compatibility(entry: AlgorithmEntry, context: NetworkContext) -> None:
    """Raise BnslError if `entry` does not support the context's network, interventions or knowledge."""
    network = context.network
    if entry.algorithm:
        try:
            entry.algorithm.check_variable_count(len(network.variables))
        except BnslError as error:
            raise BnslError(f"{error} Exclude {network.name} with 'networks: [...]' in its entry.") from None
    if entry.use in CONTROLS_REQUIRING_TRUTH and network.arcs is None:
        raise BnslError(f"The control '{entry.use}' needs a true graph. Give {network.name} a 'reference'.")
    if entry.algorithm and context.has_interventions:
        entry.algorithm.check_interventions()
    if entry.algorithm and network.lagged_variables and "forbidden" not in entry.algorithm.honours:
        raise BnslError(
            f"{entry.use} cannot keep lagged variables as roots, which the dynamic network {network.name} needs. "
            "Exclude it with 'networks: [...]' in its entry."
        )
    if entry.algorithm and context.knowledge:
        entry.algorithm.check_knowledge(context.knowledge)
    if entry.program and entry.kind == "command" and not entry.peer:
        settings = entry.section.drop_keys(COMMON_ALGORITHM_KEYS)
        validate_placeholders(entry.program, settings, context.knowledge is not None, context.has_interventions)


def _is_list_value(algorithm: Algorithm, key: str, setting: ConfigNode) -> bool:
    """Return whether the list in `setting` is one value of the parameter `key`, such as an order, and not a grid."""
    annotation: Any = algorithm.params.model_fields[key].annotation
    adapter = TypeAdapter(annotation)

    def is_valid_value(value: Any) -> bool:
        try:
            adapter.validate_python(value)
        except ValidationError:
            return False
        return True

    return is_valid_value(setting.value) and not all(map(is_valid_value, setting.value))


def _list_distinct_points(entry: AlgorithmEntry, settings: ConfigSection, axes: list[str]) -> list[ConfigSection]:
    """Return the grid points over `axes`, without their inactive parameters and without duplicates.

    Raise BnslError if `entry` varies or changes a parameter that is inactive at every point.
    """
    algorithm = entry.algorithm
    if not algorithm:
        return list(settings.expand_grid(axes))
    points: dict[str, ConfigSection] = {}
    always_inactive_keys = set(entry.section.select_keys(entry.parameter_names).settings)
    for point in settings.expand_grid(axes):
        model = point.parse_model(algorithm.params)
        inactive_parameters = model.get_inactive_parameters()
        always_inactive_keys &= inactive_parameters.keys()
        active_settings = point.drop_keys(inactive_parameters)
        points.setdefault(active_settings.parse_model(algorithm.params).model_dump_json(), active_settings)
    for key in sorted(always_inactive_keys):
        if key in axes or getattr(model, key) != algorithm.params.model_fields[key].default:
            raise entry.section[key].make_error(algorithm.describe_inactive_parameter(key, model))
    return list(points.values())


def _resolve_parameters(entry: AlgorithmEntry, point: ConfigSection, network: NetworkInfo) -> _ResolvedParameters:
    """Return the parameters at the grid `point`, with the defaults that depend on `network`."""
    raw_values = {key: setting.value for key, setting in point.settings.items()}
    if not entry.algorithm:
        typed_values = {key: setting.get_typed_value() for key, setting in point.settings.items()}
        # A command receives each value verbatim: 1.10 stays 1.10.
        arguments = raw_values if entry.kind == "command" else typed_values
        if entry.peer and entry.program:
            defaults = entry.peer.get_defaults(get_data_kind(network, entry.program))
            return _ResolvedParameters(defaults | arguments, defaults | typed_values, arguments)
        return _ResolvedParameters(arguments, typed_values, arguments)

    model = point.parse_model(entry.algorithm.params)
    arguments = {key: value for key, value in raw_values.items() if key in model.model_fields_set}
    if continuous_defaults := choose_continuous_defaults(model, arguments, network):
        arguments |= continuous_defaults
        model = entry.algorithm.params.model_validate(arguments)
    # Default columns are chosen here, because they would otherwise depend on each dataset's column order.
    default_columns = model.choose_default_columns(network.variables)
    params = model.model_dump(mode="json", exclude=set(model.get_inactive_parameters())) | default_columns
    non_default_params = model.model_dump(mode="json", exclude_defaults=True)
    return _ResolvedParameters(arguments | default_columns, params, non_default_params)


def _get_entry_binning(entry: AlgorithmEntry, arguments: dict[str, Any]) -> Binning:
    """Return which parts of the entry's algorithm use binned continuous variables when it gets `arguments`."""
    if entry.algorithm:
        return get_binning(entry.algorithm.params.model_validate(arguments))
    return "all" if entry.program and entry.program.continuous_encoding == "binned" else "none"


def _format_labels(
    entry: AlgorithmEntry, point: ConfigSection, params: dict[str, Any], varied_keys: list[str]
) -> tuple[str, str]:
    """Return the label of the grid `point` and that of the whole grid.

    Each {key} in the entry's label is replaced by its value, and the other `varied_keys` are appended as key=value.
    """

    def format_value(key: str) -> str:
        if key not in params and key in entry.parameter_names:
            return "none"
        if key not in params:
            message = f"The label's {{{key}}} is not a parameter. {suggest_choice(key, params)}"
            raise entry.section["label"].make_error(message)
        value = point[key].value if key in point else params[key]
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    template = entry.label
    label = re.sub(r"\{(\w+)\}", lambda match: format_value(match[1]), template)
    appended_keys = [key for key in varied_keys if key in params and f"{{{key}}}" not in template]
    label += "".join(f" {key}={format_value(key)}" for key in appended_keys)
    grid_label = re.sub(r"\{(\w+)\}", r"\1", template) if varied_keys else label
    return label, grid_label
