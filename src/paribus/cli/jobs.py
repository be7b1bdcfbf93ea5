"""Running one of the library's methods on files: check the options, read, compute and write."""

from collections.abc import Mapping
from contextlib import ExitStack
from inspect import signature
from typing import Any

import click

import paribus
from paribus.cli import options as known
from paribus.cli import outputs
from paribus.cli.arguments import Arguments
from paribus.cli.inputs import prepare
from paribus.cli.messages import flag, flush_notes, printable, say
from paribus.cli.model_files import load_model
from paribus.cli.partitions import connect
from paribus.cli.tables import Source


def run_method(name: str, subject: str, options: dict[str, Any]) -> None:
    """`options` holds only those that were passed, and `subject` names the command in messages."""
    method, model_path, out = getattr(paribus, name), options.pop("model"), options.pop("out", None)
    reading = _take(options, f"data {known.READING} classes")
    drawing = _take(options, known.DRAWING)
    accepted = signature(method).parameters
    _check_options(subject, options, accepted)
    source = Source.of(reading)
    suffixes = (".html", ".htm") if name == "report" else (*outputs.FIGURES, *outputs.TABLES)
    path = None if out is None else outputs.check_path(out, suffixes, [model_path, *source.paths])
    if drawing and (path is None or path.suffix.lower() not in outputs.FIGURES):
        raise click.UsageError(
            f"{flag(next(iter(drawing)))} needs a figure: pass -o with a .png, .svg or .pdf."
        )

    with ExitStack() as stack:
        if "scheduler" in reading:
            stack.enter_context(connect(reading["scheduler"]))
        loaded = load_model(model_path, reading.get("trust_pickle", False), reading.get("trust_type", ()))
        inputs = prepare(loaded, source, reading | options, uses_target="y" in accepted)
        parser = Arguments(inputs, [*options.get("one_hot", ()), *options.get("groups", ())])
        arguments = parser.convert(options)
        if "y" not in accepted:  # it has served to name the classes, and to say what is not a feature
            arguments.pop("y", None)
        if "feature" in accepted:
            arguments["feature"] = arguments.pop("features")[0]
        drawing = parser.convert(drawing)
        result = method(inputs.model, inputs.frame, **arguments)

    if path is None:
        flush_notes()
        click.echo(printable(outputs.terminal_table(result)))
        return
    if name == "report":
        result.save(path)
        flush_notes()
    else:
        files = {"model_file": model_path.name, "data_files": [file.name for file in source.paths]}
        outputs.write(result, path, drawing, {"method": name, **files})
    say(f"Wrote {path}")


def _take(options: dict[str, Any], names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names.split() if name in options}


def _check_options(subject: str, options: Mapping[str, Any], accepted: Mapping[str, Any]) -> None:
    if "feature" in accepted and len(options.get("features", ())) != 1:
        raise click.UsageError(f"{subject} needs exactly one feature: pass -f NAME.")
    if "y" in accepted and accepted["y"].default is not None and "y" not in options:
        raise click.UsageError(f"{subject} needs --target, the column of observed values.")
    for name in options:
        if name not in accepted and name not in ("y", "features"):
            raise click.UsageError(f"{flag(name)} does not apply to {subject}.")
