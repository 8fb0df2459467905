"""The settings for reading a table, at table level and at column level."""

import codecs
import csv
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bnsl_cli.core.params import Params
from bnsl_cli.data.dataset import MAX_STATES
from bnsl_cli.files.validation import validate_values
from bnsl_cli.hints import Hint
from bnsl_cli.reading.text.numbers import is_number
from bnsl_cli.reading.text.spelling import clean_text

Binning = Literal["quantile", "width"]
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|", "tilde": "~"}
TIME_ROLE = "the time of each row"
GROUP_ROLE = "the group of each row"
COLUMN_SHORTHAND_HELP = (
    "categorical, measured, verbatim, ignore, merge-case, keep-case, keep-codes, missing:77,88, order:low,mid,high, "
    "or bins such as quantile:4, width:5 or cuts:18.5,25,30"
)


def _parse_text_list(value: Any) -> Any:
    """Return `value` as a list of strings. A string is parsed as one CSV row, with '|' as separator if it has one."""
    if isinstance(value, str | int | float):
        delimiter = "|" if "|" in str(value) else ","
        value = next(csv.reader([clean_text(str(value))], delimiter=delimiter, skipinitialspace=True))
    if isinstance(value, list | tuple | set):
        return ["" if item is None else str(item).strip() for item in value]
    return value


TextList = Annotated[tuple[str, ...], BeforeValidator(_parse_text_list)]


class ColumnSettings(Params):
    """The user's settings for one column, which override type inference."""

    type: Literal["auto", "categorical", "verbatim", "measured", "binned", "ignore"] = "auto"
    """'verbatim' makes a state of every cell that is not empty, just as it is written."""
    case: Literal["auto", "merge", "keep"] = "auto"
    """Whether values that differ only in letter case are one state."""
    binning: Binning | None = None
    bins: int | None = Field(default=None, ge=2, le=MAX_STATES)
    cuts: tuple[float, ...] | None = Field(default=None, min_length=1, max_length=MAX_STATES - 1)
    """Each cut point is the minimum of the bin above it."""
    order: TextList | None = None
    """The states from lowest to highest."""
    missing: TextList = ()
    """Additional texts that mark a missing value in this column."""
    keep_codes: bool = False
    """Whether numbers such as 99 and -9 are always values, and never missing-value sentinels."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """Return the fields for a shorthand string, or for a list of cut points or of ordered states."""
        if isinstance(value, list | tuple):
            return {"cuts" if all(is_number(str(item)) for item in value) else "order": value}
        return parse_column_shorthand(str(value)) if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _check_consistency(self) -> "ColumnSettings":
        """Raise ValueError if `type`, `binning`, `bins`, `cuts` and `order` contradict each other."""
        if self.cuts and (self.bins or self.binning):
            raise ValueError("specify either cuts, or binning and bins, but not both")
        if self.cuts and list(self.cuts) != sorted(set(self.cuts)):
            raise ValueError("the cut points must be strictly increasing, with '.' as the decimal mark")
        if self.requests_bins and self.type not in ("auto", "binned"):
            raise ValueError(f"a column of type {self.type} has no bins")
        if self.order is not None and (self.is_numeric or len(set(self.order)) < max(len(self.order), 2)):
            raise ValueError("order must list at least two states, each once, and cannot be combined with bins")
        return self

    @property
    def is_numeric(self) -> bool:
        """Whether the settings make the column continuous or binned."""
        return self.type == "measured" or self.requests_bins

    @property
    def requests_bins(self) -> bool:
        return bool(self.type == "binned" or self.binning or self.bins or self.cuts)


def parse_column_shorthand(text: str) -> dict[str, Any]:
    """Return the fields of ColumnSettings for a shorthand `text` such as `ignore` or `quantile:4`."""
    keyword, _, argument = (part.strip() for part in text.partition(":"))
    keyword = keyword.lower()
    if keyword in ("quantile", "width"):
        return {"binning": keyword, "bins": argument or None}
    if keyword == "cuts":
        return {"cuts": argument.replace(",", " ").split()}
    if keyword in ("order", "missing") and argument:
        return {keyword: list(filter(None, _parse_text_list(argument)))}
    fields_by_keyword: dict[str, dict[str, Any]] = {
        **{name: {"type": name} for name in ("auto", "categorical", "verbatim", "measured", "binned", "ignore")},
        **{f"{case}-case": {"case": case} for case in ("merge", "keep")},
        "keep-codes": {"keep_codes": True},
    }
    if argument or not (keyword in fields_by_keyword or keyword.isdecimal()):
        raise ValueError(f"write {COLUMN_SHORTHAND_HELP}")
    return fields_by_keyword.get(keyword) or {"bins": keyword}


class TableSettings(Params):
    """The user's settings for reading a table, from options, keyword arguments or a settings file."""

    missing: tuple[str, ...] | None = None
    """The texts that mark a missing value, instead of the default ones. An empty cell is always missing."""
    bins: int = Field(default=3, ge=2, le=MAX_STATES)
    binning: Binning = "quantile"
    columns: dict[str, ColumnSettings] = Field(default_factory=dict)
    weights: str | None = None
    """The column with each row's number of observations, or 'none'. By default, such a column is detected."""
    repeats: Literal["auto", "keep", "drop"] = "auto"
    """The handling of duplicate rows. By default, those that random sampling cannot explain are dropped."""
    interventions: str | None = None
    """The column that names, for each row, the variables that were intervened on."""
    time: TextList | None = None
    """The column of times, or those of a date's parts, or 'none'. By default, one with serial dependence is used."""
    lags: int | None = Field(default=None, ge=1, le=50)
    """The number of earlier steps that a row may depend on. By default, it is chosen from the data."""
    group: TextList | None = None
    """The columns of patients, sites or series, or 'none'. By default, an identifier with similar rows is used."""
    sampling_weights: str | None = None
    """The column of a survey's weights."""
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = Field(default=None, ge=0)
    """The row of the column names, counted from 1; 0 if there is none."""
    data_row: int | None = Field(default=None, ge=1)
    """The first row of data."""
    format: int = Field(default=1, ge=1, le=1)
    """The version of a settings file."""

    _parse_missing_markers = field_validator("missing", mode="before")(_parse_text_list)

    def is_off(self, key: Literal["time", "group"]) -> bool:
        return ",".join(getattr(self, key) or ()).lower() == "none"

    @property
    def time_columns(self) -> tuple[str, ...]:
        return () if self.is_off("time") else self.time or ()

    @property
    def group_columns(self) -> tuple[str, ...]:
        return () if self.is_off("group") else self.group or ()

    @property
    def structure_columns(self) -> dict[str, str]:
        """For each named column that relates the rows to each other, its role."""
        roles = dict.fromkeys(self.time_columns, TIME_ROLE)
        roles |= dict.fromkeys(self.group_columns, GROUP_ROLE)
        return roles | ({self.sampling_weights: "the sampling weight of each row"} if self.sampling_weights else {})

    @model_validator(mode="after")
    def _check_row_structure(self) -> "TableSettings":
        if self.lags and self.is_off("time"):
            raise ValueError("lags need a time, but time is none")
        if len(self.time_columns) > 3:
            raise ValueError("time must be one column, or a year, a month or a quarter, and a day")
        for name in {*self.time_columns, self.sampling_weights} & set(self.group_columns):
            raise ValueError(f"'{name}' cannot be the group and also the time or the sampling weights")
        if self.sampling_weights and (self.weights or "none").lower() != "none":
            raise ValueError("specify either weights, which are counts, or sampling_weights, but not both")
        return self

    @field_validator("columns", "weights", "interventions", "sampling_weights", mode="before")
    @classmethod
    def _convert_labels(cls, value: Any) -> Any:
        """Return `value` with a DataFrame's non-string column labels, such as integers, converted to strings."""
        if isinstance(value, Mapping):
            return {str(label): settings for label, settings in value.items()}
        return str(value) if isinstance(value, Integral | tuple) and not isinstance(value, bool) else value

    @field_validator("separator", mode="before")
    @classmethod
    def _escape_tilde(cls, value: Any) -> Any:
        """Replace "~" with its name, since Params would convert it to None."""
        return "tilde" if value == "~" else value

    @field_validator("separator")
    @classmethod
    def _validate_separator(cls, value: str | None) -> str | None:
        """Return the separator character for `value`, which is a character or a key of SEPARATOR_NAMES."""
        value = value and SEPARATOR_NAMES.get(value.lower(), value)
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError("expected one character, or comma, semicolon, tab, space or pipe")
        return value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        """Return Python's canonical name for the encoding `value`."""
        try:
            return value and codecs.lookup(value).name
        except LookupError:
            raise ValueError("expected an encoding name such as utf-8, cp1250 or mac-roman") from None


def build_table_hint(key: str, value: str | int | None = None) -> Hint:
    """Return the hint for the field `key` of TableSettings."""
    return Hint("table", key, value=value)


def build_column_hint(name: str, shorthand: str) -> Hint:
    """Return the hint that gives the column `name` a setting such as `ignore` or `missing:77`."""
    return Hint("table", "columns", name, value=shorthand)


def format_missing_setting(text: str) -> str:
    """Return the HOW of `--column NAME=HOW` that declares `text`, and nothing else, as a missing value."""
    if "|" in text or text.startswith('"'):
        return 'missing:"' + text.replace('"', '""') + '"'
    return f"missing:{text}|" if "," in text else f"missing:{text}"


def get_settings_path(table_path: Path) -> Path:
    """Return the path of the settings file for `table_path`: data.csv.bnsl.yaml for data.csv."""
    return table_path.with_name(f"{table_path.name}.bnsl.yaml")


def merge_saved_settings(table_path: Path, overrides: TableSettings) -> TableSettings:
    """Return the settings in the settings file for `table_path`, updated with those that `overrides` sets."""
    from bnsl_cli.files.yaml_file import load_yaml

    saved = load_yaml(get_settings_path(table_path)).build_model(TableSettings)
    values = saved.model_dump(exclude_unset=True) | overrides.model_dump(exclude_unset=True)
    return validate_values(TableSettings, values | {"columns": saved.columns | overrides.columns})
