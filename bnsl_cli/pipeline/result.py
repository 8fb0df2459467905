"""The result of a structure search, and the models and statistics that are lazily derived from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.core.dynamic_knowledge import expand_knowledge
from bnsl_cli.core.result import Result
from bnsl_cli.data.dataset import Dataset, compute_canonical_order
from bnsl_cli.distributions.fixed.dirichlet_counts import DirichletCounts, count_family
from bnsl_cli.errors import BnslError
from bnsl_cli.fitting.effects import ArcEffect, estimate_effects
from bnsl_cli.fitting.ensemble import MAX_MEMBERS
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.graph.graph import Graph
from bnsl_cli.hints import Hint, Message
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from bnsl_cli.networks.tabulation import tabulate_network
from bnsl_cli.pipeline.arcs import LearnedArc, compute_conditional_mutual_information, describe_arcs
from bnsl_cli.pipeline.cross_validation import CrossValidationResult, cross_validate
from bnsl_cli.pipeline.latent import LatentVariable, bin_latent_variables, build_latent_schema, describe_latent_variable
from bnsl_cli.pipeline.request import LearningRequest
from bnsl_cli.pipeline.user_graph import GraphViolation, find_graph_violations
from bnsl_cli.reading.columns.decision import ColumnDecision
from bnsl_cli.reading.schema import fit_column_schemas
from bnsl_cli.reading.tables.table import EncodedTable

FOLD_MEMBER_COUNT = 8


@dataclass(frozen=True, eq=False, repr=False)
class LearningResult:
    """The `result` of running `request` on `table`. Each derived property is computed on first access."""

    table: EncodedTable
    request: LearningRequest
    result: Result
    max_members: int = MAX_MEMBERS

    def __getstate__(self) -> dict[str, Any]:
        """Drop `models`, which holds pointers to compiled code. It is refitted on demand, with the same result."""
        return {name: value for name, value in self.__dict__.items() if name != "models"}

    @cached_property
    def data(self) -> Dataset:
        """The encoded training data, with an imputed column for each latent variable."""
        return bin_latent_variables(self.result.latent) if self.result.latent else self.table.data

    @property
    def full_result(self) -> Result:
        """`result`, with the latent variables too."""
        return self.result.latent.result if self.result.latent else self.result

    @property
    def names(self) -> tuple[str, ...]:
        """The variable names: the user's columns in their order, and then the latent variables."""
        return self.full_result.graph.names

    @property
    def latent_names(self) -> tuple[str, ...]:
        return self.result.latent.names if self.result.latent else ()

    @cached_property
    def latent_variables(self) -> list[LatentVariable]:
        return [describe_latent_variable(self.models, name) for name in self.latent_names]

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """`names` without the lagged and calendar variables of a dynamic network."""
        return tuple(name for name in self.names if not (self.data.design and self.data.design.is_past(name)))

    @property
    def column_decisions(self) -> list[ColumnDecision]:
        """What was done to each of the user's columns."""
        added_names = set(self.names) - set(self.column_names)
        return [decision for decision in self.table.decisions if decision.name not in added_names]

    @property
    def warnings(self) -> list[str]:
        """The warnings from reading the table and from the search."""
        warnings = list(self.table.warnings)
        if self.result.status == "capped":
            warnings.append("The search stopped at its CPU limit: this is the best graph that it had found by then.")
        return [*warnings, *self.result.warnings]

    @cached_property
    def dag(self) -> Graph:
        """The learned DAG over `names`."""
        check_algorithm_is_directed(self.request.algorithm)
        return self.full_result.graph

    @cached_property
    def models(self) -> FittedModels:
        """The fitted models. Their variables are in canonical order, so that the user's column order has no effect."""
        canonical_order = compute_canonical_order(self.data.names)
        data = self.data.take_columns(canonical_order)
        result = self.full_result
        if self.result.latent:
            constraints = self.result.latent.constraints.take_columns(canonical_order)
        else:
            constraints = expand_knowledge(self.request.knowledge, data).build_constraints(data.names)
        # A threshold fixes the skeleton, and query results must agree with it, so the sampled graphs are not used.
        has_threshold = (
            self.request.threshold is not None or getattr(self.request.params, "threshold", None) is not None
        )
        return FittedModels(
            data,
            arcs=self.dag.reordered(data.names).arcs,
            constraints=constraints,
            arc_probabilities=result.reorder_variables(data.names).arc_probabilities,
            sampled_graphs=() if has_threshold else result.sampled_graphs,
            search_imputation=result.imputed_data,
            latent_names=self.latent_names,
            seed=self.request.seed,
            jobs=self.request.jobs,
            max_members=self.max_members,
        )

    @cached_property
    def effects(self) -> dict[tuple[str, str], ArcEffect]:
        """The effect of each (parent, child) arc."""
        return estimate_effects(self.models)

    @cached_property
    def discretised_network(self) -> Network:
        """`models.discretised_network` over `names`, with complete tables. It may raise TablesTooLargeError."""
        return tabulate_network(self.models.discretised_network.reorder_variables(self.names))

    @cached_property
    def ensemble(self) -> Ensemble:
        """`models.dense_networks` over `names`, with the column schemas that encode the user's evidence."""
        members = tuple(network.reorder_variables(self.names) for network in self.models.dense_networks)
        latent_schemas = (build_latent_schema(self.data, name) for name in self.latent_names)
        return Ensemble(
            (*fit_column_schemas(self.table), *latent_schemas), members, is_learned=True, timeline=self.table.timeline
        )

    @cached_property
    def families(self) -> list[tuple[list[int], DirichletCounts]]:
        """For each variable of `models`: its parents, and the family's counts in the first imputed dataset."""
        data = self.models.imputed_datasets[0]
        parent_sets = enumerate(list_parents(self.models.arcs))
        return [(parents, count_family(data, child, parents)) for child, parents in parent_sets]

    @cached_property
    def arc_table(self) -> list[LearnedArc]:
        """The learned arcs, sorted by descending confidence and then by descending strength."""
        bits = {
            (parent, child): value
            for child, (parents, family) in enumerate(self.families)
            for parent, value in zip(parents, compute_conditional_mutual_information(family), strict=True)
        }
        arcs = describe_arcs(self.models, bits)
        return sorted(arcs, key=lambda arc: (-(arc.confidence or 0), -round(arc.bits, 9), arc.parent, arc.child))

    @cached_property
    def validation(self) -> CrossValidationResult | None:
        """The cross-validation of the requested target, or None if there is no target."""
        if self.request.target is None:
            return None

        # Predictions, unlike confidences, gain almost nothing from long chains and many members.
        request = replace(self.request, params=self.request.params.reduce_effort())

        def learn_fold(training_table: EncodedTable) -> Ensemble:
            training_table = training_table.discretise_for(request.params)
            result = request.run_search(training_table)
            return LearningResult(training_table, request, result, FOLD_MEMBER_COUNT).ensemble

        return cross_validate(self.table, self.request.target, learn_fold, self.request.seed)

    @cached_property
    def objections(self) -> list[GraphViolation]:
        """The arcs that the data shows to be missing from, or unsupported in, a user-supplied graph."""
        return find_graph_violations(self.models) if self.request.has_user_graph else []


def check_algorithm_is_directed(algorithm: Algorithm) -> None:
    """Raise BnslError if `algorithm` returns only a skeleton, to which no network can be fitted."""
    if algorithm.returns == "skeleton":
        raise BnslError(
            Message(
                f"{algorithm.name} finds only an undirected skeleton, not a network. To search within that ",
                "skeleton, choose an algorithm such as tabu, with ",
                Hint("params", "superstructure", value=algorithm.name),
                ".",
            )
        )
