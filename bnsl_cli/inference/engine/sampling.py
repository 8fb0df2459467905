"""Weighted samples of the unobserved variables: by importance sampling, or by tempering where that degenerates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.base import Columns
from bnsl_cli.distributions.design.predictor import IndexedColumn
from bnsl_cli.distributions.probability import compute_normal_cdf, sample_stratified_normal
from bnsl_cli.inference.engine.proposal import NoiseProposal, list_continuous_unknowns
from bnsl_cli.inference.engine.pruning import PrunedNetwork
from bnsl_cli.inference.engine.tempering import (
    choose_particle_count,
    compute_log_mean,
    normalise_weights,
    sample_by_tempering,
)
from bnsl_cli.inference.engine.truncation import find_observed_ranges, transform_truncated_noise
from bnsl_cli.inference.engine.virtual import ConfigurationIndex

MAX_BATCH_CELLS = 4_000_000
MIN_SHARED_FRACTION = 0.6
MIN_POOLED_ESS = 256
MIN_ESS = 6
"""Importance sampling has degenerated if the effective sample size is below these, in all networks or in one."""
MIN_SAMPLES_FOR_PROPOSAL = 5000
"""From this many samples over several rows, fitting a proposal costs less than it saves."""
PROPOSAL_EFFICIENCY = 4
MAX_POOLED_PROPOSAL_DRAWS = 1000
MIN_PROPOSAL_PAIRS = 2
MIN_PROPOSAL_ESS_FRACTION = 0.3
"""A proposal first gets this many times fewer samples, which suffice in the rows where their weights are even."""
PARTICLES_PER_EFFECTIVE_SAMPLE = 6
DRAWS_PER_PARTICLE = 32
"""Tempering evaluates the network about this many times, so it gets proportionally fewer samples."""
MAX_POOLED_COORDINATES = 200_000
"""The limit on particle count times dimension over all networks, for one row, unless the dimension requires more."""
ZERO_LOG_DENSITY = -1e6
"""Tempering substitutes this for log 0, so that particles can approach evidence under which all have density 0."""

DrawValues = Callable[[int, Columns, np.ndarray], np.ndarray]
"""Takes a variable, its parents' columns and a mask of evidence rows, and returns the variable's column."""
DrawNoise = Callable[[int, np.ndarray], np.ndarray]
"""Takes a variable and a mask of evidence rows, and returns standard normal noise for its column."""


@dataclass(frozen=True, eq=False)
class WeightedSamples:
    """Weighted samples for the evidence rows `rows` of a pruned network."""

    rows: np.ndarray
    columns: dict[int, np.ndarray]
    """For each variable in the pruned network, its values, of shape (row_count, sample_count)."""
    weights: np.ndarray
    """float[row, sample]. Each row sums to 1, or is NaN if all of its samples have likelihood 0."""
    inverse_ess: np.ndarray
    """For each row, the reciprocal of the effective sample size."""
    log_evidence: np.ndarray
    """For each row, an estimate of the logarithm of the integral of the product of the factors."""

    def select_rows(self, mask: np.ndarray) -> "WeightedSamples":
        columns = {variable: values[mask] for variable, values in self.columns.items()}
        return WeightedSamples(
            self.rows[mask], columns, self.weights[mask], self.inverse_ess[mask], self.log_evidence[mask]
        )


def sample_posterior(
    pruned: PrunedNetwork, rows: np.ndarray, sample_count: int, rng: np.random.Generator, network_count: int = 1
) -> Iterator[WeightedSamples]:
    """Yield samples that cover each of `rows` once, in batches of bounded size.

    `network_count` is the number of networks whose results will be averaged, each from `sample_count` samples.
    """
    if not len(rows):
        return
    is_degenerate = np.zeros(pruned.row_count, bool)
    is_degenerate[rows] = True
    for stage in _plan_stages(pruned, len(rows), sample_count, network_count, rng):
        for batch in split_rows(pruned, np.flatnonzero(is_degenerate), stage.sample_count):
            samples = stage.sample_rows(batch)
            is_usable = samples.inverse_ess * stage.required_ess <= 1
            is_degenerate[batch] = ~is_usable
            if is_usable.any():
                yield samples if is_usable.all() else samples.select_rows(is_usable)

    min_particle_count = PARTICLES_PER_EFFECTIVE_SAMPLE * _choose_min_ess(network_count)
    dimensions = pruned.is_unobserved.sum(axis=0)
    for dimension in np.unique(dimensions[is_degenerate]).tolist():
        budgeted_count = min(sample_count // DRAWS_PER_PARTICLE, MAX_POOLED_COORDINATES // (dimension * network_count))
        particle_count = choose_particle_count(dimension, max(budgeted_count, min_particle_count))
        for batch in split_rows(pruned, np.flatnonzero(is_degenerate & (dimensions == dimension)), particle_count):
            yield _sample_tempered_particles(pruned, batch, dimension, particle_count, sample_count, rng)


def _choose_min_ess(network_count: int) -> int:
    return max(MIN_POOLED_ESS // network_count, MIN_ESS)


class _Stage(NamedTuple):
    """An importance sampler, with its samples for each row and the effective sample size at which they suffice."""

    sample_rows: Callable[[np.ndarray], WeightedSamples]
    sample_count: int
    required_ess: float


def _plan_stages(
    pruned: PrunedNetwork, row_count: int, sample_count: int, network_count: int, rng: np.random.Generator
) -> list[_Stage]:
    """Return the importance samplers to try in turn."""
    min_ess = _choose_min_ess(network_count)
    first = _Stage(lambda rows: sample_by_likelihood_weighting(pruned, rows, sample_count, rng), sample_count, min_ess)
    if not list_continuous_unknowns(pruned):
        return [first]
    get_proposal = cache(lambda: NoiseProposal.fit(pruned, rng))
    state_count = count_cycled_states(pruned) or 1

    def plan_stage(draw_count: int, required_ess: float) -> _Stage:
        return _Stage(
            lambda rows: _sample_from_proposal(get_proposal(), rows, draw_count, rng),
            draw_count * state_count,
            required_ess,
        )

    if row_count > 1 and row_count * sample_count >= MIN_SAMPLES_FOR_PROPOSAL:
        affordable_count = min(sample_count // PROPOSAL_EFFICIENCY, MAX_POOLED_PROPOSAL_DRAWS // network_count)
        pair_count = max(affordable_count // (2 * state_count), MIN_PROPOSAL_PAIRS)
        first = plan_stage(2 * pair_count, min(MIN_PROPOSAL_ESS_FRACTION * 2 * pair_count, min_ess))
        sample_count = min(sample_count, PROPOSAL_EFFICIENCY * affordable_count)
    return [first, plan_stage(max(sample_count // state_count, PARTICLES_PER_EFFECTIVE_SAMPLE * min_ess), min_ess)]


def split_rows(pruned: PrunedNetwork, rows: np.ndarray, sample_count: int) -> Iterator[np.ndarray]:
    """Split `rows` into batches whose samples occupy about MAX_BATCH_CELLS array cells."""
    arrays_per_sample = 8 + int(pruned.has_factor.any(axis=1).sum())
    batch_size = max(1, MAX_BATCH_CELLS // (sample_count * arrays_per_sample))
    return (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))


def count_cycled_states(pruned: PrunedNetwork) -> int:
    """Return the number of target states that the samples cycle through, or 0 if the target is drawn."""
    network = pruned.network
    is_deterministic = isinstance(network.distributions[pruned.target], ConfigurationIndex)
    is_drawn = is_deterministic or pruned.target in network.continuous_variables
    return 0 if is_drawn else len(network.states[pruned.target])


def sample_by_likelihood_weighting(
    pruned: PrunedNetwork, rows: np.ndarray, sample_count: int, rng: np.random.Generator
) -> WeightedSamples:
    """Sample `rows` by likelihood weighting. A categorical target cycles through all states, even rare ones.

    A single row gets a Latin hypercube sample, whose error is too small to displace an interval.
    """
    state_count = count_cycled_states(pruned)
    sample_count += -sample_count % (state_count or 1)

    is_stratified = len(rows) == 1

    def draw_values(variable: int, parents: Columns, is_drawn: np.ndarray) -> np.ndarray:
        distribution = pruned.network.distributions[variable]
        if is_stratified:
            return distribution.transform_noise(draw_noise(variable, is_drawn), parents)
        return distribution.sample(parents, int(is_drawn.sum()) * sample_count, rng)

    def draw_noise(variable: int, is_drawn: np.ndarray) -> np.ndarray:
        if is_stratified:
            return sample_stratified_normal(sample_count, 1, rng)[:, 0]
        return rng.normal(size=int(is_drawn.sum()) * sample_count)

    target_states = np.arange(sample_count) % state_count if state_count else None
    columns, log_weights = _simulate_network(
        pruned.select_rows(rows), sample_count, draw_values, draw_noise, target_states
    )
    weights = normalise_weights(log_weights)
    log_evidence = compute_log_mean(log_weights) + np.log(state_count or 1)
    return WeightedSamples(rows, columns, weights, (weights**2).sum(axis=1), log_evidence)


def _sample_from_proposal(
    proposal: NoiseProposal, rows: np.ndarray, draw_count: int, rng: np.random.Generator
) -> WeightedSamples:
    """Sample `rows` with the noise of `proposal`. Each draw is repeated for every state of a categorical target."""
    pruned = proposal.pruned
    state_count = count_cycled_states(pruned)
    repeat_count = state_count or 1
    noise, log_ratios = proposal.draw_noise(rows, draw_count, rng)
    noise_by_variable = dict(zip(proposal.continuous, noise, strict=True))

    def get_noise(variable: int, is_drawn: np.ndarray) -> np.ndarray:
        drawn = noise_by_variable[variable] if variable in noise_by_variable else rng.normal(size=log_ratios.shape)
        return drawn[is_drawn].repeat(repeat_count, axis=1)

    def draw_values(variable: int, parents: Columns, is_drawn: np.ndarray) -> np.ndarray:
        return pruned.network.distributions[variable].transform_noise(get_noise(variable, is_drawn).ravel(), parents)

    sample_count = draw_count * repeat_count
    target_states = np.arange(sample_count) % state_count if state_count else None
    columns, log_weights = _simulate_network(
        pruned.select_rows(rows), sample_count, draw_values, get_noise, target_states
    )
    log_weights += log_ratios.repeat(repeat_count, axis=1)
    weights = normalise_weights(log_weights)
    inverse_ess = (weights.reshape(len(rows), draw_count, repeat_count).sum(axis=2) ** 2).sum(axis=1)
    return WeightedSamples(rows, columns, weights, inverse_ess, compute_log_mean(log_weights) + np.log(repeat_count))


def _sample_tempered_particles(
    pruned: PrunedNetwork,
    rows: np.ndarray,
    dimension: int,
    particle_count: int,
    max_count: int,
    rng: np.random.Generator,
) -> WeightedSamples:
    """Sample the Gaussian noise of each row's `dimension` unobserved variables, and keep `max_count` particles."""
    pruned = pruned.select_rows(rows)

    def compute_log_likelihood(noise: np.ndarray, active_rows: np.ndarray) -> np.ndarray:
        return _simulate_from_noise(pruned.select_rows(active_rows), noise, None, ZERO_LOG_DENSITY)[1]

    noise, inverse_ess, log_evidence = sample_by_tempering(
        compute_log_likelihood, (len(rows), particle_count, dimension), rng
    )
    noise = noise[:, :: -(-particle_count // max_count)]
    # Each particle is divided among the target's states in proportion to their likelihoods (Rao-Blackwellisation).
    states: list[int | None] = [*range(count_cycled_states(pruned))] or [None]
    columns_by_state, log_likelihoods = zip(
        *(_simulate_from_noise(pruned, noise, state) for state in states), strict=True
    )
    weights = np.nan_to_num(normalise_weights(np.stack(log_likelihoods, axis=-1))).reshape(len(rows), -1)
    columns = {
        variable: np.stack([columns[variable] for columns in columns_by_state], axis=-1).reshape(weights.shape)
        for variable in columns_by_state[0]
    }
    totals = np.where(weights.any(axis=1) & np.isfinite(inverse_ess), weights.sum(axis=1), np.nan)
    log_evidence = np.where(weights.any(axis=1), log_evidence + np.log(len(states)), -np.inf)
    return WeightedSamples(rows, columns, weights / totals[:, None], inverse_ess + 1 / totals, log_evidence)


def _simulate_from_noise(
    pruned: PrunedNetwork, noise: np.ndarray, target_state: int | None, zero_log_density: float = -np.inf
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Simulate with noise[row, particle, k] for each row's k-th unobserved variable.

    Without `target_state`, the noise of a categorical target picks each of its states with equal probability.
    """
    noise_indices = pruned.is_unobserved.cumsum(axis=0) - 1

    def get_noise(variable: int, is_drawn: np.ndarray) -> np.ndarray:
        return noise[np.flatnonzero(is_drawn), :, noise_indices[variable, is_drawn]]

    def draw_values(variable: int, parents: Columns, is_drawn: np.ndarray) -> np.ndarray:
        return pruned.network.distributions[variable].transform_noise(get_noise(variable, is_drawn).ravel(), parents)

    target_states = None if target_state is None else np.array(target_state)
    if target_state is None and (state_count := count_cycled_states(pruned)):
        target_states = compute_normal_cdf(get_noise(pruned.target, pruned.is_unobserved[pruned.target])) * state_count
    return _simulate_network(pruned, noise.shape[1], draw_values, get_noise, target_states, zero_log_density)


def _simulate_network(
    pruned: PrunedNetwork,
    sample_count: int,
    draw_values: DrawValues,
    draw_noise: DrawNoise,
    target_states: np.ndarray | None,
    zero_log_density: float = -np.inf,
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Draw the unobserved variables in topological order. Return all columns and the log-likelihood of the others.

    A categorical target is not drawn from its parents, but takes `target_states` and is weighted like evidence.
    A variable with an observed range is drawn inside it, and weighted by the probability of that range.
    """
    network = pruned.network
    is_relevant = np.asarray(pruned.has_factor.any(axis=1))
    children = [child for child in network.topological_order if is_relevant[child]]
    variables = {member for child in children for member in (child, *network.parents[child])}
    columns = {variable: pruned.get_column(variable)[:, None].repeat(sample_count, axis=1) for variable in variables}
    log_likelihood = np.zeros((pruned.row_count, sample_count))
    ranges = find_observed_ranges(pruned)
    get_indexed_column = cache(lambda variable: IndexedColumn.from_array(columns[variable].ravel()))
    for child in children:
        distribution = network.distributions[child]
        is_drawn = pruned.is_unobserved[child]
        if child == pruned.target and target_states is not None:
            columns[child][:] = target_states
            is_drawn = np.zeros_like(is_drawn)
        if is_drawn.any():
            parents = [columns[parent][is_drawn].ravel() for parent in network.parents[child]]
            if child in ranges:
                noise = draw_noise(child, is_drawn).ravel()
                drawn, log_masses = transform_truncated_noise(distribution, noise, parents, ranges[child])
                log_likelihood[is_drawn] += np.maximum(log_masses, zero_log_density).reshape(-1, sample_count)
            else:
                drawn = draw_values(child, parents, is_drawn)
            columns[child][is_drawn] = drawn.reshape(-1, sample_count)
        if (is_weighted := pruned.has_factor[child] & ~is_drawn).any():
            # Evaluating a few rows too many costs less than locating the parents' values again for each child.
            if is_weighted.mean() > MIN_SHARED_FRACTION:
                parents = list(map(get_indexed_column, network.parents[child]))
                log_densities = distribution.compute_log_density(columns[child].ravel(), parents)
                log_densities = log_densities.reshape(-1, sample_count)[is_weighted]
            else:
                parents = [columns[parent][is_weighted].ravel() for parent in network.parents[child]]
                log_densities = distribution.compute_log_density(columns[child][is_weighted].ravel(), parents)
            if zero_log_density > -np.inf:
                log_densities[log_densities == -np.inf] = zero_log_density
            log_likelihood[is_weighted] += log_densities.reshape(-1, sample_count)
    return columns, log_likelihood
