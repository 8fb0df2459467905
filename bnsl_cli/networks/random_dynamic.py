"""Random dynamic networks, after those on which PCMCI+ was evaluated (Runge 2020)."""

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.networks.dynamic import DynamicNetwork
from bnsl_cli.networks.random import RandomNetworkSettings, generate_random_dag

COEFFICIENT_RANGE = (0.1, 0.5)
"""The range of the magnitude of a coefficient between two different variables."""
AUTOCORRELATION_SPREAD = 0.3
MAX_LAGGED_VARIABLES = 500
MAX_ATTEMPTS = 500


def generate_dynamic_network(settings: RandomNetworkSettings) -> DynamicNetwork:
    """Return the first stable network that `settings` draw, with the variables X1, X2, ..."""
    if settings.nodes * settings.lags > MAX_LAGGED_VARIABLES:
        raise BnslError(
            f"{settings.nodes:,} nodes with {settings.lags} lag(s) exceed the limit of {MAX_LAGGED_VARIABLES} lagged "
            "variables. Lower nodes or lags."
        )
    rng = np.random.default_rng(settings.seed)
    names = tuple(f"X{number + 1}" for number in range(settings.nodes))
    for _ in range(MAX_ATTEMPTS):
        network = DynamicNetwork(names, _draw_coefficients(settings, rng))
        if network.is_stable:
            return network
    raise BnslError(
        f"None of {MAX_ATTEMPTS} random dynamic networks was stable. Lower autocorrelation or arcs_per_node."
    )


def _draw_coefficients(settings: RandomNetworkSettings, rng: np.random.Generator) -> np.ndarray:
    """Return float[lag, parent, child]. The autocorrelations do not count towards `settings.arc_count`."""
    node_count = settings.nodes
    contemporaneous_count = round(settings.contemporaneous * settings.arc_count)
    lagged_count = settings.arc_count - contemporaneous_count
    candidates = np.flatnonzero(np.tile(~np.eye(node_count, dtype=bool), (settings.lags, 1, 1)))
    if lagged_count > len(candidates):
        raise BnslError(
            f"{lagged_count:,} lagged arcs do not fit: the maximum for {node_count} nodes and {settings.lags} lag(s) "
            f"is {len(candidates):,}. Lower arcs_per_node."
        )
    arcs = np.zeros((settings.lags + 1, node_count, node_count), bool)
    arcs[0] = generate_random_dag(node_count, contemporaneous_count, rng)
    arcs[1:].flat[rng.choice(candidates, lagged_count, replace=False)] = True
    coefficients = np.zeros(arcs.shape)
    signs = rng.choice((-1, 1), settings.arc_count)
    coefficients[arcs] = signs * rng.uniform(*COEFFICIENT_RANGE, settings.arc_count)
    min_autocorrelation = max(settings.autocorrelation - AUTOCORRELATION_SPREAD, 0)
    np.fill_diagonal(coefficients[1], rng.uniform(min_autocorrelation, settings.autocorrelation, node_count))
    return coefficients
