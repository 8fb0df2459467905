"""Measure tier violations and held-out likelihood on real tables, for bnsl and R bnlearn.

    python benchmarks/real_tables.py DIRECTORY

DIRECTORY contains tables, NAME.csv, each with an optional NAME.tiers.csv that has the columns `variable` and `tier`.
The tiers are not used in learning. A directed arc between two tiers is a violation if it points to the earlier one.

The likelihood is that of network.bif, in nats per row over five folds. R's is that of `tabu` with BIC on the same bins,
fitted with an imaginary sample size of 10. As R needs complete rows, it is measured for both on the columns that are
at most 20% missing, and on the rows that have all of those.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import BENCHMARK_DIRECTORY, RSCRIPT, print_row

import bnsl_cli
from bnsl_cli.data.dataset import MISSING
from bnsl_cli.inference.engine.likelihood import compute_log_evidence
from bnsl_cli.reading.tables.loading import read_table

FOLD_COUNT = 5
SAMPLE_COUNT = 4000
"""For each row, if the latent variables are too many to be summed over exactly."""


def read_tiers(path):
    with path.open(newline="") as file:
        return {row["variable"]: float(row["tier"]) for row in csv.DictReader(file)}


def find_tier_violations(directed_arcs, tiers):
    """Return the number of `directed_arcs` between different tiers, and those that point to the earlier tier."""
    checked_arcs = [
        (tail, head) for tail, head in directed_arcs if tail in tiers and head in tiers and tiers[tail] != tiers[head]
    ]
    return len(checked_arcs), [f"{tail} -> {head}" for tail, head in checked_arcs if tiers[tail] > tiers[head]]


def select_complete_data(data):
    """Return the complete rows of the columns that are at most 20% missing, without constant columns."""
    data = data.take_columns(np.flatnonzero((data.codes == MISSING).mean(axis=1) <= 0.2))
    data = data.take_rows(np.flatnonzero((data.codes != MISSING).all(axis=0)))
    return data.take_columns(np.flatnonzero(np.ptp(data.codes, axis=1)))


def cross_validate_likelihood(data, folds, algorithm, **params):
    """Return the held-out log-likelihood per row of `algorithm`. `folds` has each row's fold index."""
    total = 0.0
    for fold in range(FOLD_COUNT):
        learned = bnsl_cli.learn(data.take_rows(np.flatnonzero(folds != fold)), algorithm, **params)
        network = learned.findings.models.discretised_network.reorder_variables(learned.names)
        test_data = data.take_rows(np.flatnonzero(folds == fold)).reorder_columns(network.names[: data.variable_count])
        latent_count = len(network.names) - data.variable_count
        values = np.vstack((test_data.codes, np.full((latent_count, test_data.row_count), np.nan)))
        total += compute_log_evidence(network, values, frozenset(), SAMPLE_COUNT, np.random.default_rng(0))[0].sum()
    return total / data.row_count


def run_bnlearn(data, folds):
    """Return R bnlearn's held-out log-likelihood per row, and the directed arcs of its CPDAG."""
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(path := Path(directory, "codes.txt"), np.vstack((data.codes, folds)).T, "%d")
        command = [RSCRIPT, BENCHMARK_DIRECTORY / "peers/real_tables.R", path, *map(str, data.state_counts)]
        likelihood, *endpoints = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    names = [data.names[int(endpoint[1:]) - 1] for endpoint in endpoints]
    return float(likelihood), list(zip(names[::2], names[1::2], strict=True))


def main(directory):
    columns = (
        "Arcs",
        "Directed",
        "Violations / checked",
        "R: violations / checked",
        "Likelihood",
        "Gain over R",
        "`tabu`'s gain",
    )
    print_row("Table", *columns, header=True)
    counts = []
    gains = []
    all_violations = []
    for path in sorted(path for path in directory.glob("*.csv") if not path.name.endswith((".tiers.csv", ".arcs.csv"))):
        tiers = read_tiers(tiers_path) if (tiers_path := path.with_suffix(".tiers.csv")).exists() else {}
        table = read_table(path)
        arcs = bnsl_cli.learn(table).to_frame()
        directed_arcs = arcs.loc[arcs.direction_from == "data", ["from", "to"]].to_numpy().tolist()
        data = select_complete_data(table.data)
        folds = np.random.default_rng(0).permutation(data.row_count) % FOLD_COUNT
        r_likelihood, r_directed_arcs = run_bnlearn(data, folds)
        posterior_likelihood, tabu_likelihood = (
            cross_validate_likelihood(data, folds, algorithm) for algorithm in ("posterior", "tabu")
        )
        checked_count, violations = find_tier_violations(directed_arcs, tiers)
        r_checked_count, r_violations = find_tier_violations(r_directed_arcs, tiers)
        counts.append(
            (len(arcs), len(directed_arcs), len(violations), checked_count, len(r_violations), r_checked_count)
        )
        gains.append((posterior_likelihood - r_likelihood, tabu_likelihood - r_likelihood))
        all_violations += [f"{path.stem}: {arc}" for arc in violations]
        print_row(
            path.stem,
            *format_counts(counts[-1]),
            f"{posterior_likelihood:.3f}",
            *(f"{gain:+.3f}" for gain in gains[-1]),
        )
    summaries = (
        f"{column.mean():+.3f}, higher on {(column > 0).sum()} of {len(column)}" for column in np.transpose(gains)
    )
    print_row("All", *format_counts(np.sum(counts, axis=0)), "", *summaries)
    print("\n".join(["", *all_violations]))


def format_counts(counts):
    """Return the table cells for the arc, directed-arc and violation `counts`."""
    return counts[0], counts[1], f"{counts[2]} / {counts[3]}", f"{counts[4]} / {counts[5]}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
