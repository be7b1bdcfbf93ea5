"""Text that stays literal, has a font for every character, and fits its place. Lengths are in points."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from functools import lru_cache

from matplotlib import cbook, rcParams
from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.textpath import text_to_path

LINE_HEIGHT = 1.25  # in font sizes

_HINTING = 1.06  # at low resolutions, text is drawn this much wider than it measures
_UNBREAKABLE = re.compile(r"\\\$|\$[^$]*\$|.")  # an escaped dollar, a formula, or a character
_LONGEST_LINE = 400  # characters


def literal(text: str, markup: Collection[str]) -> str:
    """Escape the data's dollars, which matplotlib would read as a formula, but not the user's `markup`."""
    if text.count("$") < 2 and "\\$" not in text:
        return text
    kept = [re.escape(part) for part in sorted(markup, key=len, reverse=True) if cbook.is_math_text(part)]
    return re.sub("|".join([*kept, r"(\$)"]), lambda found: r"\$" if found[1] else found[0], text)


def join_remarks(remarks: Iterable[str]) -> str:
    """A lone dollar is literal, but those of two remarks would enclose a formula."""
    return "; ".join(
        text if cbook.is_math_text(text) else re.sub(r"(?<!\\)\$", r"\\$", text) for text in remarks
    )


def fallback_families(characters: Collection[str], font: FontProperties) -> list[str]:
    """Installed fonts for the characters that this one lacks, such as Chinese."""
    lacking = _lacking(fontManager.findfont(font), {c for c in characters if c.isprintable()})
    if not lacking:
        return []
    # Upright sans-serif fonts first. Last Resort has every character, as a box.
    entries = sorted(
        (entry for entry in fontManager.ttflist if not entry.name.startswith("Last Resort")),
        key=lambda e: (e.name not in rcParams["font.sans-serif"], "Sans" not in e.name, len(e.name), e.name),
    )
    families: list[str] = []
    for entry in entries:
        if lacking and entry.style == "normal" and entry.name not in families:
            try:
                rest = _lacking(entry.fname, lacking)
            except (OSError, RuntimeError):  # matplotlib's list may name a font that has since been removed
                continue
            if rest != lacking:
                families.append(entry.name)
                lacking = rest
    return families


def _lacking(path: str, characters: set[str]) -> set[str]:
    font = get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}


def width(text: str, font: FontProperties) -> float:
    key = font.copy()  # the cache must not hold a font that may yet change
    return max(_line_width(line, key) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _line_width(line: str, font: FontProperties) -> float:
    is_math = cbook.is_math_text(line)
    return text_to_path.get_text_width_height_descent(line, font, is_math)[0] * _HINTING if line else 0.0


def height(text: str, font: FontProperties) -> float:
    return (text.count("\n") + 1) * font.get_size_in_points() * LINE_HEIGHT if text else 0.0


def wrap(text: str, font: FontProperties, length: float, lines: int = 1) -> str:
    """Break into at most so many lines. The last loses its middle if need be: names differ at their ends."""
    if text.count("\n") < lines and width(text, font) <= length:
        return text
    rest: list[str] = _UNBREAKABLE.findall(" ".join(text.split()))
    done: list[str] = []
    while len(rest) > 1 and width("".join(rest[:_LONGEST_LINE]), font) > length:
        last = len(done) == lines - 1
        counts = range(1, min(len(rest), _LONGEST_LINE))
        end = max(bisect_right(counts, length, key=lambda n: width(_shortened(rest, n, last), font)), 1)
        if last:
            return "\n".join([*done, _shortened(rest, end, last)])
        spaces = [n + 1 for n in range(end // 3, end + 1) if rest[n] == " "]
        joints = [n + 1 for n in range(end // 2, end) if rest[n] in "_-/"]
        cut = (spaces or joints or [end])[-1]
        done.append("".join(rest[:cut]).rstrip())
        rest = rest[cut:]
    return "\n".join([*done, "".join(rest)])


def _shortened(parts: list[str], count: int, elide: bool) -> str:
    tail = count // 2
    return "".join([*parts[: count - tail], "…", *parts[len(parts) - tail :]] if elide else parts[:count])
