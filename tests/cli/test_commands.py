"""The commands, their options and what they write."""

import os
import re
import signal
import subprocess
import sys
from inspect import signature
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import paribus as pb
from paribus.cli.options import OF_LIBRARY
from paribus.engines import EngineName
from paribus.engines.base import Scale
from tests.cli.functions import stall
from tests.cli.running import numbers, run, run_on, save_frame, save_model
from tests.cli.samples import DATA, SIGNAL, X, fitted

PAIR = ("age", "hours")
CALLS = {
    "plot -f age:hours --scale link --grid age=20,30.5 --grid hours=40": (
        pb.partial_dependence,
        {"features": PAIR, "scale": "link", "grid": {"age": [20, 30.5], "hours": [40]}},
    ),
    "plot -f age --by member --sample 50 --random-state 3 --percentiles .1 .9 --grid 4": (
        pb.partial_dependence,
        {
            "features": "age",
            "by": "member",
            "sample": 50,
            "random_state": 3,
            "percentiles": (0.1, 0.9),
            "grid": 4,
        },
    ),
    "plot -f age --grid exact --offset weight": (
        pb.partial_dependence,
        {"features": "age", "grid": "exact", "offset": "weight"},
    ),
    "plot --kind ice -f age --curves 5": (pb.ice, {"features": "age", "curves": 5}),
    "plot --kind ale -f age:hours --bins 3": (pb.ale, {"features": PAIR, "bins": 3}),
    "plot --kind ice -f age --rows 7,3 --rows 11 --grid quantile": (
        pb.ice,
        {"features": "age", "rows": [7, 3, 11], "grid": "quantile"},
    ),
    "plot --kind observed --target late -f weight:age -f prediction --bins age=18,40,80": (
        pb.observed_vs_predicted,
        {"y": "late", "features": [("weight", "age"), "prediction"], "bins": {"age": [18, 40, 80]}},
    ),
    "importance --target late --conditional --groups auto --n-repeats 2": (
        pb.permutation_importance,
        {"y": "late", "conditional": True, "groups": "auto", "n_repeats": 2},
    ),
    "plot --kind shap --sample 9": (pb.shap_dependence, {"sample": 9}),
    "plot --kind observed --target late -f age": (pb.observed_vs_predicted, {"y": "late", "features": "age"}),
    "plot --kind regions -f age --max-splits 1": (pb.regions, {"feature": "age", "max_splits": 1}),
    "interactions --sample-weight weight --top 3": (pb.h_statistic, {"sample_weight": "weight", "top": 3}),
    "importance --target late --groups work=hours,income --scoring roc_auc": (
        pb.permutation_importance,
        {"y": "late", "groups": {"work": ["hours", "income"]}, "scoring": "roc_auc"},
    ),
}


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_line(line):
        command, *options = line.split()
        return run_on(command, fitted("sklearn"), DATA, tmp_path, *options)

    return run_line


@pytest.mark.parametrize("line", CALLS)
def test_options_are_the_librarys(line, attempt):
    method, options = CALLS[line]
    expected = method(fitted("sklearn"), DATA, **options).to_frame()
    assert attempt(f"{line} -o out.csv").code == 0
    found = pd.read_csv("out.csv")
    assert list(found) == list(expected)
    values = list(expected.select_dtypes(float))
    np.testing.assert_allclose(found[values], expected[values], rtol=1e-12, atol=1e-15)
    printed = attempt(line)
    assert printed.code == 0 and " engine\n" in printed.out and "age" in printed.out


@pytest.mark.parametrize(
    ("line", "mark"),
    [
        ("plot -f age -f age:hours --kind pdp -o out.png", b"\x89PNG"),
        ("plot -f age --kind ice --centered --color-by hours -o out.SVG", b"<?xml"),
        ("plot -f age --kind ice --curves 9 --color-by weight -o out.svg", b"<?xml"),
        ("plot --kind shap --rows 7 -o out.svg", b"<?xml"),
        ("plot -f age -o out.xlsx", b"PK"),
        ("plot -f age -o out.parquet", b"PAR1"),
        ("importance --target late -o out.pdf", b"%PDF"),
        ("report -f age --title Lateness -o out.html", b"<!DOCTYPE html"),
    ],
)
def test_the_extension_chooses_the_format(line, mark, attempt, tmp_path):
    outcome = attempt(line)
    assert (outcome.code, outcome.out, outcome.err) == (0, "", f"Wrote {line.split()[-1]}\n")
    assert (tmp_path / line.split()[-1]).read_bytes().startswith(mark)


def test_the_report_is_the_librarys(attempt, tmp_path):
    assert attempt("report --target late -f age -f hours --sample-weight weight --increasing age").code == 0
    options = {"features": list(PAIR), "sample_weight": "weight", "monotonic": {"age": 1}}
    files = {"Model file": "model.pkl", "Data file": "data.csv"}
    page = pb.report(fitted("sklearn"), DATA, "late", files=files, **options)._cards
    assert page in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("plot -f age:huors", 1, "Did you mean 'hours'"),
        ("plot --sample-weight income", 1, "--sample-weight"),
        ("plot --grid age=old", 1, "--grid age"),
        ("plot -o data.csv", 1, "overwrite an input"),
        ("plot -o out.docx", 1, ".png"),
        ("plot -o nowhere/out.png", 1, "does not exist"),
        ("plot absent.csv", 1, "absent.csv does not exist"),
        ("plot --kind pie", 2, "--kind"),
        ("plot --bins 3", 2, "--bins does not apply"),
        ("plot --centered", 2, "needs a figure"),
        ("plot --no-legend", 2, "--no-legend needs a figure"),
        ("plot --kind shap --relative", 2, "--relative does not apply"),
        ("plot -f age --relative age=old", 1, "--relative age"),
        ("plot --kind ice --rows 1,x", 2, "--rows"),
        ("plot --kind ice --rows 150", 1, "--rows"),
        ("plot --kind ice --rows -1", 1, "--rows"),
        ("plot --kind ice --curves some", 1, "--curves is 'some'"),
        ("plot --sample 0", 1, "--sample is 0"),
        ("importance --target late --n-repeats 0", 1, "--n-repeats is 0"),
        ("check", 2, "--increasing"),
        ("check --increasing age --decreasing age", 1, "both"),
        ("importance", 2, "--target"),
    ],
)
def test_a_mistake_is_one_line(line, code, cause, attempt):
    outcome = attempt(line)
    assert cause in outcome.refusal() and outcome.code == code


def test_inputs_and_earlier_results_survive(attempt, tmp_path):
    data = save_frame(DATA, tmp_path)
    before = data.read_bytes()
    (tmp_path / "link.csv").symlink_to(data)
    (tmp_path / "out.csv").write_text("earlier")
    assert "overwrite an input" in attempt("plot -o link.csv").refusal()
    attempt("plot -f nothing -o out.csv").refusal()
    assert (data.read_bytes(), (tmp_path / "out.csv").read_text()) == (before, "earlier")


def test_names_stay_text(tmp_path):
    rows = X[["age", "income"]].set_axis(["=1+1", "a:b"], axis=1)
    model = Ridge().fit(rows, -SIGNAL)
    table = numbers("plot", model, rows, tmp_path, "-f", "a:b:=1+1", "--grid", 2)
    assert {*table["feature"], *table["feature_2"]} == {"a:b", "=1+1"}
    assert run_on("plot", model, rows, tmp_path, "-o", tmp_path / "out.csv").code == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert set(written["feature"]) == {"'=1+1", "a:b"} and written["value"].min() < 0


def test_demo(tmp_path):
    outcome = run("demo", "-o", tmp_path / "tour")
    written = list((tmp_path / "tour").iterdir())
    assert outcome.code == 0 and {path.suffix for path in written} == {".png", ".html"}
    assert all(str(path) in outcome.out for path in written)


def test_the_help_has_the_librarys_defaults_and_choices():
    functions = [pb.ice, pb.regions, pb.permutation_importance, pb.report]
    defaults = {name: own.default for f in functions for name, own in signature(f).parameters.items()}
    stated = {name: re.search(r"Default: (\d+)", option.help) for name, option in OF_LIBRARY.items()}
    stated = {name: int(found[1]) for name, found in stated.items() if found}
    assert stated and stated.items() <= defaults.items()
    declared = signature(pb.declare).parameters
    link = get_args(declared["link"].annotation)[0]  # or None
    kinds = {"engine": EngineName, "scale": Scale, "link": link, "returns": declared["returns"].annotation}
    for name, kind in kinds.items():
        assert OF_LIBRARY[name].type.choices == get_args(kind)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "paribus", "plot", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--kind" in done.stdout and "numpy" not in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c(tmp_path, pytestconfig):
    files = save_model(stall, tmp_path), save_frame(X[["age"]], tmp_path)
    command = [sys.executable, "-m", "paribus", "plot", *files, "--trust-pickle", "-o", tmp_path / "out.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes) as process:
        assert process.stderr.readline() == "predicting\n"
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1].strip(), process.returncode) == ("Interrupted.", 130)
    assert set(tmp_path.iterdir()) == set(files)
