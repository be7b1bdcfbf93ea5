"""Every option, defined once, under the name of the library's argument.

One that is not passed is None, so that the library's default applies, and the library checks the values. The
help repeats some defaults and choices, since reading them would load NumPy; a test holds them equal.
"""

from pathlib import Path
from typing import Any

import click


def _option(declaration: str, metavar: str | None, help: str, **settings: Any) -> click.Option:
    """`declaration` is the flags and then, if it is another word, the argument's name."""
    return click.Option(declaration.split(), metavar=metavar, help=help, default=None, **settings)


def _repeated(declaration: str, metavar: str, help: str, **settings: Any) -> click.Option:
    return _option(declaration, metavar, f"{help} Repeat for more.", multiple=True, **settings)


def _switch(declaration: str, help: str) -> click.Option:
    return _option(declaration, None, help, is_flag=True)


def _count(declaration: str, help: str) -> click.Option:
    return _option(declaration, "N", help, type=int)


def _choice(declaration: str, choices: str, help: str) -> click.Option:
    return _option(declaration, None, help, type=click.Choice(choices.split()))


def _positions(text: str) -> list[int]:
    return [click.INT(item) for item in text.split(",")]


def _count_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


# fmt: off
_WHAT_TO_COMPUTE = [
    _repeated("-f --feature --features features", "NAME[:NAME]",
              "A feature, or a pair as age:hours; by default all."),
    _option("--target y", "COLUMN", "The observed values or classes."),
    _option("--sample-weight", "COLUMN", "Weights; 2 equals a repeated row."),
    _option("--offset", "COLUMN", "An offset, added on the link scale."),
    _option("--by", "COLUMN", "One result a group. Numbers are cut into quartiles."),
    _choice("--scale", "response link",
            "The prediction, or the margin. By default response, but link for SHAP and interactions."),
    _repeated("--grid", "N|exact|quantile|FILE|NAME=V,V,...",
              "A number of points, every step of a tree model's curve, quantiles, the grid of an earlier "
              "result's .json file, or one feature's values."),
    _option("--percentiles", "LOW HIGH", "The grid's range, as in 0.05 0.95.", type=float, nargs=2),
    _repeated("--bins", "N|FILE|NAME=E,E,...",
              "A number of bins, those of an earlier result's .json file, or one feature's edges."),
    _repeated("--categorical", "COLUMN", "Treat as levels."),
    _repeated("--one-hot", "NAME=A,B,...", "Dummy columns to sweep as one feature."),
    _option("--tolerance", "SHARE", "Draw rows until the standard error is this share of the curve's range.",
            type=float),
    _option("--curves", "N|all", "ICE curves to keep. Default: 200.", type=_count_or_word),
    _repeated("--rows", "N,N,...",
              "For ICE and SHAP, these rows of data, counted from 0. SHAP draws one row as a waterfall.",
              type=_positions),
    _repeated("--relative", "[NAME=BASE]",
              "Divide each curve by its value at a base: by default the heaviest level, or the median. "
              "For ALE and --scale link, subtract that value.", is_flag=False, flag_value=""),
    _repeated("--increasing", "COLUMN", "The prediction must never fall as it rises."),
    _repeated("--decreasing", "COLUMN", "The prediction must never rise as it rises."),
    _count("--background", "SHAP's background rows; by default all."),
    _count("--permutations", "Orders of features for a SHAP estimate."),
    _count("--max-splits", "Splits into regions. Default: 3."),
    _count("--top", "Pair up this many of the features that interact most."),
    _switch("--threeway", "Also measure triples."),
    _repeated("--scoring", "NAME", "A scikit-learn scorer; by default one that suits the model's objective."),
    _count("--n-repeats", "Shuffles of each feature. Default: 5."),
    _repeated("--groups", "auto|NAME=A,B,...",
              "Columns to shuffle together, or auto for those that depend strongly on each other."),
    _switch("--conditional", "Shuffle only what the other features leave open."),
    _option("--time-budget", "SECONDS",
            "Sample rows so that a slow model takes about this long. Default: 60.", type=float),
    _switch("--include-rows/--no-include-rows",
            "Whether the report may show single rows, such as ICE curves and SHAP points; by default not."),
]
_RUNNING = [
    _count("--sample", "Use this many rows, drawn at random."),
    _choice("--engine", "auto trees linear terms kernel predict",
            "All agree on the same rows, but with predict, H, SHAP and the report use samples."),
    _option("--random-state", "SEED", "For sampling. Default: 0.", type=int),
    _count("--n-jobs", "Threads; by default all cores."),
]
_DECLARING = [
    _choice("--link", "identity log logit softmax",
            "The model's link, where it does not record one. --offset and --scale link need it."),
    _choice("--returns", "response margin",
            "What the model returns: predictions (the default), or margins such as logits, with --link."),
    _option("--classes", "A,B,...",
            "The model's classes in its order: labels for those that it knows as 0, 1, ..., or to say that "
            "it is a classifier."),
    _option("--outputs", "A,B,...", "A name for each of the model's outputs."),
    _switch("--base-margin/--no-base-margin",
            "Whether XGBoost was trained with a base_margin: --offset replaces base_score, or is added."),
]
_READING = [
    _switch("--trust-pickle", "Open a pickle or joblib model, which runs any code in it."),
    _repeated("--trust-type", "NAME", "Allow this type in a skops file."),
    _option("--columns", "A,B,...", "In training order, the columns of a model that has no names."),
    _repeated("--missing", "TEXT", "Read this text as a missing value."),
    _choice("--decimal", ". ,", "The decimal mark, where the data leave it in doubt."),
    _option("--encoding", "NAME", "Of a CSV or TSV file that is not UTF-8, UTF-16 or cp1252."),
    _option("--sheet", "NAME", "Of a workbook; by default the one with the model's columns."),
    _option("--scheduler", "ADDRESS", "Read Parquet on this Dask cluster."),
]
_STYLE = [  # of every figure
    _option("--title", "TEXT", "The title of the report or figure."),
    _repeated("--label labels", "NAME=TEXT", "What the figure calls a feature, output or level."),
    _option("--ylabel", "TEXT", "What the figure calls the values."),
    _switch("--notes/--no-notes", "Whether the figure has remarks."),
    _switch("--legend/--no-legend", "Whether the figure has a legend."),
    _option("--color", "COLOUR", "One colour for the figure, or a colour map."),
    _switch("--logx", "Put the feature on a log axis."),
    _switch("--log", "Put the values on a log axis."),
    _option("--figsize", "WIDTH HEIGHT", "In inches.", type=float, nargs=2),
]
_DRAWING = [
    _switch("--centered", "Draw each curve from zero."),
    _switch("--derivative", "Draw the curves' slopes."),
    _option("--color-by", "COLUMN", "Colour ICE curves or SHAP points by this column."),
    _switch("--interaction", "Draw a surface without its features' own effects."),
    _switch("--ratio", "Draw observed values over predicted ones."),
    _option("--class output", "LABEL", "Only this class or output."),
    *_STYLE,
]
_FILES = [
    click.Argument(["model"], type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.Argument(["data"], nargs=-1, required=True, metavar="DATA"),
    _option("-o --output out", "FILE",
            "Write a .png, .svg, .pdf, .csv, .parquet, .xlsx or .json file instead of printing a table."),
]
# fmt: on


def _by_name(*parameters: click.Parameter) -> dict[str, click.Parameter]:
    return {str(parameter.name): parameter for parameter in parameters}


DECLARING, DRAWING, STYLE = _by_name(*_DECLARING), _by_name(*_DRAWING), _by_name(*_STYLE)
OF_LIBRARY = _by_name(*_WHAT_TO_COMPUTE, *_RUNNING, *_DECLARING, *_DRAWING)
OF_COMMAND = _by_name(*_FILES, *_READING)


def named(names: str) -> list[click.Parameter]:
    return [OF_LIBRARY.get(name) or OF_COMMAND[name] for name in names.split()]


def with_files(*options: click.Parameter) -> list[click.Parameter]:
    """The model, the data, these options, and those that go with any model and data."""
    return [*named("model data"), *options, *_DECLARING, *_RUNNING, *_READING]


def flag(argument: str) -> str:
    """The option that stands for one of the library's arguments."""
    return next(spelling for spelling in OF_LIBRARY[argument].opts if spelling.startswith("--"))
