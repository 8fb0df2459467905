from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING
from bnsl_cli.fitting import imputation
from tests.helpers import make_coded_dataset

ROW_COUNT = 4000
ARCS = np.array([[False, True], [False, False]])


def impute_with_unknown_graph(data):
    return imputation.impute_with_unknown_graph(data, Knowledge().build_constraints(data.names), Run(), 3)


def impute_with_known_graph(data):
    return imputation.impute_with_known_graph(data, ARCS, Run(), 3)


def impute_discretised(data):
    return [imputation.impute_discretised(data, ARCS)]


def remove_values(data, fraction):
    is_missing = np.random.default_rng(1).random(data.codes.shape) < fraction
    continuous = {
        name: np.where(is_missing[data.names.index(name)], np.nan, data.continuous_values[name])
        for name in data.continuous_values
    }
    return replace(data, codes=np.where(is_missing, MISSING, data.codes), continuous_values=continuous), is_missing


def sample_correlated_pair():
    """Return float[variable, row], with correlation 0.8."""
    return np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], ROW_COUNT).T


@pytest.mark.parametrize("impute", [impute_with_unknown_graph, impute_with_known_graph, impute_discretised])
def test_categorical_imputations_keep_observed_values_and_the_dependence(impute):
    rng = np.random.default_rng(0)
    parent = rng.integers(3, size=ROW_COUNT)
    child = np.where(rng.random(ROW_COUNT) < 0.85, parent, rng.integers(3, size=ROW_COUNT))
    data, is_missing = remove_values(make_coded_dataset(np.array([parent, child]), [3, 3]), 0.3)
    for imputed in impute(data):
        assert (imputed.codes[~is_missing] == data.codes[~is_missing]).all()
        agrees = imputed.codes[0] == imputed.codes[1]
        assert [agrees[mask].mean() for mask in is_missing] == pytest.approx([0.9, 0.9], abs=0.04)


@pytest.mark.parametrize("impute", [impute_with_unknown_graph, impute_with_known_graph])
def test_continuous_imputations_are_distinct_and_keep_the_correlation_and_bins(impute):
    values = sample_correlated_pair()
    complete = replace(
        make_coded_dataset(np.digitize(values, [-0.43, 0.43]), [3, 3]),
        continuous_values={"v0": values[0], "v1": values[1]},
    )
    data, is_missing = remove_values(complete, 0.3)
    imputations = impute(data)
    assert len({imputed.columns[0].tobytes() for imputed in imputations}) == 3
    for imputed in imputations:
        columns = np.array(imputed.columns)
        assert (columns[~is_missing] == values[~is_missing]).all()
        assert (imputed.codes == np.digitize(columns, [-0.43, 0.43])).all()
        assert np.corrcoef(columns[:, is_missing.any(axis=0)])[0, 1] == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(("cpu_limit", "expected_restart_count"), [(None, 0), (1e-9, 1)])
def test_fitting_continues_from_the_imputation_of_a_search_that_was_not_capped(
    monkeypatch, cpu_limit, expected_restart_count
):
    frame = pd.DataFrame(sample_correlated_pair().T, columns=["x", "y"])
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.3)
    learned = learn(frame, knowledge={"required": [("x", "y")]}, cpu_limit=cpu_limit)
    restarts = []
    original = imputation.impute_hot_deck
    monkeypatch.setattr(imputation, "impute_hot_deck", lambda *args: restarts.append(args) or original(*args))
    assert learned.model.query("y", {"x": 1}).mean == pytest.approx(0.8, abs=0.06)
    assert len(restarts) == expected_restart_count
