"""One-line errors and notes on standard error."""

import re
from collections.abc import Sequence
from typing import Any

import click

_ARGUMENTS = (
    "sample_weight|offset|by|scale|grid|percentiles|categorical|one_hot|sample|tolerance|curves|bins|engine"
    "|random_state|n_jobs|scoring|n_repeats|groups|top|threeway|background|permutations|max_splits|color_by"
    "|time_budget|features|y"
)
# The library's messages begin with the argument at fault, or advise `argument=`.
_ARGUMENT = re.compile(rf"^({_ARGUMENTS})(?=[ :])|(?:^|(?<= ))({_ARGUMENTS})=")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Mistake(Exception):
    """Something wrong with the user's files or options. The message names the cause and the remedy."""


def flag(argument: str) -> str:
    """The option that stands for one of the library's arguments."""
    return "--" + {"y": "target", "features": "feature", "output": "class"}.get(argument, argument).replace(
        "_", "-"
    )


def printable(text: str) -> str:
    """Names from a file must not drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str) -> None:
    click.echo(printable(" ".join(text.split())), err=True)


def note(text: str) -> None:
    """Keep a remark until the work has succeeded, so that a failure stays one line."""
    context = click.get_current_context(silent=True)
    if context is not None:
        context.meta.setdefault("paribus.notes", {})[text] = None


def flush_notes() -> list[str]:
    notes = list(click.get_current_context().meta.pop("paribus.notes", ()))
    for text in notes:
        say(f"Note: {text}")
    return notes


def some(values: Sequence[Any], most: int = 5) -> str:
    shown = ", ".join(f"{value!r:.60}" for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def describe(error: BaseException) -> str:
    text = str(error).partition("Stack trace:")[0].strip()[:600]
    if isinstance(error, Mistake):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Pass --sample, or give the data as a folder of Parquet files."
    if isinstance(error, ValueError | TypeError | OSError):
        return _ARGUMENT.sub(lambda found: flag(found[1]) if found[1] else f"{flag(found[2])} ", text)
    return f"{type(error).__name__}: {text}"
