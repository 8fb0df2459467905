from collections import Counter

import numpy as np
import pytest

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.fitting.orientation import ORIENTATION_THRESHOLD
from bnsl_cli.graph.graph import Graph
from bnsl_cli.pipeline.arcs import describe_arcs

NAMES = tuple("abcd")
ROW_COUNT = 5000


def orient_arcs(arcs, probabilities=None, **knowledge):
    """Return each LearnedArc by its two letters, on data in which a variable is the sum of its parents and noise."""
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=ROW_COUNT) for name in NAMES}
    for parent, child in arcs:
        columns[child] += columns[parent]
    data = Dataset(np.zeros((4, ROW_COUNT), np.uint8), NAMES, (("all",),) * 4, continuous_values=columns)
    arc_probabilities = None
    if probabilities is not None:
        arc_probabilities = np.array([[probabilities.get(parent + child, 0.0) for child in NAMES] for parent in NAMES])
    constraints = Knowledge(**knowledge).build_constraints(NAMES)
    models = FittedModels(data, Graph.from_pairs(NAMES, arcs).arcs, constraints, arc_probabilities)
    learned_arcs = describe_arcs(models, Counter())
    for arc in learned_arcs:
        assert (arc.direction_confidence >= ORIENTATION_THRESHOLD) == (arc.direction_from != "undetermined")
    return {arc.parent + arc.child: arc for arc in learned_arcs}


def list_direction_sources(*args, **knowledge):
    return [arc.direction_from for arc in orient_arcs(*args, **knowledge).values()]


def test_a_collider_orients_its_arcs_and_their_descendants():
    assert list_direction_sources(["ab", "bc"]) == ["undetermined"] * 2
    assert list_direction_sources(["ac", "bc", "cd"]) == ["data"] * 3


@pytest.mark.parametrize(
    "knowledge", [{"tiers": [["a"], ["b"]]}, {"required": [("a", "b")]}, {"forbidden": [("b", "a")]}]
)
def test_knowledge_orients_an_arc_and_its_descendants(knowledge):
    assert list_direction_sources(["ab", "bc"], **knowledge) == ["knowledge", "knowledge"]
    assert list_direction_sources(["ab", "ac"], **knowledge) == ["knowledge", "undetermined"]
    assert list_direction_sources(["ab", "cb"], **knowledge) == ["knowledge", "data"]


def test_the_search_raises_the_confidence_but_cannot_settle_a_pair():
    even, certain = (orient_arcs(["ab"], {"ab": forward, "ba": 1 - forward})["ab"] for forward in (0.5, 1))
    assert even.direction_confidence == pytest.approx(0.5, abs=0.001)
    assert 0.7 < certain.direction_confidence < ORIENTATION_THRESHOLD


def test_a_collider_settles_a_direction_that_the_search_doubts():
    arc = orient_arcs(["ac", "bc"], {"ac": 0.6, "ca": 0.2, "bc": 1})["ac"]
    assert (arc.confidence, arc.direction_from) == (0.8, "data")


def test_the_evidence_opposes_an_arc_out_of_a_collider():
    rng = np.random.default_rng(0)
    first, second, noise, unrelated = rng.normal(size=(4, ROW_COUNT))
    columns = dict(zip(NAMES, (first, second, first + second + noise, unrelated), strict=True))
    data = Dataset(np.zeros((4, ROW_COUNT), np.uint8), NAMES, (("all",),) * 4, continuous_values=columns)
    models = FittedModels(data, Graph.from_pairs(NAMES, ["ac", "cb"]).arcs, Knowledge().build_constraints(NAMES))
    assert models.direction_confidence.probabilities[2, 1] < 0.1
