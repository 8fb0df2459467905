"""AUROC, average precision and calibration error, against scikit-learn."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score

from bnsl_cli.evaluation.ranking import compute_ranking_metrics, convert_arcs_to_scores
from bnsl_cli.graph.graph import Graph

NAMES = tuple("abcdefghi")
OFF_DIAGONAL = ~np.eye(len(NAMES), dtype=bool)


def draw_truth_and_scores(seed):
    rng = np.random.default_rng(seed)
    arcs = np.triu(rng.random(OFF_DIAGONAL.shape) < 0.4, 1)
    return Graph(NAMES, arcs), 0.7 * rng.random(arcs.shape) + 0.3 * arcs


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("lagged_names", [(), ("a", "b", "c")])
def test_curve_areas_equal_those_of_scikit_learn(decimals, lagged_names):
    is_counted = OFF_DIAGONAL.copy()
    is_counted[: len(lagged_names), : len(lagged_names)] = False
    for seed in range(10):
        truth, scores = draw_truth_and_scores(seed)
        scores = scores.round(decimals)
        metrics = compute_ranking_metrics(scores, truth, lagged_names)
        assert metrics["auroc"] == pytest.approx(roc_auc_score(truth.arcs[is_counted], scores[is_counted]))
        assert metrics["auprc"] == pytest.approx(average_precision_score(truth.arcs[is_counted], scores[is_counted]))


@pytest.mark.parametrize("seed", range(5))
def test_calibration_error_is_the_weighted_distance_from_the_calibration_curve(seed):
    truth, scores = draw_truth_and_scores(seed)
    observed, predicted = calibration_curve(truth.arcs[OFF_DIAGONAL], scores[OFF_DIAGONAL], n_bins=10)
    counts = np.histogram(scores[OFF_DIAGONAL], 10, (0, 1))[0]
    expected = np.average(np.abs(observed - predicted), weights=counts[counts > 0])
    assert compute_ranking_metrics(scores, truth)["calibration_error"] == pytest.approx(expected)


@pytest.mark.parametrize("factor", [-1, 5])
def test_weights_are_ranked_by_absolute_value_and_have_no_calibration_error(factor):
    truth, scores = draw_truth_and_scores(0)
    expected = compute_ranking_metrics(scores, truth, with_calibration=False)
    assert compute_ranking_metrics(factor * scores, truth) == expected


def test_curve_areas_are_undefined_without_a_true_arc():
    metrics = compute_ranking_metrics(np.full((2, 2), 0.25), Graph.from_pairs("ab", []))
    assert metrics == {"calibration_error": 0.25}


def test_an_undirected_edge_scores_half_in_each_direction():
    graph = Graph.from_pairs("abc", ["ab", "bc", "cb"])
    scores = convert_arcs_to_scores(graph.arcs)
    assert scores.tolist() == [[0, 1, 0], [0, 0, 0.5], [0, 0.5, 0]]
    assert compute_ranking_metrics(scores, graph) == {"auroc": 1, "auprc": 1, "calibration_error": 0}
