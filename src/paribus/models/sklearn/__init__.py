"""scikit-learn's estimators, and those of others that are built on its classes."""

from collections.abc import Callable
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from paribus.models import opaque
from paribus.models.ancestry import stock_name
from paribus.models.model import Model
from paribus.models.sklearn import calibration, ensembles, estimators, pipelines, trees, wrappers

_SEARCHES = "BaseSearchCV GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV"
# Whether these are fitted is left to the view of the estimator inside, which may be another library's.
_UNCHECKED_WRAPPERS: dict[str, Callable[[Any], Model]] = {
    "FixedThresholdClassifier": wrappers.view_threshold,
    "FrozenEstimator": wrappers.view_frozen,
    "Pipeline": pipelines.view,
}
_WRAPPERS: dict[str, Callable[[Any], Model]] = {
    **dict.fromkeys(_SEARCHES.split(), wrappers.view_search),
    "CalibratedClassifierCV": calibration.view,
    "ClassifierChain": ensembles.view_chain,
    "MultiOutputClassifier": ensembles.view_multi_output,
    "MultiOutputRegressor": ensembles.view_multi_output,
    "OneVsRestClassifier": ensembles.view_one_vs_rest,
    "RegressorChain": ensembles.view_chain,
    "StackingClassifier": ensembles.view_stacking,
    "StackingRegressor": ensembles.view_stacking,
    "TransformedTargetRegressor": wrappers.view_transformed_target,
    "TunedThresholdClassifierCV": wrappers.view_threshold,
    "VotingClassifier": ensembles.view_voting,
    "VotingRegressor": ensembles.view_voting,
}


def view(model: Any) -> Model:
    name = stock_name(model, "sklearn")
    if name is None or not hasattr(model, "fit"):
        return opaque.view(model)
    if name in _UNCHECKED_WRAPPERS:
        return _UNCHECKED_WRAPPERS[name](model)
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise opaque.not_fitted(model) from error
    if name in _WRAPPERS:
        return _WRAPPERS[name](model)
    if name.startswith("Bagging") and not _is_plain_tree(model.estimators_[0]):
        return ensembles.view_bagging(model)
    found = estimators.view(model, name)
    if name.startswith("GradientBoosting") and not _starts_from_constant(model):
        return ensembles.view_boosting_from_model(model, found)
    return found


def _is_plain_tree(member: Any) -> bool:
    return stock_name(member, "sklearn") in trees.TREES


def _starts_from_constant(boosting: Any) -> bool:
    return boosting.init in (None, "zero") or trees.is_constant(boosting.init_)
