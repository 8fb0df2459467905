"""The output and the result of one search."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.graph import Graph, reorder_matrix


@dataclass(eq=False)
class SearchOutput:
    """What a running search reports in addition to its graph. `Result` describes the fields."""

    trace: list[tuple[float, float]] = field(default_factory=list)
    arc_probabilities: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    pattern: Graph | None = None
    sampled_graphs: list[list[tuple[str, str]]] = field(default_factory=list)
    imputed_data: Dataset | None = None


@dataclass(frozen=True, eq=False)
class Result:
    """The graph of a finished search, with its score, cost and diagnostics."""

    graph: Graph
    """A DAG, or a skeleton from a super-structure method."""
    score: float | None
    """The BDeu score with ess 1, regardless of the score that the search maximised; None for an undirected graph."""
    status: Literal["ok", "capped"]
    cpu_seconds: float
    trace: list[tuple[float, float]] = field(default_factory=list)
    """(CPU seconds, best value so far of the maximised score), at each improvement."""
    arc_probabilities: np.ndarray | None = None
    """float[parent, child], from `posterior` or the bootstrap. A pair's two entries sum to its confidence."""
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values that are specific to the algorithm."""
    warnings: list[str] = field(default_factory=list)
    """Messages for the user about the reliability of the graph."""
    pattern: Graph | None = None
    """The CPDAG, if the algorithm returned one. `graph` is then a random DAG extension of it."""
    sampled_graphs: list[list[tuple[str, str]]] = field(default_factory=list)
    """The (from, to) arcs of some of the DAGs from which `arc_probabilities` was estimated."""
    costs: dict[str, float] = field(default_factory=dict)
    """`calls` and `peak_memory_mb`, where they are known."""
    imputed_data: Dataset | None = field(default=None, repr=False)
    """For incomplete data: the search's last imputation, unless the CPU limit interrupted the imputing."""
    latent: "LatentResult | None" = field(default=None, repr=False)
    """If latent variables were added, the result with them. The other fields cover only the observed variables."""

    def reorder_variables(self, names: Sequence[str]) -> "Result":
        """Return the result with its variables in the order of `names`."""
        pattern = self.pattern and self.pattern.reordered(names)
        probabilities = self.arc_probabilities
        if probabilities is not None:
            probabilities = reorder_matrix(probabilities, self.graph.names, names)
        return replace(self, graph=self.graph.reordered(names), arc_probabilities=probabilities, pattern=pattern)


@dataclass(frozen=True, eq=False)
class LatentResult:
    """The input and the result of a search to which latent variables were added."""

    names: tuple[str, ...]
    data: Dataset
    """The observed variables, and one imputation of each latent variable."""
    constraints: Constraints
    """In the column order of `data`."""
    result: Result
    marginal_graph: Graph
    """A DAG that fits the observed variables without the latent ones."""

    def build_observed_result(self) -> Result:
        """Return `result` over the observed variables, with this object as its `latent`."""
        result = self.result
        indices = [index for index, name in enumerate(result.graph.names) if name not in self.names]
        submatrix = np.ix_(indices, indices)
        return replace(
            result,
            graph=Graph(tuple(result.graph.names[index] for index in indices), result.graph.arcs[submatrix]),
            arc_probabilities=None if result.arc_probabilities is None else result.arc_probabilities[submatrix],
            sampled_graphs=[[arc for arc in arcs if set(self.names).isdisjoint(arc)] for arcs in result.sampled_graphs],
            imputed_data=None,
            latent=self,
        )
