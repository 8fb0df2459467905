"""The scoring functions that searches call, which combine a score with the prior over parent sets and a cache."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bnsl_cli.jit import inline_kernel, int64, kernel, make_handle
from bnsl_cli.scores.interface import Score, prepare_family, score_prepared_family, set_approximate
from bnsl_cli.stats.counts import NO_EXTRA_PARENT
from bnsl_cli.stats.rng import SPLITMIX_INCREMENT, mix_bits

CACHE_ENTRIES_PER_VARIABLE = 4096
MAX_CACHE_ENTRIES = 1 << 23


class Scorer(NamedTuple):
    handle: np.ndarray
    """The score's state, for the virtual kernels."""
    parent_count_log_prior: np.ndarray
    """float[parent count]: the log prior of one parent set of that size."""
    cache: np.ndarray
    """uint64[word]: a two-way set-associative cache that evicts the older entry. An entry is (key XOR score, score).
    A partially written entry then matches no key, so threads can share a cache without locks (Hyatt and Mann 2002)."""
    parent_buffer: np.ndarray
    """int32[variable]: scratch in which callers can build a list of parents."""


def make_scorer(score: Score, cached_per_variable: int = CACHE_ENTRIES_PER_VARIABLE) -> Scorer:
    """Return a scorer whose cache has about `cached_per_variable` entries for each variable."""
    variable_count = score.data.variable_count
    entry_count = min(1 << (variable_count * cached_per_variable + 1).bit_length(), MAX_CACHE_ENTRIES)
    cache = np.zeros(2 * entry_count, np.uint64)
    log_prior = compute_sparse_log_prior(variable_count) if score.prior == "sparse" else np.zeros(variable_count)
    return Scorer(make_handle(score.make_state()), log_prior, cache, np.empty(variable_count, np.int32))


def compute_sparse_log_prior(variable_count: int) -> np.ndarray:
    """Return -ln C(variable_count - 1, k) for each number of parents k."""
    parent_counts = np.arange(1, variable_count)
    log_binomials = np.log((variable_count - parent_counts) / parent_counts).cumsum()
    return -np.concatenate(([0.0], log_binomials))


@kernel
def compute_family_score(scorer: Scorer, child: int, parents: np.ndarray, parent_count: int) -> float:
    """Return the score of `child` given parents[:parent_count], including the log prior. The cache is not used."""
    prepare_family(scorer.handle, child, parents, max(parent_count - 1, 0))
    last_parent = int64(parents[parent_count - 1]) if parent_count else NO_EXTRA_PARENT
    return score_prepared_family(scorer.handle, last_parent) + scorer.parent_count_log_prior[parent_count]


@kernel
def score_additions(
    scorer: Scorer, child: int, parents: np.ndarray, parent_count: int, candidate_mask: np.ndarray, scores: np.ndarray
) -> None:
    """Write the score of `child` given parents[:parent_count] and x to scores[x].

    The score is -inf if x is not in `candidate_mask` or is already a parent.
    """
    prepare_family(scorer.handle, child, parents, parent_count)
    for candidate in range(len(candidate_mask)):
        is_addable = candidate_mask[candidate]
        for index in range(parent_count):
            is_addable &= parents[index] != candidate
        if is_addable:
            score = score_prepared_family(scorer.handle, candidate)
            scores[candidate] = score + scorer.parent_count_log_prior[parent_count + 1]
        else:
            scores[candidate] = -np.inf


@inline_kernel
def hash_child(child: int) -> Any:
    """Return the child's 64-bit Zobrist hash. A family's key is the XOR of it with each parent's hash."""
    return mix_bits(np.uint64(2 * child + 1) * SPLITMIX_INCREMENT)


@inline_kernel
def hash_parent(parent: int) -> Any:
    return mix_bits(np.uint64(2 * parent + 2) * SPLITMIX_INCREMENT)


@inline_kernel
def look_up_score(cache: np.ndarray, key: Any) -> float:
    """Return the score that is cached under `key`, or NaN."""
    index = _get_bucket_start(cache, key)
    is_first_entry_miss = cache[index] ^ cache[index + np.uint64(1)] != key
    index += np.uint64(2 * is_first_entry_miss)
    score_bits = cache[index + np.uint64(1)]
    return np.uint64(score_bits).view(np.float64) if cache[index] ^ score_bits == key else np.nan


@inline_kernel
def get_cached_score(scorer: Scorer, child: int, parents: np.ndarray, parent_count: int) -> float:
    """Return the family's score through the cache. With sorted parents, a hit and a miss are bitwise equal."""
    key = hash_family(child, parents, parent_count)
    score = look_up_score(scorer.cache, key)
    if score == score:  # not NaN
        return score
    return _store_score(scorer.cache, key, compute_family_score(scorer, child, parents, parent_count))


@inline_kernel
def get_cached_approximation(scorer: Scorer, child: int, parents: np.ndarray, parent_count: int) -> float:
    """Return the approximate score of the family through the cache, without the log prior."""
    key = ~hash_family(child, parents, parent_count)
    score = look_up_score(scorer.cache, key)
    if score == score:  # not NaN
        return score
    set_approximate(scorer.handle, 1)
    score = compute_family_score(scorer, child, parents, parent_count) - scorer.parent_count_log_prior[parent_count]
    set_approximate(scorer.handle, 0)
    return _store_score(scorer.cache, key, score)


@inline_kernel
def hash_family(child: int, parents: np.ndarray, parent_count: int) -> Any:
    key = hash_child(child)
    for index in range(parent_count):
        key ^= hash_parent(parents[index])
    return key


@inline_kernel
def _get_bucket_start(cache: np.ndarray, key: Any) -> Any:
    return key & np.uint64(len(cache) - 4)


@inline_kernel
def _store_score(cache: np.ndarray, key: Any, score: float) -> float:
    """Insert `score` as the first entry of its bucket, move the previous one to second, and return `score`."""
    index = int64(_get_bucket_start(cache, key))
    score_bits = np.float64(score).view(np.uint64)
    cache[index + 2], cache[index + 3] = cache[index], cache[index + 1]
    cache[index], cache[index + 1] = key ^ score_bits, score_bits
    return score


def compute_graph_score(scorer: Scorer, arcs: np.ndarray) -> float:
    """Return the score of the DAG `arcs`, bool[parent, child]."""
    return _sum_family_scores(scorer, np.ascontiguousarray(arcs.T))


@kernel
def _sum_family_scores(scorer: Scorer, is_parent: np.ndarray) -> float:
    total = 0.0
    for child in range(len(is_parent)):
        parent_count = 0
        for parent in range(len(is_parent)):
            if is_parent[child, parent]:
                scorer.parent_buffer[parent_count] = parent
                parent_count += 1
        total += compute_family_score(scorer, child, scorer.parent_buffer, parent_count)
    return total


def compute_single_parent_gains(scorer: Scorer, candidates: np.ndarray, children: Iterable[int]) -> np.ndarray:
    """Return float[child, parent]: the score with that one parent minus the score with none.

    The gain is -inf outside `children` and outside `candidates`, bool[child, parent].
    """
    gains = np.full(candidates.shape, -np.inf)
    for child in children:
        score_additions(scorer, child, scorer.parent_buffer, 0, candidates[child], gains[child])
        gains[child] -= compute_family_score(scorer, child, scorer.parent_buffer, 0)
    return gains
