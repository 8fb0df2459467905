"""The data and the constraints of a search, and their extension by imputations and latent variables."""

from dataclasses import dataclass, replace

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.params import Params
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.graph import Graph

LATENT_BUDGET_FRACTION = 0.4


@dataclass(frozen=True, eq=False)
class SearchInput:
    data: Dataset
    constraints: Constraints
    imputations: list[Dataset] | None = None
    """Copies of `data` without missing values, if the search for latent variables has needed them."""
    latent_names: tuple[str, ...] = ()
    """The last columns of `data`, if they are imputed latent variables."""
    marginal_graph: Graph | None = None
    """With latent variables, a DAG that fits the observed ones without them."""

    def add_latent_variables(self, params: Params, seed: int, run: Run) -> "SearchInput":
        """Return the input with the latent variables that `params` ask for, if there are any."""
        if not (request := params.get_latent_request()):
            return self
        with run.budget.pause():  # the imports load scipy
            from bnsl_cli.latent.discovery import find_latent_variables, is_latent_search_possible
            from bnsl_cli.search.multiple_imputation import choose_imputation_count, draw_imputations

        data, constraints = self.data, self.constraints
        if not is_latent_search_possible(data, constraints, request):
            return self
        imputations = [data]
        if data.has_missing:
            imputations = draw_imputations(data, constraints, run, choose_imputation_count(data, params))
        # The stage has its own generator, so that a table without latent variables gives the result of `latent=none`.
        latent_run = Run(np.random.default_rng([seed, 1]), run.budget)
        with run.budget.limit_to_fraction(LATENT_BUDGET_FRACTION):
            latent = find_latent_variables(imputations[-1], constraints, request, latent_run)
        run.details["latent_variables"] = len(latent.names) if latent else 0
        if latent is None:
            return replace(self, imputations=imputations)
        augmented = latent.augment_dataset(data, imputations[-1])
        return SearchInput(
            augmented,
            latent.reorder_constraints(augmented.names),
            [latent.augment_dataset(imputation, imputation) for imputation in imputations]
            if data.has_missing
            else None,
            latent.names,
            latent.marginal_graph,
        )
