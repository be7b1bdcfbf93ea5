"""Every option, defined once. One that is not passed is None, so that the library's default applies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
COUNT = click.IntRange(min=1)


class CountOr(click.ParamType):
    """A whole number, or one word."""

    def __init__(self, word: str) -> None:
        self.word, self.name = word, f"N|{word}"

    def get_metavar(self, *_: Any, **__: Any) -> str:
        return self.name

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return value if value == self.word else COUNT.convert(value, param, ctx)


class Positions(click.ParamType):
    """Whole numbers from 0, between commas."""

    name = "N,N,..."

    def convert(self, value: Any, param: Any, ctx: Any) -> list[int]:
        return [click.IntRange(min=0).convert(text, param, ctx) for text in value.split(",")]


def _option(*names: str, help: str, **settings: Any) -> Decorator:
    if settings.get("type") is COUNT:
        settings["metavar"] = "N"
    return click.option(*names, help=help, default=None, **settings)


def _switch(name: str, help: str) -> Decorator:
    return _option(name, help=help, is_flag=True)


def _column(*names: str, help: str, **settings: Any) -> Decorator:
    return _option(*names, help=help, metavar="COLUMN", **settings)


def _sets(name: str, help: str) -> Decorator:
    return _option(name, help=help, metavar="NAME=A,B,...", multiple=True)


_OPTIONS = {
    "model": click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    "data": click.argument("data", nargs=-1, required=True, metavar="DATA"),
    "out": _option(
        "-o", "--output", "out", metavar="FILE",
        help="Write a .png, .svg, .pdf, .csv, .parquet, .xlsx or .json file instead of printing a table.",
    ),
    "features": _option(
        "-f", "--feature", "--features", "features", metavar="NAME[:NAME]", multiple=True,
        help="A feature, or a pair as age:hours. Repeat for more. Default: all.",
    ),
    "y": _column("--target", "y", help="The observed values or classes."),
    "classes": _option(
        "--classes", metavar="A,B,...",
        help="The model's classes in its order: labels for those that it knows as 0, 1, ..., or to say "
        "that it is a classifier.",
    ),
    "link": _option(
        "--link", type=click.Choice(["identity", "log", "logit", "softmax"]),
        help="The model's link, where it does not record one. --offset and --scale link need it.",
    ),
    "returns": _option(
        "--returns", type=click.Choice(["response", "margin"]),
        help="What the model returns: predictions (the default), or margins such as logits, with --link.",
    ),
    "outputs": _option("--outputs", metavar="A,B,...", help="A name for each of the model's outputs."),
    "base_margin": _option(
        "--base-margin/--no-base-margin",
        help="Whether XGBoost was trained with a base_margin: --offset replaces base_score, or is added.",
    ),
    "increasing": _column("--increasing", multiple=True, help="The prediction must never fall as it rises."),
    "decreasing": _column("--decreasing", multiple=True, help="The prediction must never rise as it rises."),
    "rows": _option(
        "--rows", type=Positions(), multiple=True,
        help="For ICE and SHAP, these rows of data, counted from 0. SHAP draws one row as a waterfall.",
    ),
    "relative": _option(
        "--relative", metavar="[NAME=BASE]", multiple=True, is_flag=False, flag_value="",
        help="Divide each curve by its value at a base: by default the heaviest level, or the median. "
        "For ALE and --scale link, subtract that value. Repeat for more bases.",
    ),
    "sample_weight": _column("--sample-weight", help="Weights; 2 equals a repeated row."),
    "offset": _column("--offset", help="An offset, added on the link scale."),
    "by": _column("--by", help="One result a group. Numbers are cut into quartiles."),
    "scale": _option(
        "--scale", type=click.Choice(["response", "link"]),
        help="The prediction, or the margin. Default: response, but link for SHAP and interactions.",
    ),
    "grid": _option(
        "--grid", metavar="N|exact|quantile|FILE|NAME=V,V,...", multiple=True,
        help="A number of points (100 a curve, 30 an axis of a pair), every step of a tree model's curve, "
        "quantiles, the grid of an earlier result's .json file, or one feature's values, repeated for more.",
    ),
    "percentiles": _option(
        "--percentiles", type=float, nargs=2, metavar="LOW HIGH", help="The grid's range. Default: 0.01 0.99."
    ),
    "categorical": _column("--categorical", multiple=True, help="Treat as levels. Repeat for more."),
    "one_hot": _sets("--one-hot", "Dummy columns to sweep as one feature. Repeat for more."),
    "sample": _option("--sample", type=COUNT, help="Use this many rows, drawn at random."),
    "tolerance": _option(
        "--tolerance", type=float, metavar="SHARE",
        help="Draw rows until the standard error is this share of the curve's range.",
    ),
    "curves": _option("--curves", type=CountOr("all"), help="ICE curves to keep. Default: 200."),
    "bins": _option(
        "--bins", metavar="N|FILE|NAME=E,E,...", multiple=True,
        help="A number of bins (40 for ALE, 20 for observed values), those of an earlier result's .json "
        "file, or one feature's edges, repeated for more.",
    ),
    "background": _option("--background", type=COUNT, help="SHAP's background rows. Default: all."),
    "permutations": _option("--permutations", type=COUNT, help="Orders of features for a SHAP estimate."),
    "max_splits": _option("--max-splits", type=COUNT, help="Splits into regions. Default: 3."),
    "top": _option("--top", type=COUNT, help="Pair up this many of the features that interact most."),
    "threeway": _switch("--threeway", "Also measure triples."),
    "scoring": _option(
        "--scoring", metavar="NAME", multiple=True,
        help="A scikit-learn scorer. Repeat for more. Default: the score that suits the model's objective.",
    ),
    "n_repeats": _option("--n-repeats", type=COUNT, help="Shuffles of each feature. Default: 5."),
    "groups": _option(
        "--groups", metavar="auto|NAME=A,B,...", multiple=True,
        help="Columns to shuffle together, repeated for more; or auto, for strongly dependent ones.",
    ),
    "conditional": _switch("--conditional", "Shuffle only what the other features leave open."),
    "centered": _switch("--centered", "Draw each curve from zero."),
    "derivative": _switch("--derivative", "Draw the curves' slopes."),
    "color_by": _column("--color-by", help="Colour ICE curves or SHAP points by this column."),
    "interaction": _switch("--interaction", "Draw a surface without its features' own effects."),
    "output": _option("--class", "output", metavar="LABEL", help="Only this class or output."),
    "ratio": _switch("--ratio", "Draw observed values over predicted ones."),
    "labels": _option(
        "--label", "labels", metavar="NAME=TEXT", multiple=True,
        help="What the figure calls a feature, output or level. Repeat for more.",
    ),
    "ylabel": _option("--ylabel", metavar="TEXT", help="What the figure calls the values."),
    "notes": _option("--notes/--no-notes", help="Whether the figure has remarks."),
    "legend": _option("--legend/--no-legend", help="Whether the figure has a legend."),
    "color": _option("--color", metavar="COLOUR", help="One colour for the figure, or a colour map."),
    "logx": _switch("--logx", "Put the feature on a log axis."),
    "log": _switch("--log", "Put the values on a log axis."),
    "figsize": _option("--figsize", type=float, nargs=2, metavar="WIDTH HEIGHT", help="In inches."),
    "difference": _switch("--difference", "Draw the first result less the second, instead of both."),
    "title": _option("--title", metavar="TEXT", help="The title of the report or figure."),
    "time_budget": _option(
        "--time-budget", type=float, metavar="SECONDS",
        help="Sample rows so that a slow model takes about this long. Default: 60.",
    ),
    "include_rows": _option(
        "--include-rows/--no-include-rows",
        help="Whether the report may show single rows, such as ICE curves and SHAP points. Default: no.",
    ),
    "engine": _option(
        "--engine", type=click.Choice(["auto", "trees", "linear", "terms", "kernel", "predict"]),
        help="All agree on the same rows, but with predict, H, SHAP and the report use samples.",
    ),
    "random_state": _option("--random-state", type=int, metavar="SEED", help="For sampling. Default: 0."),
    "n_jobs": _option("--n-jobs", type=int, metavar="N", help="Threads. Default: all cores."),
    "trust_pickle": _switch("--trust-pickle", "Open a pickle or joblib model, which runs any code in it."),
    "trust_type": _option(
        "--trust-type", metavar="NAME", multiple=True, help="Allow this type in a skops file. Repeatable."
    ),
    "columns": _option(
        "--columns", metavar="A,B,...", help="In training order, the columns of a model that has no names."
    ),
    "missing": _option(
        "--missing", metavar="TEXT", multiple=True, help="Read this text as a missing value. Repeat for more."
    ),
    "decimal": _option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the data leave it in doubt."
    ),
    "encoding": _option(
        "--encoding", metavar="NAME", help="Of a CSV or TSV file that is not UTF-8, UTF-16 or cp1252."
    ),
    "sheet": _option("--sheet", metavar="NAME", help="Of a workbook. Default: the one that fits."),
    "scheduler": _option("--scheduler", metavar="ADDRESS", help="Read Parquet on this Dask cluster."),
}  # fmt: skip

_RUNNING = "sample engine random_state n_jobs"
DECLARING = "link returns classes outputs base_margin"
READING = "trust_pickle trust_type columns missing decimal encoding sheet scheduler"
DIRECTIONS = "increasing decreasing"
STYLE = "title labels ylabel notes legend color logx log figsize"  # of every figure
DRAWING = f"centered derivative color_by interaction ratio output {STYLE}"


def taking(names: str) -> Decorator:
    """Give a command these options."""

    def decorate(command: Any) -> Any:
        for name in reversed(names.split()):
            command = _OPTIONS[name](command)
        return command

    return decorate


def taking_files(names: str) -> Decorator:
    """Give a command the model, the data, these options, and those that go with any model and data."""
    return taking(f"model data {names} {DECLARING} {_RUNNING} {READING}")
