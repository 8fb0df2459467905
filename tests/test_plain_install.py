"""An installation without extras: which modules need one, and the errors that they raise."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest

import bnsl_cli
from bnsl_cli.networks.formats.to_pgmpy import convert_to_pgmpy
from bnsl_cli.pipeline.cross_validation import _compute_auc

PROJECT_ROOT = Path(__file__).parents[1]
OPTIONAL_IMPORTS_BY_MODULE = {
    "api/estimator.py": {"scikit-learn"},
    "experiment/config/chambers.py": {"causalchamber"},
    "experiment/peers/wrappers/with_causal_learn.py": {"causal-learn"},
    "experiment/peers/wrappers/with_dagma.py": {"dagma"},
    "experiment/peers/wrappers/with_flop.py": {"flopsearch"},
    "experiment/peers/wrappers/with_pgmpy.py": {"pgmpy"},
    "experiment/peers/wrappers/with_pyagrum.py": {"pyagrum"},
    "experiment/peers/wrappers/with_tigramite.py": {"tigramite"},
    "experiment/running/cluster.py": {"distributed"},
    "networks/formats/to_pgmpy.py": {"pgmpy"},
    "reading/formats/arrow.py": {"pyarrow"},
}


def iterate_imported_packages(path):
    """Yield the top-level package of each import in the module at `path`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name.partition(".")[0] for name in names)


def test_only_optional_features_import_optional_dependencies():
    declared = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    required = {re.match(r"[\w-]+", line)[0] for line in declared} | {"llvmlite"}  # which is part of numba
    distributions = packages_distributions() | {"causallearn": ["causal-learn"]}
    optional_imports = {}
    for path in (PROJECT_ROOT / "bnsl_cli").rglob("*.py"):
        for name in set(iterate_imported_packages(path)) - sys.stdlib_module_names - {"bnsl_cli"}:
            # A package that is not installed is listed under its import name.
            distribution = distributions.get(name, [name])[0].lower().replace("_", "-")
            if name.startswith("win32"):
                distribution = "pywin32"
            if distribution not in required:
                optional_imports.setdefault(path.relative_to(PROJECT_ROOT / "bnsl_cli").as_posix(), set()).add(
                    distribution
                )
    assert optional_imports == OPTIONAL_IMPORTS_BY_MODULE


def test_error_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy", None)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(bnsl_cli.BnslError, match=r'pip install "\.\[pgmpy\]"'):
        convert_to_pgmpy(bnsl_cli.load_network("asia"))
    with pytest.raises(ImportError, match=r'pip install "\.\[scikit-learn\]"'):
        from bnsl_cli import NetworkClassifier  # noqa: F401
    exec("from bnsl_cli import *", {})


def test_auc_matches_scikit_learn():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    probabilities = rng.integers(0, 6, 200) / 5
    is_positive = rng.random(200) < probabilities
    assert _compute_auc(is_positive, probabilities) == pytest.approx(roc_auc_score(is_positive, probabilities))


@pytest.mark.skipif(not os.environ.get("BNSL_FULL_TESTS"), reason="builds a wheel; set BNSL_FULL_TESTS=1")
def test_wheel_learns_and_benchmarks_outside_the_checkout(tmp_path):
    def run_process(*command, **options):
        process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", **options)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    site = tmp_path / "site"
    working_directory = tmp_path / "work"
    run_process(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, PROJECT_ROOT)
    run_process(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    bundled = site / "bnsl_cli" / "_bundled"
    for name in run_process(
        "git", "ls-files", "bnsl_cli", "networks", "configs", "examples", cwd=PROJECT_ROOT
    ).splitlines():
        assert (site / name).is_file() or (bundled / name).is_file(), name

    working_directory.mkdir()
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "NUMBA_BOUNDSCHECK": "0",
        "BNSL_START_METHOD": "spawn",
    }
    process_options = {"cwd": working_directory, "env": environment}
    assert (
        Path(
            run_process(sys.executable, "-c", "import bnsl_cli; print(*bnsl_cli.__path__)", **process_options).strip()
        ).parent
        == site
    )
    (working_directory / "plugin.py").write_text("def learn(data): return []")
    (working_directory / "tiny.yaml").write_text(
        "networks: [asia]\nrows: [100]\ndatasets: 1\nalgorithms: ['plugin.py:learn']"
    )
    for command in (
        "sample asia --rows 200 --out asia.csv",
        "learn asia.csv -a hc --out learned",
        "query learned lung --given smoke=yes",
        "init",
        "run tiny.yaml --jobs 1",
        "report results/tiny",
    ):
        run_process(shutil.which("bnsl", path=site / "bin"), *command.split(), **process_options)
    assert (working_directory / "learned" / "report.html").is_file()
    assert (working_directory / "results" / "tiny" / "report.html").is_file()
