import math
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest

from bnsl_cli import learn
from bnsl_cli.algorithms.posterior import chain, graph_prior
from bnsl_cli.algorithms.posterior.proposals import build_pair_proposal
from bnsl_cli.algorithms.posterior.sampler import DagSampler, run_chains
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.registry import find_algorithm
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.search.complete_data import search_complete_data
from tests import naive
from tests.helpers import (
    compute_skeleton_f1,
    load_bundled_network,
    make_coded_dataset,
    make_problem,
    run_algorithm,
    sample_dataset,
    simulate_random_network,
)


def compute_urn_probability(draws, weights):
    """Return the unnormalised probability of the sequence `draws` from a Pólya urn with base `weights`."""
    base_measure = graph_prior.URN_CONCENTRATION * np.array(weights) / sum(weights)
    counts = Counter()
    probability = 1.0
    for draw in draws:
        probability *= counts[draw] + base_measure[draw]
        counts[draw] += 1
    return probability


def compute_out_degree_probability(out_degrees):
    weights, decays = np.transpose(graph_prior.OUT_DEGREE_COMPONENTS)
    base_weights = [weights * (1 - decays) @ decays**degree for degree in range(len(out_degrees) + 1)]
    return compute_urn_probability(out_degrees, base_weights)


@cache
def compute_arc_count_probabilities(variable_count):
    """Return the unnormalised probability of each sum of out-degrees, by enumeration."""
    probabilities = Counter()
    for out_degrees in product(range(variable_count + 1), repeat=variable_count):
        probabilities[sum(out_degrees)] += compute_out_degree_probability(out_degrees)
    return probabilities


def compute_naive_log_prior(arcs):
    """Return the log prior of drawing in-degrees and out-degrees from two urns, and matching endpoints at random."""
    in_degrees = arcs.sum(axis=0).tolist()
    out_degrees = arcs.sum(axis=1).tolist()
    arc_count = int(arcs.sum())
    in_degree_weights = [graph_prior.IN_DEGREE_DECAY**degree for degree in range(len(arcs) + 1)]
    probability = compute_urn_probability(in_degrees, in_degree_weights) * compute_out_degree_probability(out_degrees)
    matching_count = math.factorial(arc_count) / math.prod(map(math.factorial, in_degrees + out_degrees))
    return math.log(probability / compute_arc_count_probabilities(len(arcs))[arc_count] / matching_count)


@cache
def compute_all_log_priors(variable_count):
    return np.array([compute_naive_log_prior(dag) for dag in naive.enumerate_dags(variable_count)])


@pytest.mark.parametrize(
    ("variable_count", "row_count", "score", "has_constraints"),
    [(4, 40, "bdeu", False), (4, 300, "bdeu", False), (5, 100, "k2", False), (5, 300, "k2", True)],
)
def test_sampler_matches_enumeration(variable_count, row_count, score, has_constraints):
    data = sample_dataset("sachs", row_count)
    data = data.take_columns([data.names.index(name) for name in ("PKA", "Raf", "Mek", "Erk", "PKC")[:variable_count]])
    dags = naive.enumerate_dags(variable_count)
    scores = np.fromiter(map(naive.make_graph_scorer(data, score), dags), float)
    log_weights = compute_all_log_priors(variable_count) + scores
    knowledge = {}
    if has_constraints:
        knowledge = {"required": [("Erk", "PKC")], "forbidden": [("Raf", "Mek")], "max_parents": 2}
        log_weights[~dags[:, 3, 4] | dags[:, 1, 2] | (dags.sum(axis=1).max(axis=1) > 2)] = -np.inf
    expected = np.average(dags, axis=0, weights=np.exp(log_weights - log_weights.max()))
    assert ((expected > 0.1) & (expected < 0.9)).sum() >= 4, "at least 4 arcs must be uncertain"
    result = run_algorithm(data, "posterior", knowledge, score=score, sweeps=100_000)
    assert result.arc_probabilities == pytest.approx(expected, abs=0.015)
    assert result.details["chains_agree"]


def test_result_is_independent_of_jobs():
    serial, parallel = (run_algorithm(sample_dataset("child", 200), "posterior", jobs=jobs) for jobs in (1, 2))
    assert (serial.arc_probabilities == parallel.arc_probabilities).all()
    assert serial.graph.pairs() == parallel.graph.pairs()


def test_allowance_for_fits_limits_the_work_and_keeps_the_result_independent_of_jobs(monkeypatch):
    true_graph, data = simulate_random_network("mixed", 500)
    unlimited = run_algorithm(data, "posterior", latent="none")
    monkeypatch.setattr(chain, "FIT_NANOSECONDS_PER_STEP", 20)
    serial, parallel = (run_algorithm(data, "posterior", latent="none", jobs=jobs) for jobs in (1, 3))
    assert serial.costs["calls"] < unlimited.costs["calls"] / 2
    assert (serial.arc_probabilities == parallel.arc_probabilities).all()
    assert serial.status == "ok"
    assert compute_skeleton_f1(serial.graph, true_graph) > 0.8


def test_chains_are_divided_among_the_imputations():
    """Two imputations disagree on which variable depends on the first, so each pair has half of the probability."""
    rng = np.random.default_rng(0)
    cause, noise = rng.integers(2, size=(2, 300))
    effect = cause ^ (rng.random(300) < 0.1)
    first, second = (
        make_coded_dataset(np.array([cause, *others]), [2] * 3) for others in permutations((effect, noise))
    )
    posterior, run = find_algorithm("posterior"), Run()
    search_complete_data(
        first, Knowledge().build_constraints(first.names), posterior, posterior.params(), run, [second]
    )
    confidences = run.output.arc_probabilities + run.output.arc_probabilities.T
    assert confidences[0, 1:] == pytest.approx([0.55, 0.55], abs=0.1)


def test_posterior_outperforms_score_maximisation_and_confident_edges_are_precise():
    true_graph = load_bundled_network("alarm").graph
    f1_gains = []
    is_correct = []
    for seed in range(4):
        data = sample_dataset("alarm", 100, seed)
        result = run_algorithm(data, "posterior")
        f1_gains.append(
            compute_skeleton_f1(result.graph, true_graph)
            - compute_skeleton_f1(run_algorithm(data, "boss").graph, true_graph)
        )
        is_confident = result.arc_probabilities + result.arc_probabilities.T >= 0.9
        is_correct += true_graph.reordered(data.names).skeleton[is_confident].tolist()
    assert min(f1_gains) > 0
    assert np.mean(is_correct) >= 0.9


def test_independent_columns_give_almost_no_arcs():
    data = sample_dataset("child", 300)
    rng = np.random.default_rng(0)
    datasets = [replace(data, codes=rng.permuted(data.codes, axis=1)) for _ in range(40)]
    assert np.mean([run_algorithm(dataset, "posterior").graph.arcs.sum() for dataset in datasets]) <= 0.2


def test_delayed_acceptance_preserves_the_stationary_distribution():
    data = sample_dataset("alarm", 60)
    data = data.take_columns([data.names.index(name) for name in ("HR", "CATECHOL", "HRBP", "CO")])
    problem = replace(make_problem(data), score=make_score(data, "mixture"))
    dags = naive.enumerate_dags(4)
    scores = [sum(problem.family_score(child, np.flatnonzero(dag[:, child])) for child in range(4)) for dag in dags]
    log_weights = compute_all_log_priors(4) + scores
    expected = np.average(dags, axis=0, weights=np.exp(log_weights - log_weights.max()))
    proposal = build_pair_proposal(problem.allowed, np.zeros((4, 4)), np.zeros((4, 4)))
    [chains] = run_chains([DagSampler(problem, proposal, Run().rng)], ["annealing", "orders"] * 4, 100_000, Run())
    assert np.mean([chain.arc_frequencies for chain in chains], axis=0) == pytest.approx(expected, abs=0.015)


def test_short_chains_are_reported_as_unconverged():
    data = sample_dataset("alarm", 1000)
    short, full = (run_algorithm(data, "posterior", sweeps=sweep_count).details for sweep_count in (5, 1500))
    assert (short["chains_agree"], full["chains_agree"]) == (False, True)
    assert full["largest_standard_error"] < short["largest_standard_error"]


@pytest.mark.parametrize("threshold", [0.2, 0.95])
def test_threshold_selects_exactly_the_edges_above_it(threshold):
    data = sample_dataset("child", 100)
    result = run_algorithm(data, "posterior", threshold=threshold)
    assert (result.graph.skeleton == (result.arc_probabilities + result.arc_probabilities.T > threshold)).all()
    assert (result.graph.skeleton != run_algorithm(data, "posterior").graph.skeleton).any()


def test_chains_complete_their_burn_in_under_a_cpu_limit():
    result = run_algorithm(sample_dataset("child", 1000), "posterior", sweeps=10**7, cpu_limit=1.0)
    assert result.status == "capped"
    assert compute_skeleton_f1(result.graph, load_bundled_network("child").graph) > 0.9


def test_chains_without_samples_report_no_probabilities():
    result = run_algorithm(sample_dataset("child", 1000), "posterior", cpu_limit=1e-9)
    assert result.arc_probabilities is None
    assert "no confidences" in result.warnings[0]


def test_missing_values_preserve_probabilities_and_constraints():
    data = sample_dataset("asia", 1000)
    is_missing = np.random.default_rng(1).random(data.codes.shape) < 0.1
    data = replace(data, codes=np.where(is_missing, MISSING, data.codes))
    result = run_algorithm(data, "posterior", {"tiers": [["bronc"], ["smoke"]]})
    smoke, bronc = data.names.index("smoke"), data.names.index("bronc")
    assert ("bronc", "smoke") in result.graph.pairs()
    assert result.arc_probabilities[bronc, smoke] > 0.9
    assert result.arc_probabilities[smoke, bronc] == 0


def test_burn_in_on_a_subsample_finds_an_arc_that_requires_all_rows():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.random((4, 400_000)) < 0.5
    strong = rng.random(a.shape) < 0.1 + 0.4 * a + 0.4 * b
    weak = rng.random(a.shape) < 0.494 + 0.012 * c
    data = Dataset(np.array([a, b, c, noise, strong, weak], np.uint8), (*"abc", "noise", "s", "w"), (("0", "1"),) * 6)
    pairs = learn(data).result.graph.pairs()
    assert {frozenset(pair) for pair in pairs} == {frozenset("as"), frozenset("bs"), frozenset("cw")}
    assert {("a", "s"), ("b", "s")} < set(pairs)
    assert len(learn(data.take_rows(np.arange(15_000))).result.graph.pairs()) == 2
