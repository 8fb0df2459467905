"""Statistical disclosure control: the numbers that represent a continuous column in files that users share.

A value is identifying if at least one row, but fewer than MIN_GROUP_SIZE, has it. No such value is published.
"""

import math
from functools import cached_property

import numpy as np

MIN_GROUP_SIZE = 5
RANGE_MARGIN = 0.05
"""A published range exceeds the observed one by at most this fraction of its width, at each end."""
RANGE_EXTENSION = 3
MAX_SIGNIFICANT_DIGITS = 17
MIN_ROWS_TO_MOVE_THRESHOLD = 200


class ColumnDistribution:
    """The observed values of one continuous column, and round numbers that may be published instead."""

    def __init__(self, values: np.ndarray, counts: np.ndarray | None = None, is_extended: bool = False) -> None:
        """Tabulate `values`, ignoring NaN. `counts` gives the number of rows with each value, by default 1.

        With `is_extended`, the published range leaves room for a time series to move on.
        """
        self._is_extended = is_extended
        is_observed = ~np.isnan(values)
        if counts is None:
            self.values, self.counts = np.unique(values[is_observed], return_counts=True)
        else:
            self.values, indices = np.unique(values[is_observed], return_inverse=True)
            self.counts = np.bincount(indices, counts[is_observed]).astype(np.int64)
        self._knots: dict[bytes, np.ndarray] = {}

    @cached_property
    def row_count(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def observed_range(self) -> tuple[float, float]:
        """The minimum and maximum finite values. They must not be published."""
        finite = self.values[np.isfinite(self.values)].tolist() or [0.0]
        return finite[0], finite[-1]

    @cached_property
    def published_range(self) -> tuple[float, float]:
        """An interval that holds all finite values."""
        minimum, maximum = self.observed_range
        margin = RANGE_MARGIN * maximum - RANGE_MARGIN * minimum or RANGE_MARGIN * abs(maximum)
        lower = self.find_round_number_between(minimum - margin, minimum) if self.is_identifying(minimum) else minimum
        upper = maximum
        if self.is_identifying(maximum):
            upper = self.find_round_number_between(maximum, min(maximum + margin, 0 if maximum < 0 else math.inf))
        return extend_range(lower, upper) if self._is_extended else (lower, upper)

    def is_identifying(self, value: float) -> bool:
        """Return whether too few rows have `value`. Zero is exempt, as the natural bound of many columns."""
        index = self.values.searchsorted(value)
        is_observed = index < len(self.values) and self.values[index] == value
        return bool(is_observed and value != 0 and self.counts[index] < MIN_GROUP_SIZE)

    def find_round_number_between(self, lower: float, upper: float) -> float:
        """Return the number in (lower, upper] with the fewest digits that is not identifying."""
        if math.isinf(lower) or math.isinf(upper):
            return upper
        if lower < 0 <= upper:
            return 0.0
        middle = lower / 2 + upper / 2
        for decimal_count in range(MAX_SIGNIFICANT_DIGITS):
            for centre in (middle, upper):
                rounded = float(f"{centre:.{decimal_count}e}")
                if lower < rounded <= upper and not self.is_identifying(rounded):
                    return rounded
        return upper

    def find_round_number_near(self, value: float, tolerance: float) -> float:
        """Return `value` if many rows share it, and otherwise a round number within `tolerance` of it."""
        index = min(int(self.values.searchsorted(value)), len(self.values) - 1)
        if self.values[index] == value and not self.is_identifying(value):
            return value
        return self.find_round_number_between(value - tolerance, value + tolerance)

    def choose_threshold(self, index: int) -> float:
        """Return a round number that separates values[:index] from values[index:], as the least value above it.

        A threshold such as 28013.5 would disclose both neighbouring values. With at least
        MIN_ROWS_TO_MOVE_THRESHOLD rows, such a threshold moves past one of them.
        """
        lower, upper = self.values[index - 1 : index + 1].tolist()
        threshold = self.find_round_number_between(lower, upper)
        is_finer_than_neighbours = _count_digits(threshold) > max(_count_digits(lower), _count_digits(upper))
        is_movable = self.row_count >= MIN_ROWS_TO_MOVE_THRESHOLD and 1 < index < len(self.values) - 1
        if is_finer_than_neighbours and is_movable and self.is_identifying(lower) and self.is_identifying(upper):
            wider = self.find_round_number_between(*self.values[[index - 2, index + 1]].tolist())
            return min(threshold, wider, key=_count_digits)
        return threshold

    def round_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        """Apply `choose_threshold` to each identifying value in `thresholds`, which are ascending observed values."""
        pairs = zip(self.values.searchsorted(thresholds).tolist(), thresholds.tolist(), strict=True)
        return np.sort(
            [self.choose_threshold(index) if self.is_identifying(value) else value for index, value in pairs]
        )

    def find_quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the observed value nearest to each quantile level. It must be rounded before it is published."""
        return self._find_by_rank(np.round(levels * (self.row_count - 1)))

    def choose_knots(self, levels: np.ndarray) -> np.ndarray:
        """Return the ends of `published_range`, and rounded quantiles at least MIN_GROUP_SIZE rows apart."""
        if (key := levels.tobytes()) not in self._knots:
            ranks = np.round(levels * (self.row_count - 1) / MIN_GROUP_SIZE) * MIN_GROUP_SIZE
            interior = self._find_by_rank(ranks[(ranks > 0) & (ranks < self.row_count - MIN_GROUP_SIZE)])
            exact = np.unique([*self.observed_range, *interior])
            gaps = np.diff(exact)
            tolerances = np.minimum(gaps[:-1], gaps[1:]) / 3
            rounded = map(self.find_round_number_near, exact[1:-1].tolist(), tolerances.tolist())
            self._knots[key] = np.unique([*self.published_range, *rounded])
        return self._knots[key]

    def microaggregate_values(self, values: np.ndarray) -> np.ndarray:
        """Replace each identifying value in the observed `values` by the rounded mean of its group (microaggregation).

        The groups are runs of neighbouring identifying values, each with at least MIN_GROUP_SIZE rows if possible.
        """
        is_rare = (self.counts < MIN_GROUP_SIZE) & (self.values != 0)
        rare_rows = self.values[is_rare].repeat(self.counts[is_rare])
        group_count = max(len(rare_rows) // MIN_GROUP_SIZE, 1)
        minimum, maximum = self.observed_range

        def aggregate_value(value: float) -> float:
            if not self.is_identifying(value):
                return value
            index = min(int(rare_rows.searchsorted(value)) // MIN_GROUP_SIZE, group_count - 1)
            group = rare_rows[index * MIN_GROUP_SIZE :][: None if index == group_count - 1 else MIN_GROUP_SIZE]
            width = np.ptp(group) if len(group) >= MIN_GROUP_SIZE else maximum - minimum or abs(value)
            return self.find_round_number_near(float(group.mean()), float(width) / 10)

        return np.vectorize(aggregate_value, [float])(values)

    def _find_by_rank(self, ranks: np.ndarray) -> np.ndarray:
        return self.values[self.counts.cumsum().searchsorted(ranks, "right")] if len(self.values) else np.zeros(0)


def extend_range(lower: float, upper: float) -> tuple[float, float]:
    """Return the range with RANGE_EXTENSION times its width added at each end. It stays non-negative if it was."""
    extension = RANGE_EXTENSION * (upper - lower)
    extended_lower = max(lower - extension, 0.0 if lower >= 0 else -1e300)
    return float(f"{extended_lower:.12g}"), float(f"{min(upper + extension, 1e300):.12g}")


def _count_digits(number: float) -> int:
    return len(repr(number).partition("e")[0].replace(".", "").strip("-0"))
