"""pgmpy's hill climbing."""

from typing import Any

import pandas as pd
from pgmpy.causal_discovery import HillClimbSearch


def run_hill_climbing(data: pd.DataFrame, score: str, **options: int | None) -> Any:
    """Return a networkx graph. `options` are keywords of `HillClimbSearch`."""
    search = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False, **options)
    return search.fit(data).causal_graph_
