import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from types import ModuleType

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import paribus as pb
from paribus.plots.draw.ticks import set_ticks
from paribus.plots.panels import Ruler
from tests.plots.helpers import faults, model, texts, words

LONG = "a very long name that somebody exported from a survey tool, question 17, part "


def png(figure):
    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


PLOTS = {
    "curves": lambda X: pb.partial_dependence(model, X).plot(),
    "small": lambda X: pb.partial_dependence(model, X, ["day", "gappy"]).plot(figsize=(6, 3)),
    "surfaces": lambda X: pb.partial_dependence(
        model, X, [("gappy", "day"), ("size", "colour")], grid=9
    ).plot(),
    "ice": lambda X: pb.ice(model, X, ["gappy", "size"]).plot(centered=True, color_by="colour"),
    "groups": lambda X: pb.ice(model, X, ["a", "day"], by="d").plot(derivative=True),
    "ale": lambda X: pb.ale(model, X, ["gappy", "colour", ("gappy", "size")]).plot(),
    "interactions": lambda X: pb.h_statistic(model, X, sample=12).plot(),
    "observed": lambda X: pb.observed_vs_predicted(model, X, model(X), features=["gappy", "size"]).plot(
        log=True
    ),
    "shap": lambda X: pb.shap_dependence(model, X, ["day", "colour"], sample=8).plot(partial_dependence=True),
}


@pytest.mark.parametrize("name", PLOTS)
def test_no_text_overlaps_or_is_cut_off(X, name):
    assert faults(PLOTS[name](X)) == []


def test_awkward_names_stay_readable_text():
    rng = np.random.default_rng(0)
    levels = ["$x^$", "_hidden", LONG + "one", LONG + "two"]
    names = ["cost in $ or $\\frac", "_private", LONG * 3, "other"]
    columns = [rng.normal(size=80) * 1e7, rng.choice(levels, 80), rng.normal(size=80), rng.choice(levels, 80)]
    X = pd.DataFrame(dict(zip(names, columns, strict=True)))
    features = [*names[:3], ("_private", "other")]
    grouped = pb.partial_dependence(lambda X: X.iloc[:, 0], X, names[0], by="_private")
    effects = pb.partial_dependence(lambda X: X.iloc[:, 0], X, features, grid=9)
    for figure in (effects.plot(), grouped.plot(), pb.compare({"_old": grouped, "$x^$": effects})):
        assert faults(figure) == []
        assert names[0] in words(figure)
        assert "$x^$" in words(figure)
    assert "_old" in words(figure)
    assert {text.get_text()[-3:] for text in texts(effects.plot(features="_private"))} >= {"one", "two"}


@pytest.mark.parametrize("length", [12, 60])
def test_a_figure_of_the_default_size_has_room_for_the_numbers_beside_long_names(length):
    X = pd.DataFrame({name: np.repeat([name * length, name.upper() * length], [13, 17]) for name in "wmn"})
    figure = pb.partial_dependence(lambda X: X["w"].str.islower(), X).plot(unsupported=False)
    assert words(figure).split().count("13") == 3
    assert faults(figure) == []


@pytest.mark.parametrize("shift", [0.0, 1e-3])
def test_the_lowest_tick_stands_clear_of_the_exposure_s_scale(X, shift):
    y = np.where(X["d"] > 0.5, 1, shift)
    figure = pb.observed_vs_predicted(lambda X: np.where(X["d"] > 0.5, 1, shift), X, y, "d", bins=4).plot()
    assert faults(figure) == []
    assert figure.axes[0].get_yticks()[0] == 0
    assert "150" in words(figure).split()


def test_a_panel_beside_a_colour_bar_keeps_its_own_label(X):
    values = pb.shap_dependence(lambda X: X["a"] * X["d"], X[["a", "d"]][:150])
    assert all(ax.get_ylabel() for ax in values.plot(features=["a", "d"]).axes)
    assert not values.plot(features=["a", "d"], color_by=False).axes[1].get_ylabel()


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_it_draws_on_the_user_s_axes(X, layout):
    effects = pb.partial_dependence(model, X, ["a", ("d", "colour")], grid=9)
    figure = Figure(figsize=(10, 4), layout=layout)
    FigureCanvasAgg(figure)
    axes = figure.subplots(1, 2)
    with pytest.raises(ValueError, match="ax has 1 Axes, and this plot has 2 panels"):
        effects.plot(ax=axes[0])
    assert effects.plot(ax=axes) is figure
    np.testing.assert_array_equal(axes[0].lines[0].get_ydata(), effects["a"].values[0])
    assert "600 rows" in words(figure)
    assert faults(figure) == []


def test_curves_zoom_together_and_their_ticks_follow(X):
    figure = pb.partial_dependence(model, X, ["a", "d"]).plot()
    figure.axes[0].set_ylim(100, 200)
    assert figure.axes[1].get_ylim() == (100, 200)
    assert "160" in [label.get_text() for label in figure.axes[1].get_yticklabels()]


def test_a_second_plot_on_one_axes_keeps_the_first_in_view(X):
    ax = Figure().subplots()
    for shift in (0, 100):
        pb.partial_dependence(lambda X, shift=shift: X["d"] + shift, X, "d").plot(ax=ax)
    assert ax.get_ylim()[0] < 0 < 101 < ax.get_ylim()[1]
    with pytest.raises(ValueError, match=r"paribus\.compare"):
        pb.partial_dependence(model, X, "colour").plot(ax=ax)


def test_plotting_leaves_no_trace_and_gives_one_picture_in_any_thread(X):
    effect = pb.partial_dependence(model, X, "d")
    style, figures = dict(mpl.rcParams.copy()), plt.get_fignums()
    with ThreadPoolExecutor(3) as pool:
        pictures = set(pool.map(lambda _: png(effect.plot()), range(3)))
    assert pictures == {effect.plot()._repr_png_(), png(pickle.loads(pickle.dumps(effect.plot())))}
    assert len(pictures) == 1
    assert (dict(mpl.rcParams.copy()), plt.get_fignums()) == (style, figures)


@pytest.mark.parametrize("setting", ["figure.autolayout", "figure.constrained_layout.use"])
def test_a_figure_is_saved_as_it_is_laid_out_after_any_change(X, setting):
    figure = pb.partial_dependence(model, X, "d", grid=5).plot()
    png(figure)
    figure.axes[0].set_ylabel("one\ntwo\nthree")
    png(figure)
    laid_out = figure.axes[0].get_position().bounds
    assert figure.axes[0].yaxis.label.get_window_extent().x0 > 0
    with mpl.rc_context({setting: True}):
        png(figure)
    assert figure.axes[0].get_position().bounds == pytest.approx(laid_out, abs=1e-3)


def test_pyplot_holds_the_figure_where_it_can_show_it(X, monkeypatch):
    backend = ModuleType("screen")
    backend.FigureCanvas = FigureCanvasAgg
    monkeypatch.setitem(sys.modules, "screen", backend)
    plt.switch_backend("module://screen")
    try:
        assert pb.partial_dependence(model, X, "d").plot() is plt.gcf()
    finally:
        plt.close("all")
        plt.switch_backend("agg")


def test_building_panels_does_not_load_matplotlib():
    code = "import sys, paribus.plots.compare; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def ticks_of(ruler, inches):
    ax = Figure(figsize=(inches, 1)).add_axes((0, 0, 1, 1), xlim=ruler.limits)
    set_ticks(ax.xaxis, ruler)
    return {label.get_position()[0]: label.get_text() for label in ax.get_xticklabels()}


@pytest.mark.parametrize(
    "limits",
    [(0, 1), (-3e-12, 8e-12), (1, 1 + 1e-11), (1e15, 1e15 + 50), (-2e5, 7e5), (1e20, 9e20), (1990, 2010)],
)
def test_tick_labels_say_exactly_where_they_are(limits):
    ticks = ticks_of(Ruler("", limits), 5)
    assert len(ticks) >= 2
    for place, label in ticks.items():
        assert abs(float(label.replace("−", "-").replace(",", "")) - place) < 1e-3 * np.ptp(limits)


def test_date_ticks_fall_on_the_calendar():
    limits = (18_250.0, 18_640.0)
    ticks = ticks_of(Ruler("", limits, "date"), 2.5)
    assert ticks == {18_262: "2020", 18_353: "Apr", 18_444: "Jul", 18_536: "Oct", 18_628: "2021"}
