"""The confidence, the strength and the source of the direction of each learned arc."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bnsl_cli.data.lags import split_lagged_name
from bnsl_cli.distributions.configurations import encode_row_bytes
from bnsl_cli.distributions.fixed.dirichlet_counts import DirichletCounts
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.fitting.orientation import CONFIDENCE_DECIMALS, ORIENTATION_THRESHOLD

DirectionSource = Literal["data", "knowledge", "latent", "undetermined"]


@dataclass(frozen=True)
class LearnedArc:
    """An arc of the learned DAG, with its confidence and its strength."""

    parent: str
    child: str
    confidence: float | None
    """The probability that the two variables are adjacent, if the search estimates it."""
    direction_confidence: float
    """The probability of this direction, given that they are adjacent."""
    direction_from: DirectionSource
    bits: float
    """The mutual information of the parent and the child, conditional on the child's other parents."""
    lag: int = 0
    """The number of steps by which the parent precedes the child in a dynamic network."""

    @property
    def parent_column(self) -> str:
        """The name of the parent without its lag."""
        return split_lagged_name(self.parent)[0] if self.lag else self.parent


def describe_arcs(models: FittedModels, bits: dict[tuple[int, int], float]) -> list[LearnedArc]:
    """Return a record for each learned arc but those from the calendar. `bits` has each one's strength."""
    names = models.data.names
    probabilities = models.arc_probabilities
    directions = models.direction_confidence
    arcs = []
    design = models.data.design
    for parent, child in np.argwhere(models.arcs).tolist():
        lag = design.split_name(names[parent])[1] if design else 0
        if design and design.is_past(names[parent]) and not lag:
            continue
        confidence = None
        if probabilities is not None:
            adjacency = float(probabilities[parent, child] + probabilities[child, parent])
            confidence = round(min(adjacency, 1.0), CONFIDENCE_DECIMALS)
        direction_confidence = float(directions.probabilities[parent, child])
        source: DirectionSource = "knowledge" if directions.is_from_knowledge[parent, child] else "data"
        if direction_confidence < ORIENTATION_THRESHOLD:
            source = "undetermined"
        elif directions.is_constrained[parent, child] and directions.is_latent[parent, child]:
            source = "latent"
        arcs.append(
            LearnedArc(names[parent], names[child], confidence, direction_confidence, source, bits[parent, child], lag)
        )
    return arcs


def compute_conditional_mutual_information(family: DirichletCounts) -> list[float]:
    """Return I(child; parent | other parents) in bits for each parent of `family`."""
    entropy = _compute_conditional_entropy(family.counts)
    bits = []
    for parent in range(len(family.cardinalities)):
        configurations = family.configurations.copy()
        configurations[parent] = 0
        _, group_indices = np.unique(encode_row_bytes(configurations), return_inverse=True)
        marginal_counts = np.zeros(family.counts.shape)
        np.add.at(marginal_counts, group_indices, family.counts)
        bits.append(max(_compute_conditional_entropy(marginal_counts) - entropy, 0.0))
    return bits


def _compute_conditional_entropy(counts: np.ndarray) -> float:
    """Return H(child | parents) in bits, from `counts[parent_configuration, state]`."""
    configurations, states = np.nonzero(counts)
    cell_counts = counts[configurations, states]
    surprisals = np.log2(counts.sum(axis=1)[configurations] / cell_counts)
    return float(cell_counts @ surprisals / (cell_counts.sum() or 1))
