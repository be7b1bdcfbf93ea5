"""The order that some levels evidently have, though their dtype does not say so."""

import re
from collections.abc import Hashable, Sequence
from numbers import Real

_NUMBER = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|\binf\b)")
# What may stand around the numbers of a band: "under 18", "18-25", "(25, 40]", "65+", "10k to 20k".
_BELOW = re.compile(r"<|≤|under|below|less than|up to|or less")
_ABOVE = re.compile(r">|≥|\+|over|above|more than|or more")
_RANGE_WORDS = re.compile(rf"{_BELOW.pattern}|{_ABOVE.pattern}|\bto\b|\band\b|[-–=,()\[\]\s]")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_SCALES = (
    _DAYS,
    tuple(day[:3] for day in _DAYS),
    _MONTHS,
    tuple(month[:3] for month in _MONTHS),
    ("winter", "spring", "summer", "autumn", "fall"),
    ("none", "very low", "low", "mid", "medium", "moderate", "high", "very high"),
    ("tiny", "small", "medium", "large", "huge"),
    ("xxs", "xs", "s", "m", "l", "xl", "xxl"),
    ("very poor", "poor", "fair", "average", "good", "very good", "excellent"),
    ("never", "rarely", "sometimes", "often", "always"),
    ("strongly disagree", "disagree", "neutral", "agree", "strongly agree"),
    ("aaa", "aa", "a", "bbb", "bb", "b", "ccc", "cc", "c", "d"),
    ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"),
)


def evident_order(levels: Sequence[Hashable]) -> list[Hashable] | None:
    """Numbers, bands of numbers, grades such as A to F or B1 to C5, days, months and the like; else None."""
    if all(isinstance(level, Real) for level in levels):
        return sorted(levels)  # type: ignore[type-var]
    if not all(isinstance(level, str) for level in levels):
        return None
    texts = [str(level).strip().lower() for level in levels]
    ranks = _ranks_by_letter(texts) or _ranks_by_number(texts) or _ranks_by_word(texts)
    return None if ranks is None else [levels[n] for n in sorted(range(len(levels)), key=ranks.__getitem__)]


def _ranks_by_letter(texts: Sequence[str]) -> list[tuple[float, ...]] | None:
    """Letters that nearly follow each other, which M and F do not, perhaps each with a number."""
    grades = [re.fullmatch(r"(\w+ |)([a-z])(\d*)", text) for text in texts]
    found = [grade for grade in grades if grade is not None]
    if len(found) < len(texts) or len({grade[1] for grade in found}) > 1:
        return None
    letters = {ord(grade[2]) for grade in found}
    if max(letters) - min(letters) > 1.5 * len(letters):
        return None
    return [(ord(grade[2]), int(grade[3] or 0)) for grade in found]


def _ranks_by_number(texts: Sequence[str]) -> list[tuple[float, ...]] | None:
    """Texts that differ only in their numbers, and in the signs of a range."""
    words = {_RANGE_WORDS.sub(" ", _NUMBER.sub(" ", text)) for text in texts}
    if len({frozenset(word.removesuffix("s") for word in rest.split()) for rest in words}) > 1:
        return None
    ranks: list[tuple[float, ...]] = []
    for text in texts:
        numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(text)]
        if not numbers:
            return None
        first, *others = numbers
        side = 0 if others else -1 if _BELOW.search(text) else 1 if _ABOVE.search(text) else 0
        ranks.append((first, side, *others))
    return ranks


def _ranks_by_word(texts: Sequence[str]) -> list[tuple[float, ...]] | None:
    words = [text.replace("_", " ") for text in texts]
    scale = next((scale for scale in _SCALES if set(words) <= set(scale)), None)
    return None if scale is None else [(scale.index(word),) for word in words]
