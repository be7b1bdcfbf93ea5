import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import paribus as pb

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 3)), columns=["a", "b", "c"])
Y = X.a * (1 + X.b) + RANDOM.normal(size=300)
LABELS, WEIGHTS = np.where(Y > 0, "up", "down"), RANDOM.random(300)


def by_loops(model, y, scorer, columns):
    random, scorer = np.random.default_rng(0), get_scorer(scorer)
    shuffled = [
        X.assign(**{c: X[c].to_numpy()[order] for c in columns})
        for order in (random.permutation(300) for _ in range(2))
    ]
    return [
        scorer(model, X, y, sample_weight=WEIGHTS) - scorer(model, s, y, sample_weight=WEIGHTS)
        for s in shuffled
    ]


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize(
    ("model", "y", "scorers"),
    [
        (GradientBoostingRegressor(n_estimators=9), Y, ["r2", "neg_mean_absolute_error"]),
        (RandomForestClassifier(4, random_state=0), LABELS, ["neg_log_loss", "accuracy", "roc_auc"]),
        (lightgbm.LGBMClassifier(n_estimators=3, verbose=-1), LABELS, ["neg_log_loss", "roc_auc"]),
        (LogisticRegression(), np.digitize(Y, [-1, 1]), ["neg_log_loss", "f1_macro", "roc_auc_ovr"]),
        (LinearSVC(), LABELS, ["accuracy", "roc_auc", make_scorer(f1_score, pos_label="up")]),
        (KNeighborsClassifier(4), LABELS, ["accuracy", "neg_log_loss"]),
    ],
)
def test_scores_equal_those_of_scikit_learns_scorers(model, y, scorers, engine, monkeypatch):
    monkeypatch.setattr("paribus.methods.importance.falls._BATCHES", 3)
    model.fit(X, y)
    options = {"scoring": scorers, "n_repeats": 2, "sample_weight": WEIGHTS, "engine": engine}
    found = pb.permutation_importance(model, X, y, groups={"bc": ["b", "c"]}, **options)
    assert list(found.mean) == ["a", "bc"]
    for scorer, result in zip(scorers, found.scores.values(), strict=True):
        for key, columns in (("a", "a"), ("bc", "bc")):
            expected = by_loops(model, y, scorer, columns)
            np.testing.assert_allclose(result.repeats[key], expected, atol=1e-9)
            assert result.lower[key] < result.mean[key] < result.upper[key]


def test_defaults_and_a_function_that_looks_at_the_model():
    model = LogisticRegression().fit(X, LABELS)
    assert pb.permutation_importance(model, X.assign(y=LABELS), "y").scoring == "neg_log_loss"
    assert pb.permutation_importance(lambda X: X.a, X, Y).scoring == "r2"
    found = pb.permutation_importance(model, X, LABELS, scoring=lambda m, X, y: m.score(X, y))
    assert dict(found.mean) == pytest.approx(
        dict(pb.permutation_importance(model, X, LABELS, scoring="accuracy").mean)
    )
    with pytest.raises(ValueError, match="Did you mean 'roc_auc'"):
        pb.permutation_importance(model, X, LABELS, scoring="rocauc")


@pytest.mark.parametrize("scoring", ["r2", "neg_log_loss", "accuracy"])
def test_scores_taken_in_pieces_equal_scikit_learns_on_shuffled_rows(scoring, monkeypatch):
    monkeypatch.setattr("paribus.methods.importance.falls._PIECE_ROWS", 70)
    random = np.random.default_rng(1)
    rows, weights = random.normal(size=(300, 3)), random.random(300)
    y = rows[:, 0] + rows[:, 1] * rows[:, 2]
    y, last = (y, Ridge()) if scoring == "r2" else (y > 0, GradientBoostingClassifier(n_estimators=5))
    model = make_pipeline(StandardScaler(), last).fit(rows, y)
    found = pb.permutation_importance(model, rows, y, scoring=scoring, n_repeats=2, sample_weight=weights)

    def score(table):
        return get_scorer(scoring)(model, table, y, sample_weight=weights)

    seeded = np.random.default_rng(0)
    for repeat, order in enumerate([seeded.permutation(300), seeded.permutation(300)]):
        for column in range(3):
            shuffled = np.where(np.arange(3) == column, rows[order], rows)
            assert found.repeats[column][repeat] == pytest.approx(score(rows) - score(shuffled), abs=1e-9)
