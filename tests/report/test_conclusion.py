import shutil

import numpy as np
import pytest
from scipy import stats

from bnsl_cli.evaluation.statistics import run_corrected_t_test

BASE_F1 = np.array([0.3, 0.5, 0.4, 0.6, 0.35, 0.55, 0.45, 0.52])
ALTERNATING_NOISE = np.array([0.01, -0.01] * 4)


def test_the_conclusion_states_the_best_algorithm_its_difference_and_significance(make_results, run_bnsl):
    directory = make_results({"low": BASE_F1, "top": BASE_F1 + 0.1}, rows=(30, 100))
    output = " ".join(run_bnsl("report", directory, "--format", "markdown")[1].split())
    sentence = "top has the best mean F1: 0.559, 0.100 ahead of low. That lead is significant in 2 of 2 cases."
    assert sentence in output
    markdown = (directory / "report.md").read_text("utf-8")
    assert markdown.splitlines()[2] == sentence
    assert "| net, 30 rows | 0.459 | **0.559**† |" in markdown


@pytest.mark.parametrize(
    ("dataset_count", "expected_text"), [(8, "lead over low may be chance"), (3, "cannot show whether")]
)
def test_a_non_significant_difference_is_reported_as_such(make_results, run_bnsl, dataset_count, expected_text):
    directory = make_results(
        {"low": BASE_F1[:dataset_count], "top": (BASE_F1 + ALTERNATING_NOISE + 0.001)[:dataset_count]}, metrics=["f1"]
    )
    output = run_bnsl("report", directory, "--format", "csv")[1]
    assert expected_text in output
    assert (")*" in output) == (dataset_count == 8)


def test_algorithms_can_be_selected_and_directories_combined(make_results, run_bnsl, read_csv, tmp_path):
    first = shutil.move(make_results({"a": BASE_F1, "b": BASE_F1 + 0.1}), tmp_path / "first")
    second = make_results({"c": BASE_F1 + 0.2}, rows=(100, 500))
    assert "Pass --out" in run_bnsl("report", first, second)[1]
    assert "no algorithm 'x'" in run_bnsl("report", first, "--algorithms", "x")[1]
    assert run_bnsl("report", first, second, "--algorithms", "a,c", "--out", tmp_path / "both")[0] == 0
    (test,) = read_csv(tmp_path / "both/comparisons.csv", metric="f1")
    assert (test["algorithm"], test["against"], float(test["difference"])) == ("a", "c", pytest.approx(-0.2))
    manifest = second / "experiment.json"
    manifest.write_text(manifest.read_text().replace('"seed":17', '"seed":1'))
    assert "not paired" in run_bnsl("report", first, second, "--out", tmp_path / "both")[1]


def test_the_corrected_test_is_students_with_a_larger_standard_error():
    differences = ALTERNATING_NOISE + BASE_F1 / 20
    uncorrected = stats.ttest_1samp(differences, 0)
    assert run_corrected_t_test(differences, 0, 0.05) == pytest.approx(
        (uncorrected.pvalue, np.ptp(uncorrected.confidence_interval()) / 2)
    )
    assert run_corrected_t_test(differences, 0.25, 0.05)[0] == pytest.approx(
        2 * stats.t.sf(uncorrected.statistic / 3**0.5, 7)
    )


def test_a_super_structure_is_not_ranked_against_directed_graphs(make_results, run_bnsl):
    directory = make_results({"hc": BASE_F1, "opt0ss": BASE_F1 + 0.2}, cells={"opt0ss": {"undirected": True}})
    assert "hc has a mean F1 of 0.459" in run_bnsl("report", directory, "--format", "csv")[1]
