import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import BnslError, learn, load_model, sample
from bnsl_cli.pipeline import cross_validation
from bnsl_cli.reading.tables.subsets import build_subset_table

FROZEN_DIRECTORY = Path(__file__).parents[1] / "frozen"


def test_a_saved_or_pickled_model_gives_identical_results(clinic_network, tmp_path):
    clinic_network.save(tmp_path)
    for target in ("diabetes", "blood_pressure"):
        expected = clinic_network.model.query(target, {"glucose": 130}, {"smoker": "yes"})
        for model in (load_model(tmp_path), pickle.loads(pickle.dumps(clinic_network.model))):
            assert model.query(target, {"glucose": 130}, {"smoker": "yes"}).to_dict() == expected.to_dict()


def test_raw_values_recover_the_generating_distribution(clinic_network):
    result = clinic_network.model.query("diabetes", {"Glucose": "130 mg/dl", "BMI": "30,0"})
    low, high = result.intervals["yes"]
    assert result.probabilities["yes"] == pytest.approx(1 / (1 + np.exp(1.9 - 0.06 * 30 - 0.07 * 2)), abs=0.08)
    assert low < result.probabilities["yes"] < high < low + 0.2
    pressure = clinic_network.model.query("blood_pressure", {"age": 70, "bmi": 28, "smoker": "N"})
    assert pressure.mean == pytest.approx(134, abs=2)
    assert pressure.quantiles["0.95"] - pressure.quantiles["0.05"] == pytest.approx(3.29 * 11, rel=0.1)


def test_a_value_outside_the_training_range_is_clipped_with_a_note(clinic_network):
    result = clinic_network.model.query("diabetes", {"age": 200})
    assert result.probabilities == clinic_network.model.query("diabetes", {"age": 79}).probabilities
    assert "no age above 79" in result.notes[0]


@pytest.mark.parametrize("algorithm", ["posterior", "hc"])
def test_an_undetermined_direction_gives_alternatives_unless_constrained(cases_directory, algorithm):
    frame = pd.read_csv(cases_directory / "trial-direction/data.csv")
    marginal_frequency = (frame.rating == 5).mean()
    treated_frequency = (frame.rating[frame.treated == 1] == 5).mean()
    result = learn(frame, algorithm).model.query("rating", do={"treated": 1})
    alternatives = {
        hypothesis: alternative.probabilities["5"] for hypothesis, alternative in result.alternatives.items()
    }
    expected = {"treated is a cause of rating": treated_frequency, "treated is no cause of rating": marginal_frequency}
    assert alternatives == pytest.approx(expected, abs=0.015)
    assert result.intervals["5"][0] < marginal_frequency < treated_frequency < result.intervals["5"][1]
    constrained = learn(frame, algorithm, knowledge={"roots": ["treated"]}).model.query("rating", do={"treated": 1})
    assert not constrained.alternatives
    assert constrained.probabilities["5"] == pytest.approx(treated_frequency, abs=0.015)


def test_intervals_have_about_90_percent_coverage():
    true_model = load_model("asia")
    covered = []
    queries = [("dysp", {"smoke": "yes"}), ("smoke", {"bronc": "no"}), ("lung", {"xray": "yes"}), ("xray", {})]
    for seed in range(20):
        model = learn(sample("asia", 500, seed), chains=2).model
        for target, given in queries:
            low, high = model.query(target, given).intervals["yes"]
            covered.append(low <= true_model.query(target, given).probabilities["yes"] <= high)
    assert 0.8 <= np.mean(covered) <= 0.98


def test_a_directory_without_model_json_accepts_continuous_evidence(tmp_path):
    frame = pd.DataFrame({"dose": np.arange(300) / 10 % 7.3})
    frame["ill"] = np.where(frame.dose > 4.9, "Yes", "No")
    learn(frame, "hc", knowledge={"roots": ["dose"]}).save(tmp_path)
    # Reduce the directory to the files and keys of bnsl 0.1.0.
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    (tmp_path / "summary.json").write_text(json.dumps({"columns": summary["columns"]}))
    (tmp_path / "model.json").unlink()
    (tmp_path / ".bnsl-files.json").unlink()
    model = load_model(tmp_path)
    assert (
        model.query("ill", {"dose": 7}).probabilities["Yes"]
        > 0.8
        > 0.05
        > model.query("ill", {"dose": 1}).probabilities["Yes"]
    )
    assert "learn again" in model.query("ill", do={"dose": 7}).notes[0]


@pytest.mark.parametrize("directory", ["format-1-outputs/learned", "model-1"])
def test_stored_directories_can_be_queried(directory):
    result = load_model(FROZEN_DIRECTORY / directory).query("dysp", {"bronc": "yes"})
    assert result.probabilities["yes"] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text[:1000], "corrupt"),
        (lambda text: text.replace("SparseTable", "Path"), "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"format": 99}), "format 99"),
        (lambda text: "[]", "corrupt"),
    ],
)
def test_a_corrupt_model_raises_an_error(tmp_path, corrupt_text, message):
    path = Path(shutil.copy(FROZEN_DIRECTORY / "model-1/model.json", tmp_path))
    path.write_text(corrupt_text(path.read_text()))
    with pytest.raises(BnslError, match=message):
        load_model(tmp_path)


def test_predictions_equal_queries_and_keep_their_rows(clinic_network, clinic):
    new_rows = clinic.iloc[[5, 3, 8]].assign(glucose=[120, np.nan, 90]).drop(columns="smoker")
    with pytest.warns(UserWarning, match="lacks 'smoker'"):
        predictions = clinic_network.model.predict(new_rows, "diabetes")
    assert list(predictions) == ["patient", "prediction", "p_no", "p_yes"]
    assert predictions.index.tolist() == [5, 3, 8]
    for row, probability in zip(
        new_rows.drop(columns=["patient", "diabetes"]).to_dict("records"), predictions.p_yes, strict=True
    ):
        given = {name: value for name, value in row.items() if value == value}
        assert probability == pytest.approx(
            clinic_network.model.query("diabetes", given).probabilities["yes"], abs=0.03
        )


def test_imputation_changes_only_missing_values_and_outperforms_the_mean(clinic_network, clinic):
    incomplete = clinic.assign(
        blood_pressure=clinic.blood_pressure.mask(clinic.index < 200), sex=clinic.sex.mask(clinic.index < 9)
    )
    imputed = clinic_network.model.predict(incomplete)
    assert imputed.notna().all(axis=None)
    assert imputed.mask(incomplete.isna()).equals(incomplete)
    assert (imputed.blood_pressure - clinic.blood_pressure)[:200].std() < 0.9 * clinic.blood_pressure.std()


def test_violations_are_reported_for_a_wrong_graph_only():
    frame = sample("asia", 20_000)
    true_arcs = [("smoke", "lung"), ("smoke", "bronc"), ("lung", "either"), ("tub", "either"), ("either", "xray")]
    assert learn(frame, graph=true_arcs).objections == []
    misspecified = learn(frame, graph=[*true_arcs[:1], *true_arcs[2:], ("tub", "bronc")])
    assert misspecified.arcs == sorted([*true_arcs[:1], *true_arcs[2:], ("tub", "bronc")])
    violations = {
        (violation.kind, *sorted((violation.first, violation.second))) for violation in misspecified.objections
    }
    assert {("missing", "bronc", "smoke"), ("unsupported", "bronc", "tub")} <= violations


@pytest.mark.parametrize(("algorithm", "table"), [("posterior", None), ("hc", None), ("hc", {"bins": 5})])
def test_cross_validation_finds_signal_and_no_signal_in_noise(clinic, algorithm, table):
    validation = learn(clinic[:400], algorithm, target="Diabetes", table=table).validation
    assert validation.measures["auc"] > 0.7
    assert validation.measures["log_loss"] < validation.baseline["log_loss"]
    assert sum(calibration_bin.rows for calibration_bin in validation.calibration) == 400
    noise = pd.DataFrame(np.random.default_rng(0).integers(3, size=(100, 12))).add_prefix("v")
    assert learn(noise, "hc", score="aic", target="v0").validation.measures["auc"] < 0.6


def test_cross_validation_never_trains_on_a_held_out_row(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "y": rng.choice(["a", "b"], 60)})
    learned = learn(frame, graph=[("x", "y")])
    training_sets = []
    held_out_sets = []

    def learn_fold(training_table):
        training_sets.append(set(training_table.data.continuous_values["x"]))
        return learned.model._ensemble

    def record_prediction(ensemble, values, target, seed):
        held_out_sets.append(set(values[ensemble.get_variable_index("x")]))
        return np.full((values.shape[1], 2), 0.5)

    monkeypatch.setattr(cross_validation, "predict_values", record_prediction)
    cross_validation.cross_validate(learned.table, "y", learn_fold, 0)
    assert sorted(value for values in held_out_sets for value in values) == sorted(frame.x)
    for training, held_out in zip(training_sets, held_out_sets, strict=True):
        assert training == set(frame.x) - held_out


def test_each_fold_is_discretised_separately(clinic):
    table = learn(clinic, "hc").table
    fold_table = build_subset_table(table, np.flatnonzero(clinic.age < 50), "bmi")
    full_cuts = {decision.name: decision.cuts for decision in table.decisions}
    fold_cuts = {decision.name: decision.cuts for decision in fold_table.decisions}
    assert max(fold_cuts["age"]) < 50 < max(full_cuts["age"])
    assert fold_cuts["bmi"] == full_cuts["bmi"]


def test_a_continuous_target_gets_regression_metrics(clinic):
    metrics = learn(clinic[:400], target="blood_pressure").validation.measures
    assert metrics["rmse"] == pytest.approx(11, rel=0.15)
    assert metrics["coverage"] == pytest.approx(0.9, abs=0.05)


def test_a_thresholded_column_is_predicted_almost_deterministically(clinic):
    learned = learn(
        clinic[["blood_pressure"]][:200].assign(high=lambda frame: frame.blood_pressure >= 130),
        graph=[("blood_pressure", "high")],
    )
    assert learned.model.query("high", {"blood_pressure": 127}).probabilities["True"] < 0.1
    assert learned.model.query("high", {"blood_pressure": 110}).intervals["True"][1] < 0.02
    assert learned.to_frame().effect_low[0] > 0.95


def test_duplicate_rows_get_equal_predictions_and_outliers_get_a_warning(clinic_network):
    with pytest.warns(UserWarning) as notes:
        predictions = clinic_network.model.predict(
            pd.DataFrame({"glucose": [5.5, 120, 120], "prediction": list("abc")}), "diabetes"
        )
    assert predictions.p_yes[1] == predictions.p_yes[2]
    assert predictions["prediction (given)"].tolist() == list("abc")
    assert "In 1 row(s), 'glucose' is far outside" in str(notes[0].message)


def test_query_results_respect_the_arc_threshold():
    learned = learn(sample("child", 100), threshold=0.999)
    isolated_name = next(name for name in learned.names if not any(name in arc for arc in learned.arcs))
    state = learned.network.states[learned.names.index(isolated_name)][0]
    assert learned.model.query("Disease", {isolated_name: state}).probabilities == pytest.approx(
        learned.model.query("Disease").probabilities
    )
