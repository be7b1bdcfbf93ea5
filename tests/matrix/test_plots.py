"""Every ordinary input, through every plot. Plots see only results, so one engine stands for all."""

import numpy as np
import pytest

import paribus as pb
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.panels import Dots, Line
from tests.matrix.inputs import CASES, model_for
from tests.plots.helpers import faults, layers, sheet

# These hold the values of another case in another container or dtype, and a sheet has neither.
REPEATS = {
    "float32",
    "repeated index",
    "objects",
    "arrow",
    "object array",
    "sparse",
    "array",
    "integer array",
}
REPEATS |= {"polars", "polars numbers", "polars enum", "polars dates", "arrow numbers"}


@pytest.mark.parametrize("name", CASES)
def test_every_result_is_drawn_legibly(name):
    case = CASES[name]
    given, (a, b, c) = (model_for(name, case.engines[0]), case.X), case.keys
    dependence = pb.partial_dependence(*given, [a, (a, c)], grid=8, **case.options)
    ale = pb.ale(*given, a, bins=4, **case.options)
    plots = [
        (dependence, {}),
        (pb.ice(*given, b, grid=5, curves=9, **case.options), {"centered": True, "color_by": a}),
        (pb.observed_vs_predicted(*given, case.y, a, bins=4, **case.options), {}),
        (pb.shap_dependence(*given, a, sample=9, permutations=3, **case.options), {"color_by": c}),
    ]
    if name in REPEATS:
        sheets = [comparison_sheet([dependence, ale]), *(sheet(one, **options) for one, options in plots)]
        assert all(np.isfinite([p.x.limits, p.y.limits]).all() for one in sheets for p in one.panels)
    else:
        for figure in [pb.compare([dependence, ale]), *(one.plot(**options) for one, options in plots)]:
            assert faults(figure) == []

    (panel,) = sheet(dependence[a], unsupported=False, max_levels=1_000).panels
    drawn = [layer.x if panel.y.names else layer.y for layer in layers(panel, Line | Dots)]
    assert np.isin(dependence[a].values, np.concatenate(drawn)).all()


@pytest.mark.parametrize("name", ["gaps", "constant", "integer labels", "array", "three classes", "one row"])
def test_rankings_and_regions_are_drawn_legibly(name):
    case = CASES[name]
    given = (model_for(name, case.engines[0]), case.X)
    scoring = None if case.classes else "neg_mean_squared_error"
    for result in (
        pb.h_statistic(*given, sample=20),
        pb.permutation_importance(*given, case.y, scoring=scoring),
        pb.shap_dependence(*given, sample=9),
        pb.regions(*given, case.keys[0]),
    ):
        assert faults(result.plot()) == []
