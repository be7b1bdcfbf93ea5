import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import paribus as pb
from paribus.plots.build.monotonicity import monotonicity_sheet
from paribus.plots.build.observed import observed_sheet

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.integers(18, 80, 600), "size": RANDOM.choice(["low", "mid", "top"], 600)})
EDGES = [18, 26, 40, 79]


def model(table):
    return table["age"] / 10


Y = np.where(X["size"] == "mid", 0, model(X) + RANDOM.uniform(-1, 1, 600))


def test_observed_means_span_their_ranges_over_their_exposure():
    result = pb.observed_vs_predicted(model, X, Y, bins={"age": EDGES}, sample_weight=RANDOM.random(600))
    bins, (panel, _) = result["age"], observed_sheet(result).panels
    ranges, dependence, predicted, observed = panel.layers
    assert_array_equal(ranges.x.reshape(3, 3)[:, :2], [[18, 26], [26, 40], [40, 79]])
    assert observed.names == ("18 to 26", "27 to 40", "41 to 79")
    assert_array_equal([dependence.y, predicted.y], [bins.partial_dependence[0], bins.predicted[0]])
    assert_array_equal(
        [observed.y, observed.lower, observed.upper], [bins.observed[0], bins.lower[0], bins.upper[0]]
    )
    assert_array_equal(panel.density.heights, bins.exposure)
    (logged,) = observed_sheet(result["size"], log=True).panels
    assert logged.x.log and "1 value of zero or less not drawn" in logged.notes
    (ratios,) = observed_sheet(bins, ratio=True).panels
    assert ratios.reference == 1
    assert_allclose(
        [ratios.layers[-1].y, ratios.layers[-1].upper], [bins.ratio[0], (bins.upper / bins.predicted)[0]]
    )


def test_the_bins_of_a_skewed_feature_are_evenly_spaced_between_their_edges():
    skewed = X.assign(age=RANDOM.lognormal(0, 2, 600))
    bins = pb.observed_vs_predicted(model, skewed, model(skewed), "age")["age"]
    (panel,) = observed_sheet(bins).panels
    assert_array_equal(panel.layers[-1].x, np.arange(20))
    assert_array_equal([place for place, _ in panel.x.marks], np.arange(21) - 0.5)
    assert_allclose([float(name) for _, name in panel.x.marks], bins.edges, rtol=0.01)


def test_a_pair_is_a_table_of_ratios_with_its_misses_starred():
    pair = pb.observed_vs_predicted(model, X, Y, ("age", "size"), bins={"age": EDGES})["age", "size"]
    (panel,) = observed_sheet(pair).panels
    assert (panel.y.names, panel.x.names) == pair.bin_names
    assert_array_equal(panel.cells.values, pair.ratio[0])
    assert panel.cells.texts[0].tolist() == [
        f"{pair.ratio[0, 0, 0]:.2f}",
        "0.00*",
        f"{pair.ratio[0, 0, 2]:.2f}",
    ]


@pytest.mark.parametrize("error", [1.01, 0.98])
def test_a_small_miss_is_pale(error):
    (panel,) = observed_sheet(pb.observed_vs_predicted(model, X, error * model(X), ("age", "size"))).panels
    assert_allclose(panel.colours.ruler.limits, [0.9, 1.1])


def test_monotonicity_marks_the_worst_step_and_where_rows_fail():
    def dipping(table):
        return table["age"] - 3 * (table["age"] >= 50) * (table["size"] == "top")

    (panel,) = monotonicity_sheet(pb.monotonicity(dipping, X, {"age": 1})).panels
    share, row = (X["size"] == "top").mean(), (X["size"] == "top").argmax()
    assert panel.title == f"age, increasing: fails for {share:.0%}"
    assert panel.notes[0] == f"row {row} falls by 2 from 49 to 50"
    assert_array_equal([panel.layers[-1].x, panel.layers[-1].y], [[49, 50], [49, 47]])
    assert_allclose(panel.density.heights, [100 * share])


def test_a_pair_s_levels_keep_an_evident_order():
    grades = [f"G{number}" for number in (1, 2, 10, 11)]
    X = pd.DataFrame({"n": np.arange(40) % 2, "grade": np.repeat(grades, 10)})
    found = pb.observed_vs_predicted(lambda X: X["n"] + 1.0, X, X["n"] + 1.5, [("n", "grade")])
    (panel,) = observed_sheet(found).panels
    assert tuple(grades) in (tuple(panel.x.names), tuple(panel.y.names))
