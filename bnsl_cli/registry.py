"""Algorithms by name: the built-in ones, and installed plug-ins."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from bnsl_cli.core.algorithm import Algorithm
from bnsl_cli.errors import BnslError, suggest_choice

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DEFAULT_ALGORITHM = "posterior"
ENTRY_POINT_GROUP = "bnsl.algorithms"

# Imported on demand, so that a command loads only the kernels that it runs.
ALGORITHM_FAMILIES = {
    "Averaging over graphs": {"posterior": "posterior.posterior:run_posterior_averaging"},
    "Independence tests": {
        "pc": "constraint_based:run_pc",
        "gs": "constraint_based:run_grow_shrink",
        "fci": "fci:run_fci",
        "ic": "constraint_based:run_inductive_causation",
        "tpda": "separation.tpda:run_tpda",
        "rai": "separation.rai:run_rai",
    },
    "Searches over graphs": {
        "hc": "local.hill_climb:run_hill_climbing",
        "tabu": "local.hill_climb:run_tabu_search",
        "annealing": "local.annealing:run_simulated_annealing",
        "optimal-reinsertion": "local.reinsertion:run_optimal_reinsertion",
        "ges": "ges:run_ges",
    },
    "Searches over orders": {
        "exact": "orders.exact:run_exact_search",
        "boss": "orders.boss:run_boss",
        "order-search": "orders.order_search:run_order_search",
        "k2": "orders.k2:run_k2",
        "direct-lingam": "lingam:run_direct_lingam",
    },
    "Restrict, then search": {
        "mmhc": "hybrid:run_mmhc",
        "sparse-candidate": "hybrid:run_sparse_candidate",
        "boss-fci": "boss_fci:run_boss_fci",
        "cb": "separation.cb:run_cb",
    },
    "The thesis's genetic algorithms": {
        "ga": "genetic.thesis:run_standard_ga",
        "sirg": "genetic.thesis:run_sirg",
        "dig-sirg": "genetic.thesis:run_dig_sirg",
        "pare-dig-sirg": "genetic.thesis:run_pare_dig_sirg",
        "spare-dig-sirg": "genetic.thesis:run_spare_dig_sirg",
    },
    "Other genetic algorithms": {
        "memetic": "memetic.memetic:run_memetic_search",
        "larranaga-ga": "genetic.larranaga:run_larranaga_ga",
        "hsl-ga": "genetic.thesis:run_hsl_ga",
        "k2ga": "genetic.order_ga:run_k2ga",
        "chain-ga": "genetic.order_ga:run_chain_ga",
        "carvalho-ccga": "genetic.carvalho:run_carvalho_ccga",
        "wong-ccga": "genetic.wong:run_wong_ccga",
        "graph-ga": "genetic.graph_ga:run_graph_ga",
    },
    "Trees": {"mwst": "trees:run_mwst", "tan": "trees:run_tan"},
    "Super-structures": {
        "opt0ss": "restrict.superstructures:run_opt0ss",
        "opt01ss": "restrict.superstructures:run_opt01ss",
    },
}
BUILT_IN_ALGORITHMS = {
    name: import_path for family in ALGORITHM_FAMILIES.values() for name, import_path in family.items()
}
"""The "module:attribute" of each built-in algorithm, relative to `bnsl_cli.algorithms`."""


def list_algorithm_names() -> list[str]:
    """Return the names of the built-in algorithms, followed by those of the installed plug-ins."""
    return [*BUILT_IN_ALGORITHMS, *(name for name in _find_plug_ins() if name not in BUILT_IN_ALGORITHMS)]


def find_algorithm(name: str) -> Algorithm:
    """Import and return the algorithm `name`. A built-in name is case-insensitive, and overrides a plug-in's."""
    if name.lower() in BUILT_IN_ALGORITHMS:
        module, attribute = BUILT_IN_ALGORITHMS[name.lower()].split(":")
        return getattr(import_module(f"bnsl_cli.algorithms.{module}"), attribute)
    plug_in = _find_plug_ins().get(name)
    if plug_in is None:
        raise BnslError(f"There is no algorithm '{name}'. {suggest_choice(name, list_algorithm_names())}")
    try:
        algorithm = plug_in.load()
    except Exception as error:
        raise BnslError(f"The plug-in '{name}' ({plug_in.value}) does not load: {error!r}") from error
    if not isinstance(algorithm, Algorithm):
        raise BnslError(f"The plug-in '{name}' ({plug_in.value}) must be made with the @algorithm decorator.")
    return replace(algorithm, name=name)


def _find_plug_ins() -> dict[str, "EntryPoint"]:
    """Return the entry points of the installed plug-ins by name, without importing them."""
    from importlib.metadata import entry_points

    return {entry_point.name: entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}
