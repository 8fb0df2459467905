"""The user's knowledge about columns, as knowledge about the variables of a dynamic network."""

from itertools import product

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.data.dataset import Dataset


def expand_knowledge(knowledge: Knowledge, data: Dataset) -> Knowledge:
    """Return `knowledge` for `data`. If that has lags, they are roots, and share the exclusions of their columns.

    Every variable may still depend on its own past, and on the calendar unless it never changes.
    Nothing causes the variable that names the groups.
    """
    design = data.design
    if design is not None:
        arcs = product(
            (name for name in data.names if not design.is_past(name)), set(design.group_names) & set(data.names)
        )
        knowledge = knowledge.model_copy(
            update={"forbidden": (*knowledge.forbidden, *sorted(set(arcs) - set(knowledge.required)))}
        )
    if design is None or not design.lag_count:
        return knowledge
    past = list(filter(design.is_past, data.names))
    columns = [name for name in data.names if name not in past]
    lagged_columns = {design.split_name(name)[0] for name in past}
    constraints = knowledge.build_constraints(columns)
    is_allowed = constraints.allowed | constraints.required.T
    allowed_pairs = {(columns[parent], columns[child]) for parent, child in zip(*is_allowed.nonzero(), strict=True)}
    forbidden = [
        (parent, child)
        for parent, child in product(columns, columns)
        if parent != child and (parent, child) not in allowed_pairs
    ]
    for parent, child in product(past, columns):
        column = design.split_name(parent)[0]
        is_permitted = parent in design.calendar or column == child or (column, child) in allowed_pairs
        if not is_permitted or child not in lagged_columns:
            forbidden.append((parent, child))
    return knowledge.model_copy(update={"roots": tuple(past), "leaves": (), "forbidden": tuple(forbidden)})
