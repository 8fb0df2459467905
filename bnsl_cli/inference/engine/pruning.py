"""A query, and the removal of the variables that are irrelevant to it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnsl_cli.networks.network import Network


@dataclass(frozen=True, eq=False)
class Query:
    """A request for the posterior of the variable `target`, given each evidence row of `values`."""

    target: int
    values: np.ndarray
    """float[variable, row]: a state code or a continuous value, or NaN where it is missing."""
    intervened: frozenset[int] = frozenset()
    """The variables set by do(). Their values are no evidence about their parents."""


@dataclass(frozen=True, eq=False)
class PrunedNetwork:
    """A network and its evidence, with masks of shape (variable_count, row_count) of the parts that a query needs."""

    network: Network
    target: int
    values: np.ndarray
    is_unobserved: np.ndarray
    """The variables to marginalise out, and the target."""
    has_factor: np.ndarray
    """The variables whose conditional distributions enter the product."""

    @property
    def row_count(self) -> int:
        return self.values.shape[1]

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        """Return a copy that is restricted to the evidence rows `rows`."""
        return replace(
            self,
            values=self.values[:, rows],
            is_unobserved=self.is_unobserved[:, rows],
            has_factor=self.has_factor[:, rows],
        )

    def get_column(self, variable: int) -> np.ndarray:
        """Return the values of `variable` in the dtype that distributions take, with 0 where it is unobserved."""
        values = np.where(np.isnan(self.values[variable]), 0, self.values[variable])
        if variable in self.network.continuous_variables:
            return values
        return values.astype(np.uint8 if len(self.network.states[variable]) <= 256 else np.uint16)


def prune_network(network: Network, query: Query, keep_all_evidence: bool = False) -> PrunedNetwork:
    """Mask out the barren variables and, unless `keep_all_evidence`, those that are d-separated from the target.

    A variable is barren if it is neither the target nor observed, and has no descendant that is.
    """
    is_observed = ~np.isnan(query.values)
    is_observed[query.target] = False
    values = np.where(is_observed, query.values, np.nan)
    order = [child for child in network.topological_order if child not in query.intervened]

    is_ancestral = is_observed.copy()
    is_ancestral[query.target] = True
    for child in reversed(order):
        is_ancestral[list(network.parents[child])] |= is_ancestral[child]
    is_ancestral[list(query.intervened)] = False
    if keep_all_evidence:
        return PrunedNetwork(network, query.target, values, is_ancestral & ~is_observed, is_ancestral)

    # Grow the target's component through the unobserved variables, in alternating sweeps, to a fixed point.
    is_unobserved = np.zeros_like(is_ancestral)
    is_unobserved[query.target] = True
    has_factor = np.zeros_like(is_ancestral)
    previous_count = -1
    while (unobserved_count := int(is_unobserved.sum())) > previous_count:
        previous_count = unobserved_count
        order.reverse()
        for child in order:
            family = [child, *network.parents[child]]
            has_factor[child] = is_ancestral[child] & is_unobserved[family].any(axis=0)
            if has_factor[child].any():
                is_unobserved[family] |= has_factor[child] & ~is_observed[family]
    return PrunedNetwork(network, query.target, values, is_unobserved, has_factor)
