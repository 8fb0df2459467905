"""A structure search on rows that are dependent or unequally weighted."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.graph import reorder_matrix
from bnsl_cli.search.arc_tests import compute_arc_log_odds
from bnsl_cli.search.complete_data import ArcSearch


def search_dependent_rows(data: Dataset, required: np.ndarray, search_arcs: ArcSearch, run: Run) -> np.ndarray:
    """Return the arcs of `search_arcs` that pass cluster-robust tests, and limit the confidences in `run.output`."""
    resample = data.resample_by_weights()
    arcs = search_arcs(resample, run)
    if resample is not data:
        run.output.imputed_data = None
    log_odds = compute_arc_log_odds(data, arcs, required)
    log_odds = np.minimum(log_odds, log_odds.T)
    _limit_confidences(data, log_odds, run)
    return arcs & (log_odds >= 0)


def _limit_confidences(data: Dataset, log_odds: np.ndarray, run: Run) -> None:
    """Scale each pair's probability down to its `log_odds`, and drop its arcs from as many of the sampled graphs."""
    output = run.output
    if output.pattern is not None:
        is_kept = reorder_matrix(log_odds >= 0, data.names, output.pattern.names)
        output.pattern = replace(output.pattern, arcs=output.pattern.arcs & is_kept)
    if output.arc_probabilities is None:
        return
    probabilities = output.arc_probabilities
    factors = np.minimum(expit(log_odds) / np.maximum(probabilities + probabilities.T, 1e-9), 1)
    output.arc_probabilities = probabilities * factors
    indices = {name: index for index, name in enumerate(data.names)}
    output.sampled_graphs = [
        [(parent, child) for parent, child in graph if run.rng.random() < factors[indices[parent], indices[child]]]
        for graph in output.sampled_graphs
    ]
