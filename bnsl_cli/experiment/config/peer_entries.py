"""Reading the config entries that name a peer, and adapting them to a network's type of data."""

from dataclasses import replace

from bnsl_cli.experiment.config.program_entries import ProgramInterface, read_program
from bnsl_cli.experiment.config.section import ConfigSection
from bnsl_cli.experiment.external.program import ExternalProgram
from bnsl_cli.experiment.peers.catalogue import WRAPPER_DIRECTORY, DataKind, Peer
from bnsl_cli.experiment.store.manifest import NetworkInfo

PEER_PROGRAM_KEYS = (*ProgramInterface.model_fields, "install")


def read_peer_program(peer: Peer, section: ConfigSection) -> ExternalProgram:
    """Return the wrapper of `peer` as a function or command, with the PEER_PROGRAM_KEYS that `section` sets."""
    library = peer.library
    values = {"use": peer.wrapper}
    if library.is_r_package:
        assignments = " ".join(f"{name}={{{name}}}" for name in peer.parameter_names)
        command = f"Rscript {peer.wrapper} {{data}} {{states}} {{out}} {{seed}} {assignments}"
        values = {"command": command, "label": library.package}
    values["returns"] = peer.returns
    settings = {key: replace(section["use"], value=value) for key, value in values.items()}
    overrides = section.select_keys([key for key in PEER_PROGRAM_KEYS if key in section])
    program = read_program(replace(section, settings=settings) | overrides, WRAPPER_DIRECTORY)
    if version := library.find_version():
        return replace(program, package_versions={library.package: version})
    return replace(program, missing_dependency=library.describe_absence())


def choose_peer_encoding(peer: Peer, program: ExternalProgram, network: NetworkInfo) -> ExternalProgram:
    """Return `program` with binned continuous variables, if `peer` accepts the data of `network` only in that form."""
    accepted_kinds = peer.defaults_by_kind
    needs_bins = get_data_kind(network, program) not in accepted_kinds and "categorical" in accepted_kinds
    return replace(program, continuous_encoding="binned") if needs_bins else program


def get_data_kind(network: NetworkInfo, program: ExternalProgram) -> DataKind:
    """Return the kind of data that `program` receives from `network`."""
    if not network.continuous or program.continuous_encoding == "binned":
        return "categorical"
    return "continuous" if len(network.continuous) == len(network.variables) else "mixed"
