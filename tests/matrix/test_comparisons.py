"""Every ordinary input, through a list of models, an earlier grid, relativities and differences."""

import pickle

import numpy as np
import pytest

import paribus as pb
from tests.matrix.inputs import CASES, model_for


@pytest.mark.parametrize("name", CASES)
def test_a_result_on_its_own_points_differs_by_nothing(name):
    case = CASES[name]
    model = model_for(name, case.engines[0])
    a, b, c = case.keys
    for method, option in [(pb.partial_dependence, "grid"), (pb.ale, "bins")]:
        before = method(model, case.X, [a, b, (a, c)], **{option: 4}, **case.options).relative(ratio=False)
        before = pickle.loads(pickle.dumps(before))
        after = method([model, model], case.X, [a, b, (c, a)], **{option: before}, **case.options)
        for key, gap in pb.difference(after.relative(ratio=False), before).items():
            np.testing.assert_allclose(
                [gap.values, gap.upper], 0, atol=1e-5 * np.abs(after[key].values).max() + 1e-12
            )
        value = before[a].grid[0][before[a].base]
        assert after[a].relative(value, ratio=False).base == before[a].base
