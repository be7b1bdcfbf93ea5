"""Load a native model file and predict from it, as a script in a process of its own.

The libraries trust their files: a damaged one can abort the process, read out of bounds or loop forever.
"""

import sys
from pathlib import Path
from typing import Any


def load(form: str, path: str) -> Any:
    """`form` is the library's name, and for CatBoost the format after a space."""
    data = Path(path).read_bytes()
    if form == "lightgbm":
        import lightgbm

        # The file records each tree's size in bytes, which Windows line ends would spoil.
        return lightgbm.Booster(model_str=data.decode("utf-8-sig").replace("\r\n", "\n"))
    if form == "xgboost":
        import xgboost

        return xgboost.Booster(model_file=bytearray(data))
    import catboost

    return catboost.CatBoost().load_model(path, format=form.split()[1])


def _try(form: str, path: str) -> None:
    import numpy as np

    if not form.startswith("catboost"):  # the other two start several times faster without these
        sys.modules.update(dict.fromkeys(["sklearn", "pandas", "dask", "polars", "pyarrow", "matplotlib"]))  # type: ignore[arg-type]
    model = load(form, path)

    def rows(width: int) -> Any:
        return np.random.default_rng(0).choice([0, 1, 2, 5, 50, 1e3, 1e6], (64, width))

    if form == "lightgbm":
        model.predict(rows(model.num_feature()))
        model.model_to_string()
    elif form == "xgboost":
        model.predict(sys.modules["xgboost"].DMatrix(rows(model.num_features())), validate_features=False)
    elif not model.get_embedding_feature_indices():
        model.predict(rows(len(model.feature_names_)).astype(int).astype(str).astype(object))


if __name__ == "__main__":
    _try(*sys.argv[1:])
