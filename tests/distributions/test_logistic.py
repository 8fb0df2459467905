import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from bnsl_cli import learn
from bnsl_cli.distributions.design.family import GENERAL_FORM, SCORE_FORM
from bnsl_cli.distributions.design.fit import FitContext
from bnsl_cli.distributions.design.least_squares import MIDDLE_SCALE_INDEX, PRIOR_SCALES, SCALE_COUNT
from bnsl_cli.distributions.logistic.fit import approximate_posterior
from bnsl_cli.distributions.mixture.kernels import LOGISTIC_MODELS, TABLE_MODELS
from bnsl_cli.jit import Record
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import make_scorer
from tests.distributions.helpers import compute_model_scores
from tests.helpers import make_coded_dataset, simulate_random_network


def fit_reference(features, child, posterior, prior_scale):
    """Return the parameters and the Laplace log Bayes factor, computed row by row with a general optimiser."""
    codes = features.data.codes[child]
    row_count = len(codes)
    contrasts = posterior.contrasts
    state_count = contrasts.shape[1]
    all_features = np.vstack([basis.evaluate(column) for basis, column in features.blocks])
    terms = all_features[posterior.terms.features].T
    slope_columns = np.einsum("jk,rt->rkjt", contrasts[: len(posterior.terms.slopes)], terms)
    intercept_columns = np.tile(contrasts.T, (row_count, 1, 1))
    design = prior_scale * np.dstack((slope_columns.reshape(row_count, state_count, -1), intercept_columns))
    offsets = np.log(np.bincount(codes, minlength=state_count) / row_count + 1e-30)

    def compute_loss(weights):
        log_probabilities = log_softmax(offsets + design @ weights, axis=1)
        return weights @ weights / 2 - log_probabilities[np.arange(row_count), codes].sum()

    optimum = minimize(compute_loss, np.zeros(design.shape[2]))
    probabilities = np.exp(log_softmax(offsets + design @ optimum.x, axis=1))
    centred = design - np.einsum("rk,rka->ra", probabilities, design)[:, None]
    hessian = np.eye(len(optimum.x)) + np.einsum("rk,rka,rkb->ab", probabilities, centred, centred)
    null_log_determinant = np.log1p(prior_scale**2 * row_count * contrasts[:, codes].var(axis=1)).sum()
    occam_penalty = (np.linalg.slogdet(hessian)[1] - null_log_determinant) / 2
    return prior_scale * optimum.x, compute_loss(0 * optimum.x) - optimum.fun - occam_penalty


@pytest.mark.parametrize("kind", ["discrete", "mixed"])
@pytest.mark.parametrize("form", [SCORE_FORM, GENERAL_FORM])
@pytest.mark.parametrize("state_count", [2, 4])
def test_fit_matches_a_general_optimiser(kind, form, state_count):
    true_graph, data = simulate_random_network(kind, 400, states=state_count)
    score = make_score(data, "mixture")
    engine = score.make_state()
    context = FitContext(score.features, engine.design, {}, with_covariance=False, source_data=score.data)
    has_parents = true_graph.arcs.any(axis=0)
    children = [
        index for index, name in enumerate(data.names) if name not in data.continuous_values and has_parents[index]
    ]
    assert children
    for child in children:
        parents = np.flatnonzero(true_graph.arcs[:, child])
        scale_weights = np.eye(SCALE_COUNT)[MIDDLE_SCALE_INDEX]
        posterior = approximate_posterior(context, Record(engine.logistic), child, parents, form, scale_weights)
        parameters, log_evidence = fit_reference(score.features, child, posterior, PRIOR_SCALES[MIDDLE_SCALE_INDEX])
        # Newton's method stops at its tolerance, slightly before the mode.
        coefficients = posterior.coefficients
        assert np.append(coefficients.slopes, coefficients.intercepts) == pytest.approx(parameters, abs=0.2)
        assert posterior.log_evidence[MIDDLE_SCALE_INDEX] == pytest.approx(log_evidence, abs=0.4)


def test_fit_does_not_stop_early_for_a_deterministic_child():
    rng = np.random.default_rng(0)
    codes = rng.multinomial(9, rng.dirichlet([2] * 4, 5000)).T
    scores = compute_model_scores(make_scorer(make_score(make_coded_dataset(codes, [10] * 4), "mixture")), 0, [1, 2, 3])
    assert scores[LOGISTIC_MODELS].max() > scores[TABLE_MODELS].max() + 100


@pytest.mark.parametrize("state_count", [9, 20])
@pytest.mark.parametrize("parents", ["abc", "k"])
def test_a_child_with_many_states_is_fitted_when_no_model_was_scored(state_count, parents):
    """Three continuous parents are too many for a table of 200 rows, and a constant parent is not scored."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    frame["k"] = pd.Categorical(["constant"] * 200)
    frame["job"] = pd.Categorical(rng.choice(list("qzakmbwdxfhrujcnepgt"[:state_count]), 200))
    learned = learn(frame, graph=[(parent, "job") for parent in parents], table={"columns": {"k": "categorical"}})
    expected = frame.job.value_counts(normalize=True).to_dict()
    assert learned.model.query("job").probabilities == pytest.approx(expected, abs=0.04)
