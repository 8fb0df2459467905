"""Testing the linear model's latent variables under the mixture score.

A linear model takes any dependence that it cannot express for a latent variable, such as that between the children of
a variable with a nonlinear effect. The mixture score of imputed latent variables, minus their information, is a lower
bound on the marginal likelihood. So a latent variable that passes is not such an artefact.
"""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.algorithms.local.climb import HillClimber
from bnsl_cli.algorithms.posterior.graph_prior import build_graph_prior, compute_log_prior
from bnsl_cli.core.problem import Problem, create_problem
from bnsl_cli.data.latent import append_latent_columns, choose_latent_names
from bnsl_cli.distributions.mixture.score import MixtureScore
from bnsl_cli.latent.features import MAX_EFFECTIVE_ROWS, sample_rows
from bnsl_cli.latent.roles import build_latent_constraints, get_child_correlations, list_indicators, merge_model_arcs
from bnsl_cli.latent.structural_em import PURE_CHILD_LOG_ODDS, LinearModel, StructuralEm, mark_pure_children
from bnsl_cli.scores.scorer import compute_graph_score, compute_sparse_log_prior

MAX_PARENTS = 20
IMPURE_LATENT_LOG_ODDS = -6.0
"""The prior on a latent variable with fewer than two pure children, which a dense graph can resemble."""
SINGLE_LATENT_SLACK = 10.0
"""The latent variables must raise the bound together. One alone may lower it by this many nats, unlike an artefact."""
MAX_COPY_ERROR = 0.11
MIN_SCALE_STATES = 4
RATING_SCALE_ALLOWANCE = 0.05
"""Nats per row that a latent variable behind items on one rating scale may lose. Some respondents favour extreme
answers, which tables between the items express, and which is no evidence against a trait."""
BINARY_CHILD_ALLOWANCE = 0.005
"""Nats per row for each pure binary child, which makes the posterior less normal and the bound looser."""


def verify_latents(
    em: StructuralEm, model: LinearModel, baseline: LinearModel, slack_per_row: float = 0
) -> LinearModel:
    """Return `model` without the latent variables that lower the bound by more than `slack_per_row`, or `baseline`."""
    min_gain = -slack_per_row * min(em.features.sample.row_count, MAX_EFFECTIVE_ROWS)
    while model.latent_count and not em.run.budget.should_stop():
        bound = _EvidenceBound(em, model, baseline)
        latents = np.arange(model.latent_count)
        total, arcs = bound.maximise_graph(latents, bound.model_arcs)
        total_gain = total - bound.maximise_graph(latents[:0], bound.baseline_arcs)[0]
        gains = np.array([total_gain])
        if model.latent_count > 1:
            gains = np.array([total - bound.maximise_graph(np.delete(latents, index), arcs)[0] for index in latents])
        gains = np.where(_mark_column_copies(em, model), -np.inf, gains + SINGLE_LATENT_SLACK)
        if min(total_gain, gains.min()) > min_gain:
            return model
        is_kept = (gains > min_gain) & (latents != gains.argmin())
        model = em.fit_structure(model.posterior.take_latents(latents[is_kept]), model.order)
    return baseline


def _mark_column_copies(em: StructuralEm, model: LinearModel) -> np.ndarray:
    """Return bool[latent]: whether one single child nearly equals it, and so can stand for it."""
    least, second_least = np.sort(1 - get_child_correlations(em.features, model) ** 2, axis=1).T[:2]
    return (least < MAX_COPY_ERROR) & (second_least > 2 * least)


class _EvidenceBound:
    """The bound for the graphs that join only pairs which `model` or `baseline` joins."""

    def __init__(self, em: StructuralEm, model: LinearModel, baseline: LinearModel) -> None:
        self._em = em
        self._model = model
        self._data = sample_rows(em.features.sample, MAX_EFFECTIVE_ROWS, em.run.rng)
        self.model_arcs = merge_model_arcs(em.features, model.arcs)
        self.baseline_arcs = np.pad(merge_model_arcs(em.features, baseline.arcs), (0, model.latent_count))

    def maximise_graph(self, latents: np.ndarray, initial_arcs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the bound and the DAG of a tabu search with only the latent variables at the indices `latents`."""
        data, problem = self._data, self._problem
        is_used = np.append(np.ones(data.variable_count, bool), np.isin(np.arange(self._model.latent_count), latents))
        is_pair_used = is_used & is_used[:, None]
        problem = replace(problem, allowed=problem.allowed & is_pair_used, required=problem.required & is_pair_used)
        climber = HillClimber(
            replace(problem, score=problem.score.simplify_fits()), self._em.run, tenure=10, max_stall_iterations=10
        )
        climber.set_graph(build_constrained_dag(problem, np.argwhere(initial_arcs & is_pair_used)))
        climber.run_ascent()
        arcs = climber.best_arcs
        # The climber needs a decomposable prior, but the bound has that of the default learner, which expects hubs.
        log_likelihood = (
            compute_graph_score(problem.make_scorer(0), arcs)
            - compute_sparse_log_prior(problem.size)[arcs.sum(axis=0)].sum()
        )
        log_prior = compute_log_prior(build_graph_prior(problem.size, problem.max_parents), arcs)
        information = self._model.posterior.take_latents(latents).information
        allowance = RATING_SCALE_ALLOWANCE * self._has_rating_scale[latents].sum()
        is_pure = mark_pure_children(arcs)
        is_pure_indicator = is_pure[data.variable_count + latents, : data.variable_count]
        impure_count = (is_pure_indicator.sum(axis=1) < 2).sum()
        log_prior += PURE_CHILD_LOG_ODDS * is_pure.sum() + IMPURE_LATENT_LOG_ODDS * impure_count
        allowance += BINARY_CHILD_ALLOWANCE * (is_pure_indicator & (data.state_counts == 2)).sum()
        # The latent variables can be negated and permuted, and the bound covers only one of those equal modes.
        log_mode_count = len(latents) * math.log(2) + math.lgamma(len(latents) + 1)
        return log_likelihood + log_prior + log_mode_count + data.row_count * (allowance - information), arcs

    @cached_property
    def _problem(self) -> Problem:
        features, model, data = self._em.features, self._model, self._data
        values = features.impute_latents(model.posterior, data, int(self._em.run.rng.integers(2**31)))
        augmented = append_latent_columns(data, choose_latent_names(model.latent_count, data.names), values)
        score = MixtureScore(augmented, prior="sparse").fit_to_graphs([self.model_arcs, self.baseline_arcs])
        problem = create_problem(score, build_latent_constraints(features, model))
        pairs = self.model_arcs | self.baseline_arcs
        return replace(problem.restrict_to_edges(pairs | pairs.T), max_parents=min(problem.max_parents, MAX_PARENTS))

    @cached_property
    def _has_rating_scale(self) -> np.ndarray:
        """bool[latent]: whether most of its indicators have the same MIN_SCALE_STATES or more states."""
        data = self._data
        is_item = (data.state_counts >= MIN_SCALE_STATES) & [name not in data.continuous_values for name in data.names]
        has_scale = []
        for indices in list_indicators(self._em.features, self._model):
            scale_counts = Counter(data.states[index] for index in indices if is_item[index])
            has_scale.append(max(scale_counts.values(), default=0) > max(len(indices) / 2, 2))
        return np.array(has_scale)
