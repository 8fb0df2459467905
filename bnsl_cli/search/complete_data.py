"""A single structure search on a dataset without missing values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.algorithms.local.climb import HillClimber
from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.knowledge import Constraints, check_required_parent_counts
from bnsl_cli.core.params import Params, SearchParams
from bnsl_cli.core.problem import Problem, create_problem
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset, compute_canonical_order
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.cpdag import extend_to_random_dag
from bnsl_cli.graph.graph import Graph, reorder_matrix
from bnsl_cli.scores.catalogue import make_score

ArcSearch = Callable[[Dataset, Run], np.ndarray]
"""An algorithm bound to its parameters and constraints. It maps a dataset to arcs, bool[parent, child]."""


def search_complete_data(
    data: Dataset,
    constraints: Constraints,
    algorithm: Algorithm,
    params: Params,
    run: Run,
    other_imputations: Sequence[Dataset] = (),
) -> np.ndarray:
    """Return the DAG or skeleton of `algorithm`, as bool[parent, child] in the column order of `data`.

    For a CPDAG, return a random DAG extension, and set `run.output.pattern`.
    """
    names = data.names
    if algorithm.needs_canonical_order:
        canonical_order = compute_canonical_order(names)
        data = data.take_columns(canonical_order)
        constraints = constraints.take_columns(canonical_order)
    problem = build_problem(data, constraints, params, run)
    if other_imputations:
        problem = replace(
            problem, other_imputations=tuple(other.reorder_columns(data.names) for other in other_imputations)
        )
    if problem.score.is_adaptive and not algorithm.fits_score:
        problem = _fit_adaptive_score(problem, run)
    graph = algorithm.search(problem, params, run)
    try:
        arcs = _extract_validated_arcs(graph, algorithm, problem, constraints, run)
    except BnslError as error:
        raise BnslError(f"{algorithm.name} failed. {error}") from None
    return arcs if data.names == names else reorder_matrix(arcs, data.names, names)


def build_problem(data: Dataset, constraints: Constraints, params: Params, run: Run) -> Problem:
    """Return the problem with the score, parent limit and super-structure that `params` specify."""
    # The fields are looked up by name, since a plug-in may declare them without inheriting from ScoreParams.
    settings = {name: getattr(params, name) for name in ("ess", "prior", "penalty_discount") if hasattr(params, name)}
    with run.budget.pause():  # the score's module is imported on first use
        score = make_score(data, getattr(params, "score", "bdeu"), **settings)
    problem = create_problem(score, constraints)
    for parent, child in np.argwhere(constraints.required > score.get_supported_arcs()).tolist():
        raise BnslError(
            f"The score {score.name} does not support the required arc {data.names[parent]} -> {data.names[child]}."
        )
    if not isinstance(params, SearchParams):
        return problem
    problem = replace(problem, max_parents=min(params.max_parents, constraints.max_parents))
    check_required_parent_counts(constraints.required, problem.max_parents, data.names)
    if params.superstructure == "none":
        return problem
    with run.budget.pause():
        from bnsl_cli.algorithms.restrict.superstructures import find_superstructure  # imports scipy

    # The tests get at most half of the CPU budget, so that the search can still produce a graph.
    with run.budget.limit_to_fraction(0.5):
        return problem.restrict_to_edges(find_superstructure(params.superstructure, problem, params, run))


def _fit_adaptive_score(problem: Problem, run: Run) -> Problem:
    """Return `problem` with its score fitted to the graph of a pilot tabu search under the sparse prior."""
    pilot_problem = replace(problem, score=replace(problem.score, prior="sparse"))
    pilot = HillClimber(pilot_problem, run, tenure=10, max_stall_iterations=20)
    with run.budget.limit_to_fraction(0.5):
        pilot.run_ascent()
    run.output.trace.clear()
    return replace(problem, score=problem.score.fit_to_graphs([pilot.best_arcs]))


def _extract_validated_arcs(
    graph: Graph, algorithm: Algorithm, problem: Problem, constraints: Constraints, run: Run
) -> np.ndarray:
    """Return the arcs of `graph` as a DAG or skeleton, or raise BnslError if it is invalid.

    A plug-in can return any object, and the kernels that receive the arcs do not validate their input.
    """
    expected_shape = constraints.allowed.shape
    if not isinstance(graph, Graph) or graph.names != problem.data.names or np.shape(graph.arcs) != expected_shape:
        actual = (
            f"a graph of {len(graph.names)} variables with arcs of shape {np.shape(graph.arcs)}"
            if isinstance(graph, Graph)
            else f"a value of type {type(graph).__name__}"
        )
        raise BnslError(
            "The search function must return problem.graph(arcs), with a row and a column for each variable: "
            f"arcs must have shape {expected_shape}. It returned {actual}."
        )
    arcs = np.asarray(graph.arcs, bool)
    if algorithm.returns == "skeleton":
        return arcs | arcs.T
    if graph.kind == "cpdag":
        run.output.pattern = graph
        arcs = build_constrained_dag(problem, np.argwhere(extend_to_random_dag(arcs, run.rng)))
    with run.budget.pause():
        constraints.check_dag(arcs, graph.names)
    return arcs
