"""Checks of simple arguments, whose errors name the argument, the value and the remedy."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any


def check_choice(argument: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{argument} is {value!r}; pass one of {', '.join(map(repr, choices))}.")


def check_count(argument: str, value: Any, *, least: int = 1, otherwise: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} is {value!r}; pass a whole number of at least {least}{otherwise}.")
    return int(value)
