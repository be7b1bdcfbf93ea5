"""Measuring and wrapping text in inches, without the cost of a renderer."""

from functools import lru_cache
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags

from paribus.plots.palette import INK

HEADING, TITLE, LABEL, TICK, NOTE = 12.0, 10.0, 9.0, 8.5, 8.0  # points
MUTED = "#666666"
_SLACK = 1.06  # hinting widens text at low resolutions
_LEADING = 1.25


def plain(size: float, **more: Any) -> dict[str, Any]:
    """Properties under which a name with `$` or `_` in it stays text."""
    return {"fontsize": size, "parse_math": False, "usetex": False, "linespacing": _LEADING, **more}


def ink(colour: str) -> Any:
    """Black follows the style's text colour, so that it shows on a dark background."""
    return rcParams["text.color"] if colour == INK else colour


@lru_cache(maxsize=4096)
def _advance(path: str, character: str) -> float:
    """In ems. A character that the font lacks is drawn from another, at an unknown width."""
    font = get_font(path)
    if not font.get_char_index(ord(character)):
        return 1.2
    font.set_size(100, 72)
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100


def width(text: str, size: float, weight: str = "normal") -> float:
    path = findfont(FontProperties(weight=weight))
    ems = max(sum(_advance(path, character) for character in line) for line in text.split("\n"))
    return ems * size / 72 * _SLACK


def height(text: str, size: float) -> float:
    return (text.count("\n") + 1) * size * _LEADING * 1.05 / 72 if text else 0.0


def fit(text: str, room: float, size: float, lines: int = 1, weight: str = "normal") -> str:
    """Wrap to at most so many lines. The last loses its middle if need be: long names differ at the end."""

    def fitting(rest: str) -> int:
        low, high = 1, min(len(rest), 400)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if width(rest[:middle], size, weight) <= room else (low, middle - 1)
        return low

    rest = " ".join(text.split())
    done: list[str] = []
    while len(rest) > 1 and width(rest, size, weight) > room:
        end = fitting(rest)
        if len(done) == lines - 1:
            kept = end - 1
            while kept > 2 and width(_elided(rest, kept), size, weight) > room:
                kept -= 1
            rest = _elided(rest, max(kept, 2))
            break
        cut = rest.rfind(" ", end // 3, end + 1) + 1 or max(rest.rfind(c, end // 2, end) for c in "_-/") + 1
        done.append(rest[: cut or end].rstrip())
        rest = rest[cut or end :]
    return "\n".join([*done, rest])


def _elided(text: str, kept: int) -> str:
    return f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"
