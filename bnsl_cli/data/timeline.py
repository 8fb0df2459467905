"""What a dynamic model needs to give new rows their lags and their calendar variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnsl_cli.data.lags import TREND_NAME, format_lagged_name, format_season_name, split_lagged_name
from bnsl_cli.data.time_scale import TimeScale


@dataclass(frozen=True, eq=False)
class Timeline:
    time_columns: tuple[str, ...]
    group_columns: tuple[str, ...]
    scale: TimeScale
    lag_count: int
    periods: tuple[int, ...]
    """The length of each season, in steps."""
    persistent: tuple[str, ...]
    """The columns whose values change little from one step to the next."""

    def compute_calendar(self, steps: np.ndarray) -> dict[str, np.ndarray]:
        """Return the value or the state code of each calendar variable at `steps`."""
        trend = {TREND_NAME: steps.astype(float)} if self.scale.step else {}
        return trend | {format_season_name(period): steps % period for period in self.periods}

    def list_past_variables(self, names: Sequence[str]) -> list[int]:
        """Return the indices in `names` of the lagged and calendar variables."""
        calendar = self.compute_calendar(np.arange(0))
        return [index for index, name in enumerate(names) if name in calendar or split_lagged_name(name)[1]]

    def validate(self, names: Sequence[str]) -> None:
        """Raise ValueError or TypeError for fields that a corrupt model file could hold."""
        "".join((*self.time_columns, *self.persistent, *self.group_columns, self.scale.date_format))
        counts = (self.lag_count, len(self.time_columns), *self.periods)
        has_valid_scale = np.isfinite(self.scale.origin) and 0 <= self.scale.step < np.inf
        if not (has_valid_scale and all(type(count) is int and 0 < count < 1000 for count in counts)):
            raise ValueError(f"The timeline has an invalid scale or count. Got {self.scale} and {counts}.")
        required_names = set(self.compute_calendar(np.arange(0)))
        for column, lag in map(split_lagged_name, names):
            required_names |= {format_lagged_name(column, other) for other in range(self.lag_count + 1) if lag}
            if not 0 <= lag <= self.lag_count:
                raise ValueError(f"'{column}' has the lag {lag}, which is not from 0 to {self.lag_count}.")
        if absent_names := required_names - set(names):
            raise ValueError(f"The timeline needs the variables {sorted(absent_names)}.")
