import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

from bnsl_cli.errors import BnslError
from bnsl_cli.networks.random import RandomNetworkSettings
from bnsl_cli.networks.random_dynamic import generate_dynamic_network


def generate_network(**settings):
    return generate_dynamic_network(RandomNetworkSettings(kind="dynamic", **{"nodes": 10} | settings))


@pytest.mark.parametrize(
    ("settings", "contemporaneous_count", "lagged_count"),
    [
        ({}, 4, 11),
        ({"lags": 3, "autocorrelation": 0.95, "arcs_per_node": 2}, 6, 14),
        ({"contemporaneous": 0, "autocorrelation": 0.2}, 0, 15),
    ],
)
def test_coefficients_follow_the_settings(settings, contemporaneous_count, lagged_count):
    coefficients = generate_network(**settings).coefficients.copy()
    upper_bound = settings.get("autocorrelation", 0.5)
    autocorrelations = coefficients[1].diagonal()
    assert autocorrelations.min() > max(upper_bound - 0.3, 0) and autocorrelations.max() < upper_bound
    np.fill_diagonal(coefficients[1], 0)
    assert len(coefficients) == settings.get("lags", 1) + 1 and coefficients[-1].any()
    assert np.count_nonzero(coefficients[0]) == contemporaneous_count
    assert np.count_nonzero(coefficients[1:]) == lagged_count
    magnitudes = np.abs(coefficients[coefficients != 0])
    assert magnitudes.min() > 0.1 and magnitudes.max() < 0.5


def test_least_squares_recovers_the_coefficients():
    network = generate_network(lags=2, autocorrelation=0.95)
    values = np.transpose(network.sample_series(20_000, np.random.default_rng(0)).columns)
    window = np.hstack((values[2:], values[1:-1], values[:-2]))
    for child, expected in enumerate(np.vstack(network.coefficients).T):
        is_regressor = (expected != 0) | (np.arange(30) >= 10)
        slopes, [residual_sum], *_ = np.linalg.lstsq(window[:, is_regressor], window[:, child])
        assert slopes == pytest.approx(expected[is_regressor], abs=0.04)
        assert residual_sum / len(window) == pytest.approx(1, abs=0.05)


def test_the_first_step_has_the_stationary_distribution():
    network = generate_network(nodes=4, autocorrelation=0.95)
    mixing = np.linalg.inv(np.eye(4) - network.coefficients[0].T)
    expected = solve_discrete_lyapunov(mixing @ network.coefficients[1].T, mixing @ mixing.T)
    rng = np.random.default_rng(0)
    samples = [network.sample_series(1, rng) for _ in range(3000)]
    assert np.hstack([sample.columns for sample in samples]).var(axis=1) == pytest.approx(expected.diagonal(), rel=0.1)
    codes = np.hstack([sample.codes for sample in samples])
    assert np.bincount(codes.ravel()) / codes.size == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 2, "contemporaneous": 0}, "3 lagged arcs do not fit"),
        ({"nodes": 300, "lags": 2}, "limit of 500 lagged variables"),
        ({"arcs_per_node": 9, "autocorrelation": 0.99}, "was stable"),
    ],
)
def test_impossible_settings_are_rejected(settings, message):
    with pytest.raises(BnslError, match=message):
        generate_network(**settings)
