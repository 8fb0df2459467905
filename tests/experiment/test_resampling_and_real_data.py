import sys
from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.sortability import compute_sortability
from bnsl_cli.experiment.config import chambers
from bnsl_cli.experiment.sampling import write_experiment_datasets
from tests.helpers import draw_random_dag


def make_config(random_settings, design=""):
    return f"""
    networks: [{{random: {{nodes: 8, {random_settings}}}}}]
    rows: [300, 600]
    datasets: 3
    algorithms: [truth, boss]
    {design}
    """


@pytest.mark.parametrize("kind", ["discrete", "linear", "mixed", "dynamic"])
def test_each_dataset_is_judged_by_a_graph_of_its_own(workspace, kind):
    records = workspace.compute_records(make_config(f"kind: {kind}, resample: true"))
    truths = {key[2:]: record["arcs"] for key, record in records.items() if key[0] == "truth"}
    assert len({str(arcs) for arcs in truths.values()}) == 3
    assert all(truths[300, number] == truths[600, number] for number in (1, 2, 3))
    # Against another graph of this density, the mean would be about 0.43.
    assert np.mean([record["metrics"]["skeleton_f1"] for key, record in records.items() if key[0] == "boss"]) > 0.65


def test_without_resampling_the_datasets_share_one_graph(workspace):
    records = workspace.compute_records(make_config("kind: linear"))
    assert len({str(record["arcs"]) for key, record in records.items() if key[0] == "truth"}) == 1


def test_exported_truths_match_the_runs_with_hidden_variables(workspace):
    config = make_config("kind: mixed, states: 3, resample: true", "noise: {hidden: 0.25, merged: 0.2}")
    write_experiment_datasets(workspace.make_plan(config), workspace.output_directory)
    records = workspace.compute_records(config)
    for row in pd.read_csv(workspace.output_directory / "datasets.csv").itertuples():
        exported = pd.read_csv(workspace.output_directory / row.truth).to_numpy().tolist()
        assert exported == records["truth", row.network, row.rows, row.dataset]["arcs"]


def test_raw_variances_give_the_order_away_and_standardised_ones_do_not(workspace):
    settings = "kind: linear, min_weight: 0.5, max_weight: 2, resample: true"
    raw, standardised = (
        workspace.make_plan(make_config(settings, f"standardise: {flag}")).manifest.cases[0].sortability
        for flag in ("false", "true")
    )
    assert raw["variance"] > 0.9
    assert standardised == {"variance": 0.5, "r2": raw["r2"]}


def test_coefficients_lie_in_the_range_of_weights(workspace):
    config = make_config("kind: linear, min_weight: 1.5, max_weight: 2", "standardise: false")
    datasets = workspace.make_plan(config).conditions[1].datasets
    frame = pd.DataFrame(datasets.make_training_data(1).continuous_values)
    for child, arcs in pd.DataFrame(datasets.build_truth(1).pairs()).groupby(1):
        slopes = np.linalg.lstsq(frame[arcs[0]].assign(intercept=1), frame[child])[0][:-1]
        assert np.abs(slopes) == pytest.approx(np.full(len(arcs), 1.75), abs=0.4)
    with pytest.raises(BnslError, match="at most max_weight"):
        workspace.make_plan(make_config("kind: linear, min_weight: 2"))


@given(st.integers(0, 10_000))
def test_sortability_equals_the_count_over_enumerated_paths(seed):
    rng = np.random.default_rng(seed)
    arcs = draw_random_dag(rng, 6, 0.9)
    statistics = rng.integers(1, 4, 6).astype(float)
    graph = networkx.DiGraph(arcs)
    paths = (path for source in graph for target in graph for path in networkx.all_simple_paths(graph, source, target))
    ends = {(path[0], path[-1], len(path)) for path in paths if len(path) > 1}
    expected = np.mean([(np.sign(statistics[last] - statistics[first]) + 1) / 2 for first, last, _ in ends])
    assert compute_sortability(statistics, arcs) == pytest.approx(expected)


def simulate_device(row_count=100):
    red, noise = np.random.default_rng(0).normal(size=(2, row_count))
    return pd.DataFrame({"timestamp": np.arange(row_count), "red": red, "current": red + noise, "blue": 0.0})


def test_a_directory_supplies_each_table_that_has_true_arcs(workspace):
    for name in ("first", "second", "no-truth"):
        workspace.write_file(simulate_device()[["red", "current"]].to_csv(index=False), f"tables/{name}.csv")
    for name in ("first", "second"):
        workspace.write_file("from,to\nred,current\n", f"tables/{name}.arcs.csv")
    networks = workspace.make_plan("{networks: [tables], algorithms: [hc]}").manifest.networks
    assert {name: info.arcs for name, info in networks.items()} == dict.fromkeys(
        ("first", "second"), (("red", "current"),)
    )
    with pytest.raises(BnslError, match=r"NAME\.arcs\.csv"):
        workspace.make_plan("{networks: [scratch], algorithms: [hc]}")


def test_a_chamber_is_downloaded_once_and_cut_to_its_varying_variables(workspace, monkeypatch):
    requests = []

    def open_dataset(name, root):
        requests.append(name)
        return SimpleNamespace(get_experiment=lambda name: SimpleNamespace(as_pandas_dataframe=simulate_device))

    names = ["red", "blue", "current"]
    adjacency = pd.DataFrame([[0, 0, 1], [0, 0, 1], [0, 0, 0]], names, names)
    monkeypatch.setattr(chambers, "user_cache_dir", lambda name: workspace.scratch_directory)
    monkeypatch.setattr(chambers, "require_extra", lambda *arguments: None)
    monkeypatch.setitem(sys.modules, "causalchamber.datasets", SimpleNamespace(Dataset=open_dataset))
    monkeypatch.setitem(sys.modules, "causalchamber.ground_truth", SimpleNamespace(graph=lambda *arguments: adjacency))
    for _ in range(2):
        info = workspace.make_plan("{networks: [light-tunnel], algorithms: [hc]}").manifest.networks["light-tunnel"]
        assert (info.variables, info.arcs) == (("red", "current"), (("red", "current"),))
    assert requests == ["lt_interventions_standard_v1"]


def test_only_an_optional_network_is_skipped(workspace):
    config = "{{networks: [asia, {{use: absent.csv, optional: {}}}], rows: 10, algorithms: [hc]}}"
    plan = workspace.make_plan(config.format("true"))
    assert list(plan.manifest.networks) == ["asia"]
    assert "absent.csv" in plan.notes[0]
    with pytest.raises(BnslError, match=r"absent\.csv"):
        workspace.make_plan(config.format("false"))
