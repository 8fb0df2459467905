"""The `learn` function, which `bnsl learn` also calls."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnsl_cli.api.learned_network import LearnedNetwork
from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.params import Params
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.latent import list_latent_names
from bnsl_cli.errors import BnslError
from bnsl_cli.files.validation import validate_values
from bnsl_cli.graph.graph import Graph
from bnsl_cli.hints import Message
from bnsl_cli.pipeline.cross_validation import validate_target
from bnsl_cli.pipeline.request import (
    LearningRequest,
    build_threshold_params,
    convert_graph_to_knowledge,
    validate_no_search_options,
)
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.pipeline.user_graph import UserGraphParams, build_user_graph
from bnsl_cli.reading.knowledge import ExtendedKnowledge, KnowledgeSource
from bnsl_cli.reading.rows.structuring import apply_row_structure
from bnsl_cli.reading.settings import TableSettings, build_table_hint
from bnsl_cli.reading.tables.loading import read_table, validate_separator
from bnsl_cli.reading.tables.table import EncodedTable, build_table
from bnsl_cli.registry import DEFAULT_ALGORITHM, find_algorithm
from bnsl_cli.search.driver import ProgressCallback

if TYPE_CHECKING:
    import pandas as pd

GraphSource = Graph | str | PathLike[str] | Iterable[tuple[str, str]]


def learn(
    data: "pd.DataFrame | str | PathLike[str] | EncodedTable | Dataset",
    algorithm: str | Algorithm = DEFAULT_ALGORITHM,
    *,
    knowledge: KnowledgeSource | ExtendedKnowledge | None = None,
    graph: GraphSource | None = None,
    target: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    cpu_limit: float | None = None,
    bootstrap: int = 0,
    jobs: int = 1,
    table: TableSettings | Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
    params: Params | Mapping[str, Any] | None = None,
    **keyword_params: Any,
) -> LearnedNetwork:
    """Learn a Bayesian network from a table.

    Parameters
    ----------
    data : DataFrame or path
        The observations, with one column for each variable. Values may be missing. A pandas categorical is used
        as it is, and other columns are encoded like those of a file.
    algorithm : str or Algorithm, default="posterior"
        A name that `bnsl algorithms` lists, or a function decorated with `algorithm`.
    knowledge : dict or path, optional
        Structural constraints: `tiers`, `roots`, `leaves`, `required`, `forbidden` and `max_parents`.
    graph : Graph, path or iterable of (from, to) pairs, optional
        A DAG to fit without a search. It excludes `algorithm`, `knowledge` and `bootstrap`.
    target : str, optional
        A column whose predictions are cross-validated.
    threshold : float, optional
        Keep only the pairs whose probability of being adjacent exceeds this, in [0, 1). An algorithm that
        estimates no probabilities needs `bootstrap`.
    seed : int, default=0
        The random seed.
    cpu_limit : float, optional
        The CPU seconds after which the search returns its best graph so far.
    bootstrap : int, default=0
        The number of bootstrap replicates from which arc confidences are estimated.
    jobs : int, default=1
        The number of threads. The result does not depend on it.
    table : dict, optional
        How to read `data`, with the keys of a settings file, such as `{"bins": 4}` or `{"time": "date"}`.
    progress : callable, optional
        Called with the completed fraction of the search, starting with 0 once the input has been read.
    params : dict or Params, optional
        The algorithm's parameters.
    **keyword_params
        Further parameters of the algorithm. They override `params`. The default learner's `latent` is
        "auto", "none" or the number of latent variables.

    Returns
    -------
    LearnedNetwork
        The graph. Its distributions are fitted on first use.

    Raises
    ------
    BnslError
        If the data, the knowledge, the graph or a parameter is invalid.
    """
    if not isinstance(knowledge, ExtendedKnowledge):
        knowledge = ExtendedKnowledge(knowledge)
    if graph is None:
        algorithm = algorithm if isinstance(algorithm, Algorithm) else find_algorithm(str(algorithm))
    else:
        validate_no_search_options(
            algorithm=algorithm != DEFAULT_ALGORITHM,
            knowledge=knowledge.source,
            roots=knowledge.roots,
            leaves=knowledge.leaves,
            bootstrap=bootstrap,
        )
        algorithm = build_user_graph
    keyword_params |= build_threshold_params(algorithm, threshold, bootstrap)
    if not isinstance(params, algorithm.params) or keyword_params:
        params = algorithm.validate_params({**dict(params or {}), **keyword_params})

    training_table = load_table(data, table)
    if graph is None:
        constraints = knowledge.read_constraints(training_table.names, training_table.excluded_columns)
    else:
        user_graph = _load_graph(graph, training_table.names)
        latent_names = user_graph.names[len(training_table.names) :]
        constraints = convert_graph_to_knowledge(user_graph)
        if latent_names:
            params = UserGraphParams(graph_with_latents=constraints.required)
            constraints = constraints.drop_variables(latent_names)
    if target is not None:
        target = training_table.data.names[validate_target(training_table, target)]
    variable_names = {*filter(None, [target]), *chain(*constraints.required)}
    training_table = apply_row_structure(training_table, variable_names, allows_lags=graph is None).discretise_for(
        params
    )
    constraints = constraints.drop_variables(training_table.excluded_columns)
    if training_table.timeline and (graph is not None or "forbidden" not in algorithm.honours):
        text = (
            f"A dynamic network needs an algorithm that takes knowledge, such as tabu, and {algorithm.name} does not."
        )
        raise BnslError(
            Message(text, " To treat the rows as independent, pass ", build_table_hint("time", "none"), ".")
        )

    job = LearningRequest(algorithm, params, constraints, seed, cpu_limit, bootstrap, jobs, target, threshold)
    if progress is not None:
        progress(0.0)
    result = job.run_search(training_table, progress)
    return LearnedNetwork(LearningResult(training_table, job, result))


def load_table(data: Any, settings: TableSettings | Mapping[str, Any] | None) -> EncodedTable:
    """Return `data`, read and encoded with `settings`."""
    if isinstance(data, EncodedTable | Dataset):
        if settings is not None:
            raise BnslError(f"'table' applies to a DataFrame or a file, but 'data' is a {type(data).__name__}.")
        return data if isinstance(data, EncodedTable) else EncodedTable.from_dataset(data)
    settings = validate_values(TableSettings, {} if settings is None else settings)
    if isinstance(data, str | PathLike):
        table = read_table(Path(data), settings)
        validate_separator(table, Path(data))
        return table
    from bnsl_cli.reading.formats.frames import convert_frame, expose_time_index

    return build_table(convert_frame(expose_time_index(data)), settings)


def _load_graph(source: GraphSource, names: tuple[str, ...]) -> Graph:
    """Return the graph over `names`, followed by its latent variables."""
    if isinstance(source, str | PathLike):
        from bnsl_cli.reading.graphs.reading import read_graph

        return read_graph(str(source), names, keeps_latents=True)
    arcs = [(str(parent), str(child)) for parent, child in (source.pairs() if isinstance(source, Graph) else source)]
    return Graph.from_pairs((*names, *list_latent_names(chain(*arcs), names)), arcs)
