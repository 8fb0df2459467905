"""Functions, commands and plug-ins that run in separate processes."""

import os
import re
import sys

import psutil
import pytest

from bnsl_cli.errors import BnslError
from bnsl_cli.files.bundled import get_bundled_directory

IS_WINDOWS = sys.platform == "win32"
BASE_CONFIG = "networks: [asia]\nrows: [100]\ndatasets: 1\n"
FUNCTIONS_SOURCE = """
    import faulthandler, multiprocessing, os, random, subprocess, sys, time
    import psutil

    calls = []
    import_pid = os.getpid()

    def consume_cpu(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    def print_inputs(data, seed, cpu_limit, **keywords):
        calls.append(1)
        states = list(data["tub"].cat.categories)
        print((set(map(str, data.dtypes)), data.shape, states, cpu_limit, keywords))
        print(len(calls), random.random() == random.Random(seed).random(), seed)
        return [("asia", "tub")]

    def raise_error(data):
        print("before the error")
        raise KeyError("oops")

    def cause_segfault(data): faulthandler._sigsegv()
    def exit_process(data): os._exit(0)
    def sleep_forever(data): time.sleep(1000)
    def loop_forever(data): consume_cpu(1000)
    def start_busy_child(data): subprocess.run([sys.executable, "-c", "while True: pass"])
    def allocate_memory(data): buffer = b"x" * 320_000_000; time.sleep(1000)
    def kill_host(data): psutil.Process().parent().kill(); time.sleep(1000)
    def return_cycle(data): return [("asia", "tub"), ("tub", "lung"), ("lung", "asia")]
    def return_self_loop(data): return [("asia", "asia")]
    def return_undirected_edge(data): return [("asia", "tub"), ("tub", "asia")]
    def return_unknown_name(data): return [("asia", "Tub")]
    def return_none(data): pass
    def sleep_briefly(data): time.sleep(0.4); return []

    def print_start_method(data): print("spawn" if import_pid == os.getpid() else "fork", "größe ≥ 3"); return []

    def use_process_pool(data):
        with multiprocessing.Pool(1) as pool:
            pool.map(consume_cpu, [0.2])
        return []

    def yield_graphs(data):
        yield []
        yield [("asia", "tub")]
        consume_cpu(1000)

    def leave_orphan(data):
        code = "import time\\nwhile time.process_time() < 0.3: pass\\nprint(flush=True)\\ntime.sleep(1000)"
        child = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=True)
        child.stdout.readline()
        print(child.pid)
        return []

    def apply_knowledge(data, knowledge): return knowledge["required"]
    def ignore_knowledge(data, knowledge): return []
"""
SCRIPT_SOURCE = """
    import csv, json, sys
    data, out, states, note = sys.argv[1:]
    header, *rows = csv.reader(open(data))
    print(len(rows), json.load(open(states))["tub"], note)
    open(out, "w").write('"from","to"\\n"asia","tub"\\n')
"""
ANYTIME_SCRIPT_SOURCE = """
    import pathlib, sys
    pathlib.Path(sys.argv[1]).write_text("from,to\\nasia,tub\\n")
    while True: pass
"""
EXPECTED_FAILURE_REASONS = {
    "raise_error": "KeyError: 'oops'",
    "cause_segfault": "status 3" if IS_WINDOWS else "signal 11",
    "exit_process": "without returning a graph",
    "sleep_forever, idle_limit: 0.5": "hung",
    "loop_forever, cpu_limit: 0.2": "stopped at its cpu_limit",
    "start_busy_child, cpu_limit: 0.2": "stopped at its cpu_limit",
    "allocate_memory, memory_limit: 300 MB": "memory_limit of 300",
    "return_cycle": "the cycle",
    "return_self_loop": "asia to itself",
    "return_undirected_edge": "returns: cpdag",
    "return_unknown_name": "Did you mean 'tub'",
    "return_none": "returned nothing",
    "kill_host": "crashed",
}
OTHER_ENTRIES = """
  - {use: mine.py:print_inputs, label: print_inputs, cpu_limit: 50, Alpha: 1e-2, word: no, text: "3", sizes: [[1, 2]]}
  - {use: mine.py:print_inputs, label: again}
  - {use: mine.py:yield_graphs, label: yield_graphs, cpu_limit: 0.2}
  - {use: mine.py:sleep_briefly, label: sleep_briefly, cpu_limit: 0.2}
  - {use: mine.py:print_start_method, label: print_start_method}
  - {use: mine.py:use_process_pool, label: use_process_pool}
  - {use: mine.py:leave_orphan, label: orphan}
  - {use: mine.py:return_cycle, label: cyclic class, returns: cpdag}
  - {use: mine.py:return_undirected_edge, label: cpdag, returns: cpdag}
  - {use: mine.py:return_undirected_edge, label: skeleton, returns: skeleton}
  - {command: ["{python}", script.py, {data}, "{out}", "{states}", "$HOME;{v}"], label: script, v: 1.10}
  - {command: ["{python}", -c, 'print("broken"); exit(3)', "{out}"], label: exit 3}
  - {command: ["{python}", -c, pass, "{out}"], label: silent}
  - {command: ["{python}", early.py, "{out}"], label: early, cpu_limit: 0.5}
  - {command: ["{python}", -c, 'print("x" * 11_000_000); import time; time.sleep(0.2); print("end")', "{out}"], label: verbose}
"""  # noqa: E501


@pytest.fixture(scope="module", params=["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def start_method(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BNSL_START_METHOD", request.param)
        yield request.param


@pytest.fixture(scope="module")
def records_by_label(module_workspace, start_method):
    module_workspace.write_file(ANYTIME_SCRIPT_SOURCE, "early.py")
    module_workspace.write_file(FUNCTIONS_SOURCE, "mine.py")
    module_workspace.write_file(SCRIPT_SOURCE, "script.py")
    failing_entries = "".join(
        f"\n  - {{use: mine.py:{entry}, label: {entry.split(',')[0]}}}" for entry in EXPECTED_FAILURE_REASONS
    )
    return {
        run[0]: record
        for run, record in module_workspace.compute_records(
            f"{BASE_CONFIG}algorithms:{failing_entries}{OTHER_ENTRIES}"
        ).items()
    }


@pytest.mark.parametrize(
    ("entry", "reason"),
    [*EXPECTED_FAILURE_REASONS.items(), ("exit 3", "status 3.*broken"), ("silent", "without writing")],
)
def test_program_error_is_recorded_as_a_failed_run_with_its_reason(records_by_label, entry, reason):
    record = records_by_label[entry.split(",")[0]]
    assert record["status"] == "failed"
    assert re.search(reason, record["reason"])


def test_a_failed_run_keeps_its_output(records_by_label):
    assert records_by_label["raise_error"]["output"].startswith("before the error\nTraceback")


def test_only_the_end_of_a_long_output_is_kept(records_by_label):
    assert len(records_by_label["verbose"]["output"]) <= 4000
    assert records_by_label["verbose"]["output"].endswith("xxx\nend\n")


def test_start_method_is_used_and_startup_time_is_excluded(records_by_label, start_method, module_workspace):
    assert records_by_label["print_start_method"]["output"] == f"{start_method} größe ≥ 3\n"
    assert records_by_label["print_start_method"]["metrics"]["cpu_seconds"] < 0.1
    # A busy machine can delay the worker that enforces the limit, so the upper bound applies to the best of five runs.
    config = f"{BASE_CONFIG}algorithms: [{{use: 'mine.py:loop_forever', cpu_limit: 0.2}}]"
    records = [record for _ in range(4) for record in module_workspace.compute_records(config).values()]
    cpu_seconds = [record["metrics"]["cpu_seconds"] for record in (records_by_label["loop_forever"], *records)]
    assert 0.2 <= min(cpu_seconds) < 0.5


def test_a_function_gets_categoricals_and_typed_arguments(records_by_label):
    keywords = {"Alpha": 0.01, "word": "no", "text": "3", "sizes": [1, 2]}
    assert records_by_label["print_inputs"]["output"].splitlines()[0] == repr(
        ({"category"}, (100, 8), ["yes", "no"], 50.0, keywords)
    )
    assert records_by_label["print_inputs"]["metrics"]["f1"] == pytest.approx(2 / 9)


def test_each_run_has_fresh_module_state_and_is_seeded(records_by_label):
    for label in ("print_inputs", "again"):
        assert records_by_label[label]["output"].splitlines()[1] == f"1 True {records_by_label[label]['seed']}"


@pytest.mark.parametrize("label", ["yield_graphs", "early"])
def test_last_graph_before_the_cpu_limit_is_recorded(records_by_label, label):
    assert (records_by_label[label]["status"], records_by_label[label]["arcs"]) == ("capped", [["asia", "tub"]])


def test_cpu_seconds_include_child_processes_and_exclude_sleep(records_by_label):
    assert records_by_label["sleep_briefly"]["status"] == "ok"
    assert records_by_label["orphan"]["metrics"]["cpu_seconds"] >= 0.3
    assert records_by_label["use_process_pool"]["metrics"]["cpu_seconds"] >= 0.2
    assert not psutil.pid_exists(int(records_by_label["orphan"]["output"]))


def test_undirected_edges_are_accepted_when_declared(records_by_label):
    assert len(records_by_label["cpdag"]["arcs"]) == 1
    assert "score" in records_by_label["cpdag"]["metrics"]
    assert "the cycle" in records_by_label["cyclic class"]["reason"]
    assert records_by_label["skeleton"]["metrics"]["precision"] == 1


def test_a_command_gets_files_and_no_shell(records_by_label):
    assert records_by_label["script"]["output"] == "100 ['yes', 'no'] $HOME;1.10\n"
    assert records_by_label["script"]["arcs"] == [["asia", "tub"]]


def test_external_program_must_satisfy_the_knowledge(workspace):
    workspace.write_file(FUNCTIONS_SOURCE, "mine.py")
    config = BASE_CONFIG + "knowledge: {required: [[xray, tub]]}\nalgorithms: "
    valid, invalid = workspace.compute_records(config + "[mine.py:apply_knowledge, mine.py:ignore_knowledge]").values()
    assert valid["arcs"] == [["xray", "tub"]]
    assert "lacks the required arc xray -> tub" in invalid["reason"]
    with pytest.raises(BnslError, match="does not receive the config's 'knowledge'"):
        workspace.compute_records(config + "[mine.py:return_none]")


@pytest.mark.parametrize(
    ("code", "entry", "message"),
    [
        ("def learn(data): pass", "mine.py:lern", "Did you mean 'learn'"),
        ("def learn(data, alpha=1): pass", "{use: mine.py:learn, alfa: 2}", "Did you mean 'alpha'"),
        ("raise RuntimeError('no licence')", "mine.py:learn", "RuntimeError: no licence"),
        ("\nx = 1\ndef learn(:", "mine.py:learn", "SyntaxError"),
    ],
)
def test_invalid_function_is_rejected_before_any_run(workspace, code, entry, message):
    workspace.write_file(code, "mine.py")
    with pytest.raises(BnslError, match=f"line 4.*{message}"):
        workspace.compute_records(f"{BASE_CONFIG}algorithms: [{entry}]")


def test_a_plug_in_is_isolated(workspace, monkeypatch, start_method):
    workspace.write_file("Metadata-Version: 2.1\nName: extra\nVersion: 1.2", "site/extra-1.2.dist-info/METADATA")
    workspace.write_file(
        "[bnsl.algorithms]\nextra = extra_search:run_search", "site/extra-1.2.dist-info/entry_points.txt"
    )
    workspace.write_file(
        """
        import os
        from bnsl_cli.core.algorithm import algorithm
        from bnsl_cli.core.params import Params
        from bnsl_cli.graph.graph import Graph

        class ExtraParams(Params):
            mode: str = "normal"

        @algorithm("extra", ExtraParams)
        def run_search(problem, params, run):
            if params.mode == "crash":
                os.abort()
            while params.mode == "busy":
                pass
            return Graph.from_pairs(problem.data.names, [("asia", "tub")])
        """,
        "site/extra_search.py",
    )
    monkeypatch.syspath_prepend(workspace.directory / "site")
    monkeypatch.setenv("PYTHONPATH", str(workspace.directory / "site"), prepend=os.pathsep)
    config = BASE_CONFIG + "cpu_limit: 0.1\nalgorithms: [{use: extra, mode: [crash, busy, normal]}]"
    crash, busy, normal = workspace.compute_records(config).values()
    assert re.search("crashed|status 3" if IS_WINDOWS else "signal 6", crash["reason"])
    assert "cpu_limit" in busy["reason"]
    assert normal["arcs"] == [["asia", "tub"]]


def test_a_partial_ancestral_graph_keeps_its_arrowheads(workspace, cases_directory):
    workspace.write_file((cases_directory / "causal-learn-pag/f.py").read_text(), "f.py")
    records = workspace.compute_records((cases_directory / "causal-learn-pag/c.yaml").read_text())
    expected = [["either", "xray"], ["lung", "either"], ["tub", "either"]]
    assert [record["arcs"] for record in records.values()] == [expected] * 3


def test_installed_peers_score_higher_than_a_random_graph(workspace):
    text = (get_bundled_directory("configs") / "peers.yaml").read_text()
    text = text.replace("[asia, alarm]", "[asia]").replace("datasets: 10", "datasets: 1")
    records = {run[0]: record for run, record in workspace.compute_records(text).items()}
    random_score = records.pop("random")["metrics"]["score"]
    assert "pgmpy-hc" in records
    for label, record in records.items():
        assert record["metrics"].get("score", random_score) > random_score, (label, record)


def test_a_worker_killed_while_it_starts_a_host_leaves_no_scratch_directory(workspace):
    script = """
        from pathlib import Path
        import psutil
        from bnsl_cli.experiment.external.program import ExternalProgram
        from bnsl_cli.experiment.external.supervisor import HostSupervisor

        ExternalProgram.has_unchanged_files = lambda self: psutil.Process().kill()
        HostSupervisor(ExternalProgram("command", "true", Path.cwd(), ("true",)))
    """
    status, output = workspace.wait_for_exit(
        workspace.start_process(sys.executable, workspace.write_file(script, "worker.py"))
    )
    assert status != 0
    assert output == ""
    workspace.wait_until(lambda: not workspace.list_processes(), timeout_seconds=30)
    assert not list(workspace.scratch_directory.iterdir())
