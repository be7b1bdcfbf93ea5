"""Models as people build them, each with the number of predicts that all its curves may take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import compose, ensemble, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import paribus as pb
from tests.datasets import FOLDER


@dataclass(frozen=True)
class Data:
    X: pd.DataFrame  # numbers without gaps, none negative, and text
    y: pd.Series  # positive

    @property
    def numbers(self) -> pd.DataFrame:
        return self.X.select_dtypes("number")

    @property
    def text(self) -> list[str]:
        return list(self.X.select_dtypes(exclude="number"))

    @property
    def label(self) -> pd.Series:
        return (self.y > self.y.median()).astype(int)


Built = tuple[Any, pd.DataFrame, Callable[[pd.DataFrame], np.ndarray]]  # model, X, what the curves average


@dataclass(frozen=True)
class Case:
    build: Callable[[Data], Built]  # fits the model to any such data
    data: Callable[[], Data]
    target: float  # in predicts


CASES: dict[str, Case] = {}


def load(name: str) -> pd.DataFrame:
    return pd.read_parquet(FOLDER / f"{name}.parquet")


def bikes() -> Data:
    frame = load("bike_hourly").sample(frac=1, random_state=0).reset_index(drop=True)
    X = frame[["hr", "temp", "atemp", "hum", "windspeed", "mnth", "season", "weekday", "weathersit"]]
    return Data(X.astype(dict.fromkeys(X.columns[6:], str)), frame["cnt"])


def houses() -> Data:
    frame = load("california").sample(frac=1, random_state=0)
    return Data(frame.iloc[:, :8], frame.iloc[:, 8])


def incomes() -> Data:
    frame = load("adult").dropna().sample(20_000, random_state=0)
    X = frame[
        ["age", "education_num", "hours_per_week", "capital_gain", "occupation", "marital_status", "sex"]
    ]
    return Data(X.astype(dict.fromkeys(X.columns[4:], str)), 1 + (frame["income"] == ">50K"))


def policies() -> Data:
    frame = load("fremtpl2freq").sample(60_000, random_state=0)
    X = frame[["DrivAge", "VehAge", "VehPower", "BonusMalus", "Density", "Area", "VehGas"]]
    return Data(X.astype(dict.fromkeys(X.columns[5:], str)), 1 + frame["ClaimNb"])


def reach(predicts: float, data: Callable[[], Data] = bikes) -> Callable:
    def register(build: Callable[[Data], Built]) -> Callable[[Data], Built]:
        CASES[build.__name__] = Case(build, data, predicts)
        return build

    return register


def regression(model: Any, X: pd.DataFrame, y: Any, rows: int | None = None) -> Built:
    return model.fit(X[:rows], y[:rows]), X, model.predict


def classification(model: Any, X: pd.DataFrame, y: Any, rows: int | None = None) -> Built:
    model.fit(X[:rows], y[:rows])
    return model, X, lambda table: model.predict_proba(table)[:, 1]


def simulated_target(model: Any, X: pd.DataFrame, predictions: Any) -> np.ndarray:
    """Observations that the model fits, of the kind that it predicts."""
    random, rows = np.random.default_rng(0), np.asarray(predictions, float)
    if not pb.partial_dependence(model, X[:200], 0, grid=2).provenance.of_classes:
        return rows * random.gamma(20, 1 / 20, rows.shape)
    chances = rows if rows.ndim == 2 else np.column_stack([1 - rows, rows])
    return (chances.cumsum(axis=1) < random.random((len(rows), 1))).sum(axis=1)


def regressor() -> LGBMRegressor:
    return LGBMRegressor(n_estimators=300, verbose=-1)


def classifier() -> LGBMClassifier:
    return LGBMClassifier(n_estimators=300, verbose=-1)


def encoder(d: Data) -> Any:
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return compose.make_column_transformer((StandardScaler(), list(d.numbers)), (one_hot, d.text))


class AddRatios(TransformerMixin, BaseEstimator):
    def fit(self, X: pd.DataFrame, y: Any = None) -> "AddRatios":
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.copy()
        X["ratio"] = X.iloc[:, 1] / (1 + X.iloc[:, 2])
        X["logarithm"] = np.log1p(X.iloc[:, 3])
        return X


# Wrappers and ensembles.


@reach(4)
def calibrated(d: Data) -> Built:
    from sklearn.calibration import CalibratedClassifierCV

    return classification(make_pipeline(encoder(d), CalibratedClassifierCV(classifier(), cv=3)), d.X, d.label)


@reach(4)
def tuned_threshold(d: Data) -> Built:
    from sklearn.model_selection import TunedThresholdClassifierCV

    return classification(TunedThresholdClassifierCV(classifier(), cv=2), d.numbers, d.label)


@reach(4)
def bound_method(d: Data) -> Built:
    model, X, _ = classification(classifier(), d.numbers, d.label)
    return model.predict_proba, X, model.predict_proba


@reach(4)
def resampling_pipeline(d: Data) -> Built:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    return classification(make_pipeline(encoder(d), SMOTE(random_state=0), classifier()), d.X, d.label)


@reach(2)
def voting(d: Data) -> Built:
    members = [("light", regressor()), ("extreme", XGBRegressor()), ("line", Ridge())]
    return regression(ensemble.VotingRegressor(members), d.numbers, d.y)


@reach(5)
def stacked_classifiers(d: Data) -> Built:
    members = [("light", classifier()), ("extreme", XGBClassifier())]
    return classification(
        ensemble.StackingClassifier(members, LogisticRegression(), cv=2), d.numbers, d.label
    )


@reach(2)
def stacked_regressors(d: Data) -> Built:
    members = [("light", regressor()), ("extreme", XGBRegressor())]
    return regression(ensemble.StackingRegressor(members, RidgeCV(), cv=2), d.numbers, d.y)


@reach(2)
def several_targets(d: Data) -> Built:
    from sklearn.multioutput import MultiOutputRegressor

    return regression(MultiOutputRegressor(regressor()), d.numbers, np.column_stack([d.y, np.log(d.y)]))


@reach(2)
def fold_models(d: Data) -> Built:
    from sklearn.model_selection import cross_validate

    folds = cross_validate(regressor(), d.numbers, d.y, cv=3, return_estimator=True)["estimator"]
    return folds, d.numbers, lambda table: np.mean([fold.predict(table) for fold in folds], axis=0)


@reach(4)
def product_of_two(d: Data) -> Built:
    count = regressor().set_params(objective="poisson").fit(d.numbers, d.y)
    size = regressor().set_params(objective="gamma").fit(d.numbers, np.sqrt(d.y))
    return pb.combine(np.multiply, count, size), d.numbers, lambda t: count.predict(t) * size.predict(t)


# Steps in front of the model.


@reach(25)
def own_step(d: Data) -> Built:
    return regression(make_pipeline(AddRatios(), regressor()), d.numbers, d.y)


@reach(25)
def own_step_then_encoder(d: Data) -> Built:
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = compose.make_column_transformer((one_hot, d.text), remainder=StandardScaler())
    return classification(make_pipeline(AddRatios(), encode, classifier()), d.X, d.label)


@reach(2)
def lambda_on_one_column(d: Data) -> Built:
    step = (FunctionTransformer(lambda column: np.log1p(column)), [d.numbers.columns[1]])
    steps = compose.make_column_transformer(step, remainder="passthrough")
    return regression(make_pipeline(steps, regressor()), d.numbers, d.y)


@reach(25)
def components_then_trees(d: Data) -> Built:
    from sklearn.decomposition import PCA

    return regression(make_pipeline(StandardScaler(), PCA(4), regressor()), d.numbers, d.y)


@reach(10)
def polynomial(d: Data) -> Built:
    return regression(
        make_pipeline(StandardScaler(), preprocessing.PolynomialFeatures(3), Ridge()), d.numbers, d.y
    )


@reach(4)
def category_encoders(d: Data) -> Built:
    from category_encoders import TargetEncoder

    return classification(make_pipeline(TargetEncoder(cols=d.text), classifier()), d.X, d.label)


@reach(6)
def scorecard(d: Data) -> Built:
    from feature_engine.discretisation import EqualFrequencyDiscretiser
    from feature_engine.encoding import MeanEncoder, RareLabelEncoder

    bins = EqualFrequencyDiscretiser(q=5, return_object=True)
    steps = RareLabelEncoder(n_categories=2), bins, MeanEncoder(), LogisticRegression()
    return classification(make_pipeline(*steps), d.X, d.label)


@reach(4)
def skrub(d: Data) -> Built:
    from skrub import tabular_pipeline

    return classification(tabular_pipeline("classifier"), d.X, d.label)


# Other families.


@reach(12)
def catboost_with_text(d: Data) -> Built:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=400, cat_features=d.text, verbose=0, allow_writing_files=False)
    return classification(model, d.X, d.label)


@reach(6)
def formula(d: Data) -> Built:
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    a, b, *rest = d.numbers
    terms = [f"{a} * C({d.text[0]})", f"I({a} ** 2)", f"np.log1p({b})", *rest, *d.text[1:]]
    fitted = smf.glm(f"y ~ {' + '.join(terms)}", d.X.assign(y=d.y), family=sm.families.Poisson()).fit()
    return fitted, d.X, fitted.predict


@reach(10)
def glum(d: Data) -> Built:
    from glum import GeneralizedLinearRegressor

    X = d.X.astype(dict.fromkeys(d.text, "category"))
    return regression(GeneralizedLinearRegressor(family="poisson", alpha=0.01), X, d.y)


@reach(10)
def explainable_boosting(d: Data) -> Built:
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(outer_bags=1, interactions=4, max_rounds=100, n_jobs=1)
    return classification(model, d.X, d.label)


@reach(2)
def support_vectors(d: Data) -> Built:
    from sklearn.svm import SVR

    return regression(make_pipeline(StandardScaler(), SVR()), d.numbers, np.log(d.y), rows=1_000)


@reach(10)
def gaussian_process(d: Data) -> Built:
    from sklearn.gaussian_process import GaussianProcessRegressor

    model = make_pipeline(StandardScaler(), GaussianProcessRegressor(alpha=0.3, normalize_y=True))
    return regression(model, d.numbers, d.y, rows=500)


@reach(60)
def network(d: Data) -> Built:
    from sklearn.neural_network import MLPRegressor

    model = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=15, random_state=0)
    return regression(make_pipeline(StandardScaler(), model), d.numbers, np.log(d.y))


# Other models on other data, with the target of the nearest kind above.


@reach(4, incomes)
def isotonic_booster(d: Data) -> Built:
    from sklearn.calibration import CalibratedClassifierCV

    calibrated = CalibratedClassifierCV(XGBClassifier(n_estimators=200), method="isotonic", cv=3)
    return classification(make_pipeline(encoder(d), calibrated), d.X, d.label)


@reach(4, incomes)
def soft_voting(d: Data) -> Built:
    forest = ensemble.RandomForestClassifier(50, min_samples_leaf=20, n_jobs=-1, random_state=0)
    members = [("light", classifier()), ("forest", forest), ("line", LogisticRegression())]
    return classification(
        make_pipeline(encoder(d), ensemble.VotingClassifier(members, voting="soft")), d.X, d.label
    )


@reach(4, incomes)
def balanced_forest(d: Data) -> Built:
    from imblearn.ensemble import BalancedRandomForestClassifier

    forest = BalancedRandomForestClassifier(min_samples_leaf=5, n_jobs=-1, random_state=0)
    return classification(make_pipeline(encoder(d), forest), d.X, d.label)


@reach(5, houses)
def one_against_the_rest(d: Data) -> Built:
    from sklearn.multiclass import OneVsRestClassifier

    model = OneVsRestClassifier(classifier()).fit(d.numbers, pd.qcut(d.y, 3, labels=False))
    return model, d.numbers, model.predict_proba


@reach(2, houses)
def stacking_with_passthrough(d: Data) -> Built:
    members = [("light", regressor()), ("histogram", ensemble.HistGradientBoostingRegressor())]
    return regression(ensemble.StackingRegressor(members, Ridge(), cv=2, passthrough=True), d.numbers, d.y)


@reach(25, houses)
def chain_of_boosters(d: Data) -> Built:
    from sklearn.multioutput import RegressorChain

    targets = np.column_stack([d.numbers.iloc[:, 0], d.y])
    return regression(RegressorChain(regressor()), d.numbers.iloc[:, 1:], targets)


@reach(2, houses)
def bagged_boosters(d: Data) -> Built:
    return regression(
        ensemble.BaggingRegressor(regressor(), 4, max_features=0.8, random_state=0), d.numbers, d.y
    )


@reach(25, houses)
def components_of_a_branch(d: Data) -> Built:
    from sklearn.decomposition import PCA

    steps = compose.make_column_transformer((PCA(2), list(d.numbers)[-2:]), remainder="passthrough")
    return regression(make_pipeline(steps, regressor()), d.numbers, d.y)


@reach(25, policies)
def declared_preparation(d: Data) -> Built:
    first, second, *_, last = d.numbers

    def prepare(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(difference=X[first] - X[second], logarithm=np.log1p(X[last]))

    model = regressor().set_params(objective="poisson").fit(prepare(d.numbers), d.y - 1)
    return pb.declare(model, prepare=prepare), d.numbers, lambda table: model.predict(prepare(table))


@reach(4, policies)
def tariff_times_booster(d: Data) -> Built:
    from sklearn.linear_model import PoissonRegressor

    tariff = make_pipeline(encoder(d), PoissonRegressor(alpha=1e-3)).fit(d.X, d.y - 1)
    residual = regressor().set_params(objective="poisson").fit(d.numbers, (d.y - 1) / tariff.predict(d.X))
    columns = list(d.numbers)
    return (
        pb.combine(np.multiply, tariff, residual),
        d.X,
        lambda t: tariff.predict(t) * residual.predict(t[columns]),
    )
