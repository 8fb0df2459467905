"""Structural EM (Friedman 1997): a search over orders on the expected correlations, alternating with EM."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.algorithms.orders.linear_orders import LinearOrderSearch
from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.core.run import Run
from bnsl_cli.graph.dag import sort_topologically
from bnsl_cli.latent.factors import analyse_factors
from bnsl_cli.latent.features import LinearFeatures
from bnsl_cli.latent.gaussian import LatentPosterior, fit_parameters
from bnsl_cli.scores.interface import approximate_by_bic
from bnsl_cli.stats.projection import ScatterMatrices

MIN_CHILDREN = 3
"""A latent variable with fewer is no different from arcs between them."""
PURE_CHILD_LOG_ODDS = 4.0
"""The prior favours a child that one parent explains alone. With few rows, a battery of three tests for each of
three factors fits no better than a graph, but a graph without latent variables seldom gives that pattern by chance."""
MIN_GAIN = 1.0
MAX_STEPS = 12
MAX_SWEEPS_PER_STEP = 4
REMAINING_GAIN_FACTOR = 3
"""The steps that remain are assumed to gain at most this multiple of the last one."""
CONDITIONAL_SEARCH_COUNT = 2
MAX_PARENTS = 30
SCORE_TOLERANCE = 1e-6


def mark_pure_children(arcs: np.ndarray) -> np.ndarray:
    """Return bool[hub, node]: the nodes whose only neighbour is a hub, which has more than MIN_CHILDREN neighbours.

    An observed hub counts too, or else a latent copy of it would gain the prior.
    """
    is_adjacent = arcs | arcs.T
    degrees = is_adjacent.sum(axis=0)
    return is_adjacent & (degrees == 1) & (degrees[:, None] > MIN_CHILDREN)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A fitted DAG over the features and then the latent variables."""

    posterior: LatentPosterior
    arcs: np.ndarray
    order: np.ndarray
    score: float

    @property
    def latent_count(self) -> int:
        return self.posterior.latent_count

    @property
    def feature_arcs(self) -> np.ndarray:
        feature_count = len(self.posterior.correlations)
        return self.arcs[:feature_count, :feature_count]


@dataclass(frozen=True, eq=False)
class StructuralEm:
    """Fits models to `features`. With `keeps_latents`, no latent variable is dropped for lack of children."""

    features: LinearFeatures
    run: Run
    keeps_latents: bool = False

    def fit_without_latents(self, restart_count: int) -> LinearModel:
        correlations = self.features.correlations
        search = self._make_search(correlations, self.features.constraints, math.inf)
        arcs = search.run_iterations(1 + restart_count)
        posterior = LatentPosterior(correlations, np.empty((0, len(arcs))), np.empty((0, 0)))
        return self.fit_graph(posterior, arcs, np.array(sort_topologically(arcs)))

    def fit_graph(self, posterior: LatentPosterior, arcs: np.ndarray, order: np.ndarray) -> LinearModel:
        """Return the model of the DAG `arcs`, with the parameters that EM reaches from `posterior`.

        Its score is the BIC. An arc between features has a doubled penalty, and each latent variable's children have
        a beta-binomial prior instead, since a latent variable is expected to have many.
        """
        row_count, feature_count = self.features.row_count, self.features.count
        posterior, log_likelihood = fit_parameters(posterior, arcs, row_count)
        child_counts = arcs[feature_count:, :feature_count].sum(axis=1)
        log_prior = betaln(child_counts + 1, feature_count - child_counts + 1).sum()
        log_prior += PURE_CHILD_LOG_ODDS * mark_pure_children(arcs).sum()
        penalty = math.log(row_count) / 2 * (arcs.sum() + arcs[:feature_count].sum())
        return LinearModel(posterior, arcs, order, float(log_likelihood + log_prior - penalty))

    def fit_structure(self, posterior: LatentPosterior, order: np.ndarray, min_score: float = -math.inf) -> LinearModel:
        """Run structural EM from `posterior` and the features' `order`. Stop early if it cannot reach `min_score`."""
        feature_count = self.features.count
        order = np.append(np.arange(posterior.latent_count) + feature_count, order[order < feature_count])
        is_exogenous = np.pad(self.features.is_exogenous, (0, posterior.latent_count))
        order = order[np.argsort(~is_exogenous[order], kind="stable")]
        constraints = self._extend_constraints(posterior.latent_count)
        best: LinearModel | None = None
        for _ in range(MAX_STEPS):
            order, arcs = self.search_arcs(posterior.expected_correlations, constraints, order)
            has_children = (
                self.features.merge_features(arcs[feature_count:, :feature_count]).sum(axis=1) >= MIN_CHILDREN
            )
            if self.keeps_latents:
                arcs = self._add_strongest_children(posterior, constraints, arcs)
            elif not has_children.all():
                return self.fit_structure(posterior.take_latents(np.flatnonzero(has_children)), order, min_score)
            model = self.fit_graph(posterior, arcs, order)
            gain = math.inf if best is None else model.score - best.score
            best = model if best is None or gain > 0 else best
            if (
                gain < MIN_GAIN
                or model.score + REMAINING_GAIN_FACTOR * gain < min_score
                or self.run.budget.should_stop()
            ):
                break
            posterior = model.posterior
        assert best is not None
        return best

    def refit_with_free_loadings(
        self, posterior: LatentPosterior, feature_arcs: np.ndarray, order: np.ndarray, min_score: float
    ) -> LinearModel:
        """Run structural EM from a factor analysis beside `feature_arcs`, which are first searched for again.

        Structural EM alone keeps whichever children a latent variable has, since they shape its expected values.
        """
        features = self.features
        order = order[order < features.count]
        posterior = analyse_factors(posterior, feature_arcs, ~features.is_exogenous, features.row_count)
        for _ in range(CONDITIONAL_SEARCH_COUNT):
            order, feature_arcs = self.search_arcs(posterior.partial_covariance, features.constraints, order)
            posterior = analyse_factors(posterior, feature_arcs, ~features.is_exogenous, features.row_count)
        return self.fit_structure(posterior, order, min_score)

    def search_arcs(
        self, covariance: np.ndarray, constraints: Constraints, order: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a locally optimal order near `order`, and its DAG."""
        search = self._make_search(covariance, constraints, MAX_SWEEPS_PER_STEP)
        _, order = search.optimise_order(order, max_stalled_sweeps=1)
        return order, build_constrained_dag(constraints, np.argwhere(search.get_arcs()))

    def _make_search(self, covariance: np.ndarray, constraints: Constraints, max_sweeps: float) -> LinearOrderSearch:
        row_counts = np.array([self.features.row_count])
        scatters = ScatterMatrices(covariance[None], np.zeros(len(covariance), np.int64), row_counts)
        score = approximate_by_bic(scatters, MAX_PARENTS)
        return LinearOrderSearch(constraints, score, SCORE_TOLERANCE, self.run, max_sweeps)

    def _extend_constraints(self, latent_count: int) -> Constraints:
        """Return the constraints over all nodes. An exogenous feature may cause a latent variable, and no other."""
        features = self.features
        allowed = np.pad(features.constraints.allowed, (0, latent_count), constant_values=True)
        allowed[: features.count, features.count :] = features.is_exogenous[:, None]
        allowed[features.count :, : features.count] = ~features.is_exogenous
        np.fill_diagonal(allowed, False)
        return replace(
            features.constraints,
            allowed=allowed,
            required=np.pad(features.constraints.required, (0, latent_count)),
            tiers=np.pad(features.constraints.tiers, (0, latent_count), constant_values=NO_TIER),
        )

    def _add_strongest_children(
        self, posterior: LatentPosterior, constraints: Constraints, arcs: np.ndarray
    ) -> np.ndarray:
        count = self.features.count
        strengths = np.abs(posterior.expected_correlations[count:, :count]) * ~self.features.is_exogenous
        children = np.argsort(-strengths, axis=1, kind="stable")[:, :MIN_CHILDREN]
        latents = (np.arange(len(children)) + count).repeat(children.shape[1])
        return build_constrained_dag(
            constraints, np.vstack((np.column_stack((latents, children.ravel())), np.argwhere(arcs)))
        )
