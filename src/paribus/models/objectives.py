"""What a fitted estimator was trained to predict, from its own settings. No library is imported."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from paribus.models.ancestry import class_names, first_library

Family = Literal[
    "gaussian",
    "poisson",
    "gamma",
    "tweedie",
    "binomial",
    "quantile",
    "expectile",
    "hazard",
    "survival time",
    "ranking",
    "clustering",
    "margin",
]


@dataclass(frozen=True)
class Objective:
    """What a model's predictions say about y.

    Attributes
    ----------
    family : str
        "gaussian", "poisson", "gamma", "tweedie" and "binomial" predict the mean of y, and "quantile" and
        "expectile" predict those. The others are not in the units of y: "hazard" and "survival time" put
        rows in order of survival, "ranking" orders them within a query, "clustering" labels them, and
        "margin" is a raw score that its library leaves unlinked.
    power : float or None
        The variance of y is proportional to its mean to this power: 0, 1 and 2 for the gaussian, Poisson and
        gamma families, and Tweedie's own. None for the others.
    quantiles : tuple of float
        For quantiles and expectiles, the level of each output, or one level for all.
    names_outputs : bool
        False where the level is only implied, as the median is by absolute error.
    """

    family: Family
    power: float | None = None
    quantiles: tuple[float, ...] = ()
    names_outputs: bool = field(default=True, compare=False)

    @property
    def in_units_of_y(self) -> bool:
        """Whether a prediction may be set beside an observed value."""
        return self.family not in ("hazard", "survival time", "ranking", "margin")

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """Such as "quantile 0.9"; None where the objective does not name the outputs."""
        if not self.quantiles or not self.names_outputs:
            return None
        return tuple(f"{self.family} {level:g}" for level in self.quantiles)


def tweedie(power: float) -> Objective:
    """The family whose variance is its mean to this power."""
    power = round(float(power), 6)  # libraries keep it as a float32
    families: dict[float, Family] = {0: "gaussian", 1: "poisson", 2: "gamma"}
    return Objective(families.get(power, "tweedie"), power)


def _at_levels(family: Family, levels: Any) -> Objective:
    return Objective(family, quantiles=tuple(round(float(level), 6) for level in np.ravel(levels)))


GAUSSIAN, POISSON, GAMMA, INVERSE_GAUSSIAN = map(tweedie, range(4))
BINOMIAL, RANKING = Objective("binomial"), Objective("ranking")
HAZARD, SURVIVAL_TIME = Objective("hazard"), Objective("survival time")
MEDIAN = Objective("quantile", quantiles=(0.5,), names_outputs=False)

# The distributions of statsmodels, glum and pyGAM, by their classes' names without "Dist" or "Distribution".
_DISTRIBUTIONS = {
    "Binomial": BINOMIAL,
    "Gamma": GAMMA,
    "Gaussian": GAUSSIAN,
    "InvGauss": INVERSE_GAUSSIAN,
    "InverseGaussian": INVERSE_GAUSSIAN,
    "NegativeBinomial": POISSON,  # counts, whose mean the Poisson deviance scores fairly
    "Normal": GAUSSIAN,
    "Poisson": POISSON,
}


def read_objective(estimator: Any) -> Objective | None:
    """None for a function, a wrapper, or a loss of the user's own."""
    library = first_library(estimator, _READERS)
    try:
        return None if library is None else _READERS[library](estimator)
    except (AttributeError, KeyError):  # another of the library's classes, which has no objective
        return None


def _of_distribution(distribution: Any) -> Objective | None:
    name = re.sub("Dist(ribution)?$", "", type(distribution).__name__)
    if name == "Tweedie":
        return tweedie(distribution.power if hasattr(distribution, "power") else distribution.var_power)
    return _DISTRIBUTIONS.get(name)


def _sklearn(estimator: Any) -> Objective | None:
    names = class_names(estimator)
    if names & {"ClusterMixin", "BaseMixture"}:
        return Objective("clustering")
    if "RegressorMixin" not in names:
        return None
    if "_GeneralizedLinearRegressor" in names:
        return tweedie(1 if "PoissonRegressor" in names else getattr(estimator, "power", 2))
    loss = getattr(estimator, "loss", None) or getattr(estimator, "criterion", None)
    if "QuantileRegressor" in names or loss == "quantile":
        return _at_levels("quantile", getattr(estimator, "quantile", None) or estimator.alpha)
    by_loss = {"squared_error": GAUSSIAN, "poisson": POISSON, "gamma": GAMMA, "absolute_error": MEDIAN}
    return by_loss.get(loss) if isinstance(loss, str) else None


def _sksurv(estimator: Any) -> Objective:
    return HAZARD if getattr(estimator, "_predict_risk_score", True) else SURVIVAL_TIME


def _xgboost(estimator: Any) -> Objective | None:
    booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
    settings = json.loads(booster.save_config())["learner"]["objective"]
    name = settings["name"]
    if name == "reg:tweedie":
        return tweedie(settings["tweedie_regression_param"]["tweedie_variance_power"])
    if name in ("reg:quantileerror", "reg:expectileerror"):
        family: Family = "quantile" if name == "reg:quantileerror" else "expectile"
        levels = settings[f"{family}_loss_param"][f"{family}_alpha"]
        return _at_levels(family, re.findall(r"[\d.]+(?:[Ee]-?\d+)?", levels))
    if name.startswith("rank:"):
        return RANKING
    return {
        "binary:logistic": BINOMIAL,
        "count:poisson": POISSON,
        "reg:absoluteerror": MEDIAN,
        "reg:gamma": GAMMA,
        "reg:logistic": BINOMIAL,
        "reg:squarederror": GAUSSIAN,
        "survival:aft": SURVIVAL_TIME,
        "survival:cox": HAZARD,
    }.get(name)


def _lightgbm(estimator: Any) -> Objective | None:
    # The text of a model has every setting under its main name, whichever alias it was given by.
    text = getattr(estimator, "booster_", estimator).model_to_string(num_iteration=1)
    settings = dict(re.findall(r"^\[?(objective|alpha|tweedie_variance_power)(?:=|: )([\w.-]+)", text, re.M))
    name = settings["objective"]
    if name == "tweedie":
        return tweedie(float(settings["tweedie_variance_power"]))
    if name == "quantile":
        return _at_levels("quantile", settings["alpha"])
    return {
        "binary": BINOMIAL,
        "cross_entropy": BINOMIAL,
        "gamma": GAMMA,
        "lambdarank": RANKING,
        "poisson": POISSON,
        "rank_xendcg": RANKING,
        "regression": GAUSSIAN,
        "regression_l1": MEDIAN,
    }.get(name)


_CATBOOST_RANKING = ("LambdaMart", "PairLogit", "Query", "Stochastic", "YetiRank", "GroupQuantile")


def _catboost(estimator: Any) -> Objective | None:
    name, _, options = estimator.get_all_params()["loss_function"].partition(":")
    settings = dict(option.split("=") for option in options.split(";") if option)
    if name.startswith(_CATBOOST_RANKING):
        return RANKING
    if name in ("Poisson", "Tweedie"):
        if "CatBoostRegressor" not in class_names(estimator):  # the base class predicts the logarithm
            return Objective("margin")
        return tweedie(settings.get("variance_power", 1))
    if name in ("Quantile", "MultiQuantile", "Expectile"):
        family: Family = "expectile" if name == "Expectile" else "quantile"
        return _at_levels(family, settings.get("alpha", "0.5").split(","))
    return {
        "Cox": HAZARD,
        "CrossEntropy": BINOMIAL,
        "Logloss": BINOMIAL,
        "MAE": MEDIAN,
        "MultiRMSE": GAUSSIAN,
        "RMSE": GAUSSIAN,
        "SurvivalAft": SURVIVAL_TIME,
    }.get(name)


def _statsmodels(results: Any) -> Objective | None:
    names = class_names(results.model)
    if "QuantReg" in names:
        return _at_levels("quantile", results.q)
    if "PHReg" in names:
        return HAZARD
    if "CountModel" in names:
        return POISSON
    if names & {"Logit", "Probit"}:
        return BINOMIAL
    if "RegressionModel" in names:
        return GAUSSIAN
    return _of_distribution(results.model.family)


def _glum(estimator: Any) -> Objective | None:
    return _of_distribution(estimator.family_instance)


def _pygam(estimator: Any) -> Objective | None:
    if "ExpectileGAM" in class_names(estimator):
        return _at_levels("expectile", estimator.expectile)
    return _of_distribution(estimator.distribution)


def _interpret(estimator: Any) -> Objective | None:
    name, _, options = estimator.objective.partition(":")
    if name == "tweedie_deviance":
        return tweedie(options.partition("=")[2] or 1.5)
    return {"rmse": GAUSSIAN, "poisson_deviance": POISSON, "gamma_deviance": GAMMA}.get(name)


# Those that build on scikit-learn's classes come before it.
_READERS: dict[str, Callable[[Any], Objective | None]] = {
    "catboost": _catboost,
    "glum": _glum,
    "interpret": _interpret,
    "lightgbm": _lightgbm,
    "pygam": _pygam,
    "sksurv": _sksurv,
    "statsmodels": _statsmodels,
    "xgboost": _xgboost,
    "sklearn": _sklearn,
}
