"""Converting the output of a program with `returns: probabilities` to a matrix."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError, build_unknown_variable_error
from bnsl_cli.experiment.external.tables import ValuedEdge, convert_to_table, read_table

FORMAT_ADVICE = "Give a square matrix with a row for each parent, or from,to,probability rows."


def convert_to_arc_scores(value: Any, names: Sequence[str]) -> np.ndarray:
    """Return float[parent, child] for a function's return `value`, in the order of `names`."""
    return _build_scores(convert_to_table(value, names, 2, FORMAT_ADVICE), names)


def read_arc_scores(path: Path, names: Sequence[str]) -> np.ndarray:
    """Return float[parent, child] for the file that a command wrote to `path`, in the order of `names`."""
    return _build_scores(read_table(path, names, FORMAT_ADVICE), names)


def _build_scores(table: np.ndarray | list[ValuedEdge], names: Sequence[str]) -> np.ndarray:
    """Return the matrix of `table` with a zero diagonal. Raise BnslError if another element is not finite."""
    scores = table if isinstance(table, np.ndarray) else _fill_matrix(table, names)
    np.fill_diagonal(scores, 0)
    for parent, child in np.argwhere(~np.isfinite(scores)):
        value = "NaN" if np.isnan(scores[parent, child]) else "infinite"
        raise BnslError(f"The probability of {names[parent]} -> {names[child]} is {value}. Give finite numbers.")
    return scores


def _fill_matrix(edges: list[ValuedEdge], names: Sequence[str]) -> np.ndarray:
    """Return the matrix of the values of `edges`, with 0 for each arc that is not listed."""
    index_by_name = {name: index for index, name in enumerate(names)}
    scores = np.zeros((len(names), len(names)))
    listed_arcs = set()
    for parent, child, value in edges:
        for name in (parent, child):
            if name not in index_by_name:
                raise build_unknown_variable_error(name, names)
        if (parent, child) in listed_arcs:
            raise BnslError(f"The arc {parent} -> {child} is listed twice. Give it one probability.")
        listed_arcs.add((parent, child))
        try:
            scores[index_by_name[parent], index_by_name[child]] = float(value)
        except (TypeError, ValueError):
            raise BnslError(f"The probability of {parent} -> {child} is {value!r}, which is not a number.") from None
    return scores
