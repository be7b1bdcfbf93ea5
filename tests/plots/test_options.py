"""The options that every plot has, and figures for print."""

import warnings
from inspect import signature
from io import BytesIO

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.legend import Legend

import paribus as pb
from paribus.plots.build import builder_for
from paribus.results.plotting import FigureOptions
from tests.plots.helpers import faults, model, texts, words

COLUMN = 89 / 25.4
LABELS = {"a": "Displacement (in$^3$)", "d": "Depth (m)", "gappy": "Power (hp)", "colour": "Paint"}


def users_axes(rows, columns, size, layout=None, **options):
    figure = Figure(figsize=size, layout=layout)
    FigureCanvasAgg(figure)
    return figure, figure.subplots(rows, columns, **options)


def is_grey(figure):
    figure.canvas.draw()
    return np.ptp(np.asarray(figure.canvas.buffer_rgba())[..., :3], axis=-1).max() <= 2


@pytest.fixture(scope="module")
def banded(X):
    models = [model, lambda X: 1.05 * model(X), lambda X: model(X) - X["d"]]
    return pb.partial_dependence(models, X, list(LABELS), grid=20)


@pytest.fixture(scope="module")
def results(X):
    X, names = X[:120], ["a", "d"]
    return {
        "curve": pb.partial_dependence(model, X, "a", grid=10),
        "surface": pb.partial_dependence(model, X, ("a", "d"), grid=6),
        "ice": pb.ice(model, X, "a", grid=10),
        "regions": pb.regions(model, X, "a"),
        "importance": pb.permutation_importance(model, X, model(X), names),
        "interactions": pb.h_statistic(model, X, names, sample=20),
        "observed": pb.observed_vs_predicted(model, X, model(X) + X["d"], "a", bins=5),
        "shap": pb.shap_dependence(model, X, "a", sample=12, permutations=3),
        "monotonicity": pb.monotonicity(model, X, {"a": -1}, grid=10),
    }


KINDS = [
    "curve",
    "surface",
    "ice",
    "regions",
    "importance",
    "interactions",
    "observed",
    "shap",
    "monotonicity",
]


@pytest.mark.parametrize("layout", [None, "constrained", "tight afterwards"])
def test_four_panels_in_a_journal_s_column_need_no_touching_up(banded, layout):
    journal = {"font.size": 6, "font.family": "serif", "lines.linewidth": 0.9, "xtick.direction": "in"}
    with mpl.rc_context(journal):
        figure, axes = users_axes(2, 2, (COLUMN, 3.2), layout if layout == "constrained" else None)
        banded.plot(ax=axes, labels=LABELS, ylabel="Economy (mpg)", color="black")
        if layout == "tight afterwards":
            figure.tight_layout()
        assert is_grey(figure)
        assert faults(figure) == []
        assert {text.get_fontsize() for text in texts(figure)} == {6}
        assert {text.get_fontfamily()[0] for text in texts(figure)} == {"serif"}
        assert axes[0, 0].get_xlabel() == LABELS["a"]
        assert axes[0, 0].lines[0].get_linewidth() == 0.9
        assert axes[0, 0].spines["top"].get_visible()
        assert min(ax.get_position().height for ax in axes.flat) > 0.2
        assert banded.interval in words(figure)


@pytest.mark.parametrize(
    ("size", "points", "layout"),
    [((2.4, 2.2), 5, "constrained"), ((3.5, 2.4), 8, None), ((8, 6), 14, "tight")],
)
def test_nothing_overlaps_at_any_size(banded, size, points, layout):
    with mpl.rc_context({"font.size": points}):
        assert faults(banded.plot(figsize=size, labels=LABELS)) == []
        figure, axes = users_axes(2, 2, size, layout)
        for ax, effect in zip(axes.flat, banded.values(), strict=True):
            effect.plot(ax=ax, notes=True)
        assert faults(figure) == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_takes_every_option(results, kind):
    result = results[kind]
    extra = {"kind": "ranking"} if kind == "interactions" else {}
    options = {"labels": LABELS, "ylabel": "Cost in $^2$", "title": "Mine", "notes": False, "legend": False}
    figure = result.plot(**options, color="black", log=True, figsize=(5, 2.5), **extra)
    assert is_grey(figure)
    assert faults(figure) == []
    assert figure.get_suptitle() == "Mine"
    said = words(figure)
    assert "in$^3$" in said and "Cost in $^2$" in said and "120 rows" not in said
    assert not figure.findobj(Legend)
    ax = figure.axes[0]
    assert {one.get_yscale() for one in (ax, *ax.child_axes)} | {ax.get_xscale()} != {"linear"}


@pytest.mark.parametrize("kind", ["importance", "shap", "monotonicity"])
def test_comparisons_take_them_too(results, kind):
    figure = pb.compare({"old": results[kind], "new": results[kind]}, labels=LABELS, logx=True)
    assert faults(figure) == []
    said = words(figure)
    assert all(name in said for name in ("old", "new", "in$^3$"))
    assert figure.axes[0].get_xscale() != "linear"


@pytest.mark.parametrize("kind", KINDS)
def test_help_lists_the_options_that_a_plot_takes(results, kind):
    result = results[kind]
    taken = {*list(signature(builder_for(result)).parameters)[1:], *FigureOptions.__annotations__}
    listed = {line.split(" :")[0] for line in result.plot.__doc__.splitlines() if " : " in line}
    assert listed == taken


def test_only_the_data_s_text_is_protected(X):
    name = "$ in, $ out"
    effect = pb.partial_dependence(lambda X: X[name], X.assign(**{name: X["d"]}), name)
    figure, ax = users_axes(1, 1, (4, 3))
    effect.plot(ax=ax)
    assert not mpl.cbook.is_math_text(ax.get_xlabel())
    assert name in words(figure)
    assert ax.set_xlabel("in$^3$").get_parse_math()
    assert ax.set_title("in$^3$").get_parse_math()


def test_a_title_set_afterwards_clears_the_notes(X):
    figure, ax = users_axes(1, 1, (4, 3), "constrained")
    pb.partial_dependence(model, X, "a").plot(ax=ax)
    ax.set_title("(a) my own", loc="left")
    assert "prefer ALE" in words(figure)
    assert faults(figure) == []


def test_labels_replace_names_and_not_words_that_look_like_them(X):
    table = pd.DataFrame({"rows": X["a"], "twin": X["twin"], "answer": np.where(X["d"] > 0.5, "yes", "no")})
    classifier = pb.declare(lambda X: 1 / (1 + np.exp(-X["rows"])), classes=["no", "yes"])
    labels = {"rows": "Lines", "twin": "Double", "yes": "default", "absent": "ignored"}
    said = words(pb.partial_dependence(classifier, table, ["rows", "answer"]).plot(labels=labels))
    for expected in ("Lines", "given Double:", "probability of default", "mostly unrealistic rows", " yes "):
        assert expected in f" {said} "


def test_in_one_colour_groups_differ_by_dash_and_dashes_mean_nothing_else(X):
    grouped = pb.partial_dependence(model, X, "a", by="size")
    with style.context("grayscale"):
        figures = [grouped.plot()]
    figures.append(grouped.plot(color="black"))
    for figure in figures:
        faded, full = figure.axes[0].lines[0:8:2], figure.axes[0].lines[1:8:2]
        assert len({line.get_linestyle() for line in full}) == 4
        assert [line.get_linestyle() for line in faded] == [line.get_linestyle() for line in full]
        assert is_grey(figure)


def test_colours_come_from_the_option_or_the_style_sheet(X):
    grouped = pb.partial_dependence(model, X, "d", by="size")

    def colours(**options):
        return [to_hex(line.get_color()) for line in grouped.plot(unsupported=False, **options).axes[0].lines]

    assert colours(color=["red", "lime", "blue"])[1:] == ["#ff0000", "#00ff00", "#0000ff"]
    assert colours(color={"mid": "red"})[2] == "#ff0000"
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["#111188", "#881111", "#118811"])}):
        assert colours()[1:] == ["#111188", "#881111", "#118811"]


@pytest.mark.parametrize("kind", ["curve", "observed"])
def test_in_black_and_white_the_data_are_darker_than_a_band(results, kind):
    (bars,) = results[kind].plot(color="black").axes[0].patches
    assert max(bars.get_facecolor()[:3]) < 0.6


def test_an_installed_font_draws_what_the_style_s_lacks(X, caplog):
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    table = pd.DataFrame({"年龄": X["a"], "城市": np.where(X["d"] > 0.5, "北京", "上海")})
    effects = pb.partial_dependence(lambda X: X["年龄"], table, by="城市")
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it lacks
        effects.plot().savefig(BytesIO(), format="png")
        effects.plot(labels={"年龄": "面积 (m$^2$)"}).savefig(BytesIO(), format="png")
    assert "glyph" not in caplog.text  # in a text with a formula, it logs them


def test_axes_that_the_user_has_placed_stay_there(X):
    figure, axes = users_axes(1, 2, (7, 3))
    figure.subplots_adjust(top=0.96, bottom=0.2)
    before = [ax.get_position().bounds for ax in axes]
    pb.partial_dependence(model, X, "a").plot(ax=axes[1])
    assert [ax.get_position().bounds for ax in axes] == before
    assert faults(figure) == []


def test_axes_that_share_a_scale_keep_each_other_s_curves_in_view(X):
    _, axes = users_axes(1, 2, (7, 3), sharey=True)
    for ax, shift in zip(axes, (0, 100), strict=True):
        pb.partial_dependence(lambda X, shift=shift: X["d"] + shift, X, "d").plot(ax=ax)
    assert axes[0].get_ylim()[0] < 0 < 101 < axes[0].get_ylim()[1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"labels": ["a"]}, TypeError, "labels is"),
        ({"ylabel": 3}, TypeError, "ylabel is 3"),
        ({"title": ["a", "b"]}, ValueError, "one text for each"),
        ({"legend": "top"}, ValueError, "legend is 'top'"),
        ({"color": "bleu"}, ValueError, "color is 'bleu'"),
        ({"log": "y"}, ValueError, "log is 'y'"),
    ],
)
def test_bad_options_name_their_cause(results, options, error, message):
    with pytest.raises(error, match=message):
        results["curve"].plot(**options)
