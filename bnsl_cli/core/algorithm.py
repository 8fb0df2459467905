"""The definition of an algorithm: its name, parameter model, search function and capabilities."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from bnsl_cli.core.params import Params
from bnsl_cli.errors import BnslError
from bnsl_cli.files.validation import validate_values

if TYPE_CHECKING:  # listing the algorithms must not load numba
    from bnsl_cli.core.knowledge import Knowledge
    from bnsl_cli.core.problem import Problem
    from bnsl_cli.core.run import Run
    from bnsl_cli.graph.graph import Graph, GraphKind

ConstraintKind = Literal["tiers", "forbidden", "required", "max_parents"]
ALL_CONSTRAINT_KINDS: frozenset[ConstraintKind] = frozenset(("tiers", "forbidden", "required", "max_parents"))
SearchFunction = Callable[["Problem", Any, "Run"], "Graph"]


@dataclass(frozen=True)
class Algorithm:
    """A structure-learning algorithm, as created by the `algorithm` decorator."""

    name: str
    params: type[Params]
    search: SearchFunction
    honours: frozenset[ConstraintKind] = ALL_CONSTRAINT_KINDS
    """The kinds of constraint that the search satisfies. Knowledge of another kind is an error."""
    returns: "GraphKind" = "dag"
    max_variables: int | None = None
    is_spanning: bool = False
    """Whether the graph connects all variables regardless of the evidence, as a spanning tree does."""
    needs_canonical_order: bool = False
    """Whether the columns must be put in canonical order first, because the search breaks ties by column index."""
    fits_score: bool = False
    """Whether the search fits an adaptive score itself, so that no pilot search is needed."""
    pools_imputations: bool = False
    """Whether one search covers `problem.other_imputations` too. Otherwise each imputation gets a search."""
    supports_interventions: bool = True
    """Whether the search can use interventional data. This holds for any search that uses only the score."""
    allows_latent_variables: bool = False
    """Whether the partially directed graph may have no DAG extension, and is therefore evaluated as it is."""

    def check_variable_count(self, variable_count: int) -> None:
        if self.max_variables is not None and variable_count > self.max_variables:
            raise BnslError(
                f"{self.name} takes at most {self.max_variables} variables, and this data has {variable_count}. "
                "Exclude some variables, or choose an algorithm that scales, such as boss."
            )

    def check_interventions(self) -> None:
        """Raise BnslError if the algorithm does not support interventional data."""
        if not self.supports_interventions:
            raise BnslError(f"{self.name} cannot use interventions. Choose an algorithm that can, such as tabu.")

    def check_knowledge(self, knowledge: "Knowledge") -> None:
        """Raise BnslError if `knowledge` has a kind of constraint that the algorithm does not honour."""
        unsupported_keys: list[str] = sorted(ALL_CONSTRAINT_KINDS - self.honours)
        if "forbidden" in unsupported_keys:
            unsupported_keys += ["roots", "leaves"]
        for key in unsupported_keys:
            if getattr(knowledge, key) not in ((), None):
                raise BnslError(
                    f"{self.name} does not support the constraint '{key}'. "
                    "Remove it from the knowledge, or choose an algorithm that supports it, such as tabu."
                )

    def validate_params(self, values: Mapping[str, Any]) -> Params:
        """Return `values` as a parameter model. An inactive parameter must have its default value."""
        params = validate_values(self.params, values)
        for name in params.get_inactive_parameters():
            if getattr(params, name) != self.params.model_fields[name].default:
                raise BnslError(self.describe_inactive_parameter(name, params))
        return params

    def describe_inactive_parameter(self, name: str, params: Params) -> str:
        condition = params.get_inactive_parameters()[name]
        return f"'{name}' has no effect on {self.name} unless {condition}. Leave it out, or change that too."

    @property
    def summary(self) -> str:
        """The first line of the search function's docstring."""
        return (inspect.getdoc(self.search) or "").partition("\n")[0]


def algorithm(
    name: str, params: type[Params] = Params, honours: frozenset[ConstraintKind] = ALL_CONSTRAINT_KINDS, **traits: Any
) -> Callable[[SearchFunction], Algorithm]:
    """Return a decorator that turns a function `search(problem, params, run)` into an algorithm.

    The function receives a `Problem`, an instance of `params` and a `Run`, and returns `problem.graph(arcs)`.
    The first line of its docstring is the summary that `bnsl algorithms` shows.

    Parameters
    ----------
    name : str
        The algorithm's name in configs and on the command line.
    params : subclass of Params, default=Params
        The model that declares and validates the algorithm's parameters.
    honours : frozenset of {"tiers", "forbidden", "required", "max_parents"}, default=all four
        The kinds of constraint that the returned graph satisfies. Knowledge of another kind is an error.
    **traits
        Values for the other fields of `Algorithm`.

    Returns
    -------
    decorator : callable
        A function from the search function to an `Algorithm`.
    """
    return lambda search: Algorithm(name, params, search, honours, **traits)
