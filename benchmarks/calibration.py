"""Measure the calibration of `posterior`'s probabilities: python benchmarks/calibration.py"""

from dataclasses import replace
from itertools import compress, pairwise

import numpy as np
from common import load_cached_network, print_row, sample_shuffled_dataset

from bnsl_cli import learn
from bnsl_cli.networks.random import RandomNetworkSettings, generate_random_network
from bnsl_cli.networks.sampling import forward_sample
from bnsl_cli.reading.text.scales import is_order_unrecoverable

SMALL_ROW_COUNTS = {
    "alarm": 70,
    "insurance": 50,
    "hepar2": 100,
    "child": 100,
    "hailfinder": 100,
    "win95pts": 100,
    "water": 100,
}
CONDITIONS = [
    (name, row_count) for name, small_row_count in SMALL_ROW_COUNTS.items() for row_count in (small_row_count, 1000)
]
SEEDS = range(5)
NETWORK_KINDS = ("linear", "non-gaussian", "monotone", "curved", "mixed")
BIN_EDGES = [0.1, 0.3, 0.5, 0.7, 0.9, 1.01]


def print_reliability_table(title, predictions):
    """Print the accuracy in each probability bin. `predictions` is a list of (probabilities, is_correct) pairs."""
    probability, is_correct = np.hstack(predictions)
    print_row(title, "Pairs", "Correct", header=True)
    for low, high in pairwise(BIN_EDGES):
        if (in_bin := (low <= probability) & (probability < high)).any():
            print_row(f"{low} to {min(high, 1)}", in_bin.sum(), f"{is_correct[in_bin].mean():.0%}")
    print()


def get_adjacency_predictions(learned, truth):
    """Return each variable pair's adjacency probability in `learned`, and whether it is adjacent in `truth`."""
    probabilities = learned.result.arc_probabilities
    names = learned.result.graph.names
    pairs = np.triu_indices(len(names), 1)
    return [(probabilities + probabilities.T)[pairs], truth.reordered(names).skeleton[pairs]]


def benchmark_continuous_data(row_count=20_000):
    """Print the reliability table for large samples of random continuous networks."""
    predictions = []
    for kind in NETWORK_KINDS:
        for seed in SEEDS[:2]:
            network = generate_random_network(RandomNetworkSettings(kind=kind, nodes=25, max_parents=3, seed=seed))
            predictions.append(
                get_adjacency_predictions(
                    learn(forward_sample(network, row_count, np.random.default_rng(seed))), network.graph
                )
            )
    print_reliability_table(f"`confidence`, {row_count:,} continuous rows", predictions)


def main():
    adjacencies = []
    false_arc_count = 0
    for name, row_count in CONDITIONS:
        for seed in SEEDS:
            data = sample_shuffled_dataset(name, row_count, seed)
            data = replace(data, unordered=frozenset(compress(data.names, map(is_order_unrecoverable, data.states))))
            truth = load_cached_network(name).graph
            learned = learn(data, seed=seed)
            adjacencies.append(get_adjacency_predictions(learned, truth))
            noise = replace(data, codes=np.random.default_rng(seed).permuted(data.codes, axis=1))
            false_arc_count += len(learn(noise, seed=seed).arcs)
    print_reliability_table("`confidence`", adjacencies)
    benchmark_continuous_data()
    print(f"With each column shuffled on its own: {false_arc_count} arcs in {len(CONDITIONS) * len(SEEDS)} tables.")


if __name__ == "__main__":
    main()
