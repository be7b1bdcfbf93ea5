"""The commands and their help. The work is in `jobs`, which loads only when one of them runs."""

from pathlib import Path
from typing import Any

import click

from paribus import __version__
from paribus.cli.options import DRAWING, STYLE, named, with_files

VIOLATED = 3
_KINDS = {
    "pdp": "partial_dependence",
    "ice": "ice",
    "ale": "ale",
    "shap": "shap_dependence",
    "observed": "observed_vs_predicted",
    "regions": "regions",
}
_FILES = """MODEL is an XGBoost (.json, .ubj), LightGBM (.txt), CatBoost (.cbm, .json) or skops file, or with
--trust-pickle a pickle or joblib file. DATA is a CSV, TSV, Parquet or xlsx file, or a folder or glob of
Parquet files, which is read out of core."""
_EXIT_CODES = """Exit codes: 0 done; 1 a file or an option's value cannot be used; 2 the command line is
malformed; 3 check found a violation; 130 interrupted."""


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=f"{_FILES}\n\n{_EXIT_CODES}",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def paribus() -> None:
    """Show how a model's prediction depends on its features.

    \b
      paribus report model.txt data.csv --target late -o report.html
      paribus plot model.json data.parquet -f age -f age:hours -o age.png
    """


@paribus.command(
    epilog=_FILES,
    params=with_files(
        click.Option(["-o", "--output", "out"], default="report.html", metavar="FILE", show_default=True),
        *named("y features title increasing decreasing time_budget include_rows sample_weight offset by"),
        *named("scale grid percentiles categorical one_hot"),
    ),
)
def report(**options: Any) -> None:
    """Write a review of the model as one HTML file.

    With --target it also compares predictions with observations. Further model files before DATA are
    challengers to the first.

    \b
      paribus report model.txt data.csv --target late -o report.html
      paribus report champion.txt challenger.json data.csv --target late --increasing debt
    """
    from paribus.cli.jobs import write_report

    write_report(_passed(options))


@paribus.command(
    epilog=_FILES,
    params=with_files(
        click.Option(["--kind"], type=click.Choice(list(_KINDS)), default="pdp", show_default=True),
        *named("features out y sample_weight offset by scale grid percentiles categorical one_hot"),
        *named("tolerance curves rows relative bins background permutations max_splits"),
        *DRAWING.values(),
    ),
)
def plot(kind: str, **options: Any) -> None:
    """Draw features' effects, or write their numbers.

    The kinds are partial dependence, single rows' curves, accumulated local effects, SHAP values, observed
    against predicted (with --target), and the regions in which one feature acts differently.

    \b
      paribus plot model.json data.parquet -f age -f age:hours -o age.png
      paribus plot model.cbm data.csv --kind ale -o ale.csv
      paribus plot model.txt data.csv --relative area=A -o relativities.xlsx
    """
    _run(_KINDS[kind], f"--kind {kind}", options)


@paribus.command(
    epilog=_FILES,
    params=with_files(
        *named("features out top threeway y sample_weight scale categorical one_hot output"), *STYLE.values()
    ),
)
def interactions(**options: Any) -> None:
    """Rank interactions by Friedman's H².

    \b
      paribus interactions model.txt data.csv
    """
    _run("h_statistic", "paribus interactions", options)


@paribus.command(
    epilog=_FILES,
    params=with_files(
        *named("y features out scoring n_repeats groups conditional sample_weight offset one_hot"),
        *STYLE.values(),
    ),
)
def importance(**options: Any) -> None:
    """Rank features by permutation importance.

    That is how far the score against --target falls when a feature is shuffled.

    \b
      paribus importance model.txt data.csv --target late -o importance.csv
    """
    _run("permutation_importance", "paribus importance", options)


@paribus.command(
    epilog=_FILES,
    params=with_files(
        *named("increasing decreasing out y output grid categorical scale sample_weight offset"),
        *STYLE.values(),
    ),
)
def check(**options: Any) -> int:
    """Test that the prediction moves one way for every row.

    The exit code is 3 if any row goes the wrong way, so that a release can stop on it.

    \b
      paribus check model.txt data.csv --increasing debt --decreasing income
    """
    if not options["increasing"] and not options["decreasing"]:
        raise click.UsageError("paribus check needs a feature to test: pass --increasing or --decreasing.")
    from paribus.cli.jobs import check_monotonicity

    return 0 if check_monotonicity(_passed(options)) else VIOLATED


@paribus.command(params=[*named("out features centered ratio output"), *STYLE.values()])
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--difference", is_flag=True, help="Draw the first result less the second, instead of both.")
def compare(files: tuple[Path, ...], difference: bool, **options: Any) -> None:
    """Compare results that were saved as JSON.

    A figure shows them together. A table of two results' curves holds the first less the second, for which
    they must share a grid: compute one with --grid and the other's file.

    \b
      paribus compare q2.json q1.json -o both.png
      paribus compare q2.json q1.json -o change.xlsx
    """
    if len(files) < 2:
        raise click.UsageError("paribus compare needs at least two files.")
    from paribus.cli.comparison import compare_files

    compare_files(files, _passed(options), difference=difference)


@paribus.command()
@click.option("-o", "--output", "folder", default="demo-output", metavar="FOLDER", show_default=True)
def demo(folder: str) -> None:
    """Fit a small model, and write its plots and report.

    It uses scikit-learn's diabetes data, and needs no network.
    """
    from paribus.cli.demo import write_demo

    write_demo(folder)


def _run(method: str, subject: str, options: dict[str, Any]) -> None:
    from paribus.cli.jobs import run_method

    run_method(method, subject, _passed(options))


def _passed(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}
