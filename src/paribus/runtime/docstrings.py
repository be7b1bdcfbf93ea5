"""Completing numpydoc docstrings with the parameters that several functions share."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
_NEXT_SECTION = re.compile(r"^[A-Z][\w ]+\n-{3,}$", re.MULTILINE)


def documenting(shared: str) -> Callable[[Function], Function]:
    """A decorator that lists every parameter of a function, from `shared` where it has no entry of its own.

    `shared` is written as a Parameters section is, without the heading.
    """
    shared_entries = _entries(inspect.cleandoc(shared))

    def complete(function: Function) -> Function:
        if function.__doc__ is None:  # under python -OO
            return function
        opening, heading, rest = inspect.cleandoc(function.__doc__).partition(_HEADING)
        own, closing = _split_at_section(rest if heading else opening)
        if not heading:
            opening, own = own.rstrip() + "\n\n", ""
        entries = shared_entries | _entries(own)
        listed = "\n".join(entries[name] for name in _parameter_names(function))
        function.__doc__ = f"{opening}{_HEADING}{listed}\n\n{closing}".rstrip() + "\n"
        return function

    return complete


def _split_at_section(text: str) -> tuple[str, str]:
    heading = _NEXT_SECTION.search(text)
    return (text, "") if heading is None else (text[: heading.start()], text[heading.start() :])


def _entries(section: str) -> dict[str, str]:
    entries = re.split(r"\n(?=\S)", section.strip())
    return {entry.partition(" :")[0]: entry.rstrip() for entry in entries if entry}


def _parameter_names(function: Callable[..., Any]) -> list[str]:
    """In the signature's order, with the keys of a typed ``**options`` spelled out."""
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if get_origin(parameter.annotation) is Unpack:
            names += get_args(parameter.annotation)[0].__annotations__
        elif parameter.kind is parameter.VAR_POSITIONAL:
            names.append(f"*{name}")
        elif name not in ("self", "cls"):
            names.append(name)
    return names
