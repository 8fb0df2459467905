from collections import Counter
from math import log2

import pytest

from bnsl_cli import load_network
from bnsl_cli.distributions.fixed.dirichlet_counts import count_family
from bnsl_cli.export.root_suggestion import suggest_roots
from bnsl_cli.export.samples import draw_seeded_sample
from bnsl_cli.pipeline.arcs import LearnedArc, compute_conditional_mutual_information


def test_suggested_roots_are_exogenous_and_nonadjacent():
    edges = [("dose", "pain"), ("dose", "sleep"), ("dose", "mood"), ("Age", "dose"), ("sex", "Age"), ("race", "pain")]
    arcs = [LearnedArc(a, b, 1, 0.5, "undetermined", 0) for a, b in edges]
    assert 'knowledge={"roots": ["Age", "race"]}, which orients at least 3 of the 6' in suggest_roots(arcs, None)
    assert 'knowledge={"roots": ["sex", "race"]}' in suggest_roots(arcs, target="Age")
    assert suggest_roots([LearnedArc("a", "b", 1, 1, "data", 0)], None) == ""


@pytest.mark.parametrize("outcome", ["died", "age_at_death", "treatment_response", "year of relapse"])
def test_an_outcome_with_many_edges_is_not_suggested_as_a_root(outcome):
    suggestion = suggest_roots([LearnedArc(name, outcome, 1, 0.5, "undetermined", 0) for name in "abc"], None)
    assert outcome not in suggestion
    assert "tiers" in suggestion


def test_strength_is_conditional_mutual_information():
    data = draw_seeded_sample(load_network("asia"), 500, 0)

    def compute_entropy(*columns):
        counts = Counter(map(tuple, data.codes[list(columns)].T))
        return -sum(count / 500 * log2(count / 500) for count in counts.values())

    expected = [
        compute_entropy(7, z) + compute_entropy(x, z) - compute_entropy(7, x, z) - compute_entropy(z)
        for x, z in ((4, 5), (5, 4))
    ]
    assert compute_conditional_mutual_information(count_family(data, 7, [4, 5])) == pytest.approx(expected)
