"""The default algorithm: estimate posterior arc probabilities by MCMC, and return a consensus DAG."""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, ValidationError, ValidatorFunctionWrapHandler, field_validator

from bnsl_cli.algorithms.posterior.chain import ChainResult
from bnsl_cli.algorithms.posterior.consensus import build_refined_consensus
from bnsl_cli.algorithms.posterior.convergence import (
    compute_standard_errors,
    exclude_trapped_chains,
    have_chains_converged,
    select_best_mode,
)
from bnsl_cli.algorithms.posterior.interactions import find_interacting_parents
from bnsl_cli.algorithms.posterior.proposals import build_pair_proposal
from bnsl_cli.algorithms.posterior.redundancy import exclude_redundant_columns
from bnsl_cli.algorithms.posterior.sampler import DagSampler, Initialisation, run_chains
from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.params import LatentRequest, ScoreName, SearchParams
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.graph.graph import Graph
from bnsl_cli.scores.interface import Score
from bnsl_cli.scores.scorer import compute_graph_score, compute_single_parent_gains

PILOT_SWEEP_FRACTION = 0.3
"""The length of a pilot chain relative to that of a main chain."""
PREDICTION_SWEEP_DIVISOR = 5
MIN_CHAINS = 2
"""For each imputation."""
INITIALISATIONS: tuple[Initialisation, ...] = ("orders", "annealing")
"""Each gets one pilot chain, and those that reach the best mode share the main chains."""


class PosteriorParams(SearchParams):
    """The parameters of `posterior`."""

    score: ScoreName = "mixture"
    """The score that serves as each graph's log likelihood."""
    max_parents: int = Field(20, ge=0)
    """The maximum number of parents of a variable."""
    chains: int = Field(8, ge=MIN_CHAINS, le=256)
    """Independent chains. They run in parallel with more jobs."""
    sweeps: int = Field(1500, ge=1)
    """Steps of each chain, per variable. More give steadier probabilities."""
    threshold: float | None = Field(None, ge=0, lt=1)
    """Keep just the pairs with a higher probability than this."""
    latent: Literal["auto", "none"] | NonNegativeInt = "auto"
    """The number of latent variables. With 'auto', those that explain the data better than arcs do."""

    @field_validator("latent", mode="wrap")
    @classmethod
    def _validate_latent(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Accept None and false, as which YAML reads null and off, and name all valid values in an error."""
        try:
            return validate("none" if value is None or value is False else "auto" if value is True else value)
        except ValidationError:
            raise ValueError("it must be auto, none or a number of latent variables") from None

    def get_inactive_parameters(self) -> dict[str, str]:
        return super().get_inactive_parameters() | ({} if self.score == "mixture" else {"latent": "score is mixture"})

    def get_latent_request(self) -> LatentRequest:
        return 0 if self.latent == "none" or self.score != "mixture" else self.latent

    def reduce_effort(self) -> Self:
        return self.model_copy(update={"sweeps": -(-self.sweeps // PREDICTION_SWEEP_DIVISOR)})


@algorithm("posterior", PosteriorParams, fits_score=True, pools_imputations=True)
def run_posterior_averaging(problem: Problem, params: PosteriorParams, run: Run) -> Graph:
    """Average over sampled graphs, and keep the arcs with a high posterior probability."""
    problem, redundant_arcs = exclude_redundant_columns(problem)
    pilot_length = len(INITIALISATIONS) * PILOT_SWEEP_FRACTION
    pilot_fraction = pilot_length / (pilot_length + params.chains)
    with run.progress.rescale(0, pilot_fraction):
        sampler, pilot_chains = _tune_sampler(problem, max(1, round(params.sweeps * PILOT_SWEEP_FRACTION)), run)
    problem = sampler.problem
    samplers = [sampler, *(sampler.apply_to_imputation(data, run.rng) for data in problem.other_imputations)]
    # One chain continues the best pilot, so that the convergence check notices if the others miss its mode.
    best_pilot = max(pilot_chains.values(), key=lambda chain: chain.log_posterior)
    chain_count = max(params.chains, MIN_CHAINS * len(samplers))
    initialisations = (best_pilot.last_graph, *islice(cycle(pilot_chains), chain_count - 1))
    with run.progress.rescale(pilot_fraction, 1):
        chain_groups = run_chains(samplers, initialisations, params.sweeps, run)
    last_graphs = [chain.last_graph for group in (pilot_chains.values(), *chain_groups) for chain in group]
    # Log posteriors are comparable only within one imputation, so each group of chains is judged apart.
    chain_groups = [[chain for chain in group if chain.sample_count] for group in chain_groups]
    chain_groups = [group for group in chain_groups if len(group) >= MIN_CHAINS]
    if not chain_groups:
        run.output.warnings.append(
            "The CPU limit stopped the chains before the end of their burn-in, so there are no confidences."
        )
        best_arcs = max(last_graphs, key=partial(compute_graph_score, problem.make_scorer(0)))
        return problem.graph(best_arcs | redundant_arcs)
    run.details["chains_agree"] = all(map(have_chains_converged, chain_groups))
    all_chains = [chain for group in chain_groups for chain in group]
    run.details["largest_standard_error"] = round(float(compute_standard_errors(all_chains).max(initial=0)), 3)

    chain_groups = list(map(exclude_trapped_chains, chain_groups))
    probabilities = np.mean(list(map(_average_arc_frequencies, chain_groups)), axis=0)
    run.output.arc_probabilities = probabilities + (redundant_arcs | redundant_arcs.T) / 2
    names = problem.data.names
    run.output.sampled_graphs = [
        [(names[parent], names[child]) for parent, child in (*snapshot, *np.argwhere(redundant_arcs))]
        for group in chain_groups
        for chain in group
        for snapshot in chain.snapshots
    ]
    return problem.graph(build_refined_consensus(problem, probabilities, params.threshold) | redundant_arcs)


def _average_arc_frequencies(chains: list[ChainResult]) -> np.ndarray:
    sample_counts = [chain.sample_count for chain in chains]
    return np.average([chain.arc_frequencies for chain in chains], axis=0, weights=sample_counts)


def _tune_sampler(problem: Problem, sweep_count: int, run: Run) -> tuple[DagSampler, dict[Initialisation, ChainResult]]:
    """Return a sampler whose score and proposal are fitted to pilot chains, and the pilots in the best mode."""
    with run.budget.limit_to_fraction(0.25), run.progress.rescale(0, 0):
        gains = compute_single_parent_gains(problem.make_scorer(0), problem.allowed.T.copy(), run.steps(problem.size))
        interactions = find_interacting_parents(problem, gains, run)

    def make_sampler(score: Score, arc_frequencies: np.ndarray) -> DagSampler:
        all_interactions = interactions + score.list_interactions()
        proposal = build_pair_proposal(problem.allowed, gains, arc_frequencies, all_interactions)
        return DagSampler(replace(problem, score=score), proposal, run.rng)

    pilot_sampler = make_sampler(problem.score, np.zeros(gains.shape))
    with run.budget.limit_to_fraction(0.25):
        [chains] = run_chains([pilot_sampler], INITIALISATIONS, sweep_count, run)
    best_chains = select_best_mode(chains)
    fitted_score = problem.score.fit_to_graphs([chain.last_graph for chain in best_chains])
    sampler = make_sampler(fitted_score, np.mean([chain.arc_frequencies for chain in best_chains], axis=0))
    pilots = zip(INITIALISATIONS, chains, strict=False)
    return sampler, {initialisation: chain for initialisation, chain in pilots if chain in best_chains}
