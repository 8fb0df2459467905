"""Lazy fitting and caching of all models of a learned graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np

from bnsl_cli.core.knowledge import Constraints
from bnsl_cli.core.run import Run
from bnsl_cli.data.dataset import MISSING, Dataset
from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.design.fit import ObservedColumns, summarise_continuous_columns
from bnsl_cli.distributions.mixture.distribution import MixtureDistribution
from bnsl_cli.distributions.mixture.fit import DistributionFitter
from bnsl_cli.distributions.mixture.score import MixtureScore
from bnsl_cli.distributions.tilted.fit import TiltFitter
from bnsl_cli.fitting.binned import fit_binned_network
from bnsl_cli.fitting.ensemble import MAX_MEMBERS, NamedArcs, sample_ensemble_graphs
from bnsl_cli.fitting.imputation import impute_with_known_graph
from bnsl_cli.fitting.initial_network import find_initial_arcs
from bnsl_cli.fitting.networks import fit_network
from bnsl_cli.fitting.orientation import DirectionConfidence
from bnsl_cli.fitting.triples import TripleEvidence
from bnsl_cli.fitting.weak_arcs import (
    add_weak_arcs,
    compute_residual_scores,
    estimate_prior_ratios,
    mark_omitted_pairs,
    sample_predecessors,
)
from bnsl_cli.graph.cpdag import mark_intervened_pairs
from bnsl_cli.graph.dag import find_descendants
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import track_items

MAX_DIRECTION_ROWS = 100_000
"""The weights of the evidence on directions were fitted to tables with fewer rows than this."""
MAX_IMPUTATIONS = 5
MAX_IMPUTED_DATASET_VALUES = 1_000_000
"""The limit on the size of all imputed datasets together. There is always at least one."""


@dataclass(frozen=True, eq=False)
class FittedModels:
    """The models of one learned DAG. Each is fitted on first use, and all share the same imputations.

    ==================== ================== ===================== ============================
    Model                Graph              Continuous variables  Used for
    ==================== ================== ===================== ============================
    continuous_networks  `arcs`             as they are           effects
    discretised_network  `arcs`             as bins               network files, page's tables
    ensemble_networks    sampled DAGs       as they are           predictions
    dense_networks       and weak arcs      as they are           queries
    ==================== ================== ===================== ============================
    """

    data: Dataset
    arcs: np.ndarray
    """bool[parent, child]: the learned DAG."""
    constraints: Constraints
    arc_probabilities: np.ndarray | None = None
    """float[parent, child], if the search estimated them."""
    sampled_graphs: Sequence[NamedArcs] = ()
    """The DAGs that the ensemble starts from. Without any, it starts from `arcs`."""
    search_imputation: Dataset | None = None
    """The search's last imputation of `data`, in any column order, if it has one."""
    latent_names: tuple[str, ...] = ()
    """The variables of `data` whose values are imputed."""
    seed: int = 0
    jobs: int = 1
    max_members: int = MAX_MEMBERS

    @cached_property
    def continuous_networks(self) -> list[Network]:
        """The learned DAG, fitted to each imputed dataset."""
        return [fit_network(fitter, self.arcs) for fitter in self._fitters]

    @cached_property
    def discretised_network(self) -> Network:
        """The learned DAG, fitted to the bins of the continuous variables and averaged over the imputed datasets."""
        if self.data.continuous_values:
            networks = [fit_binned_network(score.data, self.arcs) for score in self.scores]
        else:
            networks = self.continuous_networks
        if len(networks) == 1:
            return networks[0]
        weights = np.full(len(networks), 1 / len(networks))
        components_by_variable = zip(*(network.distributions for network in networks), strict=True)
        averages = tuple(MixtureDistribution(weights, components) for components in components_by_variable)
        return replace(networks[0], distributions=averages)

    @cached_property
    def ensemble_graphs(self) -> list[np.ndarray]:
        """Equally probable DAGs, as bool[parent, child]."""
        return sample_ensemble_graphs(
            self.scores[0],
            self.constraints,
            self.arcs,
            self.sampled_graphs,
            self.direction_confidence.probabilities,
            np.random.default_rng(self.seed),
            self.jobs,
            self.max_members,
        )

    @cached_property
    def ensemble_networks(self) -> list[Network]:
        """Equally probable networks that represent the uncertainty in the graph and in the missing values."""
        initial_arcs = find_initial_arcs(self.scores[0].simplify_fits(), self.seed)
        graphs = track_items("Fitting the networks", self.ensemble_graphs)
        return [fit_network(fitter, arcs | initial_arcs) for fitter, arcs in zip(cycle(self._fitters), graphs)]

    @cached_property
    def dense_networks(self) -> list[Network]:
        """`ensemble_networks` with weak arcs, each along a random order of the variables."""
        rng = np.random.default_rng(self.seed)
        return [
            add_weak_arcs(fitter, network, sample_predecessors(network, self.constraints, rng))
            for fitter, network in zip(
                cycle(self._tilt_fitters), track_items("Adding weak arcs", self.ensemble_networks)
            )
        ]

    def fit_dense_families(self, child: int) -> list[tuple[ConditionalDistribution, tuple[int, ...]]]:
        """Return the child's family in each of `continuous_networks`, with its non-descendants as weak parents."""
        is_non_descendant = ~find_descendants(self.arcs, child)
        return [
            fitter.add_weak_parents(network.distributions[child], child, network.parents[child], is_non_descendant)
            for fitter, network in zip(self._tilt_fitters, self.continuous_networks, strict=True)
        ]

    @cached_property
    def residual_scores(self) -> np.ndarray:
        """float[variable, variable]: the z² of the dependence that the learned DAG leaves unexplained."""
        return compute_residual_scores(self._fitters[0].context, self.continuous_networks[0])

    @cached_property
    def direction_confidence(self) -> DirectionConfidence:
        if self.data.row_count > MAX_DIRECTION_ROWS and self.data.design is None and not self.data.has_missing:
            rows = np.random.default_rng(self.seed).choice(self.data.row_count, MAX_DIRECTION_ROWS, replace=False)
            return replace(self, data=self.data.take_rows(np.sort(rows))).direction_confidence
        is_latent = np.isin(self.data.names, self.latent_names)
        is_omitted = mark_omitted_pairs(self.arcs, self.residual_scores, self.constraints)
        return DirectionConfidence(
            self.scores[0].features,
            TripleEvidence(self.scores[0], self.arcs, self.data.codes != MISSING),
            self.arcs,
            self.residual_scores[np.triu(is_omitted)],
            self.arc_probabilities,
            is_constrained=~self.constraints.allowed.T,
            is_intervened=mark_intervened_pairs(self.data.names, self.data.intervened),
            is_latent=is_latent | is_latent[:, None],
        )

    @cached_property
    def imputed_datasets(self) -> list[Dataset]:
        """Copies of `data` with the missing values imputed under the learned DAG, or only `data` if it is complete."""
        if not self.data.has_missing:
            return [self.data]
        imputation_count = int(np.clip(MAX_IMPUTED_DATASET_VALUES // self.data.codes.size, 1, MAX_IMPUTATIONS))
        # The search imputed under a graph of its own, so its imputation is only the start of the chain.
        start = self.search_imputation and self.search_imputation.reorder_columns(self.data.names)
        return impute_with_known_graph(self.data, self.arcs, Run(self.seed), imputation_count, start)

    @cached_property
    def scores(self) -> list[MixtureScore]:
        """The mixture score of each imputed dataset, with its weights fitted to the learned DAG."""
        first, *others = (data.resample_by_weights() for data in self.imputed_datasets)
        score = MixtureScore(first).fit_to_graphs([self.arcs])
        # A resample of another imputation may have other rows, and so other levels.
        is_resampled = first is not self.imputed_datasets[0]
        return [
            score,
            *(
                MixtureScore(data).fit_to_graphs([self.arcs]) if is_resampled else score.apply_to_imputation(data)
                for data in others
            ),
        ]

    @cached_property
    def observed_columns(self) -> ObservedColumns:
        return summarise_continuous_columns(self.data)

    @cached_property
    def _fitters(self) -> list[DistributionFitter]:
        return [
            DistributionFitter(score, self.observed_columns, source_data=data)
            for score, data in zip(self.scores, self.imputed_datasets, strict=True)
        ]

    @cached_property
    def _tilt_fitters(self) -> list[TiltFitter]:
        """Without sampled graphs, the skeleton counts as given, and the tilts only calibrate the means."""
        prior_ratios = np.zeros(self.arcs.shape)
        if self.sampled_graphs:
            context = self._fitters[0].context
            latent_arcs = self.arcs[np.isin(self.data.names, self.latent_names)]
            prior_ratios = estimate_prior_ratios(
                context, self.arcs, self.residual_scores, self.constraints, latent_arcs
            )
        return [TiltFitter(fitter.context, prior_ratios, self.constraints.max_parents) for fitter in self._fitters]
