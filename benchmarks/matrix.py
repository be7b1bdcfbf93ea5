"""Every interface and model, on small and large tables of its own, to find the slow corners.

Run `python -m benchmarks.matrix [words]` for the cells whose description holds all the words. A cell's ratio
is its time over that of one predict, or over 0.1 s where a predict takes less.
"""

import io
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import paribus as pb
import paribus.sklearn as facade
from benchmarks.everyday_models import CASES, Data, simulated_target
from benchmarks.timing import best, describe_machine
from tests import oracle

SIZES = (200, 20_000, 1_000_000)
DEPLOYED_SIZES = (200, 50_000)
CONTAINERS = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "NumPy": pd.DataFrame.to_numpy}
MODELS = {
    "LightGBM": lambda: lightgbm.LGBMRegressor(n_estimators=150, num_leaves=48, verbose=-1),
    "classifier": lambda: HistGradientBoostingClassifier(max_iter=120, early_stopping=False),
    "forest": lambda: ExtraTreesRegressor(20, min_samples_leaf=3, n_jobs=-1, random_state=0),
    "linear": lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
}


def monotonicity(model, X, y):
    several_classes = len(getattr(model, "classes_", ())) > 2
    # A deep forest has so many steps that a million rows would take minutes.
    return pb.monotonicity(model, X, {0: 1, 1: -1}, output=0 if several_classes else None, sample=50_000)


FUNCTIONS = {
    "partial_dependence": lambda model, X, y: pb.partial_dependence(model, X),
    "surface": lambda model, X, y: pb.partial_dependence(model, X, (0, 1)),
    "groups": lambda model, X, y: pb.partial_dependence(model, X, [0, 1], by=np.arange(len(y)) % 2),
    "ice": lambda model, X, y: pb.ice(model, X),
    "ale": lambda model, X, y: pb.ale(model, X),
    "h_statistic": lambda model, X, y: pb.h_statistic(model, X),
    "regions": lambda model, X, y: pb.regions(model, X, 0),
    "observed_vs_predicted": pb.observed_vs_predicted,
    "permutation_importance": pb.permutation_importance,
    "shap_dependence": lambda model, X, y: pb.shap_dependence(model, X, 0),
    "monotonicity": monotonicity,
    "report": pb.report,
}
DROP_IN = {
    "sklearn.partial_dependence": lambda model, X, y: facade.partial_dependence(model, X, [0]),
    "sklearn.permutation_importance": facade.permutation_importance,
    "sklearn.display": lambda model, X, y: facade.PartialDependenceDisplay.from_estimator(model, X, [0, 1]),
}
COMMANDS = {
    "plot": ["-f", "age", "-o", "out.png"],
    "interactions": [],
    "importance": ["--target", "y"],
    "report": ["--target", "y", "-o", "out.html"],
}

_compiled = set()  # functions and kinds of model that have run once


@cache
def table(rows):
    """Skewed, whole, correlated, gappy and mostly zero columns."""
    random = np.random.default_rng(rows)
    age, income = random.integers(18, 90, rows), random.lognormal(10, 0.8, rows)
    X = pd.DataFrame(
        {
            "age": age,
            "income": income,
            "debt": income * random.beta(2, 5, rows),
            "tenure": np.where(random.random(rows) < 0.1, np.nan, (age - 18) * random.random(rows)),
            "claims": random.poisson(0.3, rows),
            "bonus": random.exponential(500, rows) * (random.random(rows) < 0.05),
            "region": random.integers(0, 22, rows),
            "score": random.normal(size=rows).round(2),
            "noise": random.random(rows),
        }
    )
    y = np.log(income / 22_000) * (age > 40) + np.sin(X.region) / 2 - X.debt / income + X.score / 3
    return X, (y + random.normal(size=rows) / 2).to_numpy()


def deployed_table(rows):
    """The same table as the everyday models take it: with text, no gaps and nothing negative."""
    X, y = table(rows)
    X = X[["age", "income", "debt", "tenure", "bonus", "noise"]].assign(
        tenure=X.tenure.fillna(0),
        region=X.region.map("R{}".format),
        claims=X.claims.clip(upper=2).map(["none", "one", "more"].__getitem__),
    )
    return Data(X, pd.Series(1 + np.exp(y / 2)))


def target(model_name, y):
    return y > 0 if model_name in ("classifier", "linear") else y


@cache
def fitted(model_name, container):
    X, y = table(30_000)
    return MODELS[model_name]().fit(CONTAINERS[container](X), target(model_name, y))


def steps_after(result):
    if isinstance(result, pb.Report):
        return {".to_html()": result.to_html}
    if not hasattr(result, "to_frame"):
        return {}
    return {".to_frame()": result.to_frame, ".plot()": lambda: result.plot().savefig(io.BytesIO())}


def time_functions(functions, place, model, X, y, unit):
    for name, function in functions.items():
        if (name, type(model)) not in _compiled:
            function(model, X[:3_000], y[:3_000])
            _compiled.add((name, type(model)))
        seconds, result = best(partial(function, model, X, y), 3, 0.5)
        yield f"{name}, {place}", seconds, unit
        if place.startswith("bare LightGBM") and place.endswith(
            "pandas"
        ):  # a result's tables and plots do not depend on its model or container
            for step, job in steps_after(result).items():
                yield f"{name}{step}, {place}", best(job, 1)[0], unit


def time_bare_models(wanted):
    for rows, model_name, container in product(SIZES, MODELS, CONTAINERS):
        if container != "pandas" and model_name != "linear":  # a container costs the same for any model
            continue
        place = f"bare {model_name}, {rows:,} rows, {container}"
        if functions := {name: f for name, f in (FUNCTIONS | DROP_IN).items() if wanted(f"{name}, {place}")}:
            model, X = fitted(model_name, container), CONTAINERS[container](table(rows)[0])
            unit, _ = best(partial(oracle.predictor(model), X))
            yield from time_functions(functions, place, model, X, target(model_name, table(rows)[1]), unit)


def time_deployed_models(wanted):
    build = cache(lambda name: CASES[name].build(deployed_table(4_000)))
    for rows, model_name in product(DEPLOYED_SIZES, CASES):
        place = f"deployed {model_name.replace('_', ' ')}, {rows:,} rows"
        if functions := {name: f for name, f in FUNCTIONS.items() if wanted(f"{name}, {place}")}:
            model, fitted_X, predict = build(model_name)
            X = deployed_table(rows).X[fitted_X.columns].astype(fitted_X.dtypes)
            unit, predictions = best(partial(predict, X), 3, 1)
            yield from time_functions(
                functions, place, model, X, simulated_target(model, X, predictions), unit
            )


def time_commands(wanted):
    model = fitted("LightGBM", "pandas")
    for rows, kind in product(SIZES, ("csv", "parquet")):
        place = f"LightGBM, {rows:,} rows, {kind}"
        names = [name for name in COMMANDS if wanted(f"paribus {name}, {place}")]
        if not names:
            continue
        X, y = table(rows)
        unit, _ = best(partial(model.predict, X))
        with tempfile.TemporaryDirectory() as folder:
            model.booster_.save_model(Path(folder, "model.txt"))
            getattr(pl.from_pandas(X.assign(y=y)), f"write_{kind}")(Path(folder, f"data.{kind}"))
            for name in names:
                words = [sys.executable, "-m", "paribus", name, "model.txt", f"data.{kind}", *COMMANDS[name]]
                job = partial(subprocess.run, words, cwd=folder, capture_output=True, check=True)
                yield f"paribus {name}, {place}", best(job, 1)[0], unit


def main(words):
    warnings.simplefilter("ignore")  # the models'
    print(f"{describe_machine()}\n\n| cell | seconds | ratio |\n|---|--:|--:|")
    lines = []
    for timer in (time_bare_models, time_deployed_models, time_commands):
        for cell, seconds, unit in timer(lambda cell: all(word in cell for word in words)):
            ratio = seconds / max(unit, 0.1)
            lines.append((ratio, f"| {cell} | {seconds:.3g} | {ratio:.1f} |"))
            print(lines[-1][1], flush=True)
    print("\nThe worst:", *(line for _, line in sorted(lines, reverse=True)[:10]), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
