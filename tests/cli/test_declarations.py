"""What a file cannot tell is stated with the options of `declare`, and never guessed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import paribus as pb
from paribus.cli.messages import with_flags
from tests.cli.running import numbers, run_on
from tests.cli.samples import unfitted

_random = np.random.default_rng(0)
X = pd.DataFrame({"a": _random.uniform(0, 4, 400), "b": _random.normal(size=400)})
CODES = X["a"].astype(int)
EXPOSURE = np.log(_random.uniform(0.1, 1, 400))


def rate(rows):
    return np.exp(rows["a"] / 4)


def logits(rows):
    return 3 * (rows["a"] - 2)


def both(rows):
    return np.column_stack([rows["a"], -rows["a"]])


def test_an_offset_needs_the_link(tmp_path):
    arguments = "plot", rate, X.assign(e=EXPOSURE), tmp_path, "--offset", "e", "--grid", "a=2", "-f", "a"
    message = run_on(*arguments).refusal()
    assert "--link" in message and "declare" not in message
    (value,) = numbers(*arguments, "--link", "log")["value"]
    assert value == pytest.approx(np.exp(0.5 + EXPOSURE).mean())


def test_base_margin(tmp_path):
    model = unfitted("xgboost", classifier=False, objective="count:poisson")
    model.fit(X, _random.poisson(0.3 * np.exp(EXPOSURE) * rate(X)), base_margin=EXPOSURE)
    arguments = "plot", model, X.assign(e=EXPOSURE), tmp_path, "--offset", "e", "--grid", "a=2", "-f", "a"
    message = run_on(*arguments, model_suffix=".pkl").refusal()
    assert "pass --base-margin," in message and "--no-base-margin" in message
    at_two = X.assign(a=2.0)
    replaced, added = model.predict(at_two, base_margin=EXPOSURE), model.predict(at_two) * np.exp(EXPOSURE)
    for option, expected in ("--base-margin", replaced), ("--no-base-margin", added):
        (value,) = numbers(*arguments, option, model_suffix=".pkl")["value"]
        assert value == pytest.approx(expected.mean(), rel=1e-5)


def test_logits_are_declared(tmp_path):
    y = np.where(X["a"] > 2, "late", "on time")
    assert "--classes" in run_on("importance", logits, X.assign(y=y), tmp_path, "--target", "y").refusal()
    options = "--target", "y", "--returns", "margin", "--link", "logit", "--classes", "on time,late"
    declared = pb.declare(logits, returns="margin", link="logit", classes=["on time", "late"])
    expected = pb.permutation_importance(declared, X, y).to_frame()["importance"]
    found = numbers("importance", logits, X.assign(y=y), tmp_path, *options)["importance"]
    assert found.tolist() == expected.tolist() and found[0] > 1


def test_outputs_are_named(tmp_path):
    table = numbers("plot", both, X, tmp_path, "-f", "a", "--grid", "a=1", "--outputs", "up,down")
    assert dict(zip(table["output"], table["value"], strict=True)) == {"up": 1, "down": -1}


@pytest.mark.parametrize(
    ("library", "command"),
    [
        (
            'Say: paribus.declare(model, returns="margin", link="logit", classes=[...]) for logits.',
            "Say: --returns margin --link logit --classes A,B,... for logits.",
        ),
        ("Say which, with declare(model, link=), or not.", "Say which, with --link, or not."),
        ("scale='link': pass include_rows=True or grid=5.", "--scale link: pass --include-rows or --grid 5."),
        ("For logits, also declare returns='margin'.", "For logits, also pass --returns margin."),
    ],
)
def test_refusals_name_the_options(library, command):
    assert with_flags(library) == command


def importance(model, rows, folder, *options):
    return numbers("importance", model, rows, folder, "--target", "y", *options)["importance"].tolist()


@pytest.mark.parametrize("n_classes", [3, 4])
def test_labels_from_one_are_not_taken_for_classes_from_zero(n_classes, tmp_path):
    codes = CODES.clip(upper=n_classes - 1)
    model, kept = LogisticRegression().fit(X, codes), codes < n_classes - 1
    expected = pb.permutation_importance(model, X[kept], codes[kept]).to_frame()["importance"].tolist()
    grades = X.assign(y=codes + 1)[kept]
    assert "--classes" in run_on("importance", model, grades, tmp_path, "--target", "y").refusal()
    stated = ",".join(map(str, range(1, n_classes + 1)))
    assert importance(model, grades, tmp_path, "--classes", stated) == pytest.approx(expected)


def test_numbers_that_the_predictions_bear_out_are_read(tmp_path):
    model = LogisticRegression().fit(X, CODES)
    for kept, shift in (CODES > 0, 0), (CODES < 3, 0), (CODES >= 0, 1):
        expected = pb.permutation_importance(model, X[kept], CODES[kept]).to_frame()["importance"].tolist()
        assert importance(model, X.assign(y=CODES + shift)[kept], tmp_path) == pytest.approx(expected)


@pytest.mark.parametrize("codes", [CODES // 2, CODES])
def test_numbers_in_reverse_are_refused(codes, tmp_path):
    model, rows = LogisticRegression().fit(X, codes), X.assign(y=codes.max() - codes)
    assert "--classes" in run_on("importance", model, rows, tmp_path, "--target", "y").refusal()


def test_a_useless_model_keeps_its_numbers_but_confirms_no_labels(tmp_path):
    model, noise = LogisticRegression().fit(X, CODES // 2), np.random.default_rng(1).integers(0, 2, len(X))
    assert len(importance(model, X.assign(y=noise), tmp_path)) == 2
    for labels in ["no", "yes"], ["yes", "no"]:
        rows = X.assign(y=np.array(labels)[noise])
        assert "--classes" in run_on("importance", model, rows, tmp_path, "--target", "y").refusal()


def test_a_binomial_model_takes_proportions(tmp_path):
    statsmodels, shares = pytest.importorskip("statsmodels.api"), (X["a"] / 4).round(2)
    model = statsmodels.GLM(shares, X, statsmodels.families.Binomial()).fit()
    expected = pb.permutation_importance(model, X, shares).to_frame()["importance"].tolist()
    assert importance(model, X.assign(y=shares), tmp_path) == pytest.approx(expected)
