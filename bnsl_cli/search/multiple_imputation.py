"""Structure search on incomplete data by multiple imputation, which assumes that values are missing at random."""

import math

import numpy as np
from scipy.special import chdtrc

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.knowledge import Constraints, Knowledge
from bnsl_cli.core.params import Params
from bnsl_cli.core.result import SearchOutput
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.fitting.imputation import impute_with_unknown_graph
from bnsl_cli.independence.discrete import compute_first_pair_statistic, make_discrete_tester
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import compute_family_score, make_scorer
from bnsl_cli.search.complete_data import search_complete_data

MAX_IMPUTATION_COUNT = 5
MAX_MIXTURE_IMPUTATION_COUNT = 4
"""The default learner's eight chains divide evenly among this many."""
SIGNIFICANCE_EXPONENT = 4.5
"""An arc with an endpoint missing in a fraction φ of the rows needs p < 10^(-SIGNIFICANCE_EXPONENT φ^¼) on the rest."""
LOG_BAYES_FACTOR_OFFSET = 5.0
"""The approximate difference between -ln p and the log Bayes factor of the same arc."""
MAX_UNTESTED_MISSING_FRACTION = 0.025
"""Up to this φ, the imputed values are too few to have created an arc, so the arc is not tested."""


def choose_imputation_count(data: Dataset, params: Params) -> int:
    """Return MAX_IMPUTATION_COUNT, or fewer for the mixture score, which is slow.

    That score gets one imputation per percent of missing values in the least complete column (White, Royston and
    Wood 2011).
    """
    if getattr(params, "score", None) != "mixture":
        return MAX_IMPUTATION_COUNT
    max_missing_fraction = (data.codes == MISSING).mean(axis=1).max()
    return min(math.ceil(100 * max_missing_fraction), MAX_MIXTURE_IMPUTATION_COUNT)


def draw_imputations(data: Dataset, constraints: Constraints, run: Run, imputation_count: int) -> list[Dataset]:
    """Return imputations of `data`, in at most half of the remaining CPU time."""
    with run.budget.limit_to_fraction(0.5), run.progress.rescale(0, 0):
        imputations = impute_with_unknown_graph(data, constraints, run, imputation_count)
    run.output.trace.clear()
    return imputations


def search_incomplete_data(
    data: Dataset, imputations: list[Dataset], constraints: Constraints, algorithm: Algorithm, params: Params, run: Run
) -> np.ndarray:
    """Search the `imputations` of `data`, and return the pooled arcs that the observed values support."""
    run.output.imputed_data = None if run.budget.timed_out else imputations[-1]
    run.details["imputations"] = len(imputations)
    if algorithm.pools_imputations:
        arcs = search_complete_data(imputations[-1], constraints, algorithm, params, run, imputations[:-1])
    else:
        arcs = _search_each_imputation(imputations, constraints, algorithm, params, run)
        if algorithm.is_spanning:
            return arcs
    is_unsupported = np.zeros_like(arcs)
    for parent, child in np.argwhere(arcs & ~constraints.required).tolist():
        is_unsupported[parent, child] = not _is_arc_supported(data, imputations[0], arcs, parent, child)
    return arcs & ~(is_unsupported | is_unsupported.T)


def _search_each_imputation(
    imputations: list[Dataset], constraints: Constraints, algorithm: Algorithm, params: Params, run: Run
) -> np.ndarray:
    """Return the graph nearest the mean, without the edges that most graphs lack unless it must span the variables.

    An average of the directions could be outside the algorithm's class of graphs.
    """

    def search_imputation(imputed_data: Dataset, branch: Run) -> tuple[np.ndarray, SearchOutput]:
        return search_complete_data(imputed_data, constraints, algorithm, params, branch), branch.output

    graphs, outputs = zip(*run.map_branches(search_imputation, imputations), strict=True)
    worst_output = min(outputs, key=lambda output: not output.warnings)
    run.output.warnings += worst_output.warnings
    run.details |= worst_output.details | {"imputations": len(outputs)}
    mean_graph = np.mean(graphs, axis=0)
    arcs = min(graphs, key=lambda graph: np.abs(graph - mean_graph).sum())
    edge_frequencies = np.mean([graph | graph.T for graph in graphs], axis=0)
    return arcs if algorithm.is_spanning else arcs & (edge_frequencies > 0.5)


def impute_without_graph(data: Dataset) -> Dataset:
    """Return one imputation of `data` by stochastic EM, with a fixed seed and no constraints."""
    [imputed_data] = impute_with_unknown_graph(data, Knowledge().build_constraints(data.names), Run(), 1)
    return imputed_data


def _is_arc_supported(data: Dataset, imputed_data: Dataset, arcs: np.ndarray, parent: int, child: int) -> bool:
    """Return whether `parent` and `child` are dependent in the rows of `data` in which both are observed.

    The dependence may be marginal, or conditional on the child's other parents, whose values are from `imputed_data`.
    """
    observed_rows = np.flatnonzero((data.codes[[parent, child]] != MISSING).all(axis=0))
    missing_fraction = 1 - len(observed_rows) / data.row_count
    if missing_fraction <= MAX_UNTESTED_MISSING_FRACTION or not len(observed_rows):
        return len(observed_rows) > 0
    significance = 10 ** (-SIGNIFICANCE_EXPONENT * missing_fraction**0.25)
    other_parents = [other for other in np.flatnonzero(arcs[:, child] & ~arcs[child]).tolist() if other != parent]
    family_data = imputed_data.take_columns([parent, child, *other_parents]).take_rows(observed_rows)
    if family_data.continuous_values:
        return _compute_max_log_bayes_factor(family_data) > -np.log(significance) - LOG_BAYES_FACTOR_OFFSET
    tester = make_discrete_tester(family_data)
    tests = (compute_first_pair_statistic(tester, given) for given in ((), range(2, family_data.variable_count)))
    return any(df > 0 and chdtrc(df, statistic) < significance for statistic, df in tests)


def _compute_max_log_bayes_factor(family_data: Dataset) -> float:
    """Return the larger log Bayes factor of the arc from column 0 to column 1: with no other parents, or with all."""
    scorer = make_scorer(make_score(family_data, "mixture"), cached_per_variable=0)
    parent_sets = (np.array([0], np.int32), np.array([*range(2, family_data.variable_count), 0], np.int32))
    return max(
        compute_family_score(scorer, 1, parents, len(parents))
        - compute_family_score(scorer, 1, parents, len(parents) - 1)
        for parents in parent_sets
    )
