"""The sources of datasets: a static or dynamic network to sample, or a table to subsample."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bnsl_cli.data.dataset import Dataset, check_data_size
from bnsl_cli.distributions.fixed.linear_gaussian import LinearGaussian
from bnsl_cli.distributions.fixed.probability_table import ProbabilityTable
from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.experiment.config.noise import NoiseLevels
from bnsl_cli.experiment.config.settings import DesignSettings
from bnsl_cli.experiment.config.time_series import expand_series
from bnsl_cli.experiment.store.identity import compute_digest, derive_seed
from bnsl_cli.experiment.store.manifest import NetworkInfo
from bnsl_cli.networks.dynamic import DynamicNetwork
from bnsl_cli.networks.network import Network
from bnsl_cli.networks.sampling import RowGroups, forward_sample
from bnsl_cli.reading.rows.lagging import MIN_LAGGED_ROWS
from bnsl_cli.reading.text.scales import is_order_unrecoverable


@dataclass(frozen=True, eq=False)
class NetworkSource:
    """Generates datasets by forward sampling from a network. They have only the variables of `info`."""

    info: NetworkInfo
    network: Network
    standardise: bool = True
    intervened_row_fraction: float = 0
    intervention_targets: tuple[str, ...] = ()
    groups: RowGroups | None = None

    @property
    def has_interventions(self) -> bool:
        return bool(self.intervened_row_fraction)

    @cached_property
    def content_digest(self) -> str:
        """A digest of the network and of the settings that affect its samples."""
        network = self.network
        settings = (
            self.standardise,
            self.intervened_row_fraction,
            self.intervention_targets,
            _convert_for_digest(self.groups),
        )
        distributions = _convert_for_digest(network.distributions)
        return compute_digest(
            network.names, network.states, network.parents, network.output_transforms, settings, distributions
        )

    @property
    def free_parameter_count(self) -> int:
        """The number of free parameters. It is defined for probability tables and linear Gaussian distributions."""
        parameter_count = 0
        for distribution in self.network.distributions:
            if isinstance(distribution, ProbabilityTable):
                parameter_count += distribution.table.size - len(distribution.table)
            elif isinstance(distribution, LinearGaussian):
                parameter_count += distribution.coefficients.size + distribution.deviations.size
            else:
                raise BnslError(f"{self.info.name} has no parameter count for 'rows_per_parameter'. Give it 'rows'.")
        return parameter_count

    def apply_design(self, design: DesignSettings) -> "NetworkSource":
        """Return a copy with the standardisation, interventions and groups of `design`, after validating them."""
        for name in set(design.intervene_on or ()) - set(self.info.variables):
            raise build_unknown_variable_error(name, self.info.variables)
        if design.folds:
            raise BnslError(
                f"'folds' applies only to tables, and {self.info.name} is a network. Set 'folds' in the table's entry."
            )
        if design.intervene_on and not design.interventions:
            raise BnslError("'intervene_on' needs a fraction of rows, such as 'interventions: 0.5'.")
        if "intraclass_correlation" in design.model_fields_set and not design.group_size:
            raise BnslError("'intraclass_correlation' needs groups, such as 'group_size: 10'.")
        targets = (design.intervene_on or self.info.variables) if design.interventions else ()
        return replace(
            self,
            standardise=design.standardise,
            intervened_row_fraction=design.interventions,
            intervention_targets=targets,
            groups=RowGroups(design.group_size, design.intraclass_correlation) if design.group_size else None,
        )

    def validate_row_count(self, row_count: int) -> None:
        """Raise BnslError if a dataset with `row_count` rows would exceed the size limit."""
        check_data_size(len(self.network.names), row_count)

    def count_held_out_rows(self, row_count: int, requested_count: int) -> int:
        """Return `requested_count`, after validating it. A network can supply it for any training `row_count`."""
        self.validate_row_count(requested_count)
        return requested_count

    def sample_training_data(self, seed: int, row_count: int, sample_number: int) -> Dataset:
        """Return `row_count` training rows, with standardised continuous variables if `standardise` is set."""
        data = self._sample_unscaled_data(seed, row_count, sample_number)
        return _standardise_data(data, data) if self.standardise else data

    def sample_held_out_data(self, seed: int, row_count: int, sample_number: int, held_out_row_count: int) -> Dataset:
        """Return `held_out_row_count` new rows, on the scale of the sample's `row_count` training rows.

        Each sample has independent held-out rows. The sampling error of common rows would be missing from every
        confidence interval and test.
        """
        rng = _make_rng("held out", seed, self.info.name, row_count, sample_number)
        data = forward_sample(self.network, held_out_row_count, rng, groups=self.groups).reorder_columns(
            self.info.variables
        )
        if self.standardise and data.continuous_values:
            return _standardise_data(data, self._sample_unscaled_data(seed, row_count, sample_number))
        return data

    def _sample_unscaled_data(self, seed: int, row_count: int, sample_number: int) -> Dataset:
        """Return the training rows before standardisation. The last rows cycle through the intervention targets."""
        target_indices = np.full(row_count, -1)
        if self.intervened_row_fraction:
            intervened_count = round(self.intervened_row_fraction * row_count)
            first_intervened_row = row_count - intervened_count
            target_indices[first_intervened_row:] = np.arange(intervened_count) % len(self.intervention_targets)
        intervened = {
            name: target_indices == index
            for index, name in enumerate(self.intervention_targets)
            if index in target_indices
        }
        rng = _make_rng("rows", seed, self.info.name, row_count, sample_number)
        data = forward_sample(self.network, row_count, rng, intervened, self.groups).reorder_columns(
            self.info.variables
        )
        # In a table, only the names of states imply their order. The declared order must add no information to that.
        return replace(data, unordered=frozenset(compress(data.names, map(is_order_unrecoverable, data.states))))


@dataclass(frozen=True, eq=False)
class DynamicSource:
    """Generates datasets from a dynamic network. Each is one series, whose rows also hold the earlier steps."""

    info: NetworkInfo
    network: DynamicNetwork
    standardise: bool = True
    has_interventions = False

    @cached_property
    def content_digest(self) -> str:
        return compute_digest(_convert_for_digest(self.network), self.standardise)

    @property
    def free_parameter_count(self) -> int:
        """A coefficient for each arc, and an intercept and a variance for each variable."""
        return int(np.count_nonzero(self.network.coefficients)) + 2 * len(self.network.names)

    def apply_design(self, design: DesignSettings) -> "DynamicSource":
        """Return a copy with the standardisation of `design`. Raise BnslError for a setting that does not apply."""
        is_set_by_key = {
            **{key: getattr(design, key) for key in ("folds", "interventions", "intervene_on", "group_size", "sid")},
            "intraclass_correlation": "intraclass_correlation" in design.model_fields_set,
            "noise": design.noise != (NoiseLevels(),),
        }
        for key in filter(is_set_by_key.get, is_set_by_key):
            raise BnslError(
                f"'{key}' does not apply to the dynamic network {self.info.name}. "
                "Remove it, or set it in the entries of the other networks."
            )
        return replace(self, standardise=design.standardise)

    def validate_row_count(self, row_count: int) -> None:
        """Raise BnslError if a dataset with `row_count` rows would exceed the size limit."""
        check_data_size(len(self.info.variables), row_count)

    def count_held_out_rows(self, row_count: int, requested_count: int) -> int:
        self.validate_row_count(requested_count)
        return requested_count

    def sample_training_data(self, seed: int, row_count: int, sample_number: int) -> Dataset:
        """Return `row_count` consecutive rows that have all their lags."""
        series = self._sample_series(row_count, "rows", seed, self.info.name, row_count, sample_number)
        return self._expand_series(series, series, row_count)

    def sample_held_out_data(self, seed: int, row_count: int, sample_number: int, held_out_row_count: int) -> Dataset:
        """Return `held_out_row_count` rows of an independent series, on the scale of the training rows."""
        seed_parts = (seed, self.info.name, row_count, sample_number)
        series = self._sample_series(held_out_row_count, "held out", *seed_parts)
        return self._expand_series(series, self._sample_series(row_count, "rows", *seed_parts), held_out_row_count)

    def _sample_series(self, row_count: int, *seed_parts: Any) -> Dataset:
        step_count = max(row_count, MIN_LAGGED_ROWS) + self.network.lag_count
        return self.network.sample_series(step_count, _make_rng(*seed_parts))

    def _expand_series(self, series: Dataset, training_series: Dataset, row_count: int) -> Dataset:
        series = _standardise_data(series, training_series) if self.standardise else series
        return expand_series(series, self.network.lag_count).take_rows(np.arange(row_count))


@dataclass(frozen=True, eq=False)
class TableSource:
    """Generates datasets from a table, by subsampling without replacement or by cross-validation."""

    info: NetworkInfo
    table: Dataset
    """The whole table, with its columns in the file's order."""
    fold_count: int | None = None

    @property
    def has_interventions(self) -> bool:
        return bool(self.table.intervened)

    @cached_property
    def content_digest(self) -> str:
        """A digest of the table, its reference graph and the fold count."""
        return compute_digest(_convert_for_digest(self.table), self.info.arcs, self.fold_count)

    @property
    def free_parameter_count(self) -> int:
        raise BnslError(
            f"{self.info.name} is a table, and has no parameter count for 'rows_per_parameter'. Give it 'rows'."
        )

    def apply_design(self, design: DesignSettings) -> "TableSource":
        """Return a copy with the folds of `design`. Raise BnslError if the table does not support `design`."""
        if design.interventions or design.intervene_on:
            raise BnslError(
                f"Interventions cannot be simulated on the table {self.info.name}. "
                "In a table's entry, 'interventions' names a column."
            )
        if design.group_size or "intraclass_correlation" in design.model_fields_set:
            raise BnslError(
                f"Groups cannot be simulated on the table {self.info.name}. "
                "Set 'group_size' and 'intraclass_correlation' in a network's entry."
            )
        if design.folds and design.folds > self.table.row_count:
            raise BnslError(f"{self.info.name} has {self.table.row_count} rows, too few for {design.folds} folds.")
        return replace(self, fold_count=design.folds)

    def validate_row_count(self, row_count: int) -> None:
        """Raise BnslError if the table has fewer than `row_count` rows."""
        if row_count > self.table.row_count:
            raise BnslError(
                f"{self.info.name} has {self.table.row_count:,} rows, too few for subsamples of {row_count:,}. "
                "Set a smaller 'rows' in this table's entry."
            )

    def count_held_out_rows(self, row_count: int, requested_count: int) -> int:
        """Return the number of rows to hold out: a whole fold, or up to `requested_count` of the unused rows."""
        unused_count = self.table.row_count - row_count
        return unused_count if self.fold_count and requested_count else min(requested_count, unused_count)

    def sample_training_data(self, seed: int, row_count: int, sample_number: int) -> Dataset:
        """Return a subsample of `row_count` rows or, with folds, all rows outside fold `sample_number`."""
        training_indices, _ = self._split_rows(seed, row_count, sample_number)
        return self.table.take_rows(training_indices)

    def sample_held_out_data(self, seed: int, row_count: int, sample_number: int, held_out_row_count: int) -> Dataset:
        """Return up to `held_out_row_count` rows that are not among the sample's training rows."""
        _, held_out_indices = self._split_rows(seed, row_count, sample_number)
        return self.table.take_rows(held_out_indices[:held_out_row_count])

    def _split_rows(self, seed: int, row_count: int, sample_number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the training rows and of the remaining rows. All folds use one permutation."""
        rng = _make_rng("rows", seed, self.info.name, row_count, 0 if self.fold_count else sample_number)
        permutation = rng.permutation(self.table.row_count)
        if not self.fold_count:
            return permutation[:row_count], permutation[row_count:]
        is_held_out = np.arange(len(permutation)) % self.fold_count == sample_number - 1
        return permutation[~is_held_out], permutation[is_held_out]


DataSource = NetworkSource | DynamicSource | TableSource


def shuffle_columns(data: Dataset, seed: int, network_name: str, dataset_number: int) -> Dataset:
    """Return `data` with its columns in a random order. A topological order would reveal the arc directions."""
    rng = _make_rng("columns", seed, network_name, data.row_count, dataset_number)
    permutation = rng.permutation(data.variable_count).tolist()
    # Permuting the sorted names makes the result independent of the declared order.
    indices_by_name = sorted(range(data.variable_count), key=data.names.__getitem__)
    return data.take_columns([indices_by_name[rank] for rank in permutation])


def _standardise_data(data: Dataset, reference: Dataset) -> Dataset:
    """Return `data` under the transform that gives each continuous variable of `reference` mean 0 and variance 1."""
    if not data.continuous_values:
        return data
    standardised_values = {
        name: (data.continuous_values[name] - values.mean()) / (values.std() or 1)
        for name, values in reference.continuous_values.items()
    }
    return replace(data, continuous_values=standardised_values)


def _convert_for_digest(value: Any) -> Any:
    """Convert the nested dataclasses, collections and arrays in `value` to lists and bytes for `compute_digest`."""
    if is_dataclass(value):
        return [_convert_for_digest(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, frozenset):
        value = tuple(sorted(value))
    elif isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple):
        return list(map(_convert_for_digest, value))
    return value.tobytes() if isinstance(value, np.ndarray) else value


def _make_rng(*seed_parts: Any) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*seed_parts))
