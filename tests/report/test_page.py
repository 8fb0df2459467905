"""Browser tests of an experiment's report.html."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from bnsl_cli.evaluation.catalogue import METRICS

BASE_F1 = np.array([0.3, 0.5, 0.4, 0.6, 0.35, 0.55, 0.45, 0.52])
A4_PRINTABLE_WIDTH = 718
LONG_LABEL = "hill_climbing_with_a_long_descriptive_name_{}"
LIST_OVERFLOWING_ELEMENTS_SCRIPT = """() => [...document.querySelectorAll("td, th, svg, p, h1")]
    .filter((element) => element.getBoundingClientRect().right > 1 + document.documentElement.clientWidth)
    .map((element) => element.textContent.slice(0, 40))"""
CHAIN_ARCS = [(f"v{index}", f"v{index + 1}") for index in range(18)]


@pytest.fixture
def open_report(make_results, run_bnsl, open_page):
    """Return a function that writes the HTML report of `runs`, and opens it in the browser."""

    def write_and_open_report(runs, width=1200, **settings):
        directory = make_results(runs, **settings)
        assert run_bnsl("report", directory, "--format", "html")[0] == 0
        return open_page(directory / "report.html", width)

    return write_and_open_report


def list_highlighted_arcs(page):
    return sorted(page.locator(".highlighted > title:last-child").all_text_contents())


def test_the_page_starts_with_the_conclusion_sorts_tables_and_highlights_arc_errors(open_report):
    arcs = [("B", "A"), ("B", "C"), ("A", "D")]
    page = open_report({"a": [{"f1": 0.2, "arcs": arcs}] * 2, "b": ["failed"] * 2, "c": [0.9] * 2}, metrics=["f1"])
    assert (
        page.locator("main > :first-child").text_content().startswith("c has the best mean F1: 0.900, 0.700 ahead of a")
    )
    table = page.locator("section table").first
    orders = []
    for column in (1, 1, 0):
        table.locator("th").nth(column).click()
        orders.append("".join(table.locator("td:first-child").all_text_contents()))
    assert orders == ["cab", "acb", "abc"]
    assert list_highlighted_arcs(page) == [
        "A → B: reversed in 2 of 2 runs",
        "A → D: false in 2 of 2 runs",
        "C → D: missed in 2 of 2 runs",
    ]
    page.locator("#algorithm").select_option(label="b")
    assert list_highlighted_arcs(page) == []


def test_any_two_algorithms_can_be_compared(open_report):
    page = open_report({"best": BASE_F1 + 0.2, "sirg": BASE_F1 + 0.05, "ga": BASE_F1}, metrics=["f1"])
    for first, second, difference, wins in (("sirg", "ga", "+0.050", "8/0/0"), ("ga", "sirg", "-0.050", "0/0/8")):
        page.locator("#pair-0").select_option(first)
        page.locator("#pair-1").select_option(second)
        cells = page.locator("#pair-table td").all_text_contents()
        assert (cells[1], cells[4], cells[5]) == (difference, wins, "0.0078")


def test_every_arc_error_is_drawn_and_the_menus_are_restored_after_back_navigation(open_report):
    runs = {"pc": [{"arcs": CHAIN_ARCS}] * 2, "hc": [{"arcs": []}] * 2}
    page = open_report(runs, rows=(30, 100), variables=[f"v{index}" for index in range(19)], truth=CHAIN_ARCS)
    page.locator("#condition").select_option(label="net, 100 rows")
    page.locator("#algorithm").select_option(label="hc")
    page.goto("about:blank")
    page.go_back()
    assert page.locator("#algorithm").input_value() == "1"
    page.get_by_text("Missed: 18").wait_for(timeout=5000)
    assert len(list_highlighted_arcs(page)) == page.locator("h4.missed + ul li").count() == 18


def test_worse_and_better_counts_sort_by_value(open_report):
    alternating = BASE_F1 - 0.2 + [0.21, -0.21] * 4
    page = open_report({"top": BASE_F1, "worse": BASE_F1 - 0.1, "tied": alternating}, rows=(30, 100), metrics=["f1"])
    table = page.locator("table").first
    for expected_counts in (["2/0", "0/0", ""], ["0/0", "2/0", ""]):
        table.get_by_text("Worse/better").click()
        assert table.locator("td:nth-child(4)").all_text_contents() == expected_counts


def test_a_row_stays_in_one_piece_on_a_desktop_and_keeps_its_names_in_view_on_a_phone(open_report):
    page = open_report({LONG_LABEL.format(index): BASE_F1 + index / 10 for index in range(2)}, metrics=["f1", "score"])
    page.get_by_text("effect sizes", exact=True).click()
    table = page.locator("table[aria-label$='effect sizes']")
    assert table.count() == 1 and table.locator("th").last.text_content() == "Holm p"
    assert table.evaluate("(table) => table.offsetWidth <= table.parentNode.offsetWidth")
    page.set_viewport_size({"width": 390, "height": 800})
    assert table.evaluate("(table) => (table.parentNode.scrollLeft = 9999) && table.parentNode.scrollLeft") > 100
    name_cell, last_cell = (table.locator("tbody tr").first.locator("td").nth(index) for index in (0, -1))
    name_box, last_box = name_cell.bounding_box(), last_cell.bounding_box()
    assert 0 <= name_box["x"] < name_box["x"] + name_box["width"] <= last_box["x"] <= 390 - last_box["width"]
    other_keys = name_cell.evaluate("(cell) => getComputedStyle(cell, '::after').content + cell.dataset.otherKeys")
    assert not other_keys.startswith("none") and LONG_LABEL.format(0) in other_keys


def test_a_clique_bar_ends_at_the_ranks_of_its_members(open_report):
    page = open_report({"a": [0.9, 0.5] * 10, "b": [0.5, 0.9] * 9 + [0.5] * 2, "c": [0.1] * 20}, metrics=["f1"])
    bar = page.locator("#clique-0 path").first
    assert bar.evaluate("(path) => getComputedStyle(path).strokeLinecap") == "butt"
    bar_endpoints = {round(float(x), 2) for x in re.findall(r"[ML] ([\d.]+)", bar.get_attribute("d"))}
    label_line_positions = page.locator("#figure-critical-difference path[style*='#777777']").evaluate_all(
        "(paths) => paths.map((path) => path.getPointAtLength(0).x)"
    )
    assert bar_endpoints == {round(x, 2) for x in label_line_positions[:2]}


def make_runs_with_all_metrics(algorithm_index):
    """Return runs that have a value for every metric, offset by `algorithm_index`."""
    return [
        {
            "metrics": dict.fromkeys(METRICS, 1234.5 * f1 + algorithm_index)
            | {"cpu_seconds": 0.001 + 1e-5 * algorithm_index}
        }
        for f1 in BASE_F1
    ]


def test_printing_keeps_every_column_and_opens_every_table(open_report):
    page = open_report(
        {LONG_LABEL.format(index): make_runs_with_all_metrics(index) for index in range(11)},
        A4_PRINTABLE_WIDTH,
        rows=(30, 100),
    )
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate(LIST_OVERFLOWING_ELEMENTS_SCRIPT) == []
    assert {metric.title for metric in METRICS.values()} <= set(page.locator("th:visible").all_text_contents())
    assert "+0.000010" in page.locator("td").all_text_contents()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_a_printed_table_repeats_its_headings_on_every_page(open_report, tmp_path):
    page = open_report(
        {f"learner{index}": BASE_F1 + index / 100 for index in range(31)}, metrics=["f1", "dag_shd", "score"]
    )
    page.emulate_media(media="print")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    sheets = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True).split("\f")
    effect_sheets = [sheet for sheet in sheets if re.search(r"learner\d+ +learner30 ", sheet)]
    assert len(effect_sheets) > 1
    assert all(re.search("Against +Difference .* Holm p", sheet) for sheet in effect_sheets)


def test_figures_are_legible_in_a_narrow_viewport(open_report):
    page = open_report({"a": BASE_F1, "b": BASE_F1 + 0.1}, 390, rows=(30, 100, 300))
    font_size_script = """(texts) => texts.map((text) =>
        parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"""
    assert min(page.locator("figure text").evaluate_all(font_size_script)) >= 9
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
