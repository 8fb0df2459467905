"""The default algorithm on datasets that are known to cause errors in structure searches."""

import csv
from dataclasses import replace

import networkx
import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn, load_network, sample
from bnsl_cli.networks.sampling import forward_sample
from bnsl_cli.reading.text.scales import is_order_unrecoverable
from bnsl_cli.scores.catalogue import make_score
from tests.helpers import load_bundled_network, make_coded_dataset, sample_dataset


def get_edges(learned_network):
    return {frozenset(arc) for arc in learned_network.arcs}


def get_identified_arcs(learned_network):
    """Return the arcs whose direction is reported as identified by the data."""
    frame = learned_network.to_frame().query("direction_from == 'data'")
    return set(zip(frame["from"], frame["to"], strict=True))


def test_direction_of_a_single_edge_is_undetermined(cases_directory, tmp_path):
    learned_network = learn(cases_directory / "trial-direction/data.csv")
    assert learned_network.to_frame()[["direction_confidence", "direction_from"]].values.tolist() == [
        [pytest.approx(0.5, abs=0.1), "undetermined"]
    ]
    learned_network.save(tmp_path)
    assert "<polygon" not in (tmp_path / "network.svg").read_text()
    assert "arrowhead=none" in (tmp_path / "network.dot").read_text()


def test_identified_directions_on_alarm_have_high_precision_and_half_recall():
    true_arcs = set(load_bundled_network("alarm").graph.pairs())
    identified_arc_sets = [get_identified_arcs(learn(sample_dataset("alarm", 2000, seed))) for seed in range(3)]
    correct_count = sum(len(arcs & true_arcs) for arcs in identified_arc_sets)
    assert correct_count >= 0.5 * 3 * len(true_arcs)
    assert correct_count >= 0.95 * sum(map(len, identified_arc_sets))


@pytest.mark.parametrize("algorithm", ["posterior", "tabu"])
def test_latent_confounders_cause_no_identified_arc_into_a_root(algorithm):
    false_arc_count = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        age = rng.normal(size=(1, 1000))
        latent = rng.normal(size=(3, 1000))
        effects = rng.normal(0, 0.5, (9, 4)) @ np.vstack((age, latent)) + rng.normal(size=(9, 1000))
        frame = pd.DataFrame(effects.T).add_prefix("x").assign(age=age[0])
        false_arc_count += sum(child == "age" for _, child in get_identified_arcs(learn(frame, algorithm)))
    assert false_arc_count == 0


def test_redundant_columns_form_a_tree(cases_directory):
    learned_network = learn(cases_directory / "twin-columns/data.csv")
    assert networkx.is_tree(learned_network.to_networkx())
    assert learned_network.to_frame().confidence.min() > 0.99
    assert (
        "'height_cm', 'height_m', 'height_in', 'height_z', 'log_height' carry the same"
        in learned_network.table.notes[0]
    )


@pytest.mark.parametrize("copy_count", [6, 30])
@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_identical_columns_are_connected(copy_count, missing_fraction):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(dict.fromkeys(range(copy_count), rng.choice(list("xyz"), 300))).add_prefix("c")
    assert networkx.is_weakly_connected(learn(frame.mask(rng.random(frame.shape) < missing_fraction)).to_networkx())


def test_redundant_columns_satisfy_constraints(cases_directory):
    learned_network = learn(
        cases_directory / "twin-columns/data.csv", knowledge={"roots": ["height_m"], "leaves": ["height_z"]}
    )
    graph = learned_network.to_networkx()
    assert networkx.is_weakly_connected(graph)
    assert graph.in_degree["height_m"] == graph.out_degree["height_z"] == 0


def test_exclusive_or_gives_a_collider(cases_directory):
    arcs = learn(cases_directory / "sum-of-two/data.csv").arcs
    assert len(arcs) == 2
    assert arcs[0][1] == arcs[1][1]
    assert {*arcs[0], *arcs[1]} == {"v0", "v1", "xor"}


def test_a_noisy_exclusive_or_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=(40, 1000))
    codes[2] = codes[0] ^ codes[1] ^ (rng.random(1000) < 0.3)
    assert set().union(*get_edges(learn(make_coded_dataset(codes, [2] * 40)))) >= {"v0", "v1", "v2"}


@pytest.mark.parametrize("labels", [None, ["nie", "selten", "manchmal", "oft", "immer"], list("qzakm")])
def test_edges_are_independent_of_ordinal_labels(cases_directory, labels):
    numeric_frame = pd.read_csv(cases_directory / "scale-wording/numbers.csv")
    labelled_data = (
        numeric_frame.map(lambda level: labels[level - 1]) if labels else cases_directory / "scale-wording/words.csv"
    )
    assert (
        get_edges(learn(labelled_data))
        == get_edges(learn(numeric_frame))
        == {frozenset((f"q{k}", f"q{k + 1}")) for k in range(9)}
    )


def test_state_order_is_inferred_only_for_ordinal_dependence():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=500)
    order = np.array([3, 0, 4, 1, 2])
    levels = np.digitize(trait + rng.normal(size=(2, 500)), [-1.5, -0.5, 0.5, 1.5])
    data = make_coded_dataset(np.array([order[levels[0]], levels[1], rng.integers(6, size=500)]), [5, 5, 6])
    data = replace(data, states=(*data.states[:2], tuple("abcdef")), unordered=frozenset({"v0", "v2"}))
    state_ranks = make_score(data, "mixture").features.state_ranks
    assert list(state_ranks) == [0]
    assert state_ranks[0][order].tolist() in ([0, 1, 2, 3, 4], [4, 3, 2, 1, 0])


def test_state_order_is_hidden_unless_the_labels_imply_it():
    assert is_order_unrecoverable(("Poor", "Prole", "UpperMiddle", "Wealthy"))
    assert is_order_unrecoverable(("low", "high", "medium"))
    assert not is_order_unrecoverable(("high", "medium", "low"))


def test_unordered_states_with_few_rows_give_few_false_arcs():
    true_edges = {frozenset(arc) for arc in load_bundled_network("child").graph.pairs()}
    assert len(get_edges(learn(sample("child", 100).astype(str))) - true_edges) <= 6


def test_two_variables_give_a_weak_true_arc_and_few_false_arcs():
    counts = {("a", "x"): 117, ("a", "y"): 83, ("b", "x"): 83, ("b", "y"): 117}
    frame = pd.DataFrame([cell for cell, count in counts.items() for _ in range(count)], columns=["u", "v"])
    assert len(learn(frame).arcs) == 1
    noise = np.random.default_rng(0).integers(2, size=(60, 2, 400))
    assert np.mean([len(learn(make_coded_dataset(codes, [2, 2])).arcs) for codes in noise]) <= 0.05


def test_one_factor_model_is_connected_with_no_identified_direction(cases_directory):
    learned_network = learn(cases_directory / "one-factor-questionnaire/data.csv")
    assert networkx.is_weakly_connected(learned_network.to_networkx())
    assert not learned_network.warnings
    assert not get_identified_arcs(learned_network)


@pytest.mark.parametrize("algorithm", ["posterior", "hc"])
def test_rare_parent_configurations_are_smoothed(algorithm):
    rng = np.random.default_rng(0)
    causes = rng.choice(3, (4, 300), p=[0.6, 0.3, 0.1])
    codes = np.vstack((causes, rng.random(300) < 1 / (1 + np.exp(2 - 0.7 * causes.sum(axis=0)))))
    required = [(f"v{cause}", "v4") for cause in range(4)]
    cpt = learn(make_coded_dataset(codes, [3] * 4 + [2]), algorithm, knowledge={"required": required}).network.tables[4]
    expected = 1 / (1 + np.exp(2 - 0.7 * np.indices([3] * 4).sum(axis=0).ravel()))
    assert np.abs(cpt[:, 1] - expected).max() < 0.2


def test_cpts_converge_to_the_true_ones():
    true_network = load_network("asia")
    fitted_network = learn(
        forward_sample(true_network, 200_000, np.random.default_rng(0)),
        "hc",
        knowledge={"required": true_network.graph.pairs(), "max_parents": 2},
    ).network
    dysp = true_network.names.index("dysp")
    assert fitted_network.parents[dysp] == true_network.parents[dysp]
    assert fitted_network.tables[dysp] == pytest.approx(true_network.tables[dysp], abs=0.02)


def test_every_pair_is_written_with_its_probability(tmp_path):
    learned_network = learn(sample("asia", 300))
    learned_network.save(tmp_path)
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines()))
    confidence = {frozenset((row["from"], row["to"])): float(row["confidence"]) for row in rows}
    assert len(confidence) == 28
    assert all(confidence[frozenset(arc[:2])] == arc[2] for arc in learned_network.to_frame().values.tolist())
