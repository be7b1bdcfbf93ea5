"""Running one of the library's methods on files: check the options, read, compute and write."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Any

import click

import paribus
from paribus.cli import outputs
from paribus.cli.arguments import OptionConverter, result_file
from paribus.cli.matching.inputs import TypedData, prepare
from paribus.cli.messages import InputError, kept_notes, say
from paribus.cli.model_files import load_model
from paribus.cli.options import DECLARING, DRAWING, OF_COMMAND, flag
from paribus.cli.reading.sources import Source, split_challengers
from paribus.cli.spelling import normalise, short_names
from paribus.models import view

_WITH_CURVES = ("partial_dependence", "ice", "ale")
_CONNECT_SECONDS = 10


def run_method(method: str, subject: str, options: Mapping[str, Any]) -> Any:
    """`options` holds only those that were passed, and `subject` names the command in messages."""
    if "relative" in options and method not in _WITH_CURVES:
        raise click.UsageError(f"--relative does not apply to {subject}.")
    job = _Job(method, subject, options)
    with job.opened() as (data, converter):
        arguments, drawing = job.arguments(converter), converter.convert(job.drawing)
        bases = converter.bases(options.get("relative", ()))
        result = getattr(paribus, method)(data.models[0], data.frame, **arguments)
    if "relative" in options:
        result = result.relative(bases or None, ratio=method != "ale" and result.scale == "response")
    if method == "shap_dependence" and len(arguments.get("rows", ())) == 1 and "features" not in options:
        drawing |= {"kind": "waterfall", "row": arguments["rows"][0]}
    origin = {
        "method": method,
        "model_file": job.model_paths[0].name,
        "data_files": [path.name for path in job.source.paths],
    }
    outputs.deliver(result, job.out, drawing, origin)
    return result


def check_monotonicity(options: Mapping[str, Any]) -> bool:
    """Whether every row moves as it should."""
    result = run_method("monotonicity", "paribus check", options)
    for check in result.values():
        say(f"{'Passed' if check.holds else 'Failed'}: {check.verdict}")
    return bool(result)


def write_report(options: Mapping[str, Any]) -> None:
    job = _Job("report", "paribus report", options)
    names = short_names(job.model_paths)
    with job.opened() as (data, converter):
        report = paribus.report(
            data.models[0] if len(names) == 1 else dict(zip(names, data.models, strict=True)),
            data.frame,
            files={"Model file": _listed(job.model_paths), "Data file": _listed(job.source.paths)},
            notes=kept_notes(only_shareable=not options.get("include_rows")),
            **job.arguments(converter),
        )
    assert job.out is not None  # the option has a default
    report.save(job.out)
    outputs.announce(job.out)


def _listed(paths: Sequence[Path], most: int = 5) -> str:
    names = ", ".join(path.name for path in paths[:most])
    return names if len(paths) <= most else f"{names} and {len(paths) - most:,} more"


class _Job:
    """One method on one set of files. Options that do not go with it are refused before any reading."""

    def __init__(self, method: str, subject: str, options: Mapping[str, Any]) -> None:
        self.method, self.options = method, options
        self.accepted = signature(getattr(paribus, method)).parameters
        self.drawing = {
            name: value for name, value in options.items() if name in DRAWING and name not in self.accepted
        }
        elsewhere = {*OF_COMMAND, *DECLARING, *self.drawing, "relative", "increasing", "decreasing"}
        self.for_method = {name: value for name, value in options.items() if name not in elsewhere}
        self._check_options(subject)

        challengers, data = split_challengers(options["data"])
        if challengers and method != "report":
            raise click.UsageError(
                f"{challengers[0]} is not Parquet, so not one of several data files, and only paribus report "
                "takes several models."
            )
        self.model_paths, self.source = [options["model"], *challengers], Source.of(data, options)
        self.out = None
        if "out" in options:
            suffixes = (".html", ".htm") if method == "report" else outputs.RESULT_SUFFIXES
            earlier = filter(None, (result_file(options.get(name, ())) for name in ("grid", "bins")))
            read = [*self.model_paths, *self.source.paths, *earlier]
            self.out = outputs.check_path(options["out"], suffixes, read)
        outputs.check_drawing(self.drawing, self.out)

    def _check_options(self, subject: str) -> None:
        if "feature" in self.accepted and len(self.options.get("features", ())) != 1:
            raise click.UsageError(f"{subject} needs exactly one feature: pass -f NAME.")
        if "y" in self.accepted and self.accepted["y"].default is not None and "y" not in self.options:
            raise click.UsageError(f"{subject} needs --target, the column of observed values.")
        for name in self.for_method:
            if name not in self.accepted and name not in ("y", "features"):
                raise click.UsageError(f"{flag(name)} does not apply to {subject}.")

    @contextmanager
    def opened(self) -> Iterator[tuple[TypedData, OptionConverter]]:
        """Read the files. Meanwhile, whatever a model or its library prints goes to standard error."""
        options = self.options
        with redirect_stdout(sys.stderr), _cluster(options.get("scheduler")):
            models = [
                view(load_model(path, options.get("trust_pickle", False), options.get("trust_type", ())))
                for path in self.model_paths
            ]
            data = prepare(models, self.source, options, uses_target="y" in self.accepted, keeps=self._keeps)
            sets = [*options.get("one_hot", ()), *options.get("groups", ())]
            yield data, OptionConverter(data, sets, any_column=self.method == "observed_vs_predicted")

    def _keeps(self, column: str) -> bool:
        """Whether an option may name this column, which no model takes."""
        named = [*self.options.get("features", ()), self.options.get("color_by", "")]
        return any(normalise(column) in normalise(text) for text in named)

    def arguments(self, converter: OptionConverter) -> dict[str, Any]:
        arguments = converter.convert(self.for_method)
        if "y" not in self.accepted:  # it has served to name the classes, and to say what is not a feature
            arguments.pop("y", None)
        if "feature" in self.accepted:
            arguments["feature"] = arguments.pop("features")[0]
        if directions := converter.directions(self.options):
            arguments["monotonic" if self.method == "report" else "directions"] = directions
        return arguments


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    """A client that is Dask's default until it is closed."""
    if address is None:
        return nullcontext()
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}.") from error
