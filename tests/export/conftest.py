"""Learned networks, and a driver for the workbench on their pages."""

import json
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from bnsl_cli import learn, load_network, sample

CLINIC_PATH = Path(__file__).parents[2] / "examples/clinic.csv"


@pytest.fixture(scope="session")
def output_root(tmp_path_factory):
    """Return a directory with the outputs of three learned networks: clinic, insurance and andes."""
    directory = tmp_path_factory.mktemp("learned")
    costs = np.random.default_rng(0).exponential(100, 900).round(2)
    import pandas as pd

    clinic = pd.read_csv(CLINIC_PATH)
    learn(clinic.assign(cost=costs * (clinic.diabetes == "yes")), target="diabetes").save(directory / "clinic")
    learn(sample("insurance", 500), chains=2).save(directory / "insurance")
    learn(sample("andes", 300), graph=load_network("andes").graph).save(directory / "andes")
    return directory


class WorkbenchDriver:
    """The actions of a user on the workbench of `page`."""

    def __init__(self, page):
        self.page = page

    def locate_node(self, name):
        return self.page.locator("#canvas").get_by_role("group", name=name, exact=True)

    def go_to_variable(self, name):
        self.page.locator("#search").fill(name)
        self.page.locator("#search").press("Enter")

    def select_role(self, role):
        self.page.get_by_role("radio", name=role).check()

    def click_state(self, name, state):
        self.go_to_variable(name)
        self.locate_node(name).get_by_role("button", name=state, exact=True).click()

    def type_number(self, name, text):
        self.go_to_variable(name)
        self.page.locator("#number").fill(str(text))
        self.page.locator("#number").press("Enter")

    def open_fragment(self, fragment):
        self.page.evaluate(
            """(fragment) => new Promise((resolve) => {
                addEventListener("hashchange", () => resolve(), { once: true });
                location.hash = fragment;
            })""",
            fragment,
        )

    def open_scenario(self, **scenario):
        self.open_fragment(f"scenario={quote(json.dumps(scenario))}")

    def wait_until_idle(self):
        self.page.wait_for_selector("#workbench[aria-busy=false]", timeout=120_000)

    def read_table(self, locator):
        """Return float[state or mean, (answer, lower bound, upper bound)]. Without evidence, there are no bounds."""
        script = "(rows) => rows.map((row) => row.dataset.numbers.split(',').map(Number))"
        return np.array(locator.locator("tbody tr").evaluate_all(script))

    def read_answer(self, name):
        """Wait until inference ends, and return the table of the variable `name`."""
        self.wait_until_idle()
        self.go_to_variable(name)
        return self.read_table(self.page.locator("#inspector-answer > table"))

    def read_expectations(self, name):
        return self.read_answer(name)[:, 0].tolist()

    def read_alternatives(self, name):
        """Return the table of the variable `name` under each hypothesis."""
        self.read_answer(name)
        blocks = self.page.locator(".alternative").all()
        return {block.locator("h4").text_content().removeprefix("If "): self.read_table(block) for block in blocks}

    def list_evidence(self):
        """Return (role, text) for each entry of the evidence."""
        script = "(chips) => chips.map((chip) => [chip.dataset.role, chip.querySelector('button').textContent])"
        return list(map(tuple, self.page.locator(".chip").evaluate_all(script)))


@pytest.fixture
def open_workbench(open_page):
    """Return a function that opens the page in an output directory, and returns its driver."""
    return lambda directory, width=1200: WorkbenchDriver(open_page(directory / "report.html", width))
