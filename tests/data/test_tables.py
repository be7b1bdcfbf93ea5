"""Columns as each container holds them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import paribus as pb
from paribus.data.tables import as_table
from paribus.data.tables.coded import CodedTable


@pytest.mark.parametrize("zone", ["+01:00", "-03:30"])
def test_arrow_times_with_a_fixed_offset(zone):
    moments = pd.to_datetime(["2024-01-01 08:00", "2024-01-01 20:00"]).tz_localize(zone)
    table = pa.table({"at": pa.array(moments, pa.timestamp("us", zone))})
    effect = pb.partial_dependence(lambda rows: [at.hour for at in rows["at"].to_pylist()], table)["at"]
    assert [at.hour for at in effect.grid[0]] == effect.values[0].tolist() == [8, 20]


def test_nan_in_a_list_of_text_is_missing():
    X, labels = pd.DataFrame({"a": [1.0, 2.0, 3.0]}), ["x", np.nan, "y"]
    found, expected = (
        pb.partial_dependence(lambda rows: rows["a"], X, by=by)["a"] for by in (labels, pd.Series(labels))
    )
    assert list(found.groups) == list(expected.groups)
    with pytest.raises(ValueError, match="y has missing values"):
        pb.permutation_importance(lambda rows: rows["a"], X, labels)


def test_a_code_for_missing_belongs_to_its_column():
    table = CodedTable(as_table(np.array([[-9.0, -9.0], [1.0, 1.0]])), {1: -9.0}).select([1, 0])
    assert [table.read(position).missing.tolist() for position in (0, 1)] == [[True, False], [False, False]]
    missing = table.read(0).take(slice(1))
    np.testing.assert_array_equal(table.edited(np.array([1]), {0: missing, 1: missing}), [[-9, np.nan]])
