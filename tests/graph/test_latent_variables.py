"""Maximal ancestral graphs, and their recovery by FCI and BOSS-FCI."""

from itertools import combinations

import networkx
import numpy as np
import pytest
from hypothesis import given, settings

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.ancestral import build_ancestral_graph
from bnsl_cli.graph.graph import Graph
from tests.helpers import SEED_STRATEGY, draw_random_dag, run_algorithm


def generate_dag_with_latents(seed, size=8):
    names = tuple("abcdefgh"[:size])
    return Graph(names, draw_random_dag(np.random.default_rng(seed), size, 0.35)), names[:2]


@given(SEED_STRATEGY)
def test_a_pair_is_adjacent_if_no_observed_set_separates_it(seed):
    dag, latent_names = generate_dag_with_latents(seed)
    expected = set()
    digraph = networkx.DiGraph(dag.pairs())
    digraph.add_nodes_from(dag.names)
    for a, b in combinations(dag.names[2:], 2):
        others = [name for name in dag.names[2:] if name not in (a, b)]
        conditioning_sets = (set(given) for size in range(len(others) + 1) for given in combinations(others, size))
        if not any(networkx.is_d_separator(digraph, a, b, given) for given in conditioning_sets):
            expected |= {(x, y) for x, y in ((a, b), (b, a)) if not networkx.has_path(digraph, y, x)}
    assert set(build_ancestral_graph(dag, latent_names).pairs()) == expected


def learn_oracle_pag(dag, latent_names, name="fci", row_count=300, **params):
    """Return the algorithm's edge marks on rows whose sample correlations equal the model's exactly."""
    rng = np.random.default_rng(0)
    size = len(dag.names)
    noise = rng.normal(size=(row_count, size))
    noise = np.linalg.qr(noise - noise.mean(axis=0))[0].T
    weights = dag.arcs.T * rng.uniform(0.5, 1, (size, size))
    values = dict(zip(dag.names, np.linalg.solve(np.eye(size) - weights, noise), strict=True))
    names = tuple(variable for variable in dag.names if variable not in latent_names)
    data = Dataset(
        np.zeros((len(names), row_count), np.uint8),
        names,
        (("all",),) * len(names),
        None,
        {variable: values[variable] for variable in names},
    )
    result = run_algorithm(data, name, test="fisher-z", significance=0.99999, largest_separator=6, **params)
    edges = result.details["pag"]
    return {(a, b): edge[2].replace(">", "arrow") for a, edge, b in edges} | {
        (b, a): edge[0].replace("<", "arrow") for a, edge, b in edges
    }


@settings(max_examples=150)
@given(SEED_STRATEGY)
def test_oracle_tests_give_only_correct_marks(seed):
    dag, latent_names = generate_dag_with_latents(seed)
    true_arcs = set(build_ancestral_graph(dag, latent_names).pairs())
    marks = learn_oracle_pag(dag, latent_names)
    assert marks.keys() == true_arcs | {(b, a) for a, b in true_arcs}
    assert all(mark == "o" or (mark == "arrow") == (pair in true_arcs) for pair, mark in marks.items())


def test_boss_fci_gives_the_pag_of_fci_with_an_oracle_score_and_test():
    bidirected_count = 0
    for seed in range(300):
        dag, latent_names = generate_dag_with_latents(seed)
        # The unbiased variances of bic-g act as a penalty, which hides partial correlations below about 2 / row_count.
        marks = learn_oracle_pag(dag, latent_names, "boss-fci", 20_000, score="bic-g", penalty_discount=1e-6)
        assert marks == learn_oracle_pag(dag, latent_names), seed
        bidirected_count += any(marks[a, b] == marks[b, a] == "arrow" for a, b in marks)
    assert bidirected_count > 0


@pytest.mark.parametrize(
    ("arcs", "pair", "expected_marks"),
    [
        ("ac bc cd", "cd", ("-", "arrow")),  # rule 1
        ("ab hb hc dc", "bc", ("arrow", "arrow")),  # a latent confounder
        ("ab cb da dc db", "db", ("o", "arrow")),  # rule 3
        ("ab cb bd cd", "cd", ("-", "arrow")),  # rule 4
        ("ab ac bd cd", "bd", ("-", "arrow")),  # rule 9
        ("ab bc", "ab", ("o", "o")),
    ],
)
def test_identifiable_marks_are_oriented(arcs, pair, expected_marks):
    marks = learn_oracle_pag(Graph.from_pairs("abcdh", arcs.split()), ("h",))
    assert (marks[pair[1], pair[0]], marks[pair[0], pair[1]]) == expected_marks
