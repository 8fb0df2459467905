"""Comparisons of score-based searches with enumeration, naive reference implementations and each other."""

import numpy as np
import pytest
from hypothesis import given

from bnsl_cli.core.params import SearchParams
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.cpdag import compute_cpdag
from bnsl_cli.graph.dag import sort_topologically
from bnsl_cli.graph.graph import Graph
from bnsl_cli.registry import BUILT_IN_ALGORITHMS, find_algorithm
from tests import naive
from tests.helpers import (
    SEED_STRATEGY,
    compute_skeleton_f1,
    draw_random_dag,
    load_bundled_network,
    run_algorithm,
    sample_dataset,
)


def compute_mean_score(name, **params):
    """Return the mean score of the algorithm `name` on five samples of 1,000 rows from ALARM."""
    return np.mean(
        [run_algorithm(sample_dataset("alarm", 1000, seed), name, seed=seed, **params).score for seed in range(5)]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["hc", "tabu"])
def test_local_search_ends_at_a_local_optimum(name, seed):
    data = sample_dataset("sachs", 300, seed)
    score_graph = naive.make_graph_scorer(data)
    arcs = run_algorithm(data, name, seed=seed).graph.arcs
    assert max(map(score_graph, naive.iterate_neighbouring_dags(arcs))) <= score_graph(arcs) + 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_hill_climbing_follows_the_steepest_ascent(seed):
    data = sample_dataset("sachs", 500, seed).take_columns(list(range(8)))
    # K2 has no ties between the two directions of an arc, so the path is unique.
    score_graph = naive.make_graph_scorer(data, "k2")
    arcs = np.zeros((8, 8), bool)
    while score_graph(best_neighbour := max(naive.iterate_neighbouring_dags(arcs), key=score_graph)) > score_graph(
        arcs
    ):
        arcs = best_neighbour
    assert (run_algorithm(data, "hc", score="k2").graph.arcs == arcs).all()


def test_tabu_restarts_and_annealing_score_higher_than_hill_climbing():
    hill_climbing_score = compute_mean_score("hc")
    for name, params in [("tabu", {}), ("hc", {"restarts": 20}), ("annealing", {})]:
        assert compute_mean_score(name, **params) > hill_climbing_score + 10


def test_k2_equals_the_naive_implementation():
    data = sample_dataset("child", 300)
    arcs = np.zeros((data.variable_count, data.variable_count), bool)
    for child in range(1, data.variable_count):
        parents = []
        while True:
            parent_sets = [parents] + [[*parents, candidate] for candidate in range(child) if candidate not in parents]
            best_parents = max(parent_sets, key=lambda parent_set: naive.compute_family_score(data, child, parent_set))
            if best_parents == parents:
                break
            parents = best_parents
        arcs[parents, child] = True
    assert (run_algorithm(data, "k2", order="columns").graph.arcs == arcs).all()
    assert (run_algorithm(data, "k2", order=data.names).graph.arcs == arcs).all()
    with pytest.raises(BnslError, match=data.names[0]):
        run_algorithm(data, "k2", order=data.names[1:])


@pytest.mark.parametrize(("score", "row_count"), [("bdeu", 30), ("bdeu", 500), ("bic", 500), ("k2", 100), ("aic", 60)])
def test_exact_equals_enumeration(score, row_count):
    data = sample_dataset("sachs", row_count, row_count).take_columns(list(range(5)))
    dags = naive.enumerate_dags(5)
    score_graph = naive.make_graph_scorer(data, score)
    assert len(dags) == 29_281
    scores = np.array([score_graph(dag) for dag in dags])
    assert score_graph(run_algorithm(data, "exact", score=score).graph.arcs) == pytest.approx(scores.max())

    a, b, c, *_ = data.names
    knowledge = {"required": [(a, b)], "forbidden": [(c, a)], "max_parents": 1}
    is_legal = dags[:, 0, 1] & ~dags[:, 2, 0] & (dags.sum(axis=1).max(axis=1) <= 1)
    constrained_arcs = run_algorithm(data, "exact", knowledge, score=score).graph.arcs
    assert score_graph(constrained_arcs) == pytest.approx(scores[is_legal].max())


@pytest.mark.parametrize(("network_name", "row_count"), [("asia", 1000), ("sachs", 200), ("sachs", 2000)])
def test_exact_is_an_upper_bound_that_the_order_searches_attain(network_name, row_count):
    data = sample_dataset(network_name, row_count)
    optimal_score = run_algorithm(data, "exact").score
    for name in BUILT_IN_ALGORITHMS:
        if find_algorithm(name).returns != "skeleton" and name != "direct-lingam":
            params = {"score": "bdeu"} if issubclass(find_algorithm(name).params, SearchParams) else {}
            score = run_algorithm(data, name, **params).score
            assert score <= optimal_score + 1e-6, name
            assert name not in ("boss", "order-search") or score == pytest.approx(optimal_score), name


def test_exact_rejects_too_many_variables_and_warns_of_a_truncated_search():
    with pytest.raises(BnslError, match="at most 27 variables, and this data has 37"):
        run_algorithm(sample_dataset("alarm", 10), "exact")
    result = run_algorithm(sample_dataset("sachs", 500), "exact", max_families=60)
    assert "at most 2 parents" in result.warnings[0]
    assert not run_algorithm(sample_dataset("sachs", 500), "exact").warnings


@pytest.mark.parametrize("name", ["asia", "cancer", "earthquake", "survey"])
def test_ges_finds_the_true_class_from_a_large_sample(name):
    learned_graph = run_algorithm(sample_dataset(name, 500_000), "ges", score="bic").graph.reordered(
        load_bundled_network(name).names
    )
    assert (compute_cpdag(learned_graph.arcs) == compute_cpdag(load_bundled_network(name).graph.arcs)).all()


@pytest.mark.parametrize(("seed", "min_gain"), [*((seed, 0) for seed in range(6)), (0, 40), (1, 150)])
def test_ges_equals_a_search_through_every_dag_of_each_class(seed, min_gain):
    data = sample_dataset("sachs", 2000, seed).take_columns(list(range(6)))
    score_graph = naive.make_graph_scorer(data)
    arcs = np.zeros((6, 6), bool)
    for arc_count_change in (1, -1):
        while True:
            neighbours = [
                neighbour
                for dag in naive.enumerate_equivalent_dags(arcs)
                for neighbour in naive.iterate_neighbouring_dags(dag)
            ]
            candidates = [neighbour for neighbour in neighbours if neighbour.sum() == arcs.sum() + arc_count_change]
            best_neighbour = max(candidates, key=score_graph, default=arcs)
            gain = score_graph(best_neighbour) - score_graph(arcs)
            if not candidates or gain <= min_gain * arc_count_change + 1e-7:
                break
            arcs = best_neighbour
    assert (compute_cpdag(run_algorithm(data, "ges", min_gain=min_gain).graph.arcs) == compute_cpdag(arcs)).all()


def test_ges_omits_weak_edges_by_default_among_many_variables():
    data = sample_dataset("andes", 500)
    graph, unpenalised_graph = (run_algorithm(data, "ges", min_gain=min_gain).graph for min_gain in (None, 0))
    true_graph = load_bundled_network("andes").graph
    assert graph.arcs.sum() < unpenalised_graph.arcs.sum()
    assert compute_skeleton_f1(graph, true_graph) > compute_skeleton_f1(unpenalised_graph, true_graph)


@given(seed=SEED_STRATEGY)
def test_ges_satisfies_the_constraints_and_records_its_final_score(seed):
    rng = np.random.default_rng(seed)
    data = sample_dataset("sachs", 1000, seed % 3)
    required = draw_random_dag(rng, data.variable_count, 0.04)
    forbidden = (rng.random(required.shape) < 0.3) & ~required & ~np.eye(data.variable_count, dtype=bool)
    knowledge = {"required": Graph(data.names, required).pairs(), "forbidden": Graph(data.names, forbidden).pairs()}
    result = run_algorithm(data, "ges", knowledge)
    assert not (result.pattern.arcs & forbidden).any()
    assert (result.graph.skeleton == result.pattern.skeleton).all()
    assert result.score == pytest.approx(result.trace[-1][1])


def test_ges_in_the_true_order_finds_the_true_graph():
    true_graph = load_bundled_network("asia").graph
    tiers = [[true_graph.names[node]] for node in sort_topologically(true_graph.arcs)]
    assert (
        run_algorithm(sample_dataset("asia", 500_000), "ges", {"tiers": tiers}, score="bic").pattern.pairs()
        == true_graph.pairs()
    )


def test_sparse_candidate_scores_near_hill_climbing():
    assert compute_mean_score("sparse-candidate") == pytest.approx(compute_mean_score("hc"), rel=0.005)


@pytest.mark.parametrize("name", ["k2ga", "chain-ga"])
def test_evolved_orders_score_higher_than_a_random_order(name):
    assert compute_mean_score(name) > compute_mean_score("k2") + 50
