import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.decomposition import FactorAnalysis

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.latent.factors import analyse_factors, count_large_components, extract_components
from bnsl_cli.latent.features import LinearFeatures
from bnsl_cli.latent.gaussian import FamilyRegressions, fit_parameters
from tests.helpers import draw_random_dag, simulate_random_network

ROW_COUNT = 2000


@pytest.fixture(scope="module")
def rows():
    """Return standardised rows with two correlated factors, behind the columns 0 to 3 and 4 to 7."""
    rng = np.random.default_rng(0)
    factors = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], ROW_COUNT)
    values = factors.repeat(4, axis=1) * rng.uniform(0.7, 1.4, 8) + rng.normal(size=(ROW_COUNT, 8))
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize("factor_count", [1, 2])
def test_em_reaches_the_likelihood_of_scikit_learn(rows, factor_count):
    arcs = np.zeros((8 + factor_count,) * 2, bool)
    arcs[8:, :8] = True
    posterior = extract_components(np.corrcoef(rows.T), factor_count, np.arange(8))
    for _ in range(5):
        posterior, log_likelihood = fit_parameters(posterior, arcs, ROW_COUNT)
    independent = multivariate_normal(np.zeros(8)).logpdf(rows).sum()
    expected = FactorAnalysis(factor_count, tol=1e-6, svd_method="lapack").fit(rows).score(rows) * ROW_COUNT
    assert log_likelihood == pytest.approx(expected - independent, abs=0.5)


def test_rotation_separates_correlated_factors(rows):
    correlations = np.corrcoef(rows.T)
    assert count_large_components(correlations, ROW_COUNT) == 2
    components = extract_components(correlations, 2, np.arange(8))
    expected = analyse_factors(components, np.zeros((8, 8), bool), np.ones(8, bool), ROW_COUNT).expected_correlations
    strongest = np.abs(expected[8:, :8]).argmax(axis=0)
    assert sorted([strongest[:4].tolist(), strongest[4:].tolist()]) == [[0] * 4, [1] * 4]
    assert abs(expected[8, 9]) == pytest.approx(0.4, abs=0.1)


@given(st.integers(0, 10_000), st.floats(0, 1))
def test_batched_regressions_equal_separate_ones(seed, density):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 6))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    arcs = draw_random_dag(rng, 6, density)
    coefficients, variances = FamilyRegressions(arcs, np.arange(6)).solve_regressions(np.corrcoef(values.T))
    for child in range(6):
        parents = values[:, arcs[:, child]]
        residuals = values[:, child] - parents @ np.linalg.lstsq(parents, values[:, child])[0]
        assert values @ coefficients[child] == pytest.approx(residuals, abs=1e-8)
        assert variances[child] == pytest.approx(residuals.var())


def test_one_imputation_has_the_expected_correlations():
    _, data = simulate_random_network("linear", 300)
    features = LinearFeatures.from_dataset(data, Knowledge().build_constraints(data.names), np.random.default_rng(0))
    posterior = extract_components(features.correlations, 2, np.arange(features.count))
    imputed = np.corrcoef([*data.columns, *features.impute_latents(posterior, data, seed=1)])
    assert imputed == pytest.approx(posterior.expected_correlations, abs=0.005)
