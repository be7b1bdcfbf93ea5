"""Damaged trees and unknown formats are refused before any kernel sees them."""

from dataclasses import replace

import numpy as np
import pytest

from paribus.models import view
from paribus.models.forest import Unreadable
from tests.zoo import ZOO


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("column", 99, "column that does not exist"),
        ("left", 10**6, "node that does not exist"),
        ("right", -1, "node that does not exist"),
        ("left", 0, "two parents"),
        ("roots", -1, "node that does not exist"),
        ("level_set", 0, "levels do not exist"),
        ("first_margin", 3, "output that does not exist"),
        ("value", np.nan, "not a finite number"),
    ],
)
def test_damaged_forest(field, value, fault):
    forest = view(ZOO["sk_gb_multiclass"]().model).structure.read()
    damaged = getattr(forest, field).copy()
    damaged[0] = value
    with pytest.raises(Unreadable, match=fault):
        replace(forest, **{field: damaged})
    with pytest.raises(Unreadable, match="shape"):
        replace(forest, **{field: getattr(forest, field)[:-1]})


def test_xgboost_dumps():
    model = ZOO["xgb_categorical_reordered"]().model
    read, dump = view(model).structure.read, bytes(model.get_booster().save_raw("ubj"))
    damaged = [dump[:end] for end in range(0, len(dump), 41)]
    damaged += [
        dump + b"}",
        dump.replace(b"split_type", b"split_kind"),
        dump.replace(b"reg:squarederror", b"reg:cubed--error"),
    ]
    for data in damaged:
        model.get_booster().save_raw = lambda _, data=data: data
        with pytest.raises(Unreadable):
            read()


def test_lightgbm_dumps():
    model = ZOO["lgb_categorical_frame"]().model
    read, dump = view(model).structure.read, model.booster_.model_to_string()
    damaged = [dump[:end] for end in range(0, dump.index("end of trees"), 41)]
    damaged += [
        dump.replace("decision_type=1", "decision_type=13"),
        dump.replace("left_child=", "left_child=x"),
    ]
    for field in ["split_feature", "threshold", "decision_type", "left_child", "leaf_value", "cat_threshold"]:
        damaged.append(dump.replace(f"\n{field}=", f"\n{field}=0 ", 1))
    for text in damaged:
        model.booster_.model_to_string = lambda *_, text=text: text
        with pytest.raises(Unreadable):
            read()
