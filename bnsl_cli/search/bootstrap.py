"""Arc probabilities by the nonparametric bootstrap (Friedman, Goldszmidt and Wyner 1999)."""

from dataclasses import replace

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.cpdag import compute_cpdag, mark_intervened_pairs
from bnsl_cli.graph.graph import Graph
from bnsl_cli.search.complete_data import ArcSearch

MAX_SAMPLED_GRAPHS = 64
"""Only this many of the first replicates contribute their DAGs to `run.output.sampled_graphs`."""


def estimate_bootstrap_probabilities(
    data: Dataset, constraints: Constraints, search_arcs: ArcSearch, replicate_count: int, run: Run
) -> np.ndarray | None:
    """Return float[parent, child]: the frequency of each arc in the CPDAGs of `replicate_count` resamples of `data`.

    An undirected edge counts 0.5 in each direction. If no replicate finishes within the CPU limit, return
    `run.output.arc_probabilities` unchanged.
    """
    sampled_graphs: dict[int, list[tuple[str, str]]] = {}

    def run_replicate(index: int, branch: Run) -> tuple[tuple[np.ndarray, ...], np.ndarray] | None:
        """Return the (parents, children) and the weights of one replicate's arcs, or None if it timed out."""
        arcs = search_arcs(_draw_replicate(data, branch.rng), branch)
        # An interrupted search would lower the frequencies of the arcs that it did not evaluate.
        if branch.budget.timed_out:
            return None
        is_undirected = (arcs & arcs.T).any()
        if is_undirected:
            pattern = arcs
        else:
            pattern = compute_cpdag(
                arcs, fixed=~constraints.allowed.T | mark_intervened_pairs(data.names, data.intervened)
            )
            if index < MAX_SAMPLED_GRAPHS:
                sampled_graphs[index] = Graph(data.names, arcs).pairs()
        arc_indices = pattern.nonzero()
        return arc_indices, np.where(pattern.T[arc_indices], 0.5, 1.0)

    replicates = run.map_branches(run_replicate, range(replicate_count), split_budget=False)
    finished_replicates = [replicate for replicate in replicates if replicate]
    finished_count = len(finished_replicates)
    if finished_count < replicate_count:
        run.output.warnings.append(
            f"The CPU limit let only {finished_count} of {replicate_count} bootstrap searches finish."
        )
    if not finished_replicates:
        return run.output.arc_probabilities
    run.output.sampled_graphs = [sampled_graphs[index] for index in sorted(sampled_graphs)]
    arc_counts = np.zeros(constraints.allowed.shape)
    for arc_indices, weights in finished_replicates:
        arc_counts[arc_indices] += weights
    return arc_counts / finished_count


def _draw_replicate(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Return rows drawn with replacement, in whole clusters if they are dependent."""
    if data.design is None:
        return data.take_rows(rng.integers(data.row_count, size=data.row_count))
    row_indices, design = data.design.draw_bootstrap_rows(rng)
    return replace(data.take_rows(row_indices), design=design)
