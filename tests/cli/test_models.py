"""Every kind of model file gives the numbers of the model that was saved, or one line that says why not."""

import pickle
import struct
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import paribus as pb
from tests.cli.functions import chatter
from tests.cli.running import check_dependence, numbers, read_result, run, run_on, save_frame, save_model
from tests.cli.samples import DATA, LATE, SIGNAL, X, fitted, unfitted

BOOSTERS = ["xgboost", "lightgbm", "catboost"]
NATIVE = [("xgboost", ".json"), ("xgboost", ".ubj"), ("lightgbm", ".txt"), ("catboost", ".cbm")]
NUMERIC = X[["age", "hours", "income"]]


@pytest.mark.parametrize(
    ("library", "model_suffix", "data_suffix"),
    [
        ("xgboost", ".json", ".csv"),
        ("xgboost", ".ubj", ".parquet"),
        ("lightgbm", ".txt", ".tsv"),
        ("lightgbm", ".skops", ".parquet"),
        ("catboost", ".cbm", ".xlsx"),
        ("sklearn", ".skops", ".csv"),
        ("linear", ".skops", ".xlsx"),
        ("sklearn", ".pkl", ".parquet"),
    ],
)
def test_numbers_equal_the_saved_models(library, model_suffix, data_suffix, tmp_path):
    data = DATA[DATA.columns[::-1]].astype({"job type": str}).astype({"job type": "category"})
    options = ["-f", "job type", "-f", "hours", "-f", "age:member", "--grid", 3, "--sample-weight", "weight"]
    suffixes = {"model_suffix": model_suffix, "data_suffix": data_suffix}
    table = numbers("plot", fitted(library), data, tmp_path, *options, **suffixes)
    assert set(table.query("feature == 'job type'")["grid"]) == {"shop", "farm", "NA"}
    check_dependence(table, fitted(library), X, DATA["weight"], 1e-5 if library == "xgboost" else 1e-9)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_ordered_and_numbered_categories_keep_their_codes(library, tmp_path):
    grade = pd.cut(X["income"], 3, labels=["low", "mid", "high"])
    zone = pd.Categorical(X["age"] // 30 * 10, [20, 0, 10])
    trained = X[["age", "job type"]].assign(grade=grade, zone=zone)
    model = unfitted(library, classifier=False).fit(trained, SIGNAL + zone.codes)
    rows = trained[(grade != "low") & (zone != 20)]
    check_dependence(numbers("plot", model, rows, tmp_path, "--grid", 3), model, rows, tolerance=1e-5)


@pytest.mark.parametrize("library", BOOSTERS)
@pytest.mark.usefixtures("real_trial")
def test_a_model_without_names_takes_columns_in_order(library, tmp_path):
    model = unfitted(library, classifier=False).fit(NUMERIC.to_numpy(), SIGNAL)
    table = numbers("plot", model, NUMERIC.set_axis(["x0", "x1", "x2"], axis=1), tmp_path, "--grid", 3)
    check_dependence(table, model, NUMERIC.to_numpy(), tolerance=1e-5)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_catboost_gets_levels_as_it_hashed_them(suffix, tmp_path):
    rows = X.assign(zone=X["age"] // 30, **{"job type": " " + X["job type"].astype(str)})
    rows = rows[["job type", "member", "zone"]]
    model = unfitted("catboost", classifier=False, cat_features=list(rows)).fit(rows, SIGNAL + rows["zone"])
    table = numbers("plot", model, rows, tmp_path, "-f", "job type", data_suffix=suffix)
    check_dependence(table, model, rows)
    assert "zone=7" in run_on("plot", model, rows.replace({"zone": {2: 7}}), tmp_path).err
    assert (
        "only levels that the model never saw"
        in run_on("plot", model, rows.assign(zone=7), tmp_path).refusal()
    )


def test_a_wrapper_takes_the_types_of_its_members(tmp_path):
    calibrated = CalibratedClassifierCV(unfitted("lightgbm"), cv=2).fit(X, LATE)
    voting = VotingRegressor([("linear", fitted("linear"))]).fit(X, SIGNAL)
    for model in calibrated, voting:
        check_dependence(numbers("plot", model, DATA, tmp_path, "--grid", 2), model, X)


@pytest.mark.parametrize(("suffix", "codes"), [(".csv", ["01", "20"]), (".parquet", ["10", "20"])])
def test_codes_stay_text_where_the_model_does_not_say(suffix, codes, tmp_path):
    rows = pd.DataFrame({"zip": np.array(codes)[LATE]})
    model = make_pipeline(FunctionTransformer(fill), OneHotEncoder(), Ridge()).fit(rows, SIGNAL)
    check_dependence(numbers("plot", model, rows, tmp_path, data_suffix=suffix), model, rows)


@pytest.mark.parametrize("values", [[False, True], [True, False, None]])
def test_a_parquet_column_of_booleans_as_levels(values, tmp_path):
    rows = pd.DataFrame({"member": pd.Series(np.resize(values, len(X)), dtype=object)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(rows, SIGNAL)
    table = numbers("plot", model, rows, tmp_path, data_suffix=".parquet")
    expected = model.predict(pd.DataFrame({"member": table["grid"]}))
    assert len(table) == len(values) and table["value"].tolist() == pytest.approx(expected)
    known = rows["member"] != values[1]
    model.fit(rows[known], SIGNAL[known])
    said = run_on("plot", model, rows.iloc[[0, 0, 0, 1]], tmp_path, data_suffix=".parquet").err
    assert f"'member' has {values[1]} in 1 row" in said


@pytest.mark.parametrize("data_suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("as_category", [False, True])
@pytest.mark.parametrize("values", [[False, True, None], ["a", "b", None], ["a", "b", np.nan], [3, 1, 2]])
def test_histogram_boosting_gets_levels_and_gaps_as_in_training(values, as_category, data_suffix, tmp_path):
    kind = pd.Series(values * 40, dtype=int if 3 in values else object)
    rows = pd.DataFrame({"kind": kind.astype("category") if as_category else kind, "size": np.arange(120.0)})
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features=["kind"]).fit(rows, [0, 1, 5] * 40)
    table = numbers("plot", model, rows, tmp_path, "-f", "kind", data_suffix=data_suffix)
    assert sorted(table["value"]) == pytest.approx(model.predict(rows[:3]))


def test_columns_names_them_where_there_are_others(tmp_path):
    model = Ridge().fit(X[["income", "age"]].to_numpy(), SIGNAL)
    assert "--columns" in run_on("plot", model, DATA, tmp_path).refusal()
    table = numbers("plot", model, DATA, tmp_path, "--columns", "income,age", "--grid", 3)
    check_dependence(table, lambda rows: model.predict(rows.to_numpy()), X[["income", "age"]])


def test_early_stopping_and_links_survive_the_file(tmp_path):
    noise = np.random.default_rng(0).permutation(SIGNAL)
    stopped = unfitted("xgboost", classifier=False, early_stopping_rounds=3)
    stopped.fit(NUMERIC, SIGNAL, eval_set=[(NUMERIC, noise)], verbose=False)
    counts = unfitted("catboost", classifier=False, loss_function="Poisson").fit(NUMERIC, SIGNAL.abs())
    for model in stopped, counts:
        check_dependence(numbers("plot", model, DATA, tmp_path, "--grid", 3), model, NUMERIC, tolerance=1e-5)


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.json", "model.skops", "model.cbm"])
@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_is_never_opened_unasked(name, protocol, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(Touching(tmp_path / "opened"), protocol))
    message = run("plot", tmp_path / name, save_frame(DATA, tmp_path)).refusal()
    assert "--trust-pickle" in message or (protocol == 0 and "is not an XGBoost" in message)
    assert not (tmp_path / "opened").exists()


def test_compressed_joblib_needs_trust(tmp_path):
    joblib.dump(fitted("linear"), tmp_path / "model.gz")
    arguments = "plot", tmp_path / "model.gz", save_frame(DATA, tmp_path), "--grid", 2
    assert "--trust-pickle" in run(*arguments).refusal()
    assert run(*arguments, "--trust-pickle", "-o", tmp_path / "out.json").code == 0
    check_dependence(read_result(tmp_path / "out.json"), fitted("linear"), X)


def fill(frame):
    return frame.fillna(0)


def test_skops_types_that_could_run_code_need_trust(tmp_path):
    model = make_pipeline(FunctionTransformer(fill), Ridge()).fit(NUMERIC, SIGNAL)
    (name,) = skops.io.get_untrusted_types(data=skops.io.dumps(model))
    assert name in run_on("plot", model, DATA, tmp_path, "--trust-pickle", model_suffix=".skops").refusal()
    table = numbers("plot", model, DATA, tmp_path, "--grid", 2, "--trust-type", name, model_suffix=".skops")
    check_dependence(table, model, NUMERIC)


@pytest.mark.parametrize(("library", "suffix"), [*NATIVE, ("sklearn", ".skops"), ("linear", ".pkl")])
@pytest.mark.usefixtures("real_trial")
def test_a_truncated_file_is_one_line(library, suffix, tmp_path):
    path, data = save_model(fitted(library), tmp_path, suffix), save_frame(DATA, tmp_path)
    whole = path.read_bytes()
    # Only a new process can tell that a CatBoost file is short, which is slow.
    for size in np.linspace(0, len(whole) - 3, 3 if library == "catboost" else 40, dtype=int):
        path.write_bytes(whole[:size])
        assert str(path) in run("plot", path, data, "--trust-pickle").refusal()


@pytest.mark.usefixtures("real_trial")
def test_a_file_that_would_crash_its_library_is_one_line(tmp_path):
    path = save_model(fitted("lightgbm"), tmp_path)
    path.write_text(path.read_text().replace("left_child=", "left_child=99999999", 1))
    assert "corrupt" in run("plot", path, save_frame(DATA, tmp_path)).refusal()


@pytest.mark.parametrize("mark", [b"", b"binf"])
def test_xgboosts_old_format_is_named(mark, tmp_path):
    names = b"".join(struct.pack("<Q", len(name)) + name for name in (b"binary:logistic", b"gbtree"))
    (tmp_path / "old.model").write_bytes(mark + struct.pack("<fI128x", 0.5, 5) + names + bytes(200))
    assert "old binary format" in run("plot", tmp_path / "old.model", save_frame(DATA, tmp_path)).refusal()


def test_only_the_table_is_on_stdout(tmp_path, pytestconfig):
    files = save_model(chatter, tmp_path), save_frame(X[["age"]], tmp_path)
    command = [sys.executable, "-m", "paribus", "plot", *files, "--trust-pickle", "--grid", "2"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    assert "from" not in done.stdout.partition("\n")[2] and " engine" in done.stdout.partition("\n")[0]
    assert "from Python" in done.stderr and "from native code" in done.stderr


def test_catboosts_categories_get_the_fast_engine(tmp_path):
    rows = X.assign(zone=(X["age"] // 8).astype(str) + "z", **{"job type": X["job type"].astype(str)})
    model = unfitted("catboost", classifier=False, cat_features=["job type", "zone"]).fit(rows, SIGNAL)
    check_dependence(numbers("plot", model, rows, tmp_path, "--grid", 2), model, rows)
    result = pb.load(tmp_path / "result.json")
    assert (result.engine, result.fallback) == ("trees", None)


def test_a_fallback_is_shown(tmp_path):
    model = KNeighborsRegressor().fit(X[["age"]], SIGNAL)
    reason = pb.partial_dependence(model, X).fallback
    assert reason in run_on("plot", model, DATA, tmp_path).out
    assert reason in run_on("plot", model, DATA, tmp_path, "-o", tmp_path / "out.csv").err


def test_labels_name_the_classes_that_a_file_numbers(tmp_path):
    model = unfitted("sklearn").fit(X, LATE)
    expected = numbers("importance", model, DATA, tmp_path, "--target", "late")["importance"].tolist()

    def labelled(*labels):
        return model, DATA.assign(late=np.array(labels)[LATE]), tmp_path, "--target", "late"

    assert numbers("importance", *labelled("no", "yes"))["importance"].tolist() == expected
    assert "--classes" in run_on("importance", *labelled("on time", "late")).refusal()
    told = numbers("importance", *labelled("on time", "late"), "--classes", "on time,late")
    assert told["importance"].tolist() == expected
    assert "missing" in run_on("importance", *labelled("n/a", "yes")).refusal()


def count_namibia(rows):
    return (rows["country"] == "NA") * rows["size"]


def test_text_in_parquet_is_never_taken_for_missing(tmp_path):
    rows = pd.DataFrame({"country": ["NA", "ZA", None, "NA"], "size": [1.0, 2.0, 3.0, 6.0]})
    table = numbers("plot", count_namibia, rows, tmp_path, "-f", "size", data_suffix=".parquet")
    assert table["value"].tolist() == [0.5, 1, 1.5, 3]
