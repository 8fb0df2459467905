"""Suggestion of the root constraints that would orient the most undetermined arcs."""

import re
from collections import Counter
from collections.abc import Sequence

from bnsl_cli.core.knowledge import INNATE_NAME_PATTERN
from bnsl_cli.hints import Hint, Message
from bnsl_cli.pipeline.arcs import LearnedArc

MAX_SUGGESTED_ROOTS = 3
TREATMENT_NAME_PATTERN = re.compile(r"(?i)(treat(ed|ment)?|trt|rx|arm)([\W_]?(group|arm))?|cohort|year|season")


def suggest_roots(arcs: Sequence[LearnedArc], target: str | None) -> str:
    """Return a sentence on how to orient the undetermined `arcs`, or "" if there are none.

    It names only variables whose names suggest roots. A variable with many edges is as likely to be an outcome.
    """
    undirected_edges = [{arc.parent, arc.child} for arc in arcs if arc.direction_from == "undetermined"]
    non_roots = {arc.child for arc in arcs if arc.direction_from != "undetermined"}
    degrees = Counter(
        name for edge in undirected_edges for name in sorted(edge) if name not in non_roots and "," not in name
    )
    ranked_names = [name for name, _ in degrees.most_common()]
    patterns = INNATE_NAME_PATTERN, TREATMENT_NAME_PATTERN
    candidates = [name for pattern in patterns for name in filter(pattern.fullmatch, ranked_names) if name != target]
    roots: list[str] = []
    for name in candidates:
        # Two roots cannot be adjacent, so declaring both would remove the edge between them.
        if len(roots) < MAX_SUGGESTED_ROOTS and not any({name, root} in undirected_edges for root in roots):
            roots.append(name)
    if not undirected_edges:
        return ""
    if not roots:
        return Message("If you know which columns come first, list them in tiers, and pass ", Hint("knowledge"), ".")
    oriented_count = sum(degrees[root] for root in roots)
    return Message(
        f"If no other column causes {' or '.join(roots)}, pass ",
        Hint("knowledge", "roots", value=roots),
        f", which orients at least {oriented_count} of the {len(undirected_edges)} undirected edges.",
    )
