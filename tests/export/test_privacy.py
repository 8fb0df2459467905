"""Tests that the output files contain no value that identifies a row."""

import base64
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnsl_cli import learn
from bnsl_cli.data.disclosure import MIN_GROUP_SIZE, ColumnDistribution
from bnsl_cli.reading.columns.binning import choose_bin_values, compute_quantile_cuts


@pytest.fixture(scope="module", params=["complete", "incomplete", "binned"])
def staff_outputs(request, cases_directory, tmp_path_factory):
    """Return the staff table, and the output directory of a network that was learned from it."""
    frame = pd.read_csv(cases_directory / "privacy/staff.csv")
    if request.param == "incomplete":
        frame.loc[::4, "salary"] = np.nan
    directory = tmp_path_factory.mktemp("staff")
    options = {"algorithm": "hc"} if request.param == "binned" else {}
    graph = [("job", "hiv"), ("job", "salary"), ("salary", "claim")]
    learn(frame, **options or {"graph": graph}).save(directory)
    return frame, directory


def list_packed_numbers(packed_text):
    """Return the numbers in the compressed model of a page."""
    header, array_bytes = zlib.decompress(base64.b64decode(packed_text)).split(b"\0", 1)
    parts = json.loads(header)
    arrays = [
        part["scale"]
        * np.frombuffer(array_bytes, part["type"], int(np.prod(part["shape"])), part["offset"]).astype(float)
        for part in parts
        if "offset" in part
    ]
    # Byte offsets and part indices are not derived from the values.
    records = re.sub(r'"(offset|part)":\d+', "", header.decode())
    return np.concatenate([*arrays, list_stored_numbers(records)])


def list_stored_numbers(text):
    """Return the numbers in `text`, and those in its encoded arrays."""
    array_pattern = r'\{[^{}]*"base64":[^{}]*\}'
    arrays = [json.loads(match) for match in re.findall(array_pattern, text)]
    numbers = [np.frombuffer(base64.b64decode(array["base64"]), array["type"]) for array in arrays]
    packed_pattern = r'<script id="model"[^>]*>(.*?)</script>'
    numbers += map(list_packed_numbers, re.findall(packed_pattern, text))
    plain_text = re.sub(rf"{array_pattern}|{packed_pattern}|<svg.*?</svg>|<script>.*?</script>", "", text, flags=re.S)
    return np.concatenate([*numbers, np.array(re.findall(r"\d+(?:\.\d+)?", plain_text), float)])


@pytest.mark.parametrize("name", ["model.json", "report.html", "summary.json", "arcs.csv", "network.bif"])
def test_no_file_contains_a_rare_value(staff_outputs, name):
    frame, directory = staff_outputs
    counts = pd.concat([frame.salary, frame.claim]).value_counts()
    rare_values = counts.index[(counts < MIN_GROUP_SIZE) & (counts.index > 1000)]
    assert len(rare_values) > 250
    assert not set(list_stored_numbers((directory / name).read_text("utf-8"))) & set(rare_values)


def test_the_page_shows_no_small_group(staff_outputs, open_page):
    _, directory = staff_outputs
    page = open_page(directory / "report.html")
    assert min(map(int, page.locator(".cpt td:last-child").all_text_contents())) >= MIN_GROUP_SIZE
    assert not any(
        "chief executive" in text for text in page.locator(".cpt td:first-child, .effect").all_text_contents()
    )


def test_report_omits_an_effect_estimated_from_one_row(tmp_path):
    frame = pd.DataFrame({"role": ["chief"] + ["staff"] * 39, "ill": ["yes", "no"] * 20})
    learn(frame, graph=[("role", "ill")]).save(tmp_path)
    assert "goes from" not in (tmp_path / "report.html").read_text("utf-8")


@given(st.lists(st.integers(-30, 300), min_size=2, max_size=80).filter(lambda values: len(set(values)) > 1))
def test_published_numbers_are_not_identifying_and_keep_the_order(integers):
    values = np.array(integers, float)
    column = ColumnDistribution(values)
    knots = column.choose_knots(np.linspace(0.05, 0.95, 12))
    cuts = compute_quantile_cuts(column, 3)
    bin_values = choose_bin_values(column, cuts)
    thresholds = column.round_thresholds(column.values[1:])
    for number in (*knots, *cuts, *bin_values, *thresholds, *column.microaggregate_values(values)):
        assert number == 0 or not 0 < integers.count(number) < MIN_GROUP_SIZE
    assert knots[0] <= values.min() < values.max() <= knots[-1]
    assert np.array_equal(thresholds.searchsorted(values, "right"), column.values.searchsorted(values))
    assert np.searchsorted(cuts, bin_values, "right").tolist() == list(range(len(bin_values)))


def test_rare_parent_state_predicts_the_bin_of_its_rows(cases_directory):
    frame = pd.read_csv(cases_directory / "rare-state-table/staff.csv")
    network = learn(frame, graph=[("job", "salary")]).network
    job, salary = map(network.names.index, ("job", "salary"))
    assert network.tables[salary][network.states[job].index("chief executive")].argmax() == 2

    binned_frame = frame.assign(salary=pd.qcut(frame.salary, 3, labels=["low", "medium", "high"]))
    model = learn(binned_frame, graph=[("job", "salary")]).model
    assert model.query("salary", {"job": "chief executive"}).probabilities["high"] > 0.5


def test_weak_arcs_do_not_disclose_the_row_of_a_rare_state():
    rng = np.random.default_rng(0)
    roles = ["director", *rng.choice(["clerk", "nurse"], 299)]
    frame = pd.DataFrame({"role": roles, "score": [2.5, *rng.normal(size=299)]})
    learned = learn(frame, knowledge={"tiers": [["role"], ["score"]]})
    tilted = next(member for member in learned.findings.ensemble.members if hasattr(member.distributions[1], "base"))
    shifts = tilted.distributions[1].predictor.evaluate([np.arange(3)], 3)
    assert len(np.unique(shifts)) == 2
