"""Opening a model's file. Its content says what it is, and nothing falls back to pickle."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from paribus.cli import native_files
from paribus.cli.messages import InputError, abridged, describe
from paribus.models import ubjson, view
from paribus.models.forest import Unreadable
from paribus.models.structure import Trees, parts

# Pickle's own mark, then those of joblib's compressors.
_PICKLE_MARKS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22\x4d\x18", b"ZF")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# With a mark, or else 136 bytes of settings and then the objective and the booster, each after its length.
_OLD_XGBOOST = re.compile(rb"binf|CONFIG-offset:|.{137}\0{7}[\w:-]+.\0{7}(gbtree|gblinear|dart)", re.DOTALL)
_TRIAL_SECONDS, _TRIAL_BYTES_A_SECOND = 30, 1_000_000
# Fitted parts that hold only data, and that skops does not list as safe.
_PLAIN_TYPES = re.compile(
    r"""numpy\.dtype | collections\.OrderedDict
    | sklearn\._loss\.(loss|link|_loss)\.[A-Z]\w+ | sklearn\.tree\._tree\.Tree
    | sklearn\.ensemble\._hist_gradient_boosting\.(binning\._BinMapper|predictor\.TreePredictor)
    | sklearn\.compose\._column_transformer\.(make_column_selector|_RemainderColsList)
    | sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration)
    | sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
    | sklearn\.neighbors\._(kd_tree\.KDTree|ball_tree\.BallTree) | sklearn\.metrics\._dist_metrics\.[A-Z]\w+
    | sklearn\.utils\._bunch\.Bunch | sklearn\.utils\.validation\.check_array | functools\.partial
    | scipy\.interpolate\._bsplines\.BSpline
    | xgboost\.(core\.Booster|sklearn\.XGB\w+) | lightgbm\.(basic\.Booster|sklearn\.LGBM\w+)""",
    re.VERBOSE,
)


def load_model(path: Path, trust_pickle: bool, trusted_types: Sequence[str]) -> Any:
    data = path.read_bytes()
    try:
        if form := _native_form(path, data):
            return _load_native(form, path)
        if data.startswith(b"PK"):
            return _load_skops(path, data, trusted_types)
        if data.startswith(_PICKLE_MARKS) or (data and path.suffix.lower() in _PICKLE_SUFFIXES):
            if not trust_pickle:
                raise InputError(
                    f"{path} is a pickle or joblib file, which runs code when opened. "
                    "Pass --trust-pickle if you trust its author."
                )
            return import_module("joblib").load(path)
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise _needs(path, str(error.name).partition(".")[0]) from error
    except Exception as error:  # damage makes parsers raise anything
        raise _damaged(path, describe(error)[:200]) from error
    raise InputError(
        f"{path} is {'not' if data else 'empty, and so not'} an XGBoost (.json, .ubj), LightGBM (.txt), "
        "CatBoost (.cbm, .json) or skops model. The model comes first, then the data."
    )


def _needs(path: Path, package: str) -> InputError:
    return InputError(f"{path} needs the package {package}, which is not installed: pip install {package}")


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is truncated, corrupt or from an incompatible version: {reason}")


def _native_form(path: Path, data: bytes) -> str | None:
    if data.startswith(b"CBM1"):
        return "catboost cbm"
    if _OLD_XGBOOST.match(data):
        raise InputError(
            f"{path} is in XGBoost's old binary format, which XGBoost no longer reads. Load it with a "
            "version before 3.1, and save it again as .json or .ubj."
        )
    if re.match(rb"(\xef\xbb\xbf)?tree\r?\nversion=", data):
        # LightGBM loads whatever trees it finds. Python's library ends the file with the columns' levels.
        _, ended, rest = data.rpartition(b"\nend of parameters")
        if not ended:
            raise _damaged(path, "it ends before LightGBM's last section.")
        if rest.strip():
            json.loads(rest.strip().removeprefix(b"pandas_categorical:"))
        return "lightgbm"
    if not data.lstrip().startswith(b"{"):
        return None
    document = ubjson.loads(data) if data.startswith(b"{L") else json.loads(data)
    if "tree_info" in document:
        raise InputError(f"{path} is LightGBM's dump_model(), which it cannot load. Use save_model().")
    return "xgboost" if "learner" in document else "catboost json" if "features_info" in document else None


def try_in_subprocess(form: str, path: Path) -> None:
    """Refuse a file that would crash or hang its library."""
    library = form.split()[0]
    silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    # -P keeps the script's folder, and so our own modules' names, off the import path.
    child = subprocess.Popen([sys.executable, "-P", native_files.__file__, form, str(path)], **silent)  # type: ignore[call-overload]
    try:
        import_module(library)  # meanwhile
        if child.wait(_TRIAL_SECONDS + path.stat().st_size / _TRIAL_BYTES_A_SECOND):
            raise _damaged(path, f"{library} cannot load it and predict.")
    except subprocess.TimeoutExpired:
        raise _damaged(path, f"{library} does not finish loading it and predicting.") from None
    finally:
        child.kill()
        child.wait()


def _load_native(form: str, path: Path) -> Any:
    library = form.split()[0]
    if find_spec(library) is None:
        raise _needs(path, library)
    try_in_subprocess(form, path)
    model = native_files.load(form, str(path))
    if library == "xgboost":
        model = _as_saved_xgboost(model)
    elif library == "catboost":
        model = _as_saved_catboost(model, form, path)
    _check_trees(path, model)
    return model


def _as_saved_xgboost(booster: Any) -> Any:
    """A wrapper stops at its best iteration, where a Booster uses every tree."""
    if (saved := booster.attr("scikit_learn")) is None:
        return booster
    xgboost = sys.modules["xgboost"]
    classifies = json.loads(saved).get("_estimator_type") == "classifier"
    wrapper = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    booster.set_attr(scikit_learn=None)  # or a ranker's file would be refused
    wrapper.load_model(booster.save_raw())
    return wrapper


def _as_saved_catboost(model: Any, form: str, path: Path) -> Any:
    """The plain class predicts margins, where the other two give probabilities and counts."""
    catboost, loss = sys.modules["catboost"], model._object._get_loss_function_name()
    if len(model.classes_) or catboost.CatBoost._is_classification_objective(loss):
        return catboost.CatBoostClassifier().load_model(str(path), format=form.split()[1])
    if catboost.CatBoost._is_regression_objective(loss) or loss.startswith(("Multi", "Survival")):
        return catboost.CatBoostRegressor().load_model(str(path), format=form.split()[1])
    return model


def _check_trees(path: Path, model: Any) -> None:
    """A wrong index may lie in a branch that the trial did not reach."""
    try:
        for part in parts(view(model)):
            if isinstance(part.structure, Trees):
                part.structure.read()
    except Unreadable as error:
        if "damaged" in str(error) and "no trees" not in str(error):
            raise _damaged(path, f"{error}.") from error


def _load_skops(path: Path, data: bytes, trusted_types: Sequence[str]) -> Any:
    import skops.io

    found = skops.io.get_untrusted_types(data=data)
    unknown = [name for name in found if name not in trusted_types and not _PLAIN_TYPES.fullmatch(name)]
    if unknown:
        raise InputError(
            f"{path} holds types that could run code: {abridged(unknown, 20)}. "
            "Pass --trust-type NAME for each one that you trust."
        )
    model = skops.io.loads(data, trusted=found)
    _check_trees(path, model)
    return model
