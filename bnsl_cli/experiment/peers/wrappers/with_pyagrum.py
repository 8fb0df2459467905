"""pyAgrum's searches. Each returns (from, to) pairs."""

from typing import Any

import pandas as pd
import pyagrum as gum

SCORE_METHODS = {"bic": "useScoreBIC", "aic": "useScoreAIC", "bdeu": "useScoreBDeu", "k2": "useScoreK2"}
CORRECTION_METHODS = {"mdl": "useMDLCorrection", "nml": "useNMLCorrection"}
SEARCH_TIME_FRACTION = 0.9
"""The fraction of `cpu_limit` after which hill climbing stops, so that it returns its graph in time."""

gum.setNumberOfThreads(1)


def run_hill_climbing(
    data: pd.DataFrame, score: str, max_indegree: int | None, cpu_limit: float | None
) -> list[tuple[str, str]]:
    learner = _make_learner(data)
    learner.useGreedyHillClimbing()
    _select_option(learner, "score", score, SCORE_METHODS)
    learner.useNoPrior()
    if max_indegree is not None:
        learner.setMaxIndegree(max_indegree)
    if cpu_limit:
        learner.setMaxTime(SEARCH_TIME_FRACTION * cpu_limit)
    return _learn_arcs(learner)


def run_miic(data: pd.DataFrame, correction: str) -> list[tuple[str, str]]:
    learner = _make_learner(data)
    learner.useMIIC()
    _select_option(learner, "correction", correction, CORRECTION_METHODS)
    return _learn_arcs(learner)


def _make_learner(data: pd.DataFrame) -> Any:
    """Return a BNLearner for `data` that has every declared state, observed or not."""
    # Codes replace the state names, which pyAgrum would try to parse.
    template = gum.BayesNet()
    for name, column in data.items():
        template.add(gum.RangeVariable(name, name, 0, len(column.cat.categories) - 1))
    return gum.BNLearner(data.apply(lambda column: column.cat.codes), template)


def _select_option(learner: Any, parameter: str, value: str, method_names: dict[str, str]) -> None:
    """Call the method of `learner` that `method_names` has for `value`. Raise ValueError if there is none."""
    if value not in method_names:
        raise ValueError(f"'{parameter}' must be one of {', '.join(method_names)}, but got {value!r}.")
    getattr(learner, method_names[value])()


def _learn_arcs(learner: Any) -> list[tuple[str, str]]:
    return [(learner.nameFromId(parent), learner.nameFromId(child)) for parent, child in learner.learnDAG().arcs()]
