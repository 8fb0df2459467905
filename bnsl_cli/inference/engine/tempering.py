"""A sequential Monte Carlo sampler (Del Moral, Doucet and Jasra 2006) for many posteriors at once.

Each posterior is N(u; 0, I) L(u). The particles pass through N(u; 0, I) L(u)^β for a rising β from 0 to 1, and are
resampled and moved by Metropolis-Hastings at each step. Arrays have the shape (row_count, particle_count, dimension),
with one posterior for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PARTICLES_PER_COVARIANCE_ENTRY = 3
MAX_REQUIRED_PARTICLES = 3000
STEP_ESS_FRACTION = 0.5
"""Each step raises β until the effective sample size falls to this fraction of the particles."""
MAX_STEPS = 200
MAX_MOVES_PER_STEP = 12
MAX_CORRELATION = 0.3
"""The moves of a step end once the particles are at most this correlated with their positions before them."""
TARGET_ACCEPTANCE = 0.3
BISECTION_COUNT = 12
MIN_LOG_INCREMENT = -60.0

LogLikelihood = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes particles and the indices of their rows, and returns float[row, particle]."""


def choose_particle_count(dimension: int, requested_count: int) -> int:
    """Return at least `requested_count`, and enough particles to estimate a covariance matrix of this dimension."""
    required_count = min(PARTICLES_PER_COVARIANCE_ENTRY * dimension**2, MAX_REQUIRED_PARTICLES)
    return max(requested_count, required_count)


def normalise_weights(log_weights: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1 along the last axis, or are NaN where all of `log_weights` are -inf."""
    with np.errstate(invalid="ignore"):
        weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def compute_log_mean(log_weights: np.ndarray) -> np.ndarray:
    """Return the logarithm of the mean of exp(log_weights) along the last axis."""
    maxima = np.maximum(log_weights.max(axis=-1), -1e300)
    with np.errstate(divide="ignore"):
        return maxima + np.log(np.exp(log_weights - maxima[..., None]).mean(axis=-1))


def sample_by_tempering(
    compute_log_likelihood: LogLikelihood, shape: tuple[int, int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return equally weighted particles of `shape`, each row's reciprocal effective sample size, and its log E[L].

    The second is a conservative estimate: the sum over the steps, each inflated by the correlation that its moves left.
    It is NaN for a row that does not reach β = 1. The log-likelihoods must be finite.
    """
    row_count = shape[0]
    positions = rng.normal(size=shape)
    log_likelihoods = compute_log_likelihood(positions, np.arange(row_count))
    exponents = np.zeros(row_count)
    step_sizes = np.ones(row_count)
    inverse_ess = np.zeros(row_count)
    log_evidence = np.zeros(row_count)
    for _ in range(MAX_STEPS):
        rows = np.flatnonzero(exponents < 1)
        if not len(rows):
            break
        increments = _choose_increments(log_likelihoods[rows], 1 - exponents[rows])
        exponents[rows] = np.where(increments < 1 - exponents[rows], exponents[rows] + increments, 1)
        weights = normalise_weights(increments[:, None] * log_likelihoods[rows])
        log_evidence[rows] += compute_log_mean(increments[:, None] * log_likelihoods[rows])

        # The weighted particles give better moments than the resampled ones.
        proposal = _GaussianProposal.from_particles(positions[rows], weights)
        ancestors = rows[:, None], draw_systematic_ancestors(weights, rng, shape[1])
        population = _ParticlePopulation(
            compute_log_likelihood, rows, positions[ancestors], log_likelihoods[ancestors], exponents[rows]
        )
        step_sizes[rows], correlations = population.move_particles(proposal, step_sizes[rows], rng)
        inverse_ess[rows] += (weights**2).sum(axis=1) / (1 - correlations)
        positions[rows] = population.positions
        log_likelihoods[rows] = population.log_likelihoods
    return positions, np.where(exponents == 1, inverse_ess, np.nan), log_evidence


def _choose_increments(log_likelihoods: np.ndarray, remainders: np.ndarray) -> np.ndarray:
    """Return the largest increase of β, up to `remainders`, that keeps STEP_ESS_FRACTION of the particles."""
    min_ess = STEP_ESS_FRACTION * log_likelihoods.shape[1]

    def is_acceptable(log_increments: np.ndarray) -> np.ndarray:
        weights = normalise_weights(np.exp(log_increments)[:, None] * log_likelihoods)
        return (weights**2).sum(axis=1) * min_ess <= 1

    lower = np.full(len(remainders), MIN_LOG_INCREMENT)
    upper = np.log(remainders)
    is_last_step = is_acceptable(upper)
    for _ in range(0 if is_last_step.all() else BISECTION_COUNT):
        middle = (lower + upper) / 2
        is_lower_bound = is_acceptable(middle)
        lower = np.where(is_lower_bound, middle, lower)
        upper = np.where(is_lower_bound, upper, middle)
    return np.where(is_last_step, remainders, np.exp(lower))


def draw_systematic_ancestors(weights: np.ndarray, rng: np.random.Generator, draw_count: int) -> np.ndarray:
    """Return int[row, draw]: the index of the ancestor of each of `draw_count` new particles."""
    row_count, particle_count = weights.shape
    cumulative = weights.cumsum(axis=1)
    cumulative *= draw_count / cumulative[:, -1:]
    boundaries = np.minimum(np.floor(cumulative + rng.random((row_count, 1))), draw_count).astype(int)
    boundaries[:, -1] = draw_count
    copy_counts = np.diff(boundaries, prepend=0)
    return np.tile(np.arange(particle_count), row_count).repeat(copy_counts.ravel()).reshape(row_count, draw_count)


@dataclass(frozen=True, eq=False)
class _GaussianProposal:
    """A normal approximation of each row's posterior."""

    means: np.ndarray
    colouring: np.ndarray
    """float[row, dimension, dimension]: maps standard normal row vectors to deviations from the mean."""
    whitening: np.ndarray
    """The inverse of `colouring`."""

    @classmethod
    def from_particles(cls, positions: np.ndarray, weights: np.ndarray) -> "_GaussianProposal":
        """Return the proposal with the weighted mean and covariance of `positions`."""
        means = weights[:, None, :] @ positions
        deviations = positions - means
        variances, axes = np.linalg.eigh((deviations * weights[..., None]).transpose(0, 2, 1) @ deviations)
        scales = np.sqrt(np.maximum(variances, 1e-16 * variances[:, -1:] + 1e-30))[:, None, :]
        return cls(means, (axes * scales).transpose(0, 2, 1), axes / scales)


@dataclass(frozen=True, eq=False)
class _ParticlePopulation:
    """The particles of the rows that are still being tempered. The moves change its arrays in place."""

    compute_log_likelihood: LogLikelihood
    rows: np.ndarray
    positions: np.ndarray
    log_likelihoods: np.ndarray
    exponents: np.ndarray

    def move_particles(
        self, proposal: _GaussianProposal, step_sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move the particles until they decorrelate. Return the adapted `step_sizes` and the residual correlations.

        Preconditioned Crank-Nicolson moves suit a posterior with one mode. They alternate with differential
        evolution moves (ter Braak 2006), whose steps fit each of several modes and can jump between them.
        """
        initial = (self.positions - proposal.means) @ proposal.whitening
        active = np.arange(len(self.rows))
        correlations = np.ones(len(self.rows))
        for move_index in range(MAX_MOVES_PER_STEP):
            if move_index % 2:
                self._accept_candidates(active, _propose_differences(self.positions[active], rng), 0.0, rng)
            else:
                acceptance = self._move_by_crank_nicolson(active, proposal, step_sizes[active, None, None], rng)
                step_sizes[active] = np.minimum(step_sizes[active] * np.exp(2 * (acceptance - TARGET_ACCEPTANCE)), 1)
            current = (self.positions[active] - proposal.means[active]) @ proposal.whitening[active]
            correlations[active] = 1 - ((current - initial[active]) ** 2).mean(axis=(1, 2)) / 2
            active = active[correlations[active] > MAX_CORRELATION]
            if not len(active):
                break
        return step_sizes, correlations.clip(0, 0.99)

    def _move_by_crank_nicolson(
        self, active: np.ndarray, proposal: _GaussianProposal, step_sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Apply one preconditioned Crank-Nicolson move to the rows `active`, and return their acceptance rates."""
        current = (self.positions[active] - proposal.means[active]) @ proposal.whitening[active]
        proposed = np.sqrt(1 - step_sizes**2) * current + step_sizes * rng.normal(size=current.shape)
        log_hastings_ratio = (_compute_squared_norms(proposed) - _compute_squared_norms(current)) / 2
        candidates = proposal.means[active] + proposed @ proposal.colouring[active]
        return self._accept_candidates(active, candidates, log_hastings_ratio, rng)

    def _accept_candidates(
        self,
        active: np.ndarray,
        candidates: np.ndarray,
        log_hastings_ratio: np.ndarray | float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Apply the Metropolis-Hastings rule, and return each row's acceptance rate."""
        positions = self.positions[active]
        log_likelihoods = self.compute_log_likelihood(candidates, self.rows[active])
        log_ratio = self.exponents[active, None] * (log_likelihoods - self.log_likelihoods[active])
        log_ratio += (_compute_squared_norms(positions) - _compute_squared_norms(candidates)) / 2 + log_hastings_ratio
        is_accepted = log_ratio > -rng.standard_exponential(log_ratio.shape)
        self.positions[active] = np.where(is_accepted[..., None], candidates, positions)
        self.log_likelihoods[active] = np.where(is_accepted, log_likelihoods, self.log_likelihoods[active])
        return is_accepted.mean(axis=1)


def _propose_differences(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a random multiple of the difference between two other particles, in a random subset of the coordinates."""
    _, particle_count, dimension = positions.shape
    first, second = rng.integers(particle_count, size=(2, particle_count))
    # A multiple of 1 jumps between modes. The others are log-uniform from 1/30 to 1.
    multiples = np.minimum(30 ** rng.uniform(-1, 0.5, (particle_count, 1)), 1)
    subset_fractions = np.minimum(float(dimension) ** rng.uniform(-1, 1, (particle_count, 1)), 1)
    is_changed = rng.random((particle_count, dimension)) < subset_fractions
    return positions + multiples * is_changed * (positions[:, first] - positions[:, second])


def _compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", vectors, vectors)
