"""CatBoost's models."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import catboost
import numpy as np

from paribus.models import encoding, opaque
from paribus.models.ancestry import stock_name
from paribus.models.boosters import as_csr, with_classes
from paribus.models.catboost import trees
from paribus.models.catboost.levels import Encoder
from paribus.models.dependencies import Dependencies
from paribus.models.forest import Forest, Unreadable
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Quantity
from paribus.models.predictions import Checked
from paribus.models.structure import Opaque, Prepared, Step, Trees


def _mean_and_variance(margins: np.ndarray) -> np.ndarray:
    return np.stack([margins[0], np.exp(2 * margins[1])])


_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_PROBABILITY_LINKS = {
    **dict.fromkeys(
        ["Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll", *_MULTILABEL], Link("sigmoid")
    ),
    "MultiClass": Link("softmax"),
}
_REGRESSION_LINKS = {
    "RawFormulaVal": IDENTITY,
    "Exponent": Link("exp"),
    "RMSEWithUncertainty": Link("custom", function=_mean_and_variance),
}


def view(model: Any) -> Model:
    if not isinstance(model, catboost.CatBoost):
        return opaque.view(model)
    if not model.is_fitted():
        raise opaque.not_fitted(model)
    if not stock_name(model, "catboost"):
        found = opaque.view(model)
    elif model.get_cat_feature_indices():
        found = _with_categories(model)
    else:
        found = _outputs(model, Trees(partial(_read_forest, model)))
    names = tuple(model.feature_names_)
    return replace(
        found,
        columns=None if all(name in ("", str(j)) for j, name in enumerate(names)) else names,
        n_columns=len(names),
        spell=str,
        categorical=frozenset(model.get_cat_feature_indices() + model.get_text_feature_indices()),
    )


def _read_forest(model: Any) -> Forest:
    return trees.read(model)[0]


def _with_categories(model: Any) -> Model:
    """Its trees are read at once, since only they tell whether it combines categories."""
    try:
        forest, encoder = trees.read(model)
    except Unreadable as refusal:
        return replace(_outputs(model, Trees(partial(_read_forest, model))), structure=Opaque(str(refusal)))
    found = _outputs(model, Trees(partial(_known, forest)))
    if encoder.combined:
        found = replace(found, structure=_behind_combinations(found, encoder))
    return replace(found, may_know=encoder.may_know)


def _known(forest: Forest) -> Forest:
    return forest


def _behind_combinations(found: Model, encoder: Encoder) -> Prepared:
    """Two steps, so that a sweep of levels combines their hashes again and does not read text again."""
    n_columns = encoder.n_columns
    sources = [*([position] for position in range(n_columns)), *(codes.columns for codes in encoder.combined)]
    of_codes = replace(found, response=_no_predict, margin=_no_predict)
    combine = Step("CatBoost's combinations", encoder.with_combinations, changes=encoder.changes)
    of_hashes = replace(of_codes, structure=Prepared(combine, Dependencies.of_sets(sources), of_codes))
    hash_levels = Step("CatBoost's hashes", encoder.with_hashes)
    return Prepared(hash_levels, Dependencies.one_each(np.arange(n_columns)), of_hashes)


def _no_predict(_: Any) -> NoReturn:
    raise Unreadable("CatBoost predicts from levels, and not from their hashes")


def _outputs(model: Any, structure: Trees) -> Model:
    loss = model._object._get_loss_function_name()
    n_margins = np.size(model.get_scale_and_bias()[1])
    classes = opaque.labels(model.classes_) if loss not in _MULTILABEL else ()
    quantity: Quantity = "score" if loss in _PROBABILITY_LINKS else "prediction"
    link: Link | None = IDENTITY
    predict = model.predict
    if isinstance(model, catboost.CatBoostClassifier):
        predict, quantity, link = model.predict_proba, "probability", _PROBABILITY_LINKS.get(loss)
        if not classes and loss not in _MULTILABEL:  # it was fitted to probabilities
            classes = (0, 1)
    elif isinstance(model, catboost.CatBoostRegressor):
        link = _REGRESSION_LINKS.get(model._get_default_prediction_type())
    found = Model(
        type(model).__name__,
        Checked(partial(_predict, predict), positive=bool(classes)),
        quantity,
        Checked(
            partial(_predict, partial(catboost.CatBoost.predict, model, prediction_type="RawFormulaVal"))
        ),
        link,
        structure=structure,
    )
    if not classes:
        return found
    return with_classes(found, classes, max(n_margins, 2 if loss.startswith("MultiClass") else 1))


def _predict(method: Callable[[Any], Any], table: Any) -> Any:
    if hasattr(table, "to_pandas") and encoding.category_columns(table):  # it takes no other categories
        table = table.to_pandas()
    # CatBoost makes the arrays that it is given read-only.
    return method(table.view() if isinstance(table, np.ndarray) else as_csr(table))
