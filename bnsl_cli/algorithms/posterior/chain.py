"""One Metropolis-Hastings chain over DAGs: an annealed burn-in, followed by sampling at temperature 1."""

from dataclasses import dataclass

import numpy as np

from bnsl_cli.algorithms.posterior.graph_prior import GraphPrior, build_graph_prior, compute_log_prior
from bnsl_cli.algorithms.posterior.metropolis import (
    APPROXIMATE_SCORE_COLUMN,
    EXACT_SCORE_COLUMN,
    ChainState,
    make_chain_state,
    satisfies_constraints,
    try_move,
)
from bnsl_cli.algorithms.posterior.proposals import PairProposal, propose_interacting_parents, propose_move
from bnsl_cli.core.problem import Problem
from bnsl_cli.core.run import Run
from bnsl_cli.jit import kernel
from bnsl_cli.scores.scorer import Scorer, compute_graph_score, get_cached_approximation, get_cached_score

MIN_STAGE_COUNT = 50
"""A stage is one kernel call, at a constant temperature."""
BURN_IN_FRACTION = 0.6
"""The fraction of the stages over which the temperature decreases to 1."""
SWEEPS_PER_SAMPLE = 4
SNAPSHOT_COUNT = 4
UNTHROTTLED_BUDGET_FRACTION = 0.25
"""The fraction of the CPU budget before stages may be skipped. The first stages are slow, as the cache is empty."""
FIT_NANOSECONDS_PER_STEP = 15_000
MIN_BUDGETED_VARIABLES = 50
"""A chain may spend that long on fits for each step, counting at least this many steps in a sweep."""
FIT_SCHEDULE_EXPONENT = 0.7
"""After a fraction f of its stages, a chain may have used f to this power of that time."""


@dataclass(frozen=True, eq=False)
class ChainResult:
    """The summary statistics of one chain's samples."""

    arc_frequencies: np.ndarray
    """float32[parent, child]: the fraction of the samples with each arc. With no samples, `last_graph`."""
    last_graph: np.ndarray
    """bool[parent, child]"""
    sample_count: int
    snapshots: list[np.ndarray]
    """Up to SNAPSHOT_COUNT evenly spaced samples, each int[arc, (parent, child)]."""
    log_posterior: float
    """Unnormalised, and averaged over the stages after the burn-in. With no samples, that of `last_graph`."""


def run_chain(
    problem: Problem,
    scorer: Scorer,
    proposal: PairProposal,
    initial_arcs: np.ndarray,
    initial_temperature: float,
    sweep_count: int,
    run: Run,
) -> ChainResult:
    """Run a chain from `initial_arcs` for `sweep_count` sweeps, each of one step per variable.

    The temperature decreases geometrically from `initial_temperature` to 1. A chain that would exceed its CPU budget
    skips stages, so that it still reaches temperature 1. A stage also ends early once the chain has used its
    allowance for fits, which happens only on wide tables with large families.
    """
    state = make_chain_state(problem, initial_arcs)
    arcs = state.search_state.dag.arcs
    prior = build_graph_prior(problem.size, problem.max_parents)
    step_count = sweep_count * problem.size
    stage_count = max(MIN_STAGE_COUNT, step_count // problem.evaluations_per_call)
    steps_per_stage = -(-step_count // stage_count)
    fit_allowance = FIT_NANOSECONDS_PER_STEP * sweep_count * max(problem.size, MIN_BUDGETED_VARIABLES)
    stage = 0
    sample_count = 0
    snapshots: list[np.ndarray] = []
    log_posteriors = []
    while stage < stage_count and not run.budget.should_stop():
        cooling_exponent = 1 - (stage + 1) / (BURN_IN_FRACTION * stage_count)
        temperature = initial_temperature ** max(cooling_exponent, 0.0)
        is_sampling = cooling_exponent < 0
        max_fit_time = fit_allowance * ((stage + 1) / stage_count) ** FIT_SCHEDULE_EXPONENT
        sample_count += _run_stage(
            scorer, prior, proposal, state, steps_per_stage, max_fit_time, temperature, is_sampling, run.stream
        )
        if is_sampling:
            log_posteriors.append(state.scores[:, EXACT_SCORE_COLUMN].sum() + compute_log_prior(prior, arcs))
        scheduled_stage = _compute_scheduled_stage(stage_count, run)
        run.budget.timed_out |= scheduled_stage > stage + 1
        stage = max(stage + 1, scheduled_stage)
        if _is_snapshot_due(stage / stage_count, len(snapshots)):
            snapshots.append(np.argwhere(arcs))
        run.progress.report(min(stage / stage_count, 1.0))
    arc_frequencies = state.arc_counts / sample_count if sample_count else arcs
    log_posterior = np.mean(log_posteriors or compute_graph_score(scorer, arcs) + compute_log_prior(prior, arcs))
    return ChainResult(arc_frequencies.astype(np.float32), arcs, sample_count, snapshots, float(log_posterior))


def _compute_scheduled_stage(stage_count: int, run: Run) -> int:
    """Return the stage that the chain must have reached by now to finish within `run.budget`."""
    used_fraction = run.budget.elapsed_seconds / run.budget.limit_seconds
    throttled_fraction = max(used_fraction - UNTHROTTLED_BUDGET_FRACTION, 0)
    return int(stage_count * throttled_fraction / (1 - UNTHROTTLED_BUDGET_FRACTION))


def _is_snapshot_due(completed_fraction: float, snapshot_index: int) -> bool:
    """Return whether 90% of interval `snapshot_index` has elapsed, of SNAPSHOT_COUNT intervals after the burn-in."""
    return (completed_fraction - BURN_IN_FRACTION) * SNAPSHOT_COUNT >= (snapshot_index + 0.9) * (1 - BURN_IN_FRACTION)


@kernel
def _run_stage(
    scorer: Scorer,
    prior: GraphPrior,
    proposal: PairProposal,
    state: ChainState,
    step_count: int,
    max_fit_nanoseconds: float,
    temperature: float,
    is_sampling: bool,
    stream: np.ndarray,
) -> int:
    """Run up to `step_count` steps at `temperature`, and return the number of samples added to `state.arc_counts`."""
    dag = state.search_state.dag
    variable_count = len(state.scores)
    for child in range(variable_count):
        state.scores[child, EXACT_SCORE_COLUMN] = get_cached_score(
            scorer, child, dag.parents[child], dag.in_degrees[child]
        )
        if state.has_approximation:
            state.scores[child, APPROXIMATE_SCORE_COLUMN] = get_cached_approximation(
                scorer, child, dag.parents[child], dag.in_degrees[child]
            )
    sample_count = 0
    steps_per_sample = SWEEPS_PER_SAMPLE * variable_count
    for first_step in range(0, step_count, steps_per_sample):
        for step in range(first_step, min(first_step + steps_per_sample, step_count)):
            if state.fit_meter.nanoseconds[0] > max_fit_nanoseconds:
                break
            # Adding two parents has no single reverse move, so it is proposed only during the burn-in.
            if not is_sampling and step < min(len(proposal.interactions), step_count // 2):
                toggle_count = propose_interacting_parents(dag, proposal.interactions[step], state.toggles)
                hastings_ratio = 1.0
            else:
                toggle_count, hastings_ratio = propose_move(dag, proposal, state.toggles, stream)
            if toggle_count and satisfies_constraints(state.search_state, state.toggles, toggle_count):
                try_move(scorer, prior, state, toggle_count, hastings_ratio, temperature, stream)
        if is_sampling:
            sample_count += 1
            for child in range(variable_count):
                for k in range(dag.in_degrees[child]):
                    state.arc_counts[dag.parents[child, k], child] += 1
    return sample_count
