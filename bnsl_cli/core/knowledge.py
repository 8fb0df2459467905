"""Prior knowledge about the graph, and the structural constraints that it implies."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from bnsl_cli.core.params import Params
from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.graph.dag import describe_cycle
from bnsl_cli.graph.graph import Graph

NO_TIER = -1
INNATE_NAME_PATTERN = re.compile(
    r"(?i)age|sex|gender|(is[\W_]?)?(fe)?male|race|ethnic\w*|species|genotype|birth[\W_]?(place|year)"
)
"""The names of variables that other columns almost never cause."""


@dataclass(frozen=True, eq=False)
class Constraints:
    """Structural constraints, indexed by variable."""

    allowed: np.ndarray
    """bool[parent, child]: the arcs that a graph may have."""
    required: np.ndarray
    """bool[parent, child]: the arcs that a graph must have."""
    tiers: np.ndarray
    """int[variable]: the index of each variable's tier, or NO_TIER."""
    max_parents: int

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.allowed)

    def take_columns(self, columns: list[int]) -> "Constraints":
        """Return the constraints among the variables with these indices, in the given order."""
        submatrix = np.ix_(columns, columns)
        return Constraints(self.allowed[submatrix], self.required[submatrix], self.tiers[columns], self.max_parents)

    def check_dag(self, arcs: np.ndarray, names: Sequence[str]) -> None:
        """Raise BnslError unless an algorithm's `arcs`, bool[parent, child], form a DAG that meets the constraints."""
        if cycle := describe_cycle(arcs, names):
            raise BnslError(f"The returned graph has the cycle {cycle}.")
        if arc := _describe_first_arc(arcs > self.allowed, names):
            raise BnslError(f"The returned graph has the forbidden arc {arc}.")
        if arc := _describe_first_arc(self.required > arcs, names):
            raise BnslError(f"The returned graph lacks the required arc {arc}.")
        parent_counts = arcs.sum(axis=0)
        if parent_counts.max() > self.max_parents:
            raise BnslError(
                f"The returned graph gives {names[parent_counts.argmax()]} {parent_counts.max()} parents, "
                f"but max_parents is {self.max_parents}."
            )


class Knowledge(Params):
    """Prior knowledge about the graph, by variable name."""

    tiers: tuple[tuple[str, ...], ...] = ()
    """Groups of variables, earliest first. No arc runs from a later tier to an earlier one."""
    roots: tuple[str, ...] = ()
    """Variables that have no parents."""
    leaves: tuple[str, ...] = ()
    """Variables that have no children."""
    required: tuple[tuple[str, str], ...] = ()
    """(from, to) arcs that the graph must have."""
    forbidden: tuple[tuple[str, str], ...] = ()
    """(from, to) arcs that the graph must not have."""
    max_parents: int | None = Field(default=None, ge=0)
    """The maximum number of parents of any variable."""

    def drop_variables(self, names: Collection[str]) -> "Knowledge":
        """Return a copy without the variables in `names` and the arcs that involve them."""

        def filter_variables(variables: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in variables if name not in names)

        def filter_arcs(arcs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
            return tuple(arc for arc in arcs if filter_variables(arc) == tuple(arc))

        return self.model_copy(
            update={
                "tiers": tuple(map(filter_variables, self.tiers)),
                "roots": filter_variables(self.roots),
                "leaves": filter_variables(self.leaves),
                "required": filter_arcs(self.required),
                "forbidden": filter_arcs(self.forbidden),
            }
        )

    def to_external_dict(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the JSON values that external algorithms receive, with roots and leaves as forbidden arcs."""
        implied_arcs = self._mark_root_and_leaf_violations(names) & ~np.eye(len(names), dtype=bool)
        forbidden = tuple(dict.fromkeys((*self.forbidden, *Graph(tuple(names), implied_arcs).pairs())))
        return self.model_copy(update={"forbidden": forbidden}).model_dump(mode="json", exclude={"roots", "leaves"})

    def build_constraints(self, names: Sequence[str]) -> Constraints:
        """Return the constraints on the variables `names`. Unknown names and contradictions raise BnslError."""
        tiers = self._get_tier_indices(names)
        required = Graph.from_pairs(names, self.required).arcs
        forbidden = Graph.from_pairs(names, self.forbidden).arcs
        violates_root_or_leaf = self._mark_root_and_leaf_violations(names)
        violates_tiers = (tiers[:, None] > tiers) & (tiers != NO_TIER)
        max_parents = len(names) - 1 if self.max_parents is None else min(self.max_parents, len(names) - 1)
        if self.required:
            for excluded_arcs, reason in (
                (forbidden, "is also forbidden"),
                (violates_tiers, "runs against the tiers"),
                (violates_root_or_leaf, "enters a root or leaves a leaf"),
            ):
                if arc := _describe_first_arc(required & excluded_arcs, names):
                    raise BnslError(f"The required arc {arc} {reason}.")
            if cycle := describe_cycle(required, names):
                raise BnslError(f"The required arcs form a cycle: {cycle}.")
            check_required_parent_counts(required, max_parents, names)
        allowed = ~(forbidden | violates_tiers | violates_root_or_leaf | required.T)
        np.fill_diagonal(allowed, False)
        # Order-based searches sort the variables by tier, so roots get a first tier and leaves a last one.
        tiers = np.where(tiers == NO_TIER, NO_TIER, tiers + bool(self.roots))
        tiers[_mark_variables(names, self.leaves)] = len(self.tiers) + 1
        tiers[_mark_variables(names, self.roots)] = 0
        return Constraints(allowed, required, tiers, max_parents)

    def _mark_root_and_leaf_violations(self, names: Sequence[str]) -> np.ndarray:
        """Return bool[parent, child]: whether the child is a root or the parent is a leaf."""
        return _mark_variables(names, self.roots) | _mark_variables(names, self.leaves)[:, None]

    def _get_tier_indices(self, names: Sequence[str]) -> np.ndarray:
        tier_by_name = dict.fromkeys(names, NO_TIER)
        for tier_index, tier in enumerate(self.tiers):
            for name in tier:
                if name not in tier_by_name:
                    raise build_unknown_variable_error(name, names)
                if tier_by_name[name] not in (NO_TIER, tier_index):
                    raise BnslError(
                        f"'{name}' is in tiers {tier_by_name[name] + 1} and {tier_index + 1}. List it in only one tier."
                    )
                tier_by_name[name] = tier_index
        return np.array(list(tier_by_name.values()))


def check_required_parent_counts(required: np.ndarray, max_parents: int, names: Sequence[str]) -> None:
    """Raise BnslError if `required`, bool[parent, child], gives a variable more than `max_parents` parents."""
    parent_counts = required.sum(axis=0)
    if parent_counts.max() > max_parents:
        name = names[parent_counts.argmax()]
        raise BnslError(f"'{name}' has {parent_counts.max()} required parents, but max_parents is {max_parents}.")


def _mark_variables(names: Sequence[str], selected_names: Sequence[str]) -> np.ndarray:
    """Return bool[variable]: whether each of `names` is in `selected_names`."""
    is_selected = dict.fromkeys(names, False)
    for name in selected_names:
        if name not in is_selected:
            raise build_unknown_variable_error(name, names)
        is_selected[name] = True
    return np.array(list(is_selected.values()), bool)


def _describe_first_arc(arcs: np.ndarray, names: Sequence[str]) -> str:
    """Return the first arc as 'A -> B', or an empty string if there is none."""
    if not arcs.any():
        return ""
    parent, child = np.argwhere(arcs)[0]
    return f"{names[parent]} -> {names[child]}"
