"""Random networks, for benchmarks that should not depend on the few standard networks."""

import math
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from bnsl_cli.core.params import Params
from bnsl_cli.data.dataset import MAX_STATES, MAX_VARIABLES
from bnsl_cli.data.latent import choose_latent_names
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.networks.network import Network
from bnsl_cli.networks.random_equations import generate_equation_network

MAX_PROBABILITY_COUNT = 20_000_000
StaticKind = Literal[
    "discrete", "linear", "non-gaussian", "monotone", "curved", "mixed", "product", "sign-flip", "variance"
]
KINDS_BY_PARAMETER = {
    **dict.fromkeys(("topology", "max_parents"), get_args(StaticKind)),
    **dict.fromkeys(("lags", "autocorrelation", "contemporaneous"), ("dynamic",)),
    "concentration": ("discrete",),
    "states": ("discrete", "mixed", "sign-flip"),
    "max_states": ("discrete", "mixed", "sign-flip"),
    **dict.fromkeys(("factors", "factor_children"), ("linear", "non-gaussian", "monotone", "curved", "mixed")),
    "max_weight": ("linear", "non-gaussian", "monotone"),
    "min_weight": ("linear", "non-gaussian", "monotone"),
}
"""The kinds of network on which each of these parameters has an effect."""


class RandomNetworkSettings(Params):
    """The settings of a random network."""

    kind: Literal[StaticKind, "dynamic"] = "discrete"
    topology: Literal["uniform", "scale-free"] = "uniform"
    """Whether all earlier nodes are equally likely as a parent, or likely in proportion to their degree plus 1."""
    nodes: int = Field(ge=2, le=MAX_VARIABLES)
    arcs_per_node: float = Field(1.5, ge=0)
    """The number of arcs is this times the number of nodes, rounded."""
    states: int = Field(2, ge=2, le=MAX_STATES)
    max_states: int | None = Field(None, le=MAX_STATES)
    """If set, each node's number of states is drawn uniformly from `states` to this."""
    max_parents: int | None = Field(None, ge=0)
    concentration: float = Field(1.0, ge=1e-3, le=1e6)
    """The concentration of the symmetric Dirichlet of each table row. Lower values give stronger dependences."""
    min_weight: float | None = Field(None, ge=0, le=100)
    max_weight: float | None = Field(None, gt=0, le=100)
    """If either is set, each coefficient's magnitude is uniform between them, by default from 0 and to 1, and the noise
    has variance 1. Variances and correlations then grow along the order, which makes dense graphs hard."""
    factors: int = Field(0, ge=0, le=100)
    """The number of latent variables. They are further roots, which the datasets and the true graph omit."""
    factor_children: int = Field(7, ge=2)
    """The number of nodes that each factor is a parent of. The sets overlap only if there are too few nodes."""
    lags: int = Field(1, ge=1, le=50)
    """The largest lag of an arc."""
    autocorrelation: float = Field(0.5, ge=0, lt=1)
    """The upper bound of each variable's coefficient on its own previous value."""
    contemporaneous: float = Field(0.3, ge=0, le=1)
    """The fraction of the arcs between different variables that have lag 0."""
    seed: int = Field(0, ge=0)
    resample: bool = False
    """Whether an experiment draws a new network for each sample."""

    def get_inactive_parameters(self) -> dict[str, str]:
        """Return the parameters that have no effect with this `kind`, each with the kind that uses it."""
        return {name: kinds[0] for name, kinds in KINDS_BY_PARAMETER.items() if self.kind not in kinds}

    @property
    def factor_names(self) -> tuple[str, ...]:
        return () if "factors" in self.get_inactive_parameters() else choose_latent_names(self.factors, ())

    @property
    def arc_count(self) -> int:
        return round(self.arcs_per_node * self.nodes)

    @property
    def weight_range(self) -> tuple[float, float] | None:
        is_unset = self.min_weight is None and self.max_weight is None
        return None if is_unset else (self.min_weight or 0, self.max_weight or 1)

    @model_validator(mode="after")
    def _validate_weight_range(self) -> Self:
        if self.weight_range and self.weight_range[0] > self.weight_range[1]:
            raise ValueError(f"min_weight must be at most max_weight, which is {self.weight_range[1]:g}")
        return self

    @field_validator("max_states")
    @classmethod
    def _validate_max_states(cls, max_states: int | None, info: ValidationInfo) -> int | None:
        if max_states is not None and max_states < info.data.get("states", 0):
            raise ValueError(f"max_states must be at least states, which is {info.data['states']}")
        return max_states


def generate_random_dag(
    node_count: int, arc_count: int, rng: np.random.Generator, max_parents: int | None = None
) -> np.ndarray:
    """Return the bool[parent, child] adjacency matrix of a random DAG.

    The nodes are put in a random order, and `arc_count` pairs are sampled uniformly and directed along it.
    """
    predecessor_counts = np.arange(node_count)
    max_in_degrees = _compute_max_in_degrees(node_count, arc_count, max_parents)
    # Sample from the unused pairs. Arcs that exceed a node's maximum in-degree are resampled among the other nodes.
    in_degrees = np.zeros(node_count, np.int64)
    while remaining_count := arc_count - in_degrees.sum():
        unused_pair_counts = np.where(in_degrees < max_in_degrees, predecessor_counts - in_degrees, 0)
        added_counts = rng.multivariate_hypergeometric(unused_pair_counts, remaining_count)
        in_degrees = np.minimum(in_degrees + added_counts, max_in_degrees)
    order = rng.permutation(node_count)
    dag = np.zeros((node_count, node_count), bool)
    for position in np.flatnonzero(in_degrees):
        parent_positions = rng.choice(position, in_degrees[position], replace=False)
        dag[order[parent_positions], order[position]] = True
    return dag


def draw_scale_free_dag(
    node_count: int, arc_count: int, rng: np.random.Generator, max_parents: int | None = None
) -> np.ndarray:
    """Return bool[parent, child] by preferential attachment (Barabási and Albert 1999): hubs have many children.

    The in-degrees are as equal as `arc_count` allows.
    """
    max_in_degrees = _compute_max_in_degrees(node_count, arc_count, max_parents)
    # Each node has a slot for each possible parent. The lowest slots are used, with ties broken at random.
    slot_positions, slot_ranks = np.nonzero(np.arange(max_in_degrees.max()) < max_in_degrees[:, None])
    used_slots = (slot_ranks + rng.random(len(slot_ranks))).argsort()[:arc_count]
    in_degrees = np.bincount(slot_positions[used_slots], minlength=node_count)
    order = rng.permutation(node_count)
    weights = in_degrees + 1.0
    dag = np.zeros((node_count, node_count), bool)
    for position in np.flatnonzero(in_degrees):
        probabilities = weights[:position] / weights[:position].sum()
        parent_positions = rng.choice(position, in_degrees[position], replace=False, p=probabilities)
        weights[parent_positions] += 1
        dag[order[parent_positions], order[position]] = True
    return dag


def _compute_max_in_degrees(node_count: int, arc_count: int, max_parents: int | None) -> np.ndarray:
    """Return the maximum in-degree at each position of an order. Raise BnslError if `arc_count` exceeds their sum."""
    max_in_degrees = np.minimum(np.arange(node_count), node_count if max_parents is None else max_parents)
    if arc_count > max_in_degrees.sum():
        raise BnslError(
            f"{arc_count:,} arcs do not fit: the maximum for {node_count} nodes is {max_in_degrees.sum():,}. "
            "Lower arcs_per_node."
        )
    return max_in_degrees


def _draw_factor_children(settings: RandomNetworkSettings, rng: np.random.Generator) -> list[list[int]]:
    """Return the children of each factor: consecutive runs of a random cyclic order of the nodes."""
    if not settings.factor_names:
        return []
    if settings.factor_children > settings.nodes:
        raise BnslError(f"factor_children is {settings.factor_children}, but there are only {settings.nodes} nodes.")
    return np.resize(rng.permutation(settings.nodes), (settings.factors, settings.factor_children)).tolist()


def generate_random_network(settings: RandomNetworkSettings) -> Network:
    """Return a network of a static kind, with the variables X1, X2, ..., whose numbering is independent of the arcs.

    The factors follow them.
    """
    assert settings.kind != "dynamic"
    rng = np.random.default_rng(settings.seed)
    draw_dag = draw_scale_free_dag if settings.topology == "scale-free" else generate_random_dag
    parents = list_parents(draw_dag(settings.nodes, settings.arc_count, rng, settings.max_parents))
    max_states = settings.max_states or settings.states
    cardinalities = rng.integers(settings.states, max_states + 1, settings.nodes).tolist()
    names = tuple(f"X{number + 1}" for number in range(settings.nodes))
    if settings.kind != "discrete":
        for index, children in enumerate(_draw_factor_children(settings, rng)):
            for child in children:
                parents[child].append(settings.nodes + index)
        factor_names = settings.factor_names
        parent_sets = (*map(tuple, parents), *((),) * len(factor_names))
        return generate_equation_network(
            settings.kind, names + factor_names, parent_sets, cardinalities, rng, settings.weight_range
        )
    configuration_counts = [math.prod(cardinalities[parent] for parent in parent_set) for parent_set in parents]
    shapes = list(zip(configuration_counts, cardinalities, strict=True))
    if sum(map(math.prod, shapes)) > MAX_PROBABILITY_COUNT:
        largest = shapes.index(max(shapes, key=math.prod))
        raise BnslError(
            f"The tables would contain more than {MAX_PROBABILITY_COUNT:,} probabilities. "
            f"The largest of the {len(shapes):,} tables is for {names[largest]}, which has "
            f"{len(parents[largest]):,} parent(s) and {cardinalities[largest]} states. "
            "Set max_parents, or lower arcs_per_node or states."
        )
    return Network.from_tables(
        names=names,
        states=tuple(tuple(f"s{number + 1}" for number in range(cardinality)) for cardinality in cardinalities),
        parents=tuple(map(tuple, parents)),
        tables=tuple(
            rng.dirichlet(np.full(cardinality, settings.concentration), configuration_count)
            for configuration_count, cardinality in shapes
        ),
    )
