"""The probability of each evidence row, with its missing values integrated out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnsl_cli.inference.engine.buckets import sum_configurations
from bnsl_cli.inference.engine.gaussian import compute_gaussian_log_evidence, find_gaussian_rows
from bnsl_cli.inference.engine.pruning import PrunedNetwork
from bnsl_cli.inference.engine.sampling import sample_posterior
from bnsl_cli.inference.engine.virtual import prune_to_evidence
from bnsl_cli.networks.network import Network

MAX_MEMBER_PATTERNS = 8
MAX_MEMBER_CELLS_PER_SAMPLE = 4
"""A member of an ensemble eliminates only a component's most frequent missingness patterns, and only if that takes
about as long as sampling. The members' sampling errors average out."""


def compute_log_evidence(
    network: Network,
    values: np.ndarray,
    intervened: frozenset[int],
    sample_count: int,
    rng: np.random.Generator,
    network_count: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log probability or density of each row of `values[variable, row]`, and a mask of the sampled rows.

    It is a sum over the fully observed families, and over the connected components of unobserved variables.
    `sample_count` is the total for one row over all `network_count` networks.
    """
    pruned = prune_to_evidence(network, values, intervened)
    log_evidence = np.zeros(pruned.row_count)
    has_factor = pruned.has_factor.copy()
    columns = list(map(pruned.get_column, range(len(values))))
    for child, parents in enumerate(network.parents):
        rows = np.flatnonzero(has_factor[child] & ~pruned.is_unobserved[[child, *parents]].any(axis=0))
        if len(rows):
            parent_columns = [columns[parent][rows] for parent in parents]
            log_evidence[rows] += network.distributions[child].compute_log_density(columns[child][rows], parent_columns)
            has_factor[child, rows] = False

    is_real = (np.arange(len(has_factor)) != pruned.target)[:, None]
    pruned = replace(pruned, is_unobserved=pruned.is_unobserved & is_real, has_factor=has_factor & is_real)
    is_pending = pruned.has_factor.any(axis=0) & (log_evidence > -np.inf)
    if len(rows := np.flatnonzero(is_pending & find_gaussian_rows(pruned))):
        log_evidence[rows] += compute_gaussian_log_evidence(pruned.select_rows(rows))
        is_pending[rows] = False
    is_sampled = np.zeros(pruned.row_count, bool)
    samples_per_network = -(-sample_count // network_count)
    for rows, component in _iterate_components(pruned, np.flatnonzero(is_pending)):
        terms = _eliminate_patterns(component, network_count, samples_per_network)
        sampled_rows = np.flatnonzero(np.isnan(terms))
        for samples in sample_posterior(component, sampled_rows, samples_per_network, rng, network_count):
            terms[samples.rows] = samples.log_evidence
        is_sampled[rows[sampled_rows]] = True
        log_evidence[rows] += terms
    return log_evidence, is_sampled


def _iterate_components(pruned: PrunedNetwork, rows: np.ndarray) -> Iterator[tuple[np.ndarray, PrunedNetwork]]:
    """For each variable, yield the `rows` in which it is the first of a component, and that component with the target.

    Unobserved variables are connected if they share a factor.
    """
    if not len(rows):
        return
    pruned = pruned.select_rows(rows)
    no_label = len(pruned.values)
    labels = np.where(pruned.is_unobserved, np.arange(no_label)[:, None], no_label)
    factor_labels = np.full_like(labels, no_label)
    children = [child for child in pruned.network.topological_order if pruned.has_factor[child].any()]
    previous_total = -1
    while (total := int(labels.sum())) != previous_total:
        previous_total = total
        children.reverse()
        for child in children:
            family = [child, *pruned.network.parents[child]]
            factor_labels[child] = np.where(pruned.has_factor[child], labels[family].min(axis=0), no_label)
            labels[family] = np.minimum(
                labels[family], np.where(labels[family] < no_label, factor_labels[child], no_label)
            )
    is_target = (np.arange(no_label) == pruned.target)[:, None]
    for label in np.unique(labels[labels < no_label]).tolist():
        subset = np.flatnonzero(labels[label] == label)
        is_unobserved, has_factor = ((array[:, subset] == label) | is_target for array in (labels, factor_labels))
        yield (
            rows[subset],
            PrunedNetwork(pruned.network, pruned.target, pruned.values[:, subset], is_unobserved, has_factor),
        )


def _eliminate_patterns(component: PrunedNetwork, network_count: int, sample_count: int) -> np.ndarray:
    """Return each row's exact log evidence, or NaN where it needs sampling. Rows with equal masks share one pass."""
    terms = np.full(component.row_count, np.nan)
    rows = np.flatnonzero(~component.is_unobserved[component.network.continuous_variables].any(axis=0))
    masks = np.packbits(np.vstack((component.is_unobserved, component.has_factor))[:, rows], axis=0)
    groups: dict[bytes, list[int]] = {}
    for row, mask in zip(rows.tolist(), masks.T, strict=True):
        groups.setdefault(mask.tobytes(), []).append(row)
    is_member = network_count > 1
    for group in sorted(groups.values(), key=len, reverse=True)[: MAX_MEMBER_PATTERNS if is_member else None]:
        max_cells = MAX_MEMBER_CELLS_PER_SAMPLE * sample_count * int(component.has_factor[:, group[0]].sum())
        terms[group] = sum_configurations(component.select_rows(np.array(group)), max_cells if is_member else None)
    return terms
