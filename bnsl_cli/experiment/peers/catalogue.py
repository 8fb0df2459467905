"""The table of peers: each name's library, wrapper, kind of graph, parameters and supported data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bnsl_cli.experiment.peers.libraries import PeerLibrary

DataKind = Literal["categorical", "continuous", "mixed"]
DefaultsByKind = Mapping[DataKind, Mapping[str, Any]]

WRAPPER_DIRECTORY = Path(__file__).parent / "wrappers"
DEFAULT_ALPHA = 0.01


@dataclass(frozen=True)
class Peer:
    """An algorithm of another library."""

    summary: str
    library: PeerLibrary
    wrapper: str
    """'file.py:function' in WRAPPER_DIRECTORY. For an R package, it is the script and the algorithm's name."""
    returns: str
    defaults_by_kind: DefaultsByKind
    """For each kind of data that it accepts, the defaults that depend on that kind."""
    common_defaults: Mapping[str, Any] = field(default_factory=dict)
    accepts_missing_values: bool = False
    is_dynamic: bool = False
    """Whether it learns dynamic networks instead of static ones."""

    @property
    def parameter_names(self) -> list[str]:
        return list(self.get_defaults(next(iter(self.defaults_by_kind))))

    def get_defaults(self, data_kind: DataKind) -> dict[str, Any]:
        """Return the default of every parameter for `data_kind`, or for the first kind if that is not accepted."""
        fallback = next(iter(self.defaults_by_kind.values()))
        return {**self.defaults_by_kind.get(data_kind, fallback), **self.common_defaults}


FLOP = PeerLibrary("flopsearch", "pip install flopsearch")
DAGMA = PeerLibrary("dagma", "pip install dagma")
CAUSAL_LEARN = PeerLibrary("causal-learn", "pip install causal-learn")
PGMPY = PeerLibrary("pgmpy", "pip install pgmpy")
PYAGRUM = PeerLibrary("pyagrum", "pip install pyagrum")
TIGRAMITE = PeerLibrary("tigramite", "pip install tigramite")
BNLEARN = PeerLibrary("bnlearn", 'install R, and in it run install.packages("bnlearn")', is_r_package=True)

CAUSAL_LEARN_TESTS: DefaultsByKind = {"categorical": {"test": "gsq"}, "continuous": {"test": "fisherz"}}
CAUSAL_LEARN_SCORES: DefaultsByKind = {"categorical": {"score": "BDeu"}, "continuous": {"score": "BIC_from_cov"}}
BNLEARN_SCORES: DefaultsByKind = {
    "categorical": {"score": "bic"},
    "continuous": {"score": "bic-g"},
    "mixed": {"score": "bic-cg"},
}
BNLEARN_TESTS: DefaultsByKind = {
    "categorical": {"test": "mi"},
    "continuous": {"test": "cor"},
    "mixed": {"test": "mi-cg"},
}

PEERS = {
    "flop": Peer(
        "FLOP's search over orders.",
        FLOP,
        "with_flop.py:run_flop",
        returns="cpdag",
        defaults_by_kind={"continuous": {}},
        common_defaults={"penalty": 2.0, "restarts": 20},
    ),
    "dagma": Peer(
        "DAGMA's gradient descent on a linear model.",
        DAGMA,
        "with_dagma.py:run_dagma",
        returns="dag",
        defaults_by_kind={"continuous": {}},
        common_defaults={"lambda1": 0.03, "w_threshold": 0.3, "warm_iter": 30_000, "max_iter": 60_000},
    ),
    "causal-learn-pc": Peer(
        "causal-learn's PC-stable.",
        CAUSAL_LEARN,
        "with_causal_learn.py:run_pc",
        returns="cpdag",
        defaults_by_kind=CAUSAL_LEARN_TESTS,
        common_defaults={"alpha": DEFAULT_ALPHA},
    ),
    "causal-learn-ges": Peer(
        "causal-learn's GES.",
        CAUSAL_LEARN,
        "with_causal_learn.py:run_ges",
        returns="cpdag",
        defaults_by_kind=CAUSAL_LEARN_SCORES,
        common_defaults={"lambda_value": None},
    ),
    "causal-learn-boss": Peer(
        "causal-learn's BOSS.",
        CAUSAL_LEARN,
        "with_causal_learn.py:run_boss",
        returns="cpdag",
        defaults_by_kind=CAUSAL_LEARN_SCORES,
        common_defaults={"lambda_value": None},
    ),
    "causal-learn-fci": Peer(
        "causal-learn's FCI.",
        CAUSAL_LEARN,
        "with_causal_learn.py:run_fci",
        returns="pag",
        defaults_by_kind=CAUSAL_LEARN_TESTS,
        common_defaults={"alpha": DEFAULT_ALPHA, "depth": -1, "marks": "causal-learn"},
    ),
    "pgmpy-hc": Peer(
        "pgmpy's hill climbing.",
        PGMPY,
        "with_pgmpy.py:run_hill_climbing",
        returns="dag",
        defaults_by_kind={**BNLEARN_SCORES, "categorical": {"score": "bic-d"}},
        common_defaults={"tabu_length": 100, "max_indegree": None},
    ),
    "pyagrum-miic": Peer(
        "pyAgrum's MIIC.",
        PYAGRUM,
        "with_pyagrum.py:run_miic",
        returns="dag",
        defaults_by_kind={"categorical": {"correction": "mdl"}},
    ),
    "pyagrum-hc": Peer(
        "pyAgrum's hill climbing.",
        PYAGRUM,
        "with_pyagrum.py:run_hill_climbing",
        returns="dag",
        defaults_by_kind={"categorical": {"score": "bic"}},
        common_defaults={"max_indegree": None},
    ),
    "bnlearn-hc": Peer(
        "R bnlearn's hill climbing.",
        BNLEARN,
        "with_bnlearn.R hc",
        returns="dag",
        defaults_by_kind=BNLEARN_SCORES,
        common_defaults={"restart": 0, "perturb": 1, "maxp": "Inf"},
    ),
    "bnlearn-tabu": Peer(
        "R bnlearn's tabu search.",
        BNLEARN,
        "with_bnlearn.R tabu",
        returns="dag",
        defaults_by_kind=BNLEARN_SCORES,
        common_defaults={"tabu": 10, "maxp": "Inf"},
    ),
    "bnlearn-pc": Peer(
        "R bnlearn's PC-stable.",
        BNLEARN,
        "with_bnlearn.R pc.stable",
        returns="cpdag",
        defaults_by_kind=BNLEARN_TESTS,
        common_defaults={"alpha": DEFAULT_ALPHA},
        accepts_missing_values=True,
    ),
    "bnlearn-mmhc": Peer(
        "R bnlearn's MMHC.",
        BNLEARN,
        "with_bnlearn.R mmhc",
        returns="dag",
        defaults_by_kind={kind: {**BNLEARN_SCORES[kind], **BNLEARN_TESTS[kind]} for kind in BNLEARN_SCORES},
        common_defaults={"alpha": 0.05},
    ),
    "tigramite-pcmci": Peer(
        "tigramite's PCMCI+, for dynamic networks.",
        TIGRAMITE,
        "with_tigramite.py:run_pcmci_plus",
        returns="cpdag",
        defaults_by_kind={"continuous": {}},
        common_defaults={"alpha": DEFAULT_ALPHA},
        is_dynamic=True,
    ),
}
DEFAULT_PEER_BY_LIBRARY = {
    "causal-learn": "causal-learn-pc",
    "pgmpy": "pgmpy-hc",
    "pyagrum": "pyagrum-miic",
    "bnlearn": "bnlearn-hc",
    "tigramite": "tigramite-pcmci",
}


def resolve_peer_name(name: str) -> str | None:
    """Return the key of PEERS for `name`, a peer or a library in any letter case, or None if it is neither."""
    name = name.lower().replace("_", "-")
    return name if name in PEERS else DEFAULT_PEER_BY_LIBRARY.get(name)
