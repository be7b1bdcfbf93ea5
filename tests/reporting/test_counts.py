"""No sum or difference of the counts on a page leaves fewer than five rows."""

import re
from collections import defaultdict

import lightgbm
import numpy as np
import pandas as pd
import pytest

from tests.reporting.reading import charts_of, downloads_of, review, rows_where, versions_of

ROWS = 600
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        # Two rows have the code 2, and three live in rare towns.
        "code": RANDOM.permutation(np.repeat([1, 2, 3, 4], [300, 2, 198, 100])),
        "town": RANDOM.permutation(np.repeat(["Ayr", "Bath", "Cork", "Elm", "Fen"], [97, 200, 300, 2, 1])),
        "dose": RANDOM.uniform(0, 10, ROWS).round(3),
    }
)
NOISE = RANDOM.normal(0, 0.1, ROWS)


def plain(X):
    return X["dose"] * (1 + (X["town"] == "Ayr")) + X["code"]


def rows_named(X, name, words):
    is_rare = X[name].map(X[name].value_counts()) < 5
    parts = (
        is_rare if one == "a rare level" else rows_where(X, f"{name} is {one}") for one in words.split(" or ")
    )
    return np.any(list(parts), axis=0)


def exact_counts(report):
    """Each count in a sentence, a download or a plot of levels, with its conditions as {column: words}."""
    warnings = [text for _, version in versions_of(report) for text in version["warnings"]]
    for text in (*report.findings, *warnings):
        if found := re.search(r"[Ww]here (.*?) \((\d+) rows\)", text):
            yield dict(one.split(" is ") for one in re.split(r" and (?!at most)", found[1])), int(found[2])
        if found := re.match(r"The groups by (\w+) are (.*?)\. Each", text):
            for words, count in re.findall(r"(?:^|, | and )(.*?) \((\d+) rows\)", found[2]):
                yield {found[1]: words}, int(count)
    for line in downloads_of(report).query("method in ('observed', 'distribution')").itertuples():
        yield {line.feature: line.grid}, line.rows if line.method == "observed" else line.value
    for chart in charts_of(report):
        if chart["y"]["kind"] == "level" and "density" in chart:
            for density in (chart["density"], *chart.get("other_densities", ())):
                for level, count in zip(chart["y"]["names"], density["heights"], strict=True):
                    yield {chart["title"]: level}, count


def assert_no_small_difference(report, X):
    sets = defaultdict(list)  # by the columns that they are about
    for conditions, count in exact_counts(report):
        if not conditions.keys() <= set(X):  # along the prediction, which nothing else is counted by
            assert count >= 5
            continue
        rows = np.all([rows_named(X, *condition) for condition in conditions.items()], axis=0)
        if rows.sum() != count:  # a plot names the level that the rare ones have joined, and not them
            ((name, level),) = conditions.items()
            rows = rows_named(X, name, f"{level} or a rare level")
        assert rows.sum() == count
        sets[frozenset(conditions)].append(rows)
    assert len(sets) >= len(X.columns)
    for columns, own in sets.items():
        # Rows that no counted set tells apart are the fewest that sums and differences can count.
        if len(columns) == 1:
            assert np.unique(own, axis=1, return_counts=True)[1].min() >= 5, columns
        else:
            pytest.fail(f"a count by {set(columns)} can be taken from that of either column")


@pytest.mark.parametrize("options", [{"by": "town"}, {"by": "code", "categorical": "code"}], ids=str)
def test_a_column_is_counted_alike_as_a_feature_and_as_groups(options):
    y = plain(X) + 2 * (X["code"] == 4) + NOISE
    assert_no_small_difference(review(plain, X, y, **options), X)


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_is_counted_alike_as_one_models_levels_and_anothers_numbers(order):
    numbers = X[["code", "dose"]]
    booster = lightgbm.LGBMRegressor(n_estimators=20, learning_rate=0.4, verbose=-1)
    booster.fit(numbers, X["code"] + X["dose"], categorical_feature=["code"])
    models = [("levels", booster), ("numbers", lambda X: X["code"] + X["dose"])][::order]
    y = X["code"] + X["dose"] + 2 * (X["code"] == 4) - 2 * (X["code"] == 1) + NOISE
    assert_no_small_difference(review(dict(models), numbers, y), numbers)


@pytest.mark.parametrize("include_rows", [False, True])
def test_two_boxes_do_not_count_the_rows_between_them(include_rows):
    """The 103 rows of Ayr are 52 in one miss, 49 in the other, and two."""
    X = pd.DataFrame({"town": np.repeat(["Ayr", "Bath"], [103, 497]), "hour": np.arange(ROWS) % 3})
    X.loc[:102, "hour"] = np.repeat([0, 1, 2], [52, 2, 49])
    y = (X["town"] == "Ayr") * (X["hour"] - 1) * 3 + NOISE
    report = review(lambda X: np.zeros(len(X)), X, y, categorical="hour", include_rows=include_rows)
    sizes = {found[1] for text in report.findings if (found := re.match(r"Where .* and .*\((.*) rows", text))}
    assert sizes == ({"52", "49"} if include_rows else {"about 50"})
    if not include_rows:
        assert_no_small_difference(report, X)
