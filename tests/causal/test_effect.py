"""`estimate_effect`, from a table to an interval."""

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import BnslError, estimate_effect

TIERS = {"tiers": ["*", ["t"], ["mediator"], ["y"], ["collider"]]}


@pytest.fixture(scope="module")
def study():
    """The total effect of `t` on `y` is 1 at the site 'a', and 2 at the site 'b'."""
    rng = np.random.default_rng(0)
    confounder, instrument, *noise = rng.normal(size=(5, 1500))
    is_second_site = np.arange(1500) % 2 == 1
    treated = rng.logistic(size=1500) < confounder + instrument
    mediator = treated + noise[0]
    outcome = mediator + treated * is_second_site + confounder + noise[1]
    columns = {"confounder": confounder, "instrument": instrument, "site": np.where(is_second_site, "b", "a")}
    columns |= {"t": treated + 0, "mediator": mediator, "y": outcome, "collider": outcome + treated + noise[2]}
    return pd.DataFrame(columns).sample(frac=1, random_state=0)


def test_a_trial_agrees_with_the_difference_in_means(cases_directory):
    path = cases_directory / "rct-dropped-arc/data.csv"
    deaths = pd.read_csv(path).assign(died=lambda frame: frame["died"] == "yes").groupby("arm")["died"]
    result = estimate_effect(path, "arm", "died", knowledge=path.with_name("tiers.yaml"))
    [contrast] = result.contrasts
    assert (contrast.from_value, contrast.to_value, contrast.outcome_state) == ("placebo", "drug", "yes")
    assert contrast.estimate == pytest.approx(deaths.mean()["drug"] - deaths.mean()["placebo"], abs=0.015)
    assert contrast.high - contrast.low < 1.05 * 3.29 * np.linalg.norm(deaths.sem())
    assert not result.notes


@pytest.mark.parametrize("knowledge", [TIERS, None])
def test_it_adjusts_for_the_confounder_but_no_mediator_or_collider(study, knowledge):
    result = estimate_effect(study, "t", "y", knowledge=knowledge)
    assert {"confounder"} <= set(result.adjustment_set) <= {"confounder", "site", "instrument"}
    assert result.excluded == ["collider", "mediator"]
    assert result.contrasts[0].estimate == pytest.approx(1.5, abs=0.2)
    assert any("If y comes first" in note for note in result.notes) == (knowledge is None)


def test_subgroups_get_their_own_effects(study):
    result = estimate_effect(study, "t", "y", knowledge=TIERS, by="site")
    estimates = {subgroup.value: subgroup.contrasts[0].estimate for subgroup in result.subgroups}
    assert estimates == pytest.approx({"a": 1, "b": 2}, abs=0.3)
    assert result.heterogeneity_p_value < 0.001


def test_missing_values_widen_the_interval_without_bias(study):
    frame = study[["confounder", "t", "y"]]
    knowledge = {"tiers": [["confounder"], ["t"], ["y"]]}
    [complete] = estimate_effect(frame, "t", "y", knowledge=knowledge).contrasts
    result = estimate_effect(
        frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2), "t", "y", knowledge=knowledge
    )
    assert result.rows == pytest.approx(0.64 * len(frame), rel=0.06)
    assert result.contrasts[0].estimate == pytest.approx(1.5, abs=0.3)
    assert result.contrasts[0].standard_error > complete.standard_error


def test_an_unsettled_direction_gives_both_effects():
    first, second, third = np.random.default_rng(0).normal(size=(3, 1000))
    frame = pd.DataFrame({"z": first, "t": first + second, "y": 2 * first + (first + second) + third})
    result = estimate_effect(frame, "t", "y")
    [contrast], [alternative] = result.contrasts, result.alternatives
    distance = contrast.to_value - contrast.from_value
    assert (result.adjustment_set, alternative.assumed_causes) == ([], ["z"])
    assert [contrast.estimate, alternative.contrasts[0].estimate] == pytest.approx([2 * distance, distance], rel=0.1)
    assert contrast.low == alternative.contrasts[0].low
    assert not estimate_effect(frame, "t", "y", knowledge={"roots": ["t"]}).alternatives
    assert estimate_effect(frame.rename(columns={"z": "Age"}), "t", "y").adjustment_set == ["Age"]


def test_few_numbers_are_compared_by_their_mean_and_states_by_their_risks():
    rng = np.random.default_rng(0)
    arm = rng.choice(["low", "high", "placebo"], 600)
    pain = rng.binomial(2, np.where(arm == "placebo", 0.6, 0.3)) ** 2
    frame = pd.DataFrame({"arm": arm, "pain": pain})
    means = frame.groupby("arm")["pain"].mean()
    contrasts = estimate_effect(frame, "arm", "pain").contrasts
    assert [contrast.from_value for contrast in contrasts[:2]] == ["placebo"] * 2
    for contrast in contrasts:
        assert contrast.estimate == pytest.approx(means[contrast.to_value] - means[contrast.from_value])
    frame["pain"] = frame["pain"].map({0: "x", 1: "y", 4: "z"})
    risks = pd.crosstab(frame["pain"], frame["arm"], normalize="columns")
    contrasts = estimate_effect(frame, "arm", "pain").contrasts
    assert len(contrasts) == 9
    for contrast in contrasts:
        assert contrast.mean_to == pytest.approx(risks[contrast.to_value][contrast.outcome_state])


@pytest.mark.parametrize(("slope", "is_poor"), [(0.5, False), (6, True)])
def test_poor_overlap_is_reported(slope, is_poor):
    rng = np.random.default_rng(0)
    severity, noise = rng.normal(size=(2, 600))
    frame = pd.DataFrame({"severity": severity, "t": rng.logistic(size=600) < slope * severity, "y": severity + noise})
    result = estimate_effect(frame, "t", "y", knowledge={"tiers": [["severity"], ["t"], ["y"]]})
    assert any("Overlap is poor" in note for note in result.notes) == is_poor


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"treatment": "y"}, "'y' is given twice"),
        ({"treatment": "dose"}, "no variable 'dose'"),
        ({"treatment": "collider"}, "puts the outcome 'y' before"),
        ({"by": "mediator"}, "'mediator' comes after"),
        ({"level": 95}, "'level' must be"),
        ({"treatment": "rare"}, "needs two values"),
    ],
)
def test_invalid_requests_are_refused(study, arguments, message):
    frame = study[:200].assign(rare=np.arange(200) < 2)
    with pytest.raises(BnslError, match=message):
        estimate_effect(frame, **{"treatment": "t", "outcome": "y", "knowledge": TIERS} | arguments)


def test_a_small_arm_without_events_is_not_certain():
    frame = pd.DataFrame({"t": ["untreated"] * 200 + ["treated"] * 8, "y": [1] * 32 + [0] * 176})
    [contrast] = estimate_effect(frame, "t", "y").contrasts
    assert (contrast.from_value, contrast.estimate) == ("untreated", pytest.approx(-0.16))
    assert contrast.high > 0


def test_a_few_amounts_of_money_are_compared_by_their_mean():
    frame = pd.DataFrame({"t": list("ab") * 50, "y": ["$0", "$10", "$20", "$40"] * 25})
    assert [contrast.estimate for contrast in estimate_effect(frame, "t", "y").contrasts] == [pytest.approx(15)]
