"""Tests of a graph's arcs that hold when rows are dependent or unequally weighted.

A search counts each row as independent evidence. So each arc that it finds is tested again, in a regression of the
child on its parents, with a variance that comes from whole clusters of rows (Liang and Zeger 1986).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.data.sampling_design import MIN_CLUSTER_COUNT, SamplingDesign, subtract_group_means, sum_by_cluster
from bnsl_cli.distributions.design.features import Features
from bnsl_cli.fitting.imputation import impute_hot_deck
from bnsl_cli.graph.dag import list_parents

NULL_LOG_ODDS = 3.5
"""An arc's log odds are z² / 2 minus this, so they are even at z = 2.6, and 9 to 1 at z = 3.4."""
SECONDARY_TERM_PENALTY = 2.0
"""The further log odds against an arc that shows only in a curve or an interaction."""
MAX_SECONDARY_FEATURES = 2
MAX_TESTED_FEATURES = 12
UNIT_ROOT_VARIANCE_FACTOR = 1.7
"""Between two persistent series, a t-statistic has about this multiple of its usual variance."""
MIN_REMAINING_VARIANCE = 1e-3
"""A term that has less of its variance left in a view is constant there."""


class _Terms(NamedTuple):
    """Both are float[row, term]."""

    primary: np.ndarray
    secondary: np.ndarray


class _View(NamedTuple):
    """A way to look for a dependence: the sets of rows whose means are removed, and the independent units."""

    fixed_effects: tuple[np.ndarray, ...]
    clusters: np.ndarray


def compute_arc_log_odds(data: Dataset, arcs: np.ndarray, is_exempt: np.ndarray) -> np.ndarray:
    """Return float[parent, child]: the log odds of each of `arcs`, and infinity elsewhere or where it `is_exempt`.

    The weakest parent of a child is removed while its odds are below even, so the others are judged without it.
    """
    tester = _ArcTester(data)
    log_odds = np.full(arcs.shape, np.inf)
    for child, parents in enumerate(list_parents(arcs)):
        while tested := [
            parent for parent in parents if not (is_exempt[parent, child] or tester.is_control(parent, child))
        ]:
            for parent in tested:
                log_odds[parent, child] = tester.compute_log_odds(
                    parent, child, [other for other in parents if other != parent]
                )
            weakest = min(tested, key=log_odds[:, child].__getitem__)
            if log_odds[weakest, child] >= 0:
                break
            parents.remove(weakest)
    return log_odds


class _ArcTester:
    def __init__(self, data: Dataset) -> None:
        assert data.design is not None
        self._data = data
        self._design: SamplingDesign = data.design.infer_steps()
        features = Features(impute_hot_deck(data, np.random.default_rng(0)))
        self._terms = []
        for variable, basis in enumerate(features.bases):
            values = basis.evaluate(features.data.columns[variable]).T * (data.codes[variable] != MISSING)[:, None]
            is_primary = np.arange(values.shape[1]) < basis.linear_count
            is_secondary = ~is_primary & (np.arange(values.shape[1]) < basis.linear_count + MAX_SECONDARY_FEATURES)
            is_secondary[-1] |= features.has_raw_feature[variable]
            if data.names[variable] in self._design.calendar:
                is_primary[:] = True
            self._terms.append(_Terms(values[:, is_primary], values[:, is_secondary]))

    def is_control(self, parent: int, child: int) -> bool:
        """Return whether the arc joins the calendar, the groups or the child's own past, and so is not tested."""
        design = self._design
        parent_name, child_name = self._data.names[parent], self._data.names[child]
        is_structural = not {parent_name, child_name}.isdisjoint((*design.calendar, *design.group_names))
        return is_structural or design.split_name(parent_name)[0] == child_name

    def compute_log_odds(self, parent: int, child: int, other_parents: Sequence[int]) -> float:
        """Return the log odds from the single term of `parent`, and the view, that show the most."""
        data, design = self._data, self._design
        is_used = (data.codes[[parent, child]] != MISSING).all(axis=0) & ~data.intervened.get(
            data.names[child], np.False_
        )
        weights = design.scaled_weights * is_used
        controls = [
            other
            for other in range(data.variable_count)
            if other != child and design.is_past(data.names[other]) and self.is_control(other, child)
        ]
        tested = self._terms[parent]
        responses = self._terms[child].primary[:, :MAX_TESTED_FEATURES]
        primary = tested.primary[:, :MAX_TESTED_FEATURES]
        products = [
            primary[:, :1] * self._terms[other].primary[:, :1] for other in other_parents if other not in controls
        ]
        terms = np.hstack((primary, tested.secondary, *products))
        penalties = np.where(
            np.arange(terms.shape[1]) < primary.shape[1],
            np.log(primary.shape[1]),
            SECONDARY_TERM_PENALTY + np.log(max(terms.shape[1] - primary.shape[1], 1)),
        )
        covariates = [self._terms[other].primary for other in {*other_parents, *controls}]
        covariate_matrix = np.hstack((np.ones((data.row_count, 1)), *covariates))
        is_spurious_prone = {data.names[parent], data.names[child]} <= design.persistent
        views = list(self._iterate_views(responses, primary, weights))
        best = -np.inf
        for view in views:
            z_squared = _compute_robust_scores(terms, responses, covariate_matrix, weights, view)
            z_squared /= UNIT_ROOT_VARIANCE_FACTOR if is_spurious_prone else 1
            best = max(best, (z_squared / 2 - penalties[:, None]).max())
        return best - np.log(len(views) * responses.shape[1]) - NULL_LOG_ODDS

    def _iterate_views(self, responses: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> Iterator[_View]:
        """Yield the pooled view and, where both variables vary within groups, the view within them."""
        design = self._design

        def varies_within(indices: np.ndarray) -> bool:
            return all(
                (weights @ subtract_group_means(values, indices, weights) ** 2).sum()
                > MIN_REMAINING_VARIANCE * (weights @ values**2).sum()
                for values in (responses, terms)
            )

        if design.groups is None:
            yield _View((), design.clusters)
            return
        has_many_groups = design.group_count >= MIN_CLUSTER_COUNT
        # The groups of a panel share the shocks of each step, so the steps are fixed effects, or else the clusters.
        common_effects: tuple[np.ndarray, ...] = ()
        if design.steps is not None and has_many_groups:
            if varies_within(design.steps):
                common_effects = (design.steps,)
            elif design.time_blocks.max() + 1 >= MIN_CLUSTER_COUNT:
                yield _View((), design.time_blocks)
                return
        has_within_view = varies_within(design.groups)
        if has_within_view:
            yield _View((design.groups, *common_effects), design.clusters)
        if has_many_groups or not has_within_view:
            yield _View(common_effects, design.groups)


def _compute_robust_scores(
    terms: np.ndarray, responses: np.ndarray, covariates: np.ndarray, weights: np.ndarray, view: _View
) -> np.ndarray:
    """Return float[term, response]: the z² of each term's slope, when it alone is added to the `covariates`.

    The residuals are inflated by the clusters' leverages, and the t-statistic gets Satterthwaite's degrees of freedom
    (Bell and McCaffrey 2002).
    """
    columns = np.hstack((terms, responses, covariates))
    initial_sums = weights @ terms**2
    for indices in view.fixed_effects * len(view.fixed_effects):
        columns = subtract_group_means(columns, indices, weights)
    columns = columns * np.sqrt(weights)[:, None]
    tested, covariates = np.split(columns, [terms.shape[1] + responses.shape[1]], axis=1)
    eigenvalues, eigenvectors = np.linalg.eigh(covariates.T @ covariates)
    is_spanned = eigenvalues > 1e-9 * weights.sum()
    basis = covariates @ (eigenvectors[:, is_spanned] / np.sqrt(eigenvalues[is_spanned]))
    terms, responses = np.split(tested - basis @ (basis.T @ tested), [terms.shape[1]], axis=1)

    squares = sum_by_cluster(terms**2, view.clusters)[:, :, None]
    products = sum_by_cluster(terms[:, :, None] * responses[:, None], view.clusters)
    totals = squares.sum(axis=0) + 1e-100
    slopes = products.sum(axis=0) / totals
    covariate_leverages = (
        sum_by_cluster(basis, view.clusters) ** 2
        @ np.ones(basis.shape[1])
        / sum_by_cluster(np.ones(len(basis)), view.clusters)
    )
    leverages = (squares / totals + covariate_leverages[:, None, None]).clip(max=0.99)
    variances = ((products - slopes * squares) ** 2 / (1 - leverages)).sum(axis=0) / totals**2
    degrees_of_freedom = np.maximum(totals**2 / ((squares**2).sum(axis=0) + 1e-200) - 1, 0.5)
    tail_probabilities = stdtr(degrees_of_freedom, -np.abs(slopes) / np.sqrt(variances + 1e-200))
    return ndtri(np.maximum(tail_probabilities, 1e-300)) ** 2 * (totals > 1e-8 * initial_sums[:, None])
