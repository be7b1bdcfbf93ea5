"""One-line errors and notes on standard error."""

import re
from collections.abc import Sequence
from typing import Any

import click

from paribus.cli.options import OF_LIBRARY, flag
from paribus.runtime.phrases import first_few, series_of

_FLAGS = {name: flag(name) for name in OF_LIBRARY} | {
    "base": "--relative",
    "directions": "--increasing/--decreasing",
    "monotonic": "--increasing/--decreasing",
}
_ARGUMENTS = "|".join(_FLAGS)
# The library's messages begin with the argument at fault, or advise `argument=value`, perhaps in `declare`.
_AT_FAULT = re.compile(rf"^({_ARGUMENTS})(?=[ :])")
_ADVISED = re.compile(rf"""(?<![^ ])({_ARGUMENTS})=(True|False|\[\.\.\.\]|'\w+'|"\w+"|(?=[\s,.;]|$))?""")
_DECLARATION = re.compile(r"(?:paribus\.)?declare\(model, ([^()]*)\)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class InputError(Exception):
    """Something wrong with the user's files or options. The message names the cause and the remedy."""


def with_flags(message: str) -> str:
    """One of the library's messages, with the command's options in place of its arguments."""

    def as_option(found: re.Match[str]) -> str:
        option, value = _FLAGS[found[1]], found[2]
        if value is None:  # it follows, in a form that needs no change
            return f"{option} "
        if value == "False":
            return option.replace("--", "--no-")
        if value in ("True", ""):
            return option
        return f"{option} {'A,B,...' if value == '[...]' else value[1:-1]}"

    message = _DECLARATION.sub(lambda found: found[1].replace(", ", " "), message)
    message = re.sub(r"\bdeclare (?=\w+=)", "pass ", message)
    return _AT_FAULT.sub(lambda found: _FLAGS[found[1]], _ADVISED.sub(as_option, message))


def printable(text: str) -> str:
    """Names from a file must not drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str) -> None:
    click.echo(printable(" ".join(text.split())), err=True)


def note(text: str, *, shareable: bool = False) -> None:
    """Keep a remark until the work has succeeded, so that a failure stays one line.

    One that is `shareable` tells nothing of any row, so it may go into a report that shows none.
    """
    context = click.get_current_context(silent=True)
    if context is not None:
        context.meta.setdefault("paribus.notes", {})[text] = shareable


def kept_notes(*, only_shareable: bool = False) -> list[str]:
    notes = click.get_current_context().meta.get("paribus.notes", {})
    return [text for text, shareable in notes.items() if shareable or not only_shareable]


def say_notes() -> None:
    for text in kept_notes():
        say(f"Note: {text}")


def abridged(values: Sequence[Any], most: int = 5) -> str:
    shown = first_few([f"{value!r:.60}" for value in values], most)
    return ", ".join(shown) if len(values) <= most else series_of(shown)


def describe(error: BaseException) -> str:
    text = str(error).partition("Stack trace:")[0].strip()[:600]  # XGBoost appends its own
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Pass --sample, or give the data as a folder of Parquet files."
    if isinstance(error, ValueError | TypeError | OSError):
        return with_flags(text)
    return f"{type(error).__name__}: {text}"
