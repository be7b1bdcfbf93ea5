"""All curves of the models that people deploy, in predicts, beside scikit-learn's exact method.

Run `python -m benchmarks.everyday [names]`. `--methods` adds ICE, ALE, importance and the report.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence

import paribus as pb
from benchmarks.everyday_models import CASES, simulated_target
from benchmarks.timing import best, describe_machine

METHODS = {
    "ICE": lambda model, X, y: pb.ice(model, X),
    "ALE": lambda model, X, y: pb.ale(model, X),
    "importance": pb.permutation_importance,
    "report": pb.report,
}
_TIMED_POINTS = 3
_compiled = set()  # methods and engines that have run once


class AsEstimator(RegressorMixin, BaseEstimator):
    """scikit-learn takes neither lists, functions nor statsmodels' results."""

    def __init__(self, predict):
        self.predict = predict

    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self


def brute_seconds(predict, X, effects):
    """Scaled up from a few points of one curve."""
    feature = X.select_dtypes("float").columns[:1].tolist() or [X.columns[0]]
    options = {"custom_values": {feature[0]: X[feature[0]][:_TIMED_POINTS].tolist()}, "method": "brute"}
    table = X.astype({feature[0]: float})
    seconds, _ = best(partial(partial_dependence, AsEstimator(predict), table, feature, **options), 1)
    return seconds / _TIMED_POINTS * sum(len(effect.grid[0]) for effect in effects.values())


def gap(effects, X, predict):
    """The largest gap to plain loops at one point of each curve, over the size of the predictions."""
    gaps = []
    for feature, effect in effects.items():
        point = len(effect.grid[0]) // 3
        column = pd.Series([effect.grid[0][point]] * len(X), X.index, X[feature].dtype)
        rows = np.asarray(predict(X.assign(**{feature: column})), float).reshape(len(X), -1)
        gaps.append(np.abs(effect.values[:, point] - rows.mean(axis=0)).max() / np.abs(rows).mean())
    return max(gaps)


def measure(name, methods):
    case = CASES[name]
    model, X, predict = case.build(case.data())
    pb.partial_dependence(model, X[:300], grid=2)  # compiles
    unit, predictions = best(partial(predict, X), budget=1)
    seconds, effects = best(partial(pb.partial_dependence, model, X), 3)
    assert (error := gap(effects, X, predict)) < 1e-5, f"{name} is {error:.1e} from plain loops"
    cells = [
        name.replace("_", " "),
        effects.engine,
        f"{seconds:.2g} s",
        f"{seconds / unit:.1f}",
        str(case.target),
    ]
    cells.append(f"{brute_seconds(predict, X, effects):.1f} s")
    y = simulated_target(model, X, predictions)
    for method in methods.values():
        if (method, effects.engine) not in _compiled:
            method(model, X[:500], y[:500])
            _compiled.add((method, effects.engine))
        cells.append(f"{best(partial(method, model, X, y), 1)[0] / unit:.1f}")
    return cells


def main(words):
    warnings.simplefilter("ignore")  # the models'
    methods = METHODS if "--methods" in words else {}
    columns = ["model", "engine", "all curves", "predicts", "target", "scikit-learn", *methods]
    print(f"{describe_machine()}\n\n| {' | '.join(columns)} |\n|---|---|{'--:|' * (len(columns) - 2)}")
    for name in [word for word in words if word != "--methods"] or CASES:
        try:
            print(f"| {' | '.join(measure(name, methods))} |", flush=True)
        except FileNotFoundError as absent:
            print(f"| {name} | skipped: {absent} |")


if __name__ == "__main__":
    main(sys.argv[1:])
