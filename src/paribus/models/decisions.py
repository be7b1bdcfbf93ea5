"""How a classifier chooses a class, so that an engine's predictions can be scored as its own would be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from paribus.models.ancestry import library_of

if TYPE_CHECKING:
    from paribus.models.model import Model

# From a classifier's response (outputs, rows) to each row's class, as an index into its classes.
Decision = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Threshold:
    """Of two classes, the second above a cut. Of more, the one with the highest response."""

    cut: float
    inclusive: bool = False  # a response that equals the cut chooses the second class too

    def __call__(self, response: np.ndarray) -> np.ndarray:
        if len(response) > 2:
            return response.argmax(axis=0)
        above = response[-1] >= self.cut if self.inclusive else response[-1] > self.cut
        return above.astype(np.intp)


top_class = Threshold(0.5)  # of probabilities or shares
top_score = Threshold(0.0)  # of a decision function

# Classes whose `predict` chooses the likeliest class, or that of the highest score if they give no
# probabilities. Support vector machines vote by pairs, and a dummy may choose at random.
_BY_RESPONSE = """
    _BaseNB AdaBoostClassifier BaggingClassifier DecisionTreeClassifier ForestClassifier
    GradientBoostingClassifier HistGradientBoostingClassifier LGBMClassifier LinearClassifierMixin
    MLPClassifier _RidgeClassifierMixin
"""


def read_decision(model: "Model") -> Decision | None:
    """The rule of the view's estimator; None if only its own `predict` can tell the class."""
    estimator = model.estimator
    if model.quantity == "share":
        return top_class
    if model.classes is None:
        return None
    if model.quantity == "probability" and not hasattr(estimator, "classes_"):
        return top_class  # such as a Logit or a Booster, which never chooses a class itself
    owner = next((kind for kind in type(estimator).__mro__ if "predict" in vars(kind)), object)
    is_patched = "predict" in getattr(estimator, "__dict__", ())
    if is_patched or library_of(owner) not in ("catboost", "lightgbm", "sklearn", "xgboost"):
        return None
    if owner.__name__ == "CatBoostClassifier":
        return Threshold(estimator.get_probability_threshold())
    if owner.__name__ == "XGBClassifier":  # it cuts at a half even where its response is a margin
        return top_class
    if owner.__name__ not in _BY_RESPONSE.split() or callable(getattr(estimator, "objective", None)):
        return None
    # Several of its classes can tie at a probability of 0, which its decision function tells apart.
    if getattr(estimator, "loss", None) == "modified_huber" and len(estimator.classes_) > 2:
        return None
    return top_class if model.quantity == "probability" else top_score
