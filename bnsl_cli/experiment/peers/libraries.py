"""The libraries that provide peers, and detection of their installed versions."""

import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib import metadata

R_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class PeerLibrary:
    """A Python distribution or an R package."""

    package: str
    install_command: str
    is_r_package: bool = False

    def find_version(self) -> str | None:
        """Return the installed version, or None if the library is not installed. The library is not loaded."""
        if self.is_r_package:
            executable = shutil.which("Rscript")
            return _find_r_package_version(executable, self.package) if executable else None
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None

    def describe_absence(self) -> str:
        """Return the reason why `find_version` returns None."""
        if self.is_r_package and not shutil.which("Rscript"):
            return "the program 'Rscript' was not found"
        return f"the {'R' if self.is_r_package else 'Python'} package '{self.package}' is not installed"


@cache
def _find_r_package_version(executable: str, package: str) -> str | None:
    """Return the version of `package` that the Rscript at `executable` reports, or None if that fails."""
    command = [executable, "-e", f"cat('', format(packageVersion('{package}')))"]
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=R_TIMEOUT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    # An .Rprofile may print before the version.
    return process.stdout.decode(errors="replace").rpartition(" ")[2].strip() or None
