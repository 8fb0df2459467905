"""Writing the output files of a learned network."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.export.formatting import describe_effect
from bnsl_cli.export.network_diagram import draw_markov_blanket, draw_network, format_network_dot, write_image
from bnsl_cli.export.page import render_report
from bnsl_cli.files.outputs import FileContent, OutputSet
from bnsl_cli.files.spreadsheet import format_csv
from bnsl_cli.hints import format_message, format_option
from bnsl_cli.model.storage import MODEL_FILE, serialise_ensemble
from bnsl_cli.networks.formats.bif_writer import format_bif
from bnsl_cli.networks.formats.hugin import format_net
from bnsl_cli.networks.formats.identifiers import make_safe_identifiers, make_state_identifiers
from bnsl_cli.networks.formats.xdsl import format_xdsl
from bnsl_cli.networks.formats.xmlbif import format_xmlbif
from bnsl_cli.networks.tabulation import TablesTooLargeError, count_table_probabilities
from bnsl_cli.notices import report_step
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.version import __version__

SUMMARY_FORMAT_VERSION = 1
DEFAULT_FILE_NAMES = (
    "report.html",
    "arcs.csv",
    "pairs.csv",
    "network.svg",
    "network.dot",
    "network.bif",
    MODEL_FILE,
    "summary.json",
)
NETWORK_FORMATTERS = {"bif": format_bif, "xmlbif": format_xmlbif, "net": format_net, "xdsl": format_xdsl}
IMAGE_FORMATS = ("pdf", "png")
ARC_COLUMNS = (
    "from",
    "to",
    "confidence",
    "direction_confidence",
    "direction_from",
    "effect",
    "effect_low",
    "effect_high",
    "effect_meaning",
    "lag",
)
PAIR_COLUMNS = ("from", "to", "confidence", "forward", "backward")
MAX_VARIABLES_FOR_ALL_PAIRS = 500
MAX_DEFAULT_TABLE_CELLS = 300_000
"""A regression on a dozen parents is small, but its table would take hundreds of megabytes."""


@dataclass(frozen=True)
class SaveResult:
    """The paths of the files that `save_network` wrote, and the warnings from learning and saving."""

    files: list[Path]
    warnings: list[str]


def list_output_file_names(formats: str | Iterable[str] = ()) -> list[str]:
    """Return DEFAULT_FILE_NAMES and the file name of each of the additional `formats`.

    A string in `formats` may list several formats, separated by commas or spaces. Raise BnslError for an unknown one.
    """
    return list(dict.fromkeys((*DEFAULT_FILE_NAMES, *_parse_formats(formats))))


def _parse_formats(formats: str | Iterable[str]) -> list[str]:
    """Return the file name of each of `formats`."""
    supported_formats = (*NETWORK_FORMATTERS, *IMAGE_FORMATS)
    names = []
    for entry in [formats] if isinstance(formats, str) else formats:
        for file_format in entry.lower().replace(",", " ").split():
            if file_format not in supported_formats:
                raise BnslError(f"There is no format '{file_format}'. {suggest_choice(file_format, supported_formats)}")
            names.append(f"network.{file_format}")
    return names


def make_learn_outputs(output_directory: Path) -> OutputSet:
    """Return the set of files that `bnsl learn` manages in `output_directory`."""
    return OutputSet(output_directory, "learn")


@report_step("Writing the files")
def save_network(
    learning_result: LearningResult, output_directory: Path, formats: str | Iterable[str] = ()
) -> SaveResult:
    """Write the default files of `learning_result`, and those of the additional `formats`, to `output_directory`."""
    explicit_names = _parse_formats(formats)
    requested_names = {*DEFAULT_FILE_NAMES, *explicit_names}
    warnings = learning_result.warnings
    cell_count = max(count_table_probabilities(learning_result.models.discretised_network))
    if cell_count > MAX_DEFAULT_TABLE_CELLS and NETWORK_FORMATTERS.keys().isdisjoint(
        name.removeprefix("network.") for name in explicit_names
    ):
        requested_names.remove("network.bif")
        warnings.append(
            f"network.bif is not written, because one of its tables would have {cell_count:,} probabilities. "
            f"{MODEL_FILE} has the whole model. To write it all the same, ask for the format 'bif'."
        )
    formatters_by_name = {
        name: format_network
        for file_format, format_network in NETWORK_FORMATTERS.items()
        if (name := f"network.{file_format}") in requested_names
    }
    try:
        network_files = {
            name: format_network(learning_result.discretised_network)
            for name, format_network in formatters_by_name.items()
        }
    except TablesTooLargeError as error:
        network_files = {}
        verb = "is" if len(formatters_by_name) == 1 else "are"
        warnings.append(f"{', '.join(formatters_by_name)} {verb} not written, though the arcs are. {error}")

    files: dict[str, FileContent] = {
        "report.html": render_report(learning_result, warnings),
        "arcs.csv": format_csv(ARC_COLUMNS, build_arc_rows(learning_result)),
    }
    if learning_result.full_result.arc_probabilities is not None:
        files["pairs.csv"] = format_pairs_csv(learning_result)
    files["network.svg"] = draw_network(learning_result)
    files["network.dot"] = format_network_dot(learning_result)
    if learning_result.request.target is not None:
        files["neighbourhood.svg"] = draw_markov_blanket(learning_result, learning_result.request.target)
    for image_format in IMAGE_FORMATS:
        if (name := f"network.{image_format}") in requested_names:
            files[name] = partial(write_image, learning_result, image_format)
    files.update(network_files)
    files[MODEL_FILE] = serialise_ensemble(learning_result.ensemble)
    files["summary.json"] = json.dumps(build_summary(learning_result, warnings), indent=2, ensure_ascii=False) + "\n"
    changes = make_learn_outputs(output_directory).replace_parts({"": files.items()})
    return SaveResult([output_directory / name for name in files], warnings + changes.notes)


def build_arc_rows(learning_result: LearningResult) -> list[tuple[Any, ...]]:
    """Return the values of ARC_COLUMNS for each arc of `learning_result`, with effects to four significant digits."""
    rows = []
    for arc in learning_result.arc_table:
        effect = learning_result.effects[arc.parent, arc.child]
        effect_values = (float(f"{value:.4g}") for value in (effect.difference, *effect.interval))
        arc_values = (arc.parent_column, arc.child, arc.confidence, arc.direction_confidence, arc.direction_from)
        rows.append((*arc_values, *effect_values, describe_effect(arc.parent, arc.child, effect), arc.lag))
    return rows


def format_pairs_csv(learning_result: LearningResult) -> str:
    """Return pairs.csv: the edge and arc probabilities of each pair of variables, in descending order.

    With more than MAX_VARIABLES_FOR_ALL_PAIRS variables, pairs whose edge probability is 0 are omitted.
    """
    names = learning_result.names
    arc_probabilities = np.asarray(learning_result.full_result.arc_probabilities, float)
    edge_probabilities = arc_probabilities + arc_probabilities.T
    is_listed = (edge_probabilities > 0) | (len(names) <= MAX_VARIABLES_FOR_ALL_PAIRS)
    tails, heads = np.triu(is_listed, 1).nonzero()
    columns = np.array(
        [edge_probabilities[tails, heads].clip(0, 1), arc_probabilities[tails, heads], arc_probabilities[heads, tails]]
    )
    rows: list[tuple[Any, ...]] = [
        (names[tail], names[head], *probabilities)
        for tail, head, probabilities in zip(tails, heads, columns.T.round(4).tolist(), strict=True)
    ]
    rows.sort(key=lambda row: -row[2])
    if learning_result.table.timeline is None:
        return format_csv(PAIR_COLUMNS, rows)
    return format_csv((*PAIR_COLUMNS, "lag"), _split_pair_lags(rows, learning_result.column_names))


def _split_pair_lags(rows: list[tuple[Any, ...]], column_names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Yield the pairs of a current and a current or lagged variable, with the earlier one first and its lag last."""
    for first, second, confidence, forward, backward in rows:
        if second not in column_names:
            first, second, forward, backward = second, first, backward, forward
        column, lag = split_lagged_name(first)
        if column in column_names and second in column_names:
            yield column, second, confidence, forward, backward, lag


def build_summary(learning_result: LearningResult, warnings: list[str]) -> dict[str, Any]:
    """Return the content of summary.json for `learning_result` and its `warnings`."""
    search_result = learning_result.result
    table = learning_result.table
    request = learning_result.request
    identifiers = dict(zip(learning_result.names, make_safe_identifiers(learning_result.names, "v"), strict=True))
    columns = [
        asdict(column)
        | {
            "identifier": identifiers.get(column.name),
            "state_identifiers": make_state_identifiers(column.states),
            # JSON cannot represent infinity, which is the cut point of a bin that contains only infinite values.
            "cuts": [cut if cut < float("inf") else None for cut in column.cuts],
        }
        for column in learning_result.column_decisions
    ]
    return {
        "format": SUMMARY_FORMAT_VERSION,
        "bnsl_version": __version__,
        "data": table.source or None,
        "rows": learning_result.data.row_count,
        "variables": len(learning_result.column_names) - len(learning_result.latent_names),
        "latent_variables": list(map(asdict, learning_result.latent_variables)),
        "missing_cells": sum(column.missing for column in table.decisions),
        "arcs": len(learning_result.arc_table),
        "score": search_result.score,
        "cpu_seconds": search_result.cpu_seconds,
        "status": search_result.status,
        "algorithm": request.algorithm.name,
        "parameters": request.params.model_dump(mode="json"),
        "seed": int(request.seed),
        "cpu_limit": request.cpu_limit if request.cpu_limit != float("inf") else None,
        "bootstrap": int(request.bootstrap),
        "knowledge": request.knowledge.model_dump(mode="json"),
        "warnings": [format_message(warning, format_option) for warning in warnings],
        "notes": [format_message(note, format_option) for note in table.notes],
        "columns": columns,
        "row_structure": _describe_row_structure(learning_result),
        "details": search_result.details,
        "validation": learning_result.validation and asdict(learning_result.validation),
        "objections": list(map(asdict, learning_result.objections)),
    }


def _describe_row_structure(learning_result: LearningResult) -> dict[str, Any] | None:
    design = learning_result.data.design
    if design is None:
        return None
    timeline = learning_result.table.timeline
    arcs = learning_result.dag.pairs()
    return {
        "time": timeline and list(timeline.time_columns),
        "lags": design.lag_count,
        "calendar": {name: [child for parent, child in arcs if parent == name] for name in design.calendar if timeline},
        "groups": design.group_count or None,
        "effective_rows": None if design.weights is None else round(float(design.scaled_weights.sum()), 1),
    }
