"""The entry point of this package: from a complete dataset to latent variables that can be imputed."""

from dataclasses import dataclass, replace

import numpy as np

from bnsl_cli.algorithms.constrained_dag import build_constrained_dag
from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.params import LatentRequest
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset, compute_canonical_order
from bnsl_cli.data.latent import append_latent_columns, choose_latent_names
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.graph import Graph
from bnsl_cli.latent.confirmation import fit_given_latents
from bnsl_cli.latent.features import LinearFeatures
from bnsl_cli.latent.roles import build_latent_constraints, get_child_correlations, merge_model_arcs
from bnsl_cli.latent.selection import MAX_LATENT_COUNT, fit_latent_count, select_latents
from bnsl_cli.latent.structural_em import MIN_CHILDREN, LinearModel, StructuralEm
from bnsl_cli.notices import report_step

MIN_ROWS = 30
MAX_VARIABLES = 300
"""Beyond these limits, latent variables are added only on request."""
QUICK_RESTART_COUNT = 2


@dataclass(frozen=True, eq=False)
class LatentVariables:
    """Latent variables with their posterior given the observed ones."""

    names: tuple[str, ...]
    features: LinearFeatures
    model: LinearModel
    constraints: Constraints
    """Over the variables of `features`, and then `names`."""
    marginal_graph: Graph
    """A DAG that fits the observed variables without the latent ones."""
    seed: int

    def impute_values(self, complete_data: Dataset) -> np.ndarray:
        """Return float[latent, row] for a dataset without missing values."""
        data = complete_data.reorder_columns(self.features.sample.names)
        return self.features.impute_latents(self.model.posterior, data, self.seed)

    def augment_dataset(self, data: Dataset, complete_data: Dataset) -> Dataset:
        """Return `data` with the latent variables as columns, imputed from its imputation `complete_data`."""
        return append_latent_columns(data, self.names, self.impute_values(complete_data))

    def reorder_constraints(self, names: tuple[str, ...]) -> Constraints:
        return self.constraints.take_columns(list(map((*self.features.sample.names, *self.names).index, names)))


def is_latent_search_possible(data: Dataset, constraints: Constraints, request: LatentRequest) -> bool:
    """Return whether to look for latent variables. Raise BnslError if `request` demands them, and `data` forbids it."""
    is_unsupported = bool(data.intervened or (data.design and data.design.lag_count) or not constraints.max_parents)
    if request == "auto":
        return not is_unsupported and data.row_count >= MIN_ROWS and MIN_CHILDREN < data.variable_count <= MAX_VARIABLES
    if request and is_unsupported:
        raise BnslError("Latent variables cannot be combined with lags, with interventions or with max_parents 0.")
    return bool(request)


@report_step("Looking for latent variables")
def find_latent_variables(
    data: Dataset, constraints: Constraints, request: LatentRequest, run: Run
) -> LatentVariables | None:
    """Return the latent variables that `request` asks for in the complete `data`, or None if there are none."""
    canonical_order = compute_canonical_order(data.names)
    features = LinearFeatures.from_dataset(
        data.take_columns(canonical_order), constraints.take_columns(canonical_order), run.rng
    )
    em = StructuralEm(features, run, keeps_latents=request != "auto")
    baseline = em.fit_without_latents(QUICK_RESTART_COUNT)
    if isinstance(request, Graph):
        names, model, latent_constraints = fit_given_latents(em, request)
    else:
        if request == "auto":
            model, baseline = select_latents(em, baseline)
            if not model.latent_count or run.budget.should_stop():
                return None
        else:
            model = fit_latent_count(em, baseline, _validate_latent_count(features, request))
        model = _sort_latents(features, model)
        names = choose_latent_names(model.latent_count, data.names)
        latent_constraints = build_latent_constraints(features, model)
    marginal_arcs = build_constrained_dag(
        features.variable_constraints, np.argwhere(merge_model_arcs(features, baseline.arcs))
    )
    marginal_graph = Graph(features.sample.names, marginal_arcs)
    seed = int(run.rng.integers(2**31))
    return LatentVariables(names, features, _orient_latents(features, model), latent_constraints, marginal_graph, seed)


def _validate_latent_count(features: LinearFeatures, latent_count: int) -> int:
    child_count = int((~features.merge_features(features.is_exogenous)).sum())
    max_count = min(child_count // MIN_CHILDREN, MAX_LATENT_COUNT)
    if latent_count > max_count:
        raise BnslError(
            f"'latent' is {latent_count}, but at most {max_count} can be fitted. Each needs {MIN_CHILDREN} of the "
            f"{child_count} variable(s) that may have a parent, and the limit is {MAX_LATENT_COUNT}."
        )
    return latent_count


def _sort_latents(features: LinearFeatures, model: LinearModel) -> LinearModel:
    """Return `model` with its latent variables in descending order of the variance that they share with children."""
    order = np.argsort(-(get_child_correlations(features, model) ** 2).sum(axis=1), kind="stable")
    nodes = np.append(np.arange(features.count), order + features.count)
    arcs = model.arcs[np.ix_(nodes, nodes)]
    return LinearModel(model.posterior.take_latents(order), arcs, nodes.argsort()[model.order], model.score)


def _orient_latents(features: LinearFeatures, model: LinearModel) -> LinearModel:
    """Return `model` with the signs under which each latent variable mostly rises with its strongest children."""
    signs = np.where((get_child_correlations(features, model) ** 3).sum(axis=1) < 0, -1.0, 1.0)
    return replace(model, posterior=model.posterior.transform_latents(np.diag(signs)))
