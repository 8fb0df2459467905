"""Runs the code blocks of the manual, and checks its commands and links.

Each page runs in a directory with a copy of examples/. A block after the words "Save this as `NAME`:" is written to
that file, and the other `sh` and `python` blocks are run in order.
"""

import csv
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import yaml
from typer.main import get_command

import bnsl_cli
from bnsl_cli import learn
from bnsl_cli.cli.app import app, main
from bnsl_cli.registry import BUILT_IN_ALGORITHMS

PROJECT_ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (PROJECT_ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"(?:[Ss]ave\sthis\sas\s`([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)

# A pattern for each command or block that is not run, and why.
SKIP_REASONS = {
    r"\bpip install\b|-m venv\b|\bactivate\b": "It installs packages, or sets up the environment for them.",
    r"^make test\b": "It would run these tests again.",
    r"^bnsl run alarm\b": "It takes minutes. test_inline_commands_exist checks the config.",
    r"^dask |--scheduler ": "It needs a cluster. tests/experiment/test_cluster.py runs one on loopback.",
}
# Commands inside sentences are only checked. `make` would run these tests again, and the benchmarks and the bundled
# experiments take minutes.


def read_page(page):
    return (PROJECT_ROOT / page).read_text("utf-8")


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return CODE_BLOCK_PATTERN.sub("", read_page(page))


def should_run(code):
    return not any(re.search(pattern, code) for pattern in SKIP_REASONS)


def run_command(command):
    """Run the bnsl `command` in this process, assert that it succeeds, and return its output."""
    program, *arguments = shlex.split(command, comments=True)
    assert program == "bnsl", f"Run this, or list it in SKIP_REASONS: {command}"
    output = io.StringIO()
    with (
        patch.object(sys, "argv", [program, *arguments]),
        redirect_stdout(output),
        redirect_stderr(output),
        pytest.raises(SystemExit) as exit_info,
    ):
        main()
    assert exit_info.value.code == 0, f"{command}\n{output.getvalue()}"
    return output.getvalue()


def run_code_blocks(page):
    """Run the code blocks of `page` in the current directory, and return each command's output."""
    outputs = []
    namespace = {"__name__": __name__}
    for file, language, code in CODE_BLOCK_PATTERN.findall(read_page(page)):
        if file:
            Path(file).write_text(code, "utf-8")
        elif language in ("sh", "bat"):
            outputs += [run_command(line) for line in code.splitlines() if line.strip() and should_run(line)]
        elif language == "python":
            compiled = compile(code, page, "exec")
            if should_run(code):
                exec(compiled, namespace)
        elif language == "toml":
            tomllib.loads(code)
        else:
            assert language == "text", f"Nothing tests this block:\n{code}"
    return outputs


def check_analyst_tutorial(directory, outputs):
    assert "glucose -- diabetes" in outputs[0]
    risks = [[float(percentage) for percentage in re.findall(r"yes +([\d.]+)%", output)] for output in outputs]
    assert risks[2][1:] + risks[4] == pytest.approx([10, 21, 12], abs=1.5)
    patients = csv.DictReader((directory / "risks.csv").read_text("utf-8").splitlines())
    assert [float(row["p_yes"]) for row in patients] == pytest.approx([0.66, 0.11], abs=0.03)


def check_effects_page(directory, outputs):
    assert re.search(r"From no to yes: .*", read_page("docs/effects.md"))[0] in outputs[0]


def check_researcher_tutorial(directory, outputs):
    runs = pd.read_csv(directory / "results/study/runs.csv")
    assert list(runs.status) == ["ok"] * 200
    means = runs.groupby("algorithm").skeleton_f1.mean()
    assert means["mine cutoff=0.1"] > means["random"]
    assert any("mine cutoff" in table.read_text("utf-8") for table in (directory / "paper/tables").glob("*.tex"))
    assert len(list((directory / "paper/figures").glob("*.pdf"))) >= 3
    assert "mine.py" in (directory / "paper/methods.tex").read_text("utf-8")
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "report.tex"]
        process = subprocess.run(command, cwd=directory / "paper", capture_output=True, check=False)
        assert process.returncode == 0, process.stdout[-2000:]


def check_time_series_page(directory, outputs):
    assert "price[t-2] -> sales" in outputs[0]
    assert pd.read_csv(directory / "forecast.csv")["date"].tolist()[::6] == ["2024-12-31", "2025-01-06"]


def check_latent_variables_page(directory, outputs):
    arcs = pd.read_csv(directory / "traits/arcs.csv")
    assert len(arcs) == 14
    assert arcs["from"].isin(["age", "latent_1", "latent_2", "latent_3"]).all()
    assert pd.read_csv(directory / "scores.csv").shape == (800, 9)


def check_knowledge_file(directory, outputs):
    assert "\nDisease,Sick," in (directory / "with-rules/arcs.csv").read_text("utf-8")


def check_settings_file(directory, outputs):
    (directory / "data.csv").write_text("\n\nBMI,pain,comment\n17,severe,a\n26,refused,b\n31,none,c\n")
    assert learn(directory / "data.csv", "hc").network.states == (("< 18.5", "25 to < 30", "≥ 30"), ("none", "severe"))


def check_parameter_grid(directory, outputs):
    assert all(label in outputs[2] for label in ("hc", "tabu-5", "tabu-20", "exact", "empty"))


def check_python_api(directory, outputs):
    assert (directory / "asia-network/report.html").exists()


def check_algorithm_list(directory, outputs):
    assert [name for name in BUILT_IN_ALGORITHMS if name not in outputs[0].split()] == []
    assert f"{len(BUILT_IN_ALGORITHMS)} built-in algorithms" in read_page("README.md")


OUTPUT_CHECKS = {
    "docs/tutorial-analyst.md": check_analyst_tutorial,
    "docs/tutorial-researcher.md": check_researcher_tutorial,
    "docs/effects.md": check_effects_page,
    "docs/time-and-groups.md": check_time_series_page,
    "docs/latent-variables.md": check_latent_variables_page,
    "docs/learn.md": check_knowledge_file,
    "docs/tables.md": check_settings_file,
    "docs/experiments.md": check_parameter_grid,
    "docs/api.md": check_python_api,
    "docs/algorithms.md": check_algorithm_list,
}


@pytest.mark.parametrize("page", sorted({*PAGES, *OUTPUT_CHECKS}))
def test_code_blocks_run_and_give_the_documented_output(page, tmp_path, monkeypatch):
    shutil.copytree(PROJECT_ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.jar"))
    monkeypatch.chdir(tmp_path)
    outputs = run_code_blocks(page)
    if page in OUTPUT_CHECKS:
        OUTPUT_CHECKS[page](tmp_path, outputs)


def test_inline_commands_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = get_command(app).commands
    options = {option for command in commands.values() for param in command.params for option in param.opts}
    spans = {span for page in PAGES for span in re.findall(r"`([^`]+)`", read_prose(page))}
    for span in sorted(spans):
        match span.split():
            case ["bnsl", "run", config] if config.islower():
                run_command(f"{span} --dry-run")
            case ["bnsl", command, *_] if not command.startswith("-"):
                assert command in commands, span
            case ["make", target, *_]:
                assert f"\n{target}:" in read_page("Makefile"), span
            case ["python", script, *_] if script.endswith(".py"):
                assert (PROJECT_ROOT / script).exists(), span
            case [option, *_] if re.match(r"--\w", option):
                assert option.partition("=")[0] in {"--help", "--ignore", *options}, span  # --ignore is pytest's


def list_anchors(page):
    """Return the link anchors of the headings in `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{anchor}-{index}" if index else anchor for anchor, count in counts.items() for index in range(count)}


def test_every_link_resolves_and_every_page_is_linked():
    linked_pages = set()
    broken_links = []
    for page in [*PAGES, "networks/thesis/NOTICE.md"]:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', read_prose(page)):
            file, _, anchor = link.partition("#")
            target = (PROJECT_ROOT / page).parent / file if file else PROJECT_ROOT / page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page}: {link}")
            if page == "README.md":
                linked_pages.add(file)
    assert not broken_links, "\n".join(broken_links)
    assert set(PAGES) - linked_pages == {"README.md"}


@pytest.fixture(scope="module")
def api_generator():
    return runpy.run_path(str(PROJECT_ROOT / "docs/generate_api.py"))


def test_api_reference_matches_the_docstrings(api_generator):
    assert read_page("docs/api.md") == api_generator["render_reference"](), "docs/api.md is stale. Run `make docs`."


def test_api_reference_lists_every_exported_name(api_generator):
    entries = {entry for section in api_generator["SECTIONS"].values() for entry in section}
    assert {*bnsl_cli.__all__, "NetworkClassifier"} - entries == {"__version__"}


def test_citation_and_changelog_name_the_package_version():
    assert yaml.safe_load(read_page("CITATION.cff"))["version"] == bnsl_cli.__version__
    assert f"\n## {bnsl_cli.__version__}\n" in read_page("CHANGELOG.md")
