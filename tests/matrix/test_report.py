"""Every ordinary input through the report, on its fastest engine, against plain loops."""

import pytest

import paribus as pb
from tests import oracle
from tests.matrix.inputs import CASES, model_for


@pytest.mark.parametrize("name", CASES)
def test_report(name):
    case = CASES[name]
    model, key = model_for(name, case.engines[0]), case.keys[1]
    options = {"grid": 3, "time_budget": None, "include_rows": len(case.plain) < 5, **case.options}
    report = pb.report(model, case.X, case.y, features=case.keys[:2], **options)
    assert report.provenance.engine == case.engines[0]
    assert "<b>x" not in report.to_html()

    frame = report.to_frame()
    curve = frame[(frame["method"] == "partial dependence") & (frame["feature"] == key)]
    curve = curve[curve["output"] == report.provenance.outputs[0]]
    if "feature_2" in curve:
        curve = curve[curve["feature_2"].isna()]
    grid = [curve["grid"].to_numpy(float)]
    expected = oracle.dependence(oracle.predictor(model), case.plain, [key], grid, case.weights)
    oracle.assert_close(curve["value"].to_numpy(float), expected[0], 1e-5)
