"""The data sources of random networks, which may draw a new network for each sample."""

from dataclasses import replace

from bnsl_cli.experiment.config.sources import DataSource, DynamicSource, NetworkSource, TableSource
from bnsl_cli.experiment.store.identity import derive_seed
from bnsl_cli.experiment.store.manifest import NetworkInfo
from bnsl_cli.graph.graph import Graph
from bnsl_cli.networks.random import RandomNetworkSettings, generate_random_network
from bnsl_cli.networks.random_dynamic import generate_dynamic_network

NONLINEAR_KINDS = ("monotone", "curved", "product", "sign-flip", "variance")
OPTIONAL_ORIGIN_KEYS = {
    "factors": ("factors", "factor_children"),
    "resample": ("resample",),
    "max_weight": ("max_weight",),
}
"""For each setting that is off by default, the keys that the manifest lists only if it is on."""


def make_random_source(name: str, settings: RandomNetworkSettings, *draw_key: int) -> NetworkSource | DynamicSource:
    """Return the source of the network that `settings` describe. With `resample`, it is the draw for `draw_key`."""
    unused_keys = [
        key for setting, keys in OPTIONAL_ORIGIN_KEYS.items() if not getattr(settings, setting) for key in keys
    ]
    origin = settings.model_dump(exclude={*settings.get_inactive_parameters(), *unused_keys})
    if settings.resample:
        settings = settings.model_copy(update={"seed": derive_seed("network", name, settings.seed, *draw_key)})
    if settings.kind == "dynamic":
        dynamic_network = generate_dynamic_network(settings)
        graph = dynamic_network.graph
        return DynamicSource(
            NetworkInfo.from_graph(name, "random", origin, graph.names, graph, graph.names), dynamic_network
        )
    network = generate_random_network(settings)
    observed = slice(settings.nodes)
    names = network.names[observed]
    truth = Graph(names, network.graph.arcs[observed, observed])
    continuous = tuple(names[variable] for variable in network.continuous_variables if variable < len(names))
    info = NetworkInfo.from_graph(name, "random", origin, names, truth, continuous, settings.kind in NONLINEAR_KINDS)
    return NetworkSource(info, network)


def select_sample_source(source: DataSource, seed: int, sample_number: int) -> DataSource:
    """Return `source` or, if it is resampled, its copy with the network of one sample. All row counts share that."""
    if isinstance(source, TableSource) or not source.info.is_resampled:
        return source
    drawn = make_random_source(source.info.name, RandomNetworkSettings(**source.info.origin), seed, sample_number)
    return replace(source, info=drawn.info, network=drawn.network)  # type: ignore[arg-type]
