import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn

CLINIC_PATH = Path(__file__).parents[2] / "examples/clinic.csv"


def test_effects_and_intervals_match_least_squares_in_the_original_units():
    clinic = pd.read_csv(CLINIC_PATH).dropna()
    graph = [("smoker", "blood_pressure"), ("age", "blood_pressure"), ("bmi", "blood_pressure"), ("exercise", "bmi")]
    arcs = learn(clinic, graph=graph).to_frame().set_index(["from", "to"])
    design = np.column_stack([np.ones(len(clinic)), clinic.smoker == "yes", clinic.age, clinic.bmi])
    slopes, [residual_sum], *_ = np.linalg.lstsq(design, clinic.blood_pressure)
    standard_error = (residual_sum / len(clinic) * np.linalg.inv(design.T @ design)[1, 1]) ** 0.5
    smoking = arcs.loc["smoker", "blood_pressure"]
    assert smoking.effect == pytest.approx(slopes[1], abs=standard_error / 2)
    assert smoking.effect_high - smoking.effect_low == pytest.approx(3.29 * standard_error, rel=0.25)
    exercise = arcs.loc["exercise", "bmi"]
    assert exercise.effect_high < 0
    assert exercise.effect_meaning.startswith("from exercise never to often, the mean of bmi goes from")


def test_an_effect_compares_the_10th_and_90th_percentiles():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 100, 2000)
    frame = pd.DataFrame({"dose": dose, "response": 2 * dose + rng.normal(size=2000)})
    [arc] = learn(frame, graph=[("dose", "response")]).to_frame().itertuples()
    low, high = map(float, re.match(r"from dose (\S+) to (\S+),", arc.effect_meaning).groups())
    assert (low, high) == pytest.approx(np.quantile(dose, (0.1, 0.9)), abs=1)
    assert arc.effect == pytest.approx(2 * (high - low), abs=1)


def test_intervals_cover_a_weak_effect_in_the_samples_where_its_arc_is_found():
    is_covered = []
    for seed in range(150):
        treated = np.arange(200) % 2
        outcome = 0.28 * treated + np.random.default_rng(seed).normal(size=200)
        learned = learn(pd.DataFrame({"t": treated, "y": outcome}), knowledge={"roots": ["t"]}, chains=2, sweeps=200)
        for effect in learned.findings.effects.values() if learned.arcs else ():
            is_covered.append(effect.interval[0] < 0.28)
    assert len(is_covered) > 15
    assert np.mean(is_covered) >= 0.85
