"""Learn the structure of Bayesian networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bnsl_cli.errors import BnslError
from bnsl_cli.files.extras import require_extra
from bnsl_cli.version import __version__

if TYPE_CHECKING:
    from bnsl_cli.api.effects import estimate_effect
    from bnsl_cli.api.estimator import NetworkClassifier as NetworkClassifier
    from bnsl_cli.api.learned_network import LearnedNetwork
    from bnsl_cli.api.learning import learn
    from bnsl_cli.api.model import Model, load_model
    from bnsl_cli.api.networks import load_network, sample
    from bnsl_cli.core.algorithm import algorithm
    from bnsl_cli.core.params import Params
    from bnsl_cli.evaluation.metrics import graph_metrics
    from bnsl_cli.experiment.results import load_results
    from bnsl_cli.graph.graph import Graph
    from bnsl_cli.testing import check_algorithm

# NetworkClassifier needs an extra, so `import *` must not import it.
__all__ = [
    "BnslError", "Graph", "LearnedNetwork", "Model", "Params", "__version__", "algorithm",
    "check_algorithm", "estimate_effect", "graph_metrics", "learn", "load_model", "load_network", "load_results",
    "sample",
]  # fmt: skip
_MODULES_BY_NAME = {
    "Graph": "graph.graph",
    "LearnedNetwork": "api.learned_network",
    "Model": "api.model",
    "NetworkClassifier": "api.estimator",
    "Params": "core.params",
    "algorithm": "core.algorithm",
    "check_algorithm": "testing",
    "estimate_effect": "api.effects",
    "graph_metrics": "evaluation.metrics",
    "learn": "api.learning",
    "load_model": "api.model",
    "load_network": "api.networks",
    "load_results": "experiment.results",
    "sample": "api.networks",
}


def __getattr__(name: str) -> Any:
    """Import the public object `name` on first use, so that `bnsl --help` does not import numba."""
    if name == "NetworkClassifier":
        require_extra("sklearn", "scikit-learn", name)
    if name in _MODULES_BY_NAME:
        return getattr(import_module(f"bnsl_cli.{_MODULES_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
