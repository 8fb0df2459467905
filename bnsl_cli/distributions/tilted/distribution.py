"""A distribution that weak parents modify. The parents of its `base` come first, and the weak ones follow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, CategoricalDistribution, Columns, ConditionalDistribution
from bnsl_cli.distributions.design.predictor import AdditivePredictor
from bnsl_cli.distributions.probability import compute_softmax
from bnsl_cli.distributions.regression.distribution import TransformedRegression
from bnsl_cli.distributions.serialisation import StoredType, require_array, require_condition

MAX_TILTED_NOISE = 4.5
"""A value further out has the density ratio of this one, so that an outlier is no strong evidence on weak parents."""
_SHARED_ATTRIBUTES = {"base": "base", "base_parent_count": "base_parent_count", "predictor": "predictor"}


@dataclass(frozen=True, eq=False)
class TiltedCategorical(CategoricalDistribution):
    """The model P(state | parents) ∝ base(state | its parents) exp(predictor(parents) @ contrasts)[state]."""

    STORED_TYPE = StoredType("tilted_categorical", _SHARED_ATTRIBUTES | {"contrasts": "contrasts"})

    base: CategoricalDistribution
    base_parent_count: int
    predictor: AdditivePredictor
    contrasts: np.ndarray
    """float[output of the predictor, state]"""

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        with np.errstate(divide="ignore"):
            logits = np.log(self.base.compute_probabilities(parents[: self.base_parent_count], row_count))
        return compute_softmax(logits + self.predictor.evaluate(parents, row_count) @ self.contrasts)

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        draws = zip(self.base.sample_parameters(rng, count), self.predictor.sample_parameters(rng, count), strict=True)
        return [replace(self, base=base, predictor=predictor) for base, predictor in draws]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(isinstance(self.base, CategoricalDistribution), "the base is categorical")
        _validate_base(self, parent_cardinalities, cardinality)
        require_array(self.contrasts, (None, cardinality))
        AdditivePredictor.validate(self.predictor, parent_cardinalities, len(self.contrasts))


@dataclass(frozen=True, eq=False)
class TiltedRegression(ConditionalDistribution):
    """The regression `base`, whose standard normal noise is replaced by N(predictor(parents), noise_scale²)."""

    STORED_TYPE = StoredType("tilted_regression", _SHARED_ATTRIBUTES | {"noise_scale": "noise_scale"})

    base: TransformedRegression
    base_parent_count: int
    predictor: AdditivePredictor
    noise_scale: float

    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        base_noise = self.predictor.evaluate(parents, len(noise))[:, 0] + self.noise_scale * noise
        return self.base.transform_noise(base_noise, parents[: self.base_parent_count])

    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        base_noise, log_jacobian = self.base.recover_noise(child_values, parents[: self.base_parent_count])
        bounded = base_noise.clip(-MAX_TILTED_NOISE, MAX_TILTED_NOISE)
        noise = (bounded - self.predictor.evaluate(parents, len(child_values))[:, 0]) / self.noise_scale
        return log_jacobian - (base_noise**2 - bounded**2 + noise**2 + np.log(2 * np.pi * self.noise_scale**2)) / 2

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        draws = zip(self.base.sample_parameters(rng, count), self.predictor.sample_parameters(rng, count), strict=True)
        return [replace(self, base=base, predictor=predictor) for base, predictor in draws]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(isinstance(self.base, TransformedRegression), "the base is a regression")
        _validate_base(self, parent_cardinalities, cardinality)
        require_condition(1e-6 <= self.noise_scale <= 1, "noise_scale is from 1e-6 to 1")
        AdditivePredictor.validate(self.predictor, parent_cardinalities, 1)


def _validate_base(
    tilted: TiltedCategorical | TiltedRegression, parent_cardinalities: Cardinalities, cardinality: int | None
) -> None:
    count = tilted.base_parent_count
    require_condition(type(count) is int and 0 <= count <= len(parent_cardinalities), "the base's parents exist")
    tilted.base.validate(parent_cardinalities[:count], cardinality)
