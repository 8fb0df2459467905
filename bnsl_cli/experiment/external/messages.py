"""The messages and files through which a worker communicates with the host process of an external program."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from bnsl_cli.data.dataset import Dataset

# Files in the scratch directory. They remain readable after a run is killed.
OUTPUT_FILE_NAME = "output.txt"
RESULT_FILE_NAME = "result.json"
PROGRAM_FILE_NAME = "program.pickle"
REQUEST_FILE_NAME = "request.pickle"
OVERHEAD_FILE_NAME = "overhead.txt"
"""The file with the CPU seconds that the run has spent on startup and compilation, or 'inf' during either."""
MAX_OUTPUT_TAIL_BYTES = 4_000


class FunctionSignature(NamedTuple):
    """The keyword parameters that a user function takes after its data."""

    parameter_names: list[str]
    required_names: list[str]
    accepts_any_keyword: bool


class CallRequest(NamedTuple):
    """A request to call a function or a plug-in on one dataset."""

    data: "Dataset"
    seed: int
    arguments: dict[str, Any]
    function_name: str = ""
    returns: str = "dag"
    """The entry's `returns`. It is part of the request because the entries of one module share a host."""
    mark_coding: str | None = None
    """The entry's `marks`, for a PAG that is returned as a matrix."""


class HostReady(NamedTuple):
    """The host's first message, which it sends after loading the program."""

    pid: int


class ProcessExit(NamedTuple):
    """The host's reply to a run: the exit code and resource usage of the run's process."""

    exit_code: int
    """The negated signal number if a signal terminated the process."""
    cpu_seconds: float
    """The CPU time of the process and of the children that it waited for."""
    orphan_cpu_seconds: float
    """The CPU time of the children that it did not wait for."""
    peak_memory_bytes: int
    wall_seconds: float


def build_module_command(module_name: str, *arguments: Path) -> list[str]:
    """Return the command that runs `module_name`, a module of this package, with `python -m`."""
    # -P prevents a user's random.py in the working directory from shadowing the standard module at startup.
    return [sys.executable, "-P", "-m", f"{__package__}.{module_name}", *map(str, arguments)]


def send_message(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def read_pickle(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def read_output_tail(scratch_directory: Path) -> str:
    """Return the last MAX_OUTPUT_TAIL_BYTES of the program's output, or '' if there is no output file."""
    with suppress(FileNotFoundError), (scratch_directory / OUTPUT_FILE_NAME).open("rb") as file:
        file_size = file.seek(0, os.SEEK_END)
        file.seek(max(0, file_size - MAX_OUTPUT_TAIL_BYTES))
        return file.read().decode(errors="replace").replace("\r\n", "\n")
    return ""
