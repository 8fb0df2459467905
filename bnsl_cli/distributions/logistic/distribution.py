"""The distribution of a categorical child whose logits are additive in its parents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, CategoricalDistribution, Columns
from bnsl_cli.distributions.design.predictor import AdditivePredictor
from bnsl_cli.distributions.probability import compute_softmax
from bnsl_cli.distributions.serialisation import StoredType, require_condition


@dataclass(frozen=True, eq=False)
class LogisticRegression(CategoricalDistribution):
    """The model P(state | parents) = softmax(predictor(parents))[state]."""

    STORED_TYPE = StoredType("logistic_regression", {"predictor": "predictor"})

    predictor: AdditivePredictor

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        return compute_softmax(self.predictor.evaluate(parents, row_count))

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        return [replace(self, predictor=predictor) for predictor in self.predictor.sample_parameters(rng, count)]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(cardinality, "the variable is categorical")
        AdditivePredictor.validate(self.predictor, parent_cardinalities, cardinality)
