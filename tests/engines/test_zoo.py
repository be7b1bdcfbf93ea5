"""Every model of the zoo gives its own answer, on every traversal."""

from functools import cache

import numpy as np
import pytest
import xgboost

import paribus as pb
from paribus.engines.trees import engine as tree_engine
from paribus.models import view
from tests import oracle
from tests.zoo import ZOO


@cache
def case_of(name):
    case = ZOO[name]()
    binary = len(getattr(case.model, "classes_", ())) == 2 and name not in (
        "xgb_multilabel",
        "sk_extra_trees_ragged_outputs",
    )
    unreadable = case.note.startswith("Fallback") or ("non_ascii" in name and xgboost.__version__ < "3.4")
    predict = (lambda X: case.predict(X)[:, 1:]) if binary else case.predict
    return case, predict, "predict" if unreadable else "trees", view(case.model).precision


def on_both_traversals(monkeypatch, compute):
    """Bitsets' effects, once row lists have given the same."""
    effects = compute()
    if effects.engine != "predict":
        with monkeypatch.context() as patched:
            patched.setattr(tree_engine, "_BITSET_LEAVES", 0)
            by_lists = compute()
        assert by_lists.engine == effects.engine, by_lists.fallback
        for key, effect in effects.items():
            oracle.assert_close(by_lists[key].values, effect.values)
            if effect.individual is not None:
                oracle.assert_close(by_lists[key].individual, effect.individual)
    return effects


@pytest.mark.parametrize("name", ZOO)
def test_curves_and_surfaces(name, monkeypatch):
    case, predict, engine, tolerance = case_of(name)
    weights = np.random.default_rng(0).random(case.X.shape[0])
    keys = [*case.features, tuple(case.features[:2])] if len(case.features) > 1 else case.features
    effects = on_both_traversals(
        monkeypatch, lambda: pb.ice(case.model, case.X, keys, grid=4, curves=20, sample_weight=weights)
    )
    assert effects.engine.partition("+")[0] == engine, effects.fallback
    oracle.check_effects(effects, predict, case.X, weights, tolerance)
    if case.raw is not None:
        effects = on_both_traversals(
            monkeypatch, lambda: pb.partial_dependence(case.model, case.X, keys, grid=4, scale="link")
        )
        assert effects.engine.partition("+")[0] == engine, effects.fallback
        oracle.check_effects(effects, case.raw, case.X, None, tolerance)


@pytest.mark.parametrize("name", ZOO)
def test_ale_equals_the_predict_engine(name, monkeypatch):
    case, predict, _, tolerance = case_of(name)
    found = on_both_traversals(monkeypatch, lambda: pb.ale(case.model, case.X, case.features, bins=6))
    expected = pb.ale(case.model, case.X, case.features, bins=6, engine="predict")
    size = np.abs(predict(case.X)).max()
    for key in case.features:
        np.testing.assert_allclose(found[key].values, expected[key].values, rtol=0, atol=tolerance * size)
