import io
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from rich.console import Console

from bnsl_cli import learn
from bnsl_cli.cli import progress
from bnsl_cli.notices import report_step, step_listeners, track_items


@pytest.fixture
def terminal(monkeypatch):
    """Return the stream of a terminal that stands for standard error."""
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=80)
    monkeypatch.setattr(progress, "error_console", console)
    return console.file


def wait_until_shown(text, terminal):
    deadline = time.monotonic() + 10
    while text not in terminal.getvalue() and time.monotonic() < deadline:
        time.sleep(0.02)


def test_only_a_slow_step_is_shown(terminal, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 60)
    with progress.show_steps():
        assert list(track_items("Quick", [1, 2])) == [1, 2]
        assert not terminal.getvalue()
        monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
        with report_step("Slow [bold]"):
            wait_until_shown("Slow", terminal)
    assert "Slow [bold]" in terminal.getvalue()


def test_the_cursor_is_restored_after_an_error(terminal, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    items = track_items("Slow", [1, 2])
    with pytest.raises(KeyError), progress.show_steps():
        next(items)
        wait_until_shown("Slow", terminal)
        raise KeyError
    assert terminal.getvalue().rfind("\x1b[?25h") > terminal.getvalue().rfind("\x1b[?25l") >= 0
    assert not step_listeners


def test_the_slow_steps_of_learning_are_reported(monkeypatch, tmp_path):
    descriptions = set()

    def record_step(description):
        descriptions.add(description)
        return nullcontext(lambda fraction: None)

    monkeypatch.setattr("bnsl_cli.notices.step_listeners", [record_step])
    learn(Path(__file__).parents[2] / "examples/clinic.csv", sweeps=50).save(tmp_path)
    expected = {"Reading the table", "Imputing the missing values", "Fitting the networks", "Writing the files"}
    assert descriptions >= expected
