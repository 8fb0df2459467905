import csv
import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pygraphviz
import pytest

import bnsl_cli
from bnsl_cli import BnslError, learn, load_network, sample
from bnsl_cli.reading.graphs.reading import read_graph


@pytest.fixture(scope="module")
def asia():
    return sample("asia", 2000, seed=1)


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.urls = []
        self.texts = []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_sample_is_seeded_and_categorical(asia):
    assert asia.equals(sample(load_network("asia"), 2000, seed=1))
    assert not asia.equals(sample("asia", 2000, seed=2))
    assert list(asia["smoke"].cat.categories) == ["yes", "no"]
    assert (asia["lung"] == "yes").mean() == pytest.approx(0.055, abs=0.02)


def test_equivalent_inputs_give_the_same_result(asia, tmp_path):
    asia.to_csv(tmp_path / "asia.csv", index=False)
    sources = (asia, asia.astype(str), asia.astype(object), asia[asia.columns[::-1]], tmp_path / "asia.csv")
    results = [learn(source, "hc", score="bic", bootstrap=5) for source in sources]
    assert {"smoke", "bronc"} in map(set, results[0].arcs)
    for result in results[1:]:
        assert (result.arcs, result.score) == (results[0].arcs, results[0].score)
        assert result.to_frame().equals(results[0].to_frame())
    assert results[3].names == tuple(asia.columns[::-1])


def test_score_equals_pgmpy_bdeu_over_observed_states(asia):
    from pgmpy.structure_score import BDeu

    frame = asia.assign(smoke=asia["smoke"].cat.add_categories("unseen"))
    learned = learn(frame, "hc", score="bic")
    model = learned.to_pgmpy()
    assert model.check_model()
    assert sorted(model.edges()) == learned.arcs
    assert learned.score == pytest.approx(BDeu(asia, equivalent_sample_size=1).score(model))


def test_dataframe_dtypes_determine_column_states():
    frame = pd.DataFrame(
        {
            "flag": [True, False] * 20,
            "code": [1.0, 2.0, np.nan, 2.0] * 10,
            "nullable": pd.array([1, None] * 10 + [3] * 20, "Int64"),
            "level": pd.Categorical(["low", "high"] * 20, ["low", "mid", "high"], ordered=True),
            "cover": pd.Categorical(["NA", "None", None, "NA"] * 10),
            "when": pd.date_range("2024-01-01", periods=40),
            7: np.linspace(0, 1, 40, dtype=np.float32),
        }
    )
    columns = learn(frame, "hc", table={"columns": {"7": [0.5]}, "time": "none"}).table.decisions
    assert [(column.states, column.missing) for column in columns] == [
        (("False", "True"), 0),
        (("1", "2"), 10),
        (("1", "3"), 10),
        (("low", "high"), 0),
        (("NA", "None"), 10),
        ((), 0),
        (("< 0.5", "≥ 0.5"), 0),
    ]


@pytest.mark.parametrize("algorithm", ["hc", "mwst"])
def test_a_constant_is_kept_without_arcs(asia, algorithm):
    graph = learn(asia.assign(site="one"), algorithm).to_networkx()
    assert graph.degree("site") == 0
    assert graph.number_of_edges() >= 6


def test_knowledge_is_read_from_a_dict_or_a_file(asia, tmp_path):
    (tmp_path / "k.yaml").write_text("required:\n- xray -> asia\n")
    for knowledge in ({"required": [("xray", "asia")]}, tmp_path / "k.yaml", str(tmp_path / "k.yaml")):
        graph = learn(asia, "hc", knowledge=knowledge).to_networkx()
        assert graph.edges["xray", "asia"].items() >= {"direction_confidence": 1, "direction_from": "knowledge"}.items()


def test_probabilities_use_the_rows_with_missing_values():
    # b is missing mostly where a is 'y', so the complete rows alone would give P(b = 'y') = 1/6.
    frame = pd.DataFrame({"a": ["n"] * 500 + ["y"] * 500, "b": ["n"] * 500 + ["y"] * 100 + [None] * 400})
    network = learn(frame, "hc", knowledge={"required": [("b", "a")]}).network
    assert network.tables[1][0, 1] == pytest.approx(0.5, abs=0.03)


def test_saved_files_escape_variable_names(asia, tmp_path):
    names = ["=cmd|x", "</td><script>x()</script>", 'a "b" & c', "M. Work", "{{ 7*7 }}", "é", "[bold]", "a -> b"]
    frame = asia.set_axis(names, axis=1).astype(str).replace({"yes": "<img src=x>"})
    learned = learn(frame, "hc", bootstrap=4)
    assert sorted(learned.save(tmp_path)) == sorted(tmp_path.glob("[!.]*"))

    rows = list(csv.reader((tmp_path / "arcs.csv").read_text("utf-8").splitlines()))
    assert rows[0][:5] == ["from", "to", "confidence", "direction_confidence", "direction_from"]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert read_graph(tmp_path / "arcs.csv").pairs() == learned.arcs
    network = load_network(tmp_path / "network.bif")
    assert (list(network.names), network.graph.pairs()) == (names, learned.arcs)
    assert sorted(pygraphviz.AGraph(str(tmp_path / "network.dot")).edges()) == learned.arcs
    page = ParsedPage(tmp_path / "report.html")
    assert {*names, "<img src=x>"} <= set(page.texts)
    assert (page.tags.count("script"), page.tags.count("img"), page.tags.count("section")) == (5, 0, 8)
    assert all(url.startswith(("#", "data:")) for url in page.urls)
    assert learned._repr_svg_() == (tmp_path / "network.svg").read_text("utf-8")


def test_oversized_probability_table_omits_only_the_network_files(cases_directory, tmp_path):
    required = [(f"P{n}", "Y") for n in range(64)]
    learn(cases_directory / "csv-r-exports/write.csv", "hc").save(tmp_path)
    learned = learn(
        cases_directory / "wide-parent-set/data.csv", "hc", knowledge={"required": required}, max_parents=64
    )
    with pytest.warns(UserWarning, match="network.bif, network.xdsl are not written"):
        learned.save(tmp_path, "xdsl")
    assert not (tmp_path / "network.bif").exists()
    assert not (tmp_path / "network.xdsl").exists()
    assert set(required) <= set(read_graph(tmp_path / "arcs.csv").pairs())
    [warning] = json.loads((tmp_path / "summary.json").read_text())["warnings"]
    assert warning in ParsedPage(tmp_path / "report.html").texts


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: learn(frame.to_numpy()), "must be a pandas DataFrame"),
        (lambda frame: learn(frame[:0]), "at least one row"),
        (lambda frame: learn(frame[["asia", "asia"]]), "'asia' is used twice"),
        (lambda frame: learn(frame.assign(x=[[1]] * len(frame))), "nested"),
        (lambda frame: learn(frame, "hc", scor="bic"), "Did you mean 'score'"),
        (lambda frame: learn(frame, table={"bin": 4}), "Did you mean 'bins'"),
        (lambda frame: learn(frame, knowledge={"roots": ["smok"]}), "Did you mean 'smoke'"),
        (lambda frame: learn(frame, "opt0ss").network, 'params={"superstructure": "opt0ss"}'),
        (lambda frame: sample("asia", 1.5), "non-negative integer"),
        (lambda frame: sample(frame, 5), "not a DataFrame"),
    ],
)
def test_invalid_input_raises_bnsl_error(asia, call, message):
    with pytest.raises(BnslError, match=message):
        call(asia)


def test_every_public_name_loads():
    assert all(hasattr(bnsl_cli, name) for name in bnsl_cli.__all__)
