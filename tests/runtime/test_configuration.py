"""scikit-learn's settings reach every thread that calls a model."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.preprocessing import StandardScaler

import paribus as pb

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])


@pytest.mark.parametrize("partitions", [0, 3])
def test_a_step_that_returns_frames_by_configuration(partitions):
    dask = pytest.importorskip("dask")
    table = pytest.importorskip("dask.dataframe").from_pandas(X, partitions) if partitions else X
    scaler = StandardScaler().fit(X)
    with sklearn.config_context(transform_output="pandas"), dask.config.set(scheduler="threads"):
        effect = pb.partial_dependence(
            lambda rows: scaler.transform(rows)["a"], table, "a", grid=3, n_jobs=2
        )["a"]
    np.testing.assert_allclose(effect.values[0], (effect.grid[0] - scaler.mean_[0]) / scaler.scale_[0])
