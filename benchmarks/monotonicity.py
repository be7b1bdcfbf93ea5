"""The time to test every row at every step of all numeric features, in units of the model's own predict.

Run it with ``python -m benchmarks.monotonicity``. It needs the real data sets.
"""

import lightgbm
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

import paribus as pb
from benchmarks import workloads
from benchmarks.timing import describe_machine, warm
from tests.datasets import FOLDER

TARGET = 10


def cases():
    houses = workloads.Workload(*_fitted_to_california())
    adult = workloads.adult()
    calibrated = CalibratedClassifierCV(FrozenEstimator(adult.model), method="isotonic").fit(adult.X, adult.y)
    yield "LightGBM, California", houses
    yield "LightGBM, Adult", adult
    yield "The same behind an isotonic calibrator", workloads.Workload(calibrated, adult.X, adult.y)
    yield "Poisson LightGBM, French motor claims", workloads.insurance()


def _fitted_to_california():
    frame = pd.read_parquet(FOLDER / "california.parquet")
    X, y = frame.drop(columns="MedHouseVal"), frame["MedHouseVal"]
    return lightgbm.LGBMRegressor(verbose=-1).fit(X, y), X, y


def measure(case):
    directions = dict.fromkeys(case.X.select_dtypes("number"), 1)
    unit, _ = warm(lambda: case.predict(case.X))
    seconds, result = warm(
        lambda: pb.monotonicity(case.model, case.X, directions, sample_weight=case.weights)
    )
    assert result.exhaustive
    return sum(len(check.axis) for check in result.values()), seconds, seconds / unit


def main():
    print(describe_machine())
    print("| Model | Rows | Steps | Seconds | Predicts | Target |\n| --- | --: | --: | --: | --: | --: |")
    for name, case in cases():
        steps, seconds, predicts = measure(case)
        print(f"| {name} | {len(case.X):,} | {steps:,} | {seconds:.2f} | {predicts:.1f} | {TARGET} |")


if __name__ == "__main__":
    main()
