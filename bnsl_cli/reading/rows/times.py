"""Reading a table's time column."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from bnsl_cli.data.time_scale import Times, find_usual_step
from bnsl_cli.reading.cells import RawColumn
from bnsl_cli.reading.columns.values import COMMON_MISSING_MARKERS
from bnsl_cli.reading.tables.count_column import parse_numbers_leniently
from bnsl_cli.reading.text.spelling import clean_text

PERIOD_PATTERN = re.compile(r"(?i)(?P<year>[12]\d{3})\W*(?P<unit>[qmw])\W?(?P<index>\d\d?)")
REVERSED_QUARTER_PATTERN = re.compile(r"(?i)(q[1-4])\W*([12]\d{3})")
COMPACT_DATE_PATTERN = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?|[3-9]\d(0[1-9]|1[0-2])[0-3]\d")
"""YYYYMM, YYYYMMDD, or YYMMDD of the last century."""
FALLBACK_FORMATS = (
    "%m/%d/%y",
    "%d/%m/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%b-%y",
    "%b %Y",
    "%m/%Y",
    "%Y-%b-%d",
    "%Y-%B-%d",
    "%H:%M",
    "%H:%M:%S",
)
"""The formats that pandas does not guess."""
MIN_PARSED_FRACTION = 0.95


def parse_times(columns: Sequence[RawColumn], expected_format: str = "") -> Times | None:
    """Return the times in one column, or in those of a year, a month or a quarter, and a day. Return None if none."""
    if len(columns) == 1:
        texts, codes = list(map(clean_text, columns[0].values)), columns[0].codes
    else:
        combinations, codes = np.unique([column.codes for column in columns], axis=1, return_inverse=True)
        texts = [_join_date_parts(columns, combination) for combination in combinations.T]
    is_present = np.array([text not in ("", *COMMON_MISSING_MARKERS) for text in texts]) & np.isin(
        range(len(texts)), codes
    )
    present_texts = [text for text, is_kept in zip(texts, is_present, strict=True) if is_kept]
    if not present_texts:
        return None
    parsed = parse_numbers_leniently(present_texts)
    is_date = np.isfinite(parsed).mean() < MIN_PARSED_FRACTION or all(
        map(COMPACT_DATE_PATTERN.fullmatch, present_texts)
    )
    date_format = ""
    if is_date:
        parsed, date_format = _parse_dates(present_texts, expected_format)
    values = np.full(len(texts), np.nan)
    values[is_present] = np.where(np.isfinite(parsed), parsed, np.nan)
    return (
        Times(values[codes], bool(is_date), date_format) if np.isfinite(parsed).mean() >= MIN_PARSED_FRACTION else None
    )


def _join_date_parts(columns: Sequence[RawColumn], codes: np.ndarray) -> str:
    parts = [clean_text(column.values[code]).removesuffix(".0") for column, code in zip(columns, codes, strict=True)]
    if columns[1].name.casefold().startswith("q"):
        return f"{parts[0]}Q{parts[1].lstrip('Qq')}"
    has_year = len(parts) == 3 or (len(parts[0]) == 4 and parts[0].isdigit())
    # Without a year, any leap year lets every day be read.
    return "-".join([*parts, "1"][:3] if has_year else ["2000", *parts]) if all(parts) else ""


def _parse_dates(texts: list[str], expected_format: str) -> tuple[np.ndarray, str]:
    """Return days since 1970, or NaN, and their format.

    Of the formats that read the most texts, it takes `expected_format`, or else the one with the most regular steps.
    """
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    texts = list(map(_spell_period_as_date, texts))

    def read_days(date_format: str) -> np.ndarray:
        dates = pd.to_datetime(pd.Series(texts), format=date_format, errors="coerce", utc=True)
        # Microseconds, because nanoseconds overflow outside the years 1677 to 2262.
        return (dates.dt.tz_localize(None).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")

    def rate_format(date_format: str) -> tuple[int, bool, float]:
        days = read_days(date_format)
        readable = days[np.isfinite(days)]
        return len(readable), date_format == expected_format, find_usual_step(readable, np.zeros(len(readable)))[1]

    with warnings.catch_warnings(action="ignore"):
        guesses = {
            guess_datetime_format(text, dayfirst=is_day_first and not re.match(r"\d{4}", text))
            for text in texts[:: len(texts) // 5 + 1]
            for is_day_first in (False, True)
        }
        best_format = max(["ISO8601", *sorted(filter(None, guesses)), *FALLBACK_FORMATS], key=rate_format)
        return read_days(best_format), best_format


def _spell_period_as_date(text: str) -> str:
    """Return a quarter, a month or a week, such as 2020Q3 or 202007, as the date of its first day."""
    if COMPACT_DATE_PATTERN.fullmatch(text):
        text = text if text[0] in "12" else f"19{text}"
        return f"{text[:4]}-{text[4:6]}-{text[6:] or '01'}"
    match = PERIOD_PATTERN.fullmatch(REVERSED_QUARTER_PATTERN.sub(r"\2\1", text))
    if match is None:
        return text
    index = int(match["index"])
    if match["unit"] in "wW":
        first_monday = np.busday_offset(f"{match['year']}-01-04", 0, roll="backward", weekmask="Mon")
        return str(first_monday + 7 * (index - 1))
    return f"{match['year']}-{3 * index - 2 if match['unit'] in 'qQ' else index:02}-01"
