"""How often importance's 95% band covers the truth, and how often it calls a useless feature important.

Run ``python -m benchmarks.importance_coverage [times]``, where `times` multiplies the runs.
"""

import sys
from dataclasses import dataclass, field
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import paribus as pb

STRONG, WEAK, NULL = range(3)
POPULATION = 100_000


def normal(random, rows):
    X = random.normal(size=(rows, 3))
    return X, X[:, 0] + 0.3 * X[:, 1] + random.normal(size=rows), None


def correlated(random, rows):
    X, y, _ = normal(random, rows)
    X[:, NULL] = 0.8 * X[:, STRONG] + 0.6 * X[:, NULL]
    return X, y, None


def skewed(random, rows):
    X = random.normal(size=(rows, 3))
    return X, np.exp(0.5 * X[:, 0] + 0.2 * X[:, 1]) * random.gamma(1, 1, rows), None


def claims(random, rows):
    X, exposure = random.normal(size=(rows, 3)), random.uniform(0.1, 1, rows)
    return X, random.poisson(exposure * 0.1 * np.exp(0.7 * X[:, 0] + 0.3 * X[:, 1])) / exposure, exposure


def events(random, rows, intercept=0.0):
    X = random.normal(size=(rows, 3))
    return X, random.random(rows) < expit(intercept + 1.5 * X[:, 0] + 0.5 * X[:, 1]), None


def rare_events(random, rows):
    return events(random, rows, -4.0)


def boosted():
    return lightgbm.LGBMRegressor(n_estimators=20, num_leaves=8, learning_rate=0.2, n_jobs=1, verbose=-1)


@dataclass
class Case:
    name: str
    draw: Any
    learner: Any
    rows: int
    options: dict = field(default_factory=dict)
    runs: int = 400


CASES = [
    Case("Linear, R²", normal, LinearRegression, 500),
    Case("Linear, R²", normal, LinearRegression, 60),
    Case("LightGBM, R²", normal, boosted, 300),
    Case("Skewed y, R²", skewed, LinearRegression, 500),
    Case("Claims with weights, deviance", claims, lambda: PoissonRegressor(alpha=0), 500),
    Case("5% events, log loss", rare_events, LogisticRegression, 500),
    Case("5% events, ROC AUC", rare_events, LogisticRegression, 500, {"scoring": "roc_auc"}),
    Case("F1, from batches", events, LogisticRegression, 300, {"scoring": "f1"}, runs=100),
    Case("Conditional", correlated, LinearRegression, 500, {"conditional": True}),
]
REFIT_CASES = [
    Case("Refits, linear", normal, LinearRegression, 300, runs=100),
    Case("Refits, LightGBM", normal, boosted, 300, runs=30),
    Case(
        "Refits, forest",
        normal,
        lambda: RandomForestRegressor(8, min_samples_leaf=5, random_state=0),
        300,
        runs=30,
    ),
]


def _importance(model, data, seed=0, **options):
    X, y, weights = data
    return pb.permutation_importance(
        model, X, y, sample_weight=weights, random_state=seed, n_jobs=1, **options
    )


def _fit(case, data):
    return case.learner().fit(data[0], data[1], sample_weight=data[2])


def _outcome(found, truth):
    covered = [found.lower[feature] <= truth[feature] <= found.upper[feature] for feature in (STRONG, WEAK)]
    return [*covered, found.lower[WEAK] > 0, found.lower[NULL] > 0]


def fixed_model(case, runs):
    """Of one model on new samples: the shares of runs that cover two features, and flag a weak and a null."""
    random = np.random.default_rng(0)
    model = _fit(case, case.draw(random, 1_000))
    truth = _importance(model, case.draw(random, POPULATION), **case.options).mean
    found = (_importance(model, case.draw(random, case.rows), run, **case.options) for run in range(runs))
    return np.mean([_outcome(each, truth) for each in found], axis=0)


def refitted(case, runs, pairs=10):
    """Likewise for a new fit in each run, judged on its own rows. The truth is the mean on unseen rows."""
    random = np.random.default_rng(0)
    unseen, found, truths = case.draw(random, 3_000), [], []
    for run in range(runs):
        data = case.draw(random, case.rows)
        model = _fit(case, data)
        truths.append(list(_importance(model, unseen, n_repeats=1).mean.values()))
        refits = pb.refits(model, data[0], data[1], pairs=pairs, random_state=run, n_jobs=1)
        found.append(_importance(refits, data, run, n_repeats=2))
    return np.mean([_outcome(each, np.mean(truths, axis=0)) for each in found], axis=0)


def main(times=1):
    print("| Case | Rows | Runs | Covers a strong feature | A weak one | Finds the weak one | Flags a null |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for simulate, cases in ((fixed_model, CASES), (refitted, REFIT_CASES)):
        for case in cases:
            count = case.runs * times
            shares = " | ".join(f"{share:.0%}" for share in simulate(case, count))
            print(f"| {case.name} | {case.rows} | {count} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
