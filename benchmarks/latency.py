"""Time whole commands, and compare them with docs/measurements.md: python benchmarks/latency.py [TABLE ...]

A time is the CPU time of a whole command with one job. It is given in units of one R bnlearn `tabu` call on 1,000 ALARM
rows, which is measured before and after the commands. The exit status is 1 if a figure exceeds the documented one by
more than TOLERATED_RATIO. `bnsl learn` is also timed on each TABLE.
"""

import csv
import json
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np
from common import (
    BENCHMARK_DIRECTORY,
    BNSL_EXECUTABLE,
    PEER_PYTHON,
    RSCRIPT,
    drop_unobserved_states,
    measure_process,
    print_row,
    sample_shuffled_dataset,
)
from speed import GENETIC_ALGORITHMS, PEER_TIMEOUT_SECONDS, time_bnsl, time_peer

from bnsl_cli.networks.random import RandomNetworkSettings, generate_random_network
from bnsl_cli.networks.sampling import forward_sample
from bnsl_cli.reading.formats.frames import to_frame

TOLERATED_RATIO = 1.4
DOCUMENT_PATH = BENCHMARK_DIRECTORY.parent / "docs/measurements.md"
WIDEST_TABLE = "modeldata::ames"
ORDINARY_TABLES = (
    "psych::bfi",
    "causaldata::nhefs",
    "wooldridge::card",
    "modeldata::Chicago",
    "modeldata::meats",
    "modeldata::stackoverflow",
)
CONTROL_RUN_COUNTS = (20, 6000)
# Bytecode is cached, as in an installed copy.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
ALARM_DATASETS = [drop_unobserved_states(sample_shuffled_dataset("alarm", 1000, seed)) for seed in range(3)]


def time_command(*arguments, repeat_count=1):
    """Return the median CPU seconds of `bnsl` with `arguments`."""
    command = BNSL_EXECUTABLE, *map(str, arguments)
    return median(measure_process(*command, env=ENVIRONMENT).cpu_seconds for _ in range(repeat_count))


def time_learning(path, *options):
    """Return the CPU seconds of `bnsl learn`, which writes to a directory in the working one, named as the table."""
    return time_command("learn", path, "--jobs", 1, "--out", Path(path).stem, *options)


def time_page(path):
    """Return the wall seconds until Chromium has loaded and painted the page, or NaN without Chromium."""
    if not (executable := shutil.which("chromium")):
        return np.nan
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        return time.perf_counter() - start


def write_mixed_tables():
    """Write training rows, and new rows with a tenth of their cells blank. Return a continuous variable's name."""
    rng = np.random.default_rng(0)
    network = generate_random_network(RandomNetworkSettings(kind="mixed", nodes=20, arcs_per_node=2, max_states=3))
    training, new = (to_frame(forward_sample(network, row_count, rng)) for row_count in (2000, 5000))
    training.to_csv("mixed.csv", index=False)
    new = new.mask(rng.random(new.shape) < 0.1)
    new.to_csv("new.csv", index=False)
    new.head(500).to_csv("blanks.csv", index=False)
    return network.names[max(network.continuous_variables, key=lambda node: network.graph.skeleton[node].sum())]


def time_experiment(name, **settings):
    """Return the CPU seconds of `bnsl run`, and the CPU seconds of each run's algorithm."""
    Path(f"{name}.yaml").write_text(json.dumps(settings))
    seconds = time_command("run", f"{name}.yaml", "--jobs", 1, "--out", name)
    with Path(name, "runs.csv").open() as file:
        return seconds, [float(run["cpu_seconds"]) for run in csv.DictReader(file)]


def iterate_measurements(user_tables):
    """Yield (job, value, kind). The kind is 'seconds' for a time that is to be divided by the unit."""
    target = write_mixed_tables()
    for table in ("mixed.csv", BENCHMARK_DIRECTORY.parent / "examples/clinic.csv"):  # compiles the kernels
        time_learning(table)
    directories = []
    for name in (WIDEST_TABLE, *ORDINARY_TABLES):
        directories.append(Path(name.split("::")[1]))
        measure_process(PEER_PYTHON, BENCHMARK_DIRECTORY / "peers/export_table.py", name, f"{directories[-1]}.csv")
        yield f"`learn` on {name}", time_learning(f"{directories[-1]}.csv"), "seconds"
    megabytes = [sum(path.stat().st_size for path in directory.iterdir()) / 1e6 for directory in directories]
    yield "The most that one of those writes", max(megabytes), "MB"
    yield "Opening the slowest of their pages", max(time_page(path / "report.html") for path in directories), "seconds"
    for table in user_tables:
        yield f"`learn` on {table.name}", time_learning(table), "seconds"

    target_seconds, plain_seconds = time_learning("mixed.csv", "--target", target), time_learning("mixed.csv")
    yield "`learn` on 2,000 simulated rows of 20 mixed variables", plain_seconds, "seconds"
    yield "The same with `--target`", target_seconds / plain_seconds, "times"
    yield "`query` on that model", time_command("query", "mixed", target, repeat_count=3), "seconds"
    yield "Filling 1,000 blanks in 500 rows", time_command("predict", "mixed", "blanks.csv"), "seconds"
    seconds = time_command("predict", "mixed", "new.csv", "--target", target)
    yield "Predicting a continuous target for 5,000 such rows", seconds, "seconds"

    for name, row_count in (("alarm.csv", 1000), ("million.csv", 1_000_000)):
        time_command("sample", "alarm", "--rows", row_count, "--seed", 1, "--out", name)
    time_learning("alarm.csv", "-a", "hc")
    yield "`learn` on 1,000 ALARM rows", time_learning("alarm.csv"), "seconds"
    yield "`learn -a hc` on a million ALARM rows", time_learning("million.csv", "-a", "hc"), "seconds"
    seconds = time_bnsl(ALARM_DATASETS, "hc", "bdeu").seconds
    yield '1,000 calls of `learn(frame, "hc")` on 1,000 ALARM rows', 1000 * seconds, "seconds"
    seconds = max(time_bnsl(ALARM_DATASETS, name, "bdeu").seconds for name in GENETIC_ALGORITHMS)
    yield "The slowest genetic algorithm of the thesis on those rows", seconds, "seconds"

    overheads = []
    for count in CONTROL_RUN_COUNTS:
        settings = {"networks": ["asia"], "rows": 20, "datasets": count // 2, "algorithms": ["empty", "random"]}
        seconds, run_seconds = time_experiment(f"controls-{count}", **settings)
        overheads.append(seconds - sum(run_seconds))
    yield "The runner's overhead for 1,000 runs", 1000 * np.ptp(overheads) / np.ptp(CONTROL_RUN_COUNTS), "seconds"
    for name in ("link", "munin"):
        settings = {"networks": [name], "rows": 1000, "datasets": 1, "algorithms": ["ges"], "cpu_limit": 60}
        yield f"`ges` on 1,000 {name.upper()} rows", time_experiment(name, **settings)[1][0], "seconds"


def read_documented_figures():
    """Return the figure that the manual gives for each job."""
    rows = re.findall(r"^\| (.+?) \| ([\d.,]+) (?:units|MB|times) \|", DOCUMENT_PATH.read_text(), re.MULTILINE)
    return {job: float(figure.replace(",", "")) for job, figure in rows}


def main(user_tables):
    """Print the table, and return whether no figure is too far above the documented one."""
    unit_seconds = [time_peer("bnlearn", ALARM_DATASETS, "tabu", "bdeu", PEER_TIMEOUT_SECONDS).seconds]
    measurements = []
    for measurement in iterate_measurements(user_tables):
        print(f"Measured: {measurement[0]}", file=sys.stderr)
        measurements.append(measurement)
    unit_seconds.append(time_peer("bnlearn", ALARM_DATASETS, "tabu", "bdeu", PEER_TIMEOUT_SECONDS).seconds)
    print(f"The unit took {unit_seconds[0]:.3f} s before the commands, and {unit_seconds[1]:.3f} s after them.\n")

    documented_figures = read_documented_figures()
    print_row("Job", "Measured", "Seconds", "Against the manual", header=True)
    has_slowdown = False
    for job, value, kind in measurements:
        figure = value / fmean(unit_seconds) if kind == "seconds" else value
        ratio = figure / documented_figures.get(job, np.nan)
        has_slowdown |= ratio > TOLERATED_RATIO
        comparison = "" if np.isnan(ratio) else f"{ratio - 1:+.0%}" + ", WORSE" * bool(ratio > TOLERATED_RATIO)
        cells = (f"{figure:.3g} units", f"{value:.3g}") if kind == "seconds" else (f"{figure:.3g} {kind}", "")
        print_row(job, *cells, comparison)
    return not has_slowdown


if __name__ == "__main__":
    if not RSCRIPT.exists():
        sys.exit("The unit needs R bnlearn. Install micromamba, and run benchmarks/peers/install.sh again.")
    tables = [Path(argument).resolve() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        sys.exit(0 if main(tables) else 1)
