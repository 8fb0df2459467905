"""The estimator for a given adjustment set, against textbook formulas and known effects."""

import numpy as np
import pytest
from scipy import stats

from bnsl_cli.causal.contrasts import AdjustmentSet, ContrastDesign, compute_e_value, compute_robustness_value
from bnsl_cli.causal.doubly_robust import estimate_potential_means, fit_categorical_treatment
from bnsl_cli.causal.ridge import FREE_PENALTY, TermBlock, fit_linear_ridge, fit_logistic_ridge
from bnsl_cli.causal.terms import CovariateTerms
from bnsl_cli.data.dataset import Dataset


def estimate_contrast(treatment, outcome, *covariates):
    columns = {"y": outcome, **{f"x{index}": values for index, values in enumerate(covariates)}}
    codes = np.zeros((1 + len(columns), len(outcome)), np.uint8)
    if treatment.dtype == bool:
        codes[0] = treatment
    names = ("t", *columns)
    columns |= {} if treatment.dtype == bool else {"t": treatment}
    design = ContrastDesign.from_datasets([Dataset(codes, names, (("a", "b"),) * len(names), None, columns)], 0, 1)
    estimates = design.estimate_contrasts(AdjustmentSet(list(range(2, len(names))), []))
    return design.summarise_contrasts(estimates, 0.9)[0]


def test_without_covariates_it_is_the_difference_in_means_with_welchs_interval():
    rng = np.random.default_rng(0)
    treated = np.arange(300) < 100
    outcome = rng.normal(treated * 0.3, 1 + treated)
    contrast = estimate_contrast(treated, outcome)
    welch = stats.ttest_ind(outcome[treated], outcome[~treated], equal_var=False)
    assert contrast.estimate == pytest.approx(outcome[treated].mean() - outcome[~treated].mean())
    assert (contrast.low, contrast.high) == pytest.approx(welch.confidence_interval(0.9), abs=0.01)


def test_a_right_propensity_corrects_a_wrong_regression():
    rng = np.random.default_rng(0)
    covariate = rng.normal(size=40_000)
    treated = rng.logistic(size=len(covariate)) < covariate - 1
    outcome = treated + 2 * np.abs(covariate - 1) + rng.normal(size=len(covariate)) / 10
    terms = CovariateTerms(covariate[:, None], [], np.empty((40_000, 0)), np.ones(40_000), np.arange(40_000))
    model = fit_categorical_treatment(treated, [0, 1], terms)
    regression = np.linalg.lstsq(np.column_stack((treated, covariate, covariate * treated, covariate**0)), outcome)[0]
    assert abs(regression[0] - 1) > 0.15
    assert np.diff(estimate_potential_means(model, terms, outcome).means) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("is_dose", [False, True])
def test_intervals_cover_under_nonlinear_confounding_and_effect_modification(is_dose):
    is_covered = []
    for seed in range(60):
        first, second, treatment_noise, noise = np.random.default_rng(seed).normal(size=(4, 300))
        dose = (first**2 - 1) / 3 + second / 2 + treatment_noise
        treatment = dose if is_dose else dose > 0
        outcome = (1 + second / 2) * treatment + first**2 / 2 + second + noise
        contrast = estimate_contrast(treatment, outcome, first, second)
        is_covered.append(contrast.low < (contrast.to_value - contrast.from_value if is_dose else 1) < contrast.high)
    assert 0.8 <= np.mean(is_covered) <= 0.99


def test_ridge_keeps_a_real_block_and_removes_a_null_one():
    rng = np.random.default_rng(0)
    real, null = rng.normal(size=(2, 4000, 3))
    blocks = [TermBlock(np.ones((4000, 1)), FREE_PENALTY), TermBlock(real), TermBlock(null)]
    predictor = 0.5 + real @ [1, -1, 0.5]
    for fit in (
        fit_linear_ridge(blocks, predictor + rng.normal(size=4000), np.ones(4000)),
        fit_logistic_ridge(blocks, rng.logistic(size=4000) < predictor, np.ones(4000)),
    ):
        assert fit.coefficients == pytest.approx([0.5, 1, -1, 0.5, 0, 0, 0], abs=0.12)
        assert fit.penalties[-1] > 50 * fit.penalties[1]


def test_sensitivity_measures_match_their_papers():
    assert compute_robustness_value(4.18, 783) == pytest.approx(0.139, abs=0.001)
    assert compute_e_value(0.1, 0.39) == compute_e_value(0.39, 0.1) == pytest.approx(7.26, abs=0.01)
