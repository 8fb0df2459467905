"""bnsl query and bnsl predict, and the options of bnsl learn that relate to them."""

import csv
import json
import re
from pathlib import Path

import pytest


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_query_prints_a_table_or_json(run_bnsl):
    assert "10.0%" in run_bnsl("query asia lung --given smoke=yes")
    result = json.loads(run_bnsl("query asia smoke --given dysp=YES --do 'lung = yes' --json"))
    assert result["probabilities"]["yes"] == pytest.approx(0.82 / (0.82 + 0.76))


def test_query_prints_joint_tables_explanations_and_rankings(run_bnsl):
    assert re.search(r"yes +yes +6\.0%", run_bnsl("query asia lung bronc --given 'smoke!=no'"))
    result = json.loads(run_bnsl("query asia lung bronc --given smoke=yes --json"))
    assert result["joint"][0] == {"states": {"lung": "yes", "bronc": "yes"}, "probability": pytest.approx(0.06)}
    assert re.search(r"bronc +yes", run_bnsl("query asia --most-probable --given dysp=yes"))
    assert run_bnsl("query asia lung --most-informative").splitlines()[2].startswith("either")


def test_sample_and_score_rows_of_a_learned_directory(run_bnsl):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n}.5,{2 * n + n % 3}.25\n" for n in range(60)))
    run_bnsl("learn t.csv --out t")
    run_bnsl("sample t --rows 50 --given 'x>40'")
    rows = read_rows("datasets/t-50-seed0-given.csv")
    assert len(rows) == 50
    assert all(float(row["x"]) > 40 and float(row["y"]) > 70 for row in rows)
    Path("new.csv").write_text("id,x,y\na,10,21\nb,10,2100\n")
    run_bnsl("predict t new.csv --log-likelihood")
    ordinary, outlier = read_rows("new-scored.csv")
    assert (outlier["id"], outlier["most_surprising"]) == ("b", "y")
    assert float(outlier["log_likelihood"]) < float(ordinary["log_likelihood"]) - 100


def test_names_and_states_may_contain_equals_signs(run_bnsl):
    Path("t.csv").write_text("a=b,y\n" + ">=5,=u\n<5,v\n" * 20)
    run_bnsl("learn t.csv -a hc --out t")
    assert json.loads(run_bnsl("query t y --given a=b=>=5 --json"))["probabilities"]["=u"] > 0.9
    run_bnsl("predict t t.csv --target y --out p.csv")
    assert read_rows("p.csv")[0]["prediction"] == "'=u"


def test_predict_writes_every_row(run_bnsl):
    Path("new.csv").write_text("id;Smoke;either;tub\n1;yes;;\n;;;\n\n3;cigars;;\n4;no;no;yes\n")
    run_bnsl("predict asia new.csv --target lung --out p.csv")
    rows = read_rows("p.csv")
    assert list(rows[0]) == ["id", "prediction", "p_yes", "p_no"]
    assert [row["p_yes"] for row in rows] == ["0.1", "0.055", "0.055", ""]
    run_bnsl("predict asia new.csv")
    assert Path("new-filled.csv").read_text().splitlines()[3:] == ["", "3;cigars;no;no", "4;no;no;yes"]


def test_learn_summary_fits_80_by_24_characters(run_bnsl):
    lines = run_bnsl("learn asia.csv --target dysp --out o --format pdf,png").splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) <= 24
    assert "dysp" in lines[1]
    assert "goes from" in lines[2]
    assert json.loads(Path("o/summary.json").read_text())["validation"]["measures"]["auc"] > 0.8
    assert "bronc" in Path("o/neighbourhood.svg").read_text("utf-8")
    assert ">asia<" not in Path("o/neighbourhood.svg").read_text("utf-8")
    assert Path("o/network.pdf").read_bytes().startswith(b"%PDF")
    assert Path("o/network.png").read_bytes().startswith(b"\x89PNG")


def test_learn_fits_a_graph_file(run_bnsl):
    Path("mine.dot").write_text("digraph { smoke -> lung; bronc -> dysp }")
    assert "depend on each other" in run_bnsl("learn asia.csv --graph mine.dot --out o")
    assert {(row["from"], row["direction_from"]) for row in read_rows("o/arcs.csv")} == {
        ("smoke", "knowledge"),
        ("bronc", "knowledge"),
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("query asia", "Name a target"),
        ("query asia lung lung", "distinct"),
        ("query asia lung --most-probable", "takes no target"),
        ("query asia lung tub --most-informative", "one target"),
        ("sample asia --do smoke=yes,no", "one value"),
        ("sample asia --given tub=yes --given either=no", "impossible"),
        ("predict asia asia.csv --log-likelihood --target lung", "no --target"),
        ("query asia lng", "Did you mean 'lung'"),
        ("query asia lung --given smoke", "NAME=VALUE"),
        ("query asia lung --given smoke=often", "Choose from: yes, no"),
        ("query asia lung --given smoke=", "not a value"),
        ("query asia lung --given lung=yes", "specified twice"),
        ("query asia lung --given smoke=yes --do smoke=no", "specified twice"),
        ("query asia xray --given tub=yes --given either=no", "impossible"),
        ("query ecoli70 aceB --given icdA=high", "Specify a number"),
        ("query . lung", "neither model.json nor network.bif"),
        ("query asia.csv lung", "asia.csv"),
        ("predict asia asia.csv --target lung --out asia.csv", "is the input table"),
        ("predict asia asia.csv --out p.xlsx", "CSV"),
        ("predict alarm asia.csv", "none of the model's variables"),
        ("learn asia.csv --target lng", "Did you mean 'lung'"),
        ("learn asia.csv --graph asia -a hc", "no search"),
        ("learn asia.csv --graph cancer", "There is no variable"),
        ("learn asia.csv --graph '[smoke|lung][lung|smoke]'", "without a direction"),
        ("learn asia.csv --graph '[smoke|lung][lung|tub][tub|smoke]'", "cycle"),
    ],
)
def test_invalid_input_prints_an_error_and_writes_nothing(run_bnsl, command, message):
    assert message in run_bnsl(command, expected_status=2)
    assert list(Path().glob("[!.]*")) == [Path("asia.csv")]


def test_predict_preserves_decimal_marks_and_empty_rows_of_one_column(run_bnsl):
    Path("t.csv").write_text("x;y\n" + "".join(f"{n},5;{2 * n + n % 3},25\n" for n in range(60)) + ";30,25\n")
    run_bnsl("learn t.csv --out t")
    run_bnsl("predict t t.csv")
    assert re.fullmatch(r"1[45](,\d+)?;30,25", Path("t-filled.csv").read_text().splitlines()[-1])
    Path("one.csv").write_text("x\n10,5\n\n50,5\n\n")
    run_bnsl("predict t one.csv --target y --out p.csv")
    assert [float(row["prediction"]) for row in read_rows("p.csv")] == pytest.approx([21, 60, 101], abs=3)
