"""The fallbacks that replace Linux-only features on macOS and Windows."""

import mmap
import multiprocessing
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from bnsl_cli.experiment.external.processes import ProcessTree
from bnsl_cli.experiment.results import load_results
from bnsl_cli.experiment.running import memory

BASE_CONFIG = "networks: [asia]\nrows: [100]\ndatasets: 1\n"
FUNCTIONS_SOURCE = """
    import multiprocessing, pathlib, time

    def consume_cpu(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    def use_process_pool(data, method):
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.map(consume_cpu, [0.5])
        return []

    def allocate_memory(data):
        buffer = b"x" * 300_000_000
        return [("asia", "tub")], {"rounds": len(buffer) // 10**8}

    def sleep_forever(data):
        pathlib.Path("started").touch()
        time.sleep(1000)

    def count_arcs(learned, truth): return len(learned.pairs())
"""


@pytest.fixture
def spawn_workspace(workspace, monkeypatch):
    """A workspace with FUNCTIONS_SOURCE, whose runs are spawned instead of forked."""
    monkeypatch.setenv("BNSL_START_METHOD", "spawn")
    workspace.write_file(FUNCTIONS_SOURCE, "mine.py")
    return workspace


@pytest.mark.parametrize("method", sorted(set(multiprocessing.get_all_start_methods()) - {"fork"}))
def test_cpu_seconds_include_a_process_pool_started_without_fork(spawn_workspace, method):
    (record,) = spawn_workspace.compute_records(
        f"{BASE_CONFIG}algorithms: [{{use: 'mine.py:use_process_pool', method: {method}}}]"
    ).values()
    assert record["status"] == "ok"
    assert record["metrics"]["cpu_seconds"] >= 0.5


def test_spawned_function_has_custom_metrics_details_and_peak_memory(spawn_workspace):
    spawn_workspace.run_experiment(
        BASE_CONFIG
        + "metrics: ['mine.py:count_arcs', details.rounds, peak_memory_mb]\nalgorithms: ['mine.py:allocate_memory']"
    )
    run = load_results(spawn_workspace.output_directory).runs.iloc[0]
    assert (run["count_arcs"], run["rounds"]) == (1, 3)
    assert run["peak_memory_mb"] > 300


def test_spawned_function_exits_when_the_experiment_is_killed(spawn_workspace):
    process = spawn_workspace.start_bnsl(
        "run", spawn_workspace.write_file(BASE_CONFIG + "algorithms: ['mine.py:sleep_forever']"), "--out", "out"
    )
    spawn_workspace.wait_until(lambda: (spawn_workspace.directory / "started").exists() or process.poll() is not None)
    assert process.poll() is None, process.stdout.read()
    process.kill()
    spawn_workspace.wait_for_exit(process)
    spawn_workspace.wait_until(lambda: not spawn_workspace.list_processes(), timeout_seconds=30)


def test_worker_exits_with_its_parent_without_relying_on_getppid(workspace):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    code = f"from bnsl_cli.experiment.running import pool; print(flush=True); pool._exit_with_parent({parent.pid})"
    worker = workspace.start_process(sys.executable, "-c", code)
    worker.stdout.readline()
    time.sleep(0.3)
    assert worker.poll() is None
    parent.communicate(b"\n")
    assert worker.wait(timeout=10) == 1


def test_orphaned_process_is_measured_and_killed(workspace):
    child = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ntime.sleep(100)"
    code = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {child!r}]); input()"
    parent = workspace.start_process(sys.executable, "-c", code, stdin=subprocess.PIPE)
    tree = ProcessTree(psutil.Process(parent.pid))
    parent.stdout.readline()
    tree.poll_processes()
    parent.kill()
    parent.wait()
    tree.poll_processes()
    assert tree.cpu_seconds >= 0.18
    assert tree.kill_remaining_processes() >= 0.18
    workspace.wait_until(lambda: not workspace.list_processes(), timeout_seconds=10)


def test_peak_memory_is_polled_without_procfs(monkeypatch, tmp_path):
    def allocate_buffer():
        # The heap may hold enough free pages from earlier tests, whereas a new mapping always adds resident ones.
        buffer = mmap.mmap(-1, 100_000_000)
        np.frombuffer(buffer, np.uint8).fill(1)
        time.sleep(0.1)
        return len(buffer)

    monkeypatch.setattr(memory, "PROC_DIRECTORY", tmp_path / "absent")
    byte_count, peak_megabytes = memory.measure_peak_memory(allocate_buffer)
    assert byte_count == 100_000_000
    assert peak_megabytes > memory.measure_peak_memory(int)[1] + 90
