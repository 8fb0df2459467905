"""The intervals of a learned model hold the true value where a sparse graph or a clipped range would mislead."""

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn, load_model, sample


def learn_case(cases_directory, name):
    return learn(cases_directory / name / "data.csv", knowledge=cases_directory / name / "tiers.yaml")


def assert_contains(interval, value):
    assert interval[0] < value < interval[1]


def test_a_trial_keeps_an_effect_that_the_graph_omits(cases_directory, tmp_path):
    learned = learn_case(cases_directory, "rct-dropped-arc")
    assert ("arm", "died") not in learned.arcs
    learned.save(tmp_path)
    model = load_model(tmp_path)
    for keyword in ("do", "given"):
        drug, placebo = (model.query("died", **{keyword: {"arm": arm}}) for arm in ("drug", "placebo"))
        assert drug.probabilities["yes"] - placebo.probabilities["yes"] == pytest.approx(-0.1, abs=0.02)
        assert_contains(drug.intervals["yes"], 0.4)
        assert_contains(placebo.intervals["yes"], 0.5)
        assert not drug.alternatives


def test_without_tiers_a_weak_effect_is_given_for_both_directions(cases_directory):
    result = learn(cases_directory / "rct-dropped-arc/data.csv").model.query("died", do={"arm": "drug"})
    risks = {hypothesis: answer.probabilities["yes"] for hypothesis, answer in result.alternatives.items()}
    assert risks == pytest.approx({"arm is a cause of died": 0.41, "arm is no cause of died": 0.46}, abs=0.015)


@pytest.mark.parametrize("options", [{}, {"algorithm": "hc", "bootstrap": 30}, {"threshold": 0.1, "max_parents": 1}])
def test_doubt_about_an_arc_is_not_reported_as_doubt_about_its_direction(options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(400, 30)), columns=[f"x{index}" for index in range(30)])
    frame["y"] = np.where(rng.random(400) < 0.17, frame["x0"], rng.integers(2, size=400))
    learned = learn(frame, knowledge={"tiers": ["*", ["y"]]}, **options)
    assert not learned.model.query("y", do={"x0": 1}).alternatives


def test_weak_confounders_are_adjusted_for():
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(1000, 10))
    total = covariates.sum(axis=1)
    treated = rng.logistic(size=1000) < 0.25 * total
    outcome = 0.07 * total + 0.5 * treated + rng.normal(size=1000)
    frame = pd.DataFrame(covariates).add_prefix("x").assign(treated=treated, outcome=outcome)
    expected = np.linalg.lstsq(np.column_stack((treated, covariates, total**0)), outcome)[0][0]
    unadjusted = outcome[treated].mean() - outcome[~treated].mean()
    learned = learn(frame, knowledge={"tiers": ["*", ["treated"], ["outcome"]]})
    means = [learned.model.query("outcome", do={"treated": value}).mean for value in (False, True)]
    [arc_effect] = learned.to_frame().query("`from` == 'treated'")["effect"]
    assert [means[1] - means[0], arc_effect] == pytest.approx([expected] * 2, abs=(unadjusted - expected) / 3)


def test_a_truly_sparse_network_gets_no_weak_arcs():
    models = learn(sample("alarm", 500), chains=2).findings.models
    assert [network.parents for network in models.dense_networks] == [
        network.parents for network in models.ensemble_networks
    ]


def test_weak_arcs_respect_the_knowledge():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    knowledge = {"tiers": [["a", "b"], ["c"], ["d"]], "forbidden": ["a -> d"]}
    members = learn(frame, knowledge=knowledge).findings.ensemble.members
    arcs = {parent + child for member in members for parent, child in member.graph.pairs()}
    assert arcs == {"ab", "ba", "ac", "bc", "bd", "cd"}


def test_skewed_costs_have_the_means_and_standard_errors_of_their_arms(cases_directory):
    model = learn_case(cases_directory, "skewed-cost").model
    for arm, costs in pd.read_csv(cases_directory / "skewed-cost/data.csv").groupby("arm")["cost"]:
        result = model.query("cost", do={"arm": arm})
        assert result.mean == pytest.approx(costs.mean(), abs=costs.sem() / 2)
        assert np.ptp(result.intervals["mean"]) == pytest.approx(3.29 * costs.sem(), rel=0.35)


@pytest.mark.parametrize("seed", [0, 3])
def test_the_interval_of_a_mean_is_the_textbook_one_for_any_seed(cases_directory, seed):
    model = learn(cases_directory / "mean-interval-shifted/data.csv").model
    assert model.query("x", seed=seed).intervals["mean"] == pytest.approx((99.86, 100.55), abs=0.05)


def test_a_ratio_is_extrapolated_and_clipped_evidence_widens_the_interval(cases_directory):
    model = learn_case(cases_directory, "derived-bmi").model
    assert_contains(model.query("bmi", {"height": 150, "weight": 100}).intervals["mean"], 100 / 1.5**2)
    assert_contains(model.query("bmi", {"height": 150, "weight": 160}).intervals["mean"], 160 / 1.5**2)


@pytest.mark.parametrize(("ceiling", "is_widened"), [(np.inf, True), (2, False)])
def test_a_clipped_target_widens_the_interval_unless_its_limit_is_real(ceiling, is_widened):
    first, second, noise = np.random.default_rng(0).normal(size=(3, 600))
    frame = pd.DataFrame({"first": first, "second": second, "y": np.exp((first + second + noise / 10) / 2) - 1})
    frame["y"] = frame["y"].clip(upper=ceiling)
    result = learn(frame, graph=[("first", "y"), ("second", "y")]).model.query("y", {"first": 2.6, "second": 2.6})
    assert (result.intervals["mean"][1] > 1.3 * frame["y"].max()) == is_widened
    assert any("may lie beyond" in note for note in result.notes) == is_widened


def test_an_outlier_is_no_strong_evidence_on_a_weak_parent():
    rng = np.random.default_rng(0)
    start = rng.normal(size=300)
    frame = pd.DataFrame({"coin": rng.random(300) < 0.5, "start": start, "end": start + rng.normal(size=300) / 50})
    model = learn(frame, knowledge={"tiers": [["coin"], ["start"], ["end"]]}).model
    assert 0.2 < model.query("coin", {"start": -1.5, "end": 1.5}).probabilities["True"] < 0.8
