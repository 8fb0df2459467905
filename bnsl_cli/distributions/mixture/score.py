"""The mixture score of a dataset, and the empirical Bayes fit of its model weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.design.candidate_terms import add_candidate_terms
from bnsl_cli.distributions.design.family import make_family_design
from bnsl_cli.distributions.design.features import Features
from bnsl_cli.distributions.design.least_squares import NONLINEAR_PARENT_COUNT_INDEX
from bnsl_cli.distributions.design.state_orders import build_features
from bnsl_cli.distributions.logistic.score import LOGISTIC_MODEL_COUNT, make_logistic_workspace
from bnsl_cli.distributions.mixture.kernels import (
    LOGISTIC_MODELS,
    MODEL_COUNT,
    REGRESSION_MODELS,
    TABLE_MODELS,
    MixtureScoreState,
)
from bnsl_cli.distributions.probability import normalise
from bnsl_cli.distributions.regression.score import REGRESSION_MODEL_COUNT, make_regression_workspace
from bnsl_cli.distributions.table.prior import TablePrior, build_initial_prior
from bnsl_cli.distributions.table.score import TABLE_MODEL_COUNT
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.jit import get_state_record
from bnsl_cli.scores.interface import LinearScore, Score, approximate_by_bic
from bnsl_cli.scores.scorer import Scorer, compute_family_score, make_scorer

INITIAL_MODEL_WEIGHTS = np.zeros((2, MODEL_COUNT))
"""float[whether the child is regressed, model]. The distributions that apply to a child have equal total weights."""
INITIAL_MODEL_WEIGHTS[0, TABLE_MODELS] = 0.5 / TABLE_MODEL_COUNT
INITIAL_MODEL_WEIGHTS[0, LOGISTIC_MODELS] = 0.5 / LOGISTIC_MODEL_COUNT
INITIAL_MODEL_WEIGHTS[1, REGRESSION_MODELS] = 1 / REGRESSION_MODEL_COUNT
INITIAL_NONLINEAR_FRACTION = 0.1
MAX_NONLINEAR_FRACTION = 0.6
MIN_NONLINEAR_GAIN_PER_ROW = 0.0008
"""Nats. No basis fits exactly, and with many rows a false parent's nonlinear terms could fit the remaining error."""
CLUSTER_NONLINEARITY_PENALTY = 7.0
"""Nats for each unit of the design effect, since curves can fit the means of a few groups."""
# The weight of the initial values in the empirical Bayes fit.
PRIOR_FAMILY_COUNT = 2.0
PRIOR_ARC_COUNT = 5.0
EM_STEP_COUNT = 10
# The typical times of a logistic fit and of the other work, divided by the rows and by the family's size squared.
LOGISTIC_NANOSECONDS = 3.0
OTHER_NANOSECONDS = 1.0


@dataclass(frozen=True, eq=False)
class MixtureScore(Score):
    """The log marginal likelihood of a family, summed over the table, logistic and regression models."""

    reused_features: Features | None = None
    fitted_table_prior: TablePrior | None = None
    model_weights: np.ndarray = field(default_factory=lambda: INITIAL_MODEL_WEIGHTS)
    nonlinear_fraction: float = INITIAL_NONLINEAR_FRACTION
    """The expected fraction of a regressed child's parents that have nonlinear terms."""
    uses_least_squares: bool = False
    """Whether least squares stands in for every fit that needs a pass over the rows."""
    is_adaptive = has_approximation = True

    @cached_property
    def features(self) -> Features:
        return self.reused_features or add_candidate_terms(build_features(self.data))

    @cached_property
    def table_prior(self) -> TablePrior:
        return self.fitted_table_prior or build_initial_prior(self.features.marginal_counts)

    def make_state(self) -> MixtureScoreState:
        features = self.features
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.model_weights)[features.is_regressed.astype(int)]
        return MixtureScoreState(
            design=make_family_design(features, self._compute_nonlinearity_penalty()),
            table=self.table_prior.make_workspace(),
            logistic=make_logistic_workspace(features, self.uses_least_squares),
            regression=make_regression_workspace(features, self.uses_least_squares),
            log_weights=log_weights,
            root_scores=np.where(features.is_regressed, 0.0, self.table_prior.compute_root_scores()),
            model_scores=np.empty(MODEL_COUNT),
        )

    def apply_to_imputation(self, data: Dataset) -> Self:
        features = self.features.apply_to_imputation(data)
        table_prior = replace(
            build_initial_prior(features.marginal_counts),
            group_weights=self.table_prior.group_weights,
            root_weights=self.table_prior.root_weights,
        )
        return replace(self, data=data, reused_features=features, fitted_table_prior=table_prior)

    def simplify_fits(self) -> Self:
        return replace(
            self, reused_features=self.features, fitted_table_prior=self.table_prior, uses_least_squares=True
        )

    def estimate_fit_costs(self, max_parents: int) -> np.ndarray:
        """A logistic fit is part of the exact score only. All other passes over the rows are in both."""
        features = self.features
        needs_rows = ~features.is_regressed | features.has_raw_feature
        needs_rows[[child for child, _ in features.candidates.variances]] = True
        costs = np.column_stack((LOGISTIC_NANOSECONDS * ~features.is_regressed, OTHER_NANOSECONDS * needs_rows))
        parent_counts = np.arange(max_parents + 1)
        row_counts = np.full(max_parents + 1, float(len(features.sampled_row_indices)))
        if not features.continuous_bases:  # a fit then has one row for each parent configuration
            log_configuration_counts = parent_counts * np.log(self.data.state_counts).mean()
            row_counts = np.exp(np.minimum(log_configuration_counts, np.log(row_counts)))
        family_sizes = row_counts * (parent_counts + 1) ** 2 * np.mean([basis.linear_count for basis in features.bases])
        return costs[:, None] * family_sizes[:, None]

    def build_linear_score(self, max_parents: int) -> LinearScore:
        """Return the Gaussian BIC of each variable's first feature, which for a continuous one is its normal score."""
        first_features = self.features.block_starts[: self.data.variable_count]
        scatters = self.features.scatters
        matrices = scatters.matrices[:, first_features[:, None], first_features]
        return approximate_by_bic(scatters._replace(matrices=matrices), max_parents)

    def list_interactions(self) -> list[tuple[int, int, int]]:
        variables = self.features.feature_variables.tolist()
        products = self.features.candidates.products
        return list(dict.fromkeys((child, variables[first], variables[second]) for child, first, second in products))

    def _compute_nonlinearity_penalty(self) -> float:
        """Return the penalty in nats. It is infinite for categorical data, where tables model nonlinear effects."""
        if not self.data.continuous_values:
            return np.inf
        penalty = np.log(2 / self.nonlinear_fraction - 2) + MIN_NONLINEAR_GAIN_PER_ROW * self.data.row_count
        return penalty + CLUSTER_NONLINEARITY_PENALTY * (self.data.design_effect - 1)

    def fit_to_graphs(self, graphs: Sequence[np.ndarray]) -> Self:
        """Return the score with its weights fitted to the families of `graphs`, by expectation-maximisation."""
        families = [(child, parents) for arcs in graphs for child, parents in enumerate(list_parents(arcs))]
        score = replace(
            self, reused_features=add_candidate_terms(self.features, graphs), fitted_table_prior=self.table_prior
        )
        # The second update scores the families under the table prior and penalty from the first.
        return score._update_weights(families, len(graphs))._update_weights(families, len(graphs))

    def _update_weights(self, families: list[tuple[int, list[int]]], graph_count: int) -> Self:
        scorer = make_scorer(self, 0)
        least_squares = get_score_state(scorer).design.least_squares
        is_regressed = self.features.is_regressed[[child for child, _ in families]]
        parent_counts = np.array([len(parents) for _, parents in families])
        model_probabilities = np.zeros((len(families), MODEL_COUNT))
        nonlinear_counts = np.zeros(len(families))
        for index in np.flatnonzero(parent_counts).tolist():
            model_probabilities[index] = compute_model_probabilities(scorer, *families[index])
            nonlinear_counts[index] = min(least_squares.state[NONLINEAR_PARENT_COUNT_INDEX], parent_counts[index])

        # One-hot float[family, row of model_weights], which is zero for a family without parents.
        child_types = np.eye(2)[is_regressed.astype(int)] * (parent_counts > 0)[:, None]
        weights = self.model_weights
        likelihoods = model_probabilities / np.maximum(child_types @ weights, 1e-300)
        for _ in range(EM_STEP_COUNT):
            model_probabilities = normalise(likelihoods * (child_types @ weights) + 1e-300)
            expected_counts = child_types.T @ model_probabilities / graph_count
            weights = normalise(expected_counts + PRIOR_FAMILY_COUNT * INITIAL_MODEL_WEIGHTS)

        categorical_indices = np.flatnonzero(~is_regressed)
        table_prior = self.table_prior.fit_weights(
            self.features.discretised_data,
            [families[index] for index in categorical_indices],
            model_probabilities[categorical_indices, TABLE_MODELS],
            graph_count,
        )
        prior_arc_count = graph_count * PRIOR_ARC_COUNT
        nonlinear_arc_count = nonlinear_counts @ is_regressed + prior_arc_count * INITIAL_NONLINEAR_FRACTION
        arc_count = parent_counts @ is_regressed + prior_arc_count
        return replace(
            self,
            reused_features=self.features,
            fitted_table_prior=table_prior,
            model_weights=weights,
            nonlinear_fraction=min(nonlinear_arc_count / arc_count, MAX_NONLINEAR_FRACTION),
        )


def get_score_state(scorer: Scorer) -> MixtureScoreState:
    """Return the arrays behind a scorer of a MixtureScore."""
    return cast(MixtureScoreState, get_state_record(scorer.handle).fields)


def compute_model_probabilities(scorer: Scorer, child: int, parents: Sequence[int]) -> np.ndarray:
    """Return each model's posterior probability for the family. They are equal if no model was scored."""
    model_scores = get_score_state(scorer).model_scores
    model_scores[:] = 0
    compute_family_score(scorer, child, np.array(parents, np.int32), len(parents))
    return normalise(np.nan_to_num(model_scores) + 1e-300)
