"""Joint targets, explanations, mutual information, row likelihoods and samples, against independent references."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bnsl_cli import BnslError, Model, learn, load_model, load_network, sample
from bnsl_cli.distributions.base import CategoricalDistribution
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.inference import explanation
from bnsl_cli.inference.engine import buckets
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from tests.helpers import draw_random_dag

PYAGRUM_QUERIES = json.loads((Path(__file__).parents[1] / "frozen/pyagrum-joint-queries.json").read_text())
NAMES = "abcdef"
STATES = "xyz"
GIVEN = {"d": ["x", "z"], "e": {"x": 2, "y": 0.5, "z": 1}}
DO = {"f": "y"}

pytestmark = pytest.mark.filterwarnings("ignore:The (table lacks|log-likelihood of)")


@pytest.mark.parametrize("query", PYAGRUM_QUERIES, ids=lambda query: query["network"])
def test_exact_answers_match_pyagrum(query):
    model = load_model(query["network"])
    joint = model.query(query["targets"], query["given"])
    assert list(joint.probabilities.values()) == pytest.approx(query["joint"], abs=1e-9)
    result = model.most_probable(query["given"])
    assert result.is_exact
    assert result.probability == pytest.approx(query["explanation_probability"], rel=1e-6, abs=0)
    ranking = model.most_informative(query["targets"][0], query["given"]).mutual_information
    assert {name: ranking[name] for name in query["information"]} == pytest.approx(query["information"], abs=1e-9)
    [log_likelihood] = model.log_likelihood(pd.DataFrame([query["row"]]))["log_likelihood"]
    assert log_likelihood == pytest.approx(np.log(query["row_probability"]), abs=1e-6)


def make_random_model(seed, member_count):
    """Return a model of six ternary variables, and each member's joint table without and with DO and GIVEN."""
    rng = np.random.default_rng(seed)
    members, priors, posteriors = [], [], []
    codes = np.indices([3] * 6)
    for _ in range(member_count):
        parent_sets = tuple(map(tuple, list_parents(draw_random_dag(rng, 6, 0.5))))
        tables = [rng.dirichlet(np.ones(3), 3 ** len(parents)) for parents in parent_sets]
        members.append(Network.from_tables(tuple(NAMES), (tuple(STATES),) * 6, parent_sets, tables))
        factors = [
            table.reshape([3] * (len(parents) + 1))[tuple(codes[[*parents, child]])]
            for child, (parents, table) in enumerate(zip(parent_sets, tables, strict=True))
        ]
        priors.append(np.prod(factors, axis=0))
        weights = np.prod(factors[:5], axis=0) * (codes[3] != 1) * np.array([2, 0.5, 1])[codes[4]]
        posteriors.append(weights[..., 1] / weights[..., 1].sum())
    ensemble = replace(Ensemble.from_network(members[0]), members=tuple(members))
    return Model(ensemble), np.mean(priors, axis=0), np.mean(posteriors, axis=0)


@pytest.mark.parametrize(("seed", "member_count"), list(product(range(3), (1, 3))))
def test_queries_equal_enumeration(seed, member_count, monkeypatch):
    model, prior, posterior = make_random_model(seed, member_count)
    joint = model.query(["b", "a"], GIVEN, DO).probabilities
    pair = posterior.sum(axis=(2, 3, 4))
    assert list(joint) == list(product(STATES, STATES))
    assert list(joint.values()) == pytest.approx(pair.T.ravel())

    expected_bits = stats.entropy(pair.ravel(), np.outer(pair.sum(axis=1), pair.sum(axis=0)).ravel(), base=2)
    ranking = model.most_informative("a", GIVEN, DO)
    assert ranking.mutual_information["b"] == pytest.approx(expected_bits, abs=1e-9 if ranking.is_exact else 0.01)
    assert ranking.is_exact == (member_count == 1)

    expected_codes = np.unravel_index(posterior.argmax(), posterior.shape)
    for limit in (explanation.MAX_ENUMERATED_CONFIGURATIONS, 0):
        monkeypatch.setattr(explanation, "MAX_ENUMERATED_CONFIGURATIONS", limit)
        result = model.most_probable(GIVEN, DO)
        assert list(result.states.values()) == [STATES[code] for code in expected_codes]
        assert result.probability == pytest.approx(posterior.max())

    rows = model.sample(60).mask(np.random.default_rng(seed).random((60, 6)) < 0.4)
    expected = [
        np.log(prior[tuple(slice(None) if pd.isna(cell) else STATES.index(cell) for cell in row)].sum())
        for row in rows.to_numpy()
    ]
    tolerance = 1e-9 if member_count == 1 else 0.05
    assert model.log_likelihood(rows)["log_likelihood"].tolist() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("member_count", "is_exact"), list(product((1, 3), (True, False))))
def test_samples_follow_the_posterior(member_count, is_exact, monkeypatch):
    if not is_exact:
        monkeypatch.setattr(buckets, "MAX_INPUT_CELLS", 0)
    model, _, posterior = make_random_model(0, member_count)
    rows = model.sample(20_000, GIVEN, DO)
    assert set(rows["f"]) == {"y"}
    counts = np.zeros(posterior.shape)
    np.add.at(counts, tuple(rows[name].cat.codes for name in "abcde"), 1)
    assert not counts[posterior == 0].any()
    assert np.abs(counts - 20_000 * posterior).max() < 5 * np.sqrt(20_000 * posterior.max())


def test_joint_target_may_have_more_than_256_states():
    model = load_model("alarm")
    targets = ["VENTLUNG", "VENTALV", "PRESS", "MINVOL", "BP"]
    joint = pd.Series(model.query(targets, {"HR": "LOW"}).probabilities)
    assert len(joint) == 768
    assert joint.groupby(level=0).sum().to_dict() == pytest.approx(model.query("VENTLUNG", {"HR": "LOW"}).probabilities)
    with pytest.raises(BnslError, match="3,072 combinations"):
        model.query([*targets, "EXPCO2"])


class WeakParents(CategoricalDistribution):
    """A binary variable whose log odds are 1, plus 0.01 for each parent in state 1."""

    def compute_probabilities(self, parents, row_count):
        probabilities = special.expit(1 + 0.01 * sum(parents, np.zeros(row_count)))
        return np.column_stack((1 - probabilities, probabilities))


def test_dense_members_are_sampled_and_never_tabulated():
    names = tuple(f"v{index}" for index in range(40))
    parent_sets = tuple(tuple(range(index)) for index in range(40))
    network = Network(names, (("0", "1"),) * 40, parent_sets, (WeakParents(),) * 40)
    model = Model(replace(Ensemble.from_network(network), members=(network, network)))
    given = {"v39": ["0"]}
    assert model.query(["v0", "v38"], given).sampling_error > 0
    assert model.most_probable(given).states == dict.fromkeys(names[:-1], "1") | {"v39": "0"}
    assert max(model.most_informative("v0", given).mutual_information.values()) < 0.001
    assert set(model.sample(100, given)["v39"]) == {"0"}
    [log_likelihood] = model.log_likelihood(pd.DataFrame({"v39": ["1"]}))["log_likelihood"]
    assert np.exp(log_likelihood) == pytest.approx((model.sample(20_000)["v39"] == "1").mean(), abs=0.015)


def test_gaussian_log_likelihood_integrates_out_missing_values():
    network = load_network("ecoli70")
    size = len(network.names)
    slopes, intercepts, deviations = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for child, distribution in enumerate(network.distributions):
        intercepts[child], *slopes[child, list(network.parents[child])] = distribution.coefficients[0]
        deviations[child] = distribution.deviations[0]
    mixing = np.linalg.inv(np.eye(size) - slopes)
    means, covariance = mixing @ intercepts, mixing * deviations**2 @ mixing.T
    rows = sample(network, 5).mask(np.random.default_rng(0).random((5, size)) < 0.4)
    expected = [
        stats.multivariate_normal(means[mask], covariance[np.ix_(mask, mask)]).logpdf(row[mask])
        for row, mask in zip(rows.to_numpy(), rows.notna().to_numpy(), strict=True)
    ]
    assert load_model("ecoli70").log_likelihood(rows)["log_likelihood"].tolist() == pytest.approx(expected)


@pytest.fixture(scope="module")
def chain():
    """Return a table in which x causes y and y causes label, and the model learned from it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = x + 0.3 * rng.normal(size=600)
    label = np.where(y + rng.normal(size=600) > 0, "high", "low")
    cost = np.where(rng.random(600) < 0.6, 0, rng.exponential(100, 600))
    frame = pd.DataFrame({"x": x, "y": y, "label": label, "cost": cost, "noise": rng.normal(size=600)})
    return frame, learn(frame).model


def test_learned_joint_has_intervals_and_bins(chain):
    frame, model = chain
    result = model.query(["label", "y"])
    assert result.target == ("label", "y")
    assert all(low <= result.probabilities[key] <= high > low for key, (low, high) in result.intervals.items())
    high_probability = sum(probability for (label, _), probability in result.probabilities.items() if label == "high")
    assert high_probability == pytest.approx((frame["label"] == "high").mean(), abs=0.03)
    assert set(json.loads(json.dumps(result.to_dict()))["joint"][0]) == {"states", "probability", "interval"}


def test_ranges_of_a_variable_with_a_point_mass(chain):
    frame, model = chain
    assert model.query("cost", "cost>0").mean == pytest.approx(frame["cost"][frame["cost"] > 0].mean(), rel=0.1)
    narrow = model.query("label", "cost=100.001..100.002").probabilities
    assert narrow == pytest.approx(model.query("label", "cost=100").probabilities, abs=0.01)


def test_information_ranks_continuous_variables(chain):
    _, model = chain
    ranking = model.most_informative("x").mutual_information
    assert list(ranking)[:2] == ["y", "label"]
    assert ranking["y"] == pytest.approx(np.log2(1.09 / 0.09) / 2, abs=0.15)
    assert max(model.most_informative("x", {"y": 0}).mutual_information.values()) < 0.02


def test_explanation_integrates_out_continuous_variables(chain):
    _, model = chain
    result = model.most_probable({"x": 1})
    assert result.states == {"label": "high"}
    assert result.probability == pytest.approx(model.query("label", {"x": 1}).probabilities["high"], abs=0.02)
    assert result.medians["y"] == pytest.approx(1, abs=0.15)
    assert not result.is_exact


@pytest.mark.filterwarnings("ignore:In ")
@pytest.mark.parametrize(("name", "value"), [("noise", 40), ("y", -30), ("cost", 1e5), ("label", "hihg")])
def test_corrupted_value_is_the_outlier(chain, name, value):
    frame, model = chain
    rows = frame.head(50).copy()
    rows.loc[7, name] = value
    scores = model.log_likelihood(rows)
    assert scores["log_likelihood"][7] < scores["log_likelihood"].drop(7).min() - 10
    assert scores["most_surprising"][7] == name


@pytest.mark.parametrize("x", [0.5, 2.5])
def test_missing_continuous_value_matches_quadrature(chain, x):
    _, model = chain
    grid = np.linspace(-6, 6, 2401)
    complete = pd.DataFrame({"x": grid, "y": x, "label": "high", "cost": 0.0, "noise": 0.0})
    with pytest.warns(UserWarning, match="far outside"):
        densities = np.exp(model.log_likelihood(complete)["log_likelihood"])
    [actual] = model.log_likelihood(complete.head(1).assign(x=np.nan))["log_likelihood"]
    assert actual == pytest.approx(np.log(densities.sum() * 0.005), abs=0.1)


def test_learned_samples_are_numbers_and_respect_interventions(chain):
    frame, model = chain
    rows = model.sample(4000)
    assert rows["x"].corr(rows["y"]) == pytest.approx(frame["x"].corr(frame["y"]), abs=0.02)
    conditioned = model.sample(4000, "y>1.5", {"noise": 1})
    assert conditioned["y"].min() > 1.5
    assert set(conditioned["noise"]) == {1}
    assert conditioned["x"].nunique() > 3900
    assert conditioned["x"].mean() == pytest.approx(model.query("x", "y>1.5", {"noise": 1}).mean, abs=0.04)


def test_network_samples_equal_forward_sampling():
    pd.testing.assert_frame_equal(load_model("child").sample(50, seed=3), sample(load_network("child"), 50, 3))


def test_impossible_evidence_is_an_error_in_every_query():
    model = load_model("asia")
    given = {"lung": ["yes"], "either": "no"}
    for method, arguments in (("sample", [5]), ("most_probable", []), ("most_informative", ["asia"])):
        with pytest.raises(BnslError, match="is impossible"):
            getattr(model, method)(*arguments, given)
    scores = model.log_likelihood(pd.DataFrame({"lung": ["yes"], "either": ["no"]}))
    assert scores["log_likelihood"][0] == -np.inf
