"""Bucket elimination (Dechter 1999), over all unobserved variables: their sum, maximum, marginals or samples."""

from functools import reduce
from math import inf, prod

import numpy as np

from bnsl_cli.distributions.probability import sample_states
from bnsl_cli.inference.engine.elimination import MAX_BATCH_CELLS, MAX_FACTOR_CELLS, VariableElimination
from bnsl_cli.inference.engine.factors import ROW_AXIS, Factor, align_logarithms
from bnsl_cli.inference.engine.pruning import PrunedNetwork

MAX_NETWORK_CELLS = 1e9
MAX_MEMBER_CELLS = 3e5
"""The limits on the cells of all buckets, for a single network and for each member of an ensemble."""
MAX_PROPAGATION_CELLS = 4e8
"""The limit on the cells of all buckets times the evidence rows, for the marginals of all variables."""
MAX_INPUT_CELLS = 2e6
"""The limit on the cells of one family's factor, each of which costs an evaluation of its distribution."""


def find_configurations(
    pruned: PrunedNetwork, network_count: int, sample_count: int = 1, rng: np.random.Generator | None = None
) -> dict[int, np.ndarray] | None:
    """Return the states of the unobserved variables: `sample_count` samples or, without `rng`, the most probable.

    `pruned` has one evidence row. The result is empty if the evidence is impossible, and None if a variable is
    continuous or the elimination is too large for one of `network_count` networks.
    """
    if pruned.is_unobserved[pruned.network.continuous_variables].any():
        return None
    elimination = VariableElimination(pruned, inf)
    cardinalities = elimination.cardinalities
    order, _ = _choose_order(elimination, MAX_NETWORK_CELLS if network_count == 1 else MAX_MEMBER_CELLS)
    if not order:
        return None
    buckets = _fill_buckets(elimination.build_factors(pruned), order, np.logaddexp if rng else np.maximum)
    if any(np.isneginf(constant.to_logarithms()).all() for constant in buckets[ROW_AXIS]):
        return {}

    states: dict[int, np.ndarray] = {ROW_AXIS: np.zeros((sample_count, 1), np.uint8)}
    for variable in reversed(order):
        states[variable] = np.arange(cardinalities[variable])[None]
        log_weights = np.zeros((sample_count, cardinalities[variable]))
        for factor in buckets[variable]:
            log_weights += factor.to_logarithms()[tuple(states[axis] for axis in factor.axes)]
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        states[variable] = (sample_states(weights, rng) if rng else weights.argmax(axis=1).astype(np.uint8))[:, None]
    return {variable: states[variable][:, 0] for variable in order}


def sum_configurations(pruned: PrunedNetwork, max_cells: float | None = None) -> np.ndarray:
    """Return each row's log of the sum of the product of the factors, or NaN if that needs over `max_cells` cells.

    The rows of `pruned` have equal masks, and only categorical variables are unobserved.
    """
    elimination = VariableElimination(pruned, inf)
    order, cell_count = _choose_order(elimination, max_cells or MAX_NETWORK_CELLS)
    if not order:
        return np.full(pruned.row_count, np.nan)
    batch_size = max(1, MAX_BATCH_CELLS // cell_count)
    totals = []
    for start in range(0, pruned.row_count, batch_size):
        factors = elimination.build_factors(pruned.select_rows(slice(start, start + batch_size)))
        constants = _fill_buckets(factors, order, np.logaddexp)[ROW_AXIS]
        totals.append(sum(factor.to_logarithms() for factor in constants) + sum(factor.log_scale for factor in factors))
    return np.hstack(totals)


def propagate_marginals(pruned: PrunedNetwork) -> dict[int, np.ndarray] | None:
    """Return each unobserved variable's posterior as float[row, state], or None if the elimination is too large.

    The rows of `pruned` are possible and have equal masks, and only categorical variables are unobserved.
    """
    elimination = VariableElimination(pruned, inf)
    order, cell_count = _choose_order(elimination, MAX_PROPAGATION_CELLS / pruned.row_count)
    if not order:
        return None
    parts: dict[int, list[np.ndarray]] = {variable: [] for variable in order}
    batch_size = max(1, MAX_BATCH_CELLS // cell_count)
    ranks = {variable: rank for rank, variable in enumerate((*order, ROW_AXIS))}
    for start in range(0, pruned.row_count, batch_size):
        batch = pruned.select_rows(slice(start, start + batch_size))
        buckets = _fill_buckets(elimination.build_factors(batch), order, np.logaddexp)
        scopes = {variable: _list_axes(buckets[variable], ranks) for variable in order}
        children: dict[int, list[int]] = {variable: [] for variable in ranks}
        for variable, axes in scopes.items():
            children[axes[1]].append(variable)
        # A bucket's joint posterior is its variable's conditional, times the posterior of the other axes.
        separators = dict.fromkeys(children[ROW_AXIS], np.ones(batch.row_count))
        for variable in reversed(order):
            axes = scopes[variable]
            log_weights = reduce(np.add, (align_logarithms(factor, axes) for factor in buckets.pop(variable)))
            weights = np.exp(log_weights - np.maximum(log_weights.max(axis=0), -1e300))
            joint = weights * (separators.pop(variable) / np.maximum(weights.sum(axis=0), 1))
            parts[variable].append(joint.reshape(len(joint), -1, batch.row_count).sum(axis=1).T)
            for child in children[variable]:
                separators[child] = joint.sum(
                    tuple(index for index, axis in enumerate(axes) if axis not in scopes[child])
                )
    return {variable: np.vstack(marginals) for variable, marginals in parts.items()}


def _list_axes(bucket: list[Factor], ranks: dict[int, int]) -> list[int]:
    """Return the axes of `bucket` in elimination order, which ends with ROW_AXIS."""
    return sorted({ROW_AXIS}.union(*(factor.axes for factor in bucket)), key=ranks.__getitem__)


def _fill_buckets(factors: list[Factor], order: list[int], combine: np.ufunc) -> dict[int, list[Factor]]:
    """Eliminate the variables in `order` with `combine`, and return their buckets. ROW_AXIS has the constants."""
    ranks = {variable: rank for rank, variable in enumerate((*order, ROW_AXIS))}
    buckets: dict[int, list[Factor]] = {variable: [] for variable in ranks}
    for factor in factors:
        buckets[min(factor.axes, key=ranks.__getitem__)].append(factor)
    for variable in order:
        bucket = sorted(buckets[variable], key=lambda factor: factor.values.size)
        axes = _list_axes(bucket, ranks)
        terms = [align_logarithms(factor, axes) for factor in bucket]
        message = reduce(combine, (reduce(np.add, slices) for slices in zip(*terms, strict=True)))
        buckets[axes[1]].append(Factor(message, tuple(axes[1:]), inf, is_logarithmic=True))
    return buckets


def _choose_order(elimination: VariableElimination, max_cells: float) -> tuple[list[int], int]:
    """Return an order by the weighted min-fill heuristic, and its buckets' cells. It is empty beyond `max_cells`."""
    cardinalities = elimination.cardinalities
    scopes = [set(axes) - {ROW_AXIS} for axes in elimination.factor_axes]
    if any(prod(cardinalities[axis] for axis in scope) > min(max_cells, MAX_INPUT_CELLS) for scope in scopes):
        return [], 0
    neighbours: dict[int, set[int]] = {variable: set() for variable in cardinalities}
    for scope in scopes:
        for variable in scope:
            neighbours[variable] |= scope - {variable}

    def compute_cost(variable: int) -> tuple[float, int]:
        """Return the weight of the edges that eliminating `variable` adds, and the cells of its message."""
        adjacent = neighbours[variable]
        if (cell_count := prod(cardinalities[other] for other in adjacent)) > min(max_cells, MAX_FACTOR_CELLS):
            return inf, cell_count
        fill_edges = ((first, second) for first in adjacent for second in adjacent - neighbours[first] - {first})
        return sum(cardinalities[first] * cardinalities[second] for first, second in fill_edges), cell_count

    costs = {variable: compute_cost(variable) for variable in neighbours}
    order = []
    total_cells = 0
    while costs:
        variable = min(costs, key=costs.__getitem__)
        fill_weight, cell_count = costs.pop(variable)
        total_cells += cell_count * cardinalities[variable]
        if fill_weight == inf or total_cells > max_cells:
            return [], 0
        order.append(variable)
        adjacent = neighbours.pop(variable)
        for other in adjacent:
            neighbours[other] = (neighbours[other] | adjacent) - {other, variable}
        affected = adjacent.union(*(neighbours[other] for other in adjacent)) if fill_weight else adjacent
        costs.update({other: compute_cost(other) for other in affected})
    return order, total_cells
