"""Learning, querying and forecasting with lags."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from bnsl_cli import BnslError, estimate_effect, learn, load_model
from bnsl_cli.reading.graphs.reading import read_graph_pair

SHOP_ARCS = {
    ("price", "price", 1),
    ("other", "other", 1),
    ("sales", "sales", 1),
    ("price", "sales", 2),
    ("rain", "sales", 0),
}


@pytest.fixture(scope="module")
def shop_directory(simulate_shop, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shop")
    learn(simulate_shop(600)).save(directory)
    return directory


def list_arcs(frame):
    return set(frame[["from", "to", "lag"]].itertuples(index=False, name=None))


def test_random_walks_depend_only_on_their_own_past(cases_directory):
    path = cases_directory / "time-ordered-rows/data.csv"
    learned = learn(path)
    assert list_arcs(learned.to_frame()) == {(name, name, 1) for name in ("price", "level", "stock", "index", "rate")}
    assert "Took 'date' as the time, with 1 lag" in learned.table.notes[0]
    assert (learn(path, table={"time": "none"}).to_frame()["confidence"] > 0.95).sum() > 3


def test_common_trends_and_seasons_are_no_links():
    steps = np.arange(240)
    noise = np.random.default_rng(0).normal(size=(240, 4))
    frame = pd.DataFrame(noise + (steps / 20 + 3 * np.sin(steps * np.pi / 6))[:, None], columns=list("abcd"))
    arcs = learn(frame.assign(month=pd.period_range("2000-01", periods=240, freq="M"))).to_frame()
    assert arcs.query("confidence >= 0.9 and `from` != to").empty


def test_the_files_have_plain_names_and_lags(shop_directory):
    arcs, pairs = (pd.read_csv(shop_directory / name) for name in ("arcs.csv", "pairs.csv"))
    assert arcs.columns[-1] == "lag"
    assert list_arcs(arcs) == SHOP_ARCS
    assert list_arcs(pairs.query("confidence > 0.9 and lag > 0")) == {arc for arc in SHOP_ARCS if arc[2]}
    summary = json.loads((shop_directory / "summary.json").read_text("utf-8"))
    assert (summary["variables"], summary["row_structure"]["lags"]) == (4, 2)
    picture = ElementTree.parse(shop_directory / "network.svg")
    assert len(picture.findall(".//*[@class='node']")) == 4
    assert {"2", "(own lag 1)"} <= {element.text for element in picture.findall(".//{*}text")}


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "hc", "score": "mixture", "bootstrap": 5},
        {"algorithm": "pc", "test": "mixed-lr"},
        {"algorithm": "tabu"},
    ],
)
def test_other_algorithms_find_the_lagged_arc(simulate_shop, options):
    frame = simulate_shop(600)
    learned = pickle.loads(pickle.dumps(learn(frame, **options)))
    assert ("price", "sales", 2) in list_arcs(learned.to_frame())
    assert len(learned.model.forecast(frame, 2)) == 8


def test_missing_cells_and_rows_leave_the_arcs(simulate_shop):
    frame = simulate_shop(600)
    rng = np.random.default_rng(0)
    frame = frame.mask(rng.random(frame.shape) < 0.03)[rng.random(600) > 0.03]
    learned = learn(frame)
    assert list_arcs(learned.to_frame().query("confidence > 0.9")) == SHOP_ARCS
    assert learned.model.forecast(frame.assign(price=np.nan), 2)["prediction"].notna().all()


def test_knowledge_about_a_column_holds_at_every_lag(simulate_shop):
    arcs = list_arcs(learn(simulate_shop(), knowledge={"roots": ["sales"]}).to_frame())
    assert {arc for arc in arcs if arc[1] == "sales"} == {("sales", "sales", 1)}


def test_queries_follow_an_intervention_through_the_steps(shop_directory):
    model = load_model(shop_directory)

    def compute_effect(target, cause, keyword="do"):
        high, low = (model.query(target, **{keyword: {cause: value}}).mean for value in (1, -1))
        return (high - low) / 2

    # The price acts directly after two steps, and after three also through its own past and that of the sales.
    assert compute_effect("sales", "price[t-2]") == pytest.approx(-0.8, abs=0.12)
    assert compute_effect("sales[t+3]", "price") == pytest.approx(-0.8 * (0.6 + 0.5), abs=0.15)
    assert compute_effect("sales", "price[t-3]") == pytest.approx(-0.8 * (0.6 + 0.5), abs=0.15)
    assert compute_effect("sales", "price[t-1]") == pytest.approx(0, abs=0.12)
    assert compute_effect("sales", "price[t-1]", "given") < -0.4
    with pytest.raises(BnslError, match="limit is 50"):
        model.query("sales[t+99]")


def test_forecasts_match_the_generating_process_and_cover(simulate_shop, shop_directory):
    series = [simulate_shop(43, seed).assign(date=pd.date_range("2022-01-01", periods=43)) for seed in range(1, 26)]
    model = load_model(shop_directory)
    forecasts = pd.concat(model.forecast(frame[:40], 3, "sales") for frame in series)
    assert forecasts["date"].tolist()[:3] == ["2022-02-10", "2022-02-11", "2022-02-12"]
    expected = [0.5 * frame["sales"][39] - 0.8 * frame["price"][38] + 0.75 for frame in series]
    assert np.abs(forecasts.query("step == 1")["prediction"] - expected).mean() < 0.15
    future = np.concatenate([frame["sales"][40:] for frame in series])
    assert 0.82 <= ((forecasts["low"] <= future) & (future <= forecasts["high"])).mean() <= 0.97


def test_a_growing_series_is_forecast_beyond_its_range_for_each_group():
    noise = np.random.default_rng(0).normal(size=(2, 100))
    values = (1 + noise / 3).cumsum(axis=1) + np.array([[0], [20]])
    frame = pd.DataFrame(
        {"plant": np.repeat(["a", "b"], 100), "year": np.tile(np.arange(1900, 2000), 2), "size": values.ravel()}
    )
    forecast = learn(frame).model.forecast(frame, 10).query("step == 10")
    assert forecast[["plant", "year"]].values.tolist() == [["a", "2009"], ["b", "2009"]]
    assert forecast["prediction"].tolist() == pytest.approx(values[:, -1] + 10, abs=2)


def test_predictions_take_their_lags_from_earlier_rows(simulate_shop, shop_directory):
    frame = simulate_shop(100, seed=1)
    model = load_model(shop_directory)
    predictions = model.predict(frame[::-1], "sales")["prediction"].sort_index()
    assert (predictions - frame["sales"])[2:].std() < 1.15
    assert np.allclose(model.predict(frame.set_index("date")[::-1], "sales")["prediction"].sort_index(), predictions)
    with pytest.warns(UserWarning) as notes:
        model.predict(frame.drop(columns="date")[:3], "sales")
    assert "no row has a known past" in str(notes[0].message)


def test_a_prediction_after_a_gap_uses_the_last_value_but_never_its_own(simulate_shop, shop_directory):
    frame = simulate_shop(20).drop(index=[10, 11]).assign(other=[5.0] * 10 + [-5.0] * 8)
    predictions = load_model(shop_directory).predict(frame, "other")["prediction"]
    assert predictions[[12, 13]].tolist() == pytest.approx([4.5, -4.5], abs=0.7)
    assert abs(predictions[0]) < 2.5


def test_an_outlier_is_judged_against_its_past(simulate_shop, shop_directory):
    frame = simulate_shop(100, seed=1)
    frame.loc[99, "other"] = frame.loc[98, "other"] - 6 * np.sign(frame.loc[98, "other"])
    with pytest.warns(UserWarning, match="2 row.s. lack some earlier values"):
        scores = load_model(shop_directory).log_likelihood(frame)
    assert scores["log_likelihood"].isna().tolist() == [True] * 2 + [False] * 98
    assert (scores["log_likelihood"].idxmin(), scores["most_surprising"][99]) == (99, "other")


def test_graph_files_keep_their_lags(shop_directory, tmp_path):
    (tmp_path / "true.csv").write_text("from,to,lag\nprice,sales,1\nsales,sales,1\nrain,sales,0\n")
    learned, truth = read_graph_pair(str(shop_directory), str(tmp_path / "true.csv"))
    assert set(truth.pairs()) - set(learned.pairs()) == {("price[t-1]", "sales")}
    assert len(learned.pairs()) == len(SHOP_ARCS)


def test_validation_trains_only_on_earlier_rows(simulate_shop, monkeypatch):
    from bnsl_cli.pipeline import cross_validation

    folds = []
    iterate_folds = cross_validation.iterate_folds
    monkeypatch.setattr(cross_validation, "iterate_folds", lambda *args: folds.extend(iterate_folds(*args)) or folds)
    learned = learn(simulate_shop().sample(frac=1, random_state=0), target="other", chains=2)
    assert learned.validation.measures["rmse"] == pytest.approx(1, abs=0.15)
    assert learned.validation.baseline["rmse"] == pytest.approx(1, abs=0.15)
    steps = learned.table.data.design.steps
    assert [steps[training].max() < steps[test].min() for training, test in folds] == [True] * 5


def test_an_effect_is_adjusted_for_the_past(simulate_shop):
    result = estimate_effect(simulate_shop(600), "rain", "sales")
    assert {"sales[t-1]", "price[t-2]"} <= set(result.adjustment_set)
    assert result.contrasts[0].estimate == pytest.approx(1.5, abs=0.2)
    assert any("effect of price[t-2]" in note for note in estimate_effect(simulate_shop(), "price", "sales").notes)


def test_the_page_agrees_with_a_query_on_lagged_evidence(shop_directory, open_page):
    page = open_page(shop_directory / "report.html")
    assert "2 steps earlier" in page.locator('.variable[data-kind=past][aria-label="price[t-2]"]').text_content()
    page.locator('.variable[aria-label="price[t-2]"] .heading').press("Enter")
    field = page.locator("#number")
    field.fill("2")
    field.press("Enter")
    page.locator('.variable[aria-label="sales"] .heading').press("Enter")
    page.wait_for_selector("#workbench[aria-busy=false]")
    mean = float(page.locator("#inspector-answer > table tbody tr").get_attribute("data-numbers").split(",")[0])
    assert mean == pytest.approx(load_model(shop_directory).query("sales", {"price[t-2]": 2}).mean, abs=0.05)
