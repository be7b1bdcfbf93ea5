"""Every ordinary input that a file can hold, through the command, against plain loops."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse

from tests.cli.running import check_dependence, read_result, run, save_frame, save_model
from tests.matrix.inputs import CASES, PAIRS, model_for

# Text has no type for a duration, and a workbook has neither zones nor a float's last digits.
_UNFIT = {".csv": {"durations"}, ".xlsx": {"durations", "dates with a zone", "last digits"}}
RUNS = [
    (name, engine, suffix)
    for name, engine in PAIRS
    for suffix in (".parquet", ".csv", ".xlsx")
    if not sparse.issparse(CASES[name].X)
    and name not in _UNFIT.get(suffix, ())
    and (suffix == ".parquet" or isinstance(CASES[name].X, pd.DataFrame | np.ndarray))
    and (suffix != ".xlsx" or engine == CASES[name].engines[0])
]


def save(case, folder, suffix):
    if not isinstance(case.X, pd.DataFrame | np.ndarray):
        write = pyarrow.parquet.write_table if isinstance(case.X, pa.Table) else pl.DataFrame.write_parquet
        write(case.X, folder / "data.parquet")
        return folder / "data.parquet"
    frame = case.X
    if isinstance(frame, np.ndarray):
        frame = pd.DataFrame(frame).infer_objects().add_prefix("x")
    if case.weights is not None:
        frame = frame.assign(weight=case.weights)
    return save_frame(frame, folder, suffix)


@pytest.mark.parametrize(("name", "engine", "suffix"), RUNS)
def test_dependence(name, engine, suffix, tmp_path):
    case, model, out = CASES[name], model_for(name, engine), tmp_path / "out.json"
    a, b, c = (f"x{key}" if isinstance(case.plain, np.ndarray) else key for key in case.keys)
    options = ["-f", a, "-f", f"{b}:{c}", "--grid", 2, "--engine", engine, "--trust-pickle", "-o", out]
    options += ["--sample-weight", "weight"] * (case.weights is not None)
    outcome = run("plot", save_model(model, tmp_path), save(case, tmp_path, suffix), *options)
    assert outcome.code == 0, outcome.err
    check_dependence(read_result(out), model, case.plain, case.weights, 1e-5 if name == "float32" else 1e-9)
