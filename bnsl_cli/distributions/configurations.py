"""Integer keys for parent configurations. A configuration is one state for each parent."""

from collections.abc import Sequence
from math import prod

import numpy as np

from bnsl_cli.distributions.base import Columns

HASH_MULTIPLIER = 0x2545F4914F6CDD1D


def encode_configurations(parents: Columns, cardinalities: Sequence[int], row_count: int) -> np.ndarray:
    """Return each row's key: the index of its configuration, with the last parent changing fastest.

    If that index would overflow int64, the key is a hash of the configuration.
    """
    configuration_count = prod(cardinalities)
    overflows = configuration_count >= 2**63
    # Narrow integers are several times faster on long columns.
    keys: np.ndarray = np.zeros(row_count, np.uint16 if configuration_count < 2**16 else np.int64)
    for codes, cardinality in zip(parents, cardinalities, strict=True):
        keys *= HASH_MULTIPLIER if overflows else int(cardinality)
        np.add(keys, codes, out=keys, casting="unsafe")
    return keys.astype(np.int64, copy=False)


def find_key_indices(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the index of each of `keys` in `sorted_keys`, or len(sorted_keys) if it is absent."""
    # As unsigned integers, negative hashes are too large for a lookup table.
    max_key = int(max(sorted_keys.view(np.uint64).max(initial=0), keys.view(np.uint64).max(initial=0)))
    if max_key < len(keys):
        lookup_table = np.full(max_key + 1, len(sorted_keys))
        lookup_table[sorted_keys] = np.arange(len(sorted_keys))
        return lookup_table.take(keys)
    indices = sorted_keys.searchsorted(keys)
    is_present = np.append(sorted_keys, 0)[indices] == keys
    return np.where(is_present, indices, len(sorted_keys))


def enumerate_configurations(cardinalities: Sequence[int]) -> np.ndarray:
    """Return every configuration in the order of its key, as uint8[parent, configuration]."""
    return np.indices(cardinalities, np.uint8).reshape(len(cardinalities), prod(cardinalities))


def encode_row_bytes(columns: Columns | np.ndarray) -> np.ndarray:
    """Return each row of `columns` as one byte string, which np.unique sorts several times faster than rows."""
    rows = np.ascontiguousarray(np.transpose(columns))
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def count_distinct_rows(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each distinct row's first occurrence in `columns`, and its number of occurrences."""
    _, indices, counts = np.unique(encode_row_bytes(columns), return_index=True, return_counts=True)
    return indices, counts
