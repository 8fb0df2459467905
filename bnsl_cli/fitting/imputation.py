"""Multiple imputation by stochastic EM, which assumes that values are missing at random."""

from collections import deque
from dataclasses import replace
from math import prod
from typing import Literal

import numpy as np

from bnsl_cli.algorithms.local.climb import HillClimber
from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.problem import create_problem
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.distributions.design.fit import summarise_continuous_columns
from bnsl_cli.distributions.fixed.dirichlet_counts import count_family
from bnsl_cli.distributions.mixture.fit import DistributionFitter
from bnsl_cli.distributions.mixture.score import MixtureScore
from bnsl_cli.fitting.gibbs import run_gibbs_sweep
from bnsl_cli.fitting.networks import fit_network
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import report_step
from bnsl_cli.scores.catalogue import make_score

COLD_BURN_IN = 5
WARM_BURN_IN = 2
"""The number of discarded iterations after a random start, and after an earlier imputation."""
SWEEPS_PER_ITERATION = 2
ITERATIONS_PER_SEARCH = 2
CONFIGURATION_CONCENTRATION = 0.5
"""The concentration of the Dirichlet prior in each parent configuration of a table of counts."""

ScoreName = Literal["mixture", "k2"]


def impute_with_unknown_graph(
    data: Dataset, constraints: Constraints, run: Run, imputation_count: int
) -> list[Dataset]:
    """Return imputations by structural EM (Friedman 1997), which also learns a graph under `constraints`."""
    score_name: ScoreName = "mixture" if data.continuous_values else "k2"
    return _run_stochastic_em(data, constraints.required, run, imputation_count, score_name, constraints=constraints)


def impute_discretised(data: Dataset, arcs: np.ndarray) -> Dataset:
    """Return one imputation under the DAG `arcs`, with continuous variables as bins and a fixed seed."""
    [imputed] = _run_stochastic_em(replace(data, continuous_values={}), arcs, Run(), 1, "k2")
    return imputed


def impute_with_known_graph(
    data: Dataset, arcs: np.ndarray, run: Run, imputation_count: int, start: Dataset | None = None
) -> list[Dataset]:
    """Return imputations under the DAG `arcs`, continuing from the imputation `start` if there is one."""
    # A random start needs more iterations. One sweep in each of the discarded ones offsets most of that cost.
    sweep_count = SWEEPS_PER_ITERATION if start else 1
    return _run_stochastic_em(
        data, arcs, run, imputation_count, "mixture", start=start, burn_in_sweep_count=sweep_count
    )


@report_step("Imputing the missing values")
def _run_stochastic_em(
    data: Dataset,
    arcs: np.ndarray,
    run: Run,
    imputation_count: int,
    score_name: ScoreName,
    *,
    start: Dataset | None = None,
    constraints: Constraints | None = None,
    burn_in_sweep_count: int = SWEEPS_PER_ITERATION,
) -> list[Dataset]:
    """Return the last `imputation_count` states of the chain, or fewer if the budget of `run` ends first.

    Each iteration fits a network to the current imputation, and resamples the missing values under that network. The
    network has the mixture score's distributions, or for "k2" tables of counts. With `constraints`, a search under
    that score updates `arcs`.
    """
    imputed = start or impute_hot_deck(data, run.rng)
    imputations = deque([imputed], imputation_count)
    observed_columns = summarise_continuous_columns(data)
    burn_in = WARM_BURN_IN if start else COLD_BURN_IN
    for iteration in run.steps(burn_in + imputation_count):
        # Choosing the mixture score's features is slow, so it is repeated only once the imputation has settled.
        if iteration == 0 or (iteration == burn_in - 1 and not start):
            # The sparse prior keeps spurious arcs out of the graph, where the imputed values would then confirm them.
            score = make_score(imputed, score_name, prior="sparse")
        else:
            score = score.apply_to_imputation(imputed)
        if constraints is not None and iteration % ITERATIONS_PER_SEARCH == 0:
            climber = HillClimber(
                create_problem(score.simplify_fits(), constraints), run, tenure=10, max_stall_iterations=20
            )
            climber.set_graph(arcs)
            climber.run_ascent()
            arcs = climber.best_arcs
        if isinstance(score, MixtureScore):
            network = fit_network(DistributionFitter(score, observed_columns, with_covariance=False), arcs)
        else:
            # A random start has no dependence between columns, so the first fit uses only the observed values.
            network = _fit_count_network(imputed if iteration else data, arcs)
        sweep_count = burn_in_sweep_count if iteration < burn_in else SWEEPS_PER_ITERATION
        imputed = _resample_missing(data, imputed, network, run, sweep_count)
        imputations.append(imputed)
    return list(imputations)


def impute_hot_deck(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Return `data` with each missing value replaced by a random observed value of its column."""
    columns = [column.copy() for column in data.columns]
    for column, is_missing in zip(columns, data.codes == MISSING, strict=True):
        column[is_missing] = 0 if is_missing.all() else rng.choice(column[~is_missing], is_missing.sum())
    return _build_imputed_dataset(data, columns)


def _fit_count_network(data: Dataset, arcs: np.ndarray) -> Network:
    """Return a network of Dirichlet counts, each from the rows in which its family is observed."""
    parent_sets = tuple(map(tuple, list_parents(arcs)))
    distributions = []
    for child, parents in enumerate(parent_sets):
        # The limit keeps the product below the largest float.
        configuration_count = min(prod(len(data.states[parent]) for parent in parents), 10**100)
        distributions.append(count_family(data, child, parents, CONFIGURATION_CONCENTRATION * configuration_count))
    return Network(data.names, data.states, parent_sets, tuple(distributions))


def _resample_missing(data: Dataset, imputed: Dataset, network: Network, run: Run, sweep_count: int) -> Dataset:
    """Return `imputed` after Gibbs sweeps over the values that are missing in `data`."""
    columns = [column.copy() for column in imputed.columns]
    row_indices_by_variable = (np.flatnonzero(codes == MISSING) for codes in data.codes)
    missing_rows = {variable: indices for variable, indices in enumerate(row_indices_by_variable) if len(indices)}
    intervened = {data.names.index(name): mask for name, mask in data.intervened.items()}
    for _ in range(sweep_count):
        if run.budget.should_stop():
            break
        run_gibbs_sweep(network, columns, missing_rows, intervened, run.rng)
    return _build_imputed_dataset(data, columns)


def _build_imputed_dataset(data: Dataset, columns: list[np.ndarray]) -> Dataset:
    """Return `data` with its missing values taken from `columns`, which this may overwrite.

    A continuous value is rounded to the nearest observed one, which preserves the column's ties, range and bins.
    """
    all_codes = data.codes.copy()
    continuous_columns = {}
    for name, codes, column in zip(data.names, all_codes, columns, strict=True):
        is_missing = codes == MISSING
        if name in data.continuous_values and 0 < is_missing.sum() < data.row_count:
            observed_values, first_indices = np.unique(data.continuous_values[name][~is_missing], return_index=True)
            midpoints = observed_values[:-1] / 2 + observed_values[1:] / 2
            nearest = midpoints.searchsorted(column[is_missing])
            codes[is_missing] = codes[~is_missing][first_indices[nearest]]
            column[is_missing] = observed_values[nearest]
        else:
            codes[is_missing] = column[is_missing]
        if name in data.continuous_values:
            continuous_columns[name] = column
    return replace(data, codes=all_codes, continuous_values=continuous_columns)
