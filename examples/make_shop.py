"""Write shop.csv: two simulated years in which the sales follow the weekday, the rain and the price two days before."""

from pathlib import Path

import numpy as np
import pandas as pd

DAY_COUNT = 730

rng = np.random.default_rng(0)
dates = pd.date_range("2023-01-01", periods=DAY_COUNT)
price, rain, sales, index_changes = rng.normal(size=(4, DAY_COUNT))
for day in range(2, DAY_COUNT):
    price[day] += 0.7 * price[day - 1]
    rain[day] += 0.8 * (rain[day - 1] > 0.8)
    sales[day] += 0.4 * sales[day - 1] - 0.6 * price[day - 2] - (rain[day] > 0.8) + 2 * (dates[day].day_of_week == 5)
table = pd.DataFrame(
    {
        "date": dates,
        "price": (10 + price).round(2),
        "rain": np.where(rain > 0.8, "yes", "no"),
        "sales": (200 + 20 * sales).round().astype(int),
        "share_index": (100 + index_changes.cumsum()).round(1),
    }
)
table.to_csv(Path(__file__).with_name("shop.csv"), index=False)
