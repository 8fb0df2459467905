"""bnsl learn, bnsl sample and bnsl compare."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bnsl_cli import sample
from bnsl_cli.version import __version__


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_sample_writes_the_same_rows_as_the_api(run_bnsl):
    assert read_rows("asia.csv") == sample("asia", 1000, seed=1).to_dict("records")
    run_bnsl("sample asia --rows 50 --datasets 3")
    files = sorted(Path("datasets").glob("*.csv"))
    assert [path.name for path in files] == [f"asia-50-seed0-{n}.csv" for n in (1, 2, 3)]
    assert len({path.read_text() for path in files}) == 3


def test_learn_writes_consistent_output_files(run_bnsl):
    Path("k.yaml").write_text("tiers: [[asia, smoke], [tub, lung, bronc]]")
    output = run_bnsl("learn asia.csv -a hc --set score=bic --knowledge k.yaml --bootstrap 10 --seed 3 --format net")
    directory = Path("results/asia-learned")
    assert str(directory / "report.html") in output
    summary = json.loads((directory / "summary.json").read_text())
    assert (summary["algorithm"], summary["parameters"]["score"], summary["seed"]) == ("hc", "bic", 3)
    assert [column["name"] for column in summary["columns"]] == list(read_rows("asia.csv")[0])
    arc = next(row for row in read_rows(directory / "arcs.csv") if (row["from"], row["to"]) == ("smoke", "bronc"))
    assert list(arc.values())[2:5] == ["1.0", "1.0", "knowledge"]
    sources = (directory, directory / "network.net", directory / "arcs.csv")
    assert len({run_bnsl(f"compare {form} asia --json") for form in sources}) == 1

    run_bnsl("learn asia.csv -a hc")
    assert not (directory / "network.net").exists()
    assert {row["confidence"] for row in read_rows(directory / "arcs.csv")} == {""}


def test_reading_options_appear_in_the_summary(run_bnsl):
    Path("t.csv").write_text(
        "[red]x,a=b,y\n" + "".join(f"{n}.5,{n % 2},{['Yes', 'yes', '?'][n % 3]}\n" for n in range(30))
    )
    output = run_bnsl("learn t.csv -a hc --column [red]x=cuts:10 --column a=b=ignore --missing=-")
    for expected in ("[red]x", "< 10 | ≥ 10", "left out", "? | Yes", "merged 'Yes', 'yes'"):
        assert expected in " ".join(output.split())


def test_warning_appears_in_stdout_summary_and_report(run_bnsl):
    output = run_bnsl("learn asia.csv -a ga --set generations=100000 --cpu-limit 0.01 --out out")
    for text in (output, Path("out/summary.json").read_text(), Path("out/report.html").read_text("utf-8")):
        assert "stopped at its CPU limit" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn none.csv", "none.csv: cannot be read"),
        ("learn asia.csv -a opt0ss", "not a network"),
        ("learn asia.csv -a hc --set score", "KEY=VALUE"),
        ("learn asia.csv -a hc --set seed=1", "'seed' is not a known setting"),
        ("learn asia.csv --format dne", "no format 'dne'"),
        ("learn asia.csv --column smoke=three", "write categorical"),
        ("learn asia.csv --separator ;", "has one column"),
        ("learn asia.csv --out asia.csv", "is a file"),
        ("learn asia.csv --knowledge none.yaml", "none.yaml: cannot be read"),
        ("learn asia.csv -a hc --set significance=0.1", "'significance' has no effect on hc"),
        ("learn asia.csv -a hc --set score=bic --set ess=10", "unless score is bdeu"),
        ("learn asia.csv --roots smok", "In --roots: There is no variable 'smok'"),
        ("learn asia.csv -a mwst --roots smoke", "does not support the constraint 'roots'"),
        ("learn asia.csv --weights smoke", "in 'smoke' is not a count"),
        ("sample asai", "Did you mean 'asia'"),
        ("sample asia --out a.xlsx", "writes CSV"),
        ("compare asia.csv asia", "'from' and 'to'"),
        ("compare cancer asia", "There is no variable"),
        ("compare asia asia --out asia.csv", "is SVG"),
    ],
)
def test_invalid_input_prints_an_error_and_writes_nothing(run_bnsl, command, message):
    assert message in run_bnsl(command, expected_status=2)
    assert list(Path().glob("[!.]*")) == [Path("asia.csv")]


def test_compare_reports_metrics_and_differences(run_bnsl):
    Path("true.csv").write_text("From;To\na;b\nb;c\nc;d\n")
    Path("learned.csv").write_text("from,to\na,b\nc,b\na,e\n")
    metrics = json.loads(run_bnsl("compare learned.csv true.csv --json"))["metrics"]
    assert (metrics["f1"], metrics["skeleton_f1"], metrics["dag_shd"]) == pytest.approx((1 / 3, 2 / 3, 3))
    assert "1 reversed: c -> b" in run_bnsl("compare learned.csv true.csv")
    assert "c → d: missing" in Path("differences.svg").read_text("utf-8")
    Path("learned.csv").write_text("from,to\nsmoke,lung\nsmoke,brnc\n")
    assert "learned.csv, line 3" in run_bnsl("compare learned.csv asia", expected_status=2)


def test_the_files_depend_on_neither_hash_seed_nor_jobs_nor_locale(run_bnsl):
    Path("asia.csv").write_text(Path("asia.csv").read_text().replace("smoke", "fumé").replace("yes,", ",", 50), "utf-8")
    script = (
        "import atexit, sys; from bnsl_cli.cli.app import main; "
        "heavy = {'pandas', 'pgmpy', 'matplotlib', 'networkx'}; "
        "atexit.register(lambda: print(heavy & set(sys.modules))); main()"
    )
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for jobs, locale in (("1", {}), ("2", ascii_locale)):
        command = f"learn asia.csv -a hc --bootstrap 4 --jobs {jobs} --out {jobs}".split()
        environment = os.environ | locale | {"PYTHONHASHSEED": jobs}
        assert subprocess.check_output([sys.executable, "-c", script, *command], env=environment).endswith(b"set()\n")
    for name in ("arcs.csv", "network.bif", "network.svg", "network.dot", "model.json"):
        assert Path("1", name).read_bytes() == Path("2", name).read_bytes()


def test_compare_distinguishes_an_output_directory_from_a_bundled_network(run_bnsl):
    run_bnsl("learn asia.csv -a mwst --out asia")
    result = run_bnsl("compare asia asia --json")
    assert result == run_bnsl("compare asia/arcs.csv asia --json")
    assert json.loads(result)["metrics"]["skeleton_f1"] < 1


def extract_option(output, option):
    return re.search(rf"{option} ('[^']*'|\S*\w)", output)[0]


def read_column_summaries(directory="results/t-learned"):
    return {column["name"]: column for column in json.loads(Path(directory, "summary.json").read_text())["columns"]}


def test_hinted_missing_value_options_take_effect(run_bnsl, cases_directory):
    shutil.copy(cases_directory / "missing-advice/data.csv", "t.csv")
    output = run_bnsl("learn t.csv -a hc")
    assert read_column_summaries()["hours"]["missing_markers"] == ["#NULL!", "-9"]
    run_bnsl(f"learn t.csv -a hc {extract_option(output, '--column')}")
    assert read_column_summaries()["hours"]["missing_markers"] == ["#NULL!"]
    for options in (
        "--missing=NA,-9",
        "--missing=x " + extract_option(run_bnsl("learn t.csv -a hc --missing=x"), "--column"),
    ):
        assert "Warning" not in run_bnsl(f"learn t.csv -a hc {options}")
        assert read_column_summaries()["hours"]["missing_markers"] == ["#NULL!", "-9"]


def test_a_column_takes_several_settings(run_bnsl):
    Path("t.csv").write_text("a=b,y\n" + '"x, y",1\n>=5,2\nz,1\nw,2\n' * 5)
    run_bnsl("learn t.csv -a hc --column 'a=b=order:z|X, Y|unused|>=5' --column a=b=missing:w")
    assert (read_column_summaries()["a=b"]["states"], read_column_summaries()["a=b"]["missing"]) == (
        ["z", "x, y", ">=5"],
        5,
    )
    assert "lacks its state 'w'" in run_bnsl("learn t.csv --column 'a=b=order:z|x, y|>=5'", expected_status=2)


def test_roots_and_leaves_constrain_the_arcs(run_bnsl):
    run_bnsl("learn asia.csv -a hc --roots either,dysp --leaves smoke --out out")
    arcs = read_rows("out/arcs.csv")
    assert {"either", "dysp"} <= {arc["from"] for arc in arcs} - {arc["to"] for arc in arcs}
    assert "smoke" in {arc["to"] for arc in arcs} - {arc["from"] for arc in arcs}


def test_tan_reports_its_class_variable(run_bnsl):
    assert "took 'dysp' as the class" in run_bnsl("learn asia.csv -a tan --out out")
    assert sum(arc["from"] == "dysp" for arc in read_rows("out/arcs.csv")) == 7
    Path("asia.csv").write_text(Path("asia.csv").read_text().replace("lung", "Outcome"))
    assert "took 'Outcome' as the class" in run_bnsl("learn asia.csv -a tan")
    assert "as the class" not in run_bnsl("learn asia.csv -a tan --set class_variable=tub")


def test_an_error_shows_no_control_codes(run_bnsl):
    assert "\x1b" not in run_bnsl("learn asia.csv -a \x1b[2J", expected_status=2)


def test_version_option_prints_the_version(run_bnsl):
    assert run_bnsl("--version") == f"bnsl {__version__}\n"


def test_latent_variables_can_be_turned_off_and_scored(run_bnsl, cases_directory):
    table = shlex.quote(str(cases_directory / "latent-trait/data.csv"))
    assert "latent_1 is behind q" in run_bnsl(f"learn {table} --out trait")
    assert "latent" not in run_bnsl(f"learn {table} --latent none --out items")
    assert "--latent needs" in run_bnsl(f"learn {table} --latent 1 -a tabu", 2)
    run_bnsl(f"predict trait {table} --latent-scores")
    assert Path("data-latent.csv").read_text("utf-8").startswith("latent_1,latent_1_low,latent_1_high")
    assert "--latent 1" in run_bnsl(f"predict items {table} --latent-scores", 2)
