"""Each parameter is passed to the search that it configures."""

import math

import numpy as np
import pytest

from bnsl_cli.core.params import ScoreParams
from bnsl_cli.registry import BUILT_IN_ALGORITHMS, find_algorithm
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import compute_graph_score, make_scorer
from tests import naive
from tests.helpers import run_algorithm, sample_dataset

# k2, chain-ga and boss-fci record no trace of the score.
TRACED_ALGORITHMS = [
    name
    for name in BUILT_IN_ALGORITHMS
    if issubclass(find_algorithm(name).params, ScoreParams) and name not in ("k2", "chain-ga", "boss-fci")
]
ASIA_DATA = sample_dataset("asia", 200)


@pytest.mark.parametrize("name", TRACED_ALGORITHMS)
@pytest.mark.parametrize(("score", "ess"), [("bdeu", 20.0), ("bic", 1.0)])
def test_search_maximises_the_configured_score_and_prior(name, score, ess):
    result = run_algorithm(ASIA_DATA, name, score=score, ess=ess, prior="sparse")
    arcs = result.graph.arcs
    families = [(child, np.flatnonzero(arcs[:, child]).tolist()) for child in range(ASIA_DATA.variable_count)]
    expected = sum(naive.compute_family_score(ASIA_DATA, child, parents, score, ess) for child, parents in families)
    expected -= sum(np.log(math.comb(ASIA_DATA.variable_count - 1, len(parents))) for _, parents in families)
    assert result.trace[-1][1] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["k2", "chain-ga", "posterior"])
def test_ess_changes_the_graph(name):
    low_ess_arc_count, high_ess_arc_count = (
        run_algorithm(ASIA_DATA, name, score="bdeu", ess=ess).graph.arcs.sum() for ess in (0.01, 100)
    )
    assert low_ess_arc_count < high_ess_arc_count


def test_the_mixture_is_fitted_before_a_search():
    result = run_algorithm(ASIA_DATA, "tabu", score="mixture")
    unfitted = compute_graph_score(make_scorer(make_score(ASIA_DATA, "mixture")), result.graph.arcs)
    assert result.trace[-1][1] > unfitted + 0.5


def test_posterior_samples_with_the_fitted_mixture(monkeypatch):
    fitted = run_algorithm(ASIA_DATA, "posterior").arc_probabilities
    monkeypatch.setattr(type(make_score(ASIA_DATA, "mixture")), "fit_to_graphs", lambda score, graphs: score)
    assert np.abs(run_algorithm(ASIA_DATA, "posterior").arc_probabilities - fitted).max() > 0.02


def test_each_genetic_variant_differs_from_the_others():
    data = sample_dataset("alarm", 200)
    names = ["ga", "sirg", "dig-sirg", "pare-dig-sirg", "spare-dig-sirg"]
    settings = [{"max_parents": 2, "generations": 30} | ({"alpha": 0.9} if name != "ga" else {}) for name in names]
    traces = [run_algorithm(data, name, **params).trace for name, params in zip(names, settings, strict=True)]
    assert len({tuple(score for _, score in trace) for trace in traces}) == len(names)


def test_result_has_both_the_cpdag_and_a_dag_extension():
    for name in ("pc", "gs", "ges"):
        result = run_algorithm(sample_dataset("asia", 2000), name)
        assert (result.pattern.kind, result.graph.kind) == ("cpdag", "dag")
        assert (result.graph.skeleton == result.pattern.skeleton).all()
        assert result.pattern.arcs.sum() > result.graph.arcs.sum()
