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
        help="Write a .png, .svg, .pdf, .csv or .json file instead of printing a table.",
    ),
    "features": _option(
        "-f", "--feature", "--features", "features", metavar="NAME[:NAME]", multiple=True,
        help="A feature, or a pair as age:hours. Repeat for more. Default: all.",
    ),
    "y": _column("--target", "y", help="The observed values or classes."),
    "classes": _option(
        "--classes", metavar="A,B,...", help="The --target labels that the model knows as 0, 1, ..."
    ),
    "sample_weight": _column("--sample-weight", help="Weights; 2 equals a repeated row."),
    "offset": _column("--offset", help="An offset, added on the link scale."),
    "by": _column("--by", help="One result a group. Numbers are cut into quartiles."),
    "scale": _option(
        "--scale", type=click.Choice(["response", "link"]),
        help="The prediction, or the margin. Default: response, but link for SHAP and interactions.",
    ),
    "grid": _option(
        "--grid", metavar="N|exact|NAME=V,V,...", multiple=True,
        help="A number of points (100 a curve, 30 an axis of a pair), every step of a tree model's curve, "
        "or one feature's values, repeated for more.",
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
    "bins": _option("--bins", type=COUNT, help="Bins. Default: 40 for ALE, 20 for observed values."),
    "background": _option("--background", type=COUNT, help="SHAP's background rows. Default: all."),
    "permutations": _option("--permutations", type=COUNT, help="Orders of features for a SHAP estimate."),
    "max_splits": _option("--max-splits", type=COUNT, help="Splits into regions. Default: 3."),
    "top": _option("--top", type=COUNT, help="Pair up this many of the features that interact most."),
    "threeway": _switch("--threeway", "Also measure triples."),
    "scoring": _option(
        "--scoring", metavar="NAME", multiple=True,
        help="A scikit-learn scorer. Repeat for more. Default: r2, or neg_log_loss for a classifier.",
    ),
    "n_repeats": _option("--n-repeats", type=COUNT, help="Shuffles of each feature. Default: 5."),
    "groups": _sets("--groups", "Columns to shuffle together. Repeat for more."),
    "centered": _switch("--centered", "Draw each curve from zero."),
    "derivative": _switch("--derivative", "Draw the curves' slopes."),
    "color_by": _column("--color-by", help="Colour ICE curves or SHAP points by this feature."),
    "interaction": _switch("--interaction", "Draw a surface without its features' own effects."),
    "output": _option("--class", "output", metavar="LABEL", help="Draw only this class or output."),
    "title": _option("--title", metavar="TEXT", help="The report's title."),
    "time_budget": _option(
        "--time-budget", type=float, metavar="SECONDS",
        help="Sample rows so that a slow model takes about this long. Default: 60.",
    ),
    "include_rows": _option(
        "--include-rows/--no-include-rows", help="Whether to draw single rows: ICE curves and SHAP points."
    ),
    "engine": _option(
        "--engine", type=click.Choice(["auto", "trees", "linear", "predict"]),
        help="Changes the time, never the answer.",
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
    "encoding": _option("--encoding", metavar="NAME", help="Of a CSV or TSV file. Default: utf-8."),
    "sheet": _option("--sheet", metavar="NAME", help="Of a workbook. Default: the one that fits."),
    "scheduler": _option("--scheduler", metavar="ADDRESS", help="Read Parquet on this Dask cluster."),
}  # fmt: skip

_RUNNING = "sample engine random_state n_jobs"
READING = "trust_pickle trust_type columns missing decimal encoding sheet scheduler"
TARGET = "y classes"
DRAWING = "centered derivative color_by interaction output"


def taking(names: str) -> Decorator:
    """Give a command the model, the data, these options, and those that every command has."""

    def decorate(command: Any) -> Any:
        for name in reversed(f"model data {names} {_RUNNING} {READING}".split()):
            command = _OPTIONS[name](command)
        return command

    return decorate
