"""Predicting a target for each row of evidence."""

import numpy as np

from bnsl_cli.distributions.configurations import encode_row_bytes
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Hint, Message
from bnsl_cli.inference.engine.marginal import PosteriorMarginal
from bnsl_cli.inference.engine.posterior import compute_marginals
from bnsl_cli.inference.engine.pruning import Query
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.inference.query import INTERVAL_LEVELS
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.notices import track_items

MIN_SAMPLES_PER_ROW = 2000
MAX_SAMPLES_PER_ROW = 64_000
SAMPLES_PER_TABLE = 2_000_000
"""The sample budget, over all members. It is divided among the distinct rows, within the two limits above."""
ROWS_PER_BATCH = 5000
MAX_MEMBER_ROWS = 3200
MIN_SAMPLED_MEMBERS = 8
"""Where rows must be sampled, the members times the rows are limited, but this many members remain."""


def predict_values(
    ensemble: Ensemble, values: np.ndarray, target: int, seed: int, sample_budget: int = SAMPLES_PER_TABLE
) -> np.ndarray:
    """Return the posterior of `target` for each evidence row of `values[variable, row]`.

    The result is float[row, state], or float[row, (mean, low, high)] for a continuous target. It is NaN in the rows
    whose evidence is impossible.
    """
    distinct_rows, inverse_indices = find_distinct_rows(values, target)
    values = values[:, distinct_rows]
    rng = np.random.default_rng(seed)
    sample_count = int(np.clip(sample_budget // len(distinct_rows), MIN_SAMPLES_PER_ROW, MAX_SAMPLES_PER_ROW))
    batch_size = ROWS_PER_BATCH if ensemble.variables[target].is_continuous else 10 * ROWS_PER_BATCH
    is_unknown = np.isnan(values).any(axis=1) | (np.arange(len(values)) == target)
    is_sampled = is_unknown[ensemble.members[0].continuous_variables].any()
    stride = choose_member_stride(ensemble, len(distinct_rows)) if is_sampled else 1
    predictions = []
    for start in track_items("Predicting", range(0, values.shape[1], batch_size)):
        query = Query(target, values[:, start : start + batch_size])
        marginals = compute_marginals(ensemble.members, query, sample_count, rng, stride=stride)
        mixture = PosteriorMarginal.from_mixture(marginals)
        if mixture.values is None:
            predictions.append(mixture.weights)
        else:
            predictions.append(np.hstack((mixture.expectations, mixture.compute_quantiles(INTERVAL_LEVELS))))
    return np.vstack(predictions)[inverse_indices]


def choose_member_stride(ensemble: Ensemble, row_count: int) -> int:
    """Return the step between the members that answer `row_count` rows by sampling."""
    return max(len(ensemble.members) // max(MAX_MEMBER_ROWS // row_count, MIN_SAMPLED_MEMBERS), 1)


def find_distinct_rows(values: np.ndarray, target: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the distinct evidence rows, ignoring `target`, and each row's index among them.

    Duplicate rows thus get identical predictions, which are computed once.
    """
    is_ignored = np.isnan(values) | (np.arange(len(values)) == target)[:, None]
    # Rows are compared as bytes, so NaN is replaced, and adding 0.0 converts -0.0 to 0.0.
    row_keys = encode_row_bytes(np.where(is_ignored, np.inf, values + 0.0))
    _, distinct_rows, inverse_indices = np.unique(row_keys, return_index=True, return_inverse=True)
    return distinct_rows, inverse_indices


def predict_target(ensemble: Ensemble, table: EvidenceTable, target: int, seed: int) -> dict[str, np.ndarray]:
    """Return the output columns by name. For a categorical target, 'prediction' holds codes, or NaN."""
    variable = ensemble.variables[target]
    predictions = predict_values(ensemble, table.values, target, seed)
    is_impossible = np.isnan(predictions[:, 0])
    note_impossible_rows(table, is_impossible)
    if variable.is_continuous:
        return dict(zip(("prediction", "low", "high"), predictions.T, strict=True))
    probabilities = {f"p_{state}": column for state, column in zip(variable.states, predictions.T, strict=True)}
    return {"prediction": np.where(is_impossible, np.nan, predictions.argmax(axis=1))} | probabilities


def predict_latent_scores(ensemble: Ensemble, table: EvidenceTable, seed: int) -> dict[str, np.ndarray]:
    """Return the output columns by name: each row's posterior mean of each latent variable, and its 90% interval."""
    if not ensemble.latent_variables:
        raise BnslError(
            Message(
                "The model has no latent variables to score. To add some, learn it with ", Hint("latent", value=1), "."
            )
        )
    columns: dict[str, np.ndarray] = {}
    for latent in ensemble.latent_variables:
        name = ensemble.names[latent]
        predictions = predict_values(ensemble, table.values, latent, seed)
        columns |= dict(zip((name, f"{name}_low", f"{name}_high"), predictions.T, strict=True))
    return columns


def note_impossible_rows(table: EvidenceTable, is_impossible: np.ndarray) -> None:
    if is_impossible.any():
        table.notes.append(f"{is_impossible.sum():,} row(s) are impossible in this network, and get no answer.")
