"""Building the encoded table that structure learning takes as input."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from bnsl_cli.core.params import Params
from bnsl_cli.data.dataset import MISSING, Dataset, compute_canonical_order
from bnsl_cli.data.redundancy import find_redundant_column_groups
from bnsl_cli.data.sampling_design import MIN_CLUSTER_COUNT
from bnsl_cli.data.timeline import Timeline
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import RawTable
from bnsl_cli.reading.columns.decimal_mark import build_parsing_context
from bnsl_cli.reading.columns.decision import ColumnDecision, quote_texts
from bnsl_cli.reading.columns.type_inference import encode_column, exclude_column
from bnsl_cli.reading.columns.values import EncodedColumn
from bnsl_cli.reading.settings import GROUP_ROLE, ColumnSettings, TableSettings, build_column_hint, build_table_hint
from bnsl_cli.reading.tables.aggregates import expand_frequency_table, validate_not_matrix
from bnsl_cli.reading.tables.count_column import NO_WEIGHTS
from bnsl_cli.reading.tables.duplicates import deduplicate_rows
from bnsl_cli.reading.tables.interventions import read_interventions
from bnsl_cli.reading.text.spelling import clean_text

MAX_LISTED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """A Dataset, with the record of how each column of the user's table was encoded."""

    data: Dataset
    decisions: tuple[ColumnDecision, ...]
    """One for every column, in the user's order."""
    notes: tuple[str, ...] = ()
    """Messages about the table as a whole."""
    source: str = ""
    """The file name."""
    observations: RawTable | None = None
    """The raw rows that `data` encodes under `settings`, in the same order."""
    settings: TableSettings = field(default_factory=TableSettings)
    timeline: Timeline | None = None
    """For a table with lagged variables, their times. `observations` then has other rows than `data`."""

    @classmethod
    def from_dataset(cls, data: Dataset) -> "EncodedTable":
        """Return a table that wraps `data` without type inference."""
        missing_counts = (data.codes == MISSING).sum(axis=1).tolist()
        decisions = {
            name: ColumnDecision(
                name, "measured" if name in data.continuous_values else "categorical", states, missing_count
            )
            for name, states, missing_count in zip(data.names, data.states, missing_counts, strict=True)
        }
        return cls(data, tuple(decisions[name] for name in data.user_order or data.names))

    def discretise_for(self, params: Params) -> "EncodedTable":
        """Return the table with its continuous columns binned, unless `params` use continuous values."""
        if params.uses_continuous_values or not self.data.continuous_values:
            return self
        decisions = tuple(
            replace(decision, action="binned") if decision.action == "measured" else decision
            for decision in self.decisions
        )
        return replace(self, data=replace(self.data, continuous_values={}), decisions=decisions)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables, in the user's order."""
        return self.data.user_order or self.data.names

    @property
    def excluded_columns(self) -> dict[str, str]:
        """The reason for exclusion of each column that is not in `data`, by name."""
        return {decision.name: decision.reason for decision in self.decisions if decision.action == "left out"}

    @property
    def warnings(self) -> list[str]:
        """The warnings about suspected missing-value sentinels that were kept as values."""
        suspects = [(decision.name, ",".join(decision.suspects)) for decision in self.decisions if decision.suspects]
        messages: list[str] = [
            Message(
                f"In '{name}', {codes} was kept as a value, but may be a missing-value code. ",
                "If it is one, pass ",
                build_column_hint(name, f"missing:{codes}"),
                ".",
            )
            for name, codes in suspects[:MAX_LISTED_COLUMNS]
        ]
        if remaining_names := [name for name, _ in suspects[MAX_LISTED_COLUMNS:]]:
            messages.append(f"So do values in {_format_names(remaining_names)}.")
        return messages


def build_table(raw_table: RawTable, settings: TableSettings, source: str = "") -> EncodedTable:
    """Return `raw_table` encoded under `settings`, with counts expanded to rows, or with duplicate rows removed.

    `source` is the file name for error messages.
    """
    validate_not_matrix(raw_table, source)
    column_settings = resolve_column_settings(raw_table, settings)
    roles = _resolve_structure_columns(raw_table, settings, source)
    if (settings.time_columns or settings.sampling_weights) and not settings.weights:
        settings = settings.model_copy(update={"weights": NO_WEIGHTS})
    observations, count_columns = expand_frequency_table(raw_table, settings, column_settings, source)
    table = encode_observations(observations, settings, count_columns | roles, source)
    # Expanding counts creates intentional duplicates, and the rows of a group may be equal too.
    if settings.repeats == "keep" or count_columns or (settings.repeats == "auto" and settings.structure_columns):
        return table
    excluded_columns = [column for column in observations.columns if column.name in table.excluded_columns]
    return _drop_duplicates(table, observations, deduplicate_rows(table.data, excluded_columns, settings.repeats))


def _resolve_structure_columns(raw_table: RawTable, settings: TableSettings, source: str) -> dict[str, str]:
    """Return the role of each named column that is no variable. A few groups remain one, with a state for each."""
    columns = {column.name: column for column in raw_table.columns}
    for name, role in settings.structure_columns.items():
        if name not in columns:
            raise BnslError(f"There is no column '{name}' to use as {role}. {suggest_choice(name, columns)}", source)
    return {
        name: role
        for name, role in settings.structure_columns.items()
        if role != GROUP_ROLE or len(np.unique(columns[name].codes)) > MIN_CLUSTER_COUNT
    }


def encode_observations(
    observations: RawTable, settings: TableSettings, excluded_columns: dict[str, str], source: str
) -> EncodedTable:
    """Return the encoding of a table with one row per observation, with its variables in canonical order.

    `excluded_columns` gives the reason for each column to exclude. The intervention column is added to it in place.
    """
    columns = observations.columns
    intervention_column = next((column for column in columns if column.name == settings.interventions), None)
    if intervention_column:
        excluded_columns[intervention_column.name] = "names the variables that were set"
    elif settings.interventions:
        choices = suggest_choice(settings.interventions, (column.name for column in columns))
        raise BnslError(f"There is no column '{settings.interventions}' to use as interventions. {choices}", source)
    encoded_columns = encode_columns(observations, settings, excluded_columns)
    decisions = tuple(column.decision for column in encoded_columns)
    variables = {column.decision.name: column for column in encoded_columns if column.codes is not None}
    if not variables:
        reasons = "".join(f"'{decision.name}' ({decision.reason}); " for decision in decisions[:MAX_LISTED_COLUMNS])
        hint = build_column_hint("NAME", "categorical")
        raise BnslError(Message(f"Every column is excluded: {reasons}", hint, " includes a column."), source)
    user_order = tuple(variables)
    names = _sort_columns_canonically(user_order)
    data = Dataset(
        np.array([variables[name].codes for name in names]),
        names,
        tuple(variables[name].decision.states for name in names),
        user_order,
        {name: column.continuous_values for name, column in variables.items() if column.continuous_values is not None},
        read_interventions(intervention_column, observations, variables) if intervention_column else {},
        frozenset(decision.name for decision in decisions if not decision.ordered),
    )
    notes = [*observations.notes, *_describe_missing_markers(decisions)]
    for group in find_redundant_column_groups(data):
        notes.append(f"{_format_names(group)} carry the same information. One of them would do.")
    return EncodedTable(data, decisions, tuple(notes), source, observations, settings)


def _drop_duplicates(table: EncodedTable, observations: RawTable, kept_rows: np.ndarray) -> EncodedTable:
    """Return `table` with only the row indices `kept_rows`, and with a note on the duplicates that were removed."""
    if len(kept_rows) == table.data.row_count:
        return table
    note = (
        f"Left out {table.data.row_count - len(kept_rows):,} of {table.data.row_count:,} rows as copies of other rows"
    )
    if table.settings.repeats == "drop":
        note += "."
    else:
        hint = build_table_hint("repeats", "keep")
        note = Message(note, ", which random sampling cannot explain. To keep them, pass ", hint, ".")
    data = table.data.take_rows(kept_rows)
    missing_counts = dict(zip(data.names, (data.codes == MISSING).sum(axis=1).tolist(), strict=True))
    decisions = tuple(
        replace(decision, missing=missing_counts.get(decision.name, decision.missing)) for decision in table.decisions
    )
    columns = [replace(column, codes=column.codes[kept_rows]) for column in observations.columns]
    observations = replace(observations, columns=columns)
    return replace(table, data=data, decisions=decisions, notes=(*table.notes, note), observations=observations)


def encode_columns(
    raw_table: RawTable, settings: TableSettings, excluded_columns: dict[str, str] | None = None
) -> list[EncodedColumn]:
    """Return the encoding of each column of `raw_table`. Those in `excluded_columns` are excluded for its reasons."""
    context = build_parsing_context(raw_table, settings)
    column_settings = resolve_column_settings(raw_table, settings)
    excluded_columns = excluded_columns or {}
    return [
        exclude_column(column.name, excluded_columns[column.name])
        if column.name in excluded_columns
        else encode_column(column, column_settings.get(column.name), context)
        for column in raw_table.columns
    ]


def resolve_column_settings(raw_table: RawTable, settings: TableSettings) -> dict[str, ColumnSettings]:
    """Return `settings.columns`, keyed by the column names of `raw_table`. An unknown name raises BnslError."""
    names = dict.fromkeys(column.name for column in raw_table.columns)
    column_settings = {name if name in names else clean_text(name): entry for name, entry in settings.columns.items()}
    for name in column_settings:
        if name not in names:
            raise BnslError(f"There is a setting for '{name}', but no such column. {suggest_choice(name, names)}")
    return column_settings


def _describe_missing_markers(decisions: Sequence[ColumnDecision]) -> list[str]:
    """Return the notes that list the texts and the numeric sentinels that were read as missing values."""
    notes: list[str] = []
    markers = {text for decision in decisions for text in {*decision.missing_markers} - {*decision.missing_codes}}
    if markers:
        hint = build_table_hint("missing")
        notes.append(
            Message(
                f"Read {quote_texts(sorted(markers))} as missing; ",
                hint,
                " replaces the list of missing-value markers.",
            )
        )
    if names := [decision.name for decision in decisions if decision.missing_codes]:
        sentinels = ", ".join(dict.fromkeys(code for decision in decisions for code in decision.missing_codes))
        notes.append(
            Message(
                f"Took {sentinels} in {_format_names(names)} as missing-value codes. ",
                "If they are real values, pass ",
                build_column_hint(names[0], "keep-codes"),
                ", and so on.",
            )
        )
    return notes


def _format_names(names: list[str]) -> str:
    """Return the first MAX_LISTED_COLUMNS of `names` in quotes, followed by the number of the others."""
    omitted_count = len(names) - MAX_LISTED_COLUMNS
    return quote_texts(names[:MAX_LISTED_COLUMNS]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


@lru_cache(maxsize=8)
def _sort_columns_canonically(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(names[index] for index in compute_canonical_order(names))
