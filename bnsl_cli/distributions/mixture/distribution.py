"""The distribution of a categorical child as a weighted average of other distributions."""

from dataclasses import dataclass

import numpy as np

from bnsl_cli.distributions.base import Cardinalities, CategoricalDistribution, Columns
from bnsl_cli.distributions.probability import normalise
from bnsl_cli.distributions.serialisation import StoredType, require_array, require_condition, require_probabilities


@dataclass(frozen=True, eq=False)
class MixtureDistribution(CategoricalDistribution):
    """The model average Σ_k weights[k] components[k](state | parents)."""

    STORED_TYPE = StoredType("mixture", {"weights": "weights", "components": "components"})

    weights: np.ndarray
    """The posterior probability of each component."""
    components: tuple[CategoricalDistribution, ...]

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        by_component = [component.compute_probabilities(parents, row_count) for component in self.components]
        return np.tensordot(self.weights, by_component, 1)

    def sample_parameters(self, rng: np.random.Generator, count: int) -> list[CategoricalDistribution]:
        counts = rng.multinomial(count, normalise(self.weights)).tolist()
        return [
            draw
            for component, component_count in zip(self.components, counts, strict=True)
            for draw in component.sample_parameters(rng, component_count)
        ]

    def validate(self, parent_cardinalities: Cardinalities, cardinality: int | None) -> None:
        require_condition(cardinality, "the variable is categorical")
        require_array(self.weights, (len(self.components),))
        require_probabilities(self.weights)
        for component in self.components:
            require_condition(isinstance(component, CategoricalDistribution), "components are categorical")
            component.validate(parent_cardinalities, cardinality)
