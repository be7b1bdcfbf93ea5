"""statsmodels and glum, with and without formulas."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor, TweedieLink
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import paribus as pb
from paribus.models import view
from paribus.models.covariance import from_covariance, has_covariance
from tests import oracle
from tests.families.checks import (
    COUNTS,
    FRAME,
    NUMBERS,
    THREE,
    TWO,
    WEIGHTS,
    Y,
    check_engine,
    check_parts,
)

TRAINING = FRAME.assign(y=Y, n=COUNTS, two=TWO, three=THREE)
CATEGORIES = FRAME.astype({"c": "category"})
DESIGN = sm.add_constant(NUMBERS, prepend=False)
OFFSET = np.log(WEIGHTS + 0.1)


@pytest.fixture(params=["patsy", "formulaic"])
def library(request):
    before = statsmodels.formula.options.formula_engine
    statsmodels.formula.options.formula_engine = request.param
    yield request.param
    statsmodels.formula.options.formula_engine = before


def centred(values):
    return values - values.mean()


def used(fitted, X=FRAME):
    return X[[name for name in X if name in view(fitted).columns]]


@pytest.mark.parametrize(
    "formula",
    [
        "a * C(c) + I(a ** 2) + np.log1p(b) + flag",
        "bs(b, df=5, lower_bound=0, upper_bound=4) * C(k, Sum) + center(a):c - 1",
        "a * b * c + C(k, Poly):c + standardize(b) + np.max([a, b], axis=0)",
        "I(a / b) * c + I(a * k > 0) + cr(b, df=3)",
    ],
)
def test_formulas(library, formula):
    fitted = smf.glm(f"n ~ {formula}", TRAINING, family=sm.families.Poisson()).fit()
    check_engine(fitted, used(fitted), fitted.predict, "terms")


@pytest.mark.parametrize(
    ("formula", "exact"), [("a * b * c + I(b ** 2):C(k)", True), ("I(a * b) + c", False)]
)
def test_h_and_shap_of_a_formula(formula, exact):
    fitted = smf.ols(f"y ~ {formula}", TRAINING).fit()
    check_engine(fitted, used(fitted), fitted.predict, "terms")
    check_parts(fitted, used(fitted), fitted.predict, exact=exact)


FACTORS = ["a", "c", "flag", "C(k, Helmert)", "np.log(b)", "bs(b, df=4)", "I(a * k)", "I(b > k)"]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True), min_size=1, max_size=3),
    st.sampled_from(["", " - 1"]),
)
@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_random_formulas(terms, intercept):
    formula = " + ".join(["a", *(":".join(factors) for factors in terms)]) + intercept
    fitted = smf.ols(f"y ~ {formula}", TRAINING).fit()
    check_engine(fitted, used(fitted), fitted.predict, "terms", tolerance=1e-8)


def test_a_formula_that_reads_the_index_gets_it():
    X = FRAME[["a"]].set_axis(pd.date_range("2020-01-01", periods=len(FRAME)))
    fitted = smf.ols("y ~ I(a * a.index.day)", X.assign(y=Y.to_numpy())).fit()
    oracle.check_effects(pb.partial_dependence(fitted, X, grid=3), oracle.predictor(fitted), X)


def test_a_formula_keeps_dtypes_and_quoted_names(library):
    grades = pd.Categorical(FRAME.c, ["z", "x", "y"], ordered=True)
    X = pd.DataFrame({"a 1": FRAME.a.astype("float32"), "k": (FRAME.k * 5).astype("int8"), "grade": grades})
    fitted = smf.ols("y ~ np.sin(Q('a 1')) * I(grade > 'z') + I(k * k) + grade", X.assign(y=Y)).fit()
    check_engine(fitted, X, fitted.predict, "terms")


@pytest.mark.parametrize("factor", ["I(a - a.mean())", "I(k / np.max(k))", "I(a.rank())", "centred(a)"])
def test_a_formula_that_looks_across_rows_is_refused(factor):
    fitted = smf.ols(f"y ~ {factor} + k", TRAINING).fit()
    with pytest.raises(ValueError, match="across rows"):
        pb.partial_dependence(fitted, FRAME)


def test_a_row_that_a_formula_cannot_predict_is_refused_even_if_the_check_misses_it():
    fitted = smf.ols("y ~ a + np.log(b) + c", TRAINING).fit()
    X = pd.concat([FRAME] * 100, ignore_index=True)
    for column, value in [("b", -1.0), ("c", None)]:
        with pytest.raises(ValueError, match="non-finite"), np.errstate(invalid="ignore"):
            pb.partial_dependence(fitted, X.assign(**{column: X[column].mask(X.index == 7_777, value)}), "a")


def test_a_formula_on_polars_by_group_and_pickled():
    fitted = smf.logit("two ~ a * c + b * k", TRAINING).fit(disp=0)
    effects = pb.partial_dependence(
        pickle.loads(pickle.dumps(view(fitted))), pl.from_pandas(FRAME), "a", by="flag", grid=3
    )
    assert effects.engine == "terms"
    for flag, rows in FRAME.groupby("flag"):
        oracle.check_effects({"a": effects["a"].groups[flag]}, oracle.predictor(fitted), rows)


@pytest.mark.parametrize(
    ("fit", "engine"),
    [
        (lambda: sm.WLS(Y, DESIGN, WEIGHTS).fit(), "linear"),
        (lambda: sm.OLS(Y, DESIGN).fit_regularized(alpha=0.01), "linear"),
        (lambda: sm.QuantReg(Y, DESIGN).fit(q=0.8), "linear"),
        (lambda: sm.MixedLM(Y, DESIGN, FRAME.c).fit(), "linear"),
        (lambda: sm.GEE(COUNTS, DESIGN, FRAME.c, family=sm.families.Poisson()).fit(), "linear"),
        (lambda: sm.Probit(TWO, DESIGN).fit(disp=0), "linear"),
        (lambda: sm.NegativeBinomial(COUNTS, DESIGN).fit(disp=0), "linear"),
        (lambda: sm.ZeroInflatedPoisson(COUNTS * TWO, DESIGN).fit(disp=0), "linear"),
        (lambda: BetaModel(1 / (1 + np.exp(Y)), DESIGN).fit(disp=0), "linear"),
        (lambda: sm.MNLogit(THREE, DESIGN).fit(disp=0), "terms"),
        (lambda: smf.mnlogit("three ~ a * c", TRAINING).fit(disp=0), "terms"),
        (lambda: OrderedModel(THREE, NUMBERS).fit(method="bfgs", disp=0), "terms"),
        (lambda: OrderedModel.from_formula("three ~ a + c", TRAINING).fit(method="bfgs", disp=0), "terms"),
        (lambda: smf.mixedlm("y ~ a * c", TRAINING, groups="k").fit(), "terms"),
    ],
)
@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_kinds_of_statsmodels(fit, engine):
    fitted = fit()
    check_engine(fitted, used(fitted, FRAME.assign(const=1.0)), fitted.predict, engine)


@pytest.mark.parametrize("kind", [sm.Poisson, sm.ZeroInflatedPoisson])
def test_an_offset_is_the_models_own(kind):
    fitted = kind(COUNTS * TWO, DESIGN, offset=OFFSET).fit(disp=0)
    assert view(fitted).trained_with_offset
    assert not view(kind(COUNTS * TWO, DESIGN).fit(disp=0)).trained_with_offset
    effects = pb.partial_dependence(fitted, DESIGN, "a", offset=OFFSET, grid=3)
    oracle.check_effects(effects, oracle.predictor(lambda X: fitted.predict(X, offset=OFFSET)), DESIGN)


def test_results_whose_data_were_removed():
    binomial = smf.glm("flag ~ a", FRAME, family=sm.families.Binomial()).fit()
    for fitted in binomial, sm.OLS(Y, DESIGN).fit(), sm.MNLogit(THREE, DESIGN).fit(disp=0):
        fitted.remove_data()
        assert pb.partial_dependence(fitted, DESIGN, grid=2).provenance.fallback is None
    assert view(binomial).outputs == (False,)


def test_an_exposure_is_recorded():
    fitted = smf.glm("n ~ a", TRAINING, family=sm.families.Poisson(), exposure=WEIGHTS).fit()
    assert view(fitted).trained_with_offset


@pytest.mark.parametrize(("target", "predicted"), [(TWO == 1, False), (TWO.map({0: "no", 1: "yes"}), "no")])
def test_a_binomial_formula_predicts_its_targets_first_level(target, predicted):
    fitted = smf.glm("t ~ a", FRAME.assign(t=target), family=sm.families.Binomial()).fit()
    effects = pb.partial_dependence(fitted, FRAME, grid=3)
    assert effects.provenance.outputs == (predicted,)
    assert fitted.predict(FRAME).mean() == pytest.approx((target == predicted).mean())
    oracle.check_effects(effects, oracle.predictor(fitted), FRAME)
    assert pb.permutation_importance(fitted, FRAME, target, scoring="roc_auc").baseline > 0.7


@pytest.mark.parametrize("target", [THREE * 5 + 1, THREE.map({0: "low", 1: "mid", 2: "high"}), TWO + 1])
def test_a_multinomial_model_takes_its_own_target(target):
    fitted = sm.MNLogit(target, DESIGN).fit(disp=0)
    classes = np.unique(target)
    assert view(fitted).classes == tuple(classes)
    accuracy = np.mean(classes[np.argmax(fitted.predict(DESIGN), axis=1)] == target)
    assert pb.permutation_importance(fitted, DESIGN, target, scoring="accuracy").baseline == pytest.approx(
        accuracy
    )


def test_a_binomial_model_takes_proportions():
    shares = 1 / (1 + np.exp(-Y))
    fitted = sm.GLM(shares, DESIGN, sm.families.Binomial()).fit()
    assert pb.permutation_importance(fitted, DESIGN, shares).mean["a"] > 0


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: sm.tsa.SARIMAX(Y, NUMBERS).fit(disp=0, maxiter=1), "own past.*pass a function"),
        (lambda: sm.tsa.AutoReg(Y, 1, exog=NUMBERS).fit(), "own past.*pass a function"),
        (lambda: sm.ZeroInflatedPoisson(COUNTS, DESIGN, FRAME[["b"]]).fit(disp=0), "exog_infl"),
    ],
)
@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_what_is_no_function_of_a_row_is_refused(fit, message):
    with pytest.raises(ValueError, match=message):
        pb.partial_dependence(fit(), DESIGN)


GAPS = CATEGORIES.assign(c=CATEGORIES.c.mask(FRAME.index % 7 == 0))


@pytest.mark.parametrize(
    ("options", "X", "engine"),
    [
        ({}, NUMBERS, "linear"),
        ({}, NUMBERS.to_numpy(), "linear"),
        ({"drop_first": True}, CATEGORIES.astype({"k": "category"}), "terms"),
        ({"cat_missing_method": "convert", "drop_first": True}, GAPS, "terms"),
        ({"cat_missing_method": "zero"}, GAPS, "terms"),
        ({"family": "tweedie (1.5)", "link": TweedieLink(1.5)}, CATEGORIES, "terms"),
        ({"formula": "a * c + np.log(b) + C(k) + flag"}, CATEGORIES, "terms"),
        ({"formula": "bs(b, df=4) * c * C(k) + {a * b} + flag", "drop_first": True}, FRAME, "terms"),
        ({"formula": "a * c + b + k + flag", "cat_missing_method": "convert"}, GAPS, "terms"),
    ],
)
def test_glum(options, X, engine):
    model = GeneralizedLinearRegressor(**{"family": "poisson", "alpha": 0.01, **options}).fit(X, COUNTS)
    check_engine(model, X, model.predict, engine)


def test_glum_with_an_offset_and_on_polars():
    model = GeneralizedLinearRegressor(family="binomial", alpha=0.01).fit(CATEGORIES, TWO, offset=OFFSET)
    effects = pb.partial_dependence(model, pl.from_pandas(CATEGORIES), offset=OFFSET, grid=3)
    assert (effects.engine, effects.provenance.quantity) == ("terms", "probability")
    oracle.check_effects(effects, oracle.predictor(lambda X: model.predict(X, offset=OFFSET)), CATEGORIES)


def standard_errors(fitted, X):
    pairs, freedom = from_covariance(fitted, step=1e-4)
    slopes = [(plus.response(X) - minus.response(X))[0] / 2e-4 for plus, minus in pairs]
    return np.sqrt(np.sum(np.square(slopes), axis=0)), freedom


def test_models_from_the_covariance_give_statsmodels_standard_errors():
    X = FRAME.assign(b=FRAME.b * 1e6)
    line = smf.ols("y ~ a * c + b", X.assign(y=Y)).fit()
    counts = smf.glm("y ~ a * c + b", X.assign(y=COUNTS), family=sm.families.Poisson()).fit(cov_type="HC1")
    for fitted, freedom in (line, line.df_resid), (counts, np.inf):
        before = fitted.predict(X)
        found = standard_errors(fitted, X)
        np.testing.assert_allclose(found[0], fitted.get_prediction(X).se_mean, rtol=1e-6)
        assert found[1] == freedom
        pd.testing.assert_series_equal(fitted.predict(X), before)


def test_glums_covariance():
    model = GeneralizedLinearRegressor(alpha=0).fit(NUMBERS, Y, store_covariance_matrix=True)
    design = np.column_stack([np.ones(len(Y)), NUMBERS])
    expected = np.sqrt(np.einsum("ri,ij,rj->r", design, model.covariance_matrix_, design))
    np.testing.assert_allclose(standard_errors(model, NUMBERS)[0], expected, rtol=1e-6)
    assert has_covariance(model) and not has_covariance(np.mean)
    with pytest.raises(ValueError, match="store_covariance_matrix"):
        from_covariance(GeneralizedLinearRegressor(alpha=0).fit(NUMBERS, Y))
    for penalised in GeneralizedLinearRegressor(alpha=1).fit(NUMBERS, Y), sm.OLS(Y, DESIGN).fit_regularized():
        with pytest.raises(ValueError, match="penalised"):
            from_covariance(penalised)
