import catboost
import lightgbm
import numpy as np
import pytest
import statsmodels.api as sm
import xgboost
from sklearn import ensemble, linear_model
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier

from paribus.models import view
from paribus.models.objectives import Objective
from paribus.models.structure import Prepared

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 2))
Y = np.exp(X[:, 0] / 2 + RANDOM.normal(size=90) / 4)
POISSON, GAMMA, TWEEDIE = Objective("poisson", 1), Objective("gamma", 2), Objective("tweedie", 1.3)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def objective(model):
    return view(model).objective


def decision(model):
    return view(model).decide


def quantiles(*levels):
    return Objective("quantile", quantiles=levels)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (linear_model.PoissonRegressor(), POISSON),
        (linear_model.GammaRegressor(), GAMMA),
        (linear_model.TweedieRegressor(power=1.3), TWEEDIE),
        (linear_model.QuantileRegressor(quantile=0.2), quantiles(0.2)),
        (ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.2, n_estimators=1), quantiles(0.2)),
        (ensemble.HistGradientBoostingRegressor("quantile", quantile=0.2, max_iter=1), quantiles(0.2)),
        (ensemble.HistGradientBoostingRegressor("absolute_error", max_iter=1), quantiles(0.5)),
        (ensemble.RandomForestRegressor(1, criterion="poisson"), POISSON),
        (KMeans(2), Objective("clustering")),
    ],
)
def test_scikit_learn(model, expected):
    assert objective(model.fit(X, Y)) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, quantiles(0.1, 0.9)),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 1.3}, TWEEDIE),
        ({"objective": "survival:cox"}, Objective("hazard")),
    ],
)
def test_xgboost_and_its_files(options, expected):
    model = xgboost.XGBRegressor(n_estimators=1, **options).fit(X, Y)
    loaded = xgboost.Booster(model_file=model.get_booster().save_raw())
    assert objective(model) == objective(loaded) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"objective": "quantile", "alpha": 0.2}, quantiles(0.2)),
        ({"objective": "tweedie", "tweedie_variance_power": 1.3}, TWEEDIE),
        ({"objective": "mae"}, quantiles(0.5)),
    ],
)
def test_lightgbm_and_its_files(options, expected):
    model = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1, **options).fit(X, Y)
    loaded = lightgbm.Booster(model_str=model.booster_.model_to_string())
    assert objective(model) == objective(loaded) == expected


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("MultiQuantile:alpha=0.1,0.9", quantiles(0.1, 0.9)), ("Tweedie:variance_power=1.3", TWEEDIE)],
)
def test_catboost_and_its_files(loss, expected, tmp_path):
    model = catboost.CatBoostRegressor(1, loss_function=loss, **QUIET).fit(X, Y)
    model.save_model(path := str(tmp_path / "model.cbm"))
    assert objective(model) == objective(catboost.CatBoostRegressor().load_model(path)) == expected


@pytest.mark.parametrize(("loss", "expected"), [("Quantile:alpha=0.9", quantiles(0.9)), ("Poisson", POISSON)])
def test_catboost_with_combinations_of_categories(loss, expected):
    levels = RANDOM.integers(0, 4, (400, 2))
    options = {"cat_features": [0, 1], "max_ctr_complexity": 2, "model_size_reg": 0, **QUIET}
    model = catboost.CatBoostRegressor(20, loss_function=loss, **options).fit(levels, levels.sum(axis=1) % 2)
    assert isinstance(view(model).structure, Prepared)
    assert objective(model) == expected


def test_statsmodels():
    design = sm.add_constant(X)
    assert objective(sm.QuantReg(Y, design).fit(0.2)) == quantiles(0.2)
    assert objective(sm.GLM(Y, design, sm.families.Tweedie(var_power=1.3)).fit()) == TWEEDIE
    assert objective(sm.Poisson(Y.round(), design).fit(disp=0)) == POISSON
    assert objective(sm.RLM(Y, design).fit()) is None


def test_glum_pygam_and_interpret():
    glum, pygam = pytest.importorskip("glum"), pytest.importorskip("pygam", minversion="0.10")
    glassbox = pytest.importorskip("interpret.glassbox")
    assert objective(glum.GeneralizedLinearRegressor(family="tweedie (1.3)").fit(X, Y)) == TWEEDIE
    assert objective(pygam.GammaGAM(n_splines=4).fit(X, Y)) == GAMMA
    boosted = glassbox.ExplainableBoostingRegressor(
        objective="tweedie_deviance:variance_power=1.3", max_rounds=2, outer_bags=1, interactions=0, n_jobs=1
    )
    assert objective(boosted.fit(X, Y)) == TWEEDIE


def with_threshold(model):
    model.set_probability_threshold(0.15)
    return model


@pytest.mark.parametrize(
    "fit",
    [
        lambda y: with_threshold(catboost.CatBoostClassifier(20, **QUIET).fit(X, y > 0)),
        lambda y: xgboost.XGBClassifier(n_estimators=3, objective="binary:logitraw").fit(X, y > 0),
        lambda y: lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y),
        lambda y: linear_model.RidgeClassifier().fit(X, y > 0),
        lambda y: linear_model.LogisticRegression().fit(X, y),
        lambda y: ensemble.RandomForestClassifier(4, random_state=0).fit(X, y > 0),
    ],
)
def test_a_decision_rule_gives_the_models_own_classes(fit):
    model = fit(np.digitize(Y, [1, 1.5]))
    rows = RANDOM.normal(size=(300, 2))
    chosen = model.classes_[decision(model)(view(model).response(rows))]
    np.testing.assert_array_equal(chosen, model.predict(rows))


def test_a_rule_that_is_not_known_is_not_guessed():
    class Cautious(linear_model.LogisticRegression):
        def predict(self, X):
            return self.predict_proba(X)[:, 1] > 0.9

    assert decision(Cautious().fit(X, Y > 1)) is None
    assert decision(DummyClassifier(strategy="uniform").fit(X, Y > 1)) is None  # it draws lots
    assert decision(len) is objective(len) is None
