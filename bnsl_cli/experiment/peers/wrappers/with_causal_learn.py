"""causal-learn's searches. Each returns marks[i, j], the mark at i of the edge between i and j."""

from typing import Any

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.ScoreBased.GES import ges


def run_pc(data: pd.DataFrame, test: str, alpha: float) -> np.ndarray:
    return pc(_convert_to_array(data), alpha, test, stable=True, show_progress=False).G.graph


def run_fci(data: pd.DataFrame, test: str, alpha: float, depth: int) -> np.ndarray:
    return fci(_convert_to_array(data), test, alpha, depth, show_progress=False)[0].graph


def run_ges(data: pd.DataFrame, score: str, lambda_value: float | None) -> np.ndarray:
    return ges(_convert_to_array(data), **_make_score_options(score, lambda_value))["G"].graph


def run_boss(data: pd.DataFrame, score: str, lambda_value: float | None) -> np.ndarray:
    return boss(_convert_to_array(data), verbose=False, **_make_score_options(score, lambda_value)).graph


def _make_score_options(score: str, lambda_value: float | None) -> dict[str, Any]:
    """Return the keywords that select `score`. Without `lambda_value`, BIC has the search's default penalty."""
    parameters = None if lambda_value is None else {"lambda_value": lambda_value}
    return {"score_func": f"local_score_{score.removeprefix('local_score_')}", "parameters": parameters}


def _convert_to_array(data: pd.DataFrame) -> np.ndarray:
    """Return float[row, column], with consecutive codes for the observed states of each categorical column."""
    columns = [
        column.cat.remove_unused_categories().cat.codes if column.dtype == "category" else column
        for _, column in data.items()
    ]
    return np.column_stack(columns).astype(float)
