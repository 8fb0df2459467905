"""Detecting duplicate rows that random sampling does not explain.

Each duplicate would count as independent evidence, and so produce spurious arcs.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.reading.cells import RawColumn

MIN_DISTINCT_ROWS = 20
MIN_DUPLICATED_ROWS = 5
MIN_COLUMNS = 6
MIN_DUPLICATE_FRACTION = 0.03
"""A smaller fraction of duplicates is harmless."""
MAX_ROW_MULTIPLICITY = 10
"""A row that occurs more often is a high-probability configuration, and not a copy."""
COLUMN_SUBSET_COUNT = 6
MAX_PARTIAL_MATCH_FRACTION = 0.2
MAX_CONFIGURATION_COVERAGE = 0.25
"""A table with a larger fraction of all possible rows may be a factorial design with equal replication."""


def deduplicate_rows(data: Dataset, excluded_columns: Sequence[RawColumn], mode: Literal["auto", "drop"]) -> np.ndarray:
    """Return the sorted indices of the rows of `data` to keep.

    The `mode` 'drop' removes all duplicates, and 'auto' those that sampling does not explain. Names and dates in
    `excluded_columns` still distinguish rows. Row numbers do not, since they may have been added after the copying.
    """
    identifiers = [column.codes for column in excluded_columns if not _is_row_number_column(column)]
    codes = [
        np.unique(column, return_inverse=True)[1] if column.dtype.kind == "f" else column
        for column in (*data.columns, *identifiers)
    ]
    _, first_indices, group_indices, counts = np.unique(
        _hash_rows(codes), return_index=True, return_inverse=True, return_counts=True
    )
    if mode == "drop" or _has_excess_duplicates(codes, first_indices, counts):
        return np.sort(first_indices)
    copy_count = np.gcd.reduce(counts)
    if (
        copy_count == 1
        or len(counts) < MIN_DISTINCT_ROWS
        or len(counts) > MAX_CONFIGURATION_COVERAGE * _count_configurations(codes, first_indices)
    ):
        return np.arange(data.row_count)
    # Random sampling does not give all the counts a common divisor, so the whole table was repeated.
    rows_by_group = group_indices.argsort(kind="stable")
    group_starts = counts.cumsum() - counts
    ranks_in_group = np.arange(data.row_count) - group_starts.repeat(counts)
    return np.sort(rows_by_group[ranks_in_group < (counts // copy_count).repeat(counts)])


def _is_row_number_column(column: RawColumn) -> bool:
    """Return whether `column` holds a different integer in each row."""
    is_distinct = np.bincount(column.codes).max() == 1
    return bool(is_distinct and all(text.strip().isdigit() for text in column.values if text))


def _has_excess_duplicates(codes: list[np.ndarray], first_indices: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the duplicates are copies. Distinct row i first occurs at `first_indices[i]`, `counts[i]` times.

    If sampled rows match in all the columns of `codes`, many more match in a random half of them. Copied rows have
    no such partial matches.
    """
    duplicated_count = np.count_nonzero(counts > 1)
    if len(counts) < MIN_DISTINCT_ROWS or duplicated_count < MIN_DUPLICATED_ROWS or len(codes) < MIN_COLUMNS:
        return False
    if counts.max() > MAX_ROW_MULTIPLICITY or len(counts) > (1 - MIN_DUPLICATE_FRACTION) * counts.sum():
        return False
    rng = np.random.default_rng(0)
    subset_column_count = (len(codes) + 1) // 2
    partial_match_fraction = 0.0
    for _ in range(COLUMN_SUBSET_COUNT):
        column_indices = rng.permutation(len(codes))[:subset_column_count]
        hashes = _hash_rows([codes[index][first_indices] for index in column_indices])
        _, group_indices, group_counts = np.unique(hashes, return_inverse=True, return_counts=True)
        has_partial_match = group_counts[group_indices] > 1
        partial_match_fraction += np.average(has_partial_match, weights=counts - 1) / COLUMN_SUBSET_COUNT
        if partial_match_fraction >= MAX_PARTIAL_MATCH_FRACTION:
            return False
    return True


def _count_configurations(codes: list[np.ndarray], row_indices: np.ndarray) -> float:
    """Return the product of the columns' cardinalities in the rows `row_indices`, up to a limit of 2**100."""
    log_count = sum(np.log2(len(np.unique(column[row_indices]))) for column in codes)
    return 2 ** min(log_count, 100)


def _hash_rows(codes: list[np.ndarray]) -> np.ndarray:
    """Return a 64-bit hash of each row: the sum of its `codes`, each times a random multiplier for its column."""
    hashes = np.zeros(len(codes[0]), np.int64)
    multipliers = np.random.PCG64(0).random_raw(len(codes)).view(np.int64)
    for column, multiplier in zip(codes, multipliers, strict=True):
        hashes += column.astype(np.int64) * multiplier
    return hashes
