"""Browser tests that the workbench gives the answers of `query`."""

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn, load_model, load_network, sample
from bnsl_cli.export import page_model


def assert_intervals_agree(table, expected):
    """Assert that each bound in `table` is within a fifth of the widest interval of that in the result `expected`.

    Both are quantiles of a few hundred draws, so their difference has a standard error of about 6% of the width.
    """
    expected_bounds = np.array(list(expected.intervals.values()))
    assert table[:, 1:] == pytest.approx(expected_bounds, abs=0.2 * np.diff(expected_bounds).max())


def test_exact_marginals_match_the_python_query(output_root, open_workbench):
    workbench = open_workbench(output_root / "insurance")
    model = load_model(output_root / "insurance")
    prior_probabilities = workbench.read_expectations("PropCost")
    workbench.click_state("Age", "Adolescent")
    workbench.select_role("Set")
    workbench.click_state("Accident", "Severe")
    for name in ("PropCost", "DrivQuality", "SocioEcon", "MedCost"):
        expected = model.query(name, {"Age": "Adolescent"}, {"Accident": "Severe"})
        assert workbench.read_expectations(name) == pytest.approx(list(expected.probabilities.values()), abs=1e-9)
        assert_intervals_agree(workbench.read_answer(name), expected)
    assert workbench.read_expectations("PropCost") != pytest.approx(prior_probabilities, abs=0.02)
    workbench.page.get_by_role("button", name="Clear").click()
    assert workbench.read_expectations("PropCost") == prior_probabilities


def test_sampled_marginals_match_the_python_query_within_sampling_error(output_root, open_workbench):
    workbench = open_workbench(output_root / "clinic")
    model = load_model(output_root / "clinic")
    for name, value, role in (
        ("blood_pressure", "150", "Observe"),
        ("cost", "0", "Observe"),
        ("glucose", "120", "Set"),
    ):
        workbench.select_role(role)
        workbench.type_number(name, value)
    observations = {"blood_pressure": 150, "cost": 0}
    interventions = {"glucose": 120}
    for name in ("diabetes", "smoker", "exercise"):
        expected = model.query(name, observations, interventions)
        assert workbench.read_expectations(name) == pytest.approx(list(expected.probabilities.values()), abs=0.01)
    for name in ("age", "bmi"):
        expected = model.query(name, observations, interventions)
        [displayed_mean] = workbench.read_expectations(name)
        assert displayed_mean == pytest.approx(expected.mean, abs=6 * expected.sampling_error)
    for name in ("smoker", "age", "bmi"):
        expected = model.query(name, observations, interventions)
        assert_intervals_agree(workbench.read_answer(name), expected)
        assert list(workbench.read_alternatives(name)) == list(expected.alternatives)


def test_the_page_keeps_an_effect_that_the_graph_omits(cases_directory, tmp_path, open_workbench):
    case = cases_directory / "rct-dropped-arc"
    learn(case / "data.csv", knowledge=case / "tiers.yaml").save(tmp_path)
    workbench = open_workbench(tmp_path)
    workbench.select_role("Set")
    for arm, true_risk in (("drug", 0.4), ("placebo", 0.5)):
        workbench.click_state("arm", arm)
        risk = workbench.read_expectations("died")[1]
        assert risk == pytest.approx(
            load_model(tmp_path).query("died", do={"arm": arm}).probabilities["yes"], abs=0.006
        )
        assert risk == pytest.approx(true_risk, abs=0.025)


def test_interactions_and_variances_match_the_python_query(tmp_path, open_workbench):
    dose, weight, noise = np.random.default_rng(0).normal(size=(3, 1000))
    # The square turns an effect on the variance of `response` into one on a mean.
    response = dose * weight + noise * np.exp(dose / 2)
    frame = pd.DataFrame({"dose": dose, "weight": weight, "response": response, "square": response**2})
    learn(frame, graph=[("dose", "response"), ("weight", "response"), ("response", "square")]).save(tmp_path)
    workbench = open_workbench(tmp_path)
    evidence = {"dose": 1.5, "weight": -1}
    for name, value in evidence.items():
        workbench.type_number(name, value)
    for name, true_mean in (("response", -1.5), ("square", 1.5**2 + np.exp(1.5))):
        [displayed_mean] = workbench.read_expectations(name)
        assert displayed_mean == pytest.approx(load_model(tmp_path).query(name, evidence).mean, rel=0.05)
        assert displayed_mean == pytest.approx(true_mean, rel=0.25)


def test_mean_under_low_noise_evidence_matches_the_python_query(cases_directory, tmp_path, open_workbench):
    path = cases_directory / "sampled-collapse/network.json"
    learn(sample(path, 2000), graph=load_network(path).graph).save(tmp_path)
    evidence_row = pd.read_csv(cases_directory / "sampled-collapse/new.csv").iloc[3]
    workbench = open_workbench(tmp_path)
    workbench.open_scenario(given=evidence_row.to_dict())
    [displayed_mean] = workbench.read_expectations("total")
    assert displayed_mean == pytest.approx(
        load_model(tmp_path).query("total", evidence_row.to_dict()).mean, abs=0.299 / 4
    )


@pytest.mark.parametrize("dose_value", ["high", 1.5])
def test_an_unsettled_direction_gives_both_answers_on_the_variables_concerned(tmp_path, open_workbench, dose_value):
    dose, *noise = np.random.default_rng(0).normal(size=(4, 600))
    marker = dose + noise[0]
    frame = pd.DataFrame({"dose": dose, "marker": marker, "outcome": marker + noise[1], "unrelated": noise[2]})
    if dose_value == "high":
        frame = frame.map(lambda value: "high" if value > 0 else "low")
    learn(frame).save(tmp_path)
    workbench = open_workbench(tmp_path)
    workbench.open_scenario(do={"dose": dose_value})
    for name, alternative_count in (("marker", 2), ("outcome", 2), ("unrelated", 0)):
        expected = load_model(tmp_path).query(name, do={"dose": dose_value}).alternatives
        alternatives = workbench.read_alternatives(name)
        assert list(alternatives) == list(expected)
        assert len(alternatives) == alternative_count
        assert (" or " in workbench.locate_node(name).text_content()) == bool(expected)
        for hypothesis, table in alternatives.items():
            result = expected[hypothesis]
            expectations = list(result.probabilities.values()) if result.probabilities else [result.mean]
            assert table[:, 0] == pytest.approx(expectations, abs=6 * result.sampling_error + 0.01)
            assert_intervals_agree(table, result)
            assert hypothesis in workbench.page.locator("#comparison").text_content()
    workbench.open_scenario(given={"dose": dose_value})
    assert workbench.read_alternatives("marker") == {}


@pytest.mark.parametrize("is_sampled", [False, True])
def test_an_answer_from_eleven_rows_has_the_wide_interval_of_the_query(tmp_path, open_workbench, is_sampled):
    frame = pd.DataFrame({"group": ["rare"] * 11 + ["common"] * 200, "ill": ["yes"] * 9 + ["no"] * 182 + ["yes"] * 20})
    if is_sampled:
        frame["weight"] = np.random.default_rng(0).normal(size=len(frame))
    learn(frame, graph=[("group", "ill")]).save(tmp_path)
    workbench = open_workbench(tmp_path)
    workbench.click_state("group", "rare")
    table = workbench.read_answer("ill")
    assert_intervals_agree(table, load_model(tmp_path).query("ill", {"group": "rare"}))
    assert table[1, 2] - table[1, 1] > 0.3
    assert f"{table[1, 1]:.0%} to {table[1, 2]:.0%}" in workbench.page.locator("#inspector").text_content()
    assert workbench.locate_node("ill").locator(".interval").count() == 2


def test_covariance_factors_beyond_the_budget_are_smaller_and_keep_the_intervals(tmp_path, open_workbench, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 8))).add_prefix("x")
    learned = learn(frame.assign(y=frame.sum(axis=1) + rng.normal(size=150)), graph=[(name, "y") for name in frame])
    full_length = len(page_model.pack_ensemble(learned.findings.ensemble))
    monkeypatch.setattr(page_model, "MAX_FACTOR_ENTRY_COUNT", 0)
    assert len(page_model.pack_ensemble(learned.findings.ensemble)) < full_length
    learned.save(tmp_path)
    workbench = open_workbench(tmp_path)
    evidence = dict(zip(frame, [1.0, -1.0] * 4, strict=True))
    workbench.open_scenario(given=evidence)
    assert_intervals_agree(workbench.read_answer("y"), load_model(tmp_path).query("y", evidence))
