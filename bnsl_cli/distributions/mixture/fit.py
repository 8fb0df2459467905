"""Fitting each family with the models that are probable under the mixture score."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.base import CategoricalDistribution, ConditionalDistribution
from bnsl_cli.distributions.design.family import FORM_COUNT
from bnsl_cli.distributions.design.fit import FitContext, ObservedColumns
from bnsl_cli.distributions.discretised.fit import fit_discretised
from bnsl_cli.distributions.logistic.fit import fit_logistic
from bnsl_cli.distributions.mixture.distribution import MixtureDistribution
from bnsl_cli.distributions.mixture.kernels import LOGISTIC_MODELS, REGRESSION_MODELS, TABLE_MODELS
from bnsl_cli.distributions.mixture.score import MixtureScore, compute_model_probabilities, get_score_state
from bnsl_cli.distributions.regression.fit import fit_regression
from bnsl_cli.distributions.table.fit import fit_table
from bnsl_cli.jit import Record
from bnsl_cli.scores.scorer import make_scorer

MIN_COMPONENT_PROBABILITY = 0.01


class DistributionFitter:
    """Fits families to the data of `score`. `fit_family(child, parents)` is cached, so `parents` must be a tuple.

    Without `with_covariance`, fitting is faster, and the predictors' `sample_parameters` returns the estimates.
    """

    def __init__(
        self,
        score: MixtureScore,
        observed_columns: ObservedColumns,
        with_covariance: bool = True,
        source_data: Dataset | None = None,
    ) -> None:
        self.score = score
        self.fit_family = cache(self._fit_family)
        self._scorer = make_scorer(score, 0)
        engine = get_score_state(self._scorer)
        self.context = FitContext(
            score.features, engine.design, observed_columns, with_covariance, source_data or score.data
        )
        self._regression_workspace = Record(engine.regression)
        self._logistic_workspace = Record(engine.logistic)

    def _fit_family(self, child: int, parents: Sequence[int]) -> ConditionalDistribution:
        """Return the most probable regression for a continuous child, and otherwise the model average."""
        features = self.score.features
        model_probabilities = compute_model_probabilities(self._scorer, child, parents)
        if features.is_regressed[child]:
            return fit_regression(
                self.context,
                self._regression_workspace,
                child,
                parents,
                int(model_probabilities[REGRESSION_MODELS].argmax()),
            )
        distribution = self._fit_model_average(child, parents, model_probabilities)
        if child in features.continuous_bases:
            return fit_discretised(self.context, child, distribution)
        return distribution

    def _fit_model_average(
        self, child: int, parents: Sequence[int], model_probabilities: np.ndarray
    ) -> CategoricalDistribution:
        weights = []
        components: list[CategoricalDistribution] = []
        for form, by_scale in enumerate(model_probabilities[LOGISTIC_MODELS].reshape(FORM_COUNT, -1)):
            if parents and (probability := by_scale.sum()) > MIN_COMPONENT_PROBABILITY:
                logistic = fit_logistic(self.context, self._logistic_workspace, child, parents, form, by_scale)
                if logistic is not None:
                    weights.append(probability)
                    components.append(logistic)
        table_probability = model_probabilities[TABLE_MODELS].sum()
        if table_probability > MIN_COMPONENT_PROBABILITY or not components:
            given_table = model_probabilities[TABLE_MODELS] / table_probability
            weights.append(table_probability)
            components.append(fit_table(self.context, self.score.table_prior, child, parents, given_table))
        if len(components) == 1:
            return components[0]
        return MixtureDistribution(np.array(weights) / sum(weights), tuple(components))
