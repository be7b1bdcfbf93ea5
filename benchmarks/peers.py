"""Paribus beside one predict, scikit-learn and woodelf, with every answer checked.

Run `python -m benchmarks.peers [words]` for the rows whose titles hold any of the words. A star marks a
time scaled up from part of the work.
"""

import sys
import warnings
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn import inspection
from sklearn.base import is_classifier
from woodelf.explainer import WoodelfExplainer
from woodelf.pdp import woodelf_pdp, woodelf_pdp_joint

import paribus as pb
import paribus.sklearn as facade
from benchmarks import workloads as load
from benchmarks.timing import best, describe_machine, warm
from tests import oracle

TOLERANCE = 1e-5  # XGBoost sums in float32


def check_curves(work, effects, weights=None):
    """Two points of the first and the last curve or surface, and of a group, against brute force."""
    for key in dict.fromkeys([next(iter(effects)), list(effects)[-1]]):
        effect, keys = effects[key], key if isinstance(key, tuple) else (key,)
        if effect.method == "ALE":
            rows = work.head(2_000)
            (found,) = pb.ale(work.model, rows.X, key, bins=5).values()
            levels = found.axes[0].kind == "level"
            expected = oracle.ale(work.predict, rows.X, key, found.grid[0], levels=levels)
            np.testing.assert_allclose(found.values, expected, atol=TOLERANCE)
            continue
        points = [[len(axis) // 3, len(axis) - 1] for axis in effect.grid]
        curves = oracle.curves(
            work.predict, work.X, keys, [axis[some] for axis, some in zip(effect.grid, points, strict=True)]
        )
        chosen = (..., *np.ix_(*points))
        slack = 0 if effect.standard_error is None else 4 * effect.standard_error[chosen]
        error = np.abs(effect.values[chosen] - np.average(curves, axis=1, weights=weights))
        assert (error <= slack + TOLERANCE * np.abs(curves).max()).all()
        for label, group in effect.groups.items():
            oracle.assert_close(
                group.values[chosen], curves[:, np.arange(len(work.y)) % 4 == label].mean(axis=1), TOLERANCE
            )
        if effect.individual is not None:
            oracle.assert_close(effect.individual[chosen], curves[:, effect.row_indices], TOLERANCE)


def brute(work, effects, **options):
    """scikit-learn's exact method on as many grid points; if there are many, scaled up from a few."""
    points = sum(effect.values[0].size for effect in effects.values())
    key = max(
        (k[0] if isinstance(k, tuple) else k for k in effects),
        key=lambda k: (
            len(set(oracle.column(work.X, k)[:999].tolist()) - {np.nan})
            * (oracle.column(work.X, k).dtype.kind == "f")
        ),
    )
    count = points if points <= 100 else 5
    grid = np.linspace(*np.nanquantile(oracle.column(work.X, key), [0.05, 0.95]), count)
    seconds, _ = best(
        lambda: inspection.partial_dependence(
            work.model, work.X, [key], custom_values={key: grid}, method="brute", **options
        )
    )
    return {"scikit-learn brute" + "*" * (count < points): seconds * points / count}


def recursion(work):
    return {
        "scikit-learn's inexact default": best(
            lambda: [inspection.partial_dependence(work.model, work.X, [key]) for key in work.keys], 15
        )[0]
    }


def woodelf(work, method=woodelf_pdp, **options):
    frame = pd.DataFrame(work.X).rename(columns=lambda key: key if isinstance(key, str) else f"f{key}")
    return {"woodelf": best(lambda: method(work.model, frame, verbose=False, **options))[0]}


def curves(work, method=pb.partial_dependence, features=None, peers=(), **options):
    seconds, effects = warm(lambda: method(work.model, work.X, features, **options), repeats=15)
    check_curves(work, effects, options.get("sample_weight"))
    others = {} if method is pb.ale else brute(work, effects, sample_weight=options.get("sample_weight"))
    for peer in peers:
        others |= peer(work)
    return work, seconds, others


def interactions(work):
    seconds, found = warm(lambda: pb.h_statistic(work.model, work.X))
    assert found.n_rows == len(work.y) and len(found.pairwise) == 190
    fast, slow = (pb.h_statistic(work.model, work.X[:150], top=3, engine=e) for e in ("trees", "predict"))
    np.testing.assert_allclose(fast.to_frame().value, slow.to_frame().value, atol=1e-4)
    return work, seconds, {}


def importance(work):
    scoring = "neg_log_loss" if is_classifier(work.model) else "r2"
    given = (work.model, work.X, work.y)
    seconds, _ = warm(lambda: pb.permutation_importance(*given))
    theirs, expected = best(
        lambda: inspection.permutation_importance(*given, scoring=scoring, random_state=0)
    )
    through, found = best(lambda: facade.permutation_importance(*given, scoring=scoring, random_state=0))
    np.testing.assert_allclose(found.importances, expected.importances, atol=TOLERANCE)
    return work, seconds, {"scikit-learn": theirs, "paribus.sklearn": through}


def shap(work, sample, *, peer=False):
    seconds, found = best(lambda: pb.shap_dependence(work.model, work.X, sample=sample), 3, 5)
    explained = oracle.rows(work.X, found.row_indices)
    oracle.assert_close(found.values.sum(axis=2) + found.base[:, None], work.predict(explained).T, TOLERANCE)
    if not peer:
        return work, seconds, {}
    frame = pd.DataFrame(work.X).add_prefix("f")
    theirs, expected = best(lambda: WoodelfExplainer(work.model, frame).shap_values(frame, verbose=False))
    # It takes a value that is one float32 below a threshold for the threshold itself, so a few rows differ.
    assert (np.abs(found.values[0] - expected).max(axis=1) < 1e-4).mean() > 0.999
    return work, seconds, {"woodelf": theirs}


def drop_in(work, key):
    through, found = warm(lambda: facade.partial_dependence(work.model, work.X, [key]), repeats=50)
    seconds, effects = warm(lambda: pb.partial_dependence(work.model, work.X, key), repeats=50)
    same = pb.partial_dependence(work.model, work.X, key, grid={key: found.grid_values[0]})
    oracle.assert_close(found.average, same[key].values)
    check_curves(work, effects)
    return work, seconds, {"paribus.sklearn": through}


def report(work):
    seconds, page = best(lambda: pb.report(work.model, work.X, work.y).to_html(), 2, 20)
    assert len(page.encode()) < 10_000_000
    (curves_time,) = brute(work, pb.partial_dependence(work.model, work.X)).values()
    importance_time, _ = best(lambda: inspection.permutation_importance(work.model, work.X, work.y), 1)
    return work, seconds, {"scikit-learn's curves and importance alone*": curves_time + importance_time}


def _exponential(rows):
    return np.random.default_rng(0).exponential(size=rows)


_PAIRS, _JOINT = list(combinations(range(20), 2)), partial(woodelf, method=woodelf_pdp_joint, k=20)
ROWS = {
    "8 curves, GradientBoosting, California": lambda: curves(
        load.california("boosted"), peers=[recursion, woodelf]
    ),
    "20 curves, XGBoost, 400,000 rows": lambda: curves(load.large(), peers=[woodelf]),
    "20 curves, XGBoost, weighted": lambda: curves(load.large(), sample_weight=_exponential(400_000)),
    "20 curves, XGBoost, in 4 groups": lambda: curves(load.large(), by=np.arange(400_000) % 4),
    "190 surfaces, XGBoost": lambda: curves(load.large(), features=_PAIRS, grid=20, peers=[_JOINT]),
    "One curve, XGBoost": lambda: curves(load.large(), features=0),
    "20 curves, XGBoost, 200 rows": lambda: curves(load.large().head(200)),
    "20 curves as probabilities, XGBoost": lambda: curves(load.large(2)),
    "20 ALE curves, XGBoost": lambda: curves(load.large(), pb.ale),
    "14 curves as probabilities, LightGBM, Adult": lambda: curves(load.adult()),
    "14 ICE plots, Adult": lambda: curves(load.adult(), pb.ice),
    "14 ICE plots of all rows, Adult": lambda: curves(load.adult(), pb.ice, curves="all"),
    "14 ALE curves, Adult": lambda: curves(load.adult(), pb.ale),
    "One surface as probabilities, Adult": lambda: curves(load.adult(), features=("age", "hours_per_week")),
    "8 curves, RandomForest, California": lambda: curves(load.california("forest"), peers=[recursion]),
    "79 curves, pipeline + HistGradientBoosting, Ames": lambda: curves(load.ames("boosted")),
    "79 curves, pipeline + Ridge, Ames": lambda: curves(load.ames("ridge")),
    "One curve, MLP, 500 rows": lambda: curves(load.california("network").head(500), features="MedInc"),
    "One curve, MLP, 20,640 rows": lambda: curves(load.california("network"), features="MedInc"),
    "One curve, MLP, tolerance=0.01": lambda: curves(
        load.california("network"), features="MedInc", tolerance=0.01
    ),
    "20 curves, 5 classes, XGBoost, 50,000 rows": lambda: curves(load.large(5, 50_000)),
    "20 curves, CatBoost, 400,000 rows": lambda: curves(load.large("catboost")),
    "9 curves, weighted Poisson, insurance": lambda: curves(
        load.insurance(), sample_weight=load.insurance().weights
    ),
    "1,000 curves, XGBoost, 20,000 rows": lambda: curves(load.large("xgboost", 20_000, 1_000)),
    "H of all pairs, XGBoost, 400,000 rows": lambda: interactions(load.large()),
    "Importance, XGBoost, 50,000 rows": lambda: importance(load.large().head(50_000)),
    "Importance, RandomForest, California": lambda: importance(load.california("forest")),
    "Importance, pipeline, Ames": lambda: importance(load.ames("boosted")),
    "SHAP, XGBoost, 50,000 against 50,000": lambda: shap(load.large().head(50_000), None, peer=True),
    "SHAP, RandomForest, 2,000 against 64": lambda: shap(load.california("forest"), 2_000),
    "SHAP, pipeline, Ames, 2,000 against 2,930": lambda: shap(load.ames("boosted"), 2_000),
    "Drop-in, one curve, GradientBoosting": lambda: drop_in(load.california("boosted"), "MedInc"),
    "Drop-in, one curve, XGBoost": lambda: drop_in(load.large(), 0),
    "Report, LightGBM, Adult": lambda: report(load.adult()),
}


def main(words):
    warnings.simplefilter("ignore")  # the peers'
    print(describe_machine(), end="\n\n")
    print("| work | Paribus | predicts | others, and their time over ours |\n|---|--:|--:|---|")
    for title, row in ROWS.items():
        if words and not any(word in title for word in words):
            continue
        try:
            with redirect_stdout(StringIO()):
                work, seconds, others = row()
        except FileNotFoundError:
            print(f"| {title} | skipped | | its data set is not in the folder PARIBUS_DATA |")
            continue
        unit, _ = best(partial(work.predict, work.X), 9)
        peers = "; ".join(
            f"{name} {time:.3g} s ({time / seconds:,.{2 if time < 10 * seconds else 0}f}×)"
            for name, time in others.items()
        )
        print(f"| {title} | {seconds:.3g} s | {seconds / unit:.2f} | {peers} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
