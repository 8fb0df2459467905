"""The distribution of a continuous child: an additive regression between two monotone transforms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, Columns, ConditionalDistribution
from bnsl_cli.distributions.design.predictor import AdditivePredictor
from bnsl_cli.distributions.serialisation import StoredType, require_condition, require_increasing

MAX_LOG_SCALE = 3.0
"""The bound on |log σ|. It keeps a group with constant values from an infinite density."""


@dataclass(frozen=True, eq=False)
class MonotoneTransform:
    """An increasing piecewise-linear map through (inputs[k], outputs[k]). The outer two pieces are extrapolated."""

    STORED_TYPE = StoredType("monotone_transform", {"inputs": "inputs", "outputs": "outputs"})

    inputs: np.ndarray
    outputs: np.ndarray

    def evaluate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the images of `values`, and the derivatives there."""
        pieces = self.inputs[1:-1].searchsorted(values)
        slopes = ((self.outputs[1:] - self.outputs[:-1]) / (self.inputs[1:] - self.inputs[:-1]))[pieces]
        return self.outputs[pieces] + slopes * (values - self.inputs[pieces]), slopes

    def invert(self, images: np.ndarray) -> np.ndarray:
        """Return the values that map to `images`."""
        values, _ = MonotoneTransform(self.outputs, self.inputs).evaluate(images)
        return values

    def validate(self) -> None:
        """Raise ValueError unless the knots define an invertible map."""
        require_condition(len(self.inputs) == len(self.outputs) > 1, "a transform has two or more knots")
        require_increasing(self.inputs)
        require_increasing(self.outputs)


@dataclass(frozen=True, eq=False)
class TransformedRegression(ConditionalDistribution):
    """The model noise_transform((response_transform(child) - predictor(parents)) / σ(parents)) ~ N(0, 1)."""

    STORED_TYPE = StoredType(
        "transformed_regression",
        {
            "predictor": "predictor",
            "response_transform": "response_transform",
            "noise_transform": "noise_transform",
            "log_scale": "log_scale",
            "bounds": "bounds",
            "log_scale_error": "log_scale_error",
        },
    )

    predictor: AdditivePredictor
    response_transform: MonotoneTransform
    noise_transform: MonotoneTransform
    log_scale: AdditivePredictor | None
    """log σ, before it is clipped to ±MAX_LOG_SCALE. None stands for σ = 1."""
    bounds: tuple[float | None, ...]
    """The least and the greatest value that is sampled. None stands for no bound."""
    log_scale_error: float = 0.0
    """The standard error of the logarithm of the noise's spread."""

    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        return self._transform_broadcast_noise(noise, parents, len(noise))

    def transform_noise_grid(self, grid: np.ndarray, parents: Columns, row_count: int) -> np.ndarray:
        """Return float[point, row]: each row's value of the child at each value of the noise in `grid`."""
        return self._transform_broadcast_noise(grid[:, None], parents, row_count)

    def _transform_broadcast_noise(self, noise: np.ndarray, parents: Columns, row_count: int) -> np.ndarray:
        residuals = self.noise_transform.invert(noise) * np.exp(compute_log_scales(self.log_scale, parents, row_count))
        values = self.response_transform.invert(self.predictor.evaluate(parents, row_count)[:, 0] + residuals)
        minimum, maximum = self.bounds
        return values.clip(-np.inf if minimum is None else minimum, np.inf if maximum is None else maximum)

    def recover_noise(self, child_values: np.ndarray, parents: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard normal noise that gives `child_values`, and the logarithm of its derivative by them."""
        responses, response_slopes = self.response_transform.evaluate(child_values)
        residuals = responses - self.predictor.evaluate(parents, len(child_values))[:, 0]
        log_scales = compute_log_scales(self.log_scale, parents, len(child_values))
        noise, noise_slopes = self.noise_transform.evaluate(residuals * np.exp(-log_scales))
        return noise, np.log(response_slopes * noise_slopes) - log_scales

    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        noise, log_jacobian = self.recover_noise(child_values, parents)
        return log_jacobian - (noise**2 + np.log(2 * np.pi)) / 2

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[Self]:
        predictors = self.predictor.sample_parameters(rng, count)
        log_scales = self.log_scale.sample_parameters(rng, count) if self.log_scale else [None] * count
        inputs = self.noise_transform.inputs
        factors = np.exp(self.log_scale_error * rng.normal(size=(count, 1)))
        noise_transforms = (
            replace(self.noise_transform, inputs=scaled)
            for scaled in inputs.mean() + factors * (inputs - inputs.mean())
        )
        return [
            replace(self, predictor=predictor, log_scale=log_scale, noise_transform=noise_transform)
            for predictor, log_scale, noise_transform in zip(predictors, log_scales, noise_transforms, strict=True)
        ]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(cardinality is None, "the variable is continuous")
        AdditivePredictor.validate(self.predictor, parent_cardinalities, 1)
        if self.log_scale is not None:
            AdditivePredictor.validate(self.log_scale, parent_cardinalities, 1)
        require_condition(0 <= self.log_scale_error <= 1, "log_scale_error is from 0 to 1")
        require_condition(len(self.bounds) == 2, "there are two bounds")
        require_increasing(np.array([bound + 0.0 for bound in self.bounds if bound is not None]))
        MonotoneTransform.validate(self.response_transform)
        MonotoneTransform.validate(self.noise_transform)


def compute_log_scales(log_scale: AdditivePredictor | None, parents: Columns, row_count: int) -> np.ndarray:
    """Return each row's log σ, or a single 0 if there is no predictor."""
    if log_scale is None:
        return np.zeros(1)
    return log_scale.evaluate(parents, row_count)[:, 0].clip(-MAX_LOG_SCALE, MAX_LOG_SCALE)
