"""MLflow's pyfunc models: the model inside where that is all that they run, and otherwise a function."""

from dataclasses import replace
from typing import Any

from paribus import models
from paribus.models import opaque
from paribus.models.compose import pipe
from paribus.models.model import Model
from paribus.models.predictions import Checked, as_pandas
from paribus.models.structure import Opaque

# Their wrappers hand the table to one method of the model inside.
_FLAVOURS = {"catboost", "lightgbm", "sklearn", "statsmodels", "xgboost"}


def view(served: Any, *, as_served: bool = False) -> Model:
    """A classifier gives probabilities, or with `as_served` whatever the wrapper's `predict` gives."""
    if not hasattr(served, "loader_module"):
        return opaque.view(served)
    flavour = str(served.loader_module).removeprefix("mlflow.")
    schema = served.metadata.get_input_schema()
    named = schema is not None and schema.has_input_names() and not schema.is_tensor_spec()
    columns = tuple(schema.input_names()) if named else None
    if flavour not in _FLAVOURS:
        return _as_function(served, columns, f"MLflow's flavour {flavour!r} is not read")
    if served.metadata.get_params_schema():
        return _as_function(served, columns, "its signature has parameters, which may change its predictions")
    inside = served.get_raw_model()
    method = served.metadata.flavors["python_function"].get("predict_fn", "predict")
    is_whole = method in ("predict", "predict_proba") and not as_served
    found = models.view(inside if is_whole else getattr(inside, method))
    if found.columns is None and columns is not None:  # the signature chooses and orders them
        found = replace(found, columns=columns, n_columns=len(columns))
    return replace(found, name=f"PyFuncModel({found.name})")


def _as_function(served: Any, columns: tuple[str, ...] | None, reason: str) -> Model:
    return Model(
        "PyFuncModel",
        Checked(pipe(as_pandas, served.predict)),
        structure=Opaque(reason),
        foreign=True,
        columns=columns,
        n_columns=None if columns is None else len(columns),
    )
