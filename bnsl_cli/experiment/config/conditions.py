"""Expanding a network's design into conditions: the product of its row counts, noise settings and column orders."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.sortability import compute_sortabilities
from bnsl_cli.experiment.config.datasets import DatasetFactory
from bnsl_cli.experiment.config.noise import NoiseInjector
from bnsl_cli.experiment.config.random_sources import select_sample_source
from bnsl_cli.experiment.config.section import ConfigSection
from bnsl_cli.experiment.config.settings import DesignSettings
from bnsl_cli.experiment.config.sources import DataSource, TableSource
from bnsl_cli.experiment.store.manifest import NetworkInfo
from bnsl_cli.graph.ancestral import build_ancestral_graph
from bnsl_cli.graph.dag import find_cycle

DEFAULT_TRAINING_FRACTION = 0.8
MAX_SORTABILITY_SAMPLES = 10
MAX_SORTABILITY_ROWS = 2000
MAX_SORTABILITY_VARIABLES = 500
ROW_COUNT_KEYS = ("rows", "rows_per_parameter", "folds")
"""The mutually exclusive config keys that determine the number of training rows."""


def expand_conditions(
    source: DataSource, design: DesignSettings, settings: ConfigSection, seed: int
) -> Iterator[tuple[DatasetFactory, dict[str, Any]]]:
    """Yield each condition's dataset factory, and the fields of its `ExperimentCondition` that describe the data.

    `settings` is the section that `design` was parsed from. It supplies the locations of errors.
    """

    def locate_errors(*keys: str) -> AbstractContextManager[None]:
        return next((settings[key] for key in keys if key in settings), settings.node).locate_errors()

    info = source.info
    template_data = source.sample_training_data(seed, 1, 1)
    with locate_errors("column_order"):
        _validate_column_orders(info, design)
    with locate_errors(*ROW_COUNT_KEYS):
        row_counts = _compute_row_counts(source, design)
    stored_keys = {"standardise", "interventions", "intervene_on", "folds"}
    non_default_design = design.model_dump(include=stored_keys, exclude_defaults=True)
    if design.group_size:
        non_default_design |= design.model_dump(include={"group_size", "intraclass_correlation"})
    for noise in design.noise:
        injector = NoiseInjector(noise, template_data, ("noise", seed, info.name))
        with locate_errors("noise"):
            observed_network = _marginalise_network(info, injector.latent_variables)
        for row_count, rows_per_parameter in row_counts.items():
            with locate_errors("held_out_rows"):
                held_out_row_count = source.count_held_out_rows(row_count, design.held_out_rows)
            sortability = _measure_sortability(source, seed, row_count, design.folds or design.datasets)
            for column_order in design.column_order:
                order_count = design.orders if column_order == "shuffled" else 1
                derived_design = {
                    "rows_per_parameter": rows_per_parameter,
                    "orders": order_count if order_count > 1 else None,
                    "hidden": injector.latent_variables,
                    "merged": injector.merged_variables if noise.merged and not info.is_resampled else None,
                }
                fields = {
                    "network": info.name,
                    "rows": row_count,
                    "datasets": (design.folds or design.datasets) * order_count,
                    "held_out_rows": held_out_row_count,
                    "design": non_default_design | {key: value for key, value in derived_design.items() if value},
                    "noise": noise.label,
                    "observed": observed_network,
                    "sortability": sortability,
                }
                factory = DatasetFactory(
                    source, seed, row_count, held_out_row_count, injector, column_order, order_count
                )
                yield factory, fields


def _measure_sortability(source: DataSource, seed: int, row_count: int, sample_count: int) -> dict[str, float]:
    """Return the mean sortabilities of the first samples, or none unless they are continuous and have a true DAG."""
    info = source.info
    is_continuous = len(info.continuous) == len(info.variables) and not info.lagged_variables
    is_affordable = len(info.variables) < row_count and len(info.variables) <= MAX_SORTABILITY_VARIABLES
    if not (is_continuous and is_affordable and info.truth and info.arcs) or find_cycle(info.truth.arcs):
        return {}
    measurements = []
    for sample_number in range(1, min(sample_count, MAX_SORTABILITY_SAMPLES) + 1):
        sample_source = select_sample_source(source, seed, sample_number)
        data = sample_source.sample_training_data(seed, min(row_count, MAX_SORTABILITY_ROWS), sample_number)
        if data.has_missing or not sample_source.info.truth:
            return {}
        measurements.append(
            compute_sortabilities(np.array(data.columns), sample_source.info.truth.reordered(data.names).arcs)
        )
    return {key: round(float(np.mean([values[key] for values in measurements])), 2) for key in measurements[0]}


def _validate_column_orders(info: NetworkInfo, design: DesignSettings) -> None:
    """Raise BnslError if `orders` has no effect, or if a topological order is requested without a true DAG."""
    if design.orders > 1 and "shuffled" not in design.column_order:
        raise BnslError(
            f"'orders: {design.orders}' counts shuffled orders. Add shuffled to 'column_order', or remove 'orders'."
        )
    if {"best", "worst"} & set(design.column_order) and (not info.truth or find_cycle(info.truth.arcs)):
        raise BnslError(
            f"The 'column_order' values best and worst need a true DAG. Give {info.name} an acyclic 'reference'."
        )


def _compute_row_counts(source: DataSource, design: DesignSettings) -> dict[int, float | None]:
    """Return each training row count, mapped to the value of `rows_per_parameter` that it came from, or to None."""
    given_keys = [key for key in ROW_COUNT_KEYS if getattr(design, key)]
    if len(given_keys) > 1:
        raise BnslError(f"'{given_keys[0]}' and '{given_keys[1]}' both set the number of rows. Keep one.")
    row_counts: dict[int, float | None] = dict.fromkeys(design.rows or ())
    for rows_per_parameter in design.rows_per_parameter or ():
        row_count = max(1, round(rows_per_parameter * source.free_parameter_count))
        row_counts[row_count] = rows_per_parameter
    if not row_counts and isinstance(source, TableSource):
        table_row_count = source.table.row_count
        if design.folds:
            row_count = table_row_count * (design.folds - 1) // design.folds
        else:
            row_count = max(1, int(DEFAULT_TRAINING_FRACTION * table_row_count))
        row_counts[row_count] = None
    if not row_counts:
        raise BnslError(f"'rows' is missing for {source.info.name}. Add, for example, 'rows: [100, 1000]'.")
    for row_count in row_counts:
        source.validate_row_count(row_count)
    return row_counts


def _marginalise_network(info: NetworkInfo, latent_variables: tuple[str, ...]) -> NetworkInfo | None:
    """Return the observed variables of `info` with their ancestral graph, or None if `latent_variables` is empty."""
    if not latent_variables:
        return None
    if info.truth and find_cycle(info.truth.arcs):
        raise BnslError(f"'hidden' needs a true DAG, but the 'reference' of {info.name} has a cycle.")
    arcs = tuple(build_ancestral_graph(info.truth, latent_variables).pairs()) if info.truth else None
    variables = tuple(name for name in info.variables if name not in latent_variables)
    return NetworkInfo(name=info.name, kind=info.kind, origin={}, variables=variables, arcs=arcs)
