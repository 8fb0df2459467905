"""Parallel execution of independent chains on one problem."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from bnsl_cli.algorithms.orders.linear_orders import LinearOrderSearch
from bnsl_cli.algorithms.posterior.chain import ChainResult, run_chain
from bnsl_cli.algorithms.posterior.proposals import PairProposal
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import Scorer

CACHE_ENTRIES_PER_VARIABLE = 8192
ROWS_PER_TEMPERATURE_UNIT = 60
MIN_INITIAL_TEMPERATURE = 2.0
MIN_SUBSAMPLE_ROWS = 15_000
SUBSAMPLE_ROW_DIVISOR = 8
FULL_DATA_SWEEP_DIVISOR = 4
"""With many rows, a chain that starts in a mode runs this many times fewer sweeps."""
SWEEPS_PER_ORDER_RESTART = 200
ORDER_SWEEP_COST = 0.2
"""The time of a sweep over orders, per variable, in sweeps of a chain. A search takes no longer than its chain."""
MIN_ORDER_SWEEPS = 4


Initialisation = Literal["annealing", "orders"]
"""How a chain reaches a mode: by annealing from the empty graph, or from the result of a search over orders."""


class DagSampler:
    """An MCMC sampler of DAGs. Its chains share one score cache, which affects their speed but not their results."""

    def __init__(self, problem: Problem, proposal: PairProposal, rng: np.random.Generator) -> None:
        self.problem = problem
        self._proposal = proposal
        self._cache = problem.make_scorer(CACHE_ENTRIES_PER_VARIABLE).cache
        self._thread_scorers: dict[int, Scorer] = {}
        self._subsample_sampler: DagSampler | None = None
        if problem.data.row_count > 2 * MIN_SUBSAMPLE_ROWS:
            row_count = max(problem.data.row_count // SUBSAMPLE_ROW_DIVISOR, MIN_SUBSAMPLE_ROWS)
            self._subsample_sampler = DagSampler(_subsample_rows(problem, row_count, rng), proposal, rng)

    def apply_to_imputation(self, data: Dataset, rng: np.random.Generator) -> "DagSampler":
        """Return a sampler with the same tuning, for another imputation of the table."""
        score = self.problem.score.apply_to_imputation(data)
        return DagSampler(replace(self.problem, data=data, score=score), self._proposal, rng)

    def start_chain(self, initialisation: Initialisation | np.ndarray, sweep_count: int, run: Run) -> ChainResult:
        """Run a chain of `sweep_count` sweeps. `initialisation` may also be a DAG to start from."""
        if isinstance(initialisation, np.ndarray):
            return self._sample_mode(initialisation, sweep_count, run)
        method = self._run_order_based_chain if initialisation == "orders" else self._run_annealed_chain
        return method(sweep_count, run)

    def _run_annealed_chain(self, sweep_count: int, run: Run) -> ChainResult:
        """Run a chain from the required arcs, at a temperature that starts in proportion to the row count.

        With many rows, the chain first runs on a subsample. That flattens the posterior too, at a lower cost.
        """
        if self._subsample_sampler is None:
            temperature = max(MIN_INITIAL_TEMPERATURE, self.problem.data.row_count / ROWS_PER_TEMPERATURE_UNIT)
            return self._run_chain(self.problem.required, temperature, sweep_count, run)
        with run.budget.limit_to_fraction(0.5), run.progress.rescale(0, 0.5):
            initial_arcs = self._subsample_sampler._run_annealed_chain(sweep_count, run).last_graph
        with run.progress.rescale(0.5, 1):
            return self._sample_mode(initial_arcs, sweep_count, run)

    def _run_order_based_chain(self, sweep_count: int, run: Run) -> ChainResult:
        """Run a chain from the best DAG of a search over orders, under the linear approximation of the score.

        In a dense graph, many false arcs compensate for a misplaced variable, and no move of a few arcs undoes that.
        """
        max_order_sweeps = max(int(sweep_count / (ORDER_SWEEP_COST * self.problem.size)), MIN_ORDER_SWEEPS)
        search = LinearOrderSearch.from_problem(self.problem, run, max_order_sweeps)
        with run.budget.limit_to_fraction(0.25):
            arcs = search.run_iterations(1 + sweep_count // SWEEPS_PER_ORDER_RESTART)
        return self._sample_mode(arcs, sweep_count, run)

    def _sample_mode(self, initial_arcs: np.ndarray, sweep_count: int, run: Run) -> ChainResult:
        """Run a chain from `initial_arcs`, at a temperature that keeps it in their mode."""
        divisor = 1 if self._subsample_sampler is None else FULL_DATA_SWEEP_DIVISOR
        return self._run_chain(initial_arcs, MIN_INITIAL_TEMPERATURE, -(-sweep_count // divisor), run)

    def _run_chain(self, initial_arcs: np.ndarray, temperature: float, sweep_count: int, run: Run) -> ChainResult:
        """Call `run_chain` with the scorer of the current thread."""
        thread_id = threading.get_ident()
        if thread_id not in self._thread_scorers:
            self._thread_scorers[thread_id] = self.problem.make_scorer(0)._replace(cache=self._cache)
        scorer = self._thread_scorers[thread_id]
        return run_chain(self.problem, scorer, self._proposal, initial_arcs, temperature, sweep_count, run)


def run_chains(
    samplers: Sequence[DagSampler], initialisations: Sequence[Initialisation | np.ndarray], sweep_count: int, run: Run
) -> list[list[ChainResult]]:
    """Run a chain for each of `initialisations`, divided evenly among `samplers`. Return each sampler's chains."""
    owners = [index * len(samplers) // len(initialisations) for index in range(len(initialisations))]

    def run_branch(index: int, branch: Run) -> ChainResult:
        return samplers[owners[index]].start_chain(initialisations[index], sweep_count, branch)

    groups: list[list[ChainResult]] = [[] for _ in samplers]
    for owner, chain in zip(owners, run.map_branches(run_branch, range(len(owners))), strict=False):
        groups[owner].append(chain)
    return groups


def _subsample_rows(problem: Problem, row_count: int, rng: np.random.Generator) -> Problem:
    """Return `problem` restricted to `row_count` rows, drawn without replacement."""
    row_indices = np.sort(rng.choice(problem.data.row_count, row_count, replace=False))
    data = problem.data.take_rows(row_indices)
    score = problem.score
    subsample_score = make_score(data, score.name, score.ess, score.prior, score.penalty_discount)
    return replace(problem, data=data, score=subsample_score)
