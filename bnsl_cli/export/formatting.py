"""Text formatting of probabilities, effects and validation metrics."""

import math

from bnsl_cli.fitting.effects import ArcEffect
from bnsl_cli.pipeline.cross_validation import CrossValidationResult
from bnsl_cli.pipeline.latent import LatentVariable

METRIC_TITLES_AND_FORMATS = {
    "accuracy": ("Accuracy", ".1%"),
    "auc": ("AUC", ".3f"),
    "log_loss": ("Log-loss", ".3f"),
    "calibration_error": ("Calibration error", ".1%"),
    "rmse": ("Root mean square error", ".4g"),
    "r2": ("R squared", ".3f"),
    "coverage": ("Within the 90% range", ".1%"),
}


def format_percent(probability: float | None) -> str:
    """Return `probability` as an integer percentage, or "" for None. Only exactly 0 and 1 give 0% and 100%."""
    if probability is None:
        return ""
    if 0 < probability < 0.01:
        return "<1%"
    if 0.99 < probability < 1:
        return ">99%"
    return f"{probability:.0%}"


def format_to_precision(number: float, precision: float, sign: str = "") -> str:
    """Return `number` with the decimals that show two significant digits of `precision`.

    `sign` is the sign option of a format specification, such as "+".
    """
    decimals = 1 - math.floor(math.log10(precision)) if 0 < precision < math.inf else 2
    if decimals < 7 and abs(number) < 1e12:
        return f"{number:{sign},.{max(decimals, 0)}f}"
    return f"{number:{sign}.3g}"


def format_effect_size(effect: ArcEffect) -> str:
    """Return the size of `effect` with its interval, as in '+51 points (+42 to +60)'."""
    if effect.child_state is not None:
        lower_points, upper_points = (round(100 * bound) for bound in effect.interval)
        return f"{round(100 * effect.difference):+} points ({lower_points:+} to {upper_points:+})"
    precision = _compute_precision(effect)
    estimate, lower, upper = (
        format_to_precision(value, precision, "+") for value in (effect.difference, *effect.interval)
    )
    return f"{estimate} ({lower} to {upper})"


def describe_effect(parent: str, child: str, effect: ArcEffect) -> str:
    """Return a clause that states how `child` changes between the two values of `parent` that `effect` compares."""
    before, after = _format_effect_endpoints(effect)
    quantity = f"the mean of {child}" if effect.child_state is None else f"{child} = {effect.child_state}"
    return f"from {parent} {effect.low_label} to {effect.high_label}, {quantity} goes from {before} to {after}"


def describe_children(latent: LatentVariable, max_count: int | None = None) -> str:
    """Return the first `max_count` children of `latent` with their correlations, as in 'q1 (+0.71), q2 (-0.65)'."""
    texts = [
        child if correlation is None else f"{child} ({correlation:+.2f})"
        for child, correlation in zip(latent.children, latent.correlations, strict=True)
    ]
    omitted_count = len(texts) - len(texts[:max_count])
    return ", ".join(texts[:max_count]) + (f" and {omitted_count:,} more" if omitted_count else "")


def format_metric_rows(validation: CrossValidationResult) -> list[tuple[str, str, str]]:
    """Return (title, network's value, baseline's value) as text for each metric of `validation`."""
    rows = []
    for key, (title, format_spec) in METRIC_TITLES_AND_FORMATS.items():
        if key in validation.measures:
            baseline = validation.baseline.get(key)
            baseline_text = "" if baseline is None else format(baseline, format_spec)
            rows.append((title, format(validation.measures[key], format_spec), baseline_text))
    return rows


def _format_effect_endpoints(effect: ArcEffect) -> tuple[str, str]:
    """Return the child's probability or mean at the low and at the high parent value of `effect`."""
    if effect.child_state is not None:
        return format_percent(effect.mean_at_low), format_percent(effect.mean_at_high)
    precision = _compute_precision(effect)
    return format_to_precision(effect.mean_at_low, precision), format_to_precision(effect.mean_at_high, precision)


def _compute_precision(effect: ArcEffect) -> float:
    """Return the width of the interval of `effect`, or the effect's magnitude if that width is 0."""
    return effect.interval[1] - effect.interval[0] or abs(effect.difference)
