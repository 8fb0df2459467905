import re
import shutil
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from bnsl_cli.report.file_names import FileNameAllocator

F1_SCORES = np.linspace(0.3, 0.6, 8)
MARKUP_LABELS = [
    "<script>alert(1)</script>",
    "=1+1",
    r"_a_ *b* |c| `d` [e](f) ~~g~~ &amp; \input{x}",
    "[bold]$\\frac$ 5% #1 ^--",
    '*χ² é ą 图 "q"',
]
PARENT_LIMIT_DETAILS = {"cap_curves": {"max": [4, 3], "rms": [2, 1], "below": [0, 1]}}


@pytest.fixture
def markup_results(make_results):
    """Return a results directory with markup characters in every name, and data for every kind of figure."""
    run = {"arcs": [("<i>", "C"), ("B", "<i>")], "trace": [(0.001, -13000)], "details": PARENT_LIMIT_DETAILS}
    runs = {label: [run | {"f1": f1 - index / 20} for f1 in F1_SCORES] for index, label in enumerate(MARKUP_LABELS)}
    runs[MARKUP_LABELS[0]][0] = {"status": "failed", "reason": "\x1b[2J<b>\\oops\n$", "metrics": {}}
    cells = {label: {"family": "_f", "varied": {"a_b": label}} for label in MARKUP_LABELS[:2]}
    variables = ("<i>", "B", "C")
    truth = (("<i>", "B"), ("B", "C"))
    return make_results(runs, "n_1 & </title>", (50, 100), cells, variables, truth, metrics=["f1"], correction="none")


def test_user_text_is_escaped_in_every_format(markup_results, run_bnsl, read_csv):
    status, output = run_bnsl("report", markup_results)
    assert status == 0 and "\x1b" not in output
    page = (markup_results / "report.html").read_text("utf-8")
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render((markup_results / "report.md").read_text("utf-8"))
    figure = "".join("".join(ElementTree.parse(markup_results / "figures/f1.svg").getroot().itertext()).split())
    for label in MARKUP_LABELS:
        assert label in output and label.replace(" ", "") in figure
        for markup in (page, rendered):
            assert label in map(unescape, re.findall("<td[^>]*>([^<]*)</td>", markup))
    assert page.count("<script") == 3 and "<i>" not in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    assert read_csv(markup_results / "summary.csv", algorithm="'=1+1")
    names = [
        "accuracy-against-time",
        "against-a-b",
        "against-rows",
        "caps-2",
        "caps",
        "critical-difference",
        "f1",
        "roc",
        "score-against-time",
    ]
    assert sorted(path.name for path in markup_results.glob("figures/*")) == [
        f"{name}.{suffix}" for name in names for suffix in ("png", "svg")
    ]


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="needs pdflatex and pdftotext"
)
def test_latex_compiles_and_prints_the_labels(markup_results, run_bnsl, tmp_path):
    output_directory = tmp_path / "paper"
    assert run_bnsl("report", markup_results, "--format", "latex", "--out", output_directory)[0] == 0
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "report.tex"], cwd=output_directory, check=True
    )
    text = subprocess.check_output(["pdftotext", "-layout", output_directory / "report.pdf", "-"], text=True)
    for part in ("<script>alert(1)</script> 0.471 (0.093)", r"\input{x}", "5% #1", "(U+56FE)", "Figure 6"):
        assert part in " ".join(text.split())
    assert r"\textbf{0.471 (0.093)}" in (output_directory / "tables/n-1-title-50.tex").read_text()


@pytest.mark.parametrize(
    "runs", [{"a": [None], "b": [None]}, {"a": ["failed"] * 2, "b": ["failed", None]}, {"a": [0.0]}]
)
def test_results_with_no_or_one_successful_run_are_reported(make_results, run_bnsl, runs):
    directory = make_results(runs, rows=(10, 20), metrics=["f1", "sid", "cpu_seconds"])
    status, output = run_bnsl("report", directory, "--format", "html", "--format", "markdown")
    assert status == 0 and "net, 20 rows" in output
    assert not re.search(r"\bnan\b", output + (directory / "report.md").read_text("utf-8"))


def test_the_best_mean_has_its_own_mark_in_every_format(make_results, run_bnsl, read_csv):
    runs = {"near": F1_SCORES + [0.01, -0.02] * 4, "top": F1_SCORES, "far": F1_SCORES - 0.1, "truth": [1.0] * 8}
    directory = make_results(runs, cells={"truth": {"kind": "control"}}, metrics=["f1"])
    output = run_bnsl("report", directory, *(f"--format={name}" for name in ("markdown", "csv", "html", "latex")))[1]
    markdown, page, latex = (
        (directory / name).read_text("utf-8") for name in ("report.md", "report.html", "tables/net-100.tex")
    )
    for text, best_pattern, bold_pattern, legend in (
        (output, r"(\d\S*) \S+†", r"(\d\S*) \S+\*", "† marks the best mean"),
        (markdown, r"\*\*(\S+) \S+\*\*†", r"\*\*(\S+) \S+\*\* \|", "† marks the best mean"),
        (page, r"<u><b>(\S+)", r'"><b>(\S+) \(', "An underline marks the best mean"),
        (latex, r"underline\{\\textbf\{(\S+)", r"& \\textbf\{(\S+)", "An underline marks the best mean"),
    ):
        assert (re.findall(best_pattern, text), re.findall(bold_pattern, text)) == (["0.450"], ["0.445"])
        assert legend in text
    rows = read_csv(directory / "summary.csv", metric="f1")
    assert [row["algorithm"] for row in rows if row["best"].lower() == "true"] == ["top"]


def test_equal_best_means_are_all_marked_even_without_a_test(make_results, run_bnsl):
    directory = make_results({"a": [0.5], "b": [0.5], "c": [0.25]}, metrics=["f1"])
    assert re.findall(r"(\w) +\S+†", run_bnsl("report", directory, "--format", "csv")[1]) == ["a", "b"]


def test_file_names_are_safe_and_distinct():
    allocator = FileNameAllocator()
    assert [allocator.allocate_name(*parts) for parts in (["../A b", 5], ["a_b", 5], ["图"])] == [
        "a-b-5",
        "a-b-5-2",
        "unnamed",
    ]
