"""Saving a model and a frame as a user would, and running a command on them in this process."""

import io
import json
import pickle
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paribus.cli import run as run_command
from tests import oracle

NATIVE = {"xgboost": ".json", "lightgbm": ".txt", "catboost": ".cbm"}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refusal(self):
        """The message of a run that failed as it should: in one line."""
        assert self.code in (1, 2), self
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1, self.err
        return self.err


def run(*arguments):
    """`run("plot", model_path, data_path, "-f", "age")`."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = run_command([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


def save_model(model, folder, suffix=None):
    """In the library's own format by default, and as a pickle where there is none."""
    library = type(model).__module__.partition(".")[0]
    path = folder / f"model{suffix or NATIVE.get(library, '.pkl')}"
    if path.suffix == ".pkl":
        path.write_bytes(pickle.dumps(model))
    elif path.suffix == ".skops":
        import skops.io

        skops.io.dump(model, path)
    elif library == "catboost":
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(str(path))
    return path


def save_frame(frame, folder, suffix=".csv"):
    path = folder / f"data{suffix}"
    if suffix == ".parquet":
        frame.rename(columns=str).to_parquet(path, index=False)
    elif suffix == ".xlsx":
        as_text = {"options": {"strings_to_formulas": False}}
        frame.to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=as_text)
    else:
        frame.to_csv(path, index=False, sep="\t" if suffix == ".tsv" else ",")
    return path


def run_on(command, model, frame, folder, *options, model_suffix=None, data_suffix=".csv"):
    """Save both into `folder` and run a command on them, trusting a pickle."""
    model_path = save_model(model, folder, model_suffix)
    trust = ["--trust-pickle"] * (model_path.suffix == ".pkl")
    return run(command, model_path, save_frame(frame, folder, data_suffix), *options, *trust)


def numbers(command, model, frame, folder, *options, **suffixes):
    """As `run_on`, for a run that must succeed: the result's tidy frame, by way of JSON."""
    path = folder / "result.json"
    outcome = run_on(command, model, frame, folder, *options, "-o", path, **suffixes)
    assert outcome.code == 0, outcome.err
    return read_result(path)


def read_result(path):
    return pd.DataFrame(json.loads(path.read_text("utf-8"))["rows"], dtype=object)


def check_dependence(table, model, X, weights=None, tolerance=1e-9):
    """Every mean in a result's table against loops over the model's own predict, at the table's grid."""
    predict, names = oracle.predictor(model), getattr(X, "columns", None)

    def key(name):
        if names is None:
            return int(name.removeprefix("x"))
        return next(column for column in names if str(column).replace(" ", "_") == name.replace(" ", "_"))

    means = table[table["row"].isna()] if "row" in table else table
    outputs, size = list(dict.fromkeys(means["output"])), np.abs(predict(X)).max()
    assert len(means)
    for row in means.to_dict("records"):
        changed = X
        for suffix in ("", "_2"):
            if isinstance(name := row.get(f"feature{suffix}"), str):
                value = row[f"grid{suffix}"]
                changed = oracle.with_value(changed, key(name), np.nan if value is None else value)
        expected = np.average(predict(changed)[:, outputs.index(row["output"])], weights=weights)
        assert abs(row["value"] - expected) <= tolerance * size, row
