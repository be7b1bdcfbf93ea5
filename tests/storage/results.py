"""A small result of each kind. `python -m tests.storage.results` writes the current format's fixtures."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import paribus as pb
from paribus.storage.documents import VERSION

FIXTURES = Path(__file__).parent / "fixtures"
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 70, 200),
        "load": np.where(RANDOM.random(200) < 0.1, np.nan, RANDOM.random(200)).astype(np.float32),
        "=area": pd.Categorical(RANDOM.choice(["=1+1", "#N/A", "007"], 200), ordered=True),
        "new": RANDOM.random(200) < 0.3,
        "start": pd.date_range("2024-03-01", periods=200, tz="Europe/Paris"),
    }
)


def premium(table):
    age = table["age"].to_numpy(float)
    return 1 + age / 20 * (table["=area"] == "007") + table["load"].fillna(0) + table["start"].dt.month / 9


Y = premium(X) + RANDOM.normal(size=200) / 4
KINDS = {
    "partial_dependence": lambda: pb.partial_dependence(premium, X, [*X, ("age", "=area")], grid=3),
    "groups": lambda: pb.partial_dependence(premium, X, "age", grid=3, by="new", sample=100)["age"],
    "ice": lambda: pb.ice(premium, X, "age", grid=3, rows=[7, 9]),
    "ale": lambda: pb.ale(premium, X, ["age", "=area"], bins=2),
    "relative": lambda: pb.partial_dependence(
        pb.refits(Ridge().fit(X[["age"]], Y), X[["age"]], Y, pairs=2), X, grid=3
    ).relative(),
    "regions": lambda: pb.regions(premium, X, "age", grid=3),
    "observed_vs_predicted": lambda: pb.observed_vs_predicted(
        premium, X, Y, ["load", ("age", "new")], bins=2
    ),
    "shap_dependence": lambda: pb.shap_dependence(premium, X, "load", sample=6, permutations=3),
    "h_statistic": lambda: pb.h_statistic(premium, X, ["age", "=area"], sample=20),
    "permutation_importance": lambda: pb.permutation_importance(premium, X, Y),
    "monotonicity": lambda: pb.monotonicity(premium, X, {"age": -1, "load": 1}, grid=3),
}


@cache
def result_of(kind):
    return KINDS[kind]()


if __name__ == "__main__":
    (FIXTURES / str(VERSION)).mkdir(exist_ok=True)
    for kind in KINDS:
        result_of(kind).save(FIXTURES / str(VERSION) / f"{kind}.json")
