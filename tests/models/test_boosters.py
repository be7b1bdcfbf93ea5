"""XGBoost, LightGBM and CatBoost, beyond the zoo."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy import sparse

from paribus.models import lightgbm as lightgbm_reader
from paribus.models import view
from paribus.models.structure import Opaque
from tests.models.oracle import check_view, own_answers
from tests.models.samples import FRAME, FRAME_Y, KINDS, TARGETS, X

XGB = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
LGB = {"n_estimators": 4, "min_child_samples": 3, "min_data_per_group": 1, "n_jobs": 1, "verbose": -1}
CB = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": False, "allow_writing_files": False}


@pytest.mark.parametrize(
    ("parameters", "target", "quantity"),
    [
        ({"objective": "binary:logistic"}, "two", "probability"),
        ({"objective": "binary:logistic"}, "labels", "probability"),
        ({"objective": "binary:hinge"}, "two", "score"),
        ({"objective": "reg:logistic"}, "two", "prediction"),
        ({"objective": "multi:softprob", "num_class": 3}, "three", "probability"),
        ({"objective": "multi:softprob", "num_class": 2}, "two", "probability"),
        (
            {"objective": "multi:softprob", "num_class": 2, "multi_strategy": "multi_output_tree"},
            "two",
            "probability",
        ),
        ({"objective": "reg:absoluteerror"}, "numbers", "prediction"),
        ({"objective": "reg:quantileerror", "quantile_alpha": 0.2}, "number", "prediction"),
        ({"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.5, 0.9]}, "number", "prediction"),
        ({"objective": "count:poisson"}, "three", "prediction"),
        ({"objective": "reg:gamma"}, "positive", "prediction"),
        ({"objective": "survival:cox"}, "positive", "prediction"),
        ({"objective": "rank:pairwise"}, "three", "prediction"),
    ],
)
def test_xgboost_objectives(parameters, target, quantity):
    if "expectile_alpha" in parameters and xgboost.__version__.startswith(("2.", "3.0.", "3.1.", "3.2.")):
        pytest.skip("this XGBoost has no expectiles")
    booster = xgboost.train({"nthread": 1, **parameters}, xgboost.DMatrix(X, TARGETS[target]), 3)
    for table in X, X[:1]:
        expected = booster.predict(xgboost.DMatrix(table))
        expected = expected[:, 1] if parameters.get("num_class") == 2 else expected
        assert check_view(booster, table, expected, engine="trees").quantity == quantity


def test_xgboost_softmax_booster_gives_probabilities():
    model = xgboost.XGBClassifier(objective="multi:softmax", **XGB).fit(X, TARGETS["three"])
    assert check_view(model.get_booster(), X, model.predict_proba(X), engine="trees").outputs == (0, 1, 2)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_xgboost_linear_booster():
    model = xgboost.XGBClassifier(booster="gblinear", n_estimators=3).fit(X, TARGETS["two"])
    assert check_view(model.get_booster(), X, own_answers(model, X)).link.kind == "sigmoid"


def polars_with(kind):
    return lambda frame: pl.from_pandas(frame).cast({"kind": pl.String}).cast({"kind": kind})


def arrow_dictionary(frame):
    return pa.table(frame).set_column(1, "kind", pa.array(frame["kind"].tolist()).dictionary_encode())


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, polars_with(pl.Enum(KINDS[::-1])), arrow_dictionary])
def test_xgboost_frames(convert):
    model = xgboost.XGBRegressor(enable_categorical=True, **XGB).fit(convert(FRAME), FRAME_Y)
    table = convert(FRAME.assign(x=FRAME["x"].mask(FRAME.index % 7 == 0))[::-1].reset_index(drop=True))
    for explained in model, model.get_booster():
        found = check_view(explained, table, model.predict(table), engine="trees")
        assert (found.columns, found.categorical) == (tuple(FRAME), {1})
        assert sorted(found.levels()[1]) == KINDS


def test_xgboost_integer_levels_and_labels():
    table = FRAME.astype({"count": "category"}).set_axis([5, 6, 7], axis=1)
    table[7] = table[7].cat.rename_categories([40, 30, 20, 10, 0])
    model = xgboost.XGBRegressor(enable_categorical=True, **XGB).fit(table, FRAME_Y)
    found = check_view(model, table, model.predict(table), engine="trees")
    assert found.columns == tuple(map(found.spell, table))
    assert found.levels()[2] == (40, 30, 20, 10, 0)


def test_more_levels_than_any_split_lists():
    levels = [*KINDS, *(f"rare {number}" for number in range(90))]
    training = FRAME.assign(kind=FRAME["kind"].cat.set_categories(levels))
    table = training.assign(kind=pd.Categorical(np.resize(levels, len(FRAME)), levels))
    for model in xgboost.XGBRegressor(enable_categorical=True, **XGB), lightgbm.LGBMRegressor(**LGB):
        check_view(model.fit(training, FRAME_Y), table, model.predict(table), engine="trees")


def test_encode_refuses_the_categories_that_predict_refuses():
    xgb = xgboost.XGBRegressor(enable_categorical=True, **XGB).fit(FRAME, FRAME_Y)
    lgb = lightgbm.LGBMRegressor(**LGB).fit(FRAME, FRAME_Y)
    unseen = FRAME.assign(kind=FRAME["kind"].cat.rename_categories({"ash": "yew"}))
    for model, table in (xgb, unseen), (xgb, FRAME.assign(kind=1)), (lgb, FRAME.assign(kind=1)):
        for function in model.predict, view(model).structure.read().encode:
            with pytest.raises(ValueError):
                function(table)


def test_xgboost_split_below_every_number():
    dump = json.loads(xgboost.XGBRegressor(**XGB).fit(X, FRAME_Y).get_booster().save_raw("json"))
    for number, tree in enumerate(dump["learner"]["gradient_booster"]["model"]["trees"]):
        tree["split_conditions"][0], tree["split_indices"][0], tree["default_left"][0] = (
            -np.inf,
            0,
            number % 2,
        )
    text = json.dumps(dump).replace("-Infinity", "-1E39")  # overflows float32
    booster, table = xgboost.Booster(model_file=bytearray(text.encode())), X[:4].copy()
    table[:3, 0] = -np.inf, np.inf, np.nan
    check_view(booster, table, booster.inplace_predict(table), engine="trees")
    assert np.isposinf(view(booster).structure.read().threshold[0])


def test_float32_reaches_xgboost_without_a_copy():
    table = X.astype(np.float32)
    assert view(xgboost.XGBRegressor(**XGB).fit(table, FRAME_Y)).structure.read().encode(table) is table


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_levels_and_zeros(container):
    values = np.column_stack([np.maximum(X[:, 0], 0), FRAME["kind"].cat.codes, FRAME["count"]])
    training, table = sparse.csr_matrix(values), container(values)
    for model in [
        xgboost.XGBRegressor(enable_categorical=True, feature_types=list("qcq"), missing=2, **XGB).fit(
            training, FRAME_Y
        ),
        lightgbm.LGBMRegressor(zero_as_missing=True, **LGB).fit(training, FRAME_Y, categorical_feature=[1]),
        catboost.CatBoostRegressor(**CB).fit(training, FRAME_Y),
    ]:
        found = check_view(model, table, model.predict(training), engine="trees")
        assert (found.columns, found.absent_is_missing) == (None, isinstance(model, xgboost.XGBModel))
        np.testing.assert_array_equal(table.toarray(), values)


@pytest.mark.parametrize(
    ("parameters", "target", "quantity"),
    [
        ({"objective": "binary", "sigmoid": 1 / 3}, "two", "probability"),
        ({"objective": "multiclass", "num_class": 3}, "three", "probability"),
        ({"objective": "multiclass", "num_class": 2}, "two", "probability"),
        ({"objective": "multiclassova", "num_class": 2}, "two", "probability"),
        ({"objective": "cross_entropy"}, "two", "prediction"),
        ({"objective": "cross_entropy_lambda"}, "two", "prediction"),
        ({"objective": "tweedie"}, "positive", "prediction"),
        ({"objective": "quantile"}, "number", "prediction"),
        ({"boosting": "rf", "feature_fraction": 0.6, "reg_sqrt": True}, "number", "prediction"),
    ],
)
def test_lightgbm_objectives(parameters, target, quantity):
    parameters = {"num_threads": 1, "verbose": -1, **parameters}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, TARGETS[target]), 3, keep_training_booster=True)
    for table in X, X[:1]:
        expected = booster.predict(table)
        expected = expected[:, 1] if parameters.get("num_class") == 2 else expected
        assert check_view(booster, table, expected, engine="trees").quantity == quantity


def logistic_loss(y, margins):
    chance = 1 / (1 + np.exp(-margins))
    return chance - y, chance * (1 - chance)


def test_custom_objectives():
    model = lightgbm.LGBMClassifier(objective=logistic_loss, **LGB).fit(X, TARGETS["two"])
    assert check_view(model, X, model.predict(X, raw_score=True), engine="trees").quantity == "score"
    model = xgboost.XGBClassifier(objective=logistic_loss, **XGB).fit(X, TARGETS["two"])
    check_view(model, X, own_answers(model, X), engine="trees")


def test_lightgbm_dump_in_pieces(monkeypatch):
    monkeypatch.setattr(lightgbm_reader, "_DUMP_BYTES", 1)
    model = lightgbm.LGBMClassifier(**LGB).fit(FRAME, np.digitize(FRAME_Y, [2, 5]))
    check_view(model, FRAME, model.predict_proba(FRAME), engine="trees")


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes]
)
def test_lightgbm_frames(convert):
    table = convert(
        pd.DataFrame({"a b": FRAME["x"].mask(FRAME.index % 7 == 0), "n": FRAME["count"], "f": X[:, 1] > 0})
    )
    model = lightgbm.LGBMRegressor(**LGB).fit(table, FRAME_Y)
    found = check_view(model, table, model.predict(table), engine="trees")
    assert found.columns == (found.spell("a b"), "n", "f") == ("a_b", "n", "f")


def test_lightgbm_levels_of_ordered_columns():
    table = FRAME.assign(count=pd.Categorical.from_codes(FRAME["count"], list("edcba"), ordered=True))
    booster = lightgbm.LGBMRegressor(**LGB).fit(table, FRAME_Y).booster_
    found = view(lightgbm.Booster(model_str=booster.model_to_string()))
    assert (found.categorical, found.levels()) == ({1}, {1: tuple(KINDS), 2: tuple("edcba")})


@pytest.mark.parametrize(
    ("kind", "options", "target"),
    [
        (catboost.CatBoostClassifier, {}, "two"),
        (catboost.CatBoostClassifier, {"loss_function": "CrossEntropy"}, "two"),
        (catboost.CatBoostClassifier, {"loss_function": "Focal:focal_alpha=0.3;focal_gamma=2"}, "two"),
        (catboost.CatBoostClassifier, {"loss_function": "MultiClass"}, "two"),
        (catboost.CatBoostClassifier, {"loss_function": "MultiClassOneVsAll"}, "two"),
        (catboost.CatBoostClassifier, {"loss_function": "MultiLogloss"}, "labels"),
        (catboost.CatBoostRegressor, {"loss_function": "MultiRMSE"}, "numbers"),
        (catboost.CatBoostRegressor, {"loss_function": "RMSEWithUncertainty"}, "number"),
        (catboost.CatBoostRegressor, {"grow_policy": "Depthwise"}, "number"),
        (catboost.CatBoostRegressor, {"depth": 0}, "number"),
        (lambda **options: catboost.CatBoost(options), {"loss_function": "Logloss"}, "two"),
    ],
)
def test_catboost_losses(kind, options, target, tmp_path):
    model = kind(**CB | options).fit(X, TARGETS[target])
    expected = model.predict_proba(X) if target == "labels" else own_answers(model, X)
    model.save_model(str(tmp_path / "model.cbm"))
    for explained in model, type(model)().load_model(str(tmp_path / "model.cbm")):
        check_view(explained, X, expected, engine="trees")


def test_catboost_ranker():
    model = catboost.CatBoostRanker(**CB).fit(X, TARGETS["two"], group_id=np.arange(len(X)) // 10)
    check_view(model, X, model.predict(X), engine="trees")


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy, polars_with(pl.String)])
def test_catboost_one_hot(convert):
    frame = FRAME.assign(kind=FRAME["kind"].cat.rename_categories({"ash": "frêne"}))
    model = catboost.CatBoostRegressor(cat_features=[1, 2], one_hot_max_size=9, **CB | {"iterations": 12})
    table = convert(frame)
    model.fit(table, FRAME_Y)
    assert check_view(model, table, model.predict(table), engine="trees").categorical == {1, 2}
    with pytest.raises(ValueError, match="missing or fractional"):
        view(model).structure.read().encode(frame.assign(count=0.5))


def test_catboost_leaves_an_array_writable():
    table = np.asfortranarray(X, np.float32)
    view(catboost.CatBoostRegressor(**CB).fit(X, FRAME_Y)).response(table)
    assert table.flags.writeable


class Clipped(xgboost.XGBRegressor):
    def predict(self, X):
        return super().predict(X).clip(0)


def test_a_subclass_with_its_own_predict_is_not_read():
    model = Clipped(**XGB).fit(X, TARGETS["number"])
    found = check_view(model, X, model.predict(X))
    assert (found.structure, found.margin, found.absent_is_missing) == (Opaque(), None, True)
