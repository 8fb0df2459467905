"""BOSS-FCI on linear networks with latent variables."""

from dataclasses import replace

import numpy as np
import pytest

from bnsl_cli.errors import BnslError
from bnsl_cli.graph.ancestral import build_ancestral_graph
from tests.helpers import compute_skeleton_f1, run_algorithm, simulate_random_network


def simulate_with_latents(seed, row_count=1000, arcs_per_node=2):
    """Return the true MAG and the rows of 20 variables, after hiding 4 more that each have two children or more."""
    dag, data = simulate_random_network(
        "linear", row_count, seed, nodes=24, arcs_per_node=arcs_per_node, max_parents=None
    )
    confounders = np.flatnonzero(dag.arcs.sum(axis=1) >= 2)
    latent_names = tuple(dag.names[node] for node in np.random.default_rng(seed).permutation(confounders)[:4])
    observed_names = [name for name in data.names if name not in latent_names]
    return build_ancestral_graph(dag, latent_names), replace(data.reorder_columns(observed_names), user_order=None)


def test_adjacencies_beat_those_of_fci():
    differences = []
    for seed in range(20):
        mag, data = simulate_with_latents(seed)
        boss_fci_f1 = compute_skeleton_f1(run_algorithm(data, "boss-fci", score="bic-g").graph, mag)
        differences.append(boss_fci_f1 - compute_skeleton_f1(run_algorithm(data, "fci", test="fisher-z").graph, mag))
    assert np.mean(differences) > 2 * np.std(differences, ddof=1) / np.sqrt(len(differences))


def test_arrowheads_are_more_precise_than_those_of_fci():
    def compute_arrowhead_precision(result, mag):
        pag = result.details["pag"]
        arrowheads = {(a, b) for a, edge, b in pag if edge[2] == ">"} | {(b, a) for a, edge, b in pag if edge[0] == "<"}
        return len(arrowheads & set(mag.pairs())) / len(arrowheads)

    differences = [
        compute_arrowhead_precision(run_algorithm(data, "boss-fci", score="bic-g"), mag)
        - compute_arrowhead_precision(run_algorithm(data, "fci", test="fisher-z"), mag)
        for mag, data in map(simulate_with_latents, range(20))
    ]
    assert np.mean(differences) > 2 * np.std(differences, ddof=1) / np.sqrt(len(differences))


@pytest.mark.parametrize("params", [{"penalty_discount": 50}, {"significance": 1e-12}])
def test_a_stricter_score_or_test_gives_fewer_edges(params):
    data = simulate_with_latents(0)[1]
    default_pag = run_algorithm(data, "boss-fci", score="bic-g").details["pag"]
    assert len(run_algorithm(data, "boss-fci", score="bic-g", **params).details["pag"]) < len(default_pag)


def test_tiers_put_an_arrowhead_at_the_later_variable():
    data = simulate_with_latents(0)[1]
    early_names, late_names = data.names[:10], data.names[10:]
    pag = run_algorithm(data, "boss-fci", {"tiers": (early_names, late_names)}, score="bic-g").details["pag"]
    late_marks = [edge[0 if a in late_names else 2] for a, edge, b in pag if (a in late_names) != (b in late_names)]
    assert late_marks
    assert set(late_marks) <= {"<", ">"}


def test_required_arcs_are_refused():
    data = simulate_with_latents(0)[1]
    with pytest.raises(BnslError, match="boss-fci does not support the constraint 'required'"):
        run_algorithm(data, "boss-fci", {"required": [data.names[:2]]})


def test_pag_is_reported_at_the_cpu_limit():
    result = run_algorithm(simulate_with_latents(0)[1], "boss-fci", score="bic-g", restarts=10**9, cpu_limit=0.2)
    assert result.status == "capped"
    assert len(result.details["pag"]) == result.graph.arcs.sum() > 0
