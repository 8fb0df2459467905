"""The latent variables of a learned network: their children, their bins and their schemas."""

from dataclasses import dataclass, replace

import numpy as np

from bnsl_cli.core.result import LatentResult
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.data.latent import BIN_WIDTHS, compute_latent_cuts
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.fitting.orientation import ORIENTATION_THRESHOLD
from bnsl_cli.reading.columns.binning import format_bin_labels
from bnsl_cli.reading.schema import ColumnSchema

MAX_TABLE_CELLS = 100_000
"""Latent variables get as many bins as keep each probability table within this, and at least three."""
LATENT_RANGE = (-4.0, 4.0)


@dataclass(frozen=True)
class LatentVariable:
    """A continuous variable that the table lacks, with mean 0 and variance 1. The fields are keys of summary.json."""

    name: str
    children: list[str]
    """The columns that it is or may be a parent of, the most correlated first."""
    correlations: list[float | None]
    """With each child's normal score or rank, or None for a child whose states have no order."""


def bin_latent_variables(latent: LatentResult) -> Dataset:
    """Return `latent.data` with the bins that network files give its latent variables."""
    data = latent.data
    families = latent.result.graph.reordered(data.names).arcs | np.eye(data.variable_count, dtype=bool)
    is_latent = np.isin(data.names, latent.names)
    families = families[:, families[is_latent].any(axis=0)]
    fitting_counts = (
        count
        for count in sorted(BIN_WIDTHS, reverse=True)
        if (np.log(np.where(is_latent, count, data.state_counts)) @ families).max() <= np.log(MAX_TABLE_CELLS)
    )
    cuts = compute_latent_cuts(next(fitting_counts, min(BIN_WIDTHS)))
    codes = data.codes.copy()
    codes[is_latent] = np.searchsorted(cuts, [data.continuous_values[name] for name in latent.names], "right")
    labels = tuple(format_bin_labels(cuts))
    states = tuple(labels if flag else old for flag, old in zip(is_latent, data.states, strict=True))
    return replace(data, codes=codes, states=states)


def build_latent_schema(data: Dataset, name: str) -> ColumnSchema:
    states = data.states[data.names.index(name)]
    return ColumnSchema(name, states, True, compute_latent_cuts(len(states)), LATENT_RANGE, is_latent=True)


def describe_latent_variable(models: FittedModels, name: str) -> LatentVariable:
    features = models.scores[0].features
    names = models.data.names
    latent = names.index(name)
    may_be_child = models.arcs[:, latent] & (
        models.direction_confidence.probabilities[:, latent] < ORIENTATION_THRESHOLD
    )
    is_child = (models.arcs[latent] | may_be_child) & ~np.isin(names, models.latent_names)
    children = np.flatnonzero(is_child).tolist()
    scatter = features.scatters.matrices[0]
    first_features = features.block_starts[[latent, *children]]
    deviations = np.sqrt(np.maximum(scatter.diagonal()[first_features], 1e-300))
    correlations = scatter[first_features[0], first_features[1:]] / deviations[0] / deviations[1:]
    is_ordered = [features.bases[child].linear_count == 1 and child not in features.state_ranks for child in children]
    strengths = np.where(is_ordered, correlations**2, features.association[latent, children])
    order = np.argsort(-strengths, kind="stable").tolist()
    return LatentVariable(
        name,
        [names[children[index]] for index in order],
        [round(float(correlations[index]), 2) if is_ordered[index] else None for index in order],
    )
