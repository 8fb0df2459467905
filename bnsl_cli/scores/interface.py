"""The interface of a score: a `Score` subclass in Python, and a state that implements the virtual kernels below."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError
from bnsl_cli.jit import count_evaluations, virtual_kernel
from bnsl_cli.stats.projection import ScatterMatrices, compute_scatter_matrices


class LinearScore(NamedTuple):
    """A score in which a family has -row_count / 2 * log(residual variance) - penalties[parent count]."""

    scatters: np.ndarray
    """float[matrix_indices[child], variable, variable]: centred sums of products."""
    matrix_indices: np.ndarray
    row_counts: np.ndarray
    """The number of rows behind each matrix."""
    penalties: np.ndarray
    """float[matrix, parent count], up to the maximum number of parents."""


@dataclass(frozen=True, eq=False)
class Score:
    """A decomposable score of one dataset. Logarithms are natural, and higher is better."""

    data: Dataset
    name: str = "bdeu"
    ess: float = 1.0
    prior: str = "uniform"
    penalty_discount: float = 1.0
    """The factor of the BIC scores' penalty."""
    is_adaptive: ClassVar[bool] = False
    """Whether the score has hyperparameters that should be fitted to the graph of a pilot search."""
    has_approximation: ClassVar[bool] = False
    """Whether the state implements `set_approximate`."""

    def make_state(self) -> Any:
        """Return a NamedTuple that implements the virtual kernels, with newly allocated scratch arrays."""
        raise BnslError(f"There is no score '{self.name}'. `bnsl algorithms hc` lists the scores.")

    def fit_to_graphs(self, graphs: Sequence[np.ndarray]) -> Self:
        """Return the score with its hyperparameters fitted to the families of `graphs`, each bool[parent, child]."""
        return self

    def apply_to_imputation(self, data: Dataset) -> Self:
        """Return the score of another imputation of the same table, with the hyperparameters of this one."""
        return replace(self, data=data)

    def simplify_fits(self) -> Self:
        """Return a faster score without iterative fits, which is accurate enough for choosing predictors."""
        return self

    def estimate_fit_costs(self, max_parents: int) -> np.ndarray:
        """Return float[child, parent count, (exact, approximate)]: the typical nanoseconds of one evaluation.

        Only iterative fits count, so a score with a closed form costs nothing.
        """
        return np.zeros((self.data.variable_count, max_parents + 1, 2))

    @property
    def bic_penalty(self) -> float:
        """The penalty of one free parameter in the BIC scores."""
        return self.penalty_discount * math.log(self.data.row_count) / 2

    @property
    def is_linear(self) -> bool:
        """Whether `build_linear_score` differs from this score only by a constant for each child."""
        return False

    def build_linear_score(self, max_parents: int) -> LinearScore:
        """Return the score as a linear Gaussian one, for families of up to `max_parents`.

        By default this is only an approximation: the BIC of the values, with state indices for a categorical variable.
        """
        values = np.array(self.data.columns, float)
        values -= values.mean(axis=1, keepdims=True)
        scatters = compute_scatter_matrices(self.data, len(values), lambda row_indices: values[:, row_indices])
        return approximate_by_bic(scatters, max_parents)

    def list_interactions(self) -> list[tuple[int, int, int]]:
        """Return the (child, first parent, second parent) triples with a candidate product term, strongest first."""
        return []

    def get_supported_arcs(self) -> np.ndarray | bool:
        """Return bool[parent, child], the arcs that the score's model can represent, or True for all arcs."""
        return True


def approximate_by_bic(scatters: ScatterMatrices, max_parents: int) -> LinearScore:
    """Return the Gaussian BIC of `scatters` with a doubled penalty, which keeps a search from overfitting."""
    row_count = int(scatters.row_counts[0])
    parent_counts = np.arange(min(max_parents, scatters.matrices.shape[1] - 1, max(row_count // 4, 1)) + 1)
    return LinearScore(*scatters, np.tile(math.log(row_count) * parent_counts, (len(scatters.matrices), 1)))


@virtual_kernel
def prepare_family(handle: Any, child: int, parents: np.ndarray, parent_count: int) -> None:
    """Precompute the statistics for scoring `child` with parents[:parent_count] and at most one extra parent."""


@count_evaluations
@virtual_kernel
def score_prepared_family(handle: Any, extra_parent: int) -> float:
    """Return the score of the prepared family with `extra_parent` added, or as it is for NO_EXTRA_PARENT."""
    raise NotImplementedError


@virtual_kernel
def get_superset_upper_bound(handle: Any) -> float:
    """Return an upper bound on the score of every proper superset of the parents last scored. It may be infinite."""
    raise NotImplementedError


@virtual_kernel
def set_approximate(handle: Any, is_approximate: int) -> None:
    """Select whether `score_prepared_family` returns a fast approximation. Implementing this is optional."""
