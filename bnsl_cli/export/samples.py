"""Sampling of datasets from a network, and CSV files that preserve their states when they are read again."""

import glob
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError
from bnsl_cli.export.dataset_csv import write_dataset
from bnsl_cli.files.outputs import FileContent, FileSignature, OutputChanges, OutputSet
from bnsl_cli.hints import Hint, Message
from bnsl_cli.inference.scenario import Scenario
from bnsl_cli.inference.simulation import simulate_dataset
from bnsl_cli.networks.library import find_network, list_bundled_networks
from bnsl_cli.networks.network import Network
from bnsl_cli.networks.sampling import forward_sample
from bnsl_cli.reading.cells import RawColumn, RawRows, RawTable
from bnsl_cli.reading.settings import TableSettings, get_settings_path
from bnsl_cli.reading.tables.header import MAX_SAMPLE_ROWS, find_header
from bnsl_cli.reading.tables.table import encode_columns
from bnsl_cli.reading.text.spelling import clean_text

SETTINGS_FILE_HEADER = "# Written by bnsl sample: how bnsl learn is to read the table beside this file.\n"
LAYOUT_SETTINGS = "format: 1\nseparator: comma\nheader_row: 1\ndata_row: 2\n"


def resolve_sample_source(name: str) -> Path:
    """Return the path of the model or network `name`. A bundled network takes precedence over a directory."""
    path = Path(name).expanduser()
    return path if path.is_dir() and name.lower() not in list_bundled_networks() else find_network(name)


def draw_seeded_sample(network: Network, row_count: int, seed: int, dataset_index: int = 0) -> Dataset:
    """Return `row_count` rows sampled from `network`. Each `dataset_index` of a `seed` is an independent sample."""
    return forward_sample(network, row_count, _create_generator(row_count, seed, dataset_index))


def draw_scenario_sample(
    scenario: Scenario, row_count: int, seed: int, dataset_index: int = 0
) -> tuple[Dataset, list[str]]:
    """Return `row_count` rows sampled under `scenario`, and notes. A network without evidence is sampled forward."""
    if not scenario.ensemble.is_learned and np.isnan(scenario.values).all():
        return draw_seeded_sample(scenario.ensemble.members[0], row_count, seed, dataset_index), []
    return simulate_dataset(scenario, row_count, _create_generator(row_count, seed, dataset_index))


def _create_generator(row_count: int, seed: int, dataset_index: int) -> np.random.Generator:
    """Validate `row_count` and `seed`, and return the random generator of one dataset."""
    for name, value in (("rows", row_count), ("seed", seed)):
        if not isinstance(value, int | np.integer) or value < 0:
            raise BnslError(f"{name} must be a non-negative integer, not {value!r}.")
    if row_count < 1:
        raise BnslError(f"The number of rows must be at least 1, not {row_count}.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[dataset_index]))


def generate_sample_files(path: Path, data: Dataset) -> Iterator[tuple[str, FileContent]]:
    """Yield (file name, content) for the CSV file of `data` at `path`, and for its settings file if it needs one.

    It needs one if the default settings would misread the header, or a state such as 'NA'.
    """
    settings_file = get_settings_path(path)
    if settings_file.exists() and not settings_file.read_bytes().startswith(SETTINGS_FILE_HEADER.encode()):
        message = Message(
            f"this settings file would be applied to the new {path.name}. Move it, or choose another ", Hint("out"), "."
        )
        raise BnslError(message, settings_file)
    yield path.name, partial(write_dataset, data)
    verbatim_names = [
        name
        for column, name in enumerate(data.names)
        if name not in data.continuous_values and not _are_states_preserved(data, column)
    ]
    if verbatim_names or not _is_header_detected(path, data):
        entries = "".join(
            f"  {json.dumps(clean_text(name), ensure_ascii=False)}: verbatim\n" for name in verbatim_names
        )
        yield settings_file.name, f"{SETTINGS_FILE_HEADER}{LAYOUT_SETTINGS}columns:\n{entries or '  {}'}"


def _is_header_detected(path: Path, data: Dataset) -> bool:
    """Return whether header detection finds exactly one header row in the CSV of `data`."""
    first_rows = data.codes[:, :MAX_SAMPLE_ROWS].T.tolist()
    rows = [
        list(data.names),
        *(
            [states[code] if code < len(states) else "" for states, code in zip(data.states, row, strict=True)]
            for row in first_rows
        ),
    ]
    try:
        return find_header(RawRows(path, lambda: iter(rows)), TableSettings()).data_start == 1
    except BnslError:
        return False


def _are_states_preserved(data: Dataset, column: int) -> bool:
    """Return whether reading `column` of `data` with the default settings gives the same observed states."""
    states = data.states[column]
    codes = data.codes[column]
    raw_column = RawColumn(data.names[column], states, codes[codes < len(states)])
    if not len(raw_column.codes):
        return True
    try:
        [(decision, *_)] = encode_columns(RawTable([raw_column], separator=","), TableSettings())
    except BnslError:
        return False
    return set(decision.states) == {states[code] for code in np.flatnonzero(np.bincount(raw_column.codes))}


def resolve_sample_path(output_path: Path, default_stem: str) -> Path:
    """Return the CSV file that `output_path` names: itself, or `default_stem`.csv in it if it is a directory."""
    if output_path.is_dir() or not (output_path.suffix or output_path.exists()):
        return output_path / f"{default_stem}.csv"
    if output_path.suffix.lower() not in (".csv", ".txt", ""):
        message = Message("bnsl sample writes CSV. Give ", Hint("out"), " a name that ends in .csv, or a directory.")
        raise BnslError(message, output_path)
    return output_path


def write_samples(
    draw_dataset: Callable[[int], Dataset], path: Path, dataset_count: int | None
) -> tuple[list[Path], OutputChanges]:
    """Write one sample to `path`, or `dataset_count` independent samples to numbered files in its directory.

    `draw_dataset` takes the index of a sample. Return the paths of the tables and the changes to their directory.
    A pipe or a device has neither.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            write_dataset(draw_dataset(0), file)
        return [], OutputChanges()
    if path.is_symlink():
        path = path.resolve()
    table_paths = [path]
    if dataset_count:
        digit_count = len(str(dataset_count))
        table_paths = [path.with_stem(f"{path.stem}-{index + 1:0{digit_count}}") for index in range(dataset_count)]
    files = (
        file
        for index, table_path in enumerate(table_paths)
        for file in generate_sample_files(table_path, draw_dataset(index))
    )
    signatures = [
        FileSignature(path.name, glob.escape(get_settings_path(table_path).name), SETTINGS_FILE_HEADER.encode())
        for table_path in table_paths
    ]
    return table_paths, OutputSet(path.parent, "sample", signatures).replace_parts({path.name: files})
