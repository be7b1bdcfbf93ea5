"""How often the 95% bands of curves, ALE and H hold what they claim to.

    python -m benchmarks.coverage [words in the names of the cases to run]

A band from refits should hold the learner's expected result, taken as the mean over many more samples.
A band from `sample=` should hold the result on all rows.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import paribus as pb

POINTS = np.linspace(-0.8, 0.8, 5)
GRID = dict.fromkeys(range(3), POINTS)
EDGES = dict.fromkeys(range(3), np.linspace(-1, 1, 9))
Random = np.random.Generator


def signal(X: np.ndarray) -> np.ndarray:
    """The third feature is noise."""
    return np.asarray(np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + X[:, 0] * X[:, 1])


def normal(X: np.ndarray, weights: np.ndarray, random: Random) -> np.ndarray:
    return signal(X) + random.normal(size=len(X))


def skewed(X: np.ndarray, weights: np.ndarray, random: Random) -> np.ndarray:
    return np.exp(signal(X) / 2) * random.lognormal(size=len(X))


def events(shift: float) -> Callable[..., np.ndarray]:
    return lambda X, weights, random: random.random(len(X)) < expit(signal(X) + shift)


def claim_rate(X: np.ndarray, weights: np.ndarray, random: Random) -> np.ndarray:
    return random.poisson(0.15 * np.exp(signal(X) / 2) * weights) / weights


@dataclass(frozen=True)
class Learner:
    estimator: Any
    outcome: Callable[..., np.ndarray] = normal
    rows: int = 600
    weighted: bool = False
    runs: int = 40
    results: tuple[str, ...] = ("raw", "centred")


BOOSTING = {"n_estimators": 30, "num_leaves": 8, "learning_rate": 0.2, "verbose": -1, "n_jobs": 1}
EVERY_RESULT = ("raw", "centred", "other rows", "ALE")
LEARNERS = {
    "linear": Learner(LinearRegression(), runs=80, results=EVERY_RESULT),
    "LightGBM": Learner(LGBMRegressor(**BOOSTING), runs=120, results=(*EVERY_RESULT, "H")),
    "LightGBM at its defaults": Learner(LGBMRegressor(verbose=-1, n_jobs=1), runs=30),
    "forest of 12 trees": Learner(RandomForestRegressor(12), results=EVERY_RESULT),
    "linear, 60 rows": Learner(LinearRegression(), rows=60),
    "LightGBM, 150 rows": Learner(LGBMRegressor(**BOOSTING), rows=150),
    "LightGBM, skewed outcome": Learner(LGBMRegressor(**BOOSTING), skewed),
    "Poisson GLM, weighted claim rates": Learner(
        PoissonRegressor(alpha=0), claim_rate, weighted=True, runs=60
    ),
    "logistic, 5% events": Learner(
        LogisticRegression(), events(-3.6), runs=80, results=("raw", "centred", "log-odds")
    ),
    "LightGBM, two classes": Learner(LGBMClassifier(**BOOSTING), events(-1)),
}


def _bands(effects: pb.Effects) -> np.ndarray:
    """(values and, if there is a band, its ends; points). A base has no band to judge."""
    found = []
    for effect in effects.values():
        arrays = [effect.values] if effect.lower is None else [effect.values, effect.lower, effect.upper]
        found.append(np.delete(np.concatenate(arrays), effect.base or [], axis=1))
    return np.concatenate(found, axis=1)


def one_sample(learner: Learner, seed: int, pairs: int | None) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    X, others = random.uniform(-1, 1, (2, learner.rows, 3))
    weights = random.uniform(0.1, 2, learner.rows)
    y = learner.outcome(X, weights, random)
    options: dict[str, Any] = {"sample_weight": weights} if learner.weighted else {}
    model = clone(learner.estimator)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    model.fit(X, y, **options)
    options["n_jobs"] = 1
    if pairs:
        model = pb.refits(model, X, y, pairs=pairs, random_state=seed, **options)
    curves = pb.partial_dependence(model, X, grid=GRID, **options)

    def interaction() -> np.ndarray:
        h = pb.h_statistic(model, X, **options)
        return np.array([[*one.total, *one.pairwise[0, 1]] for one in (h, h.lower, h.upper) if one])

    results = {
        "raw": lambda: _bands(curves),
        "centred": lambda: _bands(curves.relative(dict.fromkeys(GRID, POINTS[2]), ratio=False)),
        "other rows": lambda: _bands(pb.partial_dependence(model, others, grid=GRID, **options)),
        "log-odds": lambda: _bands(pb.partial_dependence(model, X, grid=GRID, scale="link", **options)),
        "ALE": lambda: _bands(pb.ale(model, X, bins=EDGES, **options)),
        "H": interaction,
    }
    return {name: results[name]() for name in learner.results}


def coverage_of_refits(learner: Learner, runs: int, pairs: int = 10) -> dict[str, float]:
    banded = [one_sample(learner, seed, pairs) for seed in range(runs)]
    plain = [one_sample(learner, seed, None) for seed in range(runs, 3 * runs)]
    shares = {}
    for name in learner.results:
        expected = np.mean([found[name][0] for found in banded + plain], axis=0)
        _, lower, upper = np.array([found[name] for found in banded]).swapaxes(0, 1)
        shares[name] = float(np.mean((lower <= expected) & (expected <= upper)))
    return shares


# Functions of three standard normal columns, whose first is swept.
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "no tail": lambda X: X[:, 0] * np.tanh(X[:, 1]) + X[:, 2],
    "heavy tail": lambda X: X[:, 0] * np.exp(2 * X[:, 1]) + X[:, 2],
    "1% react 30 times as much": lambda X: X[:, 0] * (1 + 29 * (X[:, 1] > 2.33)) + X[:, 2] / 10,
    "0.5% react 3 times as much": lambda X: X[:, 0] * (1 + 2 * (X[:, 1] > 2.58)),
}


def coverage_of_sample(
    function: Callable[[np.ndarray], np.ndarray], runs: int, *, weighted: bool = False, **options: Any
) -> float:
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 3))
    shared = {"grid": 20, "sample_weight": random.lognormal(size=len(X)) if weighted else None}
    exact, covered = pb.partial_dependence(function, X, 0, **shared)[0].values, []
    for seed in range(runs):
        effect = pb.partial_dependence(function, X, 0, random_state=seed, **shared, **options)[0]
        if effect.lower is not None:  # a tolerance may take all rows
            covered.append((effect.lower <= exact + 1e-12) & (exact - 1e-12 <= effect.upper))
    return float(np.mean(covered)) if covered else np.nan


def coverage_of_sampled_h(runs: int) -> float:
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (6_000, 3))
    X[:, 1] = (X[:, 0] + 2 * X[:, 1]) / 2
    model = LGBMRegressor(**BOOSTING).fit(X, signal(X) + X[:, 0] * X[:, 1] + X[:, 2])

    def numbers(h: Any) -> np.ndarray:
        return np.array([h.total, h.overall[0], h.pairwise[0, 1], h.pd_importance[1]])

    exact, covered = numbers(pb.h_statistic(model, X)), []
    for seed in range(runs):
        h = pb.h_statistic(model, X, sample=200, random_state=seed)
        covered.append((numbers(h.lower) <= exact) & (exact <= numbers(h.upper)))
    return float(np.mean(covered))


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    for name, learner in LEARNERS.items():
        if wanted(f"refits, {name}"):
            shares = coverage_of_refits(learner, learner.runs)
            print(
                f"refits, {name}:", ", ".join(f"{k} {share:.0%}" for k, share in shares.items()), flush=True
            )
    for name, function in FUNCTIONS.items():
        if wanted(f"sampled, {name}"):
            to_tolerance = coverage_of_sample(function, 100, tolerance=0.01)
            print(
                f"sampled, {name}: sample=200 {coverage_of_sample(function, 150, sample=200):.0%},"
                f" weighted {coverage_of_sample(function, 150, weighted=True, sample=200):.0%},"
                " tolerance=0.01",
                "took all rows" if np.isnan(to_tolerance) else f"{to_tolerance:.0%}",
                flush=True,
            )
    if wanted("sampled, H"):
        print(f"sampled, H: sample=200 {coverage_of_sampled_h(60):.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
