"""The additive predictor of the regressions: an intercept, a function of each parent, and interactions."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import is_

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, Columns
from bnsl_cli.distributions.probability import sample_stratified_normal
from bnsl_cli.distributions.serialisation import StoredType, require_array, require_condition, require_increasing


class IndexedColumn(np.ndarray):
    """A read-only column that many bases are evaluated at. It caches where its values lie among their knots."""

    locations: dict[bytes, tuple[np.ndarray, np.ndarray]] | None = None
    """By the bytes of the knots. It is None in an array that is derived from the column."""

    @classmethod
    def from_array(cls, values: np.ndarray) -> "IndexedColumn":
        column = values.view(cls)
        column.flags.writeable = False
        column.locations = {}
        return column


def _locate_values(column: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each value's piece between `knots`, and its position in that piece, from 0 to 1."""
    locations = getattr(column, "locations", None)
    if locations and (location := locations.get(knots.tobytes())):
        return location
    positions = np.interp(column, knots, np.arange(len(knots)))
    pieces = positions.astype(np.intp)
    location = pieces, positions - pieces
    if locations is not None:
        locations[knots.tobytes()] = location
    return location


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of one parent. For a continuous parent they are linear between the knots, and constant beyond."""

    STORED_TYPE = StoredType("basis", {"knots": "knots", "values": "values"})

    knots: np.ndarray
    """Empty for a categorical parent."""
    values: np.ndarray
    """float[knot or state, function]"""

    @property
    def function_count(self) -> int:
        return self.values.shape[1]

    def evaluate(self, column: np.ndarray) -> np.ndarray:
        """Return the functions' values, of shape (row_count, function_count)."""
        if not len(self.knots):
            return self.values.T.take(column, axis=1).T
        pieces, positions = _locate_values(column, self.knots)
        starts, increments = self._piece_coefficients
        outputs = increments.take(pieces, axis=1, mode="clip")
        outputs *= positions
        outputs += starts.take(pieces, axis=1, mode="clip")
        return outputs.T

    @cached_property
    def _piece_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Both are float[function, knot]: the value at the knot, and the increment up to the next one."""
        starts = np.ascontiguousarray(self.values.T)
        increments = np.zeros_like(starts)
        increments[:, :-1] = starts[:, 1:] - starts[:, :-1]
        return starts, increments

    def validate(self, cardinality: int | None) -> None:
        """Raise ValueError unless the arrays are valid for a parent of this cardinality."""
        require_condition((cardinality is None) == (len(self.knots) > 0), "a continuous parent has knots, and no other")
        require_condition(self._validated_length == (cardinality or len(self.knots)), "each state or knot has values")

    @cached_property
    def _validated_length(self) -> int:
        """The length of `values`. Many predictors share a basis, whose arrays are thus checked once."""
        require_increasing(self.knots)
        require_array(self.values, (None, None))
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Interaction:
    """The product of one function of each of two parents."""

    STORED_TYPE = StoredType("interaction", {"parent_indices": "parent_indices", "factors": "factors"})

    parent_indices: tuple[int, ...]
    """Their indices among the child's parents."""
    factors: tuple[Basis, ...]

    def evaluate(self, parents: Columns) -> np.ndarray:
        """Return the product, of shape (row_count, 1)."""
        first, second = (
            factor.evaluate(parents[index]) for index, factor in zip(self.parent_indices, self.factors, strict=True)
        )
        return first * second

    def validate(self, parent_cardinalities: Cardinalities) -> None:
        """Raise ValueError unless it has two factors that are valid for their parents."""
        require_condition(len(self.factors) == 2, "an interaction has two factors")
        for index, factor in zip(self.parent_indices, self.factors, strict=True):
            Basis.validate(factor, parent_cardinalities[index])
            require_condition(
                type(index) is int and index >= 0 and factor.function_count == 1, "a factor is one function"
            )


@dataclass(frozen=True, eq=False)
class AdditivePredictor:
    """The linear map [1, bases[0](parent 0), bases[1](parent 1), ..., interactions] @ weights."""

    STORED_TYPE = StoredType(
        "additive_predictor",
        {
            "bases": "bases",
            "weights": "weights",
            "covariance_factor": "covariance_factor",
            "interactions": "interactions",
        },
    )

    bases: tuple[Basis, ...]
    weights: np.ndarray
    """float[the intercept, each basis function and each interaction, output]"""
    covariance_factor: np.ndarray
    """float[axis, *weights.shape]: a posterior draw is weights + Σ z[axis] covariance_factor[axis], for z ~ N(0, I)."""
    interactions: tuple[Interaction, ...] = ()

    def evaluate(self, parents: Columns, row_count: int) -> np.ndarray:
        """Return the outputs, of shape (row_count, output_count)."""
        if self.weights.shape[1] > 1:  # interpolating each output would take longer than interpolating the terms
            return self.evaluate_terms(parents, row_count) @ self.weights
        outputs = self.weights[:1].repeat(row_count, axis=0)
        for contribution, column in zip(self._contributions, parents, strict=True):
            outputs += contribution.evaluate(column)
        for interaction, weights in zip(reversed(self.interactions), self.weights[::-1], strict=False):
            outputs += interaction.evaluate(parents) * weights
        return outputs

    def evaluate_terms(self, parents: Columns, row_count: int) -> np.ndarray:
        """Return the design matrix, which has a column for each row of `weights`."""
        main_effects = (
            basis.evaluate(column).T for basis, column in zip(self.bases, parents, strict=True) if basis.function_count
        )
        products = (term.evaluate(parents).T for term in self.interactions)
        return np.vstack((np.ones(row_count), *main_effects, *products)).T

    @cached_property
    def _contributions(self) -> list[Basis]:
        """Each parent's basis multiplied by its weights, which leaves one function for each output."""
        boundaries = np.cumsum([1, *(basis.function_count for basis in self.bases)])
        weights_by_parent = np.split(self.weights, boundaries)[1:-1]
        return [
            Basis(basis.knots, basis.values @ weights)
            for basis, weights in zip(self.bases, weights_by_parent, strict=True)
        ]

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list["AdditivePredictor"]:
        """Return `count` predictors whose weights are drawn from their normal posterior."""
        noise = sample_stratified_normal(count, len(self.covariance_factor), rng)
        design_cache: list[tuple[Columns, np.ndarray]] = []
        return [
            _DrawnPredictor(self.bases, weights, self.covariance_factor, self.interactions, design_cache)
            for weights in self.weights + np.tensordot(noise, self.covariance_factor, 1)
        ]

    def validate(self, parent_cardinalities: Cardinalities, output_count: int | None) -> None:
        """Raise ValueError unless the arrays are valid for these parents and this number of outputs."""
        for basis, cardinality in zip(self.bases, parent_cardinalities, strict=True):
            Basis.validate(basis, cardinality)
        for interaction in self.interactions:
            Interaction.validate(interaction, parent_cardinalities)
        term_count = sum(basis.function_count for basis in self.bases) + len(self.interactions)
        require_array(self.weights, (1 + term_count, output_count))
        require_array(self.covariance_factor, (None, *self.weights.shape))


@dataclass(frozen=True, eq=False)
class _DrawnPredictor(AdditivePredictor):
    """One of several draws, which share the design matrix as long as they are evaluated at the same arrays."""

    design_cache: list[tuple[Columns, np.ndarray]] = field(default_factory=list)

    def evaluate(self, parents: Columns, row_count: int) -> np.ndarray:
        for columns, design in self.design_cache:
            if len(design) == row_count and all(map(is_, columns, parents)):
                return design @ self.weights
        self.design_cache[:] = [(parents, self.evaluate_terms(parents, row_count))]
        return self.evaluate(parents, row_count)
