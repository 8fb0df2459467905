"""A memetic algorithm: locally optimised orders that exchange whole parent sets from a common, growing gene pool."""

import math

from pydantic import Field

from bnsl_cli.algorithms.memetic.pool import decode_parent_sets
from bnsl_cli.algorithms.memetic.population import Individual, PopulationEvolver
from bnsl_cli.algorithms.orders.linear_orders import DenseGraphParams, LinearOrderSearch
from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.graph import Graph
from bnsl_cli.scores.scorer import compute_graph_score

MIN_RELATIVE_GAIN = 0.003
"""A gain counts as progress if it exceeds this fraction of the total gain since the first generation."""
MAX_POPULATION_SIZE = 64
ORDER_SEARCH_RATIO = 8
"""The search over orders runs this many iterations per generation while it leads, and the inverse otherwise."""


class MemeticParams(DenseGraphParams):
    """The parameters of `memetic`."""

    patience: int | None = Field(None, ge=1)
    """The number of generations without progress after which the search ends. By default it uses all of its CPU limit,
    or without one allows 10 to 150 generations: the fewer variables, the more."""


@algorithm("memetic", MemeticParams)
def run_memetic_search(problem: Problem, params: MemeticParams, run: Run) -> Graph:
    """Maximise the score within the CPU limit, by a genetic algorithm over orders and whole parent sets."""
    max_stall_generations = params.patience or _compute_default_stall_limit(problem, run)
    evolver = PopulationEvolver(problem, run)
    population = [evolver.make_individual(0)]
    # The gene pool grows too slowly for a dense graph, so a linear score also gets an iterated search over orders.
    order_search = LinearOrderSearch.from_problem(problem, run) if problem.score.is_linear else None
    scorer = problem.make_scorer(0)
    order_score = -math.inf
    order_arcs = problem.required
    best_score = -math.inf
    best_arcs = problem.required
    initial_score = None
    last_progress_generation = 0
    last_growth_generation = 0
    for generation in range(1, 1 << 31):
        if order_search is not None:
            is_leading = order_score > population[0].score + problem.score_tolerance
            iteration_count = ORDER_SEARCH_RATIO if is_leading else int(generation % ORDER_SEARCH_RATIO == 1)
            order_arcs = order_search.run_iterations(iteration_count)
            order_score = compute_graph_score(scorer, order_arcs)
        evolver.extend_pool(population, generation)
        evolver.mix_population(population, generation)
        best_individual = max(population, key=lambda individual: individual.score)
        if initial_score is None:
            initial_score = best_individual.score
        gain = max(best_individual.score, order_score) - best_score
        if gain > problem.score_tolerance:
            best_score = max(best_individual.score, order_score)
            pool_arcs = decode_parent_sets(best_individual.parent_sets, evolver.pool.candidates)
            best_arcs = order_arcs if order_score > best_individual.score else pool_arcs
            if gain > MIN_RELATIVE_GAIN * (best_score - initial_score):
                last_progress_generation = generation
            run.record(best_score)
        stall_generations = generation - last_progress_generation
        if stall_generations >= max_stall_generations or run.budget.should_stop():
            break
        budget_fraction = run.budget.elapsed_seconds / run.budget.limit_seconds
        run.progress.report(max(stall_generations / max_stall_generations, budget_fraction))
        population_size = len(population)
        unchanged_generations = generation - max(last_progress_generation, last_growth_generation)
        if unchanged_generations >= population_size and population_size < MAX_POPULATION_SIZE:
            population_size += 1
            last_growth_generation = generation
        population = _select_survivors(population, generation, problem.score_tolerance)
        population += [evolver.make_individual(generation) for _ in range(population_size - len(population))]
    run.details.update(generations=generation, population=len(population))
    return problem.graph(best_arcs)


def _compute_default_stall_limit(problem: Problem, run: Run) -> float:
    """Return the default maximum number of generations without progress, which is infinite under a CPU limit."""
    if run.budget.limit_seconds < math.inf:
        return math.inf
    return min(max(2000 // problem.size, 10), 150)


def _select_survivors(population: list[Individual], generation: int, tolerance: float) -> list[Individual]:
    """Return the best individual, then the others that have not stalled, in descending order of score.

    An individual whose score is within `tolerance` of the previous survivor's is dropped as a duplicate.
    """
    best_individual, *other_individuals = sorted(population, key=lambda individual: -individual.score)
    survivors = [best_individual]
    for individual in other_individuals:
        if individual.score < survivors[-1].score - tolerance and not individual.has_stalled(generation):
            survivors.append(individual)
    return survivors
