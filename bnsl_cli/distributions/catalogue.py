"""The classes that model.json can store, and their JavaScript implementations for the report page."""

import inspect
from pathlib import Path
from typing import Any

from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.design.predictor import AdditivePredictor, Basis, Interaction
from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.distributions.logistic.distribution import LogisticRegression
from bnsl_cli.distributions.mixture.distribution import MixtureDistribution
from bnsl_cli.distributions.regression.distribution import MonotoneTransform, TransformedRegression
from bnsl_cli.distributions.table.distribution import SparseTable
from bnsl_cli.distributions.tilted.distribution import TiltedCategorical, TiltedRegression

STORED_CLASSES: tuple[Any, ...] = (
    Basis,
    Interaction,
    AdditivePredictor,
    MonotoneTransform,
    TransformedRegression,
    LogisticRegression,
    SparseTable,
    MixtureDistribution,
    DiscretisedDistribution,
    TiltedCategorical,
    TiltedRegression,
)
"""Each declares a `STORED_TYPE`, and its module has a .js file of the same name."""


def read_javascript() -> str:
    """Return the source of the JavaScript base classes, followed by that of every stored class."""
    modules = dict.fromkeys(map(inspect.getfile, (ConditionalDistribution, *STORED_CLASSES)))
    return "\n".join(Path(module).with_suffix(".js").read_text("utf-8") for module in modules)
