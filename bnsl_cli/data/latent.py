"""Latent variables as columns of a dataset: their names and their bins."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from bnsl_cli.data.dataset import Dataset

LATENT_NAME_PATTERN = re.compile(r"latent_[1-9][0-9]*")
BIN_WIDTHS = {3: 1.2, 5: 0.8, 7: 0.6, 9: 0.5}
"""For each number of bins, about the common width that loses least of a standard normal variable (Max 1960)."""
SEARCH_BIN_COUNT = 5


def choose_latent_names(count: int, used_names: Collection[str]) -> tuple[str, ...]:
    """Return latent_1, latent_2 and so on, without those that resemble one of `used_names`."""
    used_keys = {re.sub(r"[ _.]+", "", name.casefold()) for name in used_names}
    numbers = (number for number in range(1, count + len(used_keys) + 1) if f"latent{number}" not in used_keys)
    return tuple(f"latent_{number}" for number in numbers)[:count]


def list_latent_names(names: Iterable[str], observed_names: Collection[str]) -> list[str]:
    """Return those of a graph's `names` that denote latent variables, once each."""
    return [name for name in dict.fromkeys(names) if LATENT_NAME_PATTERN.fullmatch(name) and name not in observed_names]


def compute_latent_cuts(bin_count: int) -> tuple[float, ...]:
    return tuple((BIN_WIDTHS[bin_count] * (np.arange(1, bin_count) - bin_count / 2)).round(2).tolist())


def append_latent_columns(data: Dataset, names: Sequence[str], values: np.ndarray) -> Dataset:
    """Return `data` with values[latent, row] as further continuous variables."""
    codes = np.searchsorted(compute_latent_cuts(SEARCH_BIN_COUNT), values, "right").astype(np.uint8)
    return replace(
        data,
        codes=np.vstack((data.codes, codes)),
        names=(*data.names, *names),
        states=data.states + (tuple(map(str, range(SEARCH_BIN_COUNT))),) * len(names),
        user_order=(*(data.user_order or data.names), *names),
        continuous_values={**data.continuous_values, **dict(zip(names, values, strict=True))},
    )
