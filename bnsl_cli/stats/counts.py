"""Contingency tables for the discrete scores and tests.

`prepare_counter` selects a child and a conditioning set, whose configurations partition the rows into strata.
`count_table` then tabulates the child against the strata and one extra variable, so that many candidate parents share
one partition. Small tables are counted by AND and popcount over one row bitset per state. Large tables are counted in
a pass over the rows, which indexes only the configurations that occur.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.graph.bitset import count_intersection, find_lowest_bit, intersect_bitsets, pack_bitsets
from bnsl_cli.jit import inline_kernel, int64, kernel

NO_EXTRA_PARENT = -1
MAX_BITSET_STATES = 32
# Indices into ContingencyCounter.state.
(
    CHILD,
    GIVEN_COUNT,
    CONFIGURATION_COUNT,
    MASK_COUNT,
    MASK_BUFFER_INDEX,
    MASK_STRATUM_COUNT,
    ROW_STRATUM_COUNT,
    EXTRA_PARENT,
    USED_MASKS,
    IS_RENUMBERED,
) = range(10)
# Special values of MASK_COUNT and ROW_STRATUM_COUNT.
NOT_BUILT = -1
TOO_MANY_MASKS = -2
# Indices into the last axis of ContingencyCounter.mask_cells.
CELL_STRATUM_INDEX, CELL_STATE_INDEX, CELL_ROW_COUNT_INDEX = range(3)


class ContingencyCounter(NamedTuple):
    """The data in two representations, and the scratch arrays for counting one table at a time."""

    codes: np.ndarray
    state_counts: np.ndarray
    state_bitsets: np.ndarray
    """uint64[bitset_starts[variable] + state, word]: the rows in which the variable has that state."""
    bitset_starts: np.ndarray
    observational_bitsets: np.ndarray
    """uint64[child, word]: the rows in which the child was not intervened on. Only these are counted."""
    intervened_rows: np.ndarray
    """The indices of the other rows, concatenated by child at the offsets in `intervened_starts`."""
    intervened_starts: np.ndarray
    stratum_count: np.ndarray
    """float[1]: the number of declared configurations of the conditioning set. It can overflow an integer."""
    max_masks: int
    """The number of passes over a bitset that cost as much as one pass over the rows."""
    state: np.ndarray
    given: np.ndarray
    """int32[index]: the conditioning set."""
    masks: np.ndarray
    """uint64[buffer, mask, word]: the rows of each (stratum, child state) cell that occurs, double-buffered."""
    mask_cells: np.ndarray
    """int32[buffer, mask, 3]: each mask's stratum, child state and number of rows."""
    strata: np.ndarray
    """uint32[2, row]: each row's stratum, and a scratch array."""
    new_indices: np.ndarray
    """Scratch for renumbering: each key's new index plus 1. It is all zero between uses."""
    table: np.ndarray
    """int32[configuration * child's state count + child state]: the counts. A configuration may have no rows."""
    configuration_keys: np.ndarray
    """The index of each configuration before renumbering. Read it through `get_configuration_key`."""


_BITSETS_BY_DATASET = WeakKeyDictionary[Dataset, tuple[np.ndarray, np.ndarray]]()
"""All the scorers and testers of a dataset share the result of `_pack_states`."""


def _pack_states(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the `state_bitsets` and `bitset_starts` of a ContingencyCounter."""
    bitset_counts = np.where(data.state_counts <= MAX_BITSET_STATES, data.state_counts, 0)
    bitset_starts = bitset_counts.cumsum() - bitset_counts
    state_bitsets = np.empty((bitset_counts.sum(), math.ceil(data.row_count / 64)), np.uint64)
    for state in range(bitset_counts.max()):
        has_state = bitset_counts > state
        state_bitsets[bitset_starts[has_state] + state] = pack_bitsets(data.codes[has_state] == state)
    return state_bitsets, bitset_starts


def make_counter(data: Dataset) -> ContingencyCounter:
    row_count = data.row_count
    word_count = math.ceil(row_count / 64)
    if data not in _BITSETS_BY_DATASET:
        _BITSETS_BY_DATASET[data] = _pack_states(data)
    state_bitsets, bitset_starts = _BITSETS_BY_DATASET[data]
    observational_bitsets = np.tile(pack_bitsets(np.ones(row_count, bool)), (data.variable_count, 1))
    intervened_rows = [np.empty(0, np.int64)] * data.variable_count
    for name, is_intervened in data.intervened.items():
        child = data.names.index(name)
        observational_bitsets[child] = pack_bitsets(~is_intervened)
        intervened_rows[child] = np.flatnonzero(is_intervened)

    max_masks = max(4, 6 * row_count // (word_count + 24))
    max_configurations = max(row_count, 2 * max_masks)
    max_states = int(data.state_counts.max())
    return ContingencyCounter(
        codes=data.codes,
        state_counts=data.state_counts,
        state_bitsets=state_bitsets,
        bitset_starts=bitset_starts,
        observational_bitsets=observational_bitsets,
        intervened_rows=np.concatenate(intervened_rows),
        intervened_starts=np.cumsum([0, *map(len, intervened_rows)]),
        stratum_count=np.empty(1),
        max_masks=max_masks,
        state=np.zeros(IS_RENUMBERED + 1, np.int64),
        given=np.empty(data.variable_count, np.int32),
        masks=np.empty((2, max_masks + 1, word_count), np.uint64),
        mask_cells=np.empty((2, max_masks + 1, 3), np.int32),
        strata=np.empty((2, row_count), np.uint32),
        new_indices=np.zeros(row_count * max_states, np.uint32),
        table=np.empty(max_configurations * max_states, np.int32),
        configuration_keys=np.empty(row_count, np.uint32),
    )


@inline_kernel
def prepare_counter(counter: ContingencyCounter, child: int, given: np.ndarray, given_count: int) -> None:
    """Select `child` and the conditioning set given[:given_count] for the tables that follow."""
    stratum_count = 1.0
    for index in range(given_count):
        counter.given[index] = given[index]
        stratum_count *= counter.state_counts[given[index]]
    counter.stratum_count[0] = stratum_count
    state = counter.state
    state[CHILD] = child
    state[GIVEN_COUNT] = given_count
    state[MASK_COUNT] = state[ROW_STRATUM_COUNT] = NOT_BUILT


@inline_kernel
def get_extra_state_count(counter: ContingencyCounter, extra_parent: int) -> int:
    return 1 if extra_parent == NO_EXTRA_PARENT else counter.state_counts[extra_parent]


@kernel
def count_table(counter: ContingencyCounter, extra_parent: int) -> int:
    """Fill `counter.table` for the configurations of the conditioning set and `extra_parent`. Return their number."""
    state = counter.state
    extra_state_count = get_extra_state_count(counter, extra_parent)
    state[EXTRA_PARENT] = extra_parent
    passes_per_mask = max(extra_state_count - 1, 1)
    if extra_state_count <= MAX_BITSET_STATES:
        # Empty cells need no mask, so masks are tried up to twice the limit on declared cells.
        declared_passes = counter.stratum_count[0] * counter.state_counts[state[CHILD]] * passes_per_mask
        if state[MASK_COUNT] == NOT_BUILT and declared_passes <= 2 * counter.max_masks:
            state[MASK_COUNT] = _build_masks(counter)
        if 0 <= state[MASK_COUNT] * passes_per_mask <= counter.max_masks:
            return _count_by_masks(counter, extra_parent, extra_state_count)
    if state[ROW_STRATUM_COUNT] == NOT_BUILT:
        state[ROW_STRATUM_COUNT] = assign_strata(counter)
    return _count_by_rows(counter, extra_parent, extra_state_count)


@inline_kernel
def get_configuration_key(counter: ContingencyCounter, configuration: int) -> int:
    """Return stratum * (the extra parent's state count) + (its state), for a configuration of the table."""
    return int64(counter.configuration_keys[configuration]) if counter.state[IS_RENUMBERED] else configuration


@inline_kernel
def find_representative_rows(counter: ContingencyCounter) -> None:
    """Write the index of one row of each stratum of the last table to `counter.strata[1, stratum]`."""
    state = counter.state
    example_rows = counter.strata[1]
    if not state[USED_MASKS]:
        for row in range(len(example_rows)):
            example_rows[counter.strata[0, row]] = row
        return
    for mask_index in range(state[MASK_COUNT]):
        mask = counter.masks[state[MASK_BUFFER_INDEX], mask_index]
        word = 0
        while not mask[word]:
            word += 1
        stratum = counter.mask_cells[state[MASK_BUFFER_INDEX], mask_index, CELL_STRATUM_INDEX]
        example_rows[stratum] = 64 * word + find_lowest_bit(mask[word])


@inline_kernel
def _build_masks(counter: ContingencyCounter) -> int:
    """Partition the rows by each conditioning variable and the child. Return the mask count, or TOO_MANY_MASKS."""
    masks = counter.masks
    state = counter.state
    mask_count = 1
    buffer = 0
    for depth in range(state[GIVEN_COUNT] + 1):
        variable = counter.given[depth] if depth < state[GIVEN_COUNT] else state[CHILD]
        if counter.state_counts[variable] > MAX_BITSET_STATES:
            return TOO_MANY_MASKS
        new_mask_count = 0
        for mask_index in range(mask_count):
            mask = masks[buffer, mask_index] if depth else counter.observational_bitsets[state[CHILD]]
            for code in range(counter.state_counts[variable]):
                state_bitset = counter.state_bitsets[counter.bitset_starts[variable] + code]
                row_count = intersect_bitsets(mask, state_bitset, masks[1 - buffer, new_mask_count])
                cell = counter.mask_cells[1 - buffer, new_mask_count]
                cell[CELL_STRATUM_INDEX] = mask_index
                cell[CELL_STATE_INDEX] = code
                cell[CELL_ROW_COUNT_INDEX] = row_count
                new_mask_count += row_count > 0
                if new_mask_count > counter.max_masks:
                    return TOO_MANY_MASKS
        state[MASK_STRATUM_COUNT] = mask_count
        mask_count = new_mask_count
        buffer = 1 - buffer
    state[MASK_BUFFER_INDEX] = buffer
    return mask_count


@inline_kernel
def _count_by_masks(counter: ContingencyCounter, extra_parent: int, extra_state_count: int) -> int:
    state = counter.state
    table = counter.table
    masks = counter.masks[state[MASK_BUFFER_INDEX]]
    cells = counter.mask_cells[state[MASK_BUFFER_INDEX]]
    child_state_count = counter.state_counts[state[CHILD]]
    configuration_count = state[MASK_STRATUM_COUNT] * extra_state_count
    _fill_zeros(table, configuration_count * child_state_count)
    state[USED_MASKS] = True
    state[IS_RENUMBERED] = False
    bitset_start = counter.bitset_starts[extra_parent]
    for mask_index in range(state[MASK_COUNT]):
        first_configuration = cells[mask_index, CELL_STRATUM_INDEX] * extra_state_count
        table_index = first_configuration * child_state_count + cells[mask_index, CELL_STATE_INDEX]
        remaining_row_count = cells[mask_index, CELL_ROW_COUNT_INDEX]
        for code in range(extra_state_count - 1):
            row_count = count_intersection(masks[mask_index], counter.state_bitsets[bitset_start + code])
            table[table_index] = row_count
            remaining_row_count -= row_count
            table_index += child_state_count
        table[table_index] = remaining_row_count
    return configuration_count


@inline_kernel
def assign_strata(counter: ContingencyCounter) -> int:
    """Write each row's stratum to `counter.strata[0]`. Return the number of strata, at most the number of rows."""
    strata = counter.strata[0]
    _fill_zeros(strata, len(strata))
    stratum_count = 1
    for index in range(counter.state[GIVEN_COUNT]):
        stratum_count = _refine_strata(counter, strata, stratum_count, counter.given[index])
    return stratum_count


@inline_kernel
def _refine_strata(counter: ContingencyCounter, strata: np.ndarray, stratum_count: int, variable: int) -> int:
    """Split `strata` by `variable` in place, and return their new number.

    If there would be more strata than rows, the non-empty ones are renumbered consecutively.
    """
    codes = counter.codes[variable]
    state_count = np.uint32(counter.state_counts[variable])
    for row in range(len(codes)):
        strata[row] = strata[row] * state_count + codes[row]
    if stratum_count * state_count <= len(codes):
        return int64(stratum_count * state_count)
    new_indices = counter.new_indices
    keys = counter.configuration_keys
    key_count = 0
    for row in range(len(codes)):
        key = strata[row]
        # Branch-free, because the processor cannot predict whether a key is new.
        new_index = new_indices[key]
        keys[np.uint64(key_count)] = key
        key_count += new_index == 0
        new_index = np.uint32(key_count) if new_index == 0 else new_index
        new_indices[key] = new_index
        strata[row] = new_index - 1
    for index in range(key_count):
        new_indices[keys[index]] = 0
    return key_count


@inline_kernel
def _count_by_rows(counter: ContingencyCounter, extra_parent: int, extra_state_count: int) -> int:
    state = counter.state
    table = counter.table
    strata = counter.strata[0]
    table_indices = counter.strata[1]
    configuration_count = state[ROW_STRATUM_COUNT]
    state[USED_MASKS] = False
    state[IS_RENUMBERED] = configuration_count * extra_state_count > len(strata)
    for row in range(len(table_indices)):
        table_indices[row] = strata[row]
    if extra_parent != NO_EXTRA_PARENT:
        configuration_count = _refine_strata(counter, table_indices, configuration_count, extra_parent)
    child = state[CHILD]
    child_codes = counter.codes[child]
    child_state_count = np.uint32(counter.state_counts[child])
    for row in range(len(table_indices)):
        table_indices[row] = table_indices[row] * child_state_count + child_codes[row]
    _fill_zeros(table, configuration_count * child_state_count)
    for table_index in table_indices:
        table[table_index] += 1
    for index in range(counter.intervened_starts[child], counter.intervened_starts[child + 1]):
        table[table_indices[counter.intervened_rows[index]]] -= 1
    return configuration_count


@inline_kernel
def _fill_zeros(array: np.ndarray, length: int) -> None:
    for index in range(length):
        array[index] = 0
