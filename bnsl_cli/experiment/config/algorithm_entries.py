"""Reading the items of a config's `algorithms` list."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.params import BootstrapParams, Params, add_bootstrap_params
from bnsl_cli.errors import suggest_choice
from bnsl_cli.experiment.config.controls import CONTROL_NAMES
from bnsl_cli.experiment.config.peer_entries import PEER_PROGRAM_KEYS, read_peer_program
from bnsl_cli.experiment.config.program_entries import EXTERNAL_PROGRAM_KEYS, read_program
from bnsl_cli.experiment.config.section import ConfigNode, ConfigSection, normalise_key, parse_entry
from bnsl_cli.experiment.config.settings import PER_NETWORK_KEYS, TOP_LEVEL_KEYS
from bnsl_cli.experiment.environment import ResourceLimits
from bnsl_cli.experiment.external.program import ExternalProgram, make_plug_in_program
from bnsl_cli.experiment.peers.catalogue import PEERS, Peer, resolve_peer_name
from bnsl_cli.registry import BUILT_IN_ALGORITHMS, find_algorithm, list_algorithm_names

COMMON_ALGORITHM_KEYS = ("use", "label", "networks", *ResourceLimits.model_fields)
RESERVED_KEYS = (*COMMON_ALGORITHM_KEYS, *EXTERNAL_PROGRAM_KEYS)
"""The keys of an entry that bnsl interprets, and does not pass to the algorithm."""


class GroupParams(Params):
    """The parameter that a built-in algorithm has in an experiment on grouped rows."""

    ignore_groups: bool = False
    """Whether the algorithm gets the rows as if they were independent."""


@dataclass(frozen=True)
class AlgorithmEntry:
    """One item of `algorithms`, before its parameter grid is expanded."""

    section: ConfigSection
    kind: str
    use: str
    algorithm: Algorithm | None = None
    """Set for a built-in algorithm or a plug-in."""
    program: ExternalProgram | None = None
    """Set for a function, a command or a plug-in."""
    peer: Peer | None = None
    """Set for a peer, whose wrapper is `program`."""

    @property
    def install_advice(self) -> str | None:
        """How to install the entry's dependencies. An entry that has this advice is skipped if one is missing."""
        if "install" in self.section:
            return self.section["install"].get_text()
        return self.peer.library.install_command if self.peer else None

    @property
    def parameter_names(self) -> Collection[str]:
        return self.algorithm.params.model_fields if self.algorithm else ()

    @property
    def label(self) -> str:
        return self.section["label"].get_text() if "label" in self.section else self.use


def read_algorithm_entry(entry: ConfigNode, config_directory: Path) -> AlgorithmEntry:
    """Return the algorithm, control, peer or external program that `entry` names, with its keys validated."""
    # Only the reserved keys are normalised here, because a function's keyword arguments must keep their spelling.
    section = _normalise_keys(parse_entry(entry, ("use", "command"), preserve_keys=True), RESERVED_KEYS)
    if "command" in section or ":" in section.require_key("use", "hc").get_text():
        program = read_program(section, config_directory)
        return AlgorithmEntry(section, program.kind, program.name, program=program)

    name = section["use"].get_text()
    normalised_name = normalise_key(name).replace("_", "-")
    if normalised_name in CONTROL_NAMES:
        section.validate_keys(COMMON_ALGORITHM_KEYS, f"a setting of the control '{normalised_name}'")
        return AlgorithmEntry(section, "control", normalised_name)

    # An installed plug-in overrides a peer of the same name.
    if (peer_name := resolve_peer_name(normalised_name)) and name not in list_algorithm_names():
        peer = PEERS[peer_name]
        section = _normalise_keys(section, peer.parameter_names)
        valid_keys = (*peer.parameter_names, *COMMON_ALGORITHM_KEYS, *PEER_PROGRAM_KEYS)
        section.validate_keys(valid_keys, f"a parameter of {peer_name}")
        program = read_peer_program(peer, section)
        return AlgorithmEntry(section, program.kind, peer_name, program=program, peer=peer)

    algorithm = _resolve_algorithm(section["use"], normalised_name if normalised_name in BUILT_IN_ALGORITHMS else name)
    optional_keys = (*BootstrapParams.model_fields, *GroupParams.model_fields)
    section = _normalise_keys(section, [*algorithm.params.model_fields, *TOP_LEVEL_KEYS, *optional_keys])
    is_built_in = algorithm.name in BUILT_IN_ALGORITHMS
    if is_built_in and "ignore_groups" in section.settings:
        params = type(algorithm.params.__name__, (GroupParams, algorithm.params), {"__module__": __name__})
        algorithm = replace(algorithm, params=params)
    if is_built_in and "bootstrap" in section and algorithm.returns != "skeleton":
        algorithm = replace(algorithm, params=add_bootstrap_params(algorithm.params))
    elif is_built_in and "threshold" in section and "threshold" not in algorithm.params.model_fields:
        raise section["threshold"].make_error(
            f"'threshold' needs arc probabilities, and {algorithm.name} gives no probabilities. Add 'bootstrap: 100'."
        )
    _validate_parameter_keys(section, algorithm)
    if not is_built_in:
        program = make_plug_in_program(name, algorithm, config_directory)
        return AlgorithmEntry(section, "plug-in", name, algorithm, program)
    for key in section.select_keys(("memory_limit", "idle_limit")).settings:
        raise section[key].make_error(
            f"'{key}' applies to functions, commands and plug-ins only. Remove it from {algorithm.name}."
        )
    return AlgorithmEntry(section, "built-in", algorithm.name, algorithm)


def _normalise_keys(section: ConfigSection, valid_keys: Collection[str]) -> ConfigSection:
    """Return `section` with those keys normalised whose normal form is in `valid_keys`."""
    settings: dict[str, ConfigNode] = {}
    for raw_key, setting in section.settings.items():
        key = normalise_key(raw_key) if normalise_key(raw_key) in valid_keys else raw_key
        if settings.setdefault(key, setting) is not setting:
            raise setting.make_error(f"'{key}' is set twice. Keep one.")
    return replace(section, settings=settings)


def _resolve_algorithm(use_node: ConfigNode, name: str) -> Algorithm:
    """Return the built-in algorithm or plug-in called `name`. Errors point to `use_node`."""
    if name.endswith(".py"):
        raise use_node.make_error(f"'{name}' has no function name. Append one, as in '{name}:learn'.")
    if re.search(r"\.(r|sh|jl|jar|exe)$", name.lower()):
        raise use_node.make_error(
            f'{name} is a program, not an algorithm. Run it as {{command: [PROGRAM, {name}, "{{data}}", "{{out}}"]}}.'
        )
    if name not in BUILT_IN_ALGORITHMS and name not in (valid_names := list_algorithm_names()):
        raise use_node.make_error(
            f"There is no algorithm '{name}'. {suggest_choice(name, [*valid_names, *CONTROL_NAMES, *PEERS])}"
        )
    with use_node.locate_errors():
        return find_algorithm(name)


def _validate_parameter_keys(section: ConfigSection, algorithm: Algorithm) -> None:
    """Raise BnslError for a key that is not a parameter of `algorithm`. A top-level key gets specific advice."""
    parameter_names = algorithm.params.model_fields
    for key in section.select_keys(TOP_LEVEL_KEYS).drop_keys((*RESERVED_KEYS, *parameter_names)).settings:
        valid_location = "at the top of the config" + (" or on a network" if key in PER_NETWORK_KEYS else "")
        advice_by_key = {"name": "Use 'label' to name an algorithm", "params": "Write each parameter beside 'use'"}
        advice = advice_by_key.get(key, f"Set it {valid_location}")
        raise section[key].make_error(f"'{key}' is not a parameter of {algorithm.name}. {advice}.")
    section.validate_keys((*parameter_names, *COMMON_ALGORITHM_KEYS), f"a parameter of {algorithm.name}")
