import numpy as np
import pytest

pytest.importorskip("dask.dataframe")

import paribus as pb
from tests import oracle
from tests.dask.frames import FEATURES, assert_same, cut, pipeline, table

FRAME = table()
PIECES = cut(FRAME, 1, 400, 400)


@pytest.fixture(scope="module")
def refitted():
    return pb.refits(pipeline(), PIECES, "y", pairs=2)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (pb.ice, {"features": "a", "rows": [700, 0, 700], "by": "shop", "grid": 5}),
        (pb.partial_dependence, {"features": "a", "sample": 100, "grid": 5}),
        (pb.ale, {"features": ["a", "town"], "bins": 5}),
        (pb.h_statistic, {"features": ["a", "b"]}),
    ],
)
def test_refits_give_the_same_bands_on_partitions(refitted, method, options):
    found, expected = (method(refitted, X, sample_weight="w", **options) for X in (PIECES, FRAME))
    assert "lower" in found.to_frame()
    assert_same(found, expected)


def test_a_list_of_models_and_percentiles_on_partitions():
    found, expected = (pb.ice([pipeline()] * 2, X[FEATURES], "a", grid=5)["a"] for X in (PIECES, FRAME))
    oracle.assert_close(found.percentiles.centred, expected.percentiles.centred)
    oracle.assert_close(found.upper, expected.values)
    assert np.isclose(found.against, expected.against) and found.percentiles.n_rows == len(FRAME)
