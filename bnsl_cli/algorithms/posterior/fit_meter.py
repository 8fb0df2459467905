"""An estimate of the time that one chain has spent on fitting families.

It depends on neither the clock nor the score cache, which threads share. So a limit on it is reproducible.
"""

from typing import NamedTuple

import numpy as np

from bnsl_cli.core.problem import Problem
from bnsl_cli.graph.mutable_dag import Dag
from bnsl_cli.jit import inline_kernel
from bnsl_cli.scores.scorer import hash_family

SLOT_BITS = 20


class FitMeter(NamedTuple):
    costs: np.ndarray
    """The result of `Score.estimate_fit_costs`."""
    is_charged: np.ndarray
    """bool[slot, (exact, approximate)]: whether a family that hashes to the slot has been charged."""
    nanoseconds: np.ndarray
    """float[1]"""


def make_fit_meter(problem: Problem) -> FitMeter:
    costs = problem.score.estimate_fit_costs(min(problem.max_parents, problem.size))
    return FitMeter(costs, np.zeros((1 << SLOT_BITS, 2), bool), np.zeros(1))


@inline_kernel
def charge_family(meter: FitMeter, dag: Dag, child: int, score_column: int) -> None:
    """Add the cost of scoring the child's family in `dag`, unless this chain has scored it before."""
    cost = meter.costs[child, dag.in_degrees[child], score_column]
    if cost:
        slot = hash_family(child, dag.parents[child], dag.in_degrees[child]) >> np.uint64(64 - SLOT_BITS)
        if not meter.is_charged[slot, score_column]:
            meter.is_charged[slot, score_column] = True
            meter.nanoseconds[0] += cost
