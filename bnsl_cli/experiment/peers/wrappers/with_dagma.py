"""DAGMA with a linear model and a least-squares loss."""

from contextlib import redirect_stderr
from io import StringIO

import numpy as np
import pandas as pd
from dagma.linear import DagmaLinear


def run_dagma(data: pd.DataFrame, **options: float) -> np.ndarray:
    """Return the adjacency matrix of the weights above the threshold. `options` are keywords of `DagmaLinear.fit`."""
    # `fit` centres its argument in place, and always prints a progress bar.
    with redirect_stderr(StringIO()):
        return DagmaLinear("l2").fit(data.to_numpy(float, copy=True), **options) != 0
