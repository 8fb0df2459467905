"""Browser tests of the HTML report of a learned network."""

import csv
import re
import shutil
import subprocess

import pytest

from bnsl_cli import learn, load_network, sample

A4_PRINTABLE_WIDTH = 718
LIST_OVERFLOWING_ELEMENTS_SCRIPT = """() => [...document
    .querySelectorAll("td, th, figure svg, #stage, .toolbar button, p, h1")]
    .filter((element) => element.getBoundingClientRect().right > 1 + Math.min(
        document.documentElement.clientWidth, element.closest("section")?.getBoundingClientRect().right ?? Infinity))
    .map((element) => element.textContent.slice(0, 40))"""
LIST_BROKEN_WORDS_SCRIPT = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), words = [];
    while (walker.nextNode()) {
        if (walker.currentNode.parentElement.closest("script, svg")) continue;
        for (const match of walker.currentNode.data.matchAll(/\\w{2,}/g)) {
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + match[0].length);
            if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) words.push(match[0]);
        }
    }
    return words;
}"""
COUNT_OCCLUDED_ARCS_SCRIPT = """() => {
    const boxes = [...document.querySelectorAll("#diagram .node rect")].map((rect) => rect.getBBox());
    return [...document.querySelectorAll("#diagram .arc")].filter((arc) => {
        const path = arc.querySelector("path"), length = path.getTotalLength();
        return Array.from({ length: 40 }, (_, k) => path.getPointAtLength((k * length) / 40)).some(({ x, y }) =>
            boxes.some((box, node) => node != arc.dataset.from && node != arc.dataset.to
                && x > box.x + 2 && x < box.x + box.width - 2 && y > box.y + 2 && y < box.y + box.height - 2));
    }).length;
}"""


def test_a_large_network_can_be_searched_sorted_and_filtered(output_root, open_page):
    page = open_page(output_root / "andes/report.html")
    graph = load_network("andes").graph
    page.get_by_role("button", name="Strength (bits)").click()
    strengths = list(map(float, page.locator("#arc-table .strength").all_text_contents()))
    assert strengths == sorted(strengths, reverse=True)
    page.locator("#name-filter").fill("snode_128")
    assert page.locator("#arc-table tbody tr:visible").count() == sum("SNode_128" in arc for arc in graph.pairs())
    assert page.locator("section:visible").count() == 1
    children = {child for parent, child in graph.pairs() if parent == "SNode_128"}
    assert set(page.locator(".children:visible a").all_text_contents()) == children != set()
    page.locator("#filter").select_option("undetermined")
    assert page.locator("#arc-table tbody tr:visible").count() == 0


def test_no_arc_intersects_an_unrelated_node(output_root, open_page):
    assert open_page(output_root / "andes/report.html").evaluate(COUNT_OCCLUDED_ARCS_SCRIPT) == 0


def test_cpt_omits_unobserved_configurations_and_has_a_sticky_header(output_root, open_page):
    page = open_page(output_root / "andes/report.html")
    assert "0" not in page.locator(".cpt td:last-child").all_text_contents()
    long_table = page.locator(".cpt.is-long").first
    long_table.scroll_into_view_if_needed()
    page.wait_for_function("(table) => table.scrollHeight > table.clientHeight", arg=long_table.element_handle())
    header_offset_script = """(table) => {
        table.scrollTop = 1000;
        return table.querySelector("th").getBoundingClientRect().top - table.getBoundingClientRect().top;
    }"""
    assert round(long_table.evaluate(header_offset_script)) == 0


@pytest.mark.parametrize("name", ["clinic", "insurance"])
@pytest.mark.parametrize(("media", "width"), [("print", A4_PRINTABLE_WIDTH), ("screen", 390)])
def test_no_element_overflows_in_print_or_on_a_narrow_screen(output_root, open_page, name, media, width):
    page = open_page(output_root / name / "report.html", width)
    page.emulate_media(media=media)
    assert page.evaluate(LIST_OVERFLOWING_ELEMENTS_SCRIPT) == []
    if media == "screen":
        assert page.evaluate(LIST_BROKEN_WORDS_SCRIPT) == []
    else:
        assert page.evaluate(
            "[...document.querySelectorAll('.cpt')].every((table) => table.scrollHeight <= table.clientHeight)"
        )


def test_diagram_exports_as_svg_png_and_pdf(output_root, open_page):
    page = open_page(output_root / "clinic/report.html")
    for image_format, signature in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            page.get_by_role("button", name=image_format, exact=True).click()
        assert download.value.path().read_bytes().startswith(signature)
    assert page.pdf(format="A4").count(b"/Type /Page\n") > 2
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="PDF").click()
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == 1


def test_cards_list_unsettled_links_as_such_with_confidences(output_root, open_page):
    page = open_page(output_root / "insurance/report.html")
    arcs = list(csv.DictReader((output_root / "insurance/arcs.csv").read_text("utf-8").splitlines()))
    assert {arc["direction_from"] for arc in arcs} == {"undetermined", "data"}
    for arc in {arc["direction_from"]: arc for arc in reversed(arcs)}.values():
        for name, other, settled_class in ((arc["from"], arc["to"], "children"), (arc["to"], arc["from"], "parents")):
            lines = page.locator(f'section[data-names="{name}"] p', has=page.get_by_text(other, exact=True))
            is_unsettled = arc["direction_from"] == "undetermined"
            assert lines.get_attribute("class") == ("unsettled" if is_unsettled else settled_class)
            confidence = re.search(rf"{other} \(confidence >?(\d+)%", lines.text_content())[1]
            assert int(confidence) == pytest.approx(100 * float(arc["confidence"]), abs=1)
    assert "nothing more" not in page.locator("body").inner_text()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_a_printed_table_repeats_its_headings_on_each_page(output_root, open_page):
    page = open_page(output_root / "insurance/report.html")
    page.emulate_media(media="print")
    page.add_style_tag(content="body > :not(#filtered-content), #filtered-content > :not(#arc-table) { display: none }")
    text = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(format="A4"), capture_output=True, check=True).stdout
    page_texts = text.decode().split("\f")[:-1]
    assert len(page_texts) > 1
    assert all("Strength" in page_text and "Confidence" in page_text for page_text in page_texts)


def test_variable_and_state_names_are_escaped(tmp_path, open_workbench):
    name = '</script><img src=x onerror="throw 1">'
    learn(sample("asia", 300).astype(str).replace("yes", name).rename(columns={"smoke": name}), "hc").save(tmp_path)
    workbench = open_workbench(tmp_path)
    workbench.click_state("bronc", name)
    workbench.select_role("Set")
    workbench.click_state(name, "no")
    workbench.wait_until_idle()
    workbench.page.reload()
    assert workbench.list_evidence() == [("observed", f"bronc = {name}"), ("intervened", f"{name} = no")]
    assert workbench.page.locator("img").count() == 0
