"""Orders of the variables, as arrays of column indices."""

from typing import Literal

import numpy as np

from bnsl_cli.core.algorithm import ALL_CONSTRAINT_KINDS
from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.core.problem import Problem
from bnsl_cli.errors import BnslError

ORDER_CONSTRAINT_KINDS = ALL_CONSTRAINT_KINDS - {"required"}
"""The kinds of constraint that a search over orders supports."""


def draw_random_order(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Return a random order that is consistent with `problem.tiers`."""
    return sort_by_tier(problem, rng.permutation(problem.size))


def sort_by_tier(constraints: Constraints, order: np.ndarray) -> np.ndarray:
    """Sort the variables of `order` that have a tier, in place and stably, and return `order`."""
    has_tier = constraints.tiers[order] != NO_TIER
    tiered_variables = order[has_tier]
    order[has_tier] = tiered_variables[constraints.tiers[tiered_variables].argsort(kind="stable")]
    return order


def resolve_order(problem: Problem, order: Literal["columns"] | tuple[str, ...]) -> np.ndarray:
    """Return the column indices for the parameter `order`: variable names, or "columns" for the input's order."""
    data = problem.data
    names = (data.user_order or data.names) if order == "columns" else order
    indices = [problem.get_variable_index(name) for name in names]
    if sorted(indices) != list(range(problem.size)):
        invalid_names = [name for name in data.names if names.count(name) != 1]
        raise BnslError(f"'order' must list every variable once; omitted or repeated: {', '.join(invalid_names)}.")
    return np.array(indices)


def build_precedence_matrix(order: np.ndarray) -> np.ndarray:
    """Return bool[a, b]: whether variable a precedes variable b in `order`."""
    positions = order.argsort()
    return positions[:, None] < positions
