"""Filling every missing value in rows of evidence."""

from dataclasses import replace

import numpy as np

from bnsl_cli.inference.engine.sampling import sample_posterior
from bnsl_cli.inference.engine.tempering import draw_systematic_ancestors
from bnsl_cli.inference.engine.virtual import select_all_variables
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.inference.prediction import (
    MIN_SAMPLED_MEMBERS,
    SAMPLES_PER_TABLE,
    find_distinct_rows,
    note_impossible_rows,
    predict_values,
)
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import track_items

MIN_SAMPLES_PER_ROW = 1500
MAX_SAMPLES_PER_ROW = 16_000
JOINT_SAMPLES_PER_TABLE = 1_000_000
"""The budget for joint samples, over all members. It is divided among the rows, within the two limits above."""
POOLED_SAMPLE_COUNT = 1024
"""The weighted samples of a row are resampled to this many."""
MIN_MATCHING_SAMPLES = 64
"""A filled state is a condition for the later values only if this many pooled samples remain."""
UNKNOWN_VALUES_PER_BATCH = 5000


def impute_missing(ensemble: Ensemble, table: EvidenceTable, seed: int) -> dict[int, dict[int, float]]:
    """Return imputed[column][row] for each missing value: the code of the most probable state, or the mean.

    Each value is conditioned on the states imputed before it, so that a row is jointly possible. Categorical variables
    come first, since a mean between two modes would be poor evidence for them.
    """
    is_blank = np.zeros(table.values.shape, bool)
    for column in table.columns.values():
        is_blank[column.variable_index] = np.isnan(column.encoded)[column.raw.codes]
    network = ensemble.members[0]
    targets = [variable for variable in network.topological_order if is_blank[variable].any()]
    targets.sort(key=lambda variable: ensemble.variables[variable].is_continuous)
    # A network file or a categorical model mostly allows exact inference, which needs one query for each variable.
    fill_rows = _fill_from_joint_samples if ensemble.is_learned and network.continuous_variables else _fill_in_turn
    values = fill_rows(ensemble, table.values, is_blank, targets, seed)
    is_impossible = (np.isnan(values) & is_blank).any(axis=0)
    note_impossible_rows(table, is_impossible)
    return {
        index: {
            row: float(values[column.variable_index, row])
            for row in np.flatnonzero(is_blank[column.variable_index] & ~is_impossible).tolist()
        }
        for index, column in table.columns.items()
        if column.variable_index in targets
    }


def _fill_in_turn(
    ensemble: Ensemble, values: np.ndarray, is_blank: np.ndarray, targets: list[int], seed: int
) -> np.ndarray:
    """Return values[variable, row] with each of `targets` predicted in turn. An impossible row keeps NaN."""
    values = values.copy()
    for target in track_items("Filling the blanks", targets):
        rows = np.flatnonzero(is_blank[target])
        sample_budget = SAMPLES_PER_TABLE * len(rows) // int(is_blank.sum())
        predictions = predict_values(ensemble, values[:, rows], target, seed, sample_budget)
        estimates = predictions[:, 0] if ensemble.variables[target].is_continuous else predictions.argmax(axis=1)
        values[target, rows] = np.where(np.isnan(predictions[:, 0]), np.nan, estimates)
    return values


def _fill_from_joint_samples(
    ensemble: Ensemble, values: np.ndarray, is_blank: np.ndarray, targets: list[int], seed: int
) -> np.ndarray:
    """Return the same as `_fill_in_turn`, from one sample of all the unknown values of each row."""
    values = values.copy()
    if not len(incomplete_rows := np.flatnonzero(is_blank.any(axis=0))):
        return values
    distinct_rows, inverse_indices = find_distinct_rows(values[:, incomplete_rows])
    filled = values[:, incomplete_rows[distinct_rows]]
    rng = np.random.default_rng(seed)
    members = ensemble.members[:: max(len(ensemble.members) // MIN_SAMPLED_MEMBERS, 1)]
    sample_count = int(np.clip(JOINT_SAMPLES_PER_TABLE // len(distinct_rows), MIN_SAMPLES_PER_ROW, MAX_SAMPLES_PER_ROW))
    batch_count = min(1 + int(np.isnan(filled).sum()) // UNKNOWN_VALUES_PER_BATCH, len(distinct_rows))
    for rows in track_items("Filling the blanks", np.array_split(np.arange(len(distinct_rows)), batch_count)):
        batch = filled[:, rows]
        is_unknown = np.isnan(batch)
        samples = np.hstack(
            [
                _sample_unknown_values(member, batch, sample_count // len(members), len(members), rng)
                for member in track_items("Sampling", members)
            ]
        )
        samples_by_variable = np.split(samples, is_unknown.sum(axis=1).cumsum())
        is_matching = np.ones((len(rows), samples.shape[1]), bool)
        for target in targets:
            target_rows = np.flatnonzero(is_unknown[target])
            state_count = None if ensemble.variables[target].is_continuous else len(ensemble.variables[target].states)
            filled[target, rows[target_rows]], is_matching[target_rows] = _estimate_values(
                samples_by_variable[target], is_matching[target_rows], state_count
            )
    values[:, incomplete_rows] = filled[:, inverse_indices]
    return values


def _sample_unknown_values(
    network: Network, values: np.ndarray, sample_count: int, member_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return float[cell, sample] for the NaN cells of values[variable, row]. It is NaN in an impossible row."""
    pruned = select_all_variables(network, values, frozenset())
    families = [[child, *parents] for child, parents in enumerate(pruned.network.parents)]
    pruned = replace(pruned, has_factor=np.array([pruned.is_unobserved[family].any(axis=0) for family in families]))
    is_unknown = np.isnan(values)
    cell_indices = is_unknown.cumsum().reshape(values.shape) - 1
    resampled = np.full((is_unknown.sum(), POOLED_SAMPLE_COUNT // member_count), np.nan)
    for samples in sample_posterior(pruned, np.arange(pruned.row_count), sample_count, rng, member_count):
        samples = samples.select_rows(np.isfinite(samples.inverse_ess))
        ancestors = draw_systematic_ancestors(samples.weights, rng, resampled.shape[1])
        for variable in np.flatnonzero(is_unknown[:, samples.rows].any(axis=1)).tolist():
            indices = np.flatnonzero(is_unknown[variable, samples.rows])
            drawn = samples.columns[variable][indices[:, None], ancestors[indices]]
            resampled[cell_indices[variable, samples.rows[indices]]] = drawn
    return resampled


def _estimate_values(
    samples: np.ndarray, is_matching: np.ndarray, state_count: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean or mode over the samples[row, sample] that `is_matching`, and the new `is_matching`."""
    is_matching = is_matching & ~np.isnan(samples)
    counts = np.where(is_matching.any(axis=1), is_matching.sum(axis=1), np.nan)
    if state_count is None:
        return samples.sum(axis=1, where=is_matching) / counts, is_matching
    modes = np.argmax([(is_matching & (samples == state)).sum(axis=1) for state in range(state_count)], axis=0)
    has_mode = is_matching & (samples == modes[:, None])
    is_enough = has_mode.sum(axis=1, keepdims=True) >= MIN_MATCHING_SAMPLES
    return np.where(np.isnan(counts), np.nan, modes), np.where(is_enough, has_mode, is_matching)
