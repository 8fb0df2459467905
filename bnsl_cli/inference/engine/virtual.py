"""Virtual variables, which reduce other queries to one target with observed values.

A range, a set of states or a likelihood is an observed binary child of its variable (Pearl 1988), and several targets
are the parents of one deterministic child. Virtual variables are appended, so the other indices do not change.
"""

from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np

from bnsl_cli.distributions.base import CategoricalDistribution, Columns, ConditionalDistribution
from bnsl_cli.distributions.configurations import encode_configurations
from bnsl_cli.distributions.fixed.probability_table import ProbabilityTable
from bnsl_cli.inference.engine.pruning import PrunedNetwork, Query, prune_network
from bnsl_cli.networks.network import Network


@dataclass(frozen=True)
class NumericRange:
    """A closed interval. A strict bound is stored as the adjacent float."""

    lower: float = -inf
    upper: float = inf

    def intersect(self, other: "NumericRange") -> "NumericRange":
        return NumericRange(max(self.lower, other.lower), min(self.upper, other.upper))

    def contains(self, values: np.ndarray) -> np.ndarray:
        return (self.lower <= values) & (values <= self.upper)


@dataclass(frozen=True, eq=False)
class RangeIndicator(CategoricalDistribution):
    """A binary variable whose state is 1 if and only if its continuous parent lies in `bounds`."""

    bounds: NumericRange

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        return np.eye(2)[self.bounds.contains(parents[0]).astype(int)]


@dataclass(frozen=True, eq=False)
class ConfigurationIndex(CategoricalDistribution):
    """A variable whose state is the index of its parents' configuration, with the last parent changing fastest."""

    level_starts: tuple[np.ndarray, ...]
    """For each parent, the minimum value of each state or bin but the first."""

    @property
    def cardinalities(self) -> list[int]:
        return [len(starts) + 1 for starts in self.level_starts]

    def compute_indices(self, parents: Columns) -> np.ndarray:
        levels = [
            starts.searchsorted(column, "right") for starts, column in zip(self.level_starts, parents, strict=True)
        ]
        return encode_configurations(levels, self.cardinalities, len(parents[0]))

    def compute_probabilities(self, parents: Columns, row_count: int) -> np.ndarray:
        return (self.compute_indices(parents)[:, None] == np.arange(prod(self.cardinalities))).astype(float)

    def sample(self, parents: Columns, row_count: int, rng: np.random.Generator) -> np.ndarray:
        return self.compute_indices(parents)

    def transform_noise(self, noise: np.ndarray, parents: Columns) -> np.ndarray:
        return self.compute_indices(parents)

    def compute_log_density(self, child_values: np.ndarray, parents: Columns) -> np.ndarray:
        return np.where(child_values == self.compute_indices(parents), 0.0, -inf)


def build_likelihood_table(likelihoods: np.ndarray) -> ProbabilityTable:
    """Return the distribution of a binary child whose state 1 has a probability proportional to `likelihoods`."""
    scaled = likelihoods / likelihoods.max()
    return ProbabilityTable((len(scaled),), np.column_stack((1 - scaled, scaled)))


def append_variable(
    network: Network,
    name: str,
    states: tuple[str, ...],
    parents: tuple[int, ...],
    distribution: ConditionalDistribution,
) -> Network:
    """Return `network` with one more variable, which has the last index."""
    return replace(
        network,
        names=(*network.names, name),
        states=(*network.states, states),
        parents=(*network.parents, parents),
        distributions=(*network.distributions, distribution),
    )


def prune_to_evidence(network: Network, values: np.ndarray, intervened: frozenset[int] = frozenset()) -> PrunedNetwork:
    """Return the observed variables of `values[variable, row]` and their ancestors, for a query without a target.

    The target of the result is an appended root with one state.
    """
    extended = append_variable(network, "(no target)", ("",), (), ProbabilityTable((), np.ones((1, 1))))
    query = Query(len(values), np.vstack((values, np.full(values.shape[1], np.nan))), intervened)
    return prune_network(extended, query, keep_all_evidence=True)


def select_all_variables(network: Network, values: np.ndarray, intervened: frozenset[int]) -> PrunedNetwork:
    """Return the result of `prune_to_evidence` with the barren variables, for a query about all variables."""
    pruned = prune_to_evidence(network, values, intervened)
    has_factor = np.ones_like(pruned.has_factor)
    has_factor[list(intervened)] = False
    return replace(pruned, is_unobserved=np.isnan(pruned.values), has_factor=has_factor)
