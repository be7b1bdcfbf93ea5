"""Running one of the library's methods on files: check the options, read, compute and write."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Any

import click

import paribus
from paribus.cli import outputs
from paribus.cli.arguments import Arguments, result_file
from paribus.cli.inputs import TypedData, prepare
from paribus.cli.messages import flag, kept_notes, say
from paribus.cli.model_files import load_model
from paribus.cli.options import DECLARING, DIRECTIONS, DRAWING, READING
from paribus.cli.partitions import connect
from paribus.cli.sources import Source, split_challengers
from paribus.cli.spelling import loose, short_names
from paribus.models import view
from paribus.results.base import Result

_WITH_CURVES = ("partial_dependence", "ice", "ale")


def run_method(method: str, subject: str, options: Mapping[str, Any]) -> None:
    """`options` holds only those that were passed, and `subject` names the command in messages."""
    if "relative" in options and method not in _WITH_CURVES:
        raise click.UsageError(f"--relative does not apply to {subject}.")
    job = _Job(method, subject, options)
    with job.opened() as (data, typed):
        arguments, drawing = job.arguments(typed), typed.convert(job.drawing)
        bases = typed.bases(options.get("relative", ()))
        result = getattr(paribus, method)(data.models[0], data.frame, **arguments)
    if "relative" in options:
        result = result.relative(bases or None, ratio=method != "ale" and result.scale == "response")
    if method == "shap_dependence" and len(arguments.get("rows", ())) == 1 and "features" not in options:
        drawing |= {"kind": "waterfall", "row": arguments["rows"][0]}
    job.deliver(result, drawing)


def check_monotonicity(options: Mapping[str, Any]) -> bool:
    """Whether every row moves as it should."""
    job = _Job("monotonicity", "paribus check", options)
    with job.opened() as (data, typed):
        arguments, drawing = job.arguments(typed), typed.convert(job.drawing)
        result = paribus.monotonicity(data.models[0], data.frame, job.directions(typed), **arguments)
    job.deliver(result, drawing)
    for check in result.values():
        say(f"{'Passed' if check.holds else 'Failed'}: {check.verdict}")
    return bool(result)


def write_report(options: Mapping[str, Any]) -> None:
    job = _Job("report", "paribus report", options)
    names = short_names(job.model_paths)
    with job.opened() as (data, typed):
        report = paribus.report(
            data.models[0] if len(names) == 1 else dict(zip(names, data.models, strict=True)),
            data.frame,
            monotonic=job.directions(typed) or None,
            files={"Model file": _listed(job.model_paths), "Data file": _listed(job.source.paths)},
            notes=kept_notes(only_shareable=not options.get("include_rows")),
            **job.arguments(typed),
        )
    assert job.out is not None  # the option has a default
    report.save(job.out)
    outputs.announce(job.out)


def _listed(paths: Sequence[Path], most: int = 5) -> str:
    names = ", ".join(path.name for path in paths[:most])
    return names if len(paths) <= most else f"{names} and {len(paths) - most:,} more"


class _Job:
    """One method on one set of files. Whatever can be refused without reading them is refused at once."""

    def __init__(self, method: str, subject: str, options: Mapping[str, Any]) -> None:
        self.method, self.options = method, options
        self.accepted = signature(getattr(paribus, method)).parameters
        self.drawing = {
            name: options[name] for name in DRAWING.split() if name in options and name not in self.accepted
        }
        elsewhere = {*f"model data out relative {DIRECTIONS} {DECLARING} {READING}".split(), *self.drawing}
        self.for_method = {name: value for name, value in options.items() if name not in elsewhere}
        self._check_options(subject)

        challengers, data = split_challengers(options["data"])
        if challengers and method != "report":
            raise click.UsageError(
                f"{challengers[0]} is not Parquet, so not one of several data files, and only paribus report "
                "takes several models."
            )
        self.model_paths, self.source = [options["model"], *challengers], Source.of(data, options)
        earlier = filter(None, (result_file(options.get(name, ())) for name in ("grid", "bins")))
        self.out = None
        if "out" in options:
            suffixes = (".html", ".htm") if method == "report" else outputs.RESULT_SUFFIXES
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
    def opened(self) -> Iterator[tuple[TypedData, Arguments]]:
        """Read the files. Meanwhile, whatever a model or its library prints goes to standard error."""
        options = self.options
        with redirect_stdout(sys.stderr), ExitStack() as stack:
            if "scheduler" in options:
                stack.enter_context(connect(options["scheduler"]))
            trust = options.get("trust_pickle", False), options.get("trust_type", ())
            models = [view(load_model(path, *trust)) for path in self.model_paths]
            data = prepare(models, self.source, options, uses_target="y" in self.accepted, keeps=self._keeps)
            sets = [*options.get("one_hot", ()), *options.get("groups", ())]
            yield data, Arguments(data, sets, any_column=self.method == "observed_vs_predicted")

    def _keeps(self, column: str) -> bool:
        """Whether an option may name this column, which no model takes."""
        named = [*self.options.get("features", ()), self.options.get("color_by", "")]
        return any(loose(column) in loose(text) for text in named)

    def arguments(self, typed: Arguments) -> dict[str, Any]:
        arguments = typed.convert(self.for_method)
        if "y" not in self.accepted:  # it has served to name the classes, and to say what is not a feature
            arguments.pop("y", None)
        if "feature" in self.accepted:
            arguments["feature"] = arguments.pop("features")[0]
        return arguments

    def directions(self, typed: Arguments) -> dict[Hashable, int]:
        return typed.directions(self.options.get("increasing", ()), self.options.get("decreasing", ()))

    def deliver(self, result: Result, drawing: Mapping[str, Any]) -> None:
        origin = {
            "method": self.method,
            "model_file": self.model_paths[0].name,
            "data_files": [path.name for path in self.source.paths],
        }
        outputs.deliver(result, self.out, drawing, origin)
