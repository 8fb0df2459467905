"""The nonparametric independence test: its statistic, its error rates, and its use by the algorithms."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import stats

from bnsl_cli.core.params import ObservedDfParams
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.independence.interface import compute_dependence
from bnsl_cli.registry import find_algorithm
from bnsl_cli.testing import check_algorithm
from tests.helpers import make_problem, run_algorithm, sample_dataset, simulate_random_network

SIGNIFICANCE = 0.05
REPLICATE_COUNT = 200

# Each function maps independent standard normal columns to (x, y, *conditioning set).
NULL_MODELS = {
    "marginal": lambda a, b, z: (np.exp(a), b**3),
    "linear": lambda a, b, z: (z.sum(axis=0) + a, z[:3].sum(axis=0) + b, *z),
    "one-variable": lambda a, b, z: (z[0] ** 2 + a / 2, np.cos(2 * z[0]) + b / 2, z[0]),
    "two-variables": lambda a, b, z: (z[0] * z[1] + a / 2, np.tanh(z[0] * z[1]) + z[1] ** 2 + b / 2, z[0], z[1]),
    "heteroscedastic": lambda a, b, z: (z[0] + a * np.exp(z[0] / 2), z[0] + b * np.exp(z[0] / 2), z[0]),
    "categorical": lambda a, b, z: (z[0] ** 2 + a > 1, z[0] ** 2 * (z[1] > 0) + b, z[0], z[1] > 0),
}
DEPENDENT_MODELS = {
    "square": lambda a, b, z: (a, a**2 + b),
    "conditional-square": lambda a, b, z: (z[0] + a, np.sin(z[0]) + a**2 + b, z[0]),
    "variance": lambda a, b, z: (a, b * np.exp(a / 2), z[0]),
}


def make_dataset(columns):
    """Return a dataset in which the float columns are continuous, and the others categorical."""
    names = tuple(f"v{index}" for index in range(len(columns)))
    continuous = {name: column for name, column in zip(names, columns, strict=True) if column.dtype == float}
    codes = np.array([column > np.median(column) if column.dtype == float else column for column in columns], np.uint8)
    states = tuple(tuple(map(str, range(max(2, row.max() + 1)))) for row in codes)
    return Dataset(codes, names, states, continuous_values=continuous)


def compute_test_dependence(data, test, x, y, given):
    tester = make_problem(data).make_tester(ObservedDfParams(test=test, significance=SIGNIFICANCE))
    return compute_dependence(tester, int(x), int(y), np.array(given, np.int32), len(given))


def measure_rejection_rate(model, test, row_count=500, replicate_count=REPLICATE_COUNT):
    rng = np.random.default_rng(0)
    rejections = []
    for _ in range(replicate_count):
        noise = rng.normal(size=(6, row_count))
        columns = model(noise[0], noise[1], noise[2:])
        rejections.append(compute_test_dependence(make_dataset(columns), test, 0, 1, range(2, len(columns))) > 0)
    return np.mean(rejections)


def compute_naive_dependence(data, x, y, given):
    """Return the dependence of `gcm` from explicit design matrices."""
    row_count = data.row_count

    def encode_variable(variable):
        column = data.columns[variable]
        if data.names[variable] in data.continuous_values:
            return [stats.norm.ppf((stats.rankdata(column) - 0.5) / row_count)]
        return [1.0 * (column == state) for state in np.unique(column)[1:]]

    factors = [(data.names[variable], column) for variable in given for column in encode_variable(variable)]
    terms = [np.ones(row_count)]
    for degree in range(1, 10):
        new_terms = []
        for monomial in combinations_with_replacement(factors, degree):
            categorical_names = [name for name, _ in monomial if name not in data.continuous_values]
            if len(categorical_names) == len(set(categorical_names)):
                new_terms.append(np.prod([column for _, column in monomial], axis=0))
        if len(terms) + len(new_terms) > 2.5 * np.sqrt(row_count):
            break
        terms += new_terms
    design = np.transpose(terms)

    def compute_residual(response):
        return response - design @ np.linalg.lstsq(design, response, rcond=None)[0]

    def compute_features(variable):
        residuals = [compute_residual(column) for column in encode_variable(variable)]
        if data.names[variable] not in data.continuous_values:
            return residuals
        bounded = residuals[0] / np.hypot(2 * residuals[0].std(), residuals[0])
        return [compute_residual(bounded**power) for power in (1, 2, 3)]

    products = np.array([first * second for first in compute_features(x) for second in compute_features(y)])
    sums = products.sum(axis=1)
    statistic = sums @ np.linalg.solve(products @ products.T, sums) * (1 - len(terms) / row_count)
    df = len(products)
    return (np.cbrt(statistic / df) - np.cbrt(stats.chi2.isf(SIGNIFICANCE, df) / df)) / np.sqrt(2 / (9 * df))


def test_dependence_equals_the_naive_version():
    data = simulate_random_network("mixed", 600, nodes=8, states=2, max_states=3)[1]
    rng = np.random.default_rng(0)
    for _ in range(40):
        x, y, *given = variables = rng.permutation(8)[: rng.integers(2, 7)]
        if any(data.names[variable] in data.continuous_values for variable in variables):
            expected = compute_naive_dependence(data, x, y, given)
        else:
            expected = compute_test_dependence(data, "g2", x, y, given)
        assert compute_test_dependence(data, "gcm", x, y, given) == pytest.approx(expected, abs=1e-3)
        assert compute_test_dependence(data, "gcm", y, x, given[::-1]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", NULL_MODELS)
def test_false_positive_rate_is_near_the_significance(name):
    max_rate = stats.binom.isf(0.001, REPLICATE_COUNT, SIGNIFICANCE) / REPLICATE_COUNT
    assert measure_rejection_rate(NULL_MODELS[name], "gcm") <= max_rate


@pytest.mark.parametrize("test", ["fisher-z", "mixed-lr"])
@pytest.mark.parametrize("name", ["one-variable", "two-variables", "heteroscedastic"])
def test_linear_tests_exceed_the_significance_under_nonlinear_nulls(name, test):
    assert measure_rejection_rate(NULL_MODELS[name], test) > 3 * SIGNIFICANCE


@pytest.mark.parametrize("name", DEPENDENT_MODELS)
def test_uncorrelated_dependence_is_detected(name):
    assert measure_rejection_rate(DEPENDENT_MODELS[name], "gcm") > 0.95
    assert measure_rejection_rate(DEPENDENT_MODELS[name], "fisher-z") < 0.5
    assert measure_rejection_rate(DEPENDENT_MODELS[name], "mixed-lr") < 0.5


@pytest.mark.parametrize(
    ("row_count", "state_count", "x", "y", "given"),
    [(30, 2, 0, 1, []), (400, 60, 0, 2, []), (400, 60, 2, 0, [1]), (400, 60, 0, 1, [2])],
)
def test_too_many_products_or_terms_select_mixed_lr(row_count, state_count, x, y, given):
    rng = np.random.default_rng(0)
    data = make_dataset([*rng.normal(size=(2, row_count)), rng.integers(state_count, size=row_count)])
    assert compute_test_dependence(data, "gcm", x, y, given) == compute_test_dependence(data, "mixed-lr", x, y, given)


def test_constant_or_determined_variable_is_independent():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    data = make_dataset([x, x + noise, np.exp(x), np.ones(300)])
    assert compute_test_dependence(data, "gcm", 0, 1, [2]) < 0
    assert compute_test_dependence(data, "gcm", 3, 1, []) < 0
    assert compute_test_dependence(data, "gcm", 0, 1, [3]) > 0


@pytest.fixture(scope="module")
def nonlinear_fork():
    cause, first_noise, second_noise = np.random.default_rng(0).normal(size=(3, 1000))
    return make_dataset([cause**2 + first_noise, cause, 2 * np.abs(cause) + second_noise])


@pytest.mark.parametrize(
    ("name", "params"), [("pc", {}), ("fci", {}), ("mmhc", {"score": "mixture"}), ("boss-fci", {"score": "mixture"})]
)
def test_algorithms_recover_a_nonlinear_fork(nonlinear_fork, name, params):
    graph = run_algorithm(nonlinear_fork, name, test="gcm", **params).graph
    assert np.argwhere(np.triu(graph.skeleton)).tolist() == [[0, 1], [1, 2]]


def test_dependent_on_accepts_the_test(nonlinear_fork):
    assert make_problem(nonlinear_fork).dependent_on(0, [1], test="gcm").tolist() == [False, False, False]
    assert make_problem(nonlinear_fork).dependent_on(0, test="gcm").tolist() == [False, True, True]


def test_categorical_data_gives_the_graph_of_g2():
    data = sample_dataset("asia", 500)
    assert run_algorithm(data, "pc", test="gcm").graph.pairs() == run_algorithm(data, "pc").graph.pairs()


def test_pc_satisfies_the_contract_with_the_test():
    check_algorithm(find_algorithm("pc"), test="gcm")


def test_search_stops_soon_after_the_cpu_limit():
    data = simulate_random_network("linear", 3000, nodes=30, arcs_per_node=4, max_parents=None)[1]
    result = run_algorithm(data, "pc", test="gcm", cpu_limit=0.3)
    assert result.status == "capped"
    assert result.cpu_seconds < 1.3
