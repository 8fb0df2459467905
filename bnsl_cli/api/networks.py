"""Loading a network, and sampling from it."""

from os import PathLike
from typing import TYPE_CHECKING

from bnsl_cli.api.model import load_model
from bnsl_cli.errors import BnslError
from bnsl_cli.export.samples import draw_seeded_sample, resolve_sample_source
from bnsl_cli.networks.library import find_network, read_network
from bnsl_cli.networks.network import Network

if TYPE_CHECKING:
    import pandas as pd

    from bnsl_cli.api.learned_network import LearnedNetwork


def load_network(name_or_path: str | PathLike[str]) -> Network:
    """Load a network with its distributions.

    Parameters
    ----------
    name_or_path : str or path
        The name of a bundled network, or a BIF, XMLBIF, NET, XDSL or Gaussian JSON file.

    Returns
    -------
    Network
        The network, with its `names`, `states`, `parents` and `tables`.

    Raises
    ------
    BnslError
        If there is no such network, or the file is invalid.
    """
    return read_network(find_network(str(name_or_path)))


def sample(network: "Network | LearnedNetwork | str | PathLike[str]", rows: int, seed: int = 0) -> "pd.DataFrame":
    """Draw independent rows from a network by forward sampling.

    Parameters
    ----------
    network : Network, LearnedNetwork, str or path
        The network, or an argument of `load_model`. A `LearnedNetwork` gives bins, and its `model.sample` numbers.
    rows : int
        The number of rows.
    seed : int, default=0
        The random seed. `bnsl sample` writes the same rows for the same seed.

    Returns
    -------
    DataFrame
        A categorical column for each discrete variable, and a float column for each continuous one.

    Raises
    ------
    BnslError
        If the network cannot be loaded, or `rows` or `seed` is not a non-negative integer.
    """
    from bnsl_cli.reading.formats.frames import to_frame

    if isinstance(network, str | PathLike):
        return load_model(resolve_sample_source(str(network))).sample(rows, seed=seed)
    if not isinstance(network, Network):
        from bnsl_cli.api.learned_network import LearnedNetwork  # it imports numba

        if not isinstance(network, LearnedNetwork):
            raise BnslError(f"'network' must be a network, a name or a path, not a {type(network).__name__}.")
        network = network.network
    return to_frame(draw_seeded_sample(network, rows, seed))
