"""The compact form in which report.html holds the ensemble. templates/inference/model.js reads it."""

import base64
import json
import zlib
from math import prod
from typing import Any

import numpy as np

from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.model.format import encode_ensemble

MAX_FACTOR_ENTRY_COUNT = 650_000
"""The budget for all covariance factors together. Each entry takes two bytes."""
MIN_FACTOR_RANK = 4
MAX_DOUBLE_PRECISION_ENTRY_COUNT = 50_000
"""Tables with more entries than this, all together, are rounded to single precision."""


def pack_ensemble(ensemble: Ensemble) -> str:
    """Return `ensemble` as base64 of a zlib stream: the JSON of its parts, a zero byte, and the bytes of its arrays.

    The parts are those of model.json, but an array has an `offset` into the bytes, and a `scale` for its entries.
    """
    parts = encode_ensemble(ensemble)["parts"]
    factor_indices = _find_referenced_parts(parts, ("covariance_factor",))
    table_indices = _find_referenced_parts(parts, ("probabilities", "concentrations"))
    table_entry_count = sum(prod(parts[index]["shape"]) for index in table_indices)
    max_rank = _choose_max_rank([parts[index]["shape"] for index in factor_indices])
    rng = np.random.default_rng(0)
    array_bytes = bytearray()
    for index, part in enumerate(parts):
        if "base64" not in part:
            continue
        array = np.frombuffer(base64.b64decode(part["base64"]), part["type"]).reshape(part["shape"])
        scale = 1.0
        if index in factor_indices:
            array = _reduce_rank(array, max_rank, rng)
            scale = float(np.abs(array).max(initial=0)) or 1.0
            array = (array / scale).astype("<f2")
        elif index in table_indices and table_entry_count > MAX_DOUBLE_PRECISION_ENTRY_COUNT:
            array = array.astype("<f4")
        parts[index] = {"type": array.dtype.str, "shape": array.shape, "offset": len(array_bytes), "scale": scale}
        array_bytes += array.tobytes()
    header = json.dumps(parts, separators=(",", ":")).encode()
    return base64.b64encode(zlib.compress(header + b"\0" + array_bytes, level=1)).decode()


def _find_referenced_parts(parts: list[Any], keys: tuple[str, ...]) -> set[int]:
    """Return the indices of the parts that any record refers to under one of `keys`."""
    return {part[key]["part"] for part in parts if isinstance(part, dict) for key in keys if key in part}


def _choose_max_rank(shapes: list[tuple[int, ...]]) -> int:
    """Return the greatest rank at which factors of `shapes` fit MAX_FACTOR_ENTRY_COUNT, or else MIN_FACTOR_RANK."""
    ranks = np.array([shape[0] for shape in shapes], int)
    weight_counts = np.array([prod(shape[1:]) for shape in shapes], int)
    candidates = range(ranks.max(initial=0), MIN_FACTOR_RANK, -1)
    fitting = (rank for rank in candidates if np.minimum(ranks, rank) @ weight_counts <= MAX_FACTOR_ENTRY_COUNT)
    return next(fitting, MIN_FACTOR_RANK)


def _reduce_rank(factor: np.ndarray, max_rank: int, rng: np.random.Generator) -> np.ndarray:
    """Return a covariance factor with at most `max_rank` axes, whose covariance is that of `factor` in expectation.

    Axes are added in groups, with random signs. Dropping the minor axes instead would make every interval too narrow.
    """
    if len(factor) <= max_rank:
        return factor
    projection = np.arange(max_rank)[:, None] == np.arange(len(factor)) % max_rank
    return np.tensordot(projection * rng.choice([-1.0, 1.0], len(factor)), factor, 1)
