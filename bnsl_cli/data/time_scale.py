"""The numbering of a table's times in steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MIN_REGULAR_FRACTION = 0.5
"""Times are regular if this fraction of the intervals is one step, and the others count as gaps."""
STEP_TOLERANCE = 0.15
DAYS_PER_MONTH = 365.2425 / 12


class Times(NamedTuple):
    values: np.ndarray
    """float[row]: a number, or days since 1970 for a date. It is NaN where the cell is empty or unreadable."""
    is_date: bool
    date_format: str = ""


@dataclass(frozen=True, eq=False)
class TimeScale:
    """The map from times to steps."""

    is_date: bool
    skips_weekends: bool
    origin: float
    step: float
    """The interval between consecutive rows, or 0 if it is irregular and only their order counts."""
    date_format: str = ""
    """The format of the training dates. A few new ones may not show whether the day or the month comes first."""

    @classmethod
    def from_times(cls, times: Times, groups: np.ndarray) -> "TimeScale":
        """Return the scale of `times`, which have no NaN."""
        days = times.values
        is_daily = times.is_date and len(days) > 10 and (days == days.round()).all()
        skips_weekends = bool(
            is_daily and np.is_busday(days.astype("M8[D]")).all() and find_usual_step(days, groups)[0] == 1
        )
        positions = _count_weekdays(days) if skips_weekends else days
        step, regular_fraction = find_usual_step(positions, groups)
        if times.is_date and step > 27 and abs(step / DAYS_PER_MONTH - round(step / DAYS_PER_MONTH)) < STEP_TOLERANCE:
            step = round(step / DAYS_PER_MONTH) * DAYS_PER_MONTH
        return cls(
            times.is_date,
            skips_weekends,
            float(positions.min()),
            step * (regular_fraction >= MIN_REGULAR_FRACTION),
            times.date_format,
        )

    def convert_to_steps(self, times: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return int[row]. On an irregular scale, it is the rank of each time within its group."""
        if self.step:
            positions = _count_weekdays(times) if self.skips_weekends else times
            return np.floor((positions - self.origin) / self.step + 0.49).astype(np.int64)
        pairs, indices = np.unique([groups, times], axis=1, return_inverse=True)
        return indices - pairs[0].searchsorted(groups)

    def format_later_time(self, time: float, step_count: int) -> str:
        """Return the time `step_count` steps after `time` as text, or "" on an irregular scale."""
        if not self.step:
            return ""
        if not self.is_date:
            return f"{time + step_count * self.step:.10g}"
        import pandas as pd

        start = pd.Timestamp(round(time * 86400), unit="s")
        month_count = self.step / DAYS_PER_MONTH
        if self.skips_weekends:
            later = start + pd.offsets.BDay(step_count)
        elif abs(month_count - round(month_count)) < 1e-9 and month_count > 0.5:
            later = start + pd.DateOffset(months=round(month_count) * step_count)
            if start.is_month_end:
                later += pd.offsets.MonthEnd(0)
        else:
            later = start + np.timedelta64(round(self.step * 86400) * step_count, "s")
        return str(later.date() if self.step >= 1 else later)


def _count_weekdays(days: np.ndarray) -> np.ndarray:
    return np.busday_count(np.datetime64(0, "D"), days.astype("M8[D]")).astype(float)


def find_usual_step(times: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Return the usual interval between a group's distinct times, and the fraction of intervals that equal it."""
    order = np.lexsort((times, groups))
    intervals = np.diff(times[order])[np.diff(groups[order]) == 0]
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return 0.0, 0.0
    lower_quartile = np.quantile(intervals, 0.25, method="nearest")
    is_usual = np.abs(intervals / lower_quartile - 1) < STEP_TOLERANCE
    has_shorter = (intervals < (1 - STEP_TOLERANCE) * lower_quartile).any()
    return float(intervals[is_usual].mean()), 0.0 if has_shorter else float(is_usual.mean())
