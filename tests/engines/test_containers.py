"""Tables that a model's own predict would refuse, or that hold more than features."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import paribus as pb
from tests import oracle

RANDOM = np.random.default_rng(0)
KINDS, GRADES = ["oak", "ash", "elm"], ["low", "mid", "high"]
X = pd.DataFrame(
    {
        "size": RANDOM.normal(size=300),
        "kind": pd.Categorical(RANDOM.choice([*KINDS, None], 300), KINDS),
        "grade": pd.Categorical(RANDOM.choice(GRADES, 300), GRADES, ordered=True),
    }
)
Y = X["size"] * X["kind"].cat.codes + X["grade"].cat.codes ** 2
TEXT = {"kind": object, "grade": object}
CONTAINERS = {
    "text": lambda X: X.astype(TEXT),
    "polars categories": pl.from_pandas,
    "polars text": lambda X: pl.from_pandas(X.astype(TEXT)),
    "arrow dictionaries": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}


@pytest.mark.parametrize("engine", ["trees", "predict"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_levels_are_matched_by_name_in_any_container(library, container, engine):
    model = {
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=9, min_data_per_group=5, verbose=-1),
        "xgboost": xgboost.XGBRegressor(n_estimators=9, enable_categorical=True),
        "catboost": catboost.CatBoostRegressor(
            9, cat_features=list(TEXT), one_hot_max_size=9, verbose=0, allow_writing_files=False
        ),
    }[library]
    rows = X.dropna() if library == "catboost" else X  # it refuses a missing level
    model.fit(rows, Y[rows.index])
    rows = rows[rows["kind"] != "oak"]  # so that codes from the data would differ from the model's
    effects = pb.partial_dependence(model, CONTAINERS[container](rows), grid=5, engine=engine)
    oracle.check_effects(effects, oracle.predictor(model), rows, None, 1e-5)


def test_text_is_not_taken_for_levels_that_were_numbers():
    numbered = X.assign(kind=X["kind"].cat.rename_categories([1, 2, 3]))
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(numbered, Y)
    with pytest.raises(ValueError, match="only levels that the model never saw"):
        pb.partial_dependence(model, numbered.astype({"kind": str}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_lists_goes_to_the_model_untouched(frame):
    rows = frame({"tags": [[1] * (row % 3) for row in range(60)], "b": [row // 6 for row in range(60)]})

    def model(rows):
        return np.array([len(tags) for tags in rows["tags"].to_list()]) * rows["b"].to_numpy()

    effect = pb.partial_dependence(model, rows, "b")["b"]
    np.testing.assert_allclose(effect.values, [np.arange(10)])
    assert not effect.unsupported.any()
    with pytest.raises(TypeError, match="'tags' holds neither"):
        pb.partial_dependence(model, rows)
