"""The mean outcome under each value of a treatment, by augmented inverse probability weighting.

A regression predicts each row's outcome at that value, and a weighted mean of its residuals corrects the average. The
estimate is consistent if either that regression or the model of the treatment is right (Robins, Rotnitzky and Zhao
1994). For a continuous treatment, the weights are its residuals given the covariates (Robinson 1988).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bnsl_cli.causal.ridge import FREE_PENALTY, MAX_PENALTY, TermBlock, fit_linear_ridge, fit_logistic_ridge
from bnsl_cli.causal.terms import MAX_NONLINEAR_VARIABLES, CovariateTerms, VariableTerms, build_continuous_terms
from bnsl_cli.data.sampling_design import sum_by_cluster

MAX_CONFOUNDER_SHRINKAGE = 0.05
"""The covariates' linear terms lose at most about this fraction, since what they lose remains as confounding."""
EXTREME_PROPENSITY_RATIO = 0.1
"""A row lacks overlap if its probability of some treatment is below this multiple of that treatment's frequency."""


@dataclass(frozen=True, eq=False)
class TreatmentModel:
    """The treatment's terms in the outcome regression, and the weights of that regression's residuals."""

    terms: VariableTerms
    level_terms: VariableTerms
    """The terms at each compared value, with one row for each."""
    weights: np.ndarray
    """float[level, row]"""
    overlap: float
    """The fraction of rows that could have had any level, or of a continuous treatment's variance that is free."""


class PotentialMeans(NamedTuple):
    """The estimated mean outcome under each level of the treatment."""

    means: np.ndarray
    influences: np.ndarray
    """float[level, cluster]: each cluster's contribution to the error."""
    shrinkage_errors: np.ndarray
    """float[level, term]: the error that each term's penalty may leave, at one prior standard deviation."""
    outcome_weights: np.ndarray
    """float[level, row]: the estimate is the sum of the outcomes times these."""


def fit_categorical_treatment(codes: np.ndarray, levels: Sequence[float], covariates: CovariateTerms) -> TreatmentModel:
    """Return the model of a treatment whose `codes` are all among `levels`."""
    row_count = len(codes)
    indicators = codes == np.array(levels)[:, None]
    blocks = _list_covariate_blocks(covariates)
    logits = [
        fit_logistic_ridge(blocks, is_level, covariates.row_weights).predictions
        for is_level in indicators[len(levels) == 2 :]
    ]
    propensities = expit([-logits[0], logits[0]] if len(levels) == 2 else logits)
    propensities /= propensities.sum(axis=0)
    ratios = propensities / np.average(indicators, 1, covariates.row_weights, keepdims=True)
    # The bound of Gruber, Phillips, Lee and van der Laan (2022), relative to each level's frequency.
    weights = (
        covariates.row_weights * indicators / np.maximum(ratios, min(10 / (row_count**0.5 * np.log(row_count)), 0.5))
    )
    frequencies = indicators[1:].mean(axis=1)
    return TreatmentModel(
        VariableTerms(2 * (indicators[1:].T - frequencies), np.empty((row_count, 0))),
        VariableTerms(2 * (np.eye(len(levels))[:, 1:] - frequencies), np.empty((len(levels), 0))),
        weights / weights.sum(axis=1, keepdims=True),
        overlap=float((ratios.min(axis=0) >= EXTREME_PROPENSITY_RATIO).mean()),
    )


def fit_continuous_treatment(values: np.ndarray, levels: Sequence[float], covariates: CovariateTerms) -> TreatmentModel:
    terms = build_continuous_terms(values, values)
    level_terms = build_continuous_terms(values, np.array(levels))
    doses = terms.linear[:, 0]
    residuals = doses - fit_linear_ridge(_list_covariate_blocks(covariates), doses, covariates.row_weights).predictions
    weights = (
        level_terms.linear * residuals * covariates.row_weights / max(residuals * doses @ covariates.row_weights, 1e-9)
    )
    return TreatmentModel(terms, level_terms, weights, overlap=float(residuals.var() / doses.var()))


def estimate_potential_means(
    treatment: TreatmentModel, covariates: CovariateTerms, outcomes: np.ndarray
) -> PotentialMeans:
    row_count = len(outcomes)
    outcome_mean = outcomes.mean()
    outcomes = outcomes - outcome_mean
    row_weights, clusters = covariates.row_weights, covariates.clusters
    row_shares = row_weights / row_weights.sum()
    fit = fit_linear_ridge(_list_outcome_blocks(treatment.terms, covariates), outcomes, row_weights)
    residuals = outcomes - fit.predictions
    smoother = row_weights[:, None] * fit.design @ fit.inverse_precision
    cluster_products = np.einsum("ck,ck->c", sum_by_cluster(smoother, clusters), sum_by_cluster(fit.design, clusters))
    cluster_sizes = np.unique_all(clusters)
    leverages = (cluster_products / cluster_sizes.counts)[cluster_sizes.inverse_indices]
    residuals_with_noise_variance = residuals / np.sqrt(np.maximum(1 - leverages, 0.05))
    prior_deviations = residuals_with_noise_variance.std() / np.sqrt(fit.penalties)

    results = []
    for *level_terms, weights in zip(*treatment.level_terms, treatment.weights, strict=True):
        terms = VariableTerms(*(np.tile(values, (row_count, 1)) for values in level_terms))
        design = np.hstack([block.values for block in _list_outcome_blocks(terms, covariates)])
        predictions = design @ fit.coefficients
        outcome_weights = weights + smoother @ (row_shares @ design - weights @ fit.design)
        results.append(
            (
                outcome_mean + outcome_weights @ outcomes,
                sum_by_cluster(
                    outcome_weights * residuals_with_noise_variance
                    + row_shares * (predictions - row_shares @ predictions),
                    clusters,
                ),
                (outcome_weights @ fit.design - row_shares @ design) * prior_deviations,
                outcome_weights,
            )
        )
    return PotentialMeans(*map(np.array, zip(*results, strict=True)))


def _list_covariate_blocks(covariates: CovariateTerms, max_linear_penalty: float = MAX_PENALTY) -> list[TermBlock]:
    intercept = TermBlock(np.ones((len(covariates.linear), 1)), FREE_PENALTY)
    return [intercept, TermBlock(covariates.linear, max_linear_penalty), *covariates.flexible]


def _list_outcome_blocks(treatment: VariableTerms, covariates: CovariateTerms) -> list[TermBlock]:
    max_linear_penalty = MAX_CONFOUNDER_SHRINKAGE * len(covariates.linear)
    modifiers = covariates.linear.T[:MAX_NONLINEAR_VARIABLES, :, None]
    return [
        TermBlock(treatment.linear, FREE_PENALTY),
        TermBlock(treatment.nonlinear),
        *_list_covariate_blocks(covariates, max_linear_penalty),
        TermBlock(covariates.weak, max_linear_penalty),
        *(TermBlock(treatment.linear * modifier) for modifier in modifiers),
    ]
