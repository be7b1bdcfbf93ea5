import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def X():
    rng = np.random.default_rng(0)
    n = 600
    a = rng.normal(size=n)
    return pd.DataFrame(
        {
            "a": a,
            "twin": a + 0.2 * rng.normal(size=n),
            "d": rng.uniform(size=n),
            "gappy": np.where(rng.uniform(size=n) < 0.2, np.nan, rng.uniform(size=n)),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue", None], n, p=[0.5, 0.25, 0.15, 0.1])),
            "size": pd.Categorical(
                rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"], ordered=True
            ),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "wait": pd.to_timedelta(rng.integers(0, 2_000, n), "min"),
        }
    )
