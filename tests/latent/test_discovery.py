import json
import pickle

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import estimate_effect, learn, load_model, load_network
from bnsl_cli.errors import BnslError
from bnsl_cli.reading.graphs.reading import read_graph_pair
from tests.helpers import sample_dataset, simulate_random_network

ITEMS = [f"q{number}" for number in range(1, 7)]


@pytest.fixture(scope="module")
def trait_table(cases_directory):
    return pd.read_csv(cases_directory / "latent-trait/data.csv")


@pytest.fixture(scope="module")
def trait_network(trait_table):
    return learn(trait_table)


def measure_trait(trait, rng, prefix="q", count=6):
    """Return `count` continuous columns that each correlate about 0.7 with the standard normal `trait`."""
    return pd.DataFrame({f"{prefix}{index + 1}": trait + rng.normal(size=len(trait)) for index in range(count)})


def list_children(learned):
    return sorted(sorted(latent.children) for latent in learned.latent_variables)


def test_six_items_get_one_latent_variable_and_no_other_arc(trait_network):
    assert trait_network.arcs == [("latent_1", item) for item in ITEMS]
    assert trait_network.result.graph.names == tuple(ITEMS)
    assert not trait_network.result.graph.arcs.any()
    assert set(trait_network.to_frame().direction_from) == {"latent"}
    assert trait_network.latent_variables[0].correlations == pytest.approx([0.5**0.5] * 6, abs=0.05)


def test_setting_an_item_moves_no_other_but_observing_it_does(trait_network, trait_table):
    def query_change(role):
        low, high = (trait_network.model.query("q2", **{role: {"q1": value}}) for value in (1, 5))
        assert not high.alternatives
        return high.probabilities["5"] - low.probabilities["5"]

    frequencies = (trait_table.q2 == 5).groupby(trait_table.q1).mean()
    assert query_change("do") == pytest.approx(0, abs=0.005)
    assert query_change("given") == pytest.approx(frequencies[5] - frequencies[1], abs=0.08)


def test_the_option_sets_the_number_of_latent_variables(trait_table):
    without = learn(trait_table, latent="none")
    assert not without.latent_variables
    assert len(without.arcs) > 10
    assert [latent.name for latent in learn(trait_table, latent=2).latent_variables] == ["latent_1", "latent_2"]
    with pytest.raises(BnslError, match="at most 2"):
        learn(trait_table, latent=3)
    with pytest.raises(BnslError, match="auto, none or a number"):
        learn(trait_table, latent="two")


def test_every_file_has_the_latent_variable(trait_network, trait_table, tmp_path):
    trait_network.save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert summary["variables"] == 6
    assert [(entry["name"], sorted(entry["children"])) for entry in summary["latent_variables"]] == [
        ("latent_1", ITEMS)
    ]
    assert load_network(tmp_path / "network.bif").graph.pairs() == trait_network.arcs
    assert "stroke-dasharray" in (tmp_path / "network.svg").read_text("utf-8")
    assert list(load_model(tmp_path).sample(3)) == ITEMS
    # The bins of network.bif keep the dependence between two items.
    binned, full = (
        load_model(path).query("q2", {"q1": 5}).probabilities for path in (tmp_path / "network.bif", tmp_path)
    )
    assert list(binned.values()) == pytest.approx(list(full.values()), abs=0.025)

    (tmp_path / "true.csv").write_text("from,to\nq1,q2\n")
    for source in (tmp_path, tmp_path / "arcs.csv"):
        learned_graph, _ = read_graph_pair(str(source), str(tmp_path / "true.csv"))
        assert (sorted(learned_graph.names), learned_graph.pairs()) == (ITEMS, [])
    refitted = learn(trait_table, graph=tmp_path / "arcs.csv")
    assert (refitted.arcs, refitted.objections) == (trait_network.arcs, [])


def test_a_given_graph_reveals_a_missing_loading(trait_table):
    arcs = [("latent_1", item) for item in ITEMS[:5]]
    assert any("q6" in str(entry) for entry in learn(trait_table, graph=[*arcs, ("q1", "q6")]).objections)
    with pytest.raises(BnslError, match="needs 2 or more columns"):
        learn(trait_table, graph=arcs[:1])


def test_scores_and_likelihoods_equal_those_of_the_true_factor_model():
    rng = np.random.default_rng(1)
    trait = rng.normal(size=2300)
    frame = measure_trait(trait, rng)
    model = learn(frame[:2000]).model
    new_rows = frame[2000:]
    scores = model.latent_scores(new_rows)
    assert np.abs(scores.latent_1 - new_rows.sum(axis=1) / 7).mean() < 0.06
    assert ((scores.latent_1_low < trait[2000:]) & (trait[2000:] < scores.latent_1_high)).mean() == pytest.approx(
        0.9, abs=0.05
    )
    expected = -((new_rows**2).sum(axis=1) - new_rows.sum(axis=1) ** 2 / 7 + np.log(7) + 6 * np.log(2 * np.pi)) / 2
    with pytest.warns(UserWarning, match="sampled"):
        assert (model.log_likelihood(new_rows).log_likelihood - expected).mean() == pytest.approx(0, abs=0.06)


def test_correlated_traits_with_children_of_every_type_and_missing_values():
    rng = np.random.default_rng(2)
    first, second = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 1000).T
    frame = measure_trait(first, rng, "a").join(measure_trait(second, rng, "b"))
    frame["a1"] = np.exp(frame.a1)
    frame["a2"] = np.where(frame.a2 > 0.5, "yes", "no")
    frame["b1"] = np.array(["red", "green", "blue"])[np.digitize(frame.b1, [-0.7, 0.7])]
    frame["b2"] = np.digitize(frame.b2, [-1.5, -0.5, 0.5, 1.5])
    learned = learn(frame.mask(rng.random(frame.shape) < 0.02))
    assert list_children(learned) == [list(frame)[:6], list(frame)[6:]]
    assert {("latent_1", "latent_2"), ("latent_2", "latent_1")} & set(learned.arcs)


def test_factors_are_separated_from_a_sparse_graph():
    wrong_link_counts = []
    for factor_count in range(4):
        truth, data = simulate_random_network("linear", 1000, nodes=25, arcs_per_node=1, factors=factor_count)
        observed = [name for name in data.names if name.startswith("X")]
        learned = learn(data.reorder_columns(observed))
        true_edges = {frozenset(pair) for pair in truth.pairs() if set(pair) <= set(observed)}
        assert len(learned.latent_variables) == factor_count
        wrong_link_counts.append(len(true_edges ^ set(map(frozenset, learned.result.graph.pairs()))))
    assert np.mean(wrong_link_counts) <= 4


@pytest.mark.parametrize("name", ["sachs", "insurance", "hailfinder"])
def test_nonlinear_tables_are_not_taken_for_latent_variables(name):
    assert not learn(sample_dataset(name, 1000), sweeps=1).latent_variables


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_graph_is_not_taken_for_latent_variables(seed):
    _, data = simulate_random_network("linear", 1000, seed, nodes=10, arcs_per_node=3, max_parents=None)
    assert learn(data).arcs == learn(data, latent="none").arcs


@pytest.mark.parametrize("knowledge", [{"roots": ["dose"]}, {"tiers": [["dose"], ITEMS]}])
def test_knowledge_makes_a_column_the_cause_of_a_trait(knowledge):
    rng = np.random.default_rng(3)
    dose = rng.normal(size=800)
    frame = measure_trait(0.6 * dose + 0.8 * rng.normal(size=800), rng).assign(dose=dose)
    learned = learn(frame, knowledge=knowledge)
    assert ("dose", "latent_1") in learned.arcs
    assert learned.model.query("q1", do={"dose": 1}).mean == pytest.approx(0.6, abs=0.15)


def test_a_lone_binary_column_may_be_the_cause_of_a_trait():
    rng = np.random.default_rng(4)
    is_exposed = rng.integers(2, size=800)
    arcs = learn(measure_trait(is_exposed + rng.normal(size=800), rng).assign(exposed=is_exposed)).to_frame()
    assert arcs.direction_from[(arcs["from"] == "exposed") | (arcs.to == "exposed")].tolist() == ["undetermined"]


def test_an_effect_is_adjusted_for_a_confounder_that_is_measured_with_error():
    rng = np.random.default_rng(5)
    trait = rng.normal(size=3000)
    frame = measure_trait(trait, rng, count=4).assign(treated=(trait + rng.normal(size=3000) > 0).astype(int))
    frame["outcome"] = 0.3 * frame.treated + trait + rng.normal(size=3000)
    regression = np.linalg.lstsq(frame.drop(columns="outcome").assign(intercept=1), frame.outcome)[0][4]
    result = estimate_effect(frame, "treated", "outcome", knowledge={"tiers": [ITEMS[:4], ["treated"], ["outcome"]]})
    assert "latent_1" in result.adjustment_set
    assert regression > 0.5
    assert result.contrasts[0].estimate == pytest.approx(0.3, abs=0.12)


def test_an_effect_through_a_trait_is_not_adjusted_away():
    rng = np.random.default_rng(6)
    dose = rng.normal(size=800)
    [contrast] = estimate_effect(
        measure_trait(0.6 * dose + 0.8 * rng.normal(size=800), rng).assign(dose=dose), "dose", "q1"
    ).contrasts
    assert contrast.estimate == pytest.approx(0.6 * 1.35, abs=0.2)
    assert contrast.low < 0.1


def test_names_and_the_column_order_have_no_effect(trait_table, trait_network):
    assert learn(trait_table[ITEMS[::-1]]).latent_variables == trait_network.latent_variables
    assert pickle.loads(pickle.dumps(trait_network)).latent_variables == trait_network.latent_variables
    assert learn(trait_table.rename(columns={"q1": "Latent 1"})).names[-1] == "latent_2"


def test_the_bootstrap_and_cross_validation_keep_the_latent_variable(trait_table):
    assert list_children(learn(trait_table, bootstrap=2, sweeps=100)) == [ITEMS]
    validation = learn(trait_table, target="q1", sweeps=100).validation
    assert validation.measures["log_loss"] < validation.baseline["log_loss"] - 0.2


@pytest.mark.parametrize(("item_count", "row_count", "is_binary"), [(3, 300, False), (5, 1000, True)])
def test_a_battery_shows_its_strongly_correlated_factors(item_count, row_count, is_binary):
    rng = np.random.default_rng(7)
    traits = rng.multivariate_normal(np.zeros(3), (1 + np.eye(3)) / 2, row_count).T
    parts = [measure_trait(1.4 * trait, rng, prefix, item_count) for trait, prefix in zip(traits, "abc", strict=True)]
    frame = pd.concat(parts, axis=1)
    assert list_children(learn(frame > 0 if is_binary else frame)) == list(map(list, parts))
