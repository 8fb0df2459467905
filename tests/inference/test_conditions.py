"""Evidence as a range, a set of states or a likelihood."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bnsl_cli import BnslError, Model, learn
from bnsl_cli.distributions.fixed.linear_gaussian import LinearGaussian
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network

BIN_LABELS = ("< 10", "10 to < 20", "≥ 20")
BIN_SCHEMA = {"cuts": (10, 20), "value_range": (0, 40), "bin_values": (5, 15, 30)}
STAGES = ("I", "II", "III", "IV")
AGE_GROUPS = ("<18", "18-39", "40-64", "65+")


def make_uniform_model(states, **schema):
    """Return a model in which x is uniform over `states`, and y is a copy of it."""
    tables = [np.full((1, len(states)), 1 / len(states)), np.eye(len(states))]
    ensemble = Ensemble.from_network(Network.from_tables(("x", "y"), (states, states), ((), (0,)), tables))
    return Model(replace(ensemble, variables=(replace(ensemble.variables[0], **schema), ensemble.variables[1])))


def make_gaussian_model(noise_deviation=1.0):
    """Return the model y ~ N(0, 1), x ~ N(y, noise_deviation²)."""
    distributions = (
        LinearGaussian((0,), np.array([[0.0, 1.0]]), np.array([noise_deviation])),
        LinearGaussian((), np.zeros((1, 1)), np.ones(1)),
    )
    return Model(Ensemble.from_network(Network(("x", "y"), (("all",),) * 2, ((1,), ()), distributions)))


@pytest.mark.parametrize(
    ("states", "evidence", "weights"),
    [
        (STAGES, "x=III,IV", [0, 0, 1, 1]),
        (STAGES, "x!=I", [0, 1, 1, 1]),
        (STAGES, "x != i, iv", [0, 1, 1, 0]),
        (STAGES, "x>=III", [0, 0, 1, 1]),
        (STAGES, "x=II..III", [0, 1, 1, 0]),
        (STAGES, ["x>I", "x!=III"], [0, 1, 0, 1]),
        (STAGES, {"x": {"I", "IV"}}, [1, 0, 0, 1]),
        (STAGES, {"x": {"I": 4, "II": 3, "IV": 0, "III": 1}}, [4, 3, 1, 0]),
        (STAGES, "x=I:4, II:3, III:1, IV:0", [4, 3, 1, 0]),
        (("1", "2", "10", "other"), "x>1.5", [0, 1, 1, 0]),
        (("1", "2", "10"), "1<x<=10", [0, 1, 1]),
        (("1", "2", "10"), {"x": "10>x≥1"}, [1, 1, 0]),
        (("1", "2", "10"), "x=1,2", [1, 1, 0]),
        (("1", "2", "10"), {"x": (1, 10.0)}, [1, 0, 1]),
        (("1", "2", "1.2"), "x=1,2", [0, 0, 1]),
        (("0", "1", "2+"), "x>=2", [0, 0, 1]),
        (("high", "medium", "low", "unknown"), "x>low", [1, 1, 0, 0]),
        (AGE_GROUPS, "x>=40", [0, 0, 1, 1]),
        (AGE_GROUPS, "x<40-64", [1, 1, 0, 0]),
        (("60", ">60", "70"), "x=>60", [0, 1, 0]),
        (("a", "b", "a,b"), "x=a,b", [0, 0, 1]),
        (("a", "b", "a,b"), 'x="a,b",a', [1, 0, 1]),
        (("a", "b", "!=a"), {"x": "!=a"}, [0, 0, 1]),
        (("1:1", "1:2", "2:1"), "x=1:1,1:2", [1, 1, 0]),
    ],
)
def test_categorical_evidence_gives_the_expected_weights(states, evidence, weights):
    result = make_uniform_model(states).query("y", evidence)
    assert list(result.probabilities.values()) == pytest.approx(np.array(weights) / sum(weights))


@pytest.mark.parametrize(
    ("evidence", "weights", "is_split"),
    [
        ("x>=10", [0, 1, 1], False),
        ("x<20", [1, 1, 0], False),
        ("x>12.5", [0, 0.75, 1], True),
        ("x=5..30", [0.5, 1, 0.5], True),
        ("x=12,5", [0, 1, 0], False),
        ("x>100", [0, 0, 1], False),
        ("x=< 10", [1, 0, 0], False),
    ],
)
def test_range_counts_its_fraction_of_each_bin(evidence, weights, is_split):
    result = make_uniform_model(BIN_LABELS, **BIN_SCHEMA).query("y", evidence)
    assert list(result.probabilities.values()) == pytest.approx(np.array(weights) / sum(weights))
    assert any("splits the bin" in note for note in result.notes) == is_split


@pytest.mark.parametrize(
    ("lower", "upper", "noise_deviation"), [(0, 50, 1), (1, 1.0001, 1), (8, 50, 1), (-50, -4.5, 0.1), (2, 2.001, 0.05)]
)
def test_wide_narrow_and_rare_ranges_match_the_truncated_normal(lower, upper, noise_deviation):
    deviation = np.hypot(1, noise_deviation)
    expected = stats.truncnorm(lower / deviation, upper / deviation, scale=deviation).mean() / deviation**2
    result = make_gaussian_model(noise_deviation).query("y", {"x": f"{lower}..{upper}"})
    assert result.sampling_error < 0.02
    assert result.mean == pytest.approx(expected, abs=4 * result.sampling_error)


def test_range_evidence_case(cases_directory):
    frame = pd.read_csv(cases_directory / "range-evidence/data.csv")
    model = learn(frame).model
    expected = (frame["disease"][frame["age"] > 60] == "yes").mean()
    low, high = model.query("disease", ["age=>60"]).intervals["yes"]
    assert expected - 0.08 < low < expected < high < expected + 0.08
    narrow, point = (model.query("disease", {"age": age}).intervals["yes"] for age in ("60..60.01", "60,0"))
    assert narrow == pytest.approx(point, abs=0.02)
    assert "no age above 90" in model.query("disease", "age>200").notes[0]
    with pytest.warns(UserWarning, match="'>60' counts as exactly its limit, not as a range, in 1 row"):
        model.predict(pd.DataFrame({"age": [">60", "50"]}), "disease")


def test_binned_variable_is_sampled_as_numbers_in_its_range():
    rows = make_uniform_model(BIN_LABELS, **BIN_SCHEMA).sample(2000, "x>=10")
    assert stats.kstest(rows["x"], lambda x: np.interp(x, (10, 20, 40), (0, 0.5, 1))).pvalue > 0.001
    assert ((rows["x"] >= 20) == (rows["y"] == "≥ 20")).all()


@pytest.mark.parametrize(
    ("states", "arguments", "message"),
    [
        (STAGES, {"do": "x=I,II"}, "sets a variable to one value"),
        (None, {"do": {"x": ">1"}}, "sets a variable to one value"),
        (STAGES, {"given": "x=I,V"}, "'V' is not a value"),
        (STAGES, {"given": "x>2"}, "not a state"),
        (STAGES, {"given": "x>IV"}, "No state"),
        (STAGES, {"given": {"x": []}}, "No state"),
        (STAGES, {"given": {"x": {"I": 1}}}, "each state once"),
        (STAGES, {"given": "x=I:1,II:-1,III:0,IV:0"}, "non-negative"),
        (STAGES, {"given": ["x=I", "x=II"]}, "specified twice"),
        (AGE_GROUPS, {"given": "x>50"}, "inside the state '40-64'"),
        (None, {"given": ["x>2", "x<=2"]}, "No value"),
        (None, {"given": "x>old"}, "not a number"),
        (None, {"given": {"x": (1, 2)}}, "40..60"),
        (None, {"given": "1<z<2"}, "no variable.*'z'"),
    ],
)
def test_invalid_conditions_raise_an_error(states, arguments, message):
    model = make_uniform_model(states) if states else make_gaussian_model()
    with pytest.raises(BnslError, match=message):
        model.query("y", **arguments)


@given(st.lists(st.sampled_from([*'x<>=!,:.+-" \n≥', "..", "I", "1", "15", "inf", "1e999"]), max_size=7).map("".join))
def test_any_text_gives_a_distribution_or_an_error(text):
    models = make_uniform_model(STAGES), make_uniform_model(AGE_GROUPS), make_uniform_model(BIN_LABELS, **BIN_SCHEMA)
    for model in models:
        for evidence in (text, f"x{text}", {"x": text}):
            with suppress(BnslError):
                assert sum(model.query("y", evidence).probabilities.values()) == pytest.approx(1)
