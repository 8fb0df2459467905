import itertools
from dataclasses import replace

import numpy as np
import pytest

from bnsl_cli.core.algorithm import algorithm
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.errors import BnslError
from bnsl_cli.search.bootstrap import estimate_bootstrap_probabilities
from bnsl_cli.search.driver import compute_bdeu_score, run_structure_search
from tests.helpers import compute_skeleton_f1, load_bundled_network, make_coded_dataset, run_algorithm, sample_dataset


def mask_random_values(data, missing_fraction, seed=0):
    """Return `data` with each value missing completely at random, with probability `missing_fraction`."""
    is_missing = np.random.default_rng([seed, 1]).random(data.codes.shape) < missing_fraction
    return replace(data, codes=np.where(is_missing, MISSING, data.codes))


def test_20_percent_missing_values_barely_reduce_f1_on_alarm():
    true_graph = load_bundled_network("alarm").graph
    f1_losses = []
    for seed in range(3):
        data = sample_dataset("alarm", 1000, seed)
        complete_graph = run_algorithm(data, "tabu").graph
        incomplete_graph = run_algorithm(mask_random_values(data, 0.2, seed), "tabu").graph
        f1_losses.append(
            compute_skeleton_f1(complete_graph, true_graph) - compute_skeleton_f1(incomplete_graph, true_graph)
        )
    assert np.mean(f1_losses) <= 0.08


INDEPENDENT_DATASETS = [
    make_coded_dataset(np.random.default_rng(seed).integers(2, size=(9, 400)), [2] * 9) for seed in range(50)
]


@pytest.mark.parametrize("missing_fraction", [0.05, 0.2, 0.5])
def test_missing_values_add_no_false_arcs_between_independent_columns(missing_fraction):
    complete_arc_count = sum(run_algorithm(dataset, "tabu").graph.arcs.sum() for dataset in INDEPENDENT_DATASETS)
    assert (
        sum(
            run_algorithm(mask_random_values(dataset, missing_fraction), "tabu").graph.arcs.sum()
            for dataset in INDEPENDENT_DATASETS
        )
        <= complete_arc_count
    )


def test_few_missing_values_barely_change_the_score():
    for dataset in INDEPENDENT_DATASETS:
        complete_result = run_algorithm(dataset, "tabu")
        incomplete_result = run_algorithm(mask_random_values(dataset, 0.001), "tabu")
        assert compute_bdeu_score(dataset, incomplete_result.graph) > complete_result.score - 0.5


@pytest.mark.parametrize(("missing_count", "expected_count"), [(1, 1), (5, 3), (14, 4)])
def test_default_algorithm_uses_one_imputation_per_percent_missing(missing_count, expected_count):
    data = sample_dataset("asia", 200)
    data.codes[0, :missing_count] = MISSING
    assert run_algorithm(replace(data), "posterior").details["imputations"] == expected_count


def test_entirely_missing_column_is_isolated():
    data = sample_dataset("asia", 200)
    data.codes[0] = MISSING
    assert not run_algorithm(replace(data), "tabu", score="aic").graph.skeleton[0].any()


def test_warning_from_a_later_imputation_is_reported():
    calls = itertools.count()

    @algorithm("warning")
    def warn_on_third_call(problem, params, run):
        should_warn = next(calls) == 2
        run.output.warnings += ["Example warning."] * should_warn
        return problem.graph(problem.required)

    result = run_structure_search(
        mask_random_values(sample_dataset("asia", 100), 0.1),
        warn_on_third_call,
        warn_on_third_call.params(),
        Knowledge(),
    )
    assert result.warnings == ["Example warning."]


def test_trees_remain_spanning_with_missing_values():
    data = mask_random_values(sample_dataset("child", 60), 0.1)
    assert [run_algorithm(data, name).graph.arcs.sum() for name in ("mwst", "tan")] == [19, 37]


def test_the_bootstrap_of_a_superstructure_counts_its_edges():
    result = run_algorithm(sample_dataset("alarm", 1000), "opt0ss", bootstrap=10)
    assert 2 * result.arc_probabilities[result.graph.arcs].mean() > 0.9


def test_bootstrap_at_the_cpu_limit_counts_only_the_searches_that_finished():
    data = sample_dataset("asia", 1000)
    result = run_algorithm(data, "hc", bootstrap=100_000, cpu_limit=0.3)
    pair = [data.names.index("smoke"), data.names.index("bronc")]
    assert result.arc_probabilities[pair, pair[::-1]].sum() > 0.95
    assert "of 100000 bootstrap searches" in result.warnings[0]


def test_pc_at_the_cpu_limit_returns_only_tested_pairs():
    result = run_algorithm(sample_dataset("alarm", 1000), "pc", cpu_limit=1e-9)
    assert (result.status, result.graph.pairs()) == ("capped", [])


def test_bootstrap_satisfies_constraints_and_is_independent_of_jobs():
    data = mask_random_values(sample_dataset("asia", 2000), 0.02)
    knowledge = {"tiers": [["xray"], ["either"]]}
    serial, parallel = (run_algorithm(data, "hc", knowledge, bootstrap=20, jobs=jobs) for jobs in (1, 2))
    assert (serial.arc_probabilities == parallel.arc_probabilities).all()
    assert serial.graph.pairs() == parallel.graph.pairs()

    def get_arc_probability(parent, child):
        return serial.arc_probabilities[data.names.index(parent), data.names.index(child)]

    assert get_arc_probability("either", "xray") == 0
    assert get_arc_probability("smoke", "bronc") + get_arc_probability("bronc", "smoke") > 0.9
    assert get_arc_probability("asia", "dysp") + get_arc_probability("dysp", "asia") < 0.5


def test_each_bootstrap_replicate_draws_rows_with_replacement():
    row_count = 2000
    data = replace(
        make_coded_dataset(np.zeros((2, row_count), int), [2, 2]), continuous_values={"v0": np.arange(float(row_count))}
    )
    replicates = []

    def record_rows(replicate, _):
        replicates.append(replicate.continuous_values["v0"])
        return np.zeros((2, 2), bool)

    estimate_bootstrap_probabilities(data, Knowledge().build_constraints(data.names), record_rows, 5, Run())
    assert [len(rows) for rows in replicates] == [row_count] * 5
    row_sets = [frozenset(rows) for rows in replicates]
    assert len(set(row_sets)) == 5
    assert [len(rows) / row_count for rows in row_sets] == pytest.approx([1 - 1 / np.e] * 5, abs=0.03)


def test_bootstrap_counts_an_undirected_edge_half_in_each_direction():
    data = sample_dataset("asia", 1000)
    pair = data.take_columns([data.names.index("smoke"), data.names.index("bronc")])
    assert run_algorithm(pair, "hc", bootstrap=7).arc_probabilities.tolist() == [[0, 0.5], [0.5, 0]]


@pytest.mark.parametrize(
    ("knowledge", "expected_message"),
    [
        ({"forbidden": [("smok", "lung")]}, "no variable 'smok'. Did you mean 'smoke'"),
        ({"tiers": [["Lung"]]}, "Did you mean 'lung'"),
        ({"tiers": [["lung"], ["lung"]]}, "in tiers 1 and 2"),
        ({"required": [("tub", "lung"), ("lung", "tub")]}, "form a cycle"),
        ({"required": [("tub", "lung")], "forbidden": [("tub", "lung")]}, "is also forbidden"),
        ({"required": [("tub", "lung")], "tiers": [["lung"], ["tub"]]}, "runs against the tiers"),
        ({"required": [("tub", "lung")], "max_parents": 0}, "1 required parents, but max_parents is 0"),
    ],
)
def test_conflicting_knowledge_is_rejected(knowledge, expected_message):
    with pytest.raises(BnslError, match=expected_message):
        run_algorithm(sample_dataset("asia", 10), "hc", knowledge)


@pytest.mark.parametrize("code", [2, 256, -2, 0.5])
def test_a_code_outside_the_states_is_rejected(code):
    with pytest.raises(BnslError, match="not the index of one of its states"):
        Dataset(np.array([[0, code]]), ("a",), (("x", "y"),))
