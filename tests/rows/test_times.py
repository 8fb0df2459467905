"""Reading times, and deciding whether a table is a time series."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnsl_cli import BnslError, learn
from bnsl_cli.api.learning import load_table
from bnsl_cli.data.lags import format_lagged_name, split_lagged_name
from bnsl_cli.data.time_scale import TimeScale
from bnsl_cli.reading.formats.frames import convert_frame
from bnsl_cli.reading.rows.dependence import find_earlier_rows
from bnsl_cli.reading.rows.structuring import apply_row_structure
from bnsl_cli.reading.rows.times import parse_times


def read_structure(frame, **settings):
    return apply_row_structure(load_table(frame, settings), (), allows_lags=True)


def convert_texts(*columns, names=("year", "month", "day")):
    """Return the steps of the times that `columns` spell, and the time that follows the last."""
    times = parse_times(convert_frame(pd.DataFrame(dict(zip(names, columns, strict=False)))).columns)
    groups = np.zeros(len(times.values), int)
    scale = TimeScale.from_times(times, groups)
    return scale.convert_to_steps(times.values, groups).tolist(), scale.format_later_time(times.values[-1], 1)


@pytest.mark.parametrize(
    ("frequency", "date_format"),
    [
        *(("D", text) for text in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d")),
        *(("MS", text) for text in ("%d/%m/%Y", "%m/%d/%Y", "%Y-%m", "%b %Y", "%YM%m", "%Y%m", "%b-%y", "%m/%Y")),
        *((frequency, "%Y-%m-%d") for frequency in ("ME", "QE", "YS", "B", "W")),
        ("h", "%Y-%m-%dT%H:%M:%SZ"),
        ("15min", "%d/%m/%Y %H:%M"),
        ("W-MON", "%G-W%V"),
    ],
)
def test_each_spelling_of_regular_dates_gives_consecutive_steps(frequency, date_format):
    dates = pd.date_range("2019-12-01", periods=41, freq=frequency)
    steps, next_time = convert_texts(dates[:-1].strftime(date_format))
    assert steps == list(range(40))
    assert pd.Timestamp(next_time) == dates[-1]


def test_quarters_decimal_years_and_parts_of_a_date_give_consecutive_steps():
    months = pd.period_range("1999-07", periods=30, freq="M")
    quarters = pd.period_range("1999Q3", periods=30, freq="Q")
    for steps, _ in (
        convert_texts(quarters.astype(str)),
        convert_texts(quarters.strftime("Q%q %Y")),
        convert_texts((1999.5 + np.arange(30) / 12).round(3)),
        convert_texts(pd.date_range("1980-01-20", periods=30).strftime("%y%m%d")),
        convert_texts(months.year, months.month),
        convert_texts(months.year, months.strftime("%b")),
        convert_texts(quarters.year, quarters.quarter, names=("year", "quarter")),
    ):
        assert steps == list(range(30))


def test_a_gap_skips_steps_and_irregular_times_are_only_ordered():
    assert convert_texts([0, 2, 4, 6, 12, 14])[0] == [0, 1, 2, 3, 6, 7]
    assert convert_texts([0, 30, 5, 6.5, 100, 13]) == ([0, 4, 1, 2, 5, 3], "")


@given(st.sets(st.tuples(st.integers(0, 3), st.integers(-5, 5)), min_size=1), st.integers(1, 3))
def test_earlier_rows_match_a_lookup(pairs, lag):
    pairs = list(pairs)
    expected = [pairs.index((group, step - lag)) if (group, step - lag) in pairs else -1 for group, step in pairs]
    assert find_earlier_rows(*np.transpose(pairs), lag).tolist() == expected


@given(st.text(min_size=1).filter(lambda name: not split_lagged_name(name)[1]), st.integers(-60, 60))
def test_lagged_names_round_trip(name, lag):
    assert split_lagged_name(format_lagged_name(name, lag)) == (name, lag)


@pytest.mark.parametrize("sort_column", [None, "a", "kind", "time"])
def test_a_date_of_no_consequence_or_a_sorted_table_changes_nothing(sort_column):
    first, second, third = np.random.default_rng(0).normal(size=(3, 400))
    frame = pd.DataFrame(
        {"a": first, "b": first**2 + second, "kind": first + third > 0, "time": np.exp(first + second)}
    )
    frame = frame.sort_values(sort_column) if sort_column else frame
    dated = frame.assign(date=pd.date_range("2020-01-01", periods=400))
    assert read_structure(dated).data.design is None
    assert learn(dated, chains=2).to_frame().equals(learn(frame, chains=2).to_frame())


def test_the_order_of_rows_and_a_date_index_do_not_matter(simulate_shop):
    frame = simulate_shop()
    expected = read_structure(frame).data
    for variant in (frame.sample(frac=1, random_state=0), frame[::-1], frame.set_index("date")):
        assert (read_structure(variant).data.codes == expected.codes).all()


def test_lags_cross_neither_a_gap_nor_a_series(simulate_shop):
    parts = {shop: simulate_shop(60, seed).drop(index=30) for seed, shop in enumerate("ABC")}
    frame = pd.concat(parts, names=["shop"]).reset_index("shop").sample(frac=1, random_state=0)
    table = read_structure(frame, lags=2)
    expected = pd.concat(
        part.reindex(range(60))["price"].pipe(lambda price: pd.concat([price.shift(lag) for lag in range(3)], axis=1))
        for part in parts.values()
    )
    actual = [table.data.continuous_values[name] for name in ("price", "price[t-1]", "price[t-2]")]
    assert np.transpose(actual).tolist() == expected.dropna().values.tolist()
    assert table.timeline.group_columns == ("shop",)
    assert "shop[t-1]" not in table.names


def test_the_lags_and_the_season_are_chosen_from_the_data(simulate_shop):
    frame = simulate_shop()
    assert (read_structure(frame).timeline.lag_count, read_structure(frame).timeline.periods) == (2, ())
    assert read_structure(frame, lags=3).timeline.lag_count == 3
    assert read_structure(frame, time="none").timeline is None
    frame["sales"] += 4 * (frame["date"].dt.day_of_week == 5)
    assert read_structure(frame).timeline.periods == (7,)


def test_two_dates_in_different_orders_are_ambiguous(simulate_shop):
    frame = simulate_shop()
    frame["delivery date"] = np.roll(frame["date"], 100)
    with pytest.raises(BnslError, match="along both 'date', 'delivery date'"):
        learn(frame)
    assert read_structure(frame, time="date").timeline.time_columns == ("date",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": {"time": "day"}}, "no column 'day' to use as the time"),
        ({"table": {"time": "rain"}}, "holds no dates or numbers"),
        ({"table": {"time": "week"}}, "same 'week'"),
        ({"table": {"time": "none", "lags": 2}}, "lags need a time"),
        ({"table": {"lags": 50}}, "have the 50 step"),
        ({"table": {"time": "date", "group": "date"}}, "cannot be the group"),
        ({"algorithm": "mwst", "table": {"time": "date"}}, "mwst does not"),
    ],
)
def test_invalid_settings_are_refused(simulate_shop, options, message):
    with pytest.raises(BnslError, match=message):
        learn(simulate_shop(55).assign(week=np.arange(55) // 7), **options)


def test_a_few_repeated_times_are_left_out_and_many_are_refused(simulate_shop):
    frame = simulate_shop().assign(walk=np.random.default_rng(1).normal(size=300).cumsum())
    table = read_structure(pd.concat([frame, frame[5:6].assign(price=0.0)]))
    assert (table.data.codes == read_structure(frame).data.codes).mean() > 0.99
    assert any("1 row(s) repeat the time" in note for note in table.notes)
    with pytest.raises(BnslError, match="drift along 'date', but its values repeat"):
        read_structure(frame.assign(date=frame["date"].to_numpy()[np.arange(300) // 3 * 3]).drop(columns="rain"))


@pytest.mark.parametrize("settings", [{}, {"group": "region,product"}])
def test_two_columns_can_identify_the_series(simulate_shop, settings):
    keys = [(region, product) for region in "NS" for product in "abc"]
    parts = {key: simulate_shop(50, seed).drop(columns="rain") for seed, key in enumerate(keys)}
    frame = pd.concat(parts, names=["region", "product"]).reset_index(["region", "product"])
    table = read_structure(frame, **settings)
    assert (table.timeline.group_columns, table.data.design.group_count) == (("region", "product"), 6)


def test_new_dates_are_read_in_the_training_format(simulate_shop):
    frame = simulate_shop(64).assign(date=lambda frame: frame["date"].dt.strftime("%m/%d/%Y"))
    model = learn(frame, chains=2).model
    assert model.forecast(frame[-5:], 1, "sales")["date"].tolist() == ["2021-03-06"]
    assert model.query("Sales[T + 1]").target == "sales[t+1]"
    assert model.query("sales[t]").target == "sales"


def test_dates_outside_the_range_of_nanoseconds_give_consecutive_steps():
    steps, next_time = convert_texts([f"{year}-01-01" for year in range(1182, 1222)])
    assert steps == list(range(40))
    assert next_time.startswith("1222")
