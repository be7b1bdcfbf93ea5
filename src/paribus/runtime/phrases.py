"""Counts and lists in sentences. The command uses them before it loads NumPy."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(words: Sequence[str], most: int = 5) -> list[str]:
    """And how many more there are."""
    return [*words[:most], f"{len(words) - most:,} more"] if len(words) > most else list(words)


def series_of(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def joined(*parts: str) -> str:
    """Those that are not empty, with commas."""
    return ", ".join(filter(None, parts))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
