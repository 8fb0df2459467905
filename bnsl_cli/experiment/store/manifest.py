"""experiment.json: a self-contained description of the runs that a results directory is to contain."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.catalogue import CONTINUOUS_METRICS, METRICS, Metric
from bnsl_cli.experiment.store.report_settings import ReportSettings
from bnsl_cli.files.compression import read_file
from bnsl_cli.graph.graph import Graph

FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "experiment.json"
NO_NOISE_LABEL = "none"
ColumnOrder = Literal["shuffled", "declared", "best", "worst"]
Binning = Literal["none", "partial", "all"]
METRICS_VERSION = 2
"""In version 1, BSF gave a reversed arc no credit, continuous variables were evaluated in bins, and all datasets of a
network shared their held-out rows."""


class StoredModel(BaseModel):
    """The base class of the immutable models in experiment.json. Their field names are its keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class NetworkInfo(StoredModel):
    """The variables, true graph and origin of a network or table that datasets are sampled from."""

    name: str
    kind: Literal["network", "random", "table"]
    origin: dict[str, Any]
    """The file and its settings, or the settings of the random network."""
    variables: tuple[str, ...]
    arcs: tuple[tuple[str, str], ...] | None
    """The true graph; None for a table without a reference."""
    continuous: tuple[str, ...] = ()
    """The names of the continuous variables."""
    is_nonlinear: bool = False
    """Whether continuous variables may depend nonlinearly on their parents, as they may in any table."""

    @classmethod
    def from_graph(
        cls,
        name: str,
        kind: Any,
        origin: dict[str, Any],
        variables: tuple[str, ...],
        truth: Graph | None,
        continuous: tuple[str, ...],
        is_nonlinear: bool = False,
    ) -> "NetworkInfo":
        """Return the description with the arcs of `truth`. Raise BnslError if there are fewer than two `variables`."""
        if len(variables) < 2:
            raise BnslError(f"{name} has one variable, so there is no structure to learn.")
        arcs = None if truth is None else tuple(truth.pairs())
        return cls(
            name=name,
            kind=kind,
            origin=origin,
            variables=variables,
            arcs=arcs,
            continuous=continuous,
            is_nonlinear=is_nonlinear,
        )

    @property
    def is_resampled(self) -> bool:
        """Whether each sample has a random network of its own. `arcs` and `continuous` are then only an example."""
        return bool(self.origin.get("resample"))

    @cached_property
    def truth(self) -> Graph | None:
        return None if self.arcs is None else Graph.from_pairs(self.variables, self.arcs)

    @property
    def lagged_variables(self) -> tuple[str, ...]:
        """The variables that hold the earlier steps of a dynamic network. Any other source has none."""
        is_dynamic = self.origin.get("kind") == "dynamic"
        return tuple(name for name in self.variables if split_lagged_name(name)[1]) if is_dynamic else ()


class ExperimentCell(StoredModel):
    """One algorithm under one condition. It has a run for each of the condition's datasets."""

    key: str
    """A digest of every input of the runs. It identifies their records in the journal."""
    label: str
    family: str
    """The label before the grid was expanded."""
    varied: dict[str, Any]
    """This cell's value of each parameter that was given as a list."""
    kind: Literal["built-in", "control", "plug-in", "function", "command"]
    use: str
    params: dict[str, Any]
    """Every active parameter, defaults included."""
    undirected: bool
    cpu_limit: float | None
    memory_limit: int | None
    binning: Binning = "none"
    """Which parts of the algorithm used binned continuous variables. 'partial' means either its score or its test."""
    metrics_version: int = METRICS_VERSION


class ExperimentCondition(StoredModel):
    """An experimental condition: one network, row count, noise setting and kind of column order."""

    network: str
    rows: int
    datasets: int
    held_out_rows: int
    knowledge: dict[str, Any] | None
    cells: tuple[ExperimentCell, ...]
    design: dict[str, Any] = {}
    """Further settings of the data that differ from their defaults."""
    noise: str = NO_NOISE_LABEL
    column_order: ColumnOrder | None = None
    """None if it equals the manifest's `column_order`."""
    observed: NetworkInfo | None = None
    """If some variables are latent: the observed variables, and the ancestral graph over them."""
    sortability: dict[str, float] = {}
    """For continuous data with a true DAG: how far 'variance' and 'r2' give its order away, in the first samples."""

    @property
    def order_count(self) -> int:
        """The number of consecutive datasets that contain one sample in different column orders."""
        return self.design.get("orders", 1)

    @property
    def sample_count(self) -> int:
        """The number of distinct samples among the datasets."""
        return self.datasets // self.order_count

    @property
    def factors(self) -> tuple[str, ...]:
        """The labels that distinguish this condition from others with the same network and row count."""
        noise_labels = () if self.noise == NO_NOISE_LABEL else (self.noise,)
        order_labels = (f"{self.column_order} order",) if self.column_order else ()
        return noise_labels + order_labels

    @property
    def title(self) -> str:
        return ", ".join((self.network, f"{self.rows} rows", *self.factors))


class ExperimentManifest(StoredModel):
    """The resolved config of an experiment, with its true graphs and package versions."""

    format: int = FORMAT_VERSION
    name: str
    seed: int
    column_order: ColumnOrder
    report: ReportSettings
    versions: dict[str, str]
    networks: dict[str, NetworkInfo]
    cases: tuple[ExperimentCondition, ...]
    own_metrics: tuple[Metric, ...] = ()

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The built-in and custom metrics that apply to this experiment, by name."""
        continuous = CONTINUOUS_METRICS if any(network.continuous for network in self.networks.values()) else {}
        return METRICS | continuous | {metric.name: metric for metric in self.own_metrics}

    @property
    def labels(self) -> list[str]:
        """The algorithms' labels, in the config's order."""
        return list(dict.fromkeys(cell.label for condition in self.cases for cell in condition.cells))

    @property
    def planned_run_count(self) -> int:
        """The number of runs in the experiment."""
        return sum(condition.datasets * len(condition.cells) for condition in self.cases)

    def replace_fields(self, **changes: object) -> "ExperimentManifest":
        """Return a validated copy with `changes` applied. Unlike `model_copy`, it copies no cached property."""
        return ExperimentManifest.model_validate(
            {name: getattr(self, name) for name in ExperimentManifest.model_fields} | changes
        )

    def iterate_runs(self) -> Iterator[tuple[ExperimentCondition, int, ExperimentCell]]:
        """Yield (condition, 1-based dataset number, cell) for every planned run, in the order of runs.csv."""
        for condition in self.cases:
            for dataset_number in range(1, condition.datasets + 1):
                for cell in condition.cells:
                    yield condition, dataset_number, cell


def read_manifest(directory: Path) -> ExperimentManifest:
    """Return the manifest in `directory`. Raise BnslError if it is missing, corrupt or in a newer format."""
    path = directory / MANIFEST_FILE_NAME
    if not path.is_file():
        problem = f"holds no results (it has no {MANIFEST_FILE_NAME})" if directory.is_dir() else "is not a directory"
        raise BnslError(f"{problem}. Pass the directory that `bnsl run` wrote, such as results/alarm.", directory)
    content = read_file(path).content
    try:
        values = json.loads(content)
        if values["format"] > FORMAT_VERSION:
            raise BnslError(f"has format {values['format']}, but this bnsl reads {FORMAT_VERSION}. Upgrade bnsl.", path)
        for condition in values["cases"]:
            condition["cells"] = [{"metrics_version": 1, **cell} for cell in condition["cells"]]
        return ExperimentManifest.model_validate(values)
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError):
        raise BnslError(
            "is corrupt, or bnsl did not write it. Move the file and run the config again: "
            "the stored runs will be reused.",
            path,
        ) from None
