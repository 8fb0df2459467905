"""The input of a search: the data, the score and the structural constraints."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.params import IndependenceParams, ObservedDfParams
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.files.validation import validate_values
from bnsl_cli.graph.graph import Graph, GraphKind
from bnsl_cli.independence.interface import UNTESTED, Tester, update_min_dependence
from bnsl_cli.scores.interface import Score
from bnsl_cli.scores.scorer import CACHE_ENTRIES_PER_VARIABLE, Scorer, get_cached_score, make_scorer, score_additions

ROWS_PER_KERNEL_CALL = 30_000_000
EVALUATION_OVERHEAD_ROWS = 500
"""The fixed cost of one score or test evaluation, as an equivalent number of rows."""
SCORE_TOLERANCE_PER_ROW = 1e-9
DEFAULT_ROWS_PER_DF = {"declared": 10, "observed": 1}


@dataclass(frozen=True, eq=False)
class Problem(Constraints):
    """The input of a search. Variables are identified by their column indices.

    Attributes
    ----------
    size : int
        The number of variables.
    data : Dataset
        The coded data, without missing values.
    allowed : ndarray of shape (size, size), dtype bool
        `allowed[parent, child]` is whether the graph may have that arc.
    required : ndarray of shape (size, size), dtype bool
        `required[parent, child]` is whether the graph must have that arc.
    max_parents : int
        The maximum number of parents of any variable.
    score : Score
        The score to maximise.
    """

    data: Dataset
    score: Score
    other_imputations: tuple[Dataset, ...] = ()
    """For an algorithm that pools imputations: further ones of the table of which `data` is one."""

    @property
    def evaluations_per_call(self) -> int:
        """The evaluations after which a kernel must return, so that the CPU limit and Ctrl-C take effect promptly."""
        rows_per_evaluation = (self.data.row_count + EVALUATION_OVERHEAD_ROWS) * max(self._evaluation_costs)
        return max(1, ROWS_PER_KERNEL_CALL // rows_per_evaluation)

    @property
    def score_tolerance(self) -> float:
        """The largest score difference that is attributed to rounding error."""
        return SCORE_TOLERANCE_PER_ROW * self.data.row_count

    def iterate_variable_batches(self, run: Run) -> Iterator[tuple[int, int]]:
        """Yield (start, stop) ranges of variables until the CPU limit.

        One kernel call can evaluate all variables of a range against all other variables.
        """
        batch_size = max(1, self.evaluations_per_call // self.size)
        for batch_index in run.steps(math.ceil(self.size / batch_size)):
            start = batch_index * batch_size
            yield start, min(start + batch_size, self.size)

    def make_scorer(self, cached_per_variable: int = CACHE_ENTRIES_PER_VARIABLE) -> Scorer:
        """Return a new scorer. It has scratch arrays, so threads cannot share it."""
        return make_scorer(self.score, cached_per_variable)

    def make_tester(self, params: IndependenceParams) -> Tester:
        """Return a new tester for the independence test that `params` selects."""
        from bnsl_cli.independence import discrete, fisher, gcm, mixed  # they import scipy, which is slow

        if params.test == "fisher-z":
            return fisher.make_fisher_tester(self.data, params.significance)
        rows_per_df = DEFAULT_ROWS_PER_DF[params.df] if params.rows_per_df is None else params.rows_per_df
        if params.test == "mixed-lr":
            return mixed.make_mixed_tester(self.data, params.significance, rows_per_df, params.df)
        if params.test == "gcm":
            self._evaluation_costs.add(gcm.RELATIVE_TEST_COST)
            return gcm.make_gcm_tester(self.data, params.significance, rows_per_df, params.df)
        return discrete.make_discrete_tester(
            self.data, params.test, params.significance, params.mi_threshold, rows_per_df, params.df
        )

    def family_score(self, child: int, parents: Iterable[int]) -> float:
        """Return the local score of a variable given its parents.

        Parameters
        ----------
        child : int
            The index of the variable.
        parents : iterable of int
            The indices of its parents.

        Returns
        -------
        score : float
            The score, in natural logarithms. Higher is better.
        """
        parent_indices = self._validate_indices(parents, child)
        return get_cached_score(self._scorer, int(child), parent_indices, len(parent_indices))

    def scores_with_each(self, child: int, parents: Iterable[int]) -> np.ndarray:
        """Return the local score of a variable with each other variable as an additional parent.

        Parameters
        ----------
        child : int
            The index of the variable.
        parents : iterable of int
            The indices of its current parents.

        Returns
        -------
        scores : ndarray of shape (size,)
            The score for each additional parent, or -inf if it is a current parent or its arc is not allowed.
        """
        parent_indices = self._validate_indices(parents, child)
        candidate_mask = self.allowed[:, child].copy()
        scores = np.empty(self.size)
        score_additions(self._scorer, int(child), parent_indices, len(parent_indices), candidate_mask, scores)
        return scores

    def dependent_on(
        self, y: int, given: Iterable[int] = (), among: Iterable[int] | None = None, **test: Any
    ) -> np.ndarray:
        """Test which variables are conditionally dependent on a variable.

        Parameters
        ----------
        y : int
            The index of the variable.
        given : iterable of int, default=()
            The indices of the conditioning set.
        among : iterable of int or None, default=None
            The indices of the variables to test. None tests all of them.
        **test
            The independence-test parameters of `pc`, such as `test` and `significance`.

        Returns
        -------
        is_dependent : ndarray of shape (size,), dtype bool
            False for `y`, the conditioning set and the variables outside `among`.
        """
        conditioning_set = self._validate_indices(given, y)
        dependences = np.zeros(self.size)
        dependences[slice(None) if among is None else self._validate_indices(among, y)] = UNTESTED
        dependences[conditioning_set] = 0
        dependences[y] = 0
        tester_key = tuple(sorted(test.items()))
        if tester_key not in self._testers:
            self._testers[tester_key] = self.make_tester(validate_values(ObservedDfParams, test))
        update_min_dependence(self._testers[tester_key], int(y), conditioning_set, len(conditioning_set), dependences)
        return dependences > 0

    def graph(self, arcs: np.ndarray, kind: GraphKind = "dag") -> Graph:
        """Return the graph with these arcs over the problem's variables.

        Parameters
        ----------
        arcs : ndarray of shape (size, size), dtype bool
            The adjacency matrix, indexed by [parent, child].
        kind : {"dag", "cpdag", "skeleton"}, default="dag"
            What the matrix represents.
        """
        return Graph(self.data.names, arcs, kind)

    def restrict_to_edges(self, edges: np.ndarray) -> "Problem":
        """Return a copy that allows only the required arcs and those in `edges`, bool[parent, child]."""
        return replace(self, allowed=self.allowed & (edges | self.required))

    def get_variable_index(self, name: str) -> int:
        if name not in self.data.names:
            raise build_unknown_variable_error(name, self.data.names)
        return self.data.names.index(name)

    def _validate_indices(self, indices: Iterable[int], target: int) -> np.ndarray:
        """Return `indices` as a sorted int32 array without duplicates. Kernels do not check their bounds."""
        sorted_indices = sorted(set(indices))
        if target in sorted_indices or not all(0 <= index < self.size for index in (target, *sorted_indices)):
            raise BnslError(
                f"Expected distinct column indices from 0 to {self.size - 1}, got {target} and "
                f"[{', '.join(map(str, sorted_indices))}]."
            )
        return np.array(sorted_indices, np.int32)

    @cached_property
    def _evaluation_costs(self) -> set[int]:
        """The time of one evaluation of the score, and of each slower tester made so far, in passes over the rows."""
        return {1}

    @cached_property
    def _testers(self) -> dict[Any, Tester]:
        return {}

    @cached_property
    def _scorer(self) -> Scorer:
        return self.make_scorer()


def create_problem(score: Score, constraints: Constraints) -> Problem:
    """Return the problem of maximising `score` under `constraints`, without the arcs that the score cannot model."""
    allowed = constraints.allowed & score.get_supported_arcs()
    return Problem(allowed, constraints.required, constraints.tiers, constraints.max_parents, score.data, score)
