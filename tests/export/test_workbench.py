"""Browser tests of the workbench's picture and controls."""

import json
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import learn, load_model, sample

LIST_CONTROL_BOXES_SCRIPT = """() => [...document.querySelectorAll(
    "#canvas .track, .toolbar button, #view-controls button, #inspector-answer > table button")]
    .map((element) => element.getBoundingClientRect())
    .map(({ left, top }) => [left, top].map(Math.round))"""
COUNT_OVERLAPS_SCRIPT = """() => {
    const boxes = [...document.querySelectorAll("#canvas .variable")].map((node) => {
        const { e: x, f: y } = node.transform.baseVal.getItem(0).matrix;
        const { width, height } = node.querySelector(".outline").getBBox();
        return { x, y, width, height };
    });
    const points = boxes.flatMap(({ x, y, width, height }) => [{ x, y }, { x: x + width, y }, { x, y: y + height }]);
    for (const path of document.querySelectorAll("#canvas .arc path"))
        for (let k = 0, length = path.getTotalLength(); k < 20; k++)
            points.push(path.getPointAtLength(k * length / 20));
    return points.filter(({ x, y }) => boxes.some((box) =>
        x > box.x + 1 && x < box.x + box.width - 1 && y > box.y + 1 && y < box.y + box.height - 1)).length;
}"""


@pytest.fixture(scope="module")
def asia_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("asia")
    learn(sample("asia", 500), chains=2).save(directory)
    return directory


def measure_picture(page):
    """Return the left, top and width of the picture, relative to its frame."""
    picture, frame = (page.locator(selector).bounding_box() for selector in ("#canvas > svg", "#canvas"))
    return np.array([picture["x"] - frame["x"], picture["y"] - frame["y"], picture["width"]])


def test_a_typed_number_is_read_as_meant_or_refused_with_a_message(output_root, open_workbench):
    workbench = open_workbench(output_root / "clinic")
    for text, expected in (("27,5", 27.5), (" 28.25 ", 28.25), ("3e1", 30)):
        workbench.type_number("bmi", text)
        assert workbench.list_evidence() == [("observed", f"bmi = {expected}")]
    for text, message in (("275", "outside"), ("27,500", "ambiguous"), ("2,7.5", "such as"), ("0x1f", "such as")):
        workbench.type_number("bmi", text)
        assert message in workbench.page.locator("#number-message").text_content()
        assert workbench.list_evidence() == [("observed", "bmi = 30")]
    workbench.type_number("bmi", "")
    assert workbench.list_evidence() == []


def test_a_number_can_be_switched_between_observe_and_set(output_root, open_workbench):
    workbench = open_workbench(output_root / "clinic")
    workbench.type_number("bmi", 30)
    workbench.page.get_by_label("Role of bmi").select_option("intervened")
    assert workbench.list_evidence() == [("intervened", "bmi = 30")]
    workbench.page.locator("#number").press("Enter")
    assert workbench.list_evidence() == [("observed", "bmi = 30")]


def test_clicking_a_bin_chooses_a_number_in_it(output_root, open_workbench):
    workbench = open_workbench(output_root / "clinic")
    workbench.go_to_variable("age")
    for bar in workbench.locate_node("age").locator(".bar").all():
        bar.click()
        bar.get_by_text("100%").wait_for()
    bar.click()
    assert workbench.list_evidence() == []


@pytest.mark.parametrize("width", [1200, 390])
def test_no_control_moves_when_the_evidence_changes(asia_directory, open_workbench, width):
    workbench = open_workbench(asia_directory, width)
    workbench.select_role("Set")
    workbench.go_to_variable("smoke")
    workbench.wait_until_idle()
    boxes = workbench.page.evaluate(LIST_CONTROL_BOXES_SCRIPT)
    for name in ("smoke", "bronc", "xray", "dysp"):
        workbench.locate_node(name).get_by_role("button", name="yes").dispatch_event("click")
        assert workbench.page.evaluate(LIST_CONTROL_BOXES_SCRIPT) == boxes
        workbench.wait_until_idle()
        assert workbench.page.evaluate(LIST_CONTROL_BOXES_SCRIPT) == boxes
    assert len(workbench.list_evidence()) == 4


def test_the_picture_pans_and_zooms_by_mouse_and_keyboard(asia_directory, open_workbench):
    workbench = open_workbench(asia_directory)
    page = workbench.page
    workbench.go_to_variable("smoke")
    page.get_by_role("button", name="Fit", exact=True).click()
    fitted = measure_picture(page)
    box = workbench.locate_node("smoke").locator(".track").first.bounding_box()
    x, y = round(box["x"]) + 9, round(box["y"]) + 6
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 40, y + 20, steps=2)
    page.mouse.up()
    assert measure_picture(page) - fitted == pytest.approx([40, 20, 0], abs=1)
    assert workbench.list_evidence() == []
    page.keyboard.press("0")
    page.keyboard.press("ArrowRight")
    assert measure_picture(page)[0] < fitted[0] - 20
    page.keyboard.press("-")
    assert measure_picture(page)[2] < 0.9 * fitted[2]
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "(width) => workbench.picture.svg.getBoundingClientRect().width > width", arg=0.9 * fitted[2]
    )


def test_two_fingers_pinch_the_picture(asia_directory, open_page):
    page = open_page(asia_directory / "report.html", 390)
    initial_width = measure_picture(page)[2]
    for event_type, pointer_id, x in (("pointerdown", 7, 100), ("pointerdown", 8, 200), ("pointermove", 8, 300)):
        event = {"pointerId": pointer_id, "pointerType": "touch", "clientX": x, "clientY": 400}
        page.locator("#canvas").dispatch_event(event_type, event)
    assert measure_picture(page)[2] == pytest.approx(2 * initial_width, rel=0.01)


def test_a_large_network_opens_on_a_neighbourhood_and_the_search_goes_to_a_node(output_root, open_workbench):
    workbench = open_workbench(output_root / "andes")
    page = workbench.page
    assert 2 < page.locator(".variable").count() <= 12
    page.evaluate("scrollTo(0, 3000)")
    page.locator("#search").evaluate("(input) => input.focus({ preventScroll: true })")
    page.keyboard.type("snode_4")
    assert page.evaluate("scrollY") == 3000
    matches = page.locator("#search-results [role=option]").all_text_contents()
    assert (matches[0], len(matches)) == ("SNode_4", 8)
    page.keyboard.type("xyz")
    assert "No variable matches" in page.locator("#search-results").inner_text()

    for name in ("SNode_4", "SNode_128"):
        workbench.go_to_variable(name)
        node, frame = workbench.locate_node(name).bounding_box(), page.locator("#canvas").bounding_box()
        assert 0 < frame["y"] < node["y"] < node["y"] + node["height"] < frame["y"] + frame["height"] < 800
        assert frame["x"] < node["x"] < node["x"] + node["width"] < frame["x"] + frame["width"]
        assert node["width"] > 130
        page.locator("#toggle-scope").click()
        assert (page.locator(".variable").count() == 223) == (name == "SNode_4")


def test_no_node_covers_another_node_or_an_arc(output_root, open_page):
    page = open_page(output_root / "insurance/report.html")
    assert page.evaluate(COUNT_OVERLAPS_SCRIPT) == 0
    page.locator("#toggle-scope").click()
    assert page.evaluate(COUNT_OVERLAPS_SCRIPT) == 0


def test_a_comparison_can_be_shared_as_a_link_and_saved_as_a_picture(asia_directory, open_workbench):
    workbench = open_workbench(asia_directory)
    workbench.click_state("smoke", "no")
    workbench.page.get_by_role("button", name="Pin to compare").click()
    workbench.click_state("smoke", "yes")
    workbench.page.get_by_role("button", name="Copy link").click()

    recipient = open_workbench(asia_directory)
    recipient.open_fragment(workbench.page.evaluate("location.hash"))
    recipient.wait_until_idle()
    assert recipient.list_evidence() == [("observed", "smoke = yes")]
    model = load_model(asia_directory)
    before, after = (model.query("bronc", {"smoke": state}).probabilities["yes"] for state in ("no", "yes"))
    cells = recipient.page.locator("#comparison tr", has_text="bronc: yes").locator("td").all_text_contents()
    assert [cell.split()[0] for cell in cells[1:]] == [
        f"{before:.0%}",
        f"{after:.0%}",
        f"{100 * (after - before):+.1f}",
    ]

    with recipient.page.expect_download() as download:
        recipient.page.locator("#save-scenario-svg").click()
    texts = list(ElementTree.parse(download.value.path()).getroot().itertext())
    assert {f"{after:.0%}", "Scenario: smoke = yes. Baseline: smoke = no."} <= set(texts)
    with recipient.page.expect_download() as download:
        recipient.page.locator("#save-scenario-png").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_an_invalid_link_is_refused_as_a_whole(output_root, open_workbench):
    workbench = open_workbench(output_root / "clinic")
    scenarios = [
        (None, "not a JSON object"),
        ({"given": ["sex"]}, "not a JSON object"),
        ({"given": {"sex": "male", "<img src=x>": 1}}, 'no variable "<img src=x>"'),
        ({"given": {"sex": 0}}, "not a value of sex"),
        ({"do": {"bmi": "27"}}, "not a value of bmi"),
        ({"given": {"sex": "male"}, "baseline": {"do": {"bmi": 275}}}, "outside the range"),
        ({"given": {"bmi": 27}, "do": {"bmi": 27}}, "both observed and set"),
    ]
    for text, message in [("%7B%", "damaged"), *((quote(json.dumps(value)), message) for value, message in scenarios)]:
        workbench.open_fragment(f"scenario={text}")
        assert message in workbench.page.locator("#status").text_content()
        assert workbench.list_evidence() == []


def test_a_latent_variable_is_drawn_as_such(tmp_path, open_page):
    rng = np.random.default_rng(0)
    items = rng.normal(size=(500, 1)) + rng.normal(size=(500, 6))
    learn(pd.DataFrame(items).add_prefix("item")).save(tmp_path)
    page = open_page(tmp_path / "report.html")
    assert page.locator(".variable").count() == 7
    latent_node = page.locator(".variable", has=page.locator(".outline[stroke-dasharray]"))
    assert latent_node.locator(".caption").text_content().startswith("latent")
