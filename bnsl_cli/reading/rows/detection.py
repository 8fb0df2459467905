"""Choosing the columns that give each row its time and its group."""

import re
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bnsl_cli.data.time_scale import Times
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.reading.cells import RawColumn
from bnsl_cli.reading.columns.decision import quote_texts
from bnsl_cli.reading.columns.exclusion import MAX_NUMERIC_CATEGORIES, is_identifier_name, split_name
from bnsl_cli.reading.rows.dependence import (
    MIN_Z,
    compute_autocorrelations,
    compute_rank_scores,
    has_serial_dependence,
    measure_group_resemblance,
)
from bnsl_cli.reading.rows.indexing import MAX_REPEATED_TIME_FRACTION, Grouping, TimeIndex, index_groups, index_times
from bnsl_cli.reading.rows.times import parse_times
from bnsl_cli.reading.settings import build_table_hint
from bnsl_cli.reading.tables.table import EncodedTable

TIME_WORD_PATTERN = re.compile(
    "date|datetime|timestamp|time|t|year|yr|quarter|qtr|month|week|day|days|hour|minute|period|step|wave|visit"
    "|datum|jahr|zeit|fecha"
)
DATE_PARTS = (("year", "month", "day"), ("year", "month"), ("year", "quarter"), ("year", "qtr"), ("month", "day"))
GROUP_WORD_PATTERN = re.compile(
    "patient|subject|subj|participant|respondent|person|individual|child|student|pupil|employee|customer|user"
    "|animal|mouse|rat|pig|cow|chick|bird|tree|plant|player|team|worker|rater|household|family|school|classroom"
    "|teacher|site|centre|center|clinic|hospital|firm|company|store|station|country|state|county|district|village"
    "|city|cluster|plot|litter|batch|unit|series|ticker"
)
PERIOD_TEXT_PATTERN = re.compile(r"(?i)[12]\d{3}(\W?[qmw]|[-/]\d)|q[1-4]\W*[12]\d{3}|[a-z]{3}[- ][12]\d{3}")
MIN_ROWS = 20
MIN_SERIES_LENGTH = 4
MIN_SERIES_COVERAGE = 0.5
MAX_PAIRED_COLUMNS = 5
MIN_DRIFT_CORRELATION = 0.4
MIN_NAMED_GROUP_COUNT = 5
NUMBERED_LABEL_PATTERN = re.compile(r"[^\W\d_]+[ _-]?\d+")
_REPEAT_ADVICE = (
    "If the rows belong to several series, name their columns with ",
    build_table_hint("group"),
    ". Otherwise keep one row for each time or, to treat the rows as independent, pass ",
    build_table_hint("time", "none"),
    ".",
)
MIN_EQUAL_RUN_FRACTION = 0.8
MIN_REPEATED_FRACTION = 0.2
"""An identifier forms groups if this fraction of the rows repeats an earlier value."""


class RowStructure(NamedTuple):
    grouping: Grouping | None
    time: TimeIndex | None
    is_dynamic: bool
    """Whether to learn lags. Otherwise `time` only aligns the groups of a panel."""


def find_row_structure(table: EncodedTable, variable_names: Collection[str], allows_lags: bool) -> RowStructure:
    """Return the structure that `table.settings` name, and by default that which the rows show."""
    settings = table.settings
    detector = _StructureDetector(table, variable_names)
    grouping = detector.choose_grouping()
    if settings.is_off("time"):
        return RowStructure(grouping, None, is_dynamic=False)
    is_requested = bool(settings.time or settings.lags)
    found = []
    repeated_times = []
    for names, times in detector.iterate_times():
        series, time = detector.separate_series(names, times, grouping)
        if time.repeat_count > MAX_REPEATED_TIME_FRACTION * len(time.steps):
            repeated_times.append((names, times))
        elif is_requested or detector.is_time(time, series):
            found.append(RowStructure(series, time, is_requested or detector.is_serial(time, series)))
    dynamic = [structure for structure in found if structure.is_dynamic and (allows_lags or is_requested)]
    if is_requested and not dynamic:
        raise detector.build_missing_time_error()
    for other in dynamic[1:]:
        _require_same_order(dynamic[0], other)
    if dynamic:
        return dynamic[0]
    for names, times in repeated_times if allows_lags and not grouping else ():
        detector.require_no_common_drift(names, times)
    panel = next(
        (structure.time for structure in found if grouping and structure.time and not structure.time.repeat_count), None
    )
    return RowStructure(grouping or detector.choose_date_grouping(), panel, is_dynamic=False)


def _require_same_order(first: RowStructure, second: RowStructure) -> None:
    """Raise BnslError if two time columns put the rows in different orders."""
    assert first.time and second.time
    groups = np.zeros(len(first.time.steps)) if first.grouping is None else first.grouping.indices
    rows = np.lexsort((first.time.steps, groups))
    rows = rows[(first.time.has_time & second.time.has_time)[rows]]
    if (np.diff(second.time.steps[rows])[np.diff(groups[rows]) == 0] < 0).any():
        names = [",".join(time.names) for time in (first.time, second.time)]
        hints = [build_table_hint("time", name) for name in (*names, "none")]
        text = f"The rows depend on each other along both {quote_texts(names)}, whose orders differ. Pass "
        raise BnslError(Message(text, hints[0], ", ", hints[1], " or ", hints[2], "."))


class _StructureDetector:
    """The candidate columns of one table. The variables are ranked only if there is a candidate to test."""

    def __init__(self, table: EncodedTable, variable_names: Collection[str]) -> None:
        assert table.observations is not None
        self._table = table
        self._settings = table.settings
        self._reasons = table.excluded_columns
        # The columns that describe a frequency table's rows were not expanded with the others.
        self._columns = {
            column.name: column for column in table.observations.columns if len(column.codes) == table.data.row_count
        }
        is_large_enough = table.data.row_count >= MIN_ROWS and len(self._columns) == len(table.observations.columns)
        self._candidates = [
            column
            for name, column in self._columns.items()
            if is_large_enough
            and self._reasons.get(name, "identifier").startswith(("identifier", "dates"))
            and name not in (*table.settings.columns, *variable_names)
        ]
        self._scores: np.ndarray | None = None

    def _get_scores(self, *omitted_names: str) -> np.ndarray:
        if self._scores is None:
            self._scores = compute_rank_scores(self._table.data)
        return self._scores[:, ~np.isin(self._table.data.names, omitted_names)]

    def choose_grouping(self) -> Grouping | None:
        """Return the named groups, or else those of the identifier whose rows resemble each other most."""
        if self._settings.group:
            return (
                index_groups([self._columns[name] for name in names])
                if (names := self._settings.group_columns)
                else None
            )
        return self._choose_by_resemblance(list(filter(self._may_name_groups, self._candidates)))

    def choose_date_grouping(self) -> Grouping | None:
        """Return the rows of each date as a group, if the dates repeat and their rows resemble each other."""
        dates = [column for column in self._candidates if self._reasons.get(column.name, "").startswith("dates")]
        return None if self._settings.group else self._choose_by_resemblance(dates[:1])

    def _may_name_groups(self, column: RawColumn) -> bool:
        if column.name in self._reasons:
            return self._reasons[column.name].startswith("identifier") and not self._may_be_time(column)
        states = self._table.data.states[self._table.data.names.index(column.name)]
        is_numeric = column.name in self._table.data.continuous_values
        if (not is_numeric and len(states) < MIN_NAMED_GROUP_COUNT) or self._may_be_time(column):
            return False
        words = split_name(column.name)
        name_word = words[-2] if len(words) > 1 and words[-1] in ("name", "code", "no", "nr", "number") else words[-1]
        has_group_name = bool(
            GROUP_WORD_PATTERN.fullmatch(name_word) or is_identifier_name(column.name) or words == ["nr"]
        )
        if not is_numeric and len(states) <= MAX_NUMERIC_CATEGORIES:
            return has_group_name
        has_group_name |= all(map(NUMBERED_LABEL_PATTERN.fullmatch, states))
        run_lengths = np.diff(np.flatnonzero(np.diff(column.codes, prepend=-1, append=-1)))
        sizes = np.bincount(column.codes)
        has_runs = len(run_lengths) == np.count_nonzero(sizes)
        is_label = not is_numeric or _has_consecutive_integers(column)
        # Equal runs of one value are a design, whereas a column that was merely sorted has unequal ones.
        has_equal_runs = has_runs and (run_lengths == run_lengths.max()).mean() > MIN_EQUAL_RUN_FRACTION
        return bool(
            (has_group_name and (is_label or has_runs or sizes[sizes > 0].min() > 1)) or (has_equal_runs and is_label)
        )

    def _choose_by_resemblance(self, columns: list[RawColumn]) -> Grouping | None:
        row_count = self._table.data.row_count
        columns = [
            column
            for column in columns
            if np.count_nonzero(np.bincount(column.codes)) < (1 - MIN_REPEATED_FRACTION) * row_count
        ]
        groupings = [index_groups([column]) for column in columns]
        names = [column.name for column in columns]
        strengths = [measure_group_resemblance(self._get_scores(*names), grouping.indices) for grouping in groupings]
        if not any(strengths):
            return None
        best = groupings[int(np.argmax(strengths))]
        for other, strength in zip(groupings, strengths, strict=True):
            pair_count = np.unique([best.indices, other.indices], axis=1).shape[1]
            is_nested = pair_count == 1 + max(best.indices.max(), other.indices.max())
            if not is_nested and strength > max(strengths) / 2 and {*best.names, *other.names} <= self._reasons.keys():
                hints = [build_table_hint("group", name) for name in (*best.names, *other.names, "none")]
                text = f"Rows resemble each other within both '{best.names[0]}' and '{other.names[0]}'. Pass "
                raise BnslError(Message(text, hints[0], ", ", hints[1], " or ", hints[2], "."))
        return best

    def _may_be_time(self, column: RawColumn) -> bool:
        reason = self._reasons.get(column.name, "")
        words = split_name(column.name)
        has_time_name = any(map(TIME_WORD_PATTERN.fullmatch, (words[0], words[-1])))
        has_periods = bool(reason and PERIOD_TEXT_PATTERN.match(column.values[column.codes[0]]))
        return reason.startswith("dates") or has_time_name or has_periods

    def iterate_times(self) -> Iterator[tuple[tuple[str, ...], Times]]:
        """Yield the named time or else each candidate: dates first, then the parts of a date, then numbers."""
        if names := self._settings.time_columns:
            candidates = [names]
        else:
            single = [column.name for column in filter(self._may_be_time, self._candidates)]
            by_word = {name.casefold(): name for name in single}
            parts = [tuple(by_word[word] for word in words) for words in DATE_PARTS if by_word.keys() >= set(words)]
            dates = [(name,) for name in single if name in self._reasons]
            candidates = [*dates, *parts[:1], *((name,) for name in single if name not in self._reasons)]
        for names in candidates:
            if times := parse_times([self._columns[name] for name in names]):
                yield names, times

    def separate_series(
        self, names: tuple[str, ...], times: Times, grouping: Grouping | None
    ) -> tuple[Grouping | None, TimeIndex]:
        """Return `grouping` or else the first column, or pair of columns, within which the times hardly repeat."""
        best = grouping, index_times(names, times, grouping)
        for candidate in () if grouping or self._settings.group else self._iterate_series():
            if best[1].repeat_count <= MAX_REPEATED_TIME_FRACTION * len(times.values):
                break
            best = candidate, index_times(names, times, candidate)
        return best

    def _iterate_series(self) -> Iterator[Grouping]:
        columns = [
            column
            for column in self._candidates
            if 1 < len(column.values) <= len(column.codes) / MIN_SERIES_LENGTH
            and (column.name not in self._table.data.continuous_values or _has_consecutive_integers(column))
            and not self._may_be_time(column)
        ]
        columns.sort(key=lambda column: len(column.values))
        for combination in (*combinations(columns, 1), *combinations(columns[:MAX_PAIRED_COLUMNS], 2)):
            grouping = index_groups(combination)
            # Equally long series show a design, whereas enough labels would separate any repeated times by chance.
            sizes = np.bincount(grouping.indices)
            if np.median(sizes) >= max(MIN_SERIES_LENGTH, MIN_SERIES_COVERAGE * sizes.max()):
                yield grouping

    def is_time(self, time: TimeIndex, grouping: Grouping | None) -> bool:
        """Return whether `time` is one. An irregular number may be a duration, unless it orders many groups' visits."""
        groups = _get_group_indices(time, grouping)
        is_in_order = (np.diff(time.steps[time.has_time])[np.diff(groups) == 0] > 0).all()
        are_visits = len(np.unique(groups)) > MAX_NUMERIC_CATEGORIES and is_in_order
        return bool(time.scale.step or time.scale.is_date or time.names[0] in self._reasons or are_visits)

    def is_serial(self, time: TimeIndex, grouping: Grouping | None) -> bool:
        """Return whether the variables are serially dependent along `time`."""
        groups = _get_group_indices(time, grouping)
        series_count = len(np.unique(groups))
        if len(groups) < MIN_SERIES_LENGTH * series_count:
            return False
        scores = self._get_scores(*time.names, *(grouping.names if grouping else ()))[time.has_time]
        return has_serial_dependence(scores, groups, time.steps[time.has_time], series_count > MAX_NUMERIC_CATEGORIES)

    def require_no_common_drift(self, names: tuple[str, ...], times: Times) -> None:
        """Raise BnslError if two variables drift along dates that repeat, since they would seem to be linked."""
        if not times.is_date:
            return
        rows = np.flatnonzero(~np.isnan(times.values))
        rows = rows[times.values[rows].argsort(kind="stable")]
        # Each row is compared with one of the previous date.
        earlier_rows = times.values[rows].searchsorted(times.values[rows]) - 1
        date_parts = [column.name for column in filter(self._may_be_time, self._candidates)]
        correlations, z_statistics = compute_autocorrelations(
            self._get_scores(*names, *date_parts)[rows], 0 * rows, earlier_rows
        )
        if ((correlations > MIN_DRIFT_CORRELATION) & (z_statistics > 2 * MIN_Z)).sum() > 1:
            raise BnslError(
                Message(f"Several columns drift along {quote_texts(names)}, but its values repeat. ", *_REPEAT_ADVICE)
            )

    def build_missing_time_error(self) -> BnslError:
        if not self._settings.time:
            return BnslError(
                Message("Lags need a time column, and none was found. Name it with ", build_table_hint("time"), ".")
            )
        description = quote_texts(self._settings.time)
        if not any(self.iterate_times()):
            return BnslError(f"{description} holds no dates or numbers, so it cannot be the time.")
        return BnslError(Message(f"Many rows have the same {description}. ", *_REPEAT_ADVICE))


def _get_group_indices(time: TimeIndex, grouping: Grouping | None) -> np.ndarray:
    return (np.zeros(len(time.steps), int) if grouping is None else grouping.indices)[time.has_time]


def _has_consecutive_integers(column: RawColumn) -> bool:
    if not all(map(str.isdecimal, filter(None, column.values))):
        return False
    numbers = list(map(float, filter(None, column.values)))
    return bool(np.ptp(numbers) == len(numbers) - 1)
