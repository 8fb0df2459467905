"""The validated arguments of one call of `learn`, from Python or from the command line."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.dynamic_knowledge import expand_knowledge
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.params import Params
from bnsl_cli.core.result import Result
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.dag import describe_cycle
from bnsl_cli.graph.graph import Graph
from bnsl_cli.hints import Hint, Message
from bnsl_cli.pipeline.user_graph import build_user_graph
from bnsl_cli.reading.tables.table import EncodedTable
from bnsl_cli.registry import BUILT_IN_ALGORITHMS, find_algorithm
from bnsl_cli.search.driver import ProgressCallback, run_structure_search


@dataclass(frozen=True)
class LearningRequest:
    """The algorithm, constraints and options of one call of `learn`, which can be applied to any table."""

    algorithm: Algorithm
    params: Params
    knowledge: Knowledge
    seed: int = 0
    cpu_limit: float | None = None
    bootstrap: int = 0
    jobs: int = 1
    target: str | None = None
    threshold: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Store the algorithm by reference: pickle cannot find its search function, which `@algorithm` replaced."""
        search_function = self.algorithm.search
        is_built_in = (
            self.algorithm.name in BUILT_IN_ALGORITHMS and find_algorithm(self.algorithm.name) is self.algorithm
        )
        location = None if is_built_in else f"{search_function.__module__}:{search_function.__qualname__}"
        return self.__dict__ | {"algorithm": (self.algorithm.name, location)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, location = state["algorithm"]
        algorithm = resolve_name(location) if location else find_algorithm(name)
        self.__dict__.update(state, algorithm=algorithm if algorithm.name == name else replace(algorithm, name=name))

    @property
    def has_user_graph(self) -> bool:
        return self.algorithm is build_user_graph

    def run_search(self, table: EncodedTable, progress: ProgressCallback | None = None) -> Result:
        """Run the structure search on `table`."""
        return run_structure_search(
            table.data,
            self.algorithm,
            self.params,
            expand_knowledge(self.knowledge, table.data),
            self.seed,
            self.cpu_limit,
            self.bootstrap,
            self.jobs,
            progress,
            self.threshold,
        )


def build_threshold_params(algorithm: Algorithm, threshold: float | None, bootstrap: int) -> dict[str, float]:
    """Validate `threshold`, and return the parameters that pass it to `algorithm`.

    There are none with `bootstrap`, where the threshold applies to the bootstrap frequencies instead.
    """
    if threshold is not None and not 0 <= threshold < 1:
        raise BnslError(f"'threshold' must be a probability from 0 to below 1, such as 0.8, but is {threshold:g}.")
    if threshold is None or bootstrap:
        return {}
    if "threshold" not in algorithm.params.model_fields:
        hint = Hint("bootstrap", value=200)
        raise BnslError(
            Message(
                f"{algorithm.name} gives no probabilities, which a threshold of {threshold:g} needs. Add ", hint, "."
            )
        )
    return {"threshold": threshold}


def convert_graph_to_knowledge(graph: Graph) -> Knowledge:
    """Return the knowledge that requires every arc of `graph`, or raise BnslError if `graph` is not a DAG."""
    for first, second in Graph(graph.names, graph.arcs & graph.arcs.T).pairs():
        raise BnslError(f"'graph' has an edge between {first} and {second} without a direction. Orient every edge.")
    if cycle := describe_cycle(graph.arcs, graph.names):
        raise BnslError(f"'graph' has the cycle {cycle}. Remove or reverse one of those arcs.")
    return Knowledge(required=tuple(graph.pairs()))


def validate_no_search_options(**options: object) -> None:
    """Raise BnslError if any of the search `options` is set, since a user-supplied graph is not searched for."""
    for name in filter(options.get, options):
        raise BnslError(f"'{name}' has no effect with 'graph', because there is no search. Omit it.")
