"""imbalanced-learn, whose pipeline and ensembles predict as scikit-learn's do."""

from typing import Any

from paribus.models import sklearn
from paribus.models.ancestry import stock_name
from paribus.models.model import Model
from paribus.models.sklearn import pipelines


def view(model: Any) -> Model:
    if stock_name(model, "imblearn") == "Pipeline":
        return pipelines.view(model)
    return sklearn.view(model)
