"""Forward sampling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bnsl_cli.data.dataset import Dataset, check_data_size
from bnsl_cli.data.sampling_design import SamplingDesign
from bnsl_cli.distributions.base import Columns, ConditionalDistribution
from bnsl_cli.distributions.fixed.equations import NOISE_SAMPLERS, LocationScaleEquation
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.dag import sort_topologically
from bnsl_cli.networks.network import Network

REFERENCE_ROW_COUNT = 10_000
OUTPUT_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exponential": np.exp,
    "cube": lambda x: x**3,
    "logistic": lambda x: 1 / (1 + np.exp(-2 * x)),
    "sinh": lambda x: np.sinh(1.5 * x),
    "root": lambda x: np.sign(x) * np.sqrt(np.abs(x)),
}


@dataclass(frozen=True)
class RowGroups:
    """Groups of `size` consecutive rows that share part of each variable's noise. A single row is unaffected."""

    size: int
    intraclass_correlation: float

    def get_indices(self, row_count: int) -> np.ndarray:
        return np.arange(row_count) // min(self.size, row_count)

    def sample_column(
        self, distribution: ConditionalDistribution, parents: Columns, row_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return values of `distribution`, from normal noise that has the intraclass correlation."""
        indices = self.get_indices(row_count)
        noise = self.intraclass_correlation**0.5 * rng.normal(size=indices[-1] + 1)[indices]
        noise += (1 - self.intraclass_correlation) ** 0.5 * rng.normal(size=row_count)
        if isinstance(distribution, LocationScaleEquation) and distribution.noise_name != "normal":
            # A Gaussian copula: the equation's own noise is arranged to have the ranks of the normal noise.
            noise = np.sort(NOISE_SAMPLERS[distribution.noise_name](rng, row_count))[noise.argsort().argsort()]
            distribution = replace(distribution, noise_name="normal")
        return distribution.transform_noise(noise, parents)


def forward_sample(
    network: Network,
    row_count: int,
    rng: np.random.Generator,
    intervened: Mapping[str, np.ndarray] | None = None,
    groups: RowGroups | None = None,
) -> Dataset:
    """Return `row_count` rows from `network`, with the columns in its order. Without `groups`, they are independent.

    `intervened` maps a variable's name to a boolean mask of the rows in which it is set to a random value.
    """
    if row_count < 1:
        raise BnslError(f"The number of rows must be at least 1, not {row_count}.")
    check_data_size(len(network.names), row_count)
    interventions = {
        variable: (intervened[name], _sample_intervention_values(network, variable, int(intervened[name].sum()), rng))
        for variable, name in enumerate(network.names)
        if intervened and name in intervened
    }
    columns = sample_columns(network, row_count, rng, interventions, groups)
    continuous_values = {}
    for variable in network.continuous_variables:
        values = columns[variable]
        columns[variable] = _compute_tertiles(network)[variable].searchsorted(values).astype(np.uint8)
        if network.output_transforms:
            values = OUTPUT_TRANSFORMS[network.output_transforms[variable]](values)
        continuous_values[network.names[variable]] = values
    design = SamplingDesign(groups.get_indices(row_count)) if groups else None
    return Dataset(
        np.array(columns), network.names, network.states, None, continuous_values, intervened or {}, design=design
    )


def sample_columns(
    network: Network,
    row_count: int,
    rng: np.random.Generator,
    interventions: Mapping[int, tuple[np.ndarray, np.ndarray]],
    groups: RowGroups | None = None,
) -> list[np.ndarray]:
    """Return a sampled column of shape (row_count,) for each variable, before any output transform.

    `interventions` maps a variable's index to a mask of the rows in which it is intervened on, and its values there.
    """
    columns = [np.empty(0)] * len(network.names)
    for child in sort_topologically(network.graph.arcs):
        parent_columns = [columns[parent] for parent in network.parents[child]]
        if groups:
            columns[child] = groups.sample_column(network.distributions[child], parent_columns, row_count, rng)
        else:
            columns[child] = network.distributions[child].sample(parent_columns, row_count, rng)
        if child in interventions:
            row_mask, values = interventions[child]
            columns[child][row_mask] = values
    return columns


def _sample_intervention_values(
    network: Network, variable: int, row_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `row_count` values of `variable`: uniform over its states, or from its marginal if it is continuous."""
    if variable in network.continuous_variables:
        return rng.choice(_sample_reference_columns(network)[variable], row_count)
    return rng.integers(len(network.states[variable]), size=row_count)


@lru_cache(maxsize=4)
def _sample_reference_columns(network: Network) -> list[np.ndarray]:
    """Return a sample with a fixed seed, which defines the bin edges for all other samples of `network`."""
    return sample_columns(network, REFERENCE_ROW_COUNT, np.random.default_rng(0), {})


@lru_cache(maxsize=4)
def _compute_tertiles(network: Network) -> dict[int, np.ndarray]:
    """Return the two tertiles of each continuous variable in the reference sample, by variable index."""
    return {
        variable: np.quantile(_sample_reference_columns(network)[variable], (1 / 3, 2 / 3))
        for variable in network.continuous_variables
    }
