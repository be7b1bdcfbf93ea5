"""The time of refits and their curves, beside that of the fits and of single calls.

python -m benchmarks.refits
"""

from lightgbm import LGBMRegressor
from sklearn.base import clone

import paribus as pb
from benchmarks.timing import best
from benchmarks.workloads import synthetic


def main() -> None:
    X, y = synthetic(20_000, 8)
    model = LGBMRegressor(verbose=-1).fit(X, y)
    one_fit, _ = best(lambda: clone(model).fit(X[::2], y[::2]), 3, 5)
    one_call, _ = best(lambda: pb.partial_dependence(model, X), 3, 5)
    fits, refitted = best(lambda: pb.refits(model, X, y), 3, 5)
    curves, _ = best(lambda: pb.partial_dependence(refitted, X), 3, 5)
    print(f"20 refits: {fits:.2f} s, {fits / (20 * one_fit):.2f} of 20 fits in turn")
    print(f"Their curves: {curves:.2f} s, {curves / (21 * one_call):.2f} of a call for each (reach 1.2)")


if __name__ == "__main__":
    main()
