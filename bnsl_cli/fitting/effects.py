"""The effect of each parent on its child, averaged over the values that the other parents have in the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from bnsl_cli.data.dataset import MISSING
from bnsl_cli.data.disclosure import MIN_GROUP_SIZE
from bnsl_cli.distributions.base import CategoricalDistribution, ConditionalDistribution
from bnsl_cli.distributions.configurations import count_distinct_rows
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.notices import track_items

COMPARED_QUANTILES = (0.1, 0.9)
"""The low and high values of a continuous parent."""
INTERVAL_QUANTILES = (0.05, 0.95)
AVERAGED_ROW_COUNT = 400
MIN_DRAWS_PER_FAMILY = 40
MAX_DRAWS_PER_FAMILY = 120
MAX_TOTAL_DRAWS = 4000
"""The posterior draws behind all intervals together, so a very large network gets fewer for each family."""
ROUNDING_FRACTION = 0.01
"""A quantile that identifies a row is rounded by at most this fraction of the distance between the two quantiles."""
SELECTION_Z = 3.0
"""About the z-statistic at which a search accepts an arc."""
CERTAIN_CONFIDENCE = 0.999
MIN_STATE_FREQUENCY = 0.05
"""A rarer state of a parent is not compared, unless fewer than two others remain."""


@dataclass(frozen=True)
class ArcEffect:
    """The change in a child's mean, or in the probability of one state, between two values of a parent."""

    low_label: str
    high_label: str
    """The parent's two values."""
    child_state: str | None
    """The state whose probability is compared, or None for the mean of a continuous child."""
    mean_at_low: float
    mean_at_high: float
    interval: tuple[float, float]
    """The 90% credible interval of `difference`."""
    min_row_count: int
    """The number of rows at the rarer of the parent's two values, or on its side if the parent is continuous."""

    @property
    def difference(self) -> float:
        return self.mean_at_high - self.mean_at_low


def estimate_effects(models: FittedModels) -> dict[tuple[str, str], ArcEffect]:
    """Return the effect of each arc of the learned DAG, by the names of its parent and child."""
    names = models.data.names
    children = np.flatnonzero(models.arcs.any(axis=0)).tolist()
    draw_count = int(np.clip(MAX_TOTAL_DRAWS // max(len(children), 1), MIN_DRAWS_PER_FAMILY, MAX_DRAWS_PER_FAMILY))
    return {
        (names[parent], names[child]): effect
        for child in track_items("Estimating the effects", children)
        for parent, effect in _estimate_family_effects(models, child, draw_count)
    }


class _EvaluationGrid(NamedTuple):
    """Rows of a family's parents, repeated for each setting, so that a distribution is evaluated only once.

    A setting fixes one parent at one of its compared values.
    """

    parent_columns: list[np.ndarray]
    row_weights: np.ndarray
    """The weights of the rows of one setting."""
    setting_count: int


def _estimate_family_effects(models: FittedModels, child: int, draw_count: int) -> Iterator[tuple[int, ArcEffect]]:
    """Yield each parent of `child` with its effect. The intervals come from `draw_count` posterior draws."""
    data = models.data
    distributions, (all_parents, *_) = zip(*models.fit_dense_families(child), strict=True)
    parents = models.continuous_networks[0].parents[child]
    values_by_parent = [_choose_compared_values(models, parent) for parent in parents]
    grids = _build_grids(models, child, all_parents, values_by_parent)
    means = np.mean(list(map(_compute_means, distributions, grids)), axis=0)
    rng = np.random.default_rng(models.seed)
    sampled_means = np.array(
        [
            _compute_means(draw, grid)
            for distribution, grid in zip(distributions, grids, strict=True)
            for draw in distribution.sample_parameters(rng, draw_count // len(grids))
        ]
    )

    first_settings = np.cumsum([0, *map(len, values_by_parent[:-1])])
    for parent, values, first_setting in zip(parents, values_by_parent, first_settings, strict=True):
        parent_means = means[first_setting : first_setting + len(values)]
        output, endpoints = _choose_contrast(parent_means)
        mean_at_low, mean_at_high = parent_means[endpoints, output].tolist()
        difference = mean_at_high - mean_at_low
        sampled_differences = np.diff(sampled_means[:, first_setting + endpoints, output])
        lower, upper = np.quantile(sampled_differences, INTERVAL_QUANTILES, method="weibull").tolist()
        if _is_marginal_arc(models, parent, child):
            lower, upper = _correct_for_selection(difference, lower, upper)
        low_value, high_value = values[endpoints].tolist()
        effect = ArcEffect(
            low_label=_format_value(models, parent, low_value),
            high_label=_format_value(models, parent, high_value),
            child_state=None if data.names[child] in data.continuous_values else data.states[child][output],
            mean_at_low=mean_at_low,
            mean_at_high=mean_at_high,
            interval=(min(lower, difference), max(upper, difference)),
            min_row_count=_count_supporting_rows(models, parent, values[endpoints]),
        )
        yield parent, effect


def _is_marginal_arc(models: FittedModels, parent: int, child: int) -> bool:
    """Return whether other data might have left the arc out of the graph."""
    probabilities = models.arc_probabilities
    is_certain = (
        probabilities is not None and probabilities[[parent, child], [child, parent]].sum() > CERTAIN_CONFIDENCE
    )
    return not (is_certain or models.constraints.required[parent, child])


def _correct_for_selection(difference: float, lower: float, upper: float) -> tuple[float, float]:
    """Extend the interval towards 0, because a weak arc is reported only if chance has enlarged its effect.

    The bound is conditional on a z-statistic above SELECTION_Z (Zhong and Prentice 2008).
    """
    error = (upper - lower) / (2 * ndtri(INTERVAL_QUANTILES[1]))
    if not abs(difference) < 3 * SELECTION_Z * error:
        return lower, upper
    z_statistic = abs(difference) / error
    candidates = np.linspace(0, z_statistic, 200)
    log_tails = log_ndtr(candidates - z_statistic) - log_ndtr(candidates - SELECTION_Z)
    bound = float(np.sign(difference) * error * candidates[np.argmax(log_tails >= np.log(INTERVAL_QUANTILES[0]))])
    return min(lower, bound), max(upper, bound)


def _choose_compared_values(models: FittedModels, parent: int) -> np.ndarray:
    """Return a low and a high value of `parent`, or all of its common states if they are unordered."""
    data = models.data
    name = data.names[parent]
    if column := models.observed_columns.get(name):
        low, high = column.find_quantiles(np.array(COMPARED_QUANTILES)).tolist()
        if low == high:
            return np.array(column.published_range)
        return np.array(
            [column.find_round_number_near(value, ROUNDING_FRACTION * (high - low)) for value in (low, high)]
        )
    codes = data.codes[parent]
    counts = np.bincount(codes[codes != MISSING], minlength=2)
    second_largest_count = np.sort(counts)[-2]
    min_count = min(max(MIN_STATE_FREQUENCY * counts.sum(), MIN_GROUP_SIZE), second_largest_count)
    common_states = np.flatnonzero(counts >= min_count).astype(np.uint8)
    common_states = np.minimum(common_states, len(data.states[parent]) - 1)  # a constant is compared with itself
    return common_states if name in data.unordered else common_states[[0, -1]]


def _build_grids(
    models: FittedModels, child: int, parents: tuple[int, ...], values_by_parent: list[np.ndarray]
) -> list[_EvaluationGrid]:
    """Return a grid for each imputed dataset. `values_by_parent` omits the weak parents, which come last."""
    is_continuous = models.data.names[child] in models.data.continuous_values
    row_count = AVERAGED_ROW_COUNT if is_continuous else min(AVERAGED_ROW_COUNT, models.data.row_count)
    # A systematic sample in the order of the child has less variance than a random one.
    sorted_rows = models.scores[0].data.columns[child].argsort(kind="stable")
    row_indices = sorted_rows[(2 * np.arange(row_count) + 1) * len(sorted_rows) // (2 * row_count)]
    settings = [(position, value) for position, values in enumerate(values_by_parent) for value in values]
    grids = []
    for data in (score.data for score in models.scores):
        columns = [data.columns[parent][row_indices] for parent in parents]
        weights: np.ndarray = np.ones(row_count)
        if not is_continuous:
            distinct_rows, weights = count_distinct_rows(columns)
            columns = [column[distinct_rows] for column in columns]
        repeated_columns = [
            np.concatenate([np.full_like(column, value) if fixed == position else column for fixed, value in settings])
            for position, column in enumerate(columns)
        ]
        grids.append(_EvaluationGrid(repeated_columns, weights / weights.sum(), len(settings)))
    return grids


def _compute_means(distribution: ConditionalDistribution, grid: _EvaluationGrid) -> np.ndarray:
    """Return float[setting, output]: the mean probability of each state, or the mean of a continuous child."""
    row_count = len(grid.row_weights)
    if isinstance(distribution, CategoricalDistribution):
        probabilities = distribution.compute_probabilities(grid.parent_columns, grid.setting_count * row_count)
        return grid.row_weights @ probabilities.reshape(grid.setting_count, row_count, -1)
    noise = np.tile(_stratify_normal_noise(row_count), grid.setting_count)
    values = distribution.transform_noise(noise, grid.parent_columns)
    return values.reshape(grid.setting_count, row_count).mean(axis=1, keepdims=True)


@cache
def _stratify_normal_noise(row_count: int) -> np.ndarray:
    """Return evenly spaced normal quantiles in a fixed random order, as common random numbers for all settings."""
    return ndtri(np.random.default_rng(0).permutation((np.arange(row_count) + 0.5) / row_count))


def _choose_contrast(means: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the output and the indices of the two values to report, from means[parent's value, output].

    A binary child reports its second state. Otherwise the choice is the one with the largest difference.
    """
    value_count, output_count = means.shape
    output = output_count - 1 if output_count <= 2 else int(np.ptp(means, axis=0).argmax())
    endpoints = [0, 1] if value_count <= 2 else [means[:, output].argmin(), means[:, output].argmax()]
    return output, np.array(endpoints)


def _format_value(models: FittedModels, variable: int, value: float) -> str:
    """Return the name of a state, or a short form of a number unless that would identify a row."""
    column = models.observed_columns.get(models.data.names[variable])
    if column is None:
        return models.data.states[variable][int(value)]
    label = f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return f"{value:.15g}" if column.is_identifying(float(label)) else label


def _count_supporting_rows(models: FittedModels, parent: int, compared_values: np.ndarray) -> int:
    """Return the minimum number of rows that support a compared value: `ArcEffect.min_row_count`."""
    data = models.data
    column = data.columns[parent]
    if data.names[parent] in data.continuous_values:
        midpoint = compared_values.mean()
        return int(min((column <= midpoint).sum(), (column >= midpoint).sum()))
    return min(int((column == state).sum()) for state in compared_values)
