"""A new kind of model and a new wrapper, added as the architecture page says, get every method."""

import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import paribus as pb
from paribus import models
from paribus.engines import building
from paribus.engines.base import Engine
from paribus.engines.sweeps import at_points, columns_of, shape_of, size_of
from paribus.models import compose, opaque
from paribus.models.forest import Unreadable
from paribus.models.structure import Combined
from tests import oracle
from tests.composition.samples import X, Y, check_all, light


class PowerLaw:
    __module__ = "powerlaw"
    exponents_ = np.array([2.0, -1.0, 1.0])

    def predict(self, table):
        return np.prod(np.asarray(table) ** self.exponents_, axis=1)


class Best:
    __module__ = "powerlaw"

    def __init__(self, *members):
        self.members = members

    def predict(self, table):
        return np.max([member.predict(table) for member in self.members], axis=0)


def view(model):
    if isinstance(model, Best):
        members = tuple(map(models.view, model.members))
        return compose.wrapper(opaque.view(model), Combined(members, np.maximum), members)
    if not model.exponents_.all():
        raise Unreadable("an exponent is zero")
    return replace(opaque.view(model), structure=Product(model.exponents_))


@dataclass(frozen=True)
class Product:
    exponents: np.ndarray


class ProductEngine(Engine):
    name = "product"

    def __init__(self, model, scale, n_jobs, structure):
        super().__init__(model, scale, n_jobs)
        self.exponents = structure.exponents

    def _with(self, block, columns):
        values = (
            columns.get(j, block.table.column(j)).floats() ** power for j, power in enumerate(self.exponents)
        )
        return np.prod(list(values), axis=0)[None]

    def swapped(self, block, swaps):
        return np.array([self._with(block, columns_of(swap)) for swap in swaps])

    def curves(self, block, sweeps):
        def along(sweep):
            points = (at_points(sweep, np.full(len(block), point)) for point in range(size_of(sweep)))
            return np.stack([self._with(block, point) for point in points], -1).reshape(
                1, -1, *shape_of(sweep)
            )

        return list(map(along, sweeps))

    def sums(self, block, sweeps):
        return list(map(block.weigh, self.curves(block, sweeps)))


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(sys.modules, "paribus.models.powerlaw", SimpleNamespace(view=view))
    monkeypatch.setattr(models, "LIBRARIES", (*models.LIBRARIES, "powerlaw"))
    monkeypatch.setitem(sys.modules, "paribus.engines.product", SimpleNamespace(ProductEngine=ProductEngine))
    monkeypatch.setitem(building.ENGINE_OF, Product, ("product", "ProductEngine"))


def test_it_serves_alone_and_inside_other_parts(registered):
    model = PowerLaw()
    assert check_all(model, oracle.predictor(model)).engine == "product"
    inner = pb.declare(model, prepare=lambda table: table.assign(b=table["b"] + table["c"]))
    check_all(
        pb.combine(np.sqrt, inner), lambda t: np.sqrt(model.predict(t.assign(b=t["b"] + t["c"])))[:, None]
    )


def test_a_wrapper_needs_no_engine(registered):
    model = Best(PowerLaw(), light().fit(X, Y))
    assert check_all(model, oracle.predictor(model)).engine == "product+trees"


def test_what_a_reader_refuses_is_called(registered):
    model = PowerLaw()
    model.exponents_ = np.array([2.0, 0.0, 1.0])
    assert pb.partial_dependence(model, X, "a", grid=2).fallback == "PowerLaw: an exponent is zero"
