import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate_shop():
    """Return a function that gives daily rows, in which sales follow the price of two days before, and today's rain."""

    def simulate(row_count=300, seed=0):
        price, sales, rain, other = np.random.default_rng(seed).normal(size=(4, row_count))
        for step in range(2, row_count):
            price[step] += 0.6 * price[step - 1]
            other[step] += 0.9 * other[step - 1]
            sales[step] += 0.5 * sales[step - 1] - 0.8 * price[step - 2] + 1.5 * (rain[step] > 0)
        dates = pd.date_range("2021-01-01", periods=row_count)
        columns = {"price": price, "sales": sales, "rain": np.where(rain > 0, "yes", "no"), "other": other}
        return pd.DataFrame({"date": dates} | columns).round({"price": 3, "sales": 3, "other": 3})

    return simulate


@pytest.fixture(scope="session")
def simulate_patients():
    """Return a function that gives 40 patients with 15 visits, and links within and between them."""

    def simulate(seed=0):
        rng = np.random.default_rng(seed)
        patients = np.arange(40).repeat(15)

        def draw_column(correlation):
            return correlation**0.5 * rng.normal(size=40)[patients] + (1 - correlation) ** 0.5 * rng.normal(size=600)

        dose, height = draw_column(0.5), draw_column(1)
        columns = {"dose": dose, "response": 0.4 * dose + draw_column(0.5)}
        columns |= {"height": height, "weight": height + draw_column(0.9) / 2}
        columns |= {f"noise{index}": draw_column(0.7) for index in range(4)} | {"smoker": draw_column(1) > 0}
        return pd.DataFrame({"patient": [f"P{index}" for index in patients]} | columns)

    return simulate
