"""Small models whose truth is known, and ways to read a report back."""

import io
import json
import re
from functools import cache

import numpy as np
import pandas as pd

import paribus as pb

MARKUP, FORMULA = "</script><b>x", "=1+1"


def table(rows=600):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": random.uniform(0, 10, rows),
            "age": random.integers(20, 40, rows),
            "site": random.choice(["north", "south"], rows, p=[0.3, 0.7]),
            "noise": random.normal(size=rows),
        }
    )


def switching(X):
    """Dose acts in the north alone."""
    return X["dose"] * (X["site"] == "north") * 2 + 0.1 * X["age"]


def review(model, X, y=None, **options):
    return pb.report(model, X, y, **{"grid": 12, "time_budget": None} | options)


@cache
def cards_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', report.to_html(), re.S)[1])


def versions_of(report):
    cards = [card for section in cards_of(report).values() for card in section]
    return [(card, version) for card in cards for version in card["versions"]]


def charts_of(report):
    return [chart for _, version in versions_of(report) for chart in version["charts"]]


def downloads_of(report):
    texts = (version["csv"] + card["csv"] for card, version in versions_of(report))
    return pd.concat([pd.read_csv(io.StringIO(text), dtype={"grid": str}) for text in texts])


@cache
def own_text(report):
    """The file without its styles and programs."""
    return report.to_html().partition("</style>")[2].partition("<script>")[0]


def findings(report, words):
    return [text for text in report.findings if words in text]


def finding(report, words):
    (found,) = findings(report, words)
    return found


def numbers_in(text):
    return [float(n.replace(",", "").replace("−", "-")) for n in re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)]


def assert_says(text, *expected):
    """The text's numbers are these, each to the last digit that it prints."""
    printed = re.findall(r"−?\d(?:[\d,]*\d)?(?:\.\d+)?", text)
    assert len(printed) == len(expected), text
    for word, number in zip(printed, expected, strict=True):
        half_a_digit = 0.5 * 10.0 ** -len(word.partition(".")[2])
        assert abs(numbers_in(word)[0] - number) <= 1.001 * half_a_digit, (text, word, number)


def rows_where(X, words):
    """The rows that a finding's conditions describe, such as "age is 20 to 25 and site is north"."""
    rows = np.ones(len(X), bool)
    for condition in re.split(r" and (?!at most)", words.replace("−", "-")):
        name, values = condition.split(" is ")
        column = X[name].to_numpy()
        if column.dtype.kind not in "if":
            rows &= column.astype(str) == values
            continue
        for pattern, holds in (
            (r"above (\S+)", np.greater),
            (r"at most (\S+)", np.less_equal),
            (r"^(\S+) to", np.greater_equal),
            (r" to (\S+)", np.less_equal),
            (r"^(\S+)$", np.equal),
        ):
            if found := re.search(pattern, values):
                rows &= holds(column, float(found[1]))
    return rows


def misses_in(report, X):
    """Each miss as its rows, and what its sentence says of them."""
    found = (re.fullmatch(r"Where (.*?) (\((?:about )?[\d,]+ rows\).*)", text) for text in report.findings)
    return [(rows_where(X, one[1]), one[2]) for one in found if one]
