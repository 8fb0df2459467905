"""The kernels of the mixture score: log Σ_model weight(model) P(child | parents, model)."""

import math
from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.bases import MAX_REGRESSION_STATES
from bnsl_cli.distributions.design.family import (
    FAMILY_CHILD_INDEX,
    FAMILY_PARENT_COUNT_INDEX,
    FAMILY_PARENTS_INDEX,
    FORM_COUNT,
    FamilyDesign,
    rank_parents,
)
from bnsl_cli.distributions.design.least_squares import MIDDLE_SCALE_INDEX, SCALE_COUNT
from bnsl_cli.distributions.logistic.score import (
    LOGISTIC_MODEL_COUNT,
    LogisticWorkspace,
    score_logistic,
    screen_logistic_form,
)
from bnsl_cli.distributions.regression.score import REGRESSION_MODEL_COUNT, RegressionWorkspace, score_regression
from bnsl_cli.distributions.table.score import (
    TABLE_MODEL_COUNT,
    TableWorkspace,
    exponentiate_shifted_values,
    score_table,
)
from bnsl_cli.jit import implements, inline_kernel, int64
from bnsl_cli.scores.interface import get_superset_upper_bound, prepare_family, score_prepared_family, set_approximate
from bnsl_cli.stats.counts import prepare_counter

# The model indices of each distribution. No child has both logistic and regression models, so those overlap.
TABLE_MODELS = slice(0, TABLE_MODEL_COUNT)
LOGISTIC_MODELS = slice(TABLE_MODEL_COUNT, TABLE_MODEL_COUNT + LOGISTIC_MODEL_COUNT)
REGRESSION_MODELS = slice(TABLE_MODEL_COUNT, TABLE_MODEL_COUNT + REGRESSION_MODEL_COUNT)
MODEL_COUNT = max(LOGISTIC_MODELS.stop, REGRESSION_MODELS.stop)
FIRST_LOGISTIC_MODEL = LOGISTIC_MODELS.start
FIRST_REGRESSION_MODEL = REGRESSION_MODELS.start
MIN_ROWS_PER_CONFIGURATION = 10
"""A table over the levels of continuous parents needs this many rows for each parent configuration."""
EARLY_STOPPING_MARGIN = 3.0
"""A logistic fit stops early if it will score this many nats below another model."""


class MixtureScoreState(NamedTuple):
    """The state of the mixture score's kernels: the shared design, and a workspace for each distribution."""

    design: FamilyDesign
    table: TableWorkspace
    logistic: LogisticWorkspace
    regression: RegressionWorkspace
    log_weights: np.ndarray
    """float[child, model]"""
    root_scores: np.ndarray
    """Each variable's score without parents. A regressed variable's scores are relative to that, so it has 0."""
    model_scores: np.ndarray
    """float[model]. After `score_prepared_family`, it is proportional to the models' posterior probabilities."""


@implements(prepare_family, MixtureScoreState)
def _prepare_family(engine: MixtureScoreState, child: int, parents: np.ndarray, parent_count: int) -> None:
    family = engine.design.family
    family[FAMILY_CHILD_INDEX] = child
    family[FAMILY_PARENT_COUNT_INDEX] = parent_count
    for index in range(parent_count):
        family[FAMILY_PARENTS_INDEX + index] = parents[index]
    prepare_counter(engine.design.counter, child, parents, parent_count)


@implements(get_superset_upper_bound, MixtureScoreState)
def _get_upper_bound(engine: MixtureScoreState) -> float:
    return np.inf if engine.design.is_regressed[engine.design.family[FAMILY_CHILD_INDEX]] else 0.0


@implements(set_approximate, MixtureScoreState)
def _set_approximate(engine: MixtureScoreState, is_approximate: int) -> None:
    engine.logistic.is_approximate[0] = is_approximate


@implements(score_prepared_family, MixtureScoreState)
def _sum_over_models(engine: MixtureScoreState, extra_parent: int) -> float:
    design = engine.design
    model_scores = engine.model_scores
    child = int64(design.family[FAMILY_CHILD_INDEX])
    parent_count = rank_parents(design, extra_parent)
    if not parent_count:
        return engine.root_scores[child]
    for model in range(MODEL_COUNT):
        model_scores[model] = -np.inf
    if design.is_regressed[child]:
        score_regression(engine.regression, design, child, parent_count, model_scores[FIRST_REGRESSION_MODEL:])
    else:
        _score_categorical_models(engine, child, parent_count, extra_parent)
    for model in range(MODEL_COUNT):
        model_scores[model] += engine.log_weights[child, model]
    max_score = exponentiate_shifted_values(model_scores, MODEL_COUNT)
    if max_score == -np.inf:
        # No model allows this many parents. The score stays finite, so that a search can rank such graphs.
        return engine.root_scores[child] - parent_count * design.counter.codes.shape[1]
    likelihood = 0.0
    for model in range(MODEL_COUNT):
        likelihood += model_scores[model]
    return max_score + math.log(likelihood)


@inline_kernel
def _score_categorical_models(engine: MixtureScoreState, child: int, parent_count: int, extra_parent: int) -> None:
    """Write the scores of the table and logistic models that apply to the family to `engine.model_scores`."""
    design = engine.design
    counter = design.counter
    model_scores = engine.model_scores
    log_weights = engine.log_weights[child]
    has_continuous_parent = False
    configuration_count = 1.0
    for index in range(parent_count):
        has_continuous_parent |= design.is_continuous[design.ranked_parents[index]]
        configuration_count *= counter.state_counts[design.ranked_parents[index]]
    allows_logistic = counter.state_counts[child] <= MAX_REGRESSION_STATES
    has_enough_rows = configuration_count * MIN_ROWS_PER_CONFIGURATION <= counter.codes.shape[1]
    if has_enough_rows or not has_continuous_parent or not allows_logistic:
        score_table(engine.table, counter, extra_parent, model_scores)
    if not allows_logistic:
        return
    root_score = engine.root_scores[child]
    # Least squares overrates the general form where an ordinal child saturates, so it may rule out only that form.
    best_screened_score = -np.inf
    for form in range(FORM_COUNT):
        first_model = FIRST_LOGISTIC_MODEL + form * SCALE_COUNT
        screened_score = screen_logistic_form(design, child, parent_count, form, has_continuous_parent)
        screened_score += log_weights[first_model + MIDDLE_SCALE_INDEX]
        if screened_score > best_screened_score:
            best_screened_score = screened_score
            min_gain = -np.inf
            for model in range(first_model):
                min_gain = max(min_gain, model_scores[model] + log_weights[model] - root_score - EARLY_STOPPING_MARGIN)
            logistic_scores = model_scores[FIRST_LOGISTIC_MODEL:]
            score_logistic(engine.logistic, design, child, form, root_score, min_gain, logistic_scores)
