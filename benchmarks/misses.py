"""How often the report's search finds a planted defect, and how often it accuses a right model.

    python -m benchmarks.misses [trials of each defect]

On each real table, a LightGBM fit stands for the model. Outcomes are drawn around its predictions, so that it
is right, or around predictions that were moved by six standard errors in a random segment.
"""

import sys
import time
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import brentq

from paribus.methods.misses import find_misses
from paribus.methods.options import Options
from paribus.methods.stratified import GROUP, PREDICTION, StratifiedRows
from paribus.methods.study import begin
from tests.datasets import FOLDER

EFFECT = 6.0  # standard errors of the segment's mean, at the variance midway between the model and the truth
NULL_TRIALS = 5  # for each trial of one defect
MAIN = 5  # pairs are planted among this many of the most important features


@dataclass
class Table:
    """Features in order of importance, a right model's predictions, and how outcomes scatter around them."""

    X: pd.DataFrame
    predicted: np.ndarray
    noise: str  # "events", "counts" or "residuals"
    exposure: np.ndarray | None = None
    residuals: np.ndarray | None = None

    @classmethod
    def fitted(cls, name, target, dropped, noise, rows=10_000):
        frame = pd.read_parquet(FOLDER / f"{name}.parquet").drop(columns=dropped)
        frame = frame.sample(min(2 * rows, len(frame)), random_state=0).reset_index(drop=True)
        y, exposure = frame.pop(target), None
        if noise == "counts":
            exposure = frame.pop("Exposure").to_numpy()
            y = y / exposure
        y = (y.cat.codes if noise == "events" else y).to_numpy(float)
        objective = {"events": "cross_entropy", "counts": "poisson", "residuals": "regression"}[noise]
        model = lightgbm.LGBMRegressor(
            objective=objective, n_estimators=60, importance_type="gain", verbose=-1
        )
        train, test = slice(0, None, 2), slice(1, None, 2)
        model.fit(frame[train], y[train], sample_weight=None if exposure is None else exposure[train])
        predicted = model.predict(frame[test])
        X = frame[test].iloc[:, np.argsort(-model.feature_importances_)].reset_index(drop=True)
        return cls(X, predicted, noise, None if exposure is None else exposure[test], y[test] - predicted)

    def __post_init__(self):
        self.weights = np.ones(len(self.X)) if self.exposure is None else self.exposure
        # Real residuals are drawn within tenths of the prediction, so they keep their tails and their spread.
        self.tenths = np.array_split(np.argsort(self.predicted), 10)
        self.scatter = np.empty(len(self.X))
        for rows in self.tenths:
            self.residuals[rows] -= self.residuals[rows].mean()
            self.scatter[rows] = self.residuals[rows].var()

    def draw(self, means, random):
        if self.noise == "events":
            return (random.random(len(means)) < means) * 1.0
        if self.noise == "counts":
            return random.poisson(means * self.exposure) / self.exposure
        y = means.copy()
        for rows in self.tenths:
            y[rows] += random.choice(self.residuals[rows], len(rows))
        return y

    def moved(self, rows, step):
        means = self.predicted[rows]
        if self.noise == "events":
            return means / (means + (1 - means) * np.exp(-step))
        return means * np.exp(step) if self.noise == "counts" else means + step * self.residuals.std()

    def effect(self, rows, step):
        """In standard errors."""
        weights, middle = self.weights[rows], (self.predicted[rows] + self.moved(rows, step)) / 2
        variances = {
            "events": middle * (1 - middle),
            "counts": middle / weights,
            "residuals": self.scatter[rows],
        }[self.noise]
        return abs(weights @ (self.moved(rows, step) - self.predicted[rows])) / np.sqrt(
            weights**2 @ variances
        )

    def with_defect(self, segments, signs):
        """The true means; None if a segment has too few rows or events to be six standard errors off."""
        means = self.predicted.copy()
        for rows, sign in zip(segments, signs, strict=True):
            if rows.sum() < 30 or self.effect(rows, 3 * sign) < EFFECT:
                return None
            step = brentq(lambda step, rows=rows: self.effect(rows, step) - EFFECT, 0, 3 * sign)
            means[rows] = self.moved(rows, step)
        return means


def stretch(values, start, share):
    low, high = np.nanquantile(values, [start, min(start + share, 1)], method="inverted_cdf")
    return (values >= low) & (values <= high)


def part_of(column, random, least, most):
    """A level, or a stretch that reaches an end of the range half of the time."""
    if column.dtype == "category" or column.dtype == bool:
        return (column == column.iloc[random.integers(len(column))]).to_numpy()
    share = random.uniform(least, most)
    start = random.choice([0, 1 - share, *random.uniform(0, 1 - share, 2)])
    return stretch(column.to_numpy(float), start, share)


def any_feature(table, random, numeric):
    names = [name for name in table.X if not numeric or table.X[name].dtype.kind in "if"]
    return table.X[names[random.integers(len(names))]]


def shift(table, groups, random):
    return [np.ones(len(table.X), bool)]


def level_or_stretch(table, groups, random):
    return [part_of(any_feature(table, random, numeric=False), random, 0.02, 0.2)]


def cancelling(table, groups, random):
    values, share = any_feature(table, random, numeric=True).to_numpy(float), random.uniform(0.02, 0.06)
    first = stretch(values, random.uniform(0, 1 - 2 * share), share)
    above = values > np.max(values[first])
    if above.mean() < share:
        return [first, above & False]
    return [
        first,
        above & (values <= np.quantile(values[above], share / above.mean(), method="inverted_cdf")),
    ]


def low_risk(table, groups, random):
    rows = part_of(any_feature(table, random, numeric=False), random, 0.02, 0.08)
    is_low = table.predicted[rows].sum() < np.median(table.predicted) * rows.sum()
    return [rows & is_low & (rows.mean() < 0.1)]


def group(table, groups, random):
    return [groups == random.integers(groups.max() + 1)]


def pair(table, groups, random):
    first, second = (part_of(table.X.iloc[:, k], random, 0.2, 0.5) for k in random.choice(MAIN, 2, False))
    return [first & second]


DEFECTS = {
    "shift": shift,
    "stretch or level": level_or_stretch,
    "cancelling neighbours": cancelling,
    "rare low-risk segment": low_risk,
    "group": group,
    "pair": pair,
}


class Trials:
    """The search as the report runs it. The strata do not depend on y, so they are made once."""

    def __init__(self, table):
        self.table, self.random = table, np.random.default_rng(0)
        self.groups = self.random.integers(5, size=len(table.X))
        self.X = table.X.assign(predicted=table.predicted)
        rows = self._rows(table.predicted)
        self.columns = [rows.column(rows.study.catalogue.feature(name)) for name in table.X]
        along = rows.along(table.predicted, "")
        self.by_key = {column.key: column for column in self.columns} | {
            GROUP: rows.groups,
            PREDICTION: along,
        }
        self.scans = rows.scans(self.columns)

    def _rows(self, y):
        options = Options(y=y, sample_weight=self.table.exposure, by=self.groups, n_jobs=1)
        return StratifiedRows(begin(lambda X: X["predicted"], self.X, options))

    def verdict(self, means):
        rows = self._rows(self.table.draw(means, self.random))
        rows.scans = lambda columns: self.scans
        return find_misses(rows, self.columns).verdicts[0]

    def raises_alarm(self):
        verdict = self.verdict(self.table.predicted)
        return verdict.shifted or bool(verdict.misses) or verdict.elsewhere is not None

    def locates(self, plant):
        """Whether every planted segment is reported, in its direction."""
        while True:
            segments = plant(self.table, self.groups, self.random)
            sign = 1 if plant is low_risk else self.random.choice([-1, 1])
            signs = [sign, -sign][: len(segments)]
            small = plant is shift or max(rows.mean() for rows in segments) <= 0.25
            if small and (means := self.table.with_defect(segments, signs)) is not None:
                break
        verdict = self.verdict(means)
        if plant is shift:
            return verdict.shifted and verdict.overall.score * sign > 0
        return all(
            any(self._matches(miss, rows, sign) for miss in verdict.misses)
            for rows, sign in zip(segments, signs, strict=True)
        )

    def _matches(self, miss, planted, sign):
        """Their overlap is at least half of the geometric mean of their sizes."""
        rows = np.all([self.by_key[one.key].meets(one) for one in miss.segment.conditions], axis=0)
        overlap = (rows & planted).sum() / np.sqrt(rows.sum() * planted.sum())
        return overlap >= 0.5 and (miss.observed - miss.expected) * sign > 0


def tables():
    yield "Adult", Table.fitted("adult", "income", ["split"], "events")
    yield "fremtpl2freq", Table.fitted("fremtpl2freq", "ClaimNb", ["IDpol"], "counts", 30_000)
    yield "California", Table.fitted("california", "MedHouseVal", [], "residuals")
    unused = ["instant", "dteday", "casual", "registered"]
    yield "Bikes", Table.fitted("bike_hourly", "cnt", unused, "residuals")
    yield "Ames", Table.fitted("ames", "SalePrice", ["Order", "PID"], "residuals")


def main(count=40):
    start, found, alarms = time.process_time(), [], []
    print(f"| data | rows | {' | '.join(DEFECTS)} | false alarms |\n| --- |{' --: |' * (len(DEFECTS) + 2)}")
    for name, table in tables():
        trials = Trials(table)
        found.append([np.mean([trials.locates(plant) for _ in range(count)]) for plant in DEFECTS.values()])
        alarms.append(np.mean([trials.raises_alarm() for _ in range(NULL_TRIALS * count)]))
        cells = " | ".join(f"{share:.0%}" for share in found[-1])
        print(f"| {name} | {len(table.X):,} | {cells} | {alarms[-1]:.1%} |", flush=True)
    cells = " | ".join(f"{share:.0%}" for share in np.mean(found, axis=0))
    print(f"| all | | {cells} | {np.mean(alarms):.1%} |")
    print(
        f"\nLocated {np.mean(found):.1%} of {np.size(found) * count:,} defects; false alarms in"
        f" {np.mean(alarms):.1%} of {len(alarms) * NULL_TRIALS * count:,} right models;"
        f" {time.process_time() - start:.0f} s of CPU."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
