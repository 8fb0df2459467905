"""Simulated studies with a known effect, most of which break an assumption of the default learner.

Each function takes a generator, covariates[row, 8] and `assign`, which maps the logit of the propensity to the
treatment. It returns the treatment, the outcome and any further columns.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

COVARIATE_COUNT = 8
POPULATION_ROW_COUNT = 400_000
ARMS = ("control", "treated")


class Study(NamedTuple):
    frame: pd.DataFrame
    tiers: list[list[str]]


def simulate_trial(rng, covariates, assign):
    """A risk difference of about 10 points."""
    treatment = assign(0)
    return treatment, rng.random(len(treatment)) < expit(0.6 * covariates[:, 0] - 0.45 * treatment), {}


def simulate_weak_confounders(rng, covariates, assign):
    treatment = assign(0.22 * covariates.sum(axis=1))
    return treatment, 0.3 * treatment + 0.11 * covariates.sum(axis=1) + rng.normal(size=len(treatment)), {}


def simulate_effect_modification(rng, covariates, assign):
    modifier = covariates[:, 0]
    treatment = assign(modifier - 0.8)
    return treatment, (0.4 + modifier) * treatment + 0.5 * modifier + rng.normal(size=len(treatment)), {}


def simulate_skewed_costs(rng, covariates, assign):
    """Equal medians, and unequal spreads."""
    treatment = assign(0)
    spreads = np.where(treatment, 0.7, 1.2)
    return treatment, 1000 * np.exp(0.3 * covariates[:, 0] + spreads * rng.normal(size=len(treatment))), {}


def simulate_mostly_zero_costs(rng, covariates, assign):
    treatment = assign(0.4 * covariates[:, 0])
    has_cost = rng.random(len(treatment)) < expit(0.5 * covariates[:, 0] - 0.7)
    return treatment, has_cost * rng.gamma(1.2, 800 * np.exp(0.4 * treatment)), {}


def simulate_nonlinear_confounding(rng, covariates, assign):
    first, second = covariates.T[:2]
    treatment = assign(0.6 * first**2 + 0.5 * second - 0.6)
    return treatment, 0.5 * treatment + 0.6 * first**2 + np.sin(1.5 * second) + rng.normal(size=len(treatment)), {}


def simulate_instruments(rng, covariates, assign):
    """Three covariates affect only the treatment, so adjusting for them adds variance."""
    treatment = assign(0.5 * covariates[:, 0] + 1.1 * covariates[:, 1:4].sum(axis=1))
    return treatment, 0.4 * treatment + 0.7 * covariates[:, 0] + rng.normal(size=len(treatment)), {}


def simulate_weak_mediation(rng, covariates, assign):
    treatment = assign(0.5 * covariates[:, 0])
    mediator = 0.22 * treatment + rng.normal(size=len(treatment))
    outcome = 0.15 * treatment + mediator + 0.5 * covariates[:, 0] + rng.normal(size=len(treatment))
    return treatment, outcome, {"mediator": mediator}


def simulate_grouped_rows(rng, covariates, assign):
    """Sites of 10 rows differ in their outcomes, and greatly in how many they treat."""
    sites = np.arange(len(covariates)) // 10
    site_logits, site_effects = rng.normal(size=(2, sites[-1] + 1))[:, sites]
    treatment = assign(3 * site_logits)
    outcome = 0.6 * treatment + 0.5 * covariates[:, 0] + 0.8 * site_effects + rng.normal(size=len(sites))
    return treatment, outcome, {"site": sites}


def simulate_time_series(rng, covariates, assign):
    """Both the treatment and the outcome's noise are autocorrelated."""
    logits, noise = lfilter([1], [1, -0.7], rng.normal(size=(2, len(covariates))))
    treatment = assign(2 * logits)
    return treatment, 0.6 * treatment + 0.5 * covariates[:, 0] + noise, {"day": np.arange(len(noise))}


SCENARIOS = {
    name.removeprefix("simulate_").replace("_", " "): function
    for name, function in list(globals().items())
    if name.startswith("simulate_")
}


def sample_study(scenario, row_count, seed, forced_arm=None):
    """Return `row_count` rows of `scenario`. With `forced_arm`, an index into ARMS, every row gets that treatment."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(row_count, COVARIATE_COUNT))
    covariates[:, 5:] = np.sign(covariates[:, 5:])

    def assign_treatment(logits):
        treatment = rng.random(row_count) < expit(logits)
        return treatment if forced_arm is None else np.full(row_count, bool(forced_arm))

    treatment, outcome, later_columns = SCENARIOS[scenario](rng, covariates, assign_treatment)
    names = [f"x{index}" for index in range(COVARIATE_COUNT)]
    frame = pd.DataFrame(covariates, columns=names).assign(
        arm=np.array(ARMS)[treatment.astype(int)], **later_columns, outcome=outcome + 0
    )
    return Study(frame, [names, ["arm"], *([name] for name in later_columns if name == "mediator"), ["outcome"]])


def compute_true_means(scenario):
    """Return the outcome's mean under each intervention, in the observed control arm, and overall."""
    frame = sample_study(scenario, POPULATION_ROW_COUNT, 0).frame
    return {
        "do": [sample_study(scenario, POPULATION_ROW_COUNT, 0, arm).frame["outcome"].mean() for arm in (0, 1)],
        "given": [frame["outcome"][frame["arm"] == ARMS[0]].mean()],
        "mean": [frame["outcome"].mean()],
    }
