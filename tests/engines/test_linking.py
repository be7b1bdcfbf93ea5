import numpy as np
import pytest

from paribus.engines.linking import link_in_place
from paribus.models.links import Link


@pytest.mark.parametrize("kind", ["exp", "sigmoid", "softmax", "identity"])
@pytest.mark.parametrize("factor", [1, -0.5])
def test_compiled_links_equal_plain_ones(kind, factor):
    random = np.random.default_rng(0)
    margins = random.normal(size=(3, 5_000)) * 10.0 ** random.uniform(-6, 3, 5_000)
    margins[0, :6] = [0, 709.7, 709.9, -706.9, 1e300, -1e300]
    link = Link(kind, factor)
    np.testing.assert_allclose(link_in_place(link, margins.copy()), link(margins), rtol=2e-15, atol=1e-306)


def test_what_is_not_finite_stays_so():
    found = link_in_place(Link("exp"), np.array([[np.nan, np.inf, -np.inf]]))
    np.testing.assert_array_equal(found, [[np.nan, np.inf, 0]])
