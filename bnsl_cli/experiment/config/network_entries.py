"""Reading the items of a config's `networks` list: networks by name or file, tables, and random networks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bnsl_cli.core.params import Params
from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.config.chambers import CREDIT, fetch_chamber_table, is_chamber_name
from bnsl_cli.experiment.config.random_sources import make_random_source
from bnsl_cli.experiment.config.section import ConfigNode, ConfigSection, parse_entry
from bnsl_cli.experiment.config.settings import PER_NETWORK_KEYS
from bnsl_cli.experiment.config.sources import DataSource, NetworkSource, TableSource
from bnsl_cli.experiment.external.paths import make_missing_file_error
from bnsl_cli.experiment.store.manifest import NetworkInfo
from bnsl_cli.files.bundled import format_shareable_path
from bnsl_cli.files.compression import strip_compression_suffix
from bnsl_cli.hints import format_config_key, format_message
from bnsl_cli.networks.library import find_network, get_network_name, list_bundled_networks, read_network
from bnsl_cli.networks.random import RandomNetworkSettings
from bnsl_cli.reading.graphs.reading import read_graph
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.reading.tables.loading import TABLE_SUFFIXES, read_table

COMMON_NETWORK_KEYS = ("name", *PER_NETWORK_KEYS)
ARCS_SUFFIX = ".arcs.csv"


class _Availability(Params):
    optional: bool = False
    """Whether the entry is skipped if its data cannot be read, where the config would otherwise be refused."""


def read_network_entries(
    entries: list[ConfigNode], config_directory: Path
) -> tuple[list[tuple[DataSource, ConfigSection]], list[str]]:
    """Return each data source that `entries` name with its entry's settings, and a note on each skipped entry."""
    networks: list[tuple[DataSource, ConfigSection]] = []
    notes = []
    for entry in entries:
        section = parse_entry(entry, ("use", "random"))
        is_optional = section.select_keys(("optional",)).parse_model(_Availability).optional
        try:
            networks += list(_read_sources(section.drop_keys(("optional",)), config_directory))
        except BnslError as error:
            if not is_optional or (entry is entries[-1] and not networks):
                raise
            notes.append(f"An optional network is skipped. {format_message(error.message, format_config_key)}")
    return networks, notes


def _read_sources(section: ConfigSection, config_directory: Path) -> Iterator[tuple[DataSource, ConfigSection]]:
    if "use" not in section:
        for source in _make_random_sources(section):
            yield source, section
    elif is_chamber_name(name := section["use"].get_text()):
        with section["use"].locate_errors():
            path = fetch_chamber_table(name)
        defaults = {"name": name.rpartition("/")[2], "reference": str(path.with_suffix(ARCS_SUFFIX))}
        table_section = _assign_settings(section, {"use": str(path)}, defaults)
        yield _read_table_source(table_section, config_directory, CREDIT), table_section
    elif tables := _list_tables_with_arcs(section, config_directory):
        for path, arcs_path in tables:
            table_section = _assign_settings(section, {"use": str(path), "reference": str(arcs_path)}, {})
            yield _read_table_source(table_section, config_directory), table_section
    elif paths := _expand_glob(section, config_directory):
        for matched_path in paths:
            file_section = _assign_settings(section, {"use": matched_path}, {})
            yield _read_source(file_section, config_directory), file_section
    elif section["use"].get_text().lower() == "random":
        raise section.node.make_error("'random' needs the settings of a random network, such as {random: {nodes: 20}}.")
    else:
        yield _read_source(section, config_directory), section


def resolve_existing_file(setting: ConfigNode, config_directory: Path) -> Path:
    """Return the path in `setting`, relative to `config_directory`. Raise BnslError if it is not a file."""
    path = config_directory / Path(setting.get_text()).expanduser()
    if not path.is_file():
        raise setting.make_error(str(make_missing_file_error(path)))
    return path


def _assign_settings(section: ConfigSection, values: dict[str, str], defaults: dict[str, str]) -> ConfigSection:
    """Return `section` with `values`, and with those `defaults` that it lacks. Their errors point at its `use`."""
    assigned, fallbacks = (
        {key: replace(section["use"], value=value) for key, value in settings.items()}
        for settings in (values, defaults)
    )
    return replace(section, settings=fallbacks | section.settings | assigned)


def _list_tables_with_arcs(section: ConfigSection, config_directory: Path) -> list[tuple[Path, Path]]:
    """Return each table NAME.* with its NAME.arcs.csv, if `use` is a directory and names no bundled network."""
    name = section["use"].get_text()
    directory = (config_directory / Path(name).expanduser()).absolute()
    if name.lower() in list_bundled_networks() or not directory.is_dir():
        return []
    for key in filter(section.__contains__, ("name", "reference")):
        raise section[key].make_error(f"'{key}' does not apply to the directory '{name}'. Remove it.")
    tables = [
        (path, arcs_path)
        for path in sorted(directory.iterdir())
        if _has_table_suffix(Path(path.name.lower()))
        and (arcs_path := directory / f"{get_network_name(path)}{ARCS_SUFFIX}").is_file()
    ]
    if not tables:
        raise section["use"].make_error(f"{directory} has no table NAME.csv with its true arcs in NAME{ARCS_SUFFIX}.")
    return tables


def _expand_glob(section: ConfigSection, config_directory: Path) -> list[str]:
    """Return the files that match a `use` such as nets/*.bif, or an empty list if `use` is not a glob pattern."""
    pattern = Path(section["use"].get_text()).expanduser()
    if not set("*?[") & set(str(pattern)) or (config_directory / pattern).exists():
        return []
    if "name" in section:
        raise section["name"].make_error(
            f"'name' does not apply to the pattern '{pattern}', whose networks are named after their files. Remove it."
        )
    root = Path(pattern.anchor) if pattern.is_absolute() else config_directory
    if paths := sorted(path for path in root.glob(str(pattern.relative_to(pattern.anchor))) if path.is_file()):
        return [str(path.absolute()) for path in paths]
    raise section["use"].make_error(
        f"No file matches {config_directory / pattern}. Paths are relative to the config's directory."
    )


def _read_source(section: ConfigSection, config_directory: Path) -> DataSource:
    """Read the table or network that the section's `use` names, according to its suffix."""
    if _has_table_suffix(Path(section["use"].get_text().lower())):
        return _read_table_source(section, config_directory)
    return _read_network_source(section, config_directory)


def _has_table_suffix(path: Path) -> bool:
    """Return whether `path` names a table, which may be compressed. A .zip without another suffix counts as one."""
    uncompressed_suffix = strip_compression_suffix(path).suffix
    return uncompressed_suffix in TABLE_SUFFIXES or (path.suffix == ".zip" and not uncompressed_suffix)


def _read_network_source(section: ConfigSection, config_directory: Path) -> NetworkSource:
    """Read the bundled network or network file that the section's `use` names."""
    section.validate_keys(("use", *COMMON_NETWORK_KEYS), "a setting of a network")
    with section["use"].locate_errors():
        path = find_network(section["use"].get_text(), config_directory)
    network = read_network(path)
    origin = {"file": format_shareable_path(path)}
    continuous = tuple(network.names[variable] for variable in network.continuous_variables)
    name = _get_name(section, get_network_name(path))
    return NetworkSource(
        NetworkInfo.from_graph(name, "network", origin, network.names, network.graph, continuous), network
    )


def _make_random_sources(section: ConfigSection) -> list[DataSource]:
    """Return a random network for each grid point of the section's `random` settings."""
    section.validate_keys(("random", "resample", *COMMON_NETWORK_KEYS), "a setting of a network")
    random_section = section.require_key("random", "{nodes: 20}").parse_section()
    random_section |= section.select_keys(("resample",))
    random_section.validate_keys(RandomNetworkSettings.model_fields, "a setting of a random network")
    varied_keys = random_section.find_list_keys()
    sources: list[DataSource] = []
    for point in random_section.expand_grid(varied_keys):
        settings = point.parse_model(RandomNetworkSettings)
        if "kind" not in varied_keys:
            for key in settings.get_inactive_parameters().keys() & point.settings.keys():
                raise point[key].make_error(f"'{key}' has no effect on a {settings.kind} network. Remove it.")
        name = _get_name(section, f"random-{settings.nodes}")
        keys_in_name = [key for key in varied_keys if key != "nodes" or "name" in section]
        name += "".join(f" {key}={point[key].value}" for key in keys_in_name)
        with random_section.node.locate_errors():
            sources.append(make_random_source(name, settings))
    return sources


def _read_table_source(section: ConfigSection, config_directory: Path, credit: str = "") -> TableSource:
    """Read the table that the section's `use` names, and its `reference` graph if it has one."""
    valid_keys = ("use", "reference", *COMMON_NETWORK_KEYS, *TableSettings.model_fields)
    section.validate_keys(valid_keys, "a setting of a table")
    settings = section.select_keys(TableSettings.model_fields).parse_model(TableSettings)
    path = resolve_existing_file(section["use"], config_directory)
    with section.node.locate_errors():
        table = read_table(path, settings)
        _validate_independent_rows(table.settings, path)
    data = table.data.reorder_columns(table.names)
    transformed_columns = [
        column for column in table.decisions if column.action not in ("categorical", "measured") or column.merged
    ]
    notes = [
        *table.notes,
        *table.warnings,
        *(f"'{column.name}' is {column.action}: {column.format_details()}." for column in transformed_columns),
    ]
    origin = {
        "file": format_shareable_path(path),
        "rows": data.row_count,
        "blanks": sum(column.missing for column in table.decisions),
        "settings": settings.model_dump(mode="json", exclude_unset=True),
        "left_out": table.excluded_columns,
        "notes": [f"{path.name}: {format_message(note, format_config_key)}" for note in notes],
    }
    truth = None
    if "reference" in section:
        with section["reference"].locate_errors():
            reference = section["reference"].get_text()
            truth = read_graph(reference, data.names, config_directory)
        origin["reference"] = format_shareable_path(Path(reference)) if Path(reference).is_absolute() else reference
    if credit:
        origin["credit"] = credit
    name = _get_name(section, get_network_name(path))
    continuous = tuple(variable for variable in data.names if variable in data.continuous_values)
    return TableSource(
        NetworkInfo.from_graph(name, "table", origin, data.names, truth, continuous, bool(continuous)), data
    )


def _validate_independent_rows(settings: TableSettings, path: Path) -> None:
    """Raise BnslError if the entry or the settings file of the table at `path` relates its rows to each other."""
    is_set_by_key = {
        "time": settings.time_columns,
        "lags": settings.lags,
        "group": settings.group and not settings.is_off("group"),
        "sampling_weights": settings.sampling_weights,
    }
    for key in filter(is_set_by_key.get, is_set_by_key):
        raise BnslError(
            f"'{key}' is set for {path.name}, but an experiment subsamples a table's rows as independent and equally "
            "weighted. Remove it from the entry or the table's settings file, or use `bnsl learn`."
        )


def _get_name(section: ConfigSection, default: str) -> str:
    return section["name"].get_text() if "name" in section else default
