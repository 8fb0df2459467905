"""Each row's log-likelihood, and the value that fits the rest of its row least."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.inference.engine.likelihood import compute_log_evidence
from bnsl_cli.inference.engine.sampling import sample_by_likelihood_weighting, split_rows
from bnsl_cli.inference.engine.virtual import prune_to_evidence
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.inference.prediction import choose_member_stride
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from bnsl_cli.notices import track_items
from bnsl_cli.reading.schema import RANGE_TOLERANCE, UNKNOWN_VALUE

SAMPLES_PER_TABLE = 4_000_000
SAMPLES_PER_ROW_LIMITS = (4000, 64_000)
ROWS_PER_BATCH = 20_000
MAX_ATTRIBUTION_MEMBERS = 4
MAX_ATTRIBUTION_ARCS = 400
"""The most surprising value is found with a few members, and with fewer if they exceed this many arcs in total."""
COMPLETION_SAMPLE_COUNT = 32
REPLACEMENT_NOISE = np.linspace(-2.4, 2.4, 7)
"""A continuous value is compared with the values that this noise gives under its parents."""
ZERO_LOG_DENSITY = -700.0


def score_rows(ensemble: Ensemble, table: EvidenceTable, seed: int) -> dict[str, np.ndarray]:
    """Return the output columns 'log_likelihood' and 'most_surprising' for a `table` whose values are not clipped.

    A dynamic model scores each row given its past, and gives NaN to a row whose past is incomplete.
    """
    past = ensemble.timeline.list_past_variables(ensemble.names) if ensemble.timeline else []
    has_past = ~np.isnan(table.values[past]).any(axis=0)
    if not has_past.all():
        table.notes.append(f"{(~has_past).sum():,} row(s) lack some earlier values, and get no score.")
        table = replace(table, values=np.where(has_past, table.values, np.nan))
    rng = np.random.default_rng(seed)
    penalties = _compute_penalties(ensemble, table)
    incomplete_count = int(np.isnan(table.values).any(axis=0).sum())
    sample_count = int(np.clip(SAMPLES_PER_TABLE // max(incomplete_count, 1), *SAMPLES_PER_ROW_LIMITS))
    members = ensemble.members
    member_count = np.clip(MAX_ATTRIBUTION_ARCS // (members[0].graph.arcs.sum() + 1), 1, MAX_ATTRIBUTION_MEMBERS)
    attribution_members = members[:: -(-len(members) // member_count)]
    log_likelihoods = -penalties.sum(axis=0)
    surprises = penalties.copy()
    sampled_count = 0
    for start in range(0, len(log_likelihoods), ROWS_PER_BATCH):
        rows = slice(start, start + ROWS_PER_BATCH)
        values = table.values[:, rows]
        with np.errstate(over="ignore", invalid="ignore"):
            for indices, scoring_members in _group_by_members(ensemble, values, incomplete_count):
                by_member, is_sampled = zip(
                    *(
                        compute_log_evidence(
                            member, values[:, indices], frozenset(past), sample_count, rng, len(members)
                        )
                        for member in track_items("Scoring the rows", scoring_members)
                    ),
                    strict=True,
                )
                log_likelihoods[start + indices] += np.logaddexp.reduce(by_member, axis=0) - np.log(len(by_member))
                sampled_count += int(np.any(is_sampled, axis=0).sum())
            surprises[:, rows] += np.mean(
                [_compute_surprises(member, values, rng) for member in attribution_members], 0
            )
    if sampled_count:
        cause = "latent variables" if ensemble.latent_variables else "missing values"
        table.notes.append(f"The log-likelihood of {sampled_count:,} row(s) with {cause} is sampled.")
    is_present = (~np.isnan(table.values) | (penalties > 0)) & has_past
    is_present[past] = False
    names = np.array(ensemble.names, object)[np.where(is_present, surprises, -np.inf).argmax(axis=0)]
    return {
        "log_likelihood": np.where(is_present.any(axis=0), log_likelihoods, np.where(has_past, 0.0, np.nan)),
        "most_surprising": np.where(is_present.any(axis=0), names, np.array(None)),
    }


def _group_by_members(
    ensemble: Ensemble, values: np.ndarray, incomplete_count: int
) -> list[tuple[np.ndarray, Sequence[Network]]]:
    """Return row indices with the members that score them. Many rows that need sampling get only some members."""
    needs_sampling = np.isnan(values).any(axis=0) & bool(ensemble.members[0].continuous_variables)
    stride = choose_member_stride(ensemble, max(incomplete_count, 1))
    groups = (~needs_sampling, ensemble.members), (needs_sampling, ensemble.members[::stride])
    return [(np.flatnonzero(mask), members) for mask, members in groups if mask.any()]


def _compute_penalties(ensemble: Ensemble, table: EvidenceTable) -> np.ndarray:
    """Return float[variable, row]: minus the log-likelihood that the networks cannot express.

    It is infinite for an invalid value. Where a variable is modelled by bins or levels, the outer ones get an
    exponential tail beyond the training range, with RANGE_TOLERANCE of its width as the scale.
    """
    penalties = np.zeros(table.values.shape)
    for column in table.columns.values():
        variable = ensemble.variables[column.variable_index]
        by_text = np.where(column.encoded == UNKNOWN_VALUE, np.inf, 0.0)
        distribution = ensemble.members[0].distributions[column.variable_index]
        if variable.value_range and (variable.bin_values or isinstance(distribution, DiscretisedDistribution)):
            minimum, maximum = variable.value_range
            indices = np.flatnonzero(np.isfinite(column.encoded))
            texts = [column.raw.values[index] for index in indices.tolist()]
            numbers = replace(variable, is_continuous=True).encode_texts(texts, column.decimal_mark)
            excess = np.nan_to_num(np.abs(numbers - numbers.clip(minimum, maximum)), posinf=0)
            by_text[indices] = excess / (RANGE_TOLERANCE * (maximum - minimum) or 1)
        penalties[column.variable_index] = by_text[column.raw.codes]
    return penalties


def _compute_surprises(network: Network, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return float[variable, row]: the most that replacing this value alone raises the row's log-likelihood."""
    columns, is_relevant = _complete_rows(network, values, rng)
    row_count = values.shape[1]

    def compute_log_density(child: int) -> np.ndarray:
        parents = [columns[parent] for parent in network.parents[child]]
        log_densities = network.distributions[child].compute_log_density(columns[child], parents)
        return np.where(is_relevant[child], np.where(log_densities > -np.inf, log_densities, ZERO_LOG_DENSITY), 0)

    log_densities = list(map(compute_log_density, range(len(values))))
    surprises = np.full(values.shape, -np.inf)
    for variable in np.flatnonzero(~np.isnan(values).all(axis=1)).tolist():
        original = columns[variable]
        if variable in network.continuous_variables:
            parents = [columns[parent] for parent in network.parents[variable]]
            transform_noise = network.distributions[variable].transform_noise
            replacements = [transform_noise(np.full(row_count, noise), parents) for noise in REPLACEMENT_NOISE]
        else:
            replacements = [np.full(row_count, state, np.uint8) for state in range(len(network.states[variable]))]
        families = [variable, *np.flatnonzero(network.graph.arcs[variable]).tolist()]
        for replacement in replacements:
            columns[variable] = replacement
            gains = sum(compute_log_density(child) - log_densities[child] for child in families)
            surprises[variable] = np.fmax(surprises[variable], gains)
        columns[variable] = original
    return np.maximum(surprises, 0)


def _complete_rows(
    network: Network, values: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the columns with each row's best sampled completion, and a mask of the evidence and its ancestors."""
    pruned = prune_to_evidence(network, values)
    columns = list(map(pruned.get_column, range(len(values))))
    incomplete_rows = np.flatnonzero(pruned.is_unobserved[: pruned.target].any(axis=0))
    for rows in split_rows(pruned, incomplete_rows, COMPLETION_SAMPLE_COUNT):
        samples = sample_by_likelihood_weighting(pruned, rows, COMPLETION_SAMPLE_COUNT, rng)
        best = np.nan_to_num(samples.weights).argmax(axis=1)
        for variable in samples.columns.keys() - {pruned.target}:
            columns[variable][rows] = samples.columns[variable][np.arange(len(rows)), best]
    return columns, pruned.has_factor
