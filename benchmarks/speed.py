"""Time each algorithm that bnsl shares with a peer library: python benchmarks/speed.py [ALGORITHM ...]

All use the same data and one thread. A time is that of a whole call, from a data frame in memory to a graph, as the
median of up to five repeats.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from common import (
    BENCHMARK_DIRECTORY,
    PEER_PYTHON,
    RSCRIPT,
    SINGLE_THREAD_ENVIRONMENT,
    compute_f1,
    drop_unobserved_states,
    get_skeleton,
    load_cached_network,
    print_row,
    sample_shuffled_dataset,
    write_csv,
)

from bnsl_cli import learn
from bnsl_cli.graph.cpdag import extend_to_dag
from bnsl_cli.graph.graph import Graph
from bnsl_cli.reading.formats.frames import to_frame
from bnsl_cli.scores.catalogue import make_score
from bnsl_cli.scores.scorer import compute_graph_score, make_scorer

SMALL_AND_LARGE = (("alarm", 1000), ("hepar2", 5000))
GAUSSIAN = (("ecoli70", 2000), ("arth150", 2000))
# (algorithm, score, peers with the usually fastest first, conditions of network, row count and perhaps column count)
COMPARISONS = [
    ("hc", "bdeu", ["pyAgrum", "bnlearn", "pgmpy"], SMALL_AND_LARGE),
    ("tabu", "bdeu", ["pyAgrum", "bnlearn", "pgmpy"], SMALL_AND_LARGE),
    ("pc", "bdeu", ["pyAgrum", "bnlearn", "causal-learn"], SMALL_AND_LARGE),
    ("gs", "bdeu", ["bnlearn"], SMALL_AND_LARGE),
    ("mmhc", "bdeu", ["bnlearn"], SMALL_AND_LARGE),
    ("mwst", "bdeu", ["bnlearn", "pgmpy"], SMALL_AND_LARGE),
    ("tan", "bdeu", ["bnlearn", "pgmpy"], SMALL_AND_LARGE),
    ("k2", "bdeu", ["pyAgrum"], SMALL_AND_LARGE),
    ("bootstrap", "bdeu", ["bnlearn"], SMALL_AND_LARGE),
    ("ges", "bdeu", ["causal-learn", "pgmpy"], (("child", 1000),)),
    ("hc", "bic-g", ["bnlearn"], GAUSSIAN),
    ("boss", "bic-g", ["FLOP"], GAUSSIAN),
    ("exact", "bic-g", ["causal-learn"], (("ecoli70", 1000, 10), ("ecoli70", 1000, 14))),
]
UNSCORED_ALGORITHMS = ("pc", "gs", "mwst", "tan")
GENETIC_ALGORITHMS = ["ga", "sirg", "dig-sirg", "pare-dig-sirg", "spare-dig-sirg"]
PEER_TIMEOUT_SECONDS = 60
"""The wall-clock timeout for the first peer. Later peers are limited to 1 s more than the fastest time so far."""
PEER_STARTUP_SECONDS = 4


class Timing(NamedTuple):
    """A library's mean CPU seconds per dataset, and the graphs that it learned."""

    library: str
    seconds: float
    graphs: list
    """One graph per dataset. It is empty after a timeout, and `seconds` is then a lower bound."""


def time_bnsl(datasets, task, score):
    """Return the Timing of bnsl's algorithm `task` with `score` on `datasets`."""
    options = {"score": score} if task not in UNSCORED_ALGORITHMS else {"test": "fisher-z"} if score == "bic-g" else {}
    options |= {"bootstrap": {"bootstrap": 20}, "k2": {"order": "columns"}, "boss": {"restarts": 0}}.get(task, {})
    seconds = []
    graphs = []
    for data in datasets:
        frame = to_frame(data)
        learn(frame, "hc" if task == "bootstrap" else task, **options)  # loads the kernels
        repeats = []
        while len(repeats) < 5 and sum(repeats) < 2:
            start = time.process_time()
            result = learn(frame, "hc" if task == "bootstrap" else task, **options).result
            repeats.append(time.process_time() - start)
        seconds.append(median(repeats))
        graph = result.graph
        probabilities = result.arc_probabilities
        graphs.append(Graph(data.names, probabilities + probabilities.T > 0.5) if task == "bootstrap" else graph)
    return Timing("bnsl", fmean(seconds), graphs)


def time_peer(peer, datasets, task, score, timeout_seconds):
    """Return the Timing of the library `peer`, which runs in a subprocess for each of `datasets`."""
    command = [PEER_PYTHON, BENCHMARK_DIRECTORY / "peers/time_python.py", peer]
    if peer == "bnlearn":
        command = [RSCRIPT, BENCHMARK_DIRECTORY / "peers/time_bnlearn.R"]
    seconds = []
    graphs = []
    for data in datasets:
        with tempfile.TemporaryDirectory() as directory:
            write_csv(data, path := Path(directory, "data.csv"))
            with Path(directory, "out").open("w+") as output:
                with suppress(subprocess.TimeoutExpired):
                    pipes = {"stdout": output, "stderr": subprocess.DEVNULL}
                    subprocess.run(
                        [*command, task, score, path],
                        env=SINGLE_THREAD_ENVIRONMENT,
                        timeout=timeout_seconds + PEER_STARTUP_SECONDS,
                        check=True,
                        **pipes,
                    )
                output.seek(0)
                repeats = [line.split()[1:] for line in output if line.startswith("timed") and line.endswith("\n")]
        if not repeats:
            return Timing(peer, timeout_seconds, [])
        seconds.append(median(float(fields[0]) for fields in repeats))
        cpdag = Graph.from_pairs(data.names, (arc.split(">") for arc in repeats[0][1:] if arc != ">"))
        graphs.append(Graph(data.names, extend_to_dag(cpdag.arcs)))
    return Timing(peer, fmean(seconds), graphs)


def time_peers(peers, datasets, task, score):
    """Return the Timing of each installed library in `peers`."""
    timings = []
    timeout_seconds = PEER_TIMEOUT_SECONDS
    for peer in peers:
        if peer != "bnlearn" or RSCRIPT.exists():
            timings.append(time_peer(peer, datasets, task, score, timeout_seconds))
            timeout_seconds = min(timeout_seconds, timings[-1].seconds + 1)
    return timings


def compare_speed(task, score, peers, name, row_count, column_count=None):
    """Print one table row, with the ratio of the fastest peer's time to bnsl's."""
    datasets = [drop_unobserved_states(sample_shuffled_dataset(name, row_count, 0))]
    datasets = [data.take_columns(np.arange(column_count or data.variable_count)) for data in datasets]
    bnsl_timing = time_bnsl(datasets, task, score)
    peer_timings = time_peers(peers, datasets, task, score)
    if not peer_timings:
        return
    true_pairs = get_skeleton(load_cached_network(name).graph.pairs())

    def format_timing(timing):
        if not timing.graphs:
            return f"over {timing.seconds:.3g} s"
        if task in (*UNSCORED_ALGORITHMS, "mmhc", "bootstrap"):
            skeletons = (get_skeleton(graph.pairs()) for graph in timing.graphs)
            quality = f"F1 {fmean(compute_f1(pairs, true_pairs) for pairs in skeletons):.2f}"
        else:
            scorers = (make_scorer(make_score(data, score)) for data in datasets)
            quality = f"{fmean(map(compute_graph_score, scorers, (graph.arcs for graph in timing.graphs))):.0f}"
        return f"{timing.seconds:.3g} s ({quality})"

    fastest = min(peer_timings, key=lambda timing: timing.seconds)
    ratio = fastest.seconds / bnsl_timing.seconds
    label = task if task in UNSCORED_ALGORITHMS else f"{task} {score}"
    peer_summary = "; ".join(f"{timing.library} {format_timing(timing)}" for timing in peer_timings)
    condition = f"{name}-{row_count}" + (f", {column_count} columns" if column_count else "")
    ratio_text = f"{'' if fastest.graphs else 'over '}{ratio:.3g}"
    print_row(label, condition, format_timing(bnsl_timing), peer_summary, fastest.library, ratio_text)


if __name__ == "__main__":
    if not RSCRIPT.exists():
        print("R bnlearn is not installed, so it is skipped.\n")
    print_row("Search", "Case", "bnsl", "Peers", "Fastest peer", "Ratio", header=True)
    for algorithm, score_name, peer_names, conditions in COMPARISONS:
        for arguments in conditions if algorithm in (sys.argv[1:] or [algorithm]) else ():
            compare_speed(algorithm, score_name, peer_names, *arguments)
