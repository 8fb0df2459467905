"""The family that is being scored or fitted, and the selection of its regression terms.

Least squares needs no pass over the rows, so it runs first. Only the parents that pass its screening enter the
costlier fits, and families that differ by excluded parents share those fits through a cache.

A regression has one of two forms, which determine its responses:

    form             continuous child     categorical child
    SCORE_FORM       its normal score     the position of its state in their order
    GENERAL_FORM     its raw value        all contrasts between its states
"""

from typing import NamedTuple

import numpy as np

from bnsl_cli.distributions.design.features import Features
from bnsl_cli.distributions.design.least_squares import (
    CHILD_INDEX,
    FIRST_RESPONSE_INDEX,
    MAX_PARAMETERS,
    MIDDLE_SCALE_INDEX,
    RESPONSE_COUNT_INDEX,
    SCALE_COUNT,
    TERM_COUNT_INDEX,
    USES_RAW_VALUES_INDEX,
    LeastSquares,
    add_interaction,
    add_parent,
    make_least_squares,
    solve_slopes,
    start_regression,
)
from bnsl_cli.distributions.design.sampled_rows import SampledRows, make_sampled_rows
from bnsl_cli.jit import inline_kernel, int64, kernel
from bnsl_cli.stats.counts import NO_EXTRA_PARENT, ContingencyCounter, make_counter
from bnsl_cli.stats.rng import SPLITMIX_INCREMENT, mix_bits

FORM_COUNT = 2
SCORE_FORM, GENERAL_FORM = range(FORM_COUNT)
SCREENING_THRESHOLD = -1.0
"""A parent is excluded unless it changes the least-squares log evidence by more than this, at some prior scale."""
MAX_SCREENED_PARENTS = 62
"""The included parents are the bits of one integer."""
FIT_CACHE_BITS = 16
UNCACHED_SLOT = -1
"""The slot of `cached_fits` for a result that must not be reused."""
# The indices of FamilyDesign.family.
FAMILY_CHILD_INDEX, FAMILY_PARENT_COUNT_INDEX, FAMILY_PARENTS_INDEX = range(3)


class Interactions(NamedTuple):
    """The candidate products of each child, grouped by their pair of variables."""

    pair_starts: np.ndarray
    """The child's pairs are pairs[pair_starts[child] : pair_starts[child + 1]], the strongest first."""
    pairs: np.ndarray
    """int[pair, (variable, variable, start in `features`, end in `features`)]"""
    features: np.ndarray
    """int[0 for normal scores or 1 for raw values, product]: the feature indices, in the order in which to try them."""


class FamilyDesign(NamedTuple):
    """The data and scratch space that the kernels of all distributions share."""

    counter: ContingencyCounter
    """Counts states, and the levels of continuous variables."""
    least_squares: LeastSquares
    sampled_rows: SampledRows
    interactions: Interactions
    is_continuous: np.ndarray
    is_regressed: np.ndarray
    response_blocks: np.ndarray
    association: np.ndarray
    family: np.ndarray
    """int32: the child, the number of its parents, and those parents."""
    ranked_parents: np.ndarray
    """The output of `rank_parents`."""
    excluded_log_evidence: np.ndarray
    """float[prior scale]: the summed log evidence of the parents that `screen_parents` excluded."""
    cached_fit_keys: np.ndarray
    cached_fits: np.ndarray
    """float[slot, prior scale]: the results of fits that need a pass over the rows."""


def make_family_design(features: Features, nonlinearity_penalty: float) -> FamilyDesign:
    data = features.data
    slot_count = (1 << FIT_CACHE_BITS) + 1
    return FamilyDesign(
        counter=make_counter(features.discretised_data),
        least_squares=make_least_squares(features, nonlinearity_penalty),
        sampled_rows=make_sampled_rows(features),
        interactions=_index_interactions(features),
        is_continuous=np.array([name in data.continuous_values for name in data.names]),
        is_regressed=features.is_regressed,
        response_blocks=features.response_blocks,
        association=features.association,
        family=np.empty(FAMILY_PARENTS_INDEX + data.variable_count, np.int32),
        ranked_parents=np.empty(data.variable_count, np.int32),
        excluded_log_evidence=np.empty(SCALE_COUNT),
        cached_fit_keys=np.zeros(slot_count, np.uint64),
        cached_fits=np.empty((slot_count, SCALE_COUNT)),
    )


def _index_interactions(features: Features) -> Interactions:
    indices = {factors: features.block_starts[-1] + index for index, factors in enumerate(features.product_factors)}
    raw_features = set(features.block_starts[1 : features.data.variable_count + 1][features.has_raw_feature] - 1)
    by_pair: dict[tuple[int, ...], list[tuple[int, int]]] = {}
    strengths = features.candidates.products
    for child, first, second in sorted(strengths, key=lambda key: (key[0], -strengths[key], key)):
        by_pair.setdefault((child, *features.feature_variables[[first, second]].tolist()), []).append((first, second))
    ends = np.cumsum([0, *map(len, by_pair.values())])
    children, *variables = np.array(list(by_pair), np.int64).reshape(-1, 3).T
    ordered_features = [
        [
            indices[factors]
            for products in by_pair.values()
            for factors in sorted(products, key=lambda factors: sign * len(raw_features.intersection(factors)))
        ]
        for sign in (1, -1)
    ]
    return Interactions(
        children.searchsorted(np.arange(features.data.variable_count + 1)),
        np.column_stack((*variables, ends[:-1], ends[1:])),
        np.array(ordered_features, np.int64),
    )


@inline_kernel
def has_parent(design: FamilyDesign, parent_count: int, variable: int) -> bool:
    """Return whether `variable` is among ranked_parents[:parent_count]."""
    is_parent = False
    for index in range(parent_count):
        is_parent |= design.ranked_parents[index] == variable
    return is_parent


@inline_kernel
def add_interactions(design: FamilyDesign, parent_count: int, is_forced: bool) -> None:
    """Add the useful products of ranked_parents[:parent_count] to the regression."""
    interactions = design.interactions
    state = design.least_squares.state
    for index in range(interactions.pair_starts[state[CHILD_INDEX]], interactions.pair_starts[state[CHILD_INDEX] + 1]):
        pair = interactions.pairs[index]
        if has_parent(design, parent_count, pair[0]) and has_parent(design, parent_count, pair[1]):
            add_interaction(
                design.least_squares, interactions.features[state[USES_RAW_VALUES_INDEX], pair[2] : pair[3]], is_forced
            )


@inline_kernel
def rank_parents(design: FamilyDesign, extra_parent: int) -> int:
    """Write the family's non-constant parents and `extra_parent` to `ranked_parents`, and return their number.

    They are sorted by decreasing association with the child, so that the column order does not affect the terms.
    """
    family = design.family
    ranked = design.ranked_parents
    association = design.association[family[FAMILY_CHILD_INDEX]]
    ranked_count = 0
    for index in range(family[FAMILY_PARENT_COUNT_INDEX] + (extra_parent != NO_EXTRA_PARENT)):
        parent = family[FAMILY_PARENTS_INDEX + index] if index < family[FAMILY_PARENT_COUNT_INDEX] else extra_parent
        if design.counter.state_counts[parent] > 1:
            position = ranked_count
            while position and association[ranked[position - 1]] < association[parent]:
                ranked[position] = ranked[position - 1]
                position -= 1
            ranked[position] = parent
            ranked_count += 1
    return ranked_count


@inline_kernel
def get_response_range(design: FamilyDesign, child: int, form: int) -> tuple[int, int]:
    """Return the feature index of the child's first response under `form`, and the number of responses."""
    block = design.response_blocks[child]
    start = design.least_squares.block_starts[block]
    end = design.least_squares.block_starts[block + 1]
    if design.is_regressed[child]:
        return end - 1 if form == GENERAL_FORM and design.least_squares.has_raw_feature[child] else start, 1
    return start, end - start if form == GENERAL_FORM else 1


@kernel
def screen_parents(design: FamilyDesign, child: int, parent_count: int, form: int) -> float:
    """Regress the child on those of ranked_parents[:parent_count] that pass SCREENING_THRESHOLD.

    Return the log evidence of all the parents at the middle prior scale, or -inf if the model is too large.
    """
    least_squares = design.least_squares
    state = least_squares.state
    log_evidence = least_squares.log_evidence
    excluded_log_evidence = design.excluded_log_evidence
    first_response, response_count = get_response_range(design, child, form)
    start_regression(least_squares, child, first_response, response_count, design.is_regressed[child])
    for scale in range(SCALE_COUNT):
        excluded_log_evidence[scale] = 0.0
    included_mask = 0
    # A parent may be informative only given a later one, so the excluded parents get a second pass.
    for is_last_pass in range(2):
        for index in range(parent_count):
            previous_count = state[TERM_COUNT_INDEX]
            if included_mask >> index & 1:
                continue
            if parent_count > MAX_SCREENED_PARENTS or not add_parent(
                least_squares, int64(design.ranked_parents[index])
            ):
                return -np.inf
            for scale in range(SCALE_COUNT):
                gain = log_evidence[state[TERM_COUNT_INDEX], scale] - log_evidence[previous_count, scale]
                included_mask |= (gain > SCREENING_THRESHOLD) << index
            if not included_mask >> index & 1:
                for scale in range(SCALE_COUNT * is_last_pass):
                    gain = log_evidence[state[TERM_COUNT_INDEX], scale] - log_evidence[previous_count, scale]
                    excluded_log_evidence[scale] += gain
                state[TERM_COUNT_INDEX] = previous_count
    add_interactions(design, parent_count, False)
    if (state[TERM_COUNT_INDEX] + 1) * response_count + 1 > MAX_PARAMETERS:
        return -np.inf
    return log_evidence[state[TERM_COUNT_INDEX], MIDDLE_SCALE_INDEX] + excluded_log_evidence[MIDDLE_SCALE_INDEX]


@kernel
def regress_on_all_parents(design: FamilyDesign, form: int) -> None:
    """Regress the family's child on all of its parents that fit into MAX_PARAMETERS, and solve for the slopes."""
    least_squares = design.least_squares
    state = least_squares.state
    child = int64(design.family[FAMILY_CHILD_INDEX])
    first_response, response_count = get_response_range(design, child, form)
    uses_raw_values = form == GENERAL_FORM and design.is_regressed[child]
    start_regression(least_squares, child, first_response, response_count, uses_raw_values)
    parent_count = rank_parents(design, NO_EXTRA_PARENT)
    for index in range(parent_count):
        previous_count = state[TERM_COUNT_INDEX]
        add_parent(least_squares, int64(design.ranked_parents[index]))
        if (state[TERM_COUNT_INDEX] + 1) * response_count + 1 > MAX_PARAMETERS:
            state[TERM_COUNT_INDEX] = previous_count
    add_interactions(design, parent_count, not design.is_regressed[child])
    solve_slopes(least_squares)


@inline_kernel
def find_cache_slot(design: FamilyDesign, salt: int | np.uint64) -> int:
    """Return the slot of `cached_fits` for the current regression and `salt`. On a miss, its first entry is NaN."""
    state = design.least_squares.state
    key = mix_bits(
        np.uint64(state[FIRST_RESPONSE_INDEX] * 8 + state[RESPONSE_COUNT_INDEX]) * SPLITMIX_INCREMENT
    ) ^ np.uint64(salt)
    for term in range(state[TERM_COUNT_INDEX]):
        key = mix_bits(key + np.uint64(design.least_squares.projection.regressors[term] + 1))
    slot = int64(key >> np.uint64(64 - FIT_CACHE_BITS))
    if design.cached_fit_keys[slot] != key:
        design.cached_fit_keys[slot] = key
        design.cached_fits[slot, 0] = np.nan
    return slot
