"""Tables from the causal chambers (Gamella, Peters and Bühlmann 2025), two devices whose causal graphs are known."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_dir

from bnsl_cli.errors import BnslError
from bnsl_cli.files.extras import require_extra
from bnsl_cli.files.outputs import write_new_file
from bnsl_cli.files.spreadsheet import format_csv

ALIASES = {"light-tunnel": "chamber:lt_interventions_standard_v1/uniform_reference"}
NAME_PATTERN = re.compile(r"chamber:(?P<dataset>(?P<chamber>lt|wt)_\w+)/(?P<experiment>\w[\w.-]*)")
CREDIT = "Gamella, Peters and Bühlmann 2025, doi:10.1038/s42256-024-00964-x"


def is_chamber_name(name: str) -> bool:
    return name.lower() in ALIASES or name.startswith("chamber:")


def fetch_chamber_table(name: str) -> Path:
    """Return the cached CSV file of the experiment `name`, beside its .arcs.csv. It is downloaded on first use."""
    match = NAME_PATTERN.fullmatch(ALIASES.get(name.lower(), name))
    if not match:
        raise BnslError(f"'{name}' must be {' or '.join(ALIASES)}, or have the form {next(iter(ALIASES.values()))}.")
    path = Path(user_cache_dir("bnsl"), "chambers", match["dataset"], f"{match['experiment']}.csv")
    if path.is_file():
        return path
    require_extra("causalchamber", "chambers", f"'{name}'")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as directory, redirect_stdout(io.StringIO()):
        try:
            # The first import already needs the network.
            from causalchamber.datasets import Dataset
            from causalchamber.ground_truth import graph

            frame = Dataset(match["dataset"], directory).get_experiment(match["experiment"]).as_pandas_dataframe()
        except (OSError, ValueError, KeyError) as error:
            raise BnslError(f"'{name}' could not be downloaded: {type(error).__name__}: {error}") from None
    adjacency = graph(match["chamber"], "standard")
    names = [variable for variable in adjacency.index if variable in frame and frame[variable].nunique() > 1]
    arcs = [(parent, child) for parent in names for child in names if adjacency.loc[parent, child]]
    write_new_file(path.with_suffix(".arcs.csv"), format_csv(("from", "to"), arcs))
    write_new_file(path, frame[names].to_csv(index=False))
    return path
