"""Recovering the decimals that were stored as float32: 0.1, not 0.10000000149011612."""

from typing import Any

import numpy as np
import pandas as pd

MAX_TYPED_DIGITS = 12
"""A fraction with more significant digits that float32 represents exactly is taken to be a widened float32."""


def to_python_values(values: "pd.Index[Any]") -> list[Any]:
    """Return `values` as Python objects. A float32 becomes the shortest decimal that rounds to it."""
    if values.dtype.kind != "f":
        return np.asarray(values.array, object).tolist()
    floats = np.asarray(values)
    if floats.itemsize == 8 and _is_widened_float32(floats):
        floats = floats.astype(np.float32)
    return list(map(float, map(str, floats))) if floats.itemsize < 8 else floats.tolist()


def _is_widened_float32(floats: np.ndarray) -> bool:
    """Return whether the float64 `floats` are exact in float32, and some have more than MAX_TYPED_DIGITS digits."""
    with np.errstate(over="ignore"):
        if not np.array_equal(floats.astype(np.float32), floats, equal_nan=True):
            return False
    fractions = floats[np.isfinite(floats) & (floats != np.floor(floats))]
    return any(float(f"{fraction:.{MAX_TYPED_DIGITS}g}") != fraction for fraction in fractions.tolist())
