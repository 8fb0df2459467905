"""FLOP."""

import flopsearch
import numpy as np
import pandas as pd


def run_flop(data: pd.DataFrame, penalty: float, restarts: int) -> np.ndarray:
    """Return the CPDAG's adjacency matrix."""
    # FLOP marks a directed edge with 1, and an undirected one with 2 on both sides.
    return flopsearch.flop(data.to_numpy(float), penalty, restarts=restarts) > 0
