"""Callbacks that notify the command line of compilation and of slow steps. This module does not import numba."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

compile_callbacks: list[Callable[[], None]] = []
"""Functions that are called once, on the first miss in the kernel cache."""

StepListener = Callable[[str], AbstractContextManager[Callable[[float], None]]]
step_listeners: list[StepListener] = []
"""Each is entered with the description of a step that may be slow, and receives its completed fraction."""
Item = TypeVar("Item")


@contextmanager
def report_step(description: str) -> Iterator[Callable[[float], None]]:
    """Announce a step to `step_listeners`, and yield a function that reports its completed fraction."""
    with ExitStack() as stack:
        callbacks = [stack.enter_context(listener(description)) for listener in step_listeners]

        def report_fraction(fraction: float) -> None:
            for callback in callbacks:
                callback(fraction)

        yield report_fraction


def track_items(description: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield `items` as one step."""
    with report_step(description) as report_fraction:
        for index, item in enumerate(items):
            report_fraction(index / len(items))
            yield item
