"""Small models whose truth is known, and ways to read a report back."""

import json
import re

import numpy as np
import pandas as pd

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


def cards_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', report.to_html(), re.S)[1])


def charts_of(report):
    cards = [card for section in cards_of(report).values() for card in section]
    return [chart for card in cards for version in card["versions"] for chart in version["charts"]]


def finding(report, words):
    (found,) = [text for text in report.findings if words in text]
    return found


def numbers_in(text):
    return [float(n.replace(",", "").replace("−", "-")) for n in re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)]
