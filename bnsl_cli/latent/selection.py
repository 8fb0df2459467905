"""Choosing the latent variables of the linear model: a factor analysis, and then a local search from it."""

import numpy as np

from bnsl_cli.latent.factors import analyse_factors, count_large_components, extract_components
from bnsl_cli.latent.features import LinearFeatures
from bnsl_cli.latent.structural_em import MIN_CHILDREN, MIN_GAIN, LinearModel, StructuralEm
from bnsl_cli.latent.verification import verify_latents

MAX_LATENT_COUNT = 20
STALLED_RESTART_LIMITS = (2, 12)
STALLED_RESTART_FEATURES = 400
"""The search ends after this many restarts divided by the number of features, within those limits, without a gain."""
EXTRA_FACTOR_COUNT = 2
MAX_ARCS_PER_FACTOR = 1
QUICK_STALL_COUNT = 2
QUICK_SLACK_PER_ROW = 0.05
"""A first search ends sooner. The longer one is skipped for latent variables that lose more nats than this."""
THOROUGH_RESTART_COUNT = 20
"""A latent variable can make up for a poor order, so the graph that it must beat gets a longer search."""


def select_latents(em: StructuralEm, baseline: LinearModel) -> tuple[LinearModel, LinearModel]:
    """Return the best model whose latent variables pass verification, and the best one without any."""
    features = em.features
    if not _count_triangles(features, baseline.feature_arcs).any():
        return baseline, baseline
    candidates = np.flatnonzero(~features.is_exogenous)
    max_count = min(len(candidates) // MIN_CHILDREN, MAX_LATENT_COUNT)
    component_count = count_large_components(features.correlations[np.ix_(candidates, candidates)], features.row_count)
    component_count = min(component_count, max_count)
    best = baseline
    if component_count:
        best = max(baseline, _remove_latents(em, _fit_factor_model(em, component_count, baseline)), key=_get_score)
    # Strongly correlated factors share one large component. More are accepted if they leave hardly any arcs.
    for factor_count in range(component_count + 1, min(component_count + EXTRA_FACTOR_COUNT, max_count) + 1):
        if best.latent_count >= component_count:
            model = _fit_factor_model(em, factor_count, baseline)
            if model.feature_arcs.sum() <= MAX_ARCS_PER_FACTOR * model.latent_count and model.score > best.score:
                best = model
    # If every component is a factor, other rotations gain little, and are harder to read than the simple structure.
    may_rotate = best.latent_count < component_count
    best = verify_latents(em, _restart_search(em, best, may_rotate, QUICK_STALL_COUNT), baseline, QUICK_SLACK_PER_ROW)
    if not best.latent_count:
        return baseline, baseline
    best = _remove_latents(em, _restart_search(em, best, may_rotate, _choose_stall_count(features)))
    baseline = em.fit_without_latents(THOROUGH_RESTART_COUNT)
    return verify_latents(em, best, baseline), baseline


def fit_latent_count(em: StructuralEm, baseline: LinearModel, latent_count: int) -> LinearModel:
    """Return the best model with `latent_count` latent variables. `em` must keep them."""
    features = em.features
    model = _fit_factor_model(em, latent_count, baseline)
    has_other_components = count_large_components(features.correlations, features.row_count) > latent_count + 1
    return _restart_search(em, model, True, _choose_stall_count(features)) if has_other_components else model


def _choose_stall_count(features: LinearFeatures) -> int:
    return int(np.clip(STALLED_RESTART_FEATURES // features.count, *STALLED_RESTART_LIMITS))


def _get_score(model: LinearModel) -> float:
    return model.score


def _fit_factor_model(em: StructuralEm, factor_count: int, baseline: LinearModel) -> LinearModel:
    features = em.features
    components = extract_components(features.correlations, factor_count, np.flatnonzero(~features.is_exogenous))
    factors = analyse_factors(components, np.zeros_like(baseline.arcs), ~features.is_exogenous, features.row_count)
    return em.fit_structure(factors, baseline.order)


def _count_triangles(features: LinearFeatures, feature_arcs: np.ndarray) -> np.ndarray:
    """Return float[feature, feature]: the triangles that each edge is in, among the endogenous features."""
    is_adjacent = (feature_arcs | feature_arcs.T) & ~features.is_exogenous & ~features.is_exogenous[:, None]
    adjacency = is_adjacent.astype(np.float32)
    return adjacency @ adjacency * adjacency


def _restart_search(em: StructuralEm, best: LinearModel, may_rotate: bool, max_stall_count: int) -> LinearModel:
    """Improve `best` by iterated local search. Every other restart adds a latent variable behind a dense subgraph."""
    features, rng = em.features, em.run.rng
    stall_count = 0
    while stall_count < max_stall_count:
        posterior = best.posterior
        triangles = _count_triangles(features, best.feature_arcs)
        weights = triangles.sum(axis=1).astype(float) ** 2
        can_grow = weights.any() and best.latent_count < MAX_LATENT_COUNT and not em.keeps_latents
        if can_grow and not (stall_count % 2 and best.latent_count):
            centre = rng.choice(features.count, p=weights / weights.sum())
            subgraph = np.append(np.flatnonzero(triangles[centre]), centre)
            posterior = posterior.append_latents(extract_components(features.correlations, 1, subgraph))
        if not posterior.latent_count or em.run.budget.should_stop():
            break
        if may_rotate:
            is_kept = (triangles == 0) & (rng.random(triangles.shape) < rng.random() ** 0.5)
            model = em.refit_with_free_loadings(posterior, best.feature_arcs & is_kept, best.order, best.score)
        else:
            model = em.fit_structure(posterior, best.order, best.score)
        best, stall_count = (model, 0) if model.score > best.score + MIN_GAIN else (best, stall_count + 1)
    return best


def _remove_latents(em: StructuralEm, model: LinearModel) -> LinearModel:
    """Try to remove each latent variable, those with the fewest children first, and start again after a success."""
    child_counts = model.arcs[em.features.count :].sum(axis=1)
    for latent in np.argsort(child_counts, kind="stable").tolist():
        if em.run.budget.should_stop():
            break
        others = np.delete(np.arange(model.latent_count), latent)
        smaller = em.fit_structure(model.posterior.take_latents(others), model.order, model.score)
        if smaller.score > model.score - MIN_GAIN:
            return _remove_latents(em, smaller)
    return model
