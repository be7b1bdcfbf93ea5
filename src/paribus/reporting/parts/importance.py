"""The parts that say how much each feature matters: by permutation, and by SHAP values."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from paribus.diagnostics.association import dependent_groups
from paribus.engines.base import Additive
from paribus.methods.importance import importance_of
from paribus.methods.importance.scoring import NoDefaultScore, default_scoring
from paribus.methods.shap import shap_of
from paribus.methods.targets import check_outputs
from paribus.reporting.budget import Work
from paribus.reporting.review import MUCH_UNSUPPORTED, unrealistic_share
from paribus.reporting.reviewer import Reviewer
from paribus.reporting.shap_summary import summarise_shap
from paribus.results.importances import Importances
from paribus.results.shap import ShapValues
from paribus.runtime.phrases import first_few

_SHUFFLED_ROWS = 50_000  # rows times shuffles; more would change no ranking
_MATCHED_ROWS, _MATCHED_FEATURES = 4_000, 10  # for conditional and grouped importance
_TOP = 5  # the features whose correlation calls for those
_BACKGROUND = 10_000  # rows, for SHAP values: ten times as many as are explained
_DEEP_ROWS, _DEEP_BACKGROUND = 300, 200  # for the SHAP values of deep trees, which cost their product


def add_ranking(reviewer: Reviewer) -> None:
    """By permutation or, without y, by SHAP values. Failing both, the curves will rank the features."""
    review, names = reviewer.review, list(reviewer.subject.features)
    review.permutation = _permutation(reviewer)
    if review.permutation is not None:
        review.rank({name: np.array([review.permutation.mean[name]]) for name in names})
    elif reviewer.champion is None:
        review.shap = _explained(reviewer)
        if review.shap is not None:
            sizes = dict(zip(review.shap.feature_names, review.shap.importance.T, strict=True))
            review.rank({name: sizes[name] for name in names if name in sizes})


def _permutation(reviewer: Reviewer) -> Importances | None:
    study, names = reviewer.study.on_scale("response"), list(reviewer.subject.features)
    if not reviewer.subject.has_y or study.rows.n_rows < 2 or not names:
        return None
    check_outputs(study, study.start()[0])
    try:
        scoring = default_scoring(study)
    except NoDefaultScore:
        reviewer.review.remarks.append("No score of y suits this model, so importance is measured without y.")
        return None
    for repeats in (int(np.clip(round(_SHUFFLED_ROWS / study.rows.n_rows), 1, 5)), 2):
        work = Work(share=0.2, predictions=repeats * len(names), least=50)
        if repeats <= 2 or reviewer.budget.affords(work, min(200, study.rows.n_rows)):
            break
    compute = partial(importance_of, features=names, scoring=scoring, n_repeats=repeats)
    most = None if study.rows.in_memory else len(study.data.sample)
    return reviewer.within_budget("permutation importance", work, study, compute, most)


def add_correlated(reviewer: Reviewer) -> None:
    """Conditional and grouped importance, where correlation may mislead the plain ranking."""
    review, study = reviewer.review, reviewer.study.on_scale("response")
    top = review.detailed[:_TOP]
    if review.permutation is None or len(review.curves) < 2:
        return
    features = [reviewer.subject.features[name] for name in review.importance if name in reviewer.drawable]
    context = review.curves[top[0]].context or study.context  # which has been learned from already
    groups = [sorted(group, key=features.index) for group in dependent_groups(context, features)]
    joint = {
        " + ".join(first_few([one.label for one in group])): [one.name for one in group]
        for group in groups
        if group[0].name in top
    }
    if not joint and all(unrealistic_share(review.curves[name]) < MUCH_UNSUPPORTED for name in top):
        return
    names = list(review.curves)[:_MATCHED_FEATURES]
    work = Work(share=0.15, predictions=2 * len(names), least=100)
    measure = partial(importance_of, scoring=review.permutation.scoring, n_repeats=2)
    compute = partial(measure, features=names, conditional=True)
    review.conditional = reviewer.within_budget("conditional importance", work, study, compute, _MATCHED_ROWS)
    if joint:
        together = {name for members in joint.values() for name in members}
        compute = partial(measure, features=[*joint, *(n for n in names if n not in together)], groups=joint)
        review.grouped = reviewer.within_budget("grouped importance", work, study, compute, _MATCHED_ROWS)


def add_shap(reviewer: Reviewer) -> None:
    review = reviewer.review
    if review.permutation is not None and review.detailed:
        review.shap = _explained(reviewer)
    if review.shap is not None and not reviewer.include_rows:
        names = [name for name in review.detailed if name in review.shap.feature_names]
        summaries = {name: summarise_shap(review.shap, name, reviewer.axes) for name in names}
        review.shap_summaries = {name: one for name, one in summaries.items() if one is not None}


def _explained(reviewer: Reviewer) -> ShapValues | None:
    study, budget = reviewer.link_study, reviewer.budget
    players = [feature.positions for feature in study.catalogue.everything(unlisted=True)]
    most, total = reviewer.sizes.explained, study.data.n_rows
    for orders in (16, 8, 4):
        work = Work(share=0.25, predictions=2 * orders * len(players), least=30)
        if budget.affords(work, min(300, study.rows.n_rows)):
            break
    # An estimate predicts its whole background, which must be no larger than the rest of its work.
    background = budget.rows_for(
        replace(work, predictions=10, calls=work.predictions, essential=True), min(total, _BACKGROUND)
    )
    engine, _ = study.start()
    if engine.additive and cast(Additive, engine).shap_background_limit(players, most):
        most, background = min(most, _DEEP_ROWS), _DEEP_BACKGROUND
    compute = partial(shap_of, permutations=orders, background=background if background < total else None)
    return reviewer.within_budget("SHAP", work, study, compute, most)
