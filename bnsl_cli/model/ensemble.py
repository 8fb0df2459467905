"""The fitted networks and column schemas that queries and predictions use."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnsl_cli.data.dataset import MAX_STATES
from bnsl_cli.data.timeline import Timeline
from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.errors import build_unknown_variable_error
from bnsl_cli.networks.network import Network
from bnsl_cli.reading.schema import ColumnSchema
from bnsl_cli.reading.text.spelling import clean_text


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An equally weighted mixture of networks over the same `variables`."""

    variables: tuple[ColumnSchema, ...]
    members: tuple[Network, ...]
    """The networks of the mixture. A network file gives a single member."""
    is_learned: bool = False
    """Whether the members' distributions have a posterior over their parameters."""
    intervention_note: str = ""
    """A note that is added to the result of each query with an intervention."""
    timeline: Timeline | None = None
    """For a dynamic network, the times of its steps."""

    @classmethod
    def from_network(cls, network: Network) -> "Ensemble":
        """Return the ensemble whose only member is `network`."""
        variables = tuple(
            ColumnSchema(name, states, index in network.continuous_variables)
            for index, (name, states) in enumerate(zip(network.names, network.states, strict=True))
        )
        return cls(variables, (network,))

    def validate_members(self) -> None:
        """Raise ValueError unless every member is a DAG over `variables` with distributions of the right shapes."""
        states = tuple(variable.states for variable in self.variables)
        cardinalities = [None if variable.is_continuous else len(variable.states) for variable in self.variables]
        has_valid_states = all(0 < len(set(labels)) == len(labels) <= MAX_STATES for labels in states)
        if not (self.members and has_valid_states and len(set(self.names)) == len(self.names)):
            raise ValueError(
                "'members' must not be empty, and 'variables' must have unique names and states. "
                f"Got {len(self.members)} member(s), and {len(set(self.names))} unique name(s) for {len(states)} "
                f"variable(s). Each variable needs from 1 to {MAX_STATES} distinct states."
            )
        if self.timeline is not None:
            Timeline.validate(self.timeline, self.names)
        validated_keys = set()
        for member in self.members:
            if member.names != self.names or member.states != states or len(member.topological_order) != len(states):
                raise ValueError(f"The member over {member.names} is not a DAG over the ensemble's variables.")
            for distribution, parents, cardinality in zip(
                member.distributions, member.parents, cardinalities, strict=True
            ):
                if (key := (id(distribution), parents, cardinality)) not in validated_keys:
                    if not all(type(parent) is int and parent >= 0 for parent in parents):
                        raise ValueError(f"The parent indices {parents} must be non-negative integers.")
                    if not isinstance(distribution, ConditionalDistribution):
                        raise ValueError(f"{type(distribution).__name__} is not a ConditionalDistribution.")
                    distribution.validate([cardinalities[parent] for parent in parents], cardinality)
                    validated_keys.add(key)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def latent_variables(self) -> list[int]:
        return [index for index, variable in enumerate(self.variables) if variable.is_latent]

    def find_variable_index(self, name: str) -> int | None:
        """Return the index of the variable `name`, or None. Case and word separators may differ if unambiguous."""
        return next(
            (index for key in _list_name_keys(name) if (index := self._indices_by_key.get(key)) is not None), None
        )

    def get_variable_index(self, name: str) -> int:
        """Return the index of the variable `name`, matched as in `find_variable_index`, or raise BnslError."""
        if (index := self.find_variable_index(str(name))) is None:
            raise build_unknown_variable_error(name, self.names)
        return index

    def clip_to_training_range(self, values: np.ndarray) -> np.ndarray:
        """Return `values[variable, row]` with each continuous variable clipped to its range in the training data."""
        unbounded = (-np.inf, np.inf)
        ranges = np.array(
            [
                variable.value_range if variable.is_continuous and variable.value_range else unbounded
                for variable in self.variables
            ]
        )
        return values.clip(ranges[:, :1], ranges[:, 1:])

    @cached_property
    def _indices_by_key(self) -> dict[tuple[int, str], int]:
        """The variable index for each name key that matches exactly one variable."""
        keys = [(key, index) for index, name in enumerate(self.names) for key in _list_name_keys(name)]
        counts = Counter(key for key, _ in keys)
        return {key: index for key, index in keys if counts[key] == 1}


def _list_name_keys(name: str) -> list[tuple[int, str]]:
    """Return (level, form) for successive normalisations of `name`. 'Heart Rate' and 'heart_rate' share the last."""
    folded = clean_text(name).casefold()
    return list(enumerate((name, folded, re.sub(r"[ _.]+|\[t([+-]0)?\]$", "", folded))))
