"""Repeating a dynamic network over the steps that a query mentions."""

from dataclasses import replace

import numpy as np

from bnsl_cli.data.lags import OFFSET_PATTERN, format_lagged_name, format_season_name, split_lagged_name
from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.fixed.probability_table import ProbabilityTable
from bnsl_cli.errors import BnslError
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network

MAX_STEP_COUNT = 50


def unroll_ensemble(ensemble: Ensemble, mentioned: object, intervened: object = None) -> Ensemble:
    """Return `ensemble` with a variable for each name such as `x[t-3]` or `x[t+2]` in the text of the arguments.

    An intervention needs the learned arcs from its own step on, since those among the stored lags are not causal.
    """
    timeline = ensemble.timeline
    if timeline is None:
        return ensemble
    offsets, intervened_offsets = (
        list(map(int, OFFSET_PATTERN.findall(str(names).replace(" ", "").lower()))) for names in (mentioned, intervened)
    )
    first = min([0, *intervened_offsets, *(offset + timeline.lag_count for offset in offsets)])
    last = max([0, *intervened_offsets, *offsets])
    if last - first > MAX_STEP_COUNT:
        raise BnslError(f"The query spans {last - first:,} steps, and the limit is {MAX_STEP_COUNT}.")
    if first == last:
        return ensemble
    periods = {format_season_name(period): period for period in timeline.periods}
    split_names = list(map(split_lagged_name, ensemble.names))
    moving_names = {column for column, lag in split_names if lag} | periods.keys()

    def get_name(variable: int, step: int) -> str:
        column, lag = split_names[variable]
        return format_lagged_name(column, lag - step) if column in moving_names else column

    # Each new variable is a copy of a stored one at some step. The first step has all, and later ones the current ones.
    copies = {get_name(variable, first): (variable, first) for variable in range(len(split_names))}
    for step in range(first + 1, last + 1):
        copies |= {
            get_name(variable, step): (variable, step)
            for variable, name in enumerate(ensemble.names)
            if name in moving_names
        }
    indices = {name: index for index, name in enumerate(copies)}
    variables = tuple(replace(ensemble.variables[variable], name=name) for name, (variable, _) in copies.items())

    def copy_family(member: Network, variable: int, step: int) -> tuple[tuple[int, ...], ConditionalDistribution]:
        if step > first and (period := periods.get(ensemble.names[variable])):
            return (indices[get_name(variable, step - 1)],), ProbabilityTable(
                (period,), np.roll(np.eye(period), 1, axis=1)
            )
        return tuple(indices[get_name(parent, step)] for parent in member.parents[variable]), member.distributions[
            variable
        ]

    def unroll_member(member: Network) -> Network:
        parents, distributions = zip(*(copy_family(member, *copy) for copy in copies.values()), strict=True)
        return Network(tuple(copies), tuple(variable.states for variable in variables), parents, distributions)

    return replace(ensemble, variables=variables, members=tuple(map(unroll_member, ensemble.members)), timeline=None)
