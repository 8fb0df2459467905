"""Digests that determine whether a stored run is still valid, and seeds derived from a run's identity."""

import hashlib
import json
import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from bnsl_cli.files.bundled import PACKAGE_DIRECTORY
from bnsl_cli.version import __version__

# Path prefixes in the package. An edit to any other code invalidates every stored run, and a test checks that no
# other code imports these.
PRESENTATION_CODE_PREFIXES = (
    "cli/",
    "report/",
    "experiment/combining.py",
    "experiment/sampling.py",
    "experiment/selection.py",
)
"""Code that only displays or exports an experiment, so an edit invalidates no run."""
LIBRARY_CODE_PREFIXES = ("api/", "causal/", "export/", "inference/", "model/", "pipeline/")
"""Code that only external programs call during a run, so an edit invalidates the runs of those that import bnsl."""
RUN_CODE_PATHS_IN_LIBRARY = ("export/dataset_csv.py",)
"""The exceptions to LIBRARY_CODE_PREFIXES. This module writes the data that a command reads."""
RESULT_DEPENDENCIES = ("numpy", "numba", "scipy", "gadjid")


def compute_digest(*parts: Any) -> str:
    """Return a machine-independent digest, of 24 hexadecimal digits, of `parts`: JSON values and bytes."""
    text = json.dumps(parts, sort_keys=True, default=lambda content: hashlib.sha256(content).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def derive_seed(*parts: Any) -> int:
    """Return a seed that depends only on `parts`. It has 96 bits, so that the seeds of a study do not collide."""
    return int(compute_digest(*parts), 16)


def is_run_code(path: str) -> bool:
    """Return whether every run depends on the source file `path`, which is relative to the package."""
    return path in RUN_CODE_PATHS_IN_LIBRARY or not path.startswith(PRESENTATION_CODE_PREFIXES + LIBRARY_CODE_PREFIXES)


@cache
def digest_library_code() -> str:
    """Return a digest of the code that a user's function, command or plug-in can call besides the run code."""
    return _digest_sources(lambda path: path.startswith(LIBRARY_CODE_PREFIXES))


def _digest_sources(is_included: Callable[[str], bool]) -> str:
    """Return a digest of the package's source files whose relative paths satisfy `is_included`."""
    paths = (path.relative_to(PACKAGE_DIRECTORY).as_posix() for path in PACKAGE_DIRECTORY.rglob("*.py"))
    sources = {
        path: (PACKAGE_DIRECTORY / path).read_bytes().replace(b"\r\n", b"\n") for path in filter(is_included, paths)
    }
    return compute_digest(sources)


@cache
def get_result_versions() -> dict[str, str]:
    """Return the versions that results depend on. 'bnsl code' is a source digest, which changes within a version."""
    libraries = {name: version(name) for name in RESULT_DEPENDENCIES}
    return {"bnsl": __version__, "bnsl code": _digest_sources(is_run_code)[:12], **libraries}


def get_environment_versions() -> dict[str, str]:
    """Return the versions that are stored with the results but do not invalidate them."""
    return {"python": platform.python_version(), **{name: version(name) for name in ("pandas", "joblib")}}
