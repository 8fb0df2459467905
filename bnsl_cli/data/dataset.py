"""A table of variables, encoded for the kernels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np

from bnsl_cli.data.sampling_design import SamplingDesign, subtract_group_means
from bnsl_cli.errors import BnslError

MISSING = 255
"""The code of a missing value."""
MAX_STATES = 255
MAX_VARIABLES = 5_000
MAX_CELLS = 1_000_000_000


def check_data_size(variable_count: int, row_count: int) -> None:
    """Raise BnslError if a table of this shape exceeds the limits. Call it before allocating the table."""
    if variable_count > MAX_VARIABLES:
        raise BnslError(f"{variable_count:,} variables are too many: the limit is {MAX_VARIABLES:,}.")
    if variable_count * row_count > MAX_CELLS:
        raise BnslError(f"{row_count:,} rows of {variable_count:,} variables exceed the limit of {MAX_CELLS:,} cells.")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Observations of categorical and continuous variables.

    The codes are validated on construction, because kernels use them as indices without bounds checks.
    """

    codes: np.ndarray
    """uint8[variable, row]: an index into the variable's states, or MISSING."""
    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    """Each variable's declared states, including unobserved ones."""
    user_order: tuple[str, ...] | None = None
    """The names in the user's column order, if that differs from `names`."""
    continuous_values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each continuous variable, float[row], with NaN for missing values. Its codes are bin indices."""
    intervened: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each intervention target, bool[row]: the rows in which it was intervened on."""
    unordered: frozenset[str] = frozenset()
    """The names of the nominal variables, whose order of states is arbitrary."""
    design: SamplingDesign | None = None
    """The dependence between the rows, or None if they are independent and equally weighted."""

    def __post_init__(self) -> None:
        if not self.codes.size:
            raise BnslError(f"The data needs at least one row and one column, but codes has shape {self.codes.shape}.")
        if not len(self.codes) == len(self.states) == len(self.names) == len(set(self.names)):
            raise BnslError(
                f"Each variable needs a unique name and a list of states, got {len(self.codes)} columns, "
                f"{len(set(self.names))} unique names and {len(self.states)} lists of states."
            )
        check_data_size(*self.codes.shape)
        for name, states in zip(self.names, self.states, strict=True):
            if not 1 <= len(states) <= MAX_STATES:
                raise BnslError(f"'{name}' has {len(states)} states: the state count must be from 1 to {MAX_STATES}.")
        # numba would recompile every kernel for another dtype or layout, or for a read-only array.
        codes = np.require(self.codes, np.uint8, ["C", "W"])
        # Adding 1 wraps MISSING to 0.
        is_invalid = (codes + np.uint8(1)).max(axis=1) > self.state_counts
        if self.codes.dtype != np.uint8:
            is_invalid |= (codes != self.codes).any(axis=1)
        if is_invalid.any():
            index = int(is_invalid.argmax())
            column, state_count = self.codes[index], len(self.states[index])
            row_index = np.isin(column, [*range(state_count), MISSING], invert=True).argmax()
            raise BnslError(
                f"'{self.names[index]}' has a code that is not the index of one of its states. "
                f"codes[{index}, {row_index}] is {column[row_index]}; expected 0 to {state_count - 1}, "
                f"or {MISSING} for a missing value."
            )
        object.__setattr__(self, "codes", codes)

    @property
    def variable_count(self) -> int:
        return len(self.names)

    @property
    def row_count(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def state_counts(self) -> np.ndarray:
        """int64[variable]: the number of declared states."""
        return np.array([len(states) for states in self.states], np.int64)

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.codes.max() == MISSING)

    @cached_property
    def columns(self) -> list[np.ndarray]:
        """The values of each continuous variable, and the codes of each categorical one."""
        return [self.continuous_values.get(name, codes) for name, codes in zip(self.names, self.codes, strict=True)]

    def get_observational_rows(self, variable: int) -> np.ndarray | slice:
        """Return a mask of the rows in which `variable` was not intervened on, or `slice(None)` if it never was."""
        is_intervened = self.intervened.get(self.names[variable])
        return slice(None) if is_intervened is None else ~is_intervened

    def to_numeric_matrix(self, method_name: str) -> np.ndarray:
        """Return the data as float[variable, row].

        A categorical variable must be binary or have numeric states. Otherwise the error names `method_name`.
        """
        numeric_columns = []
        for name, states, column in zip(self.names, self.states, self.columns, strict=True):
            try:
                numeric_columns.append(column if name in self.continuous_values else np.array(states, float)[column])
            except ValueError:
                if len(states) > 2:
                    raise BnslError(
                        f"{method_name} needs numbers, but '{name}' has states such as '{states[0]}'. Exclude that "
                        "column, or use posterior, which accepts both categorical and continuous columns."
                    ) from None
                numeric_columns.append(column)
        return np.nan_to_num(np.array(numeric_columns, float), posinf=0, neginf=0)

    def take_rows(self, row_indices: np.ndarray) -> "Dataset":
        return replace(
            self,
            codes=self.codes.take(row_indices, axis=1),
            continuous_values={name: values[row_indices] for name, values in self.continuous_values.items()},
            intervened={name: mask[row_indices] for name, mask in self.intervened.items()},
            design=self.design and self.design.take_rows(row_indices),
        )

    def resample_by_weights(self) -> "Dataset":
        """Return equally weighted rows, as many as the effective sample size, by stratified systematic sampling."""
        if self.design is None or self.design.weights is None:
            return self
        order = np.lexsort(self.codes)
        totals = self.design.scaled_weights[order].cumsum()
        row_indices = np.sort(order[totals.searchsorted(np.arange(0.5, totals[-1]))])
        design = replace(self.design.take_rows(row_indices), weights=None)
        has_clusters = design.groups is not None or design.steps is not None
        return replace(self.take_rows(row_indices), design=design if has_clusters else None)

    @property
    def persistent(self) -> frozenset[str]:
        return frozenset() if self.design is None else self.design.persistent

    @cached_property
    def design_effect(self) -> float:
        """The typical factor by which groups inflate the variance of a correlation. Lags leave no such inflation."""
        if self.design is None or self.design.groups is None or self.design.lag_count:
            return 1.0
        values = np.where(self.codes == MISSING, self.state_counts[:, None] / 2, self.codes).T
        within = subtract_group_means(values, self.design.groups, np.ones(self.row_count))
        within_variances = (within**2).sum(axis=0) / max(self.row_count - self.design.group_count, 1)
        correlations = (1 - (within_variances + 1e-9) / (values.var(axis=0) + 1e-9)).clip(0, 1)
        return float(1 + (self.row_count / self.design.group_count - 1) * correlations.mean() ** 2)

    def take_columns(self, column_indices: np.ndarray | list[int]) -> "Dataset":
        names = tuple(self.names[index] for index in column_indices)
        return Dataset(
            self.codes[column_indices],
            names,
            tuple(self.states[index] for index in column_indices),
            continuous_values={name: self.continuous_values[name] for name in names if name in self.continuous_values},
            intervened={name: self.intervened[name] for name in names if name in self.intervened},
            unordered=self.unordered,
            design=self.design,
        )

    def reorder_columns(self, names: Sequence[str]) -> "Dataset":
        """Return the columns with these names, in the given order."""
        if tuple(names) == self.names:
            return self
        index_by_name = {name: index for index, name in enumerate(self.names)}
        return self.take_columns([index_by_name[name] for name in names])


def compute_canonical_order(names: Sequence[str]) -> list[int]:
    """Return the column indices sorted by a hash of the names. Alphabetical order could leak the causal order."""
    return sorted(range(len(names)), key=lambda index: _compute_sort_key(names[index]))


def _compute_sort_key(name: str) -> tuple[bytes, str]:
    # 'Blood pressure' and 'BloodPressure' get the same hash, and therefore the same search result.
    normalised_name = re.sub(r"[\W_]+", "", name.casefold())
    return blake2b(normalised_name.encode(), digest_size=8).digest(), name
