"""Fitting the latent variables of a graph that the user supplies, as in a confirmatory factor analysis."""

from functools import reduce

import numpy as np

from bnsl_cli.core.knowledge import Constraints, Knowledge
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.graph import Graph
from bnsl_cli.latent.factors import extract_components
from bnsl_cli.latent.gaussian import LatentPosterior
from bnsl_cli.latent.structural_em import LinearModel, StructuralEm

MIN_CHILDREN = 2
FIT_COUNT = 5
"""EM is restarted from its own result this many times, since it starts far from the optimum."""


def fit_given_latents(em: StructuralEm, graph: Graph) -> tuple[tuple[str, ...], LinearModel, Constraints]:
    """Return the variables of `graph` that the data lacks, their model, and the constraints that fix `graph`."""
    features = em.features
    observed_names = features.sample.names
    names = tuple(name for name in graph.names if name not in observed_names)
    constraints = Knowledge(required=tuple(graph.pairs())).build_constraints((*observed_names, *names))
    nodes = np.append(features.variables, np.arange(len(names)) + len(observed_names))
    arcs = constraints.required[np.ix_(nodes, nodes)]
    child_masks = arcs[features.count :, : features.count]
    for name, mask in zip(names, child_masks, strict=True):
        if (child_count := features.merge_features(mask).sum()) < MIN_CHILDREN:
            raise BnslError(
                f"The latent variable '{name}' needs {MIN_CHILDREN} or more columns as children, not {child_count}."
            )
    components = (extract_components(features.correlations, 1, np.flatnonzero(mask)) for mask in child_masks)
    posterior = reduce(LatentPosterior.append_latents, components)
    for _ in range(FIT_COUNT):
        model = em.fit_graph(posterior, arcs, np.arange(len(nodes)))
        posterior = model.posterior
    return names, model, constraints
