"""Variable elimination for categorical variables, in the contraction order that opt_einsum chooses."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import opt_einsum

from bnsl_cli.inference.engine.factors import ROW_AXIS, Axes, Factor, multiply_factors
from bnsl_cli.inference.engine.pruning import PrunedNetwork

MAX_FACTOR_CELLS = 50_000_000
"""The limit on the cells of one factor for one evidence row."""
MAX_BATCH_CELLS = 1_000_000
"""The limit on the cells of one factor for a batch of evidence rows."""
RANDOM_PLANNING_COST = 1e9
"""The approximate cost of opt_einsum's random-greedy optimiser, in multiplications."""


class ContractionPlan(NamedTuple):
    """An order of factor products, with its memory and its number of operations for one evidence row."""

    steps: list[tuple[int, ...]]
    """The indices of the factors to multiply at each step. Their product is appended to the list of factors."""
    max_factor_cells: int
    cost: float


class VariableElimination:
    """Exact inference for all evidence rows of `pruned` with one contraction plan.

    A variable that is unobserved in some rows is summed over in all, with an indicator factor that fixes its state in
    the other rows. `max_cost` is the cost limit of the contraction, which also limits the effort spent on planning.
    """

    def __init__(self, pruned: PrunedNetwork, max_cost: float) -> None:
        self.pruned = pruned
        self.max_cost = max_cost
        unobserved = np.flatnonzero(pruned.is_unobserved.any(axis=1)).tolist()
        self.cardinalities = {variable: len(pruned.network.states[variable]) for variable in unobserved}
        self.children = np.flatnonzero(pruned.has_factor.any(axis=1)).tolist()
        self.partly_observed = [variable for variable in unobserved if not np.isnan(pruned.values[variable]).all()]
        indicator_axes = [(variable, ROW_AXIS) for variable in self.partly_observed]
        self.factor_axes = [*map(self._get_axes, self.children), *indicator_axes, (ROW_AXIS,)]
        sizes = [prod(self.cardinalities.get(axis, 1) for axis in axes) for axes in self.factor_axes]
        self.cell_count = sum(sizes)
        self.cells_per_row = sum(size for size, axes in zip(sizes, self.factor_axes, strict=True) if ROW_AXIS in axes)
        """The number of factor cells that must be computed for each evidence row."""

    @cached_property
    def plan(self) -> ContractionPlan:
        cardinalities = tuple(self.cardinalities.items())
        return _plan_contraction(tuple(self.factor_axes), cardinalities, self.pruned.target, self.max_cost)

    def compute_probabilities(self) -> np.ndarray:
        """Return the target's posterior as float[row, state], with NaN where the evidence is impossible."""
        batch_size = max(1, MAX_BATCH_CELLS // self.plan.max_factor_cells)
        batches = (slice(start, start + batch_size) for start in range(0, self.pruned.row_count, batch_size))
        unnormalised = np.hstack([self._contract_factors(self.pruned.select_rows(batch)) for batch in batches])
        with np.errstate(invalid="ignore"):
            return (unnormalised / unnormalised.sum(axis=0)).T

    def _get_axes(self, child: int) -> Axes:
        """Return the unobserved members of the family of `child`, followed by ROW_AXIS if any member is observed."""
        family = (*self.pruned.network.parents[child], child)
        unobserved = tuple(member for member in family if member in self.cardinalities)
        return unobserved if unobserved == family else (*unobserved, ROW_AXIS)

    def build_factors(self, batch: PrunedNetwork) -> list[Factor]:
        """Return the factors over `factor_axes` for the rows of `batch`."""
        factors = [self._build_factor(batch, child) for child in self.children]
        for variable in self.partly_observed:
            values = batch.values[variable]
            is_consistent = np.isnan(values) | (np.arange(self.cardinalities[variable])[:, None] == values)
            factors.append(Factor(is_consistent.astype(float), (variable, ROW_AXIS), 0.0))
        return [*factors, Factor(np.ones(batch.row_count), (ROW_AXIS,), 0.0)]

    def _contract_factors(self, batch: PrunedNetwork) -> np.ndarray:
        """Return the target's unnormalised posterior in the rows of `batch`, as float[state, row]."""
        factors = self.build_factors(batch)
        for step in self.plan.steps:
            operands = [factors.pop(index) for index in sorted(step, reverse=True)]
            required_axes = {batch.target, ROW_AXIS}.union(*(factor.axes for factor in factors))
            factors.append(multiply_factors(operands, required_axes))
        return factors[0].to_linear_scale()

    def _build_factor(self, batch: PrunedNetwork, child: int) -> Factor:
        """Evaluate the distribution of `child` at every configuration of its unobserved family members."""
        axes = self._get_axes(child)
        unobserved = [axis for axis in axes if axis != ROW_AXIS]
        row_count = batch.row_count if ROW_AXIS in axes else 1
        shape = [self.cardinalities[member] for member in unobserved]
        # A virtual variable may have more states than uint8 holds.
        dtype = np.uint8 if max(shape, default=0) <= 256 else np.uint16
        configurations = np.indices(shape, dtype).reshape(len(shape), prod(shape))
        codes = dict(zip(unobserved, configurations.repeat(row_count, axis=1), strict=True))
        child_values, *parent_values = (
            codes[member] if member in codes else np.tile(batch.get_column(member), prod(shape))
            for member in (child, *batch.network.parents[child])
        )
        distribution = batch.network.distributions[child]
        log_densities = distribution.compute_log_density(child_values, parent_values).reshape(-1, row_count)
        if ROW_AXIS in axes:
            log_densities = np.where(batch.has_factor[child], log_densities, 0)
            shape.append(row_count)
        return Factor.from_logarithms(log_densities.reshape(shape), axes)


@lru_cache(maxsize=256)
def _plan_contraction(
    factor_axes: tuple[Axes, ...], cardinalities: tuple[tuple[int, int], ...], target: int, max_cost: float
) -> ContractionPlan:
    """Return the plan that minimises the maximum factor size.

    Its cost is infinite if an input factor exceeds MAX_FACTOR_CELLS.
    """
    lengths = dict(cardinalities) | {ROW_AXIS: 1}
    shapes = [tuple(lengths[axis] for axis in axes) for axes in factor_axes]
    max_input_cells = max(map(prod, shapes))
    if max_input_cells > MAX_FACTOR_CELLS:
        return ContractionPlan([], max_input_cells, np.inf)
    symbols = {axis: opt_einsum.get_symbol(index) for index, axis in enumerate(lengths)}
    input_subscripts = ",".join("".join(symbols[axis] for axis in axes) for axes in factor_axes)
    subscripts = f"{input_subscripts}->{symbols[target]}{symbols[ROW_AXIS]}"
    plans = []
    for optimiser in ("greedy", "random-greedy"):
        with _restore_global_random_state():
            steps, path_info = opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=optimiser)
        max_factor_cells = max(max_input_cells, int(path_info.largest_intermediate))
        plans.append(ContractionPlan(steps, max_factor_cells, float(path_info.opt_cost)))
        if max_factor_cells < MAX_BATCH_CELLS or max_cost < RANDOM_PLANNING_COST:
            break
    return min(plans, key=lambda plan: plan.max_factor_cells)


@contextmanager
def _restore_global_random_state() -> Iterator[None]:
    """Undo the `random.seed` calls of opt_einsum's random-greedy optimiser."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
