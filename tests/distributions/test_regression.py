import numpy as np
import pandas as pd
import pytest
from scipy.stats import expon, norm, uniform

from bnsl_cli.api.learning import load_table
from bnsl_cli.distributions.design.entropy import estimate_negentropy
from bnsl_cli.distributions.design.least_squares import MAX_PARAMETERS, NUGGET, PRIOR_SCALES, TERM_COUNT_INDEX
from bnsl_cli.distributions.mixture.kernels import REGRESSION_MODELS
from bnsl_cli.distributions.mixture.score import get_score_state
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import make_scorer
from tests.distributions.helpers import compute_model_scores
from tests.helpers import simulate_random_network


def test_score_is_the_least_squares_gain_minus_an_occam_penalty():
    row_count = 3000
    true_graph, data = simulate_random_network("linear", row_count)
    child = true_graph.arcs.sum(axis=0).argmax()
    parents = np.flatnonzero(true_graph.arcs[:, child])
    values = np.array(data.columns)
    [residual_sum] = np.linalg.lstsq(np.c_[values[parents].T, np.ones(row_count)], values[child])[1]
    unexplained_fraction = residual_sum / row_count / values[child].var()
    gain = -(row_count - 3) / 2 * np.log((unexplained_fraction + NUGGET) / (1 + NUGGET))
    signal_to_noise = PRIOR_SCALES[-1] ** 2 * row_count / 16
    expected = gain * signal_to_noise / (1 + signal_to_noise) - len(parents) / 2 * np.log(1 + signal_to_noise)
    scores = compute_model_scores(make_scorer(make_score(data, "mixture")), child, parents)
    assert scores[REGRESSION_MODELS][-1] == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("distribution", [norm, expon, uniform])
def test_estimated_negentropy_is_close_to_the_true_value(distribution):
    values = distribution.rvs(size=10_000, random_state=np.random.default_rng(0))
    expected = norm(scale=distribution.std()).entropy() - distribution.entropy()
    assert 0.75 * expected <= estimate_negentropy(values) <= expected


def test_variance_is_fitted_for_more_terms_than_a_logistic_regression_may_have():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(7, 3000))
    frame = pd.DataFrame({f"x{index}": np.array(list("qzakmbwdxfhr"))[column] for index, column in enumerate(codes)})
    frame["scale"] = rng.normal(size=3000)
    frame["y"] = norm.ppf((np.argsort(np.argsort(np.exp(frame.scale) * rng.normal(size=3000))) + 0.5) / 3000)
    data = load_table(frame, None).data
    child = data.names.index("y")
    scorer = make_scorer(make_score(data, "mixture"), 0)
    parents = np.delete(np.arange(data.variable_count), child)
    without_scale = compute_model_scores(scorer, child, parents[parents != data.names.index("scale")])[
        REGRESSION_MODELS
    ].max()
    assert compute_model_scores(scorer, child, parents)[REGRESSION_MODELS].max() > without_scale + 300
    least_squares = get_score_state(scorer).design.least_squares
    assert MAX_PARAMETERS < least_squares.state[TERM_COUNT_INDEX] <= len(least_squares.slopes)
