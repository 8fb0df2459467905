"""Linear Gaussian dynamic networks, which are stationary structural vector autoregressions."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.lags import format_lagged_name
from bnsl_cli.graph.graph import Graph
from bnsl_cli.networks.network import TERTILE_STATES

MAX_SPECTRAL_RADIUS = 0.9999
DOUBLING_COUNT = 20
"""The stationary covariance sums the noise of 2 to this power steps, which is enough at MAX_SPECTRAL_RADIUS."""


@dataclass(frozen=True, eq=False)
class DynamicNetwork:
    """The model x[t] = Σ x[t - lag] @ coefficients[lag] + noise, where the noise is standard normal."""

    names: tuple[str, ...]
    coefficients: np.ndarray
    """float[lag, parent, child]. The arcs of lag 0 form a DAG."""

    @property
    def lag_count(self) -> int:
        return len(self.coefficients) - 1

    @cached_property
    def graph(self) -> Graph:
        """The DAG over the current and the lagged variables, in which the lagged ones are roots."""
        names = tuple(format_lagged_name(name, lag) for lag in range(self.lag_count + 1) for name in self.names)
        arcs = np.zeros((len(names), len(names)), bool)
        arcs[:, : len(self.names)] = np.vstack(list(self.coefficients)) != 0
        return Graph(names, arcs)

    @property
    def is_stable(self) -> bool:
        return bool(np.abs(np.linalg.eigvals(self._companion_matrix)).max() < MAX_SPECTRAL_RADIUS)

    def sample_series(self, step_count: int, rng: np.random.Generator) -> Dataset:
        """Return one row for each of `step_count` consecutive steps, which start in the stationary distribution."""
        variable_count = len(self.names)
        state = np.linalg.cholesky(self._state_covariance) @ rng.normal(size=len(self._state_covariance))
        values = rng.normal(size=(step_count, variable_count)) @ self._total_effects
        transition = self._companion_matrix[:, :variable_count]
        for row in values:
            row += state @ transition
            state = np.concatenate((row, state[:-variable_count]))
        tertiles = NormalDist().inv_cdf(2 / 3) * np.sqrt(self._state_covariance.diagonal()[:variable_count])
        codes = (values > -tertiles).astype(np.uint8) + (values > tertiles)
        columns = dict(zip(self.names, values.T.copy(), strict=True))
        return Dataset(codes.T, self.names, (TERTILE_STATES,) * variable_count, continuous_values=columns)

    @cached_property
    def _total_effects(self) -> np.ndarray:
        """float[cause, effect] within one step."""
        return np.linalg.inv(np.eye(len(self.names)) - self.coefficients[0])

    @cached_property
    def _companion_matrix(self) -> np.ndarray:
        """The matrix that advances the state, a row vector of the last `lag_count` steps with the latest first."""
        variable_count = len(self.names)
        matrix = np.eye(variable_count * self.lag_count, k=variable_count)
        matrix[:, :variable_count] = np.vstack(list(self.coefficients[1:])) @ self._total_effects
        return matrix

    @cached_property
    def _state_covariance(self) -> np.ndarray:
        """The stationary covariance of the state: the solution of the Lyapunov equation, by doubling."""
        variable_count = len(self.names)
        power = self._companion_matrix
        covariance = np.zeros_like(power)
        covariance[:variable_count, :variable_count] = self._total_effects.T @ self._total_effects
        for _ in range(DOUBLING_COUNT):
            covariance += power.T @ covariance @ power
            power = power @ power
        return covariance
