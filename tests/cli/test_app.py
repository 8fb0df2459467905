import ctypes
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from bnsl_cli.cli.app import app
from bnsl_cli.cli.errors import exit_on_error
from bnsl_cli.registry import BUILT_IN_ALGORITHMS


def test_help_imports_no_heavy_library():
    script = "from bnsl_cli.cli.app import main; main()"
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script, "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "numba", "pandas", "pgmpy", "scipy", "matplotlib"}
    assert "learn" in process.stdout


@pytest.mark.parametrize("command", ["", *(command.callback.__name__ for command in app.registered_commands)])
def test_help_shows_no_python_types(command):
    help_text = CliRunner().invoke(app, [*command.split(), "--help"]).output
    assert "--help" in help_text
    assert not re.findall(r"<[a-z]\S*", help_text)


def test_algorithms_are_listed_with_their_parameters(run_bnsl):
    words = run_bnsl("algorithms").split()
    assert set(BUILT_IN_ALGORITHMS) <= set(words)
    assert words.index("Trees") < words.index("mwst") < words.index("Super-structures")
    assert ["tenure", "10"] in [line.split()[:2] for line in run_bnsl("algorithms tabu").splitlines()]
    assert "Did you mean 'tabu'" in run_bnsl("algorithms taboo", expected_status=2)


def test_networks_are_listed_with_their_sizes(run_bnsl):
    assert ["alarm", "37", "46", "4", "4", "509"] in [line.split() for line in run_bnsl("networks").splitlines()]


def test_keyboard_interrupt_in_a_c_callback_exits_with_status_130(capsys):
    def raise_interrupt():
        raise KeyboardInterrupt

    with pytest.raises(SystemExit) as raised, exit_on_error():
        ctypes.CFUNCTYPE(None)(raise_interrupt)()
        raise RuntimeError("compilation failed")
    assert (raised.value.code, capsys.readouterr().err) == (130, "Error: Interrupted.\n")


def test_peers_are_listed_with_their_version_or_install_command(run_bnsl, monkeypatch):
    monkeypatch.setattr(
        "bnsl_cli.experiment.peers.libraries.PeerLibrary.find_version",
        lambda library: "9.9" if library.package == "pgmpy" else None,
    )
    text = " ".join(run_bnsl("algorithms").split())
    assert "Installed: pgmpy 9.9." in text
    assert "Not installed: pip install flopsearch" in text
    assert "score bic bic-g bic-cg" in " ".join(run_bnsl("algorithms BNLearn").split())
