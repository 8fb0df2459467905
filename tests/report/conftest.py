import csv
import sys
from functools import partial
from itertools import product

import pytest

from bnsl_cli.cli.app import main
from bnsl_cli.cli.plain_text import console
from bnsl_cli.experiment.store.journal import JOURNAL_FILE_NAME, encode_record
from bnsl_cli.experiment.store.manifest import (
    MANIFEST_FILE_NAME,
    NO_NOISE_LABEL,
    ExperimentCell,
    ExperimentCondition,
    ExperimentManifest,
    NetworkInfo,
)
from bnsl_cli.experiment.store.report_settings import ReportSettings

TRUE_ARCS = (("A", "B"), ("B", "C"), ("C", "D"))


@pytest.fixture
def make_results(tmp_path):
    """Return `write_results` for the test's own directory."""
    return partial(write_results, tmp_path)


def write_results(
    tmp_path,
    runs,
    network="net",
    rows=(100,),
    cells=None,
    variables="ABCD",
    truth=TRUE_ARCS,
    noises=(NO_NOISE_LABEL,),
    **settings,
):
    """Write a results directory in `tmp_path` from {label: a run for each dataset}, and return it.

    A run is its F1 score, or "failed", or None if it is pending, or a dict of its record's fields.
    """
    directory = tmp_path / "results"
    directory.mkdir(exist_ok=True)
    dataset_count = len(next(iter(runs.values())))
    conditions = []
    records = []
    for noise, row_count in product(noises, rows):
        condition_cells = [
            make_cell(f"{label}/{row_count}/{noise}", label, (cells or {}).get(label, {})) for label in runs
        ]
        conditions.append(
            ExperimentCondition(
                network=network,
                rows=row_count,
                noise=noise,
                datasets=dataset_count,
                held_out_rows=0,
                knowledge=None,
                cells=condition_cells,
            )
        )
        for cell in condition_cells:
            for dataset, run in enumerate(runs[cell.label], 1):
                if run is not None:
                    records.append(encode_record(cell.key, dataset, **make_record(run)))
    info = NetworkInfo(name=network, kind="network", origin={}, variables=tuple(variables), arcs=truth)
    manifest = ExperimentManifest(
        name=network,
        seed=17,
        column_order="shuffled",
        report=ReportSettings(**settings).resolve_settings(tmp_path, list(runs)),
        versions={"numpy": "9.8.7"},
        networks={network: info},
        cases=conditions,
    )
    (directory / MANIFEST_FILE_NAME).write_text(manifest.model_dump_json(), "utf-8")
    (directory / JOURNAL_FILE_NAME).write_bytes(b"".join(records))
    return directory


def make_cell(key, label, fields):
    defaults = {"family": label, "varied": {}, "kind": "built-in", "use": label, "params": {}, "undirected": False}
    return ExperimentCell(key=key, label=label, cpu_limit=None, memory_limit=None, **defaults | fields)


def make_record(run):
    """Return the fields of the journal record for `run`, with metrics derived from its F1 score."""
    if run == "failed":
        return {"status": "failed", "reason": "it crashed", "metrics": {}}
    fields = dict(run) if isinstance(run, dict) else {"f1": run}
    f1 = fields.pop("f1", 0.5)
    metrics = {"f1": f1, "sensitivity": f1, "specificity": 0.99, "dag_shd": 10 * (1 - f1)}
    metrics |= {"score": -13000 + 1000 * f1, "cpu_seconds": 0.0123}
    return {"status": "ok", "arcs": [], "metrics": metrics} | fields


@pytest.fixture
def run_bnsl(monkeypatch, capsys):
    """Return a function that runs the command, and returns its exit status and its stdout followed by its stderr."""

    def run_command(*arguments, width=200):
        monkeypatch.setattr(sys, "argv", ["bnsl", *map(str, arguments)])
        monkeypatch.setattr(console, "_width", width)
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, "".join(capsys.readouterr())

    return run_command


@pytest.fixture
def read_csv():
    """Return a function that reads the rows of a CSV file whose columns equal the keyword arguments."""

    def read_rows(path, **filters):
        rows = csv.DictReader(path.read_text("utf-8").splitlines())
        return [row for row in rows if filters.items() <= row.items()]

    return read_rows
