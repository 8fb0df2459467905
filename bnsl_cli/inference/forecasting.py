"""Forecasts of a dynamic model, by simulating each series forward from its last rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bnsl_cli.data.lags import format_lagged_name, split_lagged_name
from bnsl_cli.distributions.probability import sample_stratified_normal
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Hint, Message
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.inference.query import INTERVAL_LEVELS
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from bnsl_cli.reading.columns.decision import quote_texts

MAX_STEP_COUNT = 1000
PARAMETER_DRAW_COUNT = 64
MAX_PATH_COUNT = 4000
MIN_PATH_COUNT = 640
PATH_BUDGET = 200_000
"""The simulated paths of all series together, within the two limits above for each."""
FORECAST_COLUMNS = ("step", "variable", "prediction", "low", "high", "probability")


def forecast_series(
    ensemble: Ensemble, history: EvidenceTable, step_count: int, target: int | None, seed: int
) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows of the forecasts for each series, step and variable, or only for `target`."""
    timeline = ensemble.timeline
    if timeline is None:
        raise BnslError(Message("The model has no lags to forecast with. Learn it with ", Hint("table", "time"), "."))
    if not isinstance(step_count, int | np.integer) or not 1 <= step_count <= MAX_STEP_COUNT:
        raise BnslError(f"'steps' must be a whole number from 1 to {MAX_STEP_COUNT:,}, not {step_count!r}.")
    positions = history.positions
    if positions is None:
        raise BnslError(
            f"A forecast needs the time of each row, but the table lacks {quote_texts(timeline.time_columns)}."
        )
    variables = [index for index, name in enumerate(ensemble.names) if format_lagged_name(name, 1) in ensemble.names]
    if target is not None and target not in variables:
        raise BnslError(f"'{ensemble.names[target]}' does not change over time, so it has no forecast.")
    rows = np.flatnonzero(~np.isnan(history.values[variables]).all(axis=0) & ~np.isnan(positions.times))
    if not len(rows):
        raise BnslError("No row of the table has both a time and a value, so there is nothing to forecast from.")
    rows = rows[np.lexsort((positions.steps[rows], positions.groups[rows]))]
    last_rows = rows[np.diff(positions.groups[rows], append=-1) != 0]

    draw_count = -(-PARAMETER_DRAW_COUNT // len(ensemble.members))
    path_count = int(np.clip(PATH_BUDGET / len(last_rows), MIN_PATH_COUNT, MAX_PATH_COUNT)) // PARAMETER_DRAW_COUNT
    rng = np.random.default_rng(seed)
    start = history.values[:, last_rows].repeat(path_count, axis=1)
    start_steps = positions.steps[last_rows].repeat(path_count)
    simulations = [
        _simulate_steps(ensemble, network, start, start_steps, rng)
        for member in ensemble.members
        for network in _draw_networks(member, draw_count, rng)
    ]
    output: list[list[list[Any]]] = [[] for _ in last_rows]
    for step, states in zip(range(1, step_count + 1), zip(*simulations, strict=True), strict=False):
        for variable in variables if target is None else [target]:
            samples = np.hstack([columns[variable].reshape(len(last_rows), -1) for columns in states])
            for series_rows, row, summary in zip(
                output, last_rows, _summarise_samples(ensemble, variable, samples), strict=True
            ):
                labels = [column.values[column.codes[row]] for column in positions.group_columns]
                time = timeline.scale.format_later_time(positions.times[row], step)
                series_rows.append([*labels, time, step, ensemble.names[variable], *summary])
    names = [*(column.name for column in positions.group_columns), " ".join(timeline.time_columns)]
    header = [f"{name} (input)" if name in FORECAST_COLUMNS else name for name in names] + list(FORECAST_COLUMNS)
    return header, [row for series_rows in output for row in series_rows]


def _draw_networks(member: Network, count: int, rng: np.random.Generator) -> Iterator[Network]:
    for distributions in zip(
        *(distribution.sample_parameters(rng, count) for distribution in member.distributions), strict=True
    ):
        yield Network(member.names, member.states, member.parents, distributions)


def _simulate_steps(
    ensemble: Ensemble, network: Network, start: np.ndarray, start_steps: np.ndarray, rng: np.random.Generator
) -> Iterator[dict[int, np.ndarray]]:
    """Yield the column of each variable at each step after start[variable, path], whose missing values are drawn."""
    assert ensemble.timeline is not None
    indices = {name: index for index, name in enumerate(ensemble.names)}
    sources = {
        indices[name]: indices[format_lagged_name(column, lag - 1)]
        for name in indices
        for column, lag in [split_lagged_name(name)]
        if lag
    }
    values = start
    for step in range(MAX_STEP_COUNT + 1):
        columns: dict[int, np.ndarray] = {}
        noise = sample_stratified_normal(values.shape[1], len(values), rng)
        for child in network.topological_order:
            column = values[child]
            if np.isnan(column).any():
                parents = [columns[parent] for parent in network.parents[child]]
                column = np.where(
                    np.isnan(column), network.distributions[child].transform_noise(noise[:, child], parents), column
                )
            columns[child] = column if ensemble.variables[child].is_continuous else column.astype(np.uint8)
        if step:
            yield columns
        previous = np.array([columns[variable] for variable in range(len(values))], float)
        values = previous.copy()
        values[list(sources.values())] = np.nan
        values[list(sources)] = previous[list(sources.values())]
        for name, column in ensemble.timeline.compute_calendar(start_steps + step + 1).items():
            values[indices[name]] = column


def _summarise_samples(ensemble: Ensemble, variable: int, samples: np.ndarray) -> list[list[Any]]:
    """Return (prediction, low, high, probability) for each series of samples[series, path]."""
    schema = ensemble.variables[variable]
    if schema.is_continuous:
        summaries = np.column_stack((samples.mean(axis=1), *np.quantile(samples, INTERVAL_LEVELS, axis=1)))
        return [[*(float(f"{value:.8g}") for value in summary), None] for summary in summaries]
    frequencies = [np.bincount(series) / len(series) for series in samples]
    return [[schema.states[row.argmax()], None, None, round(float(row.max()), 4)] for row in frequencies]
