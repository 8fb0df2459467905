"""Write questionnaire.csv: simulated answers from 1 to 5, on four items for each of three traits."""

from pathlib import Path

import numpy as np
import pandas as pd

ROW_COUNT = 800
ITEMS_BY_TRAIT = (
    {"tense": 1, "worried": 1, "restless": 1, "calm": -1},
    {"talkative": 1, "outgoing": 1, "lively": 1, "reserved": -1},
    {"tidy": 1, "punctual": 1, "thorough": 1, "careless": -1},
)

rng = np.random.default_rng(0)
age = rng.integers(18, 80, ROW_COUNT)
anxiety, sociability, diligence = rng.normal(size=(3, ROW_COUNT))
sociability = 0.9 * sociability - 0.4 * anxiety
diligence = 0.9 * diligence + 0.4 * (age - age.mean()) / age.std()
table = pd.DataFrame({"age": age})
for trait, items in zip((anxiety, sociability, diligence), ITEMS_BY_TRAIT, strict=True):
    for item, sign in items.items():
        agreement = sign * rng.uniform(0.8, 1.3) * trait + rng.normal(size=ROW_COUNT)
        table[item] = 1 + np.digitize(agreement, [-1.7, -0.6, 0.6, 1.7])
table.to_csv(Path(__file__).with_name("questionnaire.csv"), index=False)
