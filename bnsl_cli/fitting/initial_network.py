"""The arcs among the lagged variables of a dynamic network.

The search treats them as roots. A query that leaves them unobserved still needs their joint distribution.
"""

from dataclasses import replace

import numpy as np

from bnsl_cli.algorithms.local.climb import HillClimber
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.problem import create_problem
from bnsl_cli.core.run import Run
from bnsl_cli.scores.interface import Score

MAX_PARENTS = 6


def find_initial_arcs(score: Score, seed: int) -> np.ndarray:
    """Return bool[parent, child]: arcs into lagged variables, from the calendar and from the same or earlier steps."""
    data = score.data
    design = data.design
    if design is None or not design.lag_count:
        return np.zeros((data.variable_count, data.variable_count), bool)
    lags = np.array([np.inf if name in design.calendar else design.split_name(name)[1] for name in data.names])
    constraints = Knowledge(max_parents=MAX_PARENTS).build_constraints(data.names)
    allowed = constraints.allowed & (lags[:, None] >= lags) & (lags > 0) & (lags < np.inf)
    climber = HillClimber(
        create_problem(replace(score, prior="sparse"), replace(constraints, allowed=allowed)), Run(seed)
    )
    climber.run_ascent()
    return climber.best_arcs
