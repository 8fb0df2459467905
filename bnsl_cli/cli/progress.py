"""Progress bars for the steps that the library reports. They appear only in a terminal, and only for a slow step."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from bnsl_cli.cli.plain_text import error_console, print_stderr
from bnsl_cli.notices import report_step, step_listeners

DELAY_SECONDS = 0.7


class _StepDisplay:
    """A bar for each current step. A step that reports no fraction has a moving bar."""

    def __init__(self) -> None:
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._bars = Progress(*columns, console=error_console, transient=True, redirect_stdout=False)
        self._lock = threading.Lock()

    @contextmanager
    def show_step(self, description: str) -> Iterator[Callable[[float], None]]:
        if threading.current_thread() is not threading.main_thread():  # a branch of a step that has its own bar
            yield lambda fraction: None
            return
        task = self._bars.add_task(description, total=None, visible=False)

        def reveal_bar() -> None:
            with self._lock:
                if task in self._bars.task_ids:
                    self._bars.update(task, visible=True)
                    self._bars.start()

        timer = threading.Timer(DELAY_SECONDS, reveal_bar)
        timer.daemon = True
        timer.start()
        try:
            yield lambda fraction: self._bars.update(task, total=1, completed=min(fraction, 0.999))
        finally:
            timer.cancel()
            self.remove_bars([task])

    def remove_bars(self, tasks: list[Any] | None = None) -> None:
        """Remove the bars of `tasks`, or else all. Stop the display if none remains."""
        with self._lock:
            for task in self._bars.task_ids:
                if tasks is None or task in tasks:
                    self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.live.stop()


@contextmanager
def show_steps() -> Iterator[None]:
    """Show the slow steps within the block, if standard error is a terminal."""
    if not error_console.is_terminal:
        yield
        return
    display = _StepDisplay()
    step_listeners.append(display.show_step)
    try:
        yield
    finally:
        step_listeners.remove(display.show_step)
        display.remove_bars()  # an exception leaves those of `track_items`


@contextmanager
def show_search(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a progress callback for a search. Outside a terminal, its first call prints `description`."""
    if not error_console.is_terminal:
        print_once = cache(lambda: print_stderr(f"{description}..."))
        yield lambda fraction: print_once()
        return
    with report_step(description) as report_fraction:
        yield report_fraction
