"""Exporting an experiment's datasets and true graphs as files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.experiment.config.condition_plans import ConditionPlan
from bnsl_cli.experiment.config.plan import ExperimentPlan
from bnsl_cli.experiment.config.time_series import restore_series
from bnsl_cli.experiment.store.manifest import ExperimentCondition
from bnsl_cli.export.samples import LAYOUT_SETTINGS, SETTINGS_FILE_HEADER, generate_sample_files
from bnsl_cli.files.outputs import FileContent, OutputChanges, OutputSet
from bnsl_cli.files.spreadsheet import format_csv
from bnsl_cli.graph.graph import Graph
from bnsl_cli.reading.settings import get_settings_path

INDEX_FILE_NAME = "datasets.csv"
INDEX_COLUMNS = ("network", "rows", "noise", "column_order", "dataset", "data", "held_out", "truth", "interventions")
MAX_DIRECTORY_NAME_LENGTH = 120


def write_experiment_datasets(plan: ExperimentPlan, output_directory: Path) -> OutputChanges:
    """Write every dataset and true graph of `plan` to `output_directory`, and return the changed files."""
    files = _generate_experiment_files(plan, output_directory)
    return OutputSet(output_directory, "sample").replace_parts({INDEX_FILE_NAME: files})


def _generate_experiment_files(plan: ExperimentPlan, output_directory: Path) -> Iterator[tuple[str, FileContent]]:
    """Yield (relative path, content): a subdirectory for each condition, then an index with the keys of runs.csv."""
    index_rows = []
    used_names: set[str] = set()
    for condition_plan in plan.conditions:
        condition = condition_plan.condition
        subdirectory = _choose_directory_name(condition, used_names)
        used_names.add(subdirectory.casefold())
        is_resampled = condition_plan.source.info.is_resampled
        truth_path = None
        column_order = condition_plan.datasets.column_order
        for dataset_number in range(1, condition.datasets + 1):
            if (is_resampled or dataset_number == 1) and (truth := condition_plan.datasets.build_truth(dataset_number)):
                suffix = _format_file_suffix(condition, dataset_number) if is_resampled else ".csv"
                truth_path = f"{subdirectory}/truth{suffix}"
                yield truth_path, _format_truth(truth, bool(condition_plan.source.info.lagged_variables))
            paths: dict[str, str] = {}
            yield from _generate_dataset_files(condition_plan, dataset_number, output_directory, subdirectory, paths)
            keys = (condition.network, condition.rows, condition.noise, column_order, dataset_number)
            index_rows.append((*keys, paths["data"], paths.get("held_out"), truth_path, paths.get("interventions")))
    yield INDEX_FILE_NAME, format_csv(INDEX_COLUMNS, index_rows)


def _format_file_suffix(condition: ExperimentCondition, dataset_number: int) -> str:
    return f"-{dataset_number:0{len(str(condition.datasets))}}.csv"


def _format_truth(truth: Graph, is_dynamic: bool) -> str:
    if not is_dynamic:
        return format_csv(("from", "to"), truth.pairs())
    lagged_arcs = ((*split_lagged_name(parent), child) for parent, child in truth.pairs())
    return format_csv(("from", "to", "lag"), ((parent, child, lag) for parent, lag, child in lagged_arcs))


def _choose_directory_name(condition: ExperimentCondition, used_names: set[str]) -> str:
    """Return a portable directory name for `condition` whose casefolded form is not in `used_names`."""
    description = " ".join((condition.network, str(condition.rows), *condition.factors))
    name = re.sub(r"[^\w.=]+", "-", description).strip(".-")[-MAX_DIRECTORY_NAME_LENGTH:]
    while name.casefold() in used_names:
        name += "-again"
    return name


def _generate_structured_files(path: Path, data: Dataset) -> Iterator[tuple[str, FileContent]]:
    """Yield the files of `generate_sample_files`, with a column and a setting for the time or the group of each row."""
    design = data.design
    if design is None:
        yield from generate_sample_files(path, data)
        return
    if design.groups is None:
        data = restore_series(data)
        key, indices, lag_setting = "time", np.arange(data.row_count), f"lags: {design.lag_count}\n"
    else:
        key, indices, lag_setting = "group", design.groups, ""
    column_name = key
    while column_name in data.names:
        column_name += "_id"
    data = replace(
        data,
        codes=np.vstack((np.zeros(data.row_count, np.uint8), data.codes)),
        names=(column_name, *data.names),
        states=(("1",), *data.states),
        continuous_values={column_name: indices + 1, **data.continuous_values},
    )
    files = dict(generate_sample_files(path, data))
    settings_name = get_settings_path(path).name
    settings = str(files.get(settings_name, SETTINGS_FILE_HEADER + LAYOUT_SETTINGS)).rstrip("\n")
    yield from (files | {settings_name: f"{settings}\n{key}: {column_name}\n{lag_setting}"}).items()


def _generate_dataset_files(
    condition_plan: ConditionPlan, dataset_number: int, output_directory: Path, subdirectory: str, paths: dict[str, str]
) -> Iterator[tuple[str, FileContent]]:
    """Yield (relative path, content) for one dataset's files, and store each path in `paths` under its index column."""

    def generate_table_files(path: str, data: Dataset) -> Iterator[tuple[str, FileContent]]:
        return (
            (f"{subdirectory}/{name}", content)
            for name, content in _generate_structured_files(output_directory / path, data)
        )

    data = condition_plan.datasets.make_training_data(dataset_number)
    suffix = _format_file_suffix(condition_plan.condition, dataset_number)
    paths["data"] = f"{subdirectory}/data{suffix}"
    yield from generate_table_files(paths["data"], data)
    if data.intervened:
        paths["interventions"] = f"{subdirectory}/interventions{suffix}"
        rows = ((name, index + 1) for name, mask in data.intervened.items() for index in mask.nonzero()[0].tolist())
        yield paths["interventions"], format_csv(("variable", "row"), rows)
    if condition_plan.condition.held_out_rows:
        paths["held_out"] = f"{subdirectory}/held-out{suffix}"
        yield from generate_table_files(paths["held_out"], condition_plan.datasets.make_held_out_data(dataset_number))
