"""Comparing results that were saved as JSON."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import paribus
from paribus import storage
from paribus.cli import outputs
from paribus.cli.arguments import figure_labels, output_label
from paribus.cli.messages import InputError, printable
from paribus.cli.spelling import short_names
from paribus.results.base import Result


def compare_files(paths: Sequence[Path], options: Mapping[str, Any], *, difference: bool) -> None:
    out = outputs.check_path(options["out"], outputs.RESULT_SUFFIXES, paths) if "out" in options else None
    drawing = {name: value for name, value in options.items() if name != "out"}
    outputs.check_drawing(drawing, out)
    results = dict(zip(short_names(paths), map(paribus.load, paths), strict=True))
    first, second, *others = results.values()
    drawing = _as_arguments(drawing, first)
    if out is not None and outputs.is_figure(out) and not difference:
        storage.save_figure(paribus.compare(results, **drawing), out)
        outputs.announce(out)
    elif not others and _has_curves(first) and _has_curves(second):
        origin = {"method": "difference", "result_files": [path.name for path in paths]}
        outputs.deliver(paribus.difference(first, second), out, drawing, origin)  # type: ignore[arg-type]
    elif out is None and not difference:
        for name, result in results.items():
            click.echo(printable(f"{name}:"))
            outputs.show(result)
    else:
        raise InputError(
            "Only two results of partial dependence, ICE or ALE have a difference. "
            "Draw these together instead: pass -o with a .png, .svg or .pdf, without --difference."
        )


def _has_curves(result: Result) -> bool:
    return isinstance(result, paribus.Effects | paribus.Effect)


def _as_arguments(drawing: Mapping[str, Any], result: Result) -> dict[str, Any]:
    """The plot's options, with names as the result has them."""
    arguments = dict(drawing)
    if "features" in drawing:
        pairs = [key for key in result if isinstance(key, tuple)] if isinstance(result, Mapping) else []
        spelled = {":".join(map(str, order)): pair for pair in pairs for order in (pair, pair[::-1])}
        arguments["features"] = [spelled.get(text, text) for text in drawing["features"]]
    if "labels" in drawing:
        arguments["labels"] = figure_labels(drawing["labels"], result.outputs)
    if "output" in drawing:
        arguments["output"] = output_label(drawing["output"], result.outputs)
    return arguments
