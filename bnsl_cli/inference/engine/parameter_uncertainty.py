"""The variation of a query's result over the posterior of the graph and the parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.design.predictor import IndexedColumn
from bnsl_cli.inference.engine.posterior import compute_exact_marginals
from bnsl_cli.inference.engine.pruning import PrunedNetwork, Query, prune_network
from bnsl_cli.inference.engine.sampling import WeightedSamples, sample_by_likelihood_weighting, sample_posterior
from bnsl_cli.inference.engine.tempering import normalise_weights
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import track_items

MIN_DRAW_COUNT = 224
MAX_DRAW_COUNT = 1000
FACTOR_DRAW_BUDGET = 1600
"""A query with few factors gets more draws, over all members, and so steadier quantiles."""
MIN_SAMPLE_COUNT = 800
MAX_SAMPLE_COUNT = 8000
MIN_ESS = 250
POOLED_MEMBER_COUNT = 4
"""So many members together need the effective sample size of a single answer."""
MAX_EXACT_COST = 1e6
"""A member whose variable elimination costs more is sampled once, and the samples are reweighted for each draw."""


def draw_posterior_expectations(members: Sequence[Network], query: Query, estimates: np.ndarray) -> np.ndarray:
    """Return float[member, draw, state or mean]: the result for one evidence row under draws of the parameters.

    `estimates[member]` is a precise result at the fitted parameters. Each draw adds to it the change that other
    parameters make in the same few samples, so the sampling error cancels, and no seed is needed.
    """
    rng = np.random.default_rng(0)
    pruned_members = [prune_network(member, query) for member in members]
    factor_count = np.mean([pruned.has_factor.sum() for pruned in pruned_members])
    draw_count = -(-int(np.clip(FACTOR_DRAW_BUDGET / factor_count, MIN_DRAW_COUNT, MAX_DRAW_COUNT)) // len(members))
    changes = np.array(
        [_draw_changes(pruned, draw_count, rng) for pruned in track_items("Computing the interval", pruned_members)]
    )
    draws = estimates[:, None] + changes
    return draws if query.target in members[0].continuous_variables else draws.clip(0, 1)


def _draw_changes(pruned: PrunedNetwork, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return float[draw, state or mean]: the change in the target's expectation under each posterior draw."""
    network = pruned.network
    # The steps of an unrolled network share their distributions, and so must share the draws.
    list_variants = cache(lambda distribution: [distribution, *distribution.sample_parameters(rng, draw_count)])
    children = np.flatnonzero(pruned.has_factor[:, 0]).tolist()
    variants_by_child = {child: list_variants(network.distributions[child]) for child in children}
    if not any(compute_exact_marginals(pruned, MAX_EXACT_COST)):
        return _reweight_samples(pruned, variants_by_child, rng)[1:]
    expectations = []
    for index in range(1 + draw_count):
        distributions = list(network.distributions)
        for child, variants in variants_by_child.items():
            distributions[child] = variants[index]
        drawn_network = replace(network, distributions=tuple(distributions))
        [(_, marginal)] = compute_exact_marginals(replace(pruned, network=drawn_network))
        expectations.append(marginal.expectations[0])
    return np.array(expectations[1:]) - expectations[0]


def _reweight_samples(
    pruned: PrunedNetwork, variants_by_child: dict[int, list[ConditionalDistribution]], rng: np.random.Generator
) -> np.ndarray:
    """Return the change in the target's expectation under each variant of the factors, by importance sampling.

    The product of many factors' weights would degenerate, so their changes are added. Each factor's changes are scaled
    to the part of their variance that is not sampling error.
    """
    samples = _draw_samples(pruned, rng)
    is_possible = samples.weights[0] > 0
    weights = samples.weights[0, is_possible]
    columns = {variable: values[0, is_possible] for variable, values in samples.columns.items()}
    network = pruned.network
    outputs = columns[pruned.target][:, None]
    if pruned.target not in network.continuous_variables:
        outputs = outputs == np.arange(len(network.states[pruned.target]))
    deviations = outputs - weights @ outputs
    squared_deviations = (deviations**2).sum(axis=1)
    indexed_columns = {variable: IndexedColumn.from_array(column) for variable, column in columns.items()}
    changes = []
    for child, variants in variants_by_child.items():
        parents = [indexed_columns[parent] for parent in network.parents[child]]
        log_densities = np.array([variant.compute_log_density(columns[child], parents) for variant in variants])
        with np.errstate(invalid="ignore"):
            differences = normalise_weights(np.log(weights) + log_densities - log_densities[0]) - weights
        change = np.nan_to_num(differences @ deviations)
        error_fraction = np.nansum(differences**2 @ squared_deviations) / ((change**2).sum() + 1e-300)
        changes.append(change * max(1 - error_fraction, 0) ** 0.5)
    return np.sum(changes, axis=0)


def _draw_samples(pruned: PrunedNetwork, rng: np.random.Generator) -> WeightedSamples:
    rows = np.zeros(1, int)
    samples = sample_by_likelihood_weighting(pruned, rows, MIN_SAMPLE_COUNT, rng)
    shortfall = np.nan_to_num(MIN_ESS * samples.inverse_ess[0], nan=np.inf)
    if shortfall > 1:
        [samples] = sample_posterior(
            pruned, rows, int(min(2 * shortfall * MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT)), rng, POOLED_MEMBER_COUNT
        )
    return samples
