"""Splitting rows for cross-validation, so that no test row has a near copy among the training rows."""

from collections.abc import Iterator

import numpy as np

from bnsl_cli.data.dataset import MISSING, Dataset

FOLD_COUNT = 5
FIRST_TESTED_FRACTION = 0.5
"""In a time series, the rows before this fraction are only ever trained on."""


def iterate_folds(data: Dataset, target: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices of the training rows and the test rows of each fold. Every test row has a `target`.

    A time series is tested on later rows than it is trained on. Otherwise the folds are stratified by the target, and
    keep each group whole.
    """
    design = data.design
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.codes[target] != MISSING))
    if design is not None and design.lag_count and design.steps is not None:
        starts = np.quantile(
            design.steps[rows], np.linspace(FIRST_TESTED_FRACTION, 1, FOLD_COUNT + 1)[:-1], method="higher"
        )
        starts = np.unique(np.maximum(starts, design.steps.min() + 1))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            yield np.flatnonzero(design.steps < start), rows[(start <= design.steps[rows]) & (design.steps[rows] < end)]
        return
    groups = np.arange(data.row_count) if design is None or design.groups is None else design.groups
    _, first_indices, group_indices = np.unique(groups[rows], return_index=True, return_inverse=True)
    mean_labels = np.bincount(group_indices, data.columns[target][rows]) / np.bincount(group_indices)
    # Assigning the groups round-robin in order of the target stratifies the folds.
    fold_indices = (np.lexsort((first_indices, mean_labels)).argsort() % FOLD_COUNT)[group_indices]
    for fold in np.unique(fold_indices):
        test_rows = rows[fold_indices == fold]
        yield np.flatnonzero(~np.isin(groups, groups[test_rows])), test_rows
