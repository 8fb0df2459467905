"""The entry point of a structure search: from a dataset and an algorithm to a timed, scored result."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_consensus_dag
from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.budget import CpuBudget
from bnsl_cli.core.knowledge import Constraints, Knowledge
from bnsl_cli.core.params import Params
from bnsl_cli.core.progress import ProgressCallback, ProgressReporter
from bnsl_cli.core.result import LatentResult, Result
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.graph import Graph
from bnsl_cli.hints import Hint, Message
from bnsl_cli.jit import get_evaluation_count
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import compute_graph_score, make_scorer
from bnsl_cli.search.bootstrap import estimate_bootstrap_probabilities
from bnsl_cli.search.complete_data import search_complete_data
from bnsl_cli.search.search_input import SearchInput

__all__ = ["ProgressCallback", "compute_bdeu_score", "run_structure_search", "warm_up_kernels"]


def run_structure_search(
    data: Dataset,
    algorithm: Algorithm,
    params: Params,
    knowledge: Knowledge,
    seed: int = 0,
    cpu_limit: float | None = None,
    bootstrap: int = 0,
    jobs: int = 1,
    progress: ProgressCallback | None = None,
    threshold: float | None = None,
) -> Result:
    """Run `algorithm` with `params` on `data`, subject to `knowledge`. Return the result in the user's column order.

    Missing values are handled by multiple imputation, and dependent rows by testing the arcs again.
    `cpu_limit` is in seconds, and `jobs` is the number of threads.
    If `bootstrap` is positive, that many replicates give the arc probabilities. With a `threshold` as well, the graph
    consists of the edges whose bootstrap frequency exceeds it.
    """
    _validate_run_options(seed, cpu_limit, bootstrap, jobs)
    algorithm.check_variable_count(data.variable_count)
    if data.intervened:
        algorithm.check_interventions()
    algorithm.check_knowledge(knowledge)
    default_columns = params.choose_default_columns(data.user_order or data.names)
    params = params.model_copy(update=default_columns) if default_columns else params
    search_input = SearchInput(data, _exclude_constant_variables(data, knowledge.build_constraints(data.names)))
    run = Run(seed, CpuBudget(cpu_limit), jobs, ProgressReporter(None if bootstrap else progress))
    initial_evaluation_count = get_evaluation_count()
    with run.budget.limit_to(run.budget.remaining_seconds / 2 if bootstrap else math.inf):
        search_input = search_input.add_latent_variables(params, seed, run)
    observed_data, data, constraints = data, search_input.data, search_input.constraints

    def search_dataset(dataset: Dataset, run: Run, is_replicate: bool = False) -> np.ndarray:
        search_rows = partial(search_independent_rows, is_replicate=is_replicate)
        if dataset.design is None:
            return search_rows(dataset, run)
        from bnsl_cli.search.dependent_rows import search_dependent_rows  # imports scipy

        return search_dependent_rows(dataset, constraints.required, search_rows, run)

    def search_independent_rows(dataset: Dataset, run: Run, is_replicate: bool) -> np.ndarray:
        if not dataset.has_missing:
            return search_complete_data(dataset, constraints, algorithm, params, run)
        # The import is deferred because it loads scipy.
        from bnsl_cli.search.multiple_imputation import (
            choose_imputation_count,
            draw_imputations,
            search_incomplete_data,
        )

        imputations = search_input.imputations if dataset is data else None
        imputation_count = 1 if is_replicate else choose_imputation_count(dataset, params)
        imputations = imputations or draw_imputations(dataset, constraints, run, imputation_count)
        return search_incomplete_data(dataset, imputations, constraints, algorithm, params, run)

    output = run.output
    for parameter, column_name in default_columns.items():
        description = parameter.replace("_", " ")
        text = f"{algorithm.name} took '{column_name}' as the {description}. For another, pass "
        output.warnings.append(Message(text, Hint("params", parameter, value="NAME"), "."))
    with run.budget.limit_to(run.budget.remaining_seconds / 2 if bootstrap else math.inf):
        graph = Graph(data.names, search_dataset(data, run), "skeleton" if algorithm.returns == "skeleton" else "dag")
    if bootstrap:
        run.progress.callback = progress
        search_replicate = partial(search_dataset, is_replicate=True)
        output.arc_probabilities = estimate_bootstrap_probabilities(data, constraints, search_replicate, bootstrap, run)
        if threshold is not None and output.arc_probabilities is not None and graph.kind == "dag":
            graph = replace(graph, arcs=build_consensus_dag(constraints, output.arc_probabilities, threshold))
            output.pattern = None
    # The costs are read before the final scoring, which they exclude.
    cpu_seconds = run.budget.elapsed_seconds
    evaluation_count = get_evaluation_count() - initial_evaluation_count

    result = Result(
        graph=graph,
        score=None,
        status="capped" if run.budget.timed_out else "ok",
        cpu_seconds=cpu_seconds,
        trace=output.trace,
        arc_probabilities=output.arc_probabilities,
        details=output.details,
        warnings=output.warnings,
        pattern=output.pattern,
        sampled_graphs=output.sampled_graphs,
        costs={"calls": evaluation_count},
        imputed_data=output.imputed_data,
    )
    result = result.reorder_variables(data.user_order or data.names)
    if search_input.marginal_graph is not None:
        latent = LatentResult(search_input.latent_names, data, constraints, result, search_input.marginal_graph)
        result = latent.build_observed_result()
    return (
        result if graph.kind == "skeleton" else replace(result, score=compute_bdeu_score(observed_data, result.graph))
    )


def _validate_run_options(seed: int, cpu_limit: float | None, bootstrap: int, jobs: int) -> None:
    """Raise BnslError if an option has the wrong type or is out of range."""
    for name, value, minimum in (("seed", seed, 0), ("bootstrap", bootstrap, 0), ("jobs", jobs, 1)):
        if not isinstance(value, int | np.integer) or value < minimum:
            raise BnslError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    if cpu_limit is not None and not 0 < cpu_limit <= math.inf:
        raise BnslError(f"cpu_limit must be more than 0 seconds, not {cpu_limit}.")


def _exclude_constant_variables(data: Dataset, constraints: Constraints) -> Constraints:
    """Return `constraints` with only the required arcs allowed at the discrete variables that have one state."""
    is_constant = (data.state_counts == 1) & [name not in data.continuous_values for name in data.names]
    if not is_constant.any():
        return constraints
    has_constant_endpoint = is_constant | is_constant[:, None]
    return replace(constraints, allowed=constraints.allowed & ~has_constant_endpoint | constraints.required)


def compute_bdeu_score(data: Dataset, graph: Graph) -> float:
    """Return the BDeu score of `graph` with ess 1, by which all results are compared.

    Missing values in `data` are first imputed under `graph`.
    """
    arcs = graph.reordered(data.names).arcs
    if data.has_missing:
        from bnsl_cli.fitting.imputation import impute_discretised  # imports scipy

        data = impute_discretised(data, arcs)
    return compute_graph_score(make_scorer(make_score(data), cached_per_variable=0), arcs)


def warm_up_kernels(algorithm: Algorithm, params: Params) -> None:
    """Compile or load the kernels of `algorithm`, by running it with `params` on a small synthetic dataset."""
    codes = (np.random.default_rng(0).random((5, 200)) < 0.15).cumsum(axis=0) % 2
    data = Dataset(codes, tuple("abcde"), (("0", "1"),) * 5)
    # Parameters that name variables are invalid for this dataset. That is harmless: the budget excludes compilation.
    with suppress(BnslError):
        run_structure_search(data, algorithm, params, Knowledge(), cpu_limit=0.05)
