"""A normal proposal for the noise of the unobserved continuous variables, which takes the evidence into account.

The network is simulated once, and each noise is regressed on one score for each observed variable. The proposal is
exact for a linear Gaussian network, and close for a latent variable with monotone effects on its children.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnsl_cli.inference.engine.pruning import PrunedNetwork

MIN_SIMULATED_ROWS = 1000
SIMULATED_ROWS_PER_VARIABLE = 20
VARIANCE_INFLATION = 1.15
"""A proposal that is narrower than the posterior gives weights of unbounded variance."""
RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class NoiseProposal:
    """The regression of the noise of `continuous` on the scores of the observed variables."""

    pruned: PrunedNetwork
    continuous: list[int]
    slopes: np.ndarray
    """float[continuous variable, scored variable]"""
    residual_covariance: np.ndarray
    score_precision: np.ndarray
    row_scores: np.ndarray
    """float[scored variable, row], with NaN where it is unobserved."""

    @classmethod
    def fit(cls, pruned: PrunedNetwork, rng: np.random.Generator) -> "NoiseProposal":
        network = pruned.network
        continuous = list_continuous_unknowns(pruned)
        children = [child for child in network.topological_order if pruned.has_factor[child].any()]
        variables = sorted({member for child in children for member in (child, *network.parents[child])})
        row_count = max(MIN_SIMULATED_ROWS, SIMULATED_ROWS_PER_VARIABLE * len(variables))
        row_indices = rng.integers(pruned.row_count, size=row_count)
        columns = {variable: pruned.get_column(variable)[row_indices] for variable in variables}
        noise = {child: rng.normal(size=row_count) for child in children}
        for child in children:
            parents = [columns[parent] for parent in network.parents[child]]
            columns[child] = network.distributions[child].transform_noise(noise[child], parents)

        responses = np.array([noise[variable] for variable in continuous])
        scored = [variable for variable in variables if not np.isnan(pruned.values[variable]).all()]
        simulated_scores, row_scores = np.empty((len(scored), row_count)), np.empty((len(scored), pruned.row_count))
        for index, variable in enumerate(scored):
            values = np.append(columns[variable], pruned.get_column(variable))
            if variable in network.continuous_variables:
                scores = _compute_normal_scores(values, row_count)
            else:
                scores = _compute_state_scores(values.astype(int), responses)
            simulated_scores[index], row_scores[index] = np.split(scores - scores[:row_count].mean(), [row_count])
        row_scores[np.isnan(pruned.values[scored])] = np.nan
        stacked = np.vstack((responses, simulated_scores))
        covariance = stacked @ stacked.T / row_count + RIDGE * np.eye(len(stacked))
        (noise_covariance, cross), (_, score_covariance) = (
            np.hsplit(block, [len(continuous)]) for block in np.vsplit(covariance, [len(continuous)])
        )
        precision = np.linalg.inv(score_covariance)
        slopes = np.linalg.solve(score_covariance, cross.T).T
        return cls(pruned, continuous, slopes, noise_covariance - slopes @ cross.T, precision, row_scores)

    def draw_noise(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return noise[continuous variable, row, draw], in antithetic pairs, and log N(noise) / q(noise)[row, draw]."""
        is_unknown = self.pruned.is_unobserved[self.continuous][:, rows].T
        is_unscored = np.isnan(self.row_scores[:, rows]).T
        noise = np.zeros((len(self.continuous), len(rows), count))
        log_ratios = np.zeros((len(rows), count))
        # Rows with equal numbers of both are solved in one batch.
        sizes = is_unknown.sum(axis=1) * (is_unscored.shape[1] + 1) + is_unscored.sum(axis=1)
        for size in np.unique(sizes).tolist():
            group = np.flatnonzero(sizes == size)
            unknown, unscored = (
                np.nonzero(mask[group])[1].reshape(len(group), -1) for mask in (is_unknown, is_unscored)
            )
            means, covariances = self._condition_on_scores(rows[group], unknown, unscored)
            factors = np.linalg.cholesky(VARIANCE_INFLATION * covariances)
            standard_noise = _sample_antithetic_normal(unknown.shape, count, rng)
            noise[unknown, group[:, None]] = drawn = means + factors @ standard_noise
            log_determinants = np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
            log_ratios[group] = log_determinants + (standard_noise**2 - drawn**2).sum(axis=1) / 2
        return noise, log_ratios

    def _condition_on_scores(
        self, rows: np.ndarray, unknown: np.ndarray, unscored: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean[row, k, 1] and covariance[row, k, k] of the noise of unknown[row, k].

        unscored[row, j] are the variables whose scores the row lacks. Those are normal given the other scores.
        """
        scores = np.nan_to_num(self.row_scores[:, rows].T)
        score_covariances = np.linalg.inv(self.score_precision[unscored[:, :, None], unscored[:, None]])
        score_means = -score_covariances @ np.take_along_axis(scores @ self.score_precision, unscored, 1)[..., None]
        slopes = self.slopes[unknown[:, :, None], unscored[:, None]]
        means = np.take_along_axis(scores @ self.slopes.T, unknown, 1)[..., None] + slopes @ score_means
        residual_covariances = self.residual_covariance[unknown[:, :, None], unknown[:, None]]
        return means, residual_covariances + slopes @ score_covariances @ slopes.transpose(0, 2, 1)


def _sample_antithetic_normal(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return float[*shape, count]: standard normal vectors, each with one value in each of `count` equal strata."""
    from scipy.special import ndtri

    pair_count = -(-count // 2)
    strata = rng.permuted(np.broadcast_to(np.arange(pair_count), (math.prod(shape), pair_count)), axis=1)
    values = ndtri((strata + rng.uniform(1e-9, 1, strata.shape)) / (2 * pair_count)) * rng.choice((-1, 1), strata.shape)
    return np.hstack((values, -values))[:, :count].reshape(*shape, count)


def list_continuous_unknowns(pruned: PrunedNetwork) -> list[int]:
    """Return the continuous variables that are unobserved in some row."""
    return [variable for variable in pruned.network.continuous_variables if pruned.is_unobserved[variable].any()]


def _compute_normal_scores(values: np.ndarray, simulated_count: int) -> np.ndarray:
    """Return the normal score of each of `values` among the first `simulated_count`."""
    from scipy.special import ndtri

    reference = np.sort(values[:simulated_count])
    ranks = reference.searchsorted(values) + reference.searchsorted(values, "right")
    return ndtri((ranks + 1) / (2 * simulated_count + 2))


def _compute_state_scores(states: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Return a score for each of `states`: the one that correlates most with responses[noise, simulated row]."""
    simulated = states[: responses.shape[1]]
    scales = np.sqrt(np.bincount(simulated, minlength=states.max() + 1) + 1)
    sums = np.array([np.bincount(simulated, response, len(scales)) for response in responses])
    return (np.linalg.svd(sums / scales, full_matrices=False)[2][0] / scales)[states] * len(simulated) ** 0.5
