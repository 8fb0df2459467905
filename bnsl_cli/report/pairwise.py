"""Pairwise significance tests between the algorithms of one condition, on one metric."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bnsl_cli.evaluation.catalogue import Metric
from bnsl_cli.evaluation.statistics import (
    adjust_holm_p_values,
    compute_margin,
    compute_mean_and_sd,
    compute_min_pair_count,
    run_corrected_t_test,
)
from bnsl_cli.evaluation.wilcoxon import run_signed_rank_test
from bnsl_cli.report.grouped_results import ConditionResults, GroupedResults, select_competitors

MAX_PAIRWISE_ALGORITHMS = 30
"""The limit above which only pairs with the best algorithm or the baseline are tested, to avoid a quadratic cost."""


@dataclass(frozen=True)
class PairedTest:
    """A test of the algorithm `label` against `other_label`, on the samples for which both have a value.

    `win_count` and `effect_size` follow the metric's sense, so they are high if `label` is better.
    """

    label: str
    other_label: str
    sample_count: int
    win_count: int
    loss_count: int
    mean_difference: float
    margin: float
    """The half-width of the confidence interval for `mean_difference`."""
    effect_size: float
    p_value: float
    adjusted_p_value: float
    is_significant: bool

    @property
    def tie_count(self) -> int:
        return self.sample_count - self.win_count - self.loss_count

    def swap_algorithms(self) -> "PairedTest":
        """Return the same test as one of `other_label` against `label`."""
        # Subtraction from 0 avoids the negative zero that unary minus would give.
        return replace(
            self,
            label=self.other_label,
            other_label=self.label,
            win_count=self.loss_count,
            loss_count=self.win_count,
            mean_difference=0 - self.mean_difference,
            effect_size=0 - self.effect_size,
        )


class PairwiseComparisons:
    """The paired tests between the algorithms of `condition` on `metric`, corrected for multiple testing.

    Each pair of algorithms has one test, which all tables and sentences of the report use.
    """

    def __init__(self, condition: ConditionResults, metric: Metric) -> None:
        self.condition = condition
        self.metric = metric
        means = {
            label: values.mean()
            for label, series in condition.series.items()
            if metric.sense and len(values := series.get_finite_values(metric.name))
        }
        competitors = [label for label in select_competitors(condition.series.values()) if label in means]
        baseline = condition.settings.baseline
        self.best_label = max(competitors, key=lambda label: metric.sense * means[label], default=None)
        best_mean = means.get(str(self.best_label)) if len(competitors) > 1 else None
        self.best_labels = {label for label in competitors if best_mean is not None and means[label] == best_mean}
        """The competitors that share the best mean. It is empty if there is only one competitor."""
        self.reference_label = baseline or self.best_label

        # The best algorithm is selected from the data, so any two competitors could have been the tested pair.
        # The other pairs form a separate family, so that adding a control changes no p-value between competitors.
        pairs = self._select_pairs(list(means))
        competing_pair_count = math.comb(len(competitors), 2)
        other_pair_count = math.comb(len(means), 2) - competing_pair_count
        baseline_pair_count = len(means) - 1
        is_competing = set(competitors).issuperset
        families = [
            ([pair for pair in pairs if is_competing(pair)], competing_pair_count),
            ([pair for pair in pairs if not is_competing(pair)], other_pair_count),
            ([pair for pair in pairs if baseline in pair], baseline_pair_count),
        ]
        tests = {pair: self._compare_pair(*pair) for pair in pairs}
        for family_pairs, family_size in families:  # The baseline's family is last, so it takes precedence.
            adjusted_tests = self._adjust_p_values([tests[pair] for pair in family_pairs], family_size)
            tests |= zip(family_pairs, adjusted_tests, strict=True)
        self.all_tests = list(tests.values())
        self.reference_tests = self._select_tests_against(self.reference_label)

        is_baseline_best = baseline and baseline == self.best_label
        self.family_size = baseline_pair_count if is_baseline_best else competing_pair_count or other_pair_count
        """The number of tests over which those against the best algorithm are corrected."""
        self.min_sample_count = self._compute_min_sample_count()
        self.bold_labels = self._select_bold_labels(competitors)

    def compute_mean(self, label: str) -> float:
        """Return the mean of the metric for the algorithm `label`, or NaN if it has no values."""
        return self.condition.compute_series_mean(label, self.metric.name)

    def find_test(self, label: str, other_label: str) -> PairedTest | None:
        """Return the test of `label` against `other_label`, or None if that pair was not tested."""
        return next((test for test in self._select_tests_against(other_label) if test.label == label), None)

    def _select_pairs(self, labels: list[str]) -> list[tuple[str, str]]:
        """Return the pairs of `labels` to test, which are all pairs up to MAX_PAIRWISE_ALGORITHMS labels."""
        if len(labels) <= MAX_PAIRWISE_ALGORITHMS:
            return list(combinations(labels, 2))
        references = [label for label in labels if label in (self.best_label, self.condition.settings.baseline)]
        pairs = [(label, reference) for reference in references for label in labels if label not in references]
        return [*pairs, *combinations(references, 2)]

    def _compare_pair(self, label: str, other_label: str) -> PairedTest:
        """Return the test of `label` against `other_label`, without a correction for multiple testing."""
        condition = self.condition
        metric = self.metric
        significance = condition.settings.significance
        values = np.column_stack([condition.series[name].get_values(metric.name) for name in (label, other_label)])
        _, sample_means = condition.average_by_sample(values)
        first, second = sample_means.T
        differences = first - second
        rank_test = run_signed_rank_test(metric.sense * first, metric.sense * second)
        overlap = condition.compute_overlap(metric.name)
        if overlap and rank_test.win_count + rank_test.loss_count:
            p_value, _ = run_corrected_t_test(differences, overlap, significance)
        else:
            p_value = rank_test.p_value
        return PairedTest(
            label=label,
            other_label=other_label,
            sample_count=len(differences),
            win_count=rank_test.win_count,
            loss_count=rank_test.loss_count,
            mean_difference=compute_mean_and_sd(differences)[0],
            margin=compute_margin(differences, overlap, significance),
            effect_size=rank_test.effect_size,
            p_value=p_value,
            adjusted_p_value=p_value,
            is_significant=p_value < significance,
        )

    def _adjust_p_values(self, tests: list[PairedTest], family_size: int) -> list[PairedTest]:
        """Return `tests` with the configured correction for a family of `family_size` tests applied."""
        settings = self.condition.settings
        if settings.correction == "none" or not tests:
            return tests
        adjusted_p_values = adjust_holm_p_values([test.p_value for test in tests], family_size).tolist()
        return [
            replace(test, adjusted_p_value=p_value, is_significant=p_value < settings.significance)
            for test, p_value in zip(tests, adjusted_p_values, strict=True)
        ]

    def _select_tests_against(self, other_label: str | None) -> list[PairedTest]:
        """Return the tests that involve `other_label`, oriented so that it is the second algorithm."""
        return [
            test if test.other_label == other_label else test.swap_algorithms()
            for test in self.all_tests
            if other_label in (test.label, test.other_label)
        ]

    def _compute_min_sample_count(self) -> float:
        """Return the minimum sample count at which a test against the best algorithm can be significant, or inf."""
        if overlap := self.condition.compute_overlap(self.metric.name):
            return 2 if overlap < math.inf else math.inf
        settings = self.condition.settings
        family_size = max(self.family_size, 1) if settings.correction == "holm" else 1
        return compute_min_pair_count(settings.significance, family_size)

    def _select_bold_labels(self, competitors: list[str]) -> set[str]:
        """Return the best label, and the `competitors` that do not differ significantly from it."""
        # A non-significant result is uninformative if the test has too few samples ever to be significant.
        informative_tests = [
            test for test in self._select_tests_against(self.best_label) if test.sample_count >= self.min_sample_count
        ]
        tied = {test.label for test in informative_tests if test.label in competitors and not test.is_significant}
        return {str(self.best_label), *tied} if informative_tests else set()


ComparisonsByCondition = dict[ConditionResults, list[PairwiseComparisons]]


def compare_algorithms(study: GroupedResults) -> ComparisonsByCondition:
    """Return the pairwise comparisons for each condition of `study`, one for each of its reported metrics."""
    return {
        condition: [PairwiseComparisons(condition, metric) for metric in condition.metrics]
        for condition in study.conditions
    }


def select_metric_comparisons(
    comparisons_by_condition: ComparisonsByCondition, metric: Metric
) -> list[PairwiseComparisons]:
    """Return the comparisons on `metric`, one for each condition that reports it."""
    return [
        comparisons
        for metric_comparisons in comparisons_by_condition.values()
        for comparisons in metric_comparisons
        if comparisons.metric == metric
    ]


def count_available_and_required_samples(metric_comparisons: list[PairwiseComparisons]) -> tuple[int, float]:
    """Return the maximum sample count of a test, and the count that significance against the best algorithm requires.

    Both refer to the element of `metric_comparisons` with the largest family of tests, and are 0 if it has no tests.
    """
    largest = max(metric_comparisons, key=lambda comparisons: comparisons.family_size)
    if not largest.all_tests:
        return 0, 0
    return max(test.sample_count for test in largest.all_tests), largest.min_sample_count
