"""Datasets, problems and metrics that many tests share."""

import csv
from functools import cache

import numpy as np
from hypothesis import strategies as st

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.problem import create_problem
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.networks.library import find_network, read_network
from bnsl_cli.networks.random import RandomNetworkSettings, generate_random_network
from bnsl_cli.networks.sampling import forward_sample
from bnsl_cli.registry import find_algorithm
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.search.driver import run_structure_search

SEED_STRATEGY = st.integers(0, 2**32)


@cache
def load_bundled_network(name):
    """Return the bundled network `name`."""
    return read_network(find_network(name))


def sample_dataset(name, row_count, seed=0):
    """Return `row_count` rows sampled from the bundled network `name`, with the columns shuffled."""
    rng = np.random.default_rng(seed)
    data = forward_sample(load_bundled_network(name), row_count, rng)
    return data.take_columns(rng.permutation(data.variable_count))


def make_coded_dataset(codes, cardinalities):
    """Return a dataset of `codes`, int[variable, row], with variables v0, v1, ... and states 0, 1, ..."""
    names = tuple(f"v{index}" for index in range(len(cardinalities)))
    states = tuple(tuple(map(str, range(cardinality))) for cardinality in cardinalities)
    return Dataset(codes, names, states)


def sample_markov_chain(rng, cardinalities, row_count):
    """Return a dataset in which each column copies the previous one with probability 0.6, and is otherwise uniform."""
    codes = [rng.integers(cardinalities[0], size=row_count)]
    for cardinality in cardinalities[1:]:
        is_copied = rng.random(row_count) < 0.6
        codes.append(np.where(is_copied, codes[-1] % cardinality, rng.integers(cardinality, size=row_count)))
    return make_coded_dataset(np.array(codes), cardinalities)


def read_csv(path):
    """Return the CSV file at `path` as a dataset of discrete variables, without type inference."""
    names, *rows = csv.reader(path.read_text().splitlines())
    columns = [np.unique(column, return_inverse=True) for column in zip(*rows, strict=True)]
    states = tuple(tuple(states.tolist()) for states, _ in columns)
    return Dataset(np.array([codes for _, codes in columns]), tuple(names), states)


def draw_random_dag(rng, variable_count, density):
    """Return a DAG, bool[parent, child], in which each pair is adjacent with probability `density`."""
    order = rng.permutation(variable_count)
    return np.triu(rng.random((variable_count, variable_count)) < density, 1)[np.ix_(order, order)]


def make_problem(data, **knowledge):
    """Return the problem for `data` with the default score. The keywords are the fields of `Knowledge`."""
    return create_problem(make_score(data), Knowledge(**knowledge).build_constraints(data.names))


def run_algorithm(data, name, knowledge=None, seed=0, cpu_limit=None, bootstrap=0, jobs=1, **params):
    """Return the result of the algorithm `name` with `params` on `data`. `knowledge` is a dict of its fields."""
    algorithm = find_algorithm(name)
    return run_structure_search(
        data, algorithm, algorithm.params(**params), Knowledge(**knowledge or {}), seed, cpu_limit, bootstrap, jobs
    )


def compute_skeleton_f1(graph, true_graph):
    """Return the F1 score of the edges of `graph` against those of `true_graph`, ignoring directions."""
    edges = {frozenset(pair) for pair in graph.pairs()}
    true_edges = {frozenset(pair) for pair in true_graph.pairs()}
    return 2 * len(edges & true_edges) / (len(edges) + len(true_edges))


def simulate_random_network(kind, row_count, seed=0, nodes=12, intervened=None, **settings):
    """Return the graph of a random network of the given `kind`, and `row_count` rows sampled from it."""
    true_network = generate_random_network(
        RandomNetworkSettings(kind=kind, nodes=nodes, seed=seed, **{"max_parents": 3} | settings)
    )
    return true_network.graph, forward_sample(true_network, row_count, np.random.default_rng(seed), intervened)
