"""Filling blanks from joint samples, and predicting many rows from some of the members."""

import numpy as np
import pytest

from bnsl_cli import learn
from bnsl_cli.inference import filling, prediction
from tests.helpers import simulate_random_network


@pytest.fixture(scope="module")
def ensemble_and_rows():
    """Return a learned ensemble, and new rows as float[variable, row] in which 15% of the values are NaN."""
    _, data = simulate_random_network("mixed", 1400, nodes=8, max_states=3)
    ensemble = learn(data.take_rows(np.arange(1000)), latent="none").findings.ensemble
    values = np.array(data.take_rows(np.arange(1000, 1400)).reorder_columns(ensemble.names).columns, float)
    return ensemble, np.where(np.random.default_rng(0).random(values.shape) < 0.15, np.nan, values)


def test_joint_samples_give_the_values_of_one_query_for_each_variable(ensemble_and_rows):
    ensemble, values = ensemble_and_rows
    values = values[:, :80]
    is_blank = np.isnan(values)
    is_continuous = np.array([variable.is_continuous for variable in ensemble.variables])
    targets = np.argsort(is_continuous, kind="stable").tolist()
    joint, in_turn = (
        fill_rows(ensemble, values, is_blank, targets, 0)
        for fill_rows in (filling._fill_from_joint_samples, filling._fill_in_turn)
    )
    assert (joint[~is_blank] == values[~is_blank]).all()
    assert (joint == in_turn)[is_blank & ~is_continuous[:, None]].mean() > 0.9
    differences = (joint - in_turn) / np.nanstd(values, axis=1, keepdims=True)
    assert np.median(np.abs(differences[is_blank & is_continuous[:, None]])) < 0.05


def test_a_filled_state_is_a_condition_for_the_next_value():
    states = np.repeat([[0.0, 1.0]], [300, 200], axis=1)
    [mode], is_matching = filling._estimate_values(states, np.ones(states.shape, bool), 2)
    [mean], _ = filling._estimate_values(10 + 50 * states, is_matching, None)
    assert (mode, mean) == (0, 10)


def test_some_members_predict_nearly_what_all_do(ensemble_and_rows, monkeypatch):
    ensemble, values = ensemble_and_rows
    target = ensemble.members[0].continuous_variables[0]
    assert prediction.choose_member_stride(ensemble, values.shape[1]) == 4
    from_some = prediction.predict_values(ensemble, values, target, 0)
    monkeypatch.setattr(prediction, "MAX_MEMBER_ROWS", 10**6)
    from_all = prediction.predict_values(ensemble, values, target, 0)
    differences = np.abs(from_some - from_all).mean(axis=0) / np.nanstd(values[target])
    assert 0 < differences[0] < 0.04
    assert differences.max() < 0.1
