"""Every model of the zoo, against its own predictions and raw scores."""

import numpy as np
import pandas as pd
import pytest
import xgboost

from paribus.models import view
from paribus.models.forest import Unreadable
from paribus.models.structure import Trees
from tests.models.oracle import assert_close, check_view
from tests.zoo import ZOO

DAMAGES_NAMES = tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4)


@pytest.mark.parametrize("name", ZOO)
def test_case(name):
    case = ZOO[name]()
    readable = not case.note.startswith(("Fallback", "Composed")) and not (
        DAMAGES_NAMES and "non_ascii" in name
    )
    X, found = case.X, view(case.model)
    if isinstance(X, pd.DataFrame):
        X = X.iloc[:, np.argsort([found.columns.index((found.spell or str)(column)) for column in X])]
    expected = case.predict(X)
    if found.classes is not None and len(found.classes) == 2:
        expected = expected[:, 1]
    check_view(case.model, X, expected, engine="trees" if readable else None)
    if case.raw is not None:
        assert_close(found.margin(X), case.raw(X).T)
    assert found.link is not None
    for rows in 1, 2, 3:
        assert_close(found.response(X[:rows]), found.response(X)[:, :rows], found.precision)
    if not readable and isinstance(found.structure, Trees):
        with pytest.raises(Unreadable) as refusal:
            found.structure.read()
        assert "unknown format" not in str(refusal.value)
