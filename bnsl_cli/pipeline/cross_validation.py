"""Cross-validation of the predictions for a target variable."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bnsl_cli.data.dataset import MISSING
from bnsl_cli.data.lags import format_lagged_name
from bnsl_cli.errors import BnslError
from bnsl_cli.inference.evidence import encode_evidence
from bnsl_cli.inference.prediction import predict_values
from bnsl_cli.inference.query import INTERVAL_LEVELS
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.notices import track_items
from bnsl_cli.pipeline.columns import find_variable
from bnsl_cli.pipeline.folds import FOLD_COUNT, iterate_folds
from bnsl_cli.reading.tables.subsets import build_subset_table, select_observations
from bnsl_cli.reading.tables.table import EncodedTable

MIN_LABELLED_ROWS = 10
MAX_CALIBRATION_BINS = 10
ROWS_PER_CALIBRATION_BIN = 40
MIN_PROBABILITY = 1e-6
"""Probabilities are clipped to this in the log loss, which keeps it finite."""


@dataclass(frozen=True)
class CalibrationBin:
    """A bin of the calibration curve: the mean predicted probability, the observed frequency and the row count."""

    predicted: float
    observed: float
    rows: int


@dataclass(frozen=True)
class CrossValidationResult:
    """The cross-validated metrics of the predictions for `target`. The field names are keys of summary.json."""

    target: str
    rows: int
    folds: int
    measures: dict[str, float]
    baseline: dict[str, float]
    """The same metrics for the target's marginal distribution, which uses no other column.

    For a persistent time series, they are those of its previous value.
    """
    calibrated: str = ""
    """The event whose probability `calibration` evaluates."""
    calibration: tuple[CalibrationBin, ...] = ()


def validate_target(table: EncodedTable, target: str) -> int:
    """Return the index of `target` in `table.data`, or raise BnslError if it cannot be cross-validated."""
    target_index = find_variable(table, target, "target")
    labels = table.data.columns[target_index][table.data.codes[target_index] != MISSING]
    if len(labels) < MIN_LABELLED_ROWS or not np.ptp(labels):
        raise BnslError(
            f"The target '{target}' needs two different values and {MIN_LABELLED_ROWS} non-missing rows, "
            f"but has {len(np.unique(labels)):,} distinct value(s) in {len(labels):,} row(s)."
        )
    return target_index


def cross_validate(
    table: EncodedTable, target: str, learn_ensemble: Callable[[EncodedTable], Ensemble], seed: int
) -> CrossValidationResult:
    """Return the metrics of the out-of-fold predictions for `target`.

    Each fold infers its schema, discretises and calls `learn_ensemble` on its training rows only.
    """
    data = table.data
    target_index = validate_target(table, target)
    name = data.names[target_index]
    states = data.states[target_index]
    is_continuous = name in data.continuous_values

    folds = list(iterate_folds(data, target_index, seed))
    if not all(len(training_rows) for training_rows, _ in folds):
        raise BnslError(f"The target '{name}' cannot be validated, because all of its rows are in one group or step.")
    rows = np.concatenate([test_rows for _, test_rows in folds])
    parts = []
    for training_rows, test_rows in track_items("Cross-validating", folds):
        ensemble = learn_ensemble(build_subset_table(table, training_rows, name))
        fold_target_index = ensemble.get_variable_index(name)
        fold_predictions = predict_values(
            ensemble, _encode_rows(ensemble, table, test_rows, fold_target_index), fold_target_index, seed
        )
        # A fold may lack some states, so its states are mapped to those of the full table.
        fold_schema = ensemble.variables[fold_target_index]
        full_schema = replace(fold_schema, states=states, value_type="text", bin_values=())
        columns = np.arange(3) if is_continuous else full_schema.encode_texts(fold_schema.states).astype(int)
        parts.append(np.zeros((len(test_rows), 3 if is_continuous else len(states))))
        parts[-1][:, columns] = fold_predictions

    labels = data.columns[target_index][rows]
    if not is_continuous:
        return replace(_evaluate_classification(name, states, labels, np.vstack(parts)), folds=len(folds))
    previous_name = format_lagged_name(name, 1)
    guesses = np.full(len(rows), labels.mean())
    if table.timeline and previous_name in data.persistent:
        guesses = np.nan_to_num(data.continuous_values[previous_name][rows], nan=labels.mean())
    baseline = guesses[:, None] + [0, *np.quantile(labels - guesses, INTERVAL_LEVELS)]
    metrics, baseline_metrics = (_compute_regression_metrics(labels, values) for values in (np.vstack(parts), baseline))
    return CrossValidationResult(name, len(rows), len(folds), metrics, baseline_metrics)


def _encode_rows(ensemble: Ensemble, table: EncodedTable, rows: np.ndarray, target: int) -> np.ndarray:
    """Return the `rows` of `table` as evidence for a fold's `ensemble`."""
    if table.timeline is None:
        return encode_evidence(ensemble, select_observations(table, rows), target, table.settings).values
    data = table.data.take_rows(rows).reorder_columns(ensemble.names)
    return np.where(data.codes == MISSING, np.nan, data.columns)


def _evaluate_classification(
    target: str, states: tuple[str, ...], labels: np.ndarray, probabilities: np.ndarray
) -> CrossValidationResult:
    """Evaluate `probabilities[row, state]` and the marginal baseline against the state codes `labels`."""
    row_count, state_count = probabilities.shape
    if state_count == 2:
        event = f"{target} = {states[1]}"
        event_states = np.ones(row_count, int)
    else:
        event = f"the likeliest state of {target}"
        event_states = probabilities.argmax(axis=1)
    bins = _compute_calibration_bins(probabilities[np.arange(row_count), event_states], labels == event_states)
    total_error = sum(
        abs(calibration_bin.predicted - calibration_bin.observed) * calibration_bin.rows for calibration_bin in bins
    )
    metrics = _compute_classification_metrics(labels, probabilities) | {"calibration_error": total_error / row_count}
    frequencies = np.bincount(labels, minlength=state_count) / row_count
    baseline_metrics = _compute_classification_metrics(labels, np.tile(frequencies, (row_count, 1)))
    return CrossValidationResult(target, row_count, FOLD_COUNT, metrics, baseline_metrics, event, bins)


def _compute_classification_metrics(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Return the accuracy, the macro-averaged one-versus-rest AUC and the log loss of `probabilities[row, state]`."""
    state_aucs = [_compute_auc(labels == state, probabilities[:, state]) for state in np.unique(labels)]
    label_probabilities = probabilities[np.arange(len(labels)), labels]
    return {
        "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        "auc": float(np.mean(state_aucs)),
        "log_loss": float(-np.log(np.maximum(label_probabilities, MIN_PROBABILITY)).mean()),
    }


def _compute_auc(is_positive: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the fraction of (positive, negative) row pairs that `probabilities` ranks correctly. A tie counts half."""
    positives = probabilities[is_positive]
    negatives = np.sort(probabilities[~is_positive])
    mean_rank = (negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")).mean() / 2
    return mean_rank / len(negatives) if len(negatives) else np.nan


def _compute_regression_metrics(labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Return the RMSE, R² and interval coverage of `predictions[row, (mean, low, high)]`."""
    means, lower_bounds, upper_bounds = predictions.T
    mean_squared_error = float(((labels - means) ** 2).mean())
    return {
        "rmse": mean_squared_error**0.5,
        "r2": round(1 - mean_squared_error / float(labels.var()), 12) + 0.0,
        "coverage": float(((lower_bounds <= labels) & (labels <= upper_bounds)).mean()),
    }


def _compute_calibration_bins(probabilities: np.ndarray, is_positive: np.ndarray) -> tuple[CalibrationBin, ...]:
    """Return equal-frequency bins of `probabilities`, each with its observed frequency of `is_positive`."""
    bin_count = np.clip(len(probabilities) // ROWS_PER_CALIBRATION_BIN, 2, MAX_CALIBRATION_BINS)
    return tuple(
        CalibrationBin(float(probabilities[rows].mean()), float(is_positive[rows].mean()), len(rows))
        for rows in np.array_split(probabilities.argsort(kind="stable"), bin_count)
    )
