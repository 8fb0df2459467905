"""The contrasts between the treatment's values, for any adjustment set, pooled over the imputed datasets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from bnsl_cli.causal.doubly_robust import (
    PotentialMeans,
    estimate_potential_means,
    fit_categorical_treatment,
    fit_continuous_treatment,
)
from bnsl_cli.causal.result import Contrast
from bnsl_cli.causal.terms import build_covariate_terms, get_numeric_values
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.disclosure import MIN_GROUP_SIZE, ColumnDistribution
from bnsl_cli.data.sampling_design import sum_by_cluster

MAX_PAIRED_LEVELS = 4
"""Up to this many levels are compared in all pairs. More are compared with the first, or as a dose if numeric."""
DOSE_QUANTILES = (0.25, 0.75)
DOSE_ROUNDING_FRACTION = 0.05
CONTROL_PATTERN = re.compile(
    r"(?i)control|ctrl|cont|placebo|sham|untreated|unexposed|not?[ _-].*|none|never|obs(ervation)?|usual( care)?"
    r"|standard|baseline"
)


class AdjustmentSet(NamedTuple):
    """Indices of variables. The `weak` ones are regressed on, but not weighted for, as that would add variance."""

    strong: list[int]
    weak: list[int]

    @property
    def variables(self) -> list[int]:
        return self.strong + self.weak


@dataclass(frozen=True, eq=False)
class ContrastEstimates:
    """Arrays whose first axis is that of `ContrastDesign.list_comparisons`."""

    means: np.ndarray
    """float[comparison, (from, to)]"""
    variances: np.ndarray
    degrees_of_freedom: np.ndarray
    influences: np.ndarray
    """float[comparison, cluster]"""
    overlap: float

    @property
    def differences(self) -> np.ndarray:
        return self.means[:, 1] - self.means[:, 0]


@dataclass(frozen=True, eq=False)
class ContrastDesign:
    """What is compared, and in which rows."""

    datasets: Sequence[Dataset]
    """The imputations of the covariates. The treatment and the outcome are the same in all."""
    treatment: int
    outcome: int
    levels: Sequence[float]
    """The treatment's compared states or, if `is_dose`, its compared numbers."""
    is_dose: bool

    @classmethod
    def from_datasets(cls, datasets: Sequence[Dataset], treatment: int, outcome: int) -> "ContrastDesign":
        """Compare the quartiles of a dose, or else the states that have at least MIN_GROUP_SIZE rows."""
        data = datasets[0]
        numbers = get_numeric_values(data, treatment)
        is_continuous = data.names[treatment] in data.continuous_values
        if numbers is not None and (is_continuous or len(np.unique(numbers)) > MAX_PAIRED_LEVELS):
            return cls(datasets, treatment, outcome, _choose_doses(numbers), is_dose=True)
        states = np.flatnonzero(np.bincount(data.codes[treatment]) >= MIN_GROUP_SIZE).tolist()
        states.sort(key=lambda state: not CONTROL_PATTERN.fullmatch(data.states[treatment][state]))
        design = cls(datasets, treatment, outcome, states, is_dose=False)
        return design.select_rows(np.isin(data.codes[treatment], states)) if states else design

    @property
    def row_count(self) -> int:
        return self.datasets[0].row_count

    @property
    def is_risk(self) -> bool:
        return all(np.isin(values, (0, 1)).all() for values in self._build_outcomes().values())

    @property
    def is_estimable(self) -> bool:
        """Whether there are two levels, and each has MIN_GROUP_SIZE rows at it or, for a dose, on its side."""
        if len(set(self.levels)) < 2:
            return False
        values = self._get_treatment_values()
        groups = [values == level for level in self.levels]
        if self.is_dose:
            groups = [values <= np.mean(self.levels), values > np.mean(self.levels)]
        return all(group.sum() >= MIN_GROUP_SIZE for group in groups)

    def select_rows(self, mask: np.ndarray) -> "ContrastDesign":
        return replace(self, datasets=[data.take_rows(np.flatnonzero(mask)) for data in self.datasets])

    def list_comparisons(self) -> list[tuple[str | None, int, int]]:
        """Return (outcome's state or None, index in `levels`, index in `levels`) for each contrast."""
        pairs = list(combinations(range(len(self.levels)), 2))
        pairs = pairs if len(self.levels) <= MAX_PAIRED_LEVELS else pairs[: len(self.levels) - 1]
        return [(state, *pair) for state in self._build_outcomes() for pair in pairs]

    def estimate_contrasts(self, covariates: AdjustmentSet) -> ContrastEstimates:
        """Return the estimates that adjust for `covariates`, combined over the imputations by Rubin's rules."""
        first = self.datasets[0]
        is_imputed = any(
            (data.columns[index] != first.columns[index]).any()
            for data in self.datasets[1:]
            for index in covariates.variables
        )
        parts = [self._estimate_in_dataset(data, covariates) for data in self.datasets[: None if is_imputed else 1]]
        variances = np.mean([part.variances for part in parts], axis=0)
        if is_imputed:
            variances += (1 + 1 / len(parts)) * np.var([part.differences for part in parts], axis=0, ddof=1)
        means = np.mean([part.means for part in parts], axis=0)
        influences = np.mean([part.influences for part in parts], axis=0)
        return replace(parts[0], means=means, variances=variances, influences=influences)

    def summarise_contrasts(self, estimates: ContrastEstimates, level: float) -> list[Contrast]:
        """Return the contrasts with t intervals of confidence `level`, and their sensitivity to a confounder."""
        states = self.datasets[0].states[self.treatment]
        labels = [value if self.is_dose else states[int(value)] for value in self.levels]
        is_risk = self.is_risk
        limit = 1 if is_risk else np.inf
        contrasts = []
        for index, (state, first, second) in enumerate(self.list_comparisons()):
            mean_from, mean_to = estimates.means[index].tolist()
            estimate = mean_to - mean_from
            error = float(estimates.variances[index] ** 0.5)
            df = estimates.degrees_of_freedom[index]
            influences = estimates.influences[index] / (error or 1)
            skewness = float((influences**3).sum())
            t_statistic = estimate / error if error else 0.0
            low, high = estimate - error * _add_skewness(stdtrit(df, (1 + level) / 2) * np.array([1, -1]), skewness)
            contrasts.append(
                Contrast(
                    labels[first],
                    labels[second],
                    state,
                    estimate,
                    low=float(max(low, -limit)),
                    high=float(min(high, limit)),
                    standard_error=error,
                    p_value=float(2 * stdtr(df, -abs(_remove_skewness(t_statistic, skewness)))),
                    mean_from=mean_from,
                    mean_to=mean_to,
                    robustness_value=compute_robustness_value(t_statistic, len(influences)),
                    e_value=compute_e_value(mean_from, mean_to) if is_risk else None,
                )
            )
        return contrasts

    def _get_treatment_values(self) -> np.ndarray:
        numbers = get_numeric_values(self.datasets[0], self.treatment)
        return numbers if self.is_dose and numbers is not None else self.datasets[0].codes[self.treatment]

    def _build_outcomes(self) -> dict[str | None, np.ndarray]:
        """Return the outcome's numbers, or the indicator of each state. Of two states, the first is omitted."""
        data = self.datasets[0]
        if (numbers := get_numeric_values(data, self.outcome)) is not None:
            return {None: numbers}
        states = list(enumerate(data.states[self.outcome]))
        return {state: 1.0 * (data.codes[self.outcome] == code) for code, state in states[len(states) == 2 :]}

    def _estimate_in_dataset(self, data: Dataset, covariates: AdjustmentSet) -> ContrastEstimates:
        terms = build_covariate_terms(data, *covariates)
        fit_treatment = fit_continuous_treatment if self.is_dose else fit_categorical_treatment
        model = fit_treatment(self._get_treatment_values(), self.levels, terms)
        fits = {
            state: estimate_potential_means(model, terms, values) for state, values in self._build_outcomes().items()
        }
        comparisons = [
            _compare_levels(fits[state], terms.clusters, self.is_risk and not self.is_dose, *pair)
            for state, *pair in self.list_comparisons()
        ]
        means, variances, degrees_of_freedom, influences = map(np.array, zip(*comparisons, strict=True))
        return ContrastEstimates(means, variances, degrees_of_freedom, influences, model.overlap)


def _compare_levels(
    fit: PotentialMeans, clusters: np.ndarray, are_frequencies: bool, first: int, second: int
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """Return the two means, and the variance, Satterthwaite's degrees of freedom and influences of their difference."""
    influences, shrinkage_errors, weights = (values[second] - values[first] for values in fit[1:])
    variance = influences @ influences + shrinkage_errors @ shrinkage_errors
    if are_frequencies:
        variance += sum(
            _compute_rare_event_variance(fit.means[level], fit.outcome_weights[level]) for level in (first, second)
        )
    squared_weights = sum_by_cluster(weights**2, clusters)
    # Unequal weights and heavy tails both let a few rows carry the variance. Normal influences have a kurtosis of 3.
    design_count, outcome_count = (
        squares.sum() ** 2 / (squares @ squares + 1e-300) for squares in (squared_weights, influences**2)
    )
    degrees_of_freedom = max(min(design_count - 2, 3 * outcome_count), 1)
    return fit.means[[first, second]], variance, degrees_of_freedom, influences


def _compute_rare_event_variance(risk: float, weights: np.ndarray) -> float:
    """Return what one more event and one more non-event add to the variance of `risk` (Agresti and Caffo 2000).

    Without it, an arm with no events would have no variance.
    """
    row_count = 1 / (weights @ weights)
    risk = min(max(risk, 0), 1)
    smoothed = (risk * row_count + 1) / (row_count + 2)
    return max(smoothed * (1 - smoothed) / (row_count + 2) - risk * (1 - risk) / row_count, 0)


def _remove_skewness(t_statistic: float, skewness: float) -> float:
    """Apply Hall's (1992) transform, after which the t statistic of a skewed estimate is nearly symmetric."""
    return t_statistic + skewness * t_statistic**2 / 3 + skewness**2 * t_statistic**3 / 27 + skewness / 6


def _add_skewness(quantiles: np.ndarray, skewness: float) -> np.ndarray:
    """Invert `_remove_skewness`."""
    root = np.cbrt(1 + skewness * (quantiles - skewness / 6))
    return 3 * (quantiles - skewness / 6) / (root**2 + root + 1)


def _choose_doses(values: np.ndarray) -> list[float]:
    """Return the rounded quartiles or, if those are equal, that value and the median of the others."""
    column = ColumnDistribution(values)
    low, high = column.find_quantiles(np.array(DOSE_QUANTILES)).tolist()
    if low == high and len(column.values) > 1:
        low, high = sorted((low, float(np.quantile(values[values != low], 0.5, method="nearest"))))
    return [column.find_round_number_near(value, DOSE_ROUNDING_FRACTION * (high - low)) for value in (low, high)]


def compute_robustness_value(t_statistic: float, row_count: int) -> float:
    """Return the partial R² with both treatment and outcome that removes an estimate (Cinelli and Hazlett 2020)."""
    squared_effect_size = t_statistic**2 / row_count
    return 2 / (1 + (1 + 4 / squared_effect_size) ** 0.5) if squared_effect_size else 0.0


def compute_e_value(first_risk: float, second_risk: float) -> float | None:
    """Return the E-value of the risk ratio (VanderWeele and Ding 2017), or None unless both risks are positive."""
    if min(first_risk, second_risk) <= 1e-9:
        return None
    ratio = max(first_risk / second_risk, second_risk / first_risk)
    return ratio + (ratio * (ratio - 1)) ** 0.5
