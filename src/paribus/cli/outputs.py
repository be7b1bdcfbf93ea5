"""Checking where a result goes, and sending it there: to a file, or to the terminal."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import paribus
from paribus import storage
from paribus.cli.messages import InputError, kept_notes, note, printable, say, say_notes, with_flags
from paribus.cli.options import flag
from paribus.results.base import Result

RESULT_SUFFIXES = (*storage.FIGURES, *storage.TABLES)


def check_path(text: str, suffixes: Sequence[str], inputs: Sequence[Path]) -> Path:
    """Refuse, before the long work, a path that cannot or must not be written."""
    path = Path(text).expanduser()
    real = path.resolve()
    if real.exists() and any(map(real.samefile, inputs)):
        raise InputError(f"-o {text} would overwrite an input. Choose another name.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"-o {text}: the extension chooses the format, so end it in {', '.join(suffixes)}.")
    if real.exists() and not real.is_file():
        raise InputError(
            f"-o {text} is a {'folder' if real.is_dir() else 'special file'}. Name a plain file."
        )
    if not real.parent.is_dir():
        raise InputError(f"-o {text}: the folder {real.parent} does not exist.")
    if not os.access(real.parent, os.W_OK | os.X_OK) or (real.exists() and not os.access(real, os.W_OK)):
        raise InputError(f"-o {text}: you have no permission to write there.")
    return path


def is_figure(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in storage.FIGURES


def check_drawing(drawing: Mapping[str, Any], path: Path | None) -> None:
    if drawing and not is_figure(path):
        name, value = next(iter(drawing.items()))
        option = flag(name).replace("--", "--no-") if value is False else flag(name)
        raise click.UsageError(f"{option} needs a figure: pass -o with a .png, .svg or .pdf.")


def deliver(result: Result, path: Path | None, drawing: Mapping[str, Any], origin: Mapping[str, Any]) -> None:
    """Print a result, or write it. JSON also records its `origin`, and the notes on reading the files."""
    if path is None:
        show(result)
        return
    if is_figure(path):
        storage.save_figure(result.plot(**drawing), path)
    else:
        result.with_provenance(replace(result.provenance.noting(*kept_notes()), origin=origin)).save(path)
    if result.fallback:  # a printed result has it in its heading
        note(f"brute force served, which is slow: {with_flags(result.fallback)}")
    announce(path)


def announce(path: Path) -> None:
    say_notes()
    say(f"Wrote {path}")


def show(result: Result) -> None:
    say_notes()
    click.echo(printable(_whole_table(result)))


def _whole_table(result: Any) -> str:
    """The result's own printed form, but whole where that would be cut short or give no values."""
    if isinstance(result, paribus.Effects) and len(result) == 1:
        (result,) = result.values()
    title, table = result._summary()
    return f"{result._heading(title)}\n{table.to_string(index=False, float_format='{:.4g}'.format)}"
