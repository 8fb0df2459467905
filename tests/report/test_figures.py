"""Tests of properties that every kind of figure must have, on experiments with long names and many cases."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.colors import to_hex

from bnsl_cli.experiment.results import load_results
from bnsl_cli.report.figures.catalogue import draw_figures
from bnsl_cli.report.figures.text import measure_text_width, wrap_text
from bnsl_cli.report.html import render_html
from bnsl_cli.report.latex import render_latex_files
from bnsl_cli.report.report import Report
from tests.report.conftest import write_results

A4_PRINTABLE_HEIGHT = 1031
NETWORK_NAME = "a-random-scale-free-network-with-a-long-name"
LONG_LABEL = "hill_climbing_WITH_a_very_long_descriptive_name_that_needs_several_lines"
ALPHAS = (0.05, 0.001, 0.2, 0.01)
PARENT_LIMIT_DETAILS = {"cap_curves": {"max": [4, 3], "rms": [2, 1], "below": [0, 1]}}
LIST_TEXT_FAULTS_SCRIPT = """(svgs) => svgs.flatMap((svg) => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    // A text's box includes about 2 px of leading, and Firefox adds a margin to it.
    const overlaps = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const isClipped = (box) => Math.max(
        frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom) > 2;
    return texts.flatMap(([text, box], index) => [
        ...(isClipped(box) ? ["the border"] : []),
        ...texts.slice(0, index).filter(([, other]) => overlaps(box, other)).map(([other]) => other),
    ].map((obstacle) => `${svg.closest("figure").id}: ${text} overlaps ${obstacle}`));
})"""


def make_runs(f1, specificity=0.99, **fields):
    """Return three runs around `f1`, with scores whose tick labels are long."""
    metrics = {"specificity": specificity, "precision": 1 - f1, "cpu_seconds": f1 / 100}
    return [
        {"metrics": metrics | {"f1": value, "sensitivity": value, "score": -12_345_678 + 1000 * value}} | fields
        for value in f1 + np.array([-0.02, 0, 0.02])
    ]


def build_figures(directory):
    results = load_results(directory)
    report = Report(results, results.manifest.report)
    return report, draw_figures(report)


def write_many_cases(directory):
    """Write 18 cases with long names, a grid that is not in order, and data for every kind of figure."""
    runs = {LONG_LABEL: make_runs(0.5, details=PARENT_LIMIT_DETAILS, trace=[(0.001, -12_346_000)])}
    runs |= {f"pc alpha={alpha}": make_runs(0.3 + alpha, 1 - alpha / 10) for alpha in ALPHAS}
    cells = {f"pc alpha={alpha}": {"family": "pc", "varied": {"alpha": alpha}} for alpha in ALPHAS}
    rows = (100, 110, 120, 1000, 10_000, 100_000, 900_000, 1_000_000, 1_100_000)
    noises = ("none", "wrong=0.05 missing=0.1 hidden=0.1 merged=0.2")
    return write_results(directory, runs, NETWORK_NAME, rows, cells, noises=noises, metrics=["f1", "score"])


def write_many_algorithms(directory):
    """Write two cases with 26 algorithms that have long names, and a grid of long settings."""
    runs = {f"{LONG_LABEL} {index}": make_runs(0.3 + index / 100) for index in range(26)}
    runs[f"{LONG_LABEL} 0"][0] = "failed"
    cells = {
        label: {"family": "grid", "varied": {"start": f"a-long-setting-{index}"}}
        for index, label in enumerate(list(runs)[:12])
    }
    return write_results(directory, runs, rows=(100, 1000), cells=cells, metrics=["f1", "score"])


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    """Return the report, the figures and the path of report.html for each of two experiments, by name."""
    studies = {}
    for name, write_directory in (("cases", write_many_cases), ("algorithms", write_many_algorithms)):
        directory = write_directory(tmp_path_factory.mktemp(name))
        report, figures = build_figures(directory)
        (directory / "report.html").write_text(render_html(report, figures), "utf-8")
        studies[name] = report, figures, directory / "report.html"
    return studies


def list_panel_titles(figure):
    """Return the title of each panel of `figure` without whitespace, by joining the bold lines just above it."""
    plot = figure.plot
    lines = [(*text.get_position(), text.get_text()) for text in plot.texts if text.get_fontweight() == "bold"]
    boxes = [axes.bbox.transformed(plot.dpi_scale_trans.inverted()) for axes in plot.axes]
    titles = ["".join(text for x, y, text in lines if box.containsx(x) and 0 < y - box.y1 < 1.5) for box in boxes]
    return [title.replace(" ", "") for title in titles]


def test_every_case_has_a_panel_with_its_whole_title_and_all_titles_of_a_figure_differ(studies):
    report, figures, _ = studies["cases"]
    expected_titles = [condition.title.replace(" ", "") for condition in report.study.conditions]
    assert len(expected_titles) == 18
    for name in ("f1", "score", "roc", "precision-recall", "accuracy-against-time", "score-against-time"):
        parts = [figure for figure in figures if re.fullmatch(rf"{name}(-\d+)?", figure.name)]
        assert [title for figure in parts for title in list_panel_titles(figure)] == expected_titles
    for figure in figures:
        titles = list_panel_titles(figure)
        assert len(set(titles)) == len(titles) and "…" not in "".join(titles), figure.name


@pytest.mark.parametrize("name", ["cases", "algorithms"])
def test_no_text_overlaps_and_every_figure_fits_a_page_with_its_caption(studies, open_page, name):
    page = open_page(studies[name][2])
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("figure:visible").count() == len(studies[name][1])
    assert page.locator("figure svg").evaluate_all(LIST_TEXT_FAULTS_SCRIPT) == []
    heights = page.locator("figure").evaluate_all("(figures) => figures.map((figure) => figure.offsetHeight)")
    assert max(heights) <= A4_PRINTABLE_HEIGHT


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_each_printed_figure_is_on_one_page_with_its_heading_and_caption(studies, open_page, tmp_path):
    _, figures, path = studies["cases"]
    page = open_page(path)
    page.emulate_media(media="print")
    page.locator("section").evaluate_all("(sections) => sections.forEach((section) => section.remove())")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True)
    sheets = ["".join(sheet.split()) for sheet in text.split("\f")]
    for figure in figures:
        pattern = ".*".join(re.escape("".join(part.split())) for part in (figure.title, figure.caption[-25:]))
        assert any(re.search(pattern, sheet) for sheet in sheets), figure.name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_nothing_in_the_latex_output_exceeds_its_page(studies, tmp_path):
    report, figures, _ = studies["algorithms"]
    files = [(name, text.encode()) for name, text in render_latex_files(report, figures)]
    for name, content in [*files, *((f"figures/{item.name}.pdf", item.render_image("pdf")) for item in figures)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "-draftmode", "report.tex"], cwd=tmp_path)
    assert b"Float too large" not in log and b"Overfull" not in log


def test_the_mistakes_of_the_last_case_can_be_shown(studies, open_page):
    page = open_page(studies["cases"][2])
    page.locator("#condition").select_option(index=17)
    assert page.locator("h4.missed").text_content() == "Missed: 3, in 3 runs"


@pytest.mark.parametrize("name", ["cases", "algorithms"])
def test_an_algorithm_has_one_colour_and_marker_of_its_own_in_all_figures(studies, name):
    report, figures, _ = studies[name]
    styles = {label: set() for label in report.study.labels}
    for figure in figures:
        for line in (*figure.plot.artists, *(line for axes in figure.plot.axes for line in axes.lines)):
            if line.get_label() in styles and line.get_marker():
                styles[line.get_label()].add((to_hex(line.get_color()), line.get_marker()))
    assert all(len(label_styles) == 1 for label_styles in styles.values())
    assert len(set().union(*styles.values())) == len(styles)
    bar_figures = [figure for figure in figures if re.fullmatch(r"f1(-\d+)?", figure.name)]
    bar_colours = [colour for item in bar_figures for colour in item.plot.axes[0].collections[0].get_facecolor()]
    expected_colours = [colour for ((colour, _),) in styles.values()]
    assert list(map(to_hex, bar_colours[: len(styles)])) == expected_colours


def test_roc_points_are_labelled_and_joined_in_the_order_of_their_parameter(studies):
    plot = next(figure.plot for figure in studies["cases"][1] if figure.name == "roc")
    assert plot.axes[0].lines[0].get_ydata() == pytest.approx(0.3 + np.sort(ALPHAS))
    point_labels = [text.get_text() for text in plot.texts if text.get_fontsize() < 8]
    assert all(point_labels.count(str(alpha)) == len(plot.axes) for alpha in ALPHAS)


def test_roc_points_without_a_numeric_parameter_are_joined_in_the_order_of_their_rate(make_results):
    specificities = {"b": 0.9, "a": 0.7, "c": 0.8}
    runs = {test: make_runs(0.5, specificity) for test, specificity in specificities.items()}
    cells = {test: {"family": "pc", "varied": {"test": test}} for test in runs}
    _, figures = build_figures(make_results(runs, cells=cells, metrics=["f1"]))
    plot = next(figure.plot for figure in figures if figure.name == "roc")
    assert plot.axes[0].lines[0].get_xdata() == pytest.approx([0.1, 0.2, 0.3])


def test_means_that_differ_only_by_rounding_errors_get_short_tick_labels(make_results):
    runs = {"a": make_runs(0.5, 0.99), "b": make_runs(0.6, 0.99 + 1e-14)}
    cells = {label: {"family": "pc", "varied": {"test": label}} for label in runs}
    _, figures = build_figures(make_results(runs, cells=cells, metrics=["specificity"]))
    assert not [text for figure in figures for text in figure.plot.texts if re.search(r"\.\d{6}", text.get_text())]


@pytest.mark.parametrize("text", ["alarm, 1000 rows, wrong=0.05", "W" * 30, "图" * 20, "a_b-c/d=e " * 4])
def test_wrapping_keeps_every_character_within_the_width(text):
    wrapped = wrap_text(text, 1.0, max_lines=8)
    assert "".join(wrapped.split()) == "".join(text.split())
    assert measure_text_width(wrapped) <= 1.0 < measure_text_width(text)
