"""Conditional importance beside hidimstat's CFI, with five shuffles each, fitting included.

Run ``python -m benchmarks.conditional_importance``.
"""

import lightgbm
import pandas as pd
from hidimstat import CFI
from sklearn.model_selection import train_test_split

import paribus as pb
from benchmarks.timing import best, describe_machine, warm
from tests.datasets import FOLDER


def main():
    X = pd.read_parquet(FOLDER / "california.parquet")
    y = X.pop("MedHouseVal")
    train, X, train_y, y = train_test_split(X, y, train_size=10_000, random_state=0)
    model = lightgbm.LGBMRegressor(n_estimators=300, verbose=-1).fit(train, train_y)
    plain, _ = warm(lambda: pb.permutation_importance(model, X, y))
    ours, _ = warm(lambda: pb.permutation_importance(model, X, y, conditional=True))
    theirs, _ = best(
        lambda: CFI(model, n_permutations=5, random_state=0).fit(train, train_y).importance(X, y)
    )
    print(describe_machine())
    print("| Work | Seconds | Beside |\n| --- | --: | --- |")
    print(
        f"| Conditional importance, LightGBM, {len(X):,} rows of California | {ours:.3g} s |"
        f" hidimstat {theirs:.3g} s ({theirs / ours:.1f}×); plain importance {plain:.3g} s |"
    )


if __name__ == "__main__":
    main()
