"""Several targets as one virtual variable, whose states are their configurations."""

from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.inference.engine.virtual import ConfigurationIndex
from bnsl_cli.inference.scenario import Scenario
from bnsl_cli.inference.simulation import draw_columns
from bnsl_cli.reading.columns.binning import format_bin_labels

MAX_CONFIGURATIONS = 2048
TERTILE_SAMPLE_COUNT = 4000


def append_joint_target(scenario: Scenario, targets: list[int]) -> tuple[Scenario, list[tuple[str, ...]]]:
    """Return `scenario` with a last variable that joins `targets`, and the configuration for each of its states.

    A continuous target is binned at its cut points or, if it has none, at its rounded posterior tertiles.
    """
    level_starts, labels, notes = [], [], []
    for index in targets:
        variable = scenario.ensemble.variables[index]
        if variable.is_continuous:
            cuts = list(variable.cuts) or _choose_tertile_cuts(scenario, index)
            level_starts.append(np.array(cuts))
            labels.append(format_bin_labels(cuts, variable.unit))
            notes.append(f"{variable.name} is continuous, and is shown in bins. Query it alone for its mean.")
        else:
            level_starts.append(np.arange(1, len(variable.states)))
            labels.append(list(variable.states))
    name = " and ".join(scenario.ensemble.names[index] for index in targets)
    if (count := prod(map(len, labels))) > MAX_CONFIGURATIONS:
        raise BnslError(
            f"{name} have {count:,} combinations of states, and the limit is {MAX_CONFIGURATIONS:,}. Omit a target."
        )
    extended = scenario.append_variable(name, count, tuple(targets), ConfigurationIndex(tuple(level_starts)), np.nan)
    return replace(extended, notes=[*scenario.notes, *notes]), list(product(*labels))


def _choose_tertile_cuts(scenario: Scenario, index: int) -> list[float]:
    columns, _ = draw_columns(scenario, TERTILE_SAMPLE_COUNT, np.random.default_rng(0))
    lower, upper = np.quantile(columns[index], (1 / 3, 2 / 3)).tolist()
    decimals = 1 - int(np.floor(np.log10(upper - lower or 1)))
    return sorted({round(lower, decimals), round(upper, decimals)})
