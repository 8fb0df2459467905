"""tigramite's PCMCI+ with partial correlations."""

from typing import Any

import numpy as np
import pandas as pd
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from bnsl_cli.data.lags import format_lagged_name, split_lagged_name


def run_pcmci_plus(data: pd.DataFrame, knowledge: dict[str, Any], alpha: float) -> list[tuple[str, str]]:
    """Return (from, to) pairs. `knowledge` forbids only arcs into lagged columns, which PCMCI+ never returns."""
    lags = {name: split_lagged_name(name)[1] for name in data.columns}
    names = [name for name, lag in lags.items() if not lag]
    lag_count = max(lags.values())
    names_by_lag = [[format_lagged_name(name, lag) for name in names] for lag in range(lag_count + 1)]
    # The lagged columns of the first row hold the start of the series.
    series = np.vstack([data[lagged_names][:1] for lagged_names in names_by_lag[:0:-1]] + [data[names]])
    marks = PCMCI(DataFrame(series), ParCorr()).run_pcmciplus(tau_max=lag_count, pc_alpha=alpha)["graph"]
    # An edge without a direction, o-o or x-x, has its mark on both sides.
    arcs = np.argwhere(np.isin(marks, ("-->", "o-o", "x-x")))
    return [(names_by_lag[lag][parent], names[child]) for parent, child, lag in arcs]
