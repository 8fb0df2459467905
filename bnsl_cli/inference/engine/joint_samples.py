"""Unweighted samples of all variables, under the evidence of one row."""

from collections.abc import Sequence

import numpy as np

from bnsl_cli.inference.engine.buckets import find_configurations
from bnsl_cli.inference.engine.pruning import PrunedNetwork
from bnsl_cli.inference.engine.sampling import sample_posterior
from bnsl_cli.inference.engine.tempering import draw_systematic_ancestors
from bnsl_cli.inference.engine.virtual import prune_to_evidence
from bnsl_cli.networks.network import Network

MIN_BATCH_SAMPLES = 4000
MAX_BATCH_CELLS = 8_000_000
BATCH_SAMPLES_PER_ROW = 8
MAX_POOLED_SAMPLES = 4_000_000
MAX_BATCH_COUNT = 12
"""Sampling stops at these limits even if the effective sample size is below the one that was requested."""


def draw_joint_samples(
    networks: Sequence[Network],
    values: np.ndarray,
    intervened: frozenset[int],
    row_count: int,
    rng: np.random.Generator,
    ess_per_row: float,
) -> tuple[list[np.ndarray], float]:
    """Return a column of `row_count` samples for each variable, from the equally weighted mixture of `networks`.

    The second result is the effective number of independent rows. It is 0, with no columns, if the evidence
    `values[variable, 0]` is impossible. Where resampling is needed, it aims at a pool of `ess_per_row` for each row.
    """
    parts = []
    effective_count = 0.0
    row_counts = rng.multinomial(row_count, np.full(len(networks), 1 / len(networks))).tolist()
    for network, count in zip(networks, row_counts, strict=True):
        if not count:
            continue
        pruned = prune_to_evidence(network, values, intervened)
        columns, ess = find_configurations(pruned, len(networks), count, rng), float(count)
        if columns is None:
            columns, ess = _resample_ancestors(pruned, len(networks), count, count * ess_per_row, rng)
        if not columns:
            return [], 0.0
        for child in network.topological_order:
            if not np.isnan(values[child, 0]):
                columns[child] = pruned.get_column(child).repeat(count)
            elif child not in columns:
                parents = [columns[parent] for parent in network.parents[child]]
                columns[child] = network.distributions[child].sample(parents, count, rng)
        parts.append(columns)
        effective_count += min(ess, count)
    order = rng.permutation(row_count)
    return [np.concatenate([part[index] for part in parts])[order] for index in range(len(values))], effective_count


def _resample_ancestors(
    pruned: PrunedNetwork, network_count: int, row_count: int, required_ess: float, rng: np.random.Generator
) -> tuple[dict[int, np.ndarray], float]:
    """Return `row_count` resampled values of the evidence's unobserved ancestors, and the pool's effective size."""
    variables = np.flatnonzero(pruned.is_unobserved[:, 0]).tolist()
    max_batch_size = MAX_BATCH_CELLS // int(pruned.has_factor.sum())
    batch_size = min(max(MIN_BATCH_SAMPLES, BATCH_SAMPLES_PER_ROW * row_count), max_batch_size)
    max_sample_count = max(MAX_POOLED_SAMPLES // network_count, BATCH_SAMPLES_PER_ROW * row_count)
    batches = []
    ess = 0.0
    sample_count = 0
    for _ in range(MAX_BATCH_COUNT + row_count // batch_size):
        [samples] = sample_posterior(pruned, np.zeros(1, int), batch_size, rng, network_count)
        sample_count += batch_size
        if np.isfinite(samples.inverse_ess[0]):
            batches.append(samples)
            ess += 1 / samples.inverse_ess[0]
        if ess >= required_ess or sample_count >= max_sample_count or not batches:
            break
        batch_size = min(2 * batch_size, max_batch_size)
    if not batches:
        return {}, 0.0
    weights = np.hstack([batch.weights / batch.inverse_ess for batch in batches])
    [indices] = draw_systematic_ancestors(weights, rng, row_count)
    return {index: np.hstack([batch.columns[index][0] for batch in batches])[indices] for index in variables}, ess
