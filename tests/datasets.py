"""Real data sets, read in place from a folder beside the checkout."""

import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("PARIBUS_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load(name):
    path = FOLDER / f"{name}.parquet"
    if not path.exists():
        pytest.skip(f"{path.name} is not in {FOLDER}; set PARIBUS_DATA to the folder that holds it")
    return pd.read_parquet(path)
