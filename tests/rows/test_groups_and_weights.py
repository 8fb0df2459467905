"""Grouped rows and sampling weights give no false certainty."""

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import BnslError, estimate_effect, learn
from bnsl_cli.data.sampling_design import SamplingDesign


def list_confident_pairs(learned):
    return {frozenset((arc.parent, arc.child)) for arc in learned.findings.arc_table if (arc.confidence or 1) >= 0.9}


@pytest.mark.parametrize("options", [{}, {"algorithm": "tabu", "score": "mixture", "bootstrap": 20, "threshold": 0.9}])
def test_links_within_and_between_groups_are_found_and_no_others(simulate_patients, options):
    frame = simulate_patients()
    expected = {frozenset(("dose", "response")), frozenset(("height", "weight"))}
    assert list_confident_pairs(learn(frame.sample(frac=1, random_state=0), **options)) == expected
    assert len(list_confident_pairs(learn(frame, table={"group": "none"}, **options))) > 6


def test_repeated_rows_give_no_confident_arc_and_no_skill(cases_directory):
    learned = learn(cases_directory / "repeated-rows/data.csv", target="smoker")
    assert not list_confident_pairs(learned)
    assert learned.validation.measures["auc"] == pytest.approx(0.5, abs=0.1)
    assert "Took 'patient' as 100 groups" in learned.table.notes[0]


def test_an_identifier_of_unrelated_rows_is_not_used(simulate_patients):
    frame = simulate_patients()
    frame["patient"] = np.random.default_rng(0).permutation(frame["patient"])
    assert learn(frame, "hc").table.data.design is None
    assert learn(frame, "hc", table={"group": "patient"}).table.data.design.group_count == 40


def test_crossed_identifiers_are_ambiguous():
    rng = np.random.default_rng(0)
    subjects, items = np.divmod(np.arange(400), 20)
    scores = (rng.normal(size=20)[subjects] + rng.normal(size=20)[items])[:, None] + rng.normal(size=(400, 2))
    frame = pd.DataFrame(scores, columns=["speed", "accuracy"]).assign(subject_id=subjects, item_id=items)
    with pytest.raises(BnslError, match="within both"):
        learn(frame)


def test_intervals_count_groups_and_not_rows(simulate_patients):
    frame = simulate_patients()
    means = frame.groupby("patient")[["noise0", "smoker"]].mean()
    model = learn(frame).model
    assert np.ptp(model.query("noise0").intervals["mean"]) == pytest.approx(3.4 * means["noise0"].sem(), rel=0.25)
    assert np.ptp(model.query("smoker").intervals["True"]) == pytest.approx(3.4 * means["smoker"].sem(), rel=0.25)
    [contrast] = estimate_effect(frame[["patient", "smoker", "noise0"]], "smoker", "noise0").contrasts
    assert contrast.standard_error == pytest.approx(np.linalg.norm(means.groupby("smoker")["noise0"].sem()), rel=0.02)


def test_the_bootstrap_draws_whole_groups():
    groups = np.arange(12).repeat(np.arange(1, 13))
    rows, design = SamplingDesign(groups).draw_bootstrap_rows(np.random.default_rng(0))
    assert design.group_count == 12 > len(set(groups[rows]))
    for drawn_group in range(12):
        drawn_rows = rows[design.groups == drawn_group]
        assert drawn_rows.tolist() == np.flatnonzero(groups == groups[drawn_rows[0]]).tolist()


def test_sampling_weights_are_refused_as_counts_and_give_the_surveys_interval(cases_directory):
    path = cases_directory / "survey-weights/data.csv"
    with pytest.raises(BnslError, match="sampling_weights"):
        learn(path, table={"weights": "svywt"})
    results = [learn(path, table={"sampling_weights": "svywt"}, seed=seed) for seed in range(4)]
    assert not any(learned.arcs for learned in results)
    # One seed's bound has a Monte Carlo error of about 0.003.
    intervals = [learned.model.query("asthma").intervals["yes"] for learned in results]
    assert tuple(np.mean(intervals, axis=0)) == pytest.approx((0.189, 0.249), abs=0.008)


def test_sampling_weights_undo_an_unequal_selection():
    """Young people are a third of the population but most of the sample, and only they respond to the treatment."""
    rng = np.random.default_rng(0)
    is_young = np.arange(1000) < 800
    treated = rng.random(1000) < 0.5
    outcome = 3 * is_young * treated + rng.normal(size=1000)
    frame = pd.DataFrame({"young": is_young, "treated": treated, "y": outcome, "w": np.where(is_young, 0.25, 2)})
    options = {"knowledge": {"tiers": [["young"], ["treated"], ["y"]]}, "table": {"sampling_weights": "w"}}
    model = learn(frame, **options).model
    assert model.query("young").probabilities["True"] == pytest.approx(1 / 3, abs=0.01)
    assert model.query("y", do={"treated": True}).mean == pytest.approx(1, abs=0.15)
    assert estimate_effect(frame, "treated", "y", **options).contrasts[0].estimate == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("weight", "message"), [(-1, "'-1.0' in 'w' is not a sampling weight"), (np.nan, "Row 3")])
def test_invalid_sampling_weights_are_refused(weight, message):
    frame = pd.DataFrame({"a": list("xyxy"), "w": [1.5, 2, weight, 1]})
    with pytest.raises(BnslError, match=message):
        learn(frame, table={"sampling_weights": "w"})


def test_a_few_named_groups_are_detected(simulate_patients):
    learned = learn(simulate_patients()[:120].filter(regex="patient|noise|smoker"))
    assert all("patient" in pair for pair in list_confident_pairs(learned))


@pytest.mark.parametrize("school_count", [8, 40])
def test_a_treatment_of_whole_groups_is_judged_between_them_without_lags(school_count):
    schools, weeks = np.divmod(np.arange(school_count * 12), 12)
    walks = np.random.default_rng(0).normal(size=(school_count, 12)).cumsum(axis=1).ravel()
    frame = pd.DataFrame({"school": schools, "week": weeks, "t": schools % 2, "y": 5 * (schools % 2) + walks})
    result = estimate_effect(frame, "t", "y", knowledge={"roots": ["t"]})
    means = frame.groupby("school").mean().groupby("t")["y"]
    assert set(result.adjustment_set) <= {"week"}
    assert result.contrasts[0].estimate == pytest.approx(np.diff(means.mean())[0], abs=0.05)
    assert result.contrasts[0].standard_error == pytest.approx(np.linalg.norm(means.sem()), rel=0.15)


@pytest.mark.parametrize("has_visits", [True, False])
def test_a_course_that_all_groups_share_is_no_link(simulate_patients, has_visits):
    frame = simulate_patients().filter(regex="patient|noise")
    visits = np.arange(600) % 15
    frame.iloc[:, 1:] += np.sin(visits)[:, None]
    pairs = list_confident_pairs(learn(frame.assign(visit=visits) if has_visits else frame))
    assert all("visit" in pair for pair in pairs)


def test_a_treatment_named_like_a_group_stays_the_treatment():
    teams = np.arange(200) % 5
    frame = pd.DataFrame(
        {"team": np.array(list("abcde"))[teams], "y": teams + np.random.default_rng(0).normal(size=200)}
    )
    assert estimate_effect(frame, "team", "y").contrasts[-1].estimate == pytest.approx(4, abs=0.6)
