"""Functions and commands with `returns: probabilities` or `returns: pag`."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.external.arc_scores import convert_to_arc_scores, read_arc_scores
from bnsl_cli.experiment.external.pags import convert_to_pag, read_pag
from bnsl_cli.graph.pag_marks import list_pag_edges

NAMES = ("a", "b", "c")
SCORES = [[0, 0.9, 0], [0.1, 0, -2], [0, 0, 0]]
SCORE_FRAME = pd.DataFrame(SCORES, NAMES, NAMES)
SCORE_TRIPLES = [("a", "b", 0.9), ("b", "a", 0.1), ("b", "c", -2)]
PAG_EDGES = [["a", "o->", "b"], ["b", "-->", "c"]]
CAUSAL_LEARN_MATRIX = np.array([[0, 2, 0], [1, 0, -1], [0, 1, 0]])
TETRAD_TEXT = "Graph Nodes:\na;b;c\n\nGraph Edges:\n1. a o-> b\n2. b --> c dd nl\n"
BASE_CONFIG = "networks: [asia]\nrows: [300]\ndatasets: 1\n"
FUNCTIONS_SOURCE = """
    import pandas as pd

    ARCS = [("asia", "tub"), ("tub", "either"), ("lung", "either"), ("smoke", "lung"), ("smoke", "bronc"),
            ("bronc", "dysp"), ("either", "dysp"), ("either", "xray")]

    def score_arcs(data, **keywords):
        assert not keywords
        scores = pd.DataFrame(0.0, data.columns, data.columns)
        for parent, child in ARCS:
            scores.loc[parent, child] = 0.75
        return scores.to_numpy(), {"rounds": 2}

    def yield_cycle(data, threshold):
        print(threshold)
        yield from [("asia", "tub", -3), ("tub", "lung", 2), ("lung", "asia", 1), ("smoke", "xray", 0.6)]

    def return_dag(data): return ARCS
    def return_cpdag(data): return [*ARCS, ("tub", "asia")]

    def return_pag(data):
        symbols = ["o-o", "o->", "o->", "o-o", "o-o", "-->", "-->", "-->"]
        return [(parent, symbol, child) for (parent, child), symbol in zip(ARCS, symbols)]

    def return_marks(data):
        marks = pd.DataFrame(0, data.columns, data.columns)
        marks.loc["asia", "tub"] = marks.loc["tub", "asia"] = 2
        return marks
"""
COPY_COMMAND = """["{python}", -c, "import shutil, sys; shutil.copy(*sys.argv[1:])", output.txt, "{out}"]"""


def make_causal_learn_graph(matrix, node_names):
    return SimpleNamespace(graph=matrix, get_node_names=lambda: node_names)


def write_output(directory, text):
    path = directory / "arcs.csv"
    path.write_text(text)
    return path


def compute_records_by_label(workspace, config):
    workspace.write_file(FUNCTIONS_SOURCE, "mine.py")
    return {key[0]: record for key, record in workspace.compute_records(BASE_CONFIG + config).items()}


@pytest.mark.parametrize(
    "value",
    [
        SCORES,
        np.array(SCORES) + np.diag([np.nan, 1, 1]),
        csr_array(SCORES),
        pd.DataFrame(SCORES),
        pd.DataFrame(SCORES, columns=NAMES),
        SCORE_FRAME.loc[["b", "c", "a"], ["c", "b", "a"]],
        SCORE_TRIPLES,
        pd.DataFrame(SCORE_TRIPLES, columns=["from", "to", "weight"]),
    ],
)
def test_a_function_may_return_scores_in_each_form(value):
    assert convert_to_arc_scores(value, NAMES).tolist() == SCORES


@pytest.mark.parametrize(
    "text",
    [
        SCORE_FRAME.loc[["b", "c", "a"], ["c", "b", "a"]].to_csv(),
        SCORE_FRAME.to_csv(index=False),
        SCORE_FRAME.to_csv(index=False, header=False),
        "from,to,probability\na,b,0.9\nb,a,.1\nb,c,-2e0\n",
        '"","from","to","probability"\n"1","a","b",0.9\n"2","b","a",0.1\n"3","b","c",-2\n',
    ],
)
def test_a_command_may_write_scores_in_each_form(tmp_path, text):
    assert read_arc_scores(write_output(tmp_path, text), NAMES).tolist() == SCORES


def test_an_empty_list_has_no_scores_and_no_edges(tmp_path):
    assert not read_arc_scores(write_output(tmp_path, "from,to,probability\n"), NAMES).any()
    assert not read_pag(write_output(tmp_path, "from,edge,to\n"), NAMES).any()
    assert not convert_to_pag([], NAMES).any()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.full((3, 3), np.nan), "a -> b is NaN"),
        (np.full((3, 3), np.inf), "a -> b is infinite"),
        (np.zeros((2, 3)), r"shape \(2, 3\), but there are 3 variables"),
        (np.zeros((0, 3)), r"shape \(0, 3\)"),
        (None, "returned nothing"),
        ([("a", "b")], "not a matrix of numbers"),
        ([("a", "B", 1)], "'B'"),
        ([("a", "b", "high")], "'high', which is not a number"),
        ([("a", "b", 1), ("a", "b", 0.5)], "listed twice"),
        (SCORE_FRAME.rename(columns={"c": "d"}), "column labels"),
        (SCORE_FRAME.rename(index={"c": "d"}), "row labels"),
        (pd.DataFrame([("a", "b")], columns=["from", "to"]), "one column of values"),
    ],
)
def test_invalid_scores_are_refused(value, message):
    with pytest.raises(BnslError, match=message):
        convert_to_arc_scores(value, NAMES)


@pytest.mark.parametrize(
    "value",
    [
        [("b", "<-o", "a"), ("b", "-->", "c")],
        [(0, "o->", 1), (1, "-->", 2)],
        TETRAD_TEXT,
        CAUSAL_LEARN_MATRIX,
        [[0, 2, 0], [1, 0, 2], [0, 3, 0]],
        make_causal_learn_graph(CAUSAL_LEARN_MATRIX[::-1, ::-1], ["c", "b", "a"]),
        (make_causal_learn_graph(CAUSAL_LEARN_MATRIX, ["X1", "X2", "X3"]), []),
    ],
)
def test_a_function_may_return_a_pag_in_each_form(value):
    assert list_pag_edges(convert_to_pag(value, NAMES), NAMES) == PAG_EDGES


@pytest.mark.parametrize(
    "text", [TETRAD_TEXT, "from,edge,to\na,o->,b\nb,-->,c\n", ",a,b,c\na,0,2,0\nb,1,0,2\nc,0,3,0\n"]
)
def test_a_command_may_write_a_pag_in_each_form(tmp_path, text):
    assert list_pag_edges(read_pag(write_output(tmp_path, text), NAMES), NAMES) == PAG_EDGES


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([("a", "=>", "b")], "'=>' is not a PAG edge"),
        ([("a", "o->", "a")], "from a to itself"),
        ([("a", "o->", "b"), ("b", "o->", "a")], "two different edges"),
        ([[0, 1, 0], [0, 0, 0], [0, 0, 0]], "a mark at only one end"),
        ([[0, 3, 0], [-1, 0, 0], [0, 0, 0]], "not the edge marks of causal-learn or pcalg"),
        ([[0, 2, 0], [2, 0, 0], [0, 0, 0]], "Add 'marks: causal-learn'"),
    ],
)
def test_an_invalid_pag_is_refused(value, message):
    with pytest.raises(BnslError, match=message):
        convert_to_pag(value, NAMES)


def test_probabilities_are_ranked_and_thresholded(workspace):
    workspace.write_file("from,to,probability\nasia,tub,0.4\n", "output.txt")
    records = compute_records_by_label(
        workspace,
        f"""algorithms:
          - {{use: "mine.py:return_dag", label: dag}}
          - {{use: "mine.py:return_cpdag", label: cpdag, returns: cpdag}}
          - {{use: "mine.py:score_arcs", label: "t{{threshold}}", returns: probabilities, threshold: [0.5, 0.8]}}
          - {{use: "mine.py:yield_cycle", label: cycle, returns: probabilities, threshold: 0.7}}
          - {{command: {COPY_COMMAND}, label: command, returns: probabilities, threshold: 0.3}}
          - {{use: hc, bootstrap: 5}}
          - empty
        """,
    )
    metrics = {label: record["metrics"] for label, record in records.items()}
    assert (metrics["t0.5"]["f1"], metrics["t0.8"]["arcs"]) == (1, 0)
    assert records["t0.5"]["seed"] == records["t0.8"]["seed"]
    assert metrics["t0.8"]["auroc"] == metrics["t0.8"]["auprc"] == metrics["dag"]["auroc"] == 1
    assert metrics["t0.8"]["calibration_error"] == pytest.approx(8 * 0.25 / 56)
    assert metrics["cpdag"]["auroc"] == pytest.approx(1 - 0.5 / (8 * 48))
    assert (metrics["empty"]["auroc"], metrics["empty"]["auprc"]) == pytest.approx((0.5, 8 / 56))
    assert records["cycle"]["arcs"] == [["asia", "lung"], ["asia", "tub"], ["tub", "lung"]]
    assert records["cycle"]["output"].strip() == "0.7"
    assert records["command"]["arcs"] == [["asia", "tub"]]
    assert metrics["hc"]["auroc"] > 0.7
    assert {label for label in metrics if "calibration_error" in metrics[label]} == {"t0.5", "t0.8", "command", "hc"}
    assert not any("pag_shd" in values for values in metrics.values())


@pytest.mark.parametrize("keys", ["probabilities, threshold: [0.5, -1]", "pag, marks: tetrad"])
def test_an_invalid_output_setting_is_refused_in_the_config(workspace, keys):
    with pytest.raises(BnslError, match=r"threshold|marks"):
        compute_records_by_label(workspace, f'algorithms: [{{use: "mine.py:score_arcs", returns: {keys}}}]')


def test_a_pag_is_compared_with_the_true_pag(workspace):
    workspace.write_file("Graph Nodes:\ntub;either\n\nGraph Edges:\n1. tub o-> either\n", "output.txt")
    records = compute_records_by_label(
        workspace,
        f"""algorithms:
          - {{use: "mine.py:return_pag", label: oracle, returns: pag}}
          - {{use: "mine.py:return_marks", label: "{{marks}}", returns: pag, marks: [pcalg, causal-learn]}}
          - {{command: {COPY_COMMAND}, label: command, returns: pag}}
        """,
    )
    oracle = records["oracle"]["metrics"]
    assert (oracle["pag_shd"], oracle["arrowhead_f1"], oracle["tail_f1"], oracle["skeleton_f1"]) == (0, 1, 1, 1)
    assert oracle["score_gap"] == pytest.approx(0, abs=1e-6)
    assert (records["pcalg"]["metrics"]["pag_shd"], records["causal-learn"]["metrics"]["pag_shd"]) == (8, 7)
    assert records["pcalg"]["details"]["pag"][0][1] == "<->"
    command = records["command"]["metrics"]
    assert (command["arrowhead_precision"], command["arrowhead_recall"]) == (1, 1 / 5)
    assert (command["adjacency_precision"], command["adjacency_recall"]) == (1, 1 / 8)


@pytest.mark.parametrize(
    ("knowledge", "reason"),
    [
        ("forbidden: [[either, xray]]", "forbidden arc either -> xray"),
        ("required: [[asia, xray]]", "lacks the required arc asia -> xray"),
    ],
)
def test_a_pag_that_violates_the_knowledge_fails(workspace, knowledge, reason):
    workspace.write_file("def learn(data, knowledge): return [('either', '-->', 'xray')]", "pag.py")
    config = f'knowledge: {{{knowledge}}}\nalgorithms: [{{use: "pag.py:learn", label: pag, returns: pag}}]'
    assert reason in compute_records_by_label(workspace, config)["pag"]["reason"]


def test_with_hidden_variables_a_dag_is_judged_by_its_pag(workspace):
    config = "noise: [{hidden: 0.25}]\nalgorithms: [truth, empty, hc, fci]\n"
    metrics = {label: record["metrics"] for label, record in compute_records_by_label(workspace, config).items()}
    assert metrics["truth"]["pag_shd"] == 0
    assert metrics["empty"]["pag_shd"] == metrics["truth"]["arcs"]
    assert all(metrics[label]["pag_shd"] >= metrics[label]["fp"] + metrics[label]["fn"] for label in ("hc", "fci"))
    records = compute_records_by_label(workspace, config + "sid: false")
    assert [label for label, record in records.items() if "pag_shd" in record["metrics"]] == ["fci"]
