"""Finding a config file, and the models of its settings other than networks and algorithms."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from bnsl_cli.core.params import Params
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.experiment.config.noise import NoiseLevels
from bnsl_cli.experiment.environment import ResourceLimits
from bnsl_cli.experiment.store.manifest import ColumnOrder
from bnsl_cli.files.bundled import get_bundled_directory


def _parse_integer(value: Any) -> Any:
    """Convert a string in scientific notation to a Decimal, and reject one with thousands separators."""
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d\d?", value) and value.count(".") < 2:
        return Decimal(value)
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})+|000", value):
        raise ValueError("write numbers without a thousands separator, and lists in [brackets]")
    return value


ConfigInteger = Annotated[int, BeforeValidator(_parse_integer)]


class GeneralSettings(Params):
    """The settings that apply only to a whole experiment."""

    name: str | None = Field(None, min_length=1, max_length=200)
    """The name of the results directory. By default, the config file's stem."""
    seed: ConfigInteger = Field(0, ge=0)

    @field_validator("name")
    @classmethod
    def _validate_directory_name(cls, name: str | None) -> str | None:
        if name and (re.search(r"[/\\\x00-\x1f]", name) or not name.strip(". ")):
            raise ValueError(
                "a directory name cannot contain slashes or control characters, or consist only of dots; "
                "use --out to set a path"
            )
        return name


class DesignSettings(Params):
    """The settings that determine the datasets. They are set for the whole experiment or for one network."""

    rows: tuple[Annotated[ConfigInteger, Field(ge=1)], ...] | None = Field(None, min_length=1)
    rows_per_parameter: tuple[Annotated[float, Field(gt=0)], ...] | None = Field(None, min_length=1)
    """Row counts as multiples of the number of the network's free parameters."""
    datasets: ConfigInteger = Field(20, ge=1)
    folds: ConfigInteger | None = Field(None, ge=2)
    """For a table: the number of cross-validation folds. Each dataset holds out one."""
    noise: tuple[NoiseLevels, ...] = Field((NoiseLevels(),), min_length=1)
    column_order: tuple[ColumnOrder, ...] = Field(("shuffled",), min_length=1)
    orders: ConfigInteger = Field(1, ge=1)
    """The number of shuffled column orders in which each dataset is run."""
    held_out_rows: ConfigInteger = Field(1000, ge=0)
    sid: bool | None = None
    """Whether to compute SID. By default it is computed only on small networks, where it is fast."""
    standardise: bool = True
    """Whether a network's continuous variables get mean 0 and variance 1 in each dataset."""
    interventions: float = Field(0, ge=0, le=1)
    """The fraction of a network's rows in which one variable is intervened on."""
    intervene_on: tuple[str, ...] | None = Field(None, min_length=1)
    """The variables that are intervened on, in rotation. By default, all."""
    group_size: ConfigInteger | None = Field(None, ge=2)
    """If set, a network's rows come in groups of this many."""
    intraclass_correlation: float = Field(0.5, ge=0, lt=1)
    """The fraction of the variance of each variable's noise that is common to a group."""

    @field_validator("rows", "rows_per_parameter", "noise", "column_order", mode="before")
    @classmethod
    def _parse_list(cls, value: Any) -> Any:
        """Convert a comma-separated string or a single mapping to a list, and its strings to lower case."""
        if isinstance(value, str):
            value = re.split(r",\s+", value)
        elif isinstance(value, dict):
            value = [value]
        if not isinstance(value, list):
            return value
        return [item.lower() if isinstance(item, str) else item for item in value]

    @field_validator("rows", "rows_per_parameter", "noise", "column_order")
    @classmethod
    def _validate_uniqueness(cls, values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if values and len(set(values)) < len(values):
            raise ValueError("list each value once; 'datasets' sets the number of replicates")
        return values


PER_NETWORK_KEYS = (*DesignSettings.model_fields, *ResourceLimits.model_fields, "knowledge", "params")
TOP_LEVEL_KEYS = (*GeneralSettings.model_fields, "networks", "algorithms", *PER_NETWORK_KEYS, "metrics", "report")


def list_bundled_configs() -> dict[str, Path]:
    """Return the path of each bundled config by name, such as 'alarm' or, in a subdirectory, 'thesis/table-x'."""
    directory = get_bundled_directory("configs")
    paths = sorted(directory.rglob("*.yaml"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(directory).with_suffix("").as_posix(): path for path in paths}


def find_config(name_or_path: str | Path) -> Path:
    """Return the config file `name_or_path`, whose suffix may be omitted, or else the bundled config of that name."""
    path = Path(name_or_path).expanduser()
    for candidate in (path, Path(f"{path}.yaml"), Path(f"{path}.yml")):
        if candidate.is_file():
            return candidate
    bundled = list_bundled_configs()
    # A missing alarm.yaml is a user's file with a wrong path. Only configs/alarm.yaml means the bundled config.
    name = re.sub(r"^configs/(.*)\.yaml$", r"\1", path.as_posix()).lower()
    if name in bundled:
        return bundled[name]
    sibling_paths = [] if not path.parent.is_dir() else [str(file) for file in sorted(path.parent.glob("*.y*ml"))]
    raise BnslError(
        f"'{name_or_path}' is neither a config file nor a bundled config. "
        f"{suggest_choice(str(path), [*sibling_paths, *bundled])} `bnsl init` writes a new one."
    )
