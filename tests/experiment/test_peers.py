"""Peers by name. The tests that run a real library are skipped if it is not installed."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.peers.catalogue import PEERS
from bnsl_cli.experiment.peers.libraries import PeerLibrary

NETWORKS = {
    "categorical": "{use: cancer, rows: 3000}",
    "continuous": "{name: linear, random: {kind: linear, nodes: 4, arcs_per_node: 1, seed: 1}}",
    "mixed": "{name: mixed, use: mixed.csv}",
    "dynamic": "{name: dynamic, random: {kind: dynamic, nodes: 3, lags: 1, seed: 1}}",
}
MODULES_BY_PACKAGE = {"causal-learn": "causallearn"}


def make_config(algorithms, kinds=("categorical",), extra=""):
    networks = ", ".join(NETWORKS[kind] for kind in kinds)
    return f"networks: [{networks}]\nrows: [300]\ndatasets: 1\nalgorithms: [{algorithms}]\n{extra}"


def list_labels(plan):
    return [[cell.label for cell in case.cells] for case in plan.manifest.cases]


@pytest.fixture
def mixed_table(workspace):
    """A chain of three variables. The first has a name that JSON escapes."""
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=400)
    dose = 2 * group + rng.normal(size=400)
    frame = pd.DataFrame({"größe": np.array(["a:", "b"])[group], "dose": dose, "y": dose + rng.normal(size=400)})
    frame.to_csv(workspace.directory / "mixed.csv", index=False)


@pytest.fixture
def fake_libraries(workspace, monkeypatch):
    """Fake distributions of FLOP, pyAgrum and tigramite at version 9.9. The fake FLOP returns `restarts` arcs."""
    for package in ("flopsearch", "pyagrum", "tigramite"):
        workspace.write_file(f"Name: {package}\nVersion: 9.9\n", f"site/{package}-9.9.dist-info/METADATA")
        workspace.write_file("", f"site/{package}/__init__.py")
    source = """
        import numpy as np
        def flop(data, penalty, restarts):
            return np.diag(np.arange(data.shape[1] - 1) < restarts, 1)
    """
    workspace.write_file(source, "site/flopsearch/__init__.py")
    monkeypatch.syspath_prepend(workspace.directory / "site")
    monkeypatch.setenv("PYTHONPATH", str(workspace.directory / "site"), prepend=os.pathsep)


@pytest.mark.parametrize("name", PEERS)
def test_a_missing_peer_is_skipped_with_its_install_command(workspace, monkeypatch, name):
    monkeypatch.setattr(PeerLibrary, "find_version", lambda library: None)
    plan = workspace.make_plan(make_config(f"hc, {name}"))
    assert list_labels(plan) == [["hc"]]
    [note] = plan.notes
    assert note.startswith(f"{name} is left out") and note.endswith(PEERS[name].library.install_command)


def test_an_absent_distribution_has_no_version():
    assert PeerLibrary("bnsl-absent-package", "").find_version() is None


@pytest.mark.skipif(sys.platform == "win32", reason="the fake Rscript is a shell script")
@pytest.mark.parametrize(("script", "expected_version"), [("exit 1", None), ("echo banner; printf ' 5.1'", "5.1")])
def test_rscript_reports_whether_bnlearn_is_installed(workspace, monkeypatch, script, expected_version):
    workspace.write_file(f"#!/bin/sh\n{script}\n", "bin/Rscript").chmod(0o700)
    monkeypatch.setenv("PATH", str(workspace.directory / "bin"))
    plan = workspace.make_plan(make_config("hc, BNLearn"))
    assert plan.manifest.versions.get("bnlearn") == expected_version
    assert list_labels(plan) == [["hc", "bnlearn-hc"] if expected_version else ["hc"]]


def test_a_grid_reaches_the_library_and_its_version_reaches_the_report(workspace, fake_libraries):
    workspace.write_file(make_config("{use: FLOP, restarts: [1, 3]}", ["continuous"]))
    status, output = workspace.wait_for_exit(workspace.start_bnsl("run", "config.yaml", "--out", "out", "--jobs", "1"))
    assert status == 0, output
    assert "flopsearch 9.9" in (workspace.output_directory / "report.md").read_text("utf-8")
    records = workspace.compute_records(make_config("{use: flop, restarts: [1, 3]}", ["continuous"]))
    assert [len(record["arcs"]) for record in records.values()] == [1, 3]


def test_peers_are_skipped_on_unsupported_networks(workspace, fake_libraries, mixed_table):
    plan = workspace.make_plan(make_config("flop, tigramite", NETWORKS))
    assert list(plan.manifest.networks) == ["linear", "dynamic"]
    assert list_labels(plan) == [["flop"], ["tigramite-pcmci"]]
    assert {
        "flop is left out on cancer: it needs continuous data, not categorical data.",
        "flop is left out on dynamic: it needs a static network.",
        "tigramite-pcmci is left out on cancer, linear, mixed: it needs a dynamic network.",
    } <= set(plan.notes)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("knowledge: {max_parents: 2}", "does not accept 'knowledge'"),
        ("interventions: 0.5", "does not accept interventions"),
        ("noise: [{missing: 0.1}]", "needs complete data"),
    ],
)
def test_a_config_in_which_no_peer_can_run_is_rejected(workspace, fake_libraries, setting, reason):
    with pytest.raises(BnslError, match=f"No algorithm.*{reason}"):
        workspace.make_plan(make_config("flop", ["continuous"], setting))


def test_a_categorical_peer_gets_bins_unless_raw_values_are_requested(workspace, fake_libraries):
    plan = workspace.make_plan(make_config("pyAgrum, {use: pyagrum-hc, measurements: raw}", ["continuous"]))
    assert [(cell.label, cell.binning) for cell in plan.manifest.cases[0].cells] == [("pyagrum-miic", "all")]


def test_an_unknown_parameter_is_rejected(workspace):
    with pytest.raises(BnslError, match=r"'restart' is not a parameter of flop.*restarts"):
        workspace.make_plan(make_config("hc, {use: flop, restart: 5}"))


@pytest.mark.parametrize("name", PEERS)
def test_an_installed_peer_finds_arcs_in_each_kind_of_data(workspace, mixed_table, name):
    peer = PEERS[name]
    if not peer.library.is_r_package:
        pytest.importorskip(MODULES_BY_PACKAGE.get(peer.library.package, peer.library.package))
    elif not peer.library.find_version():
        pytest.skip(peer.library.describe_absence())
    records = workspace.compute_records(make_config(name, NETWORKS))
    assert len(records) == (3 if "categorical" in peer.defaults_by_kind else 1)
    for (_, network, *_), record in records.items():
        assert record["status"] == "ok", (network, record["reason"], record["output"])
        if network == "mixed":
            assert {frozenset(arc) for arc in record["arcs"]} >= {
                frozenset(("größe", "dose")),
                frozenset(("dose", "y")),
            }
        else:
            assert record["metrics"]["skeleton_f1"] >= 0.4, network
