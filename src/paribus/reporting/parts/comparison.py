"""Setting challengers beside the champion: their scores, their curves and their predictions."""

from collections.abc import Hashable, Sequence

import numpy as np

from paribus.methods.disagreement import find_disagreements
from paribus.methods.importance.scoring import evaluate
from paribus.methods.observed.outcomes import quantile_levels
from paribus.methods.targets import as_outputs
from paribus.reporting.review import MOST_SEARCHED, Comparison, Review, Reviews, variations


def compare(champion: Review, challengers: Sequence[Review]) -> Reviews:
    if not challengers:
        return Reviews(champion)
    comparisons = [_comparison(champion, challenger) for challenger in challengers]
    return Reviews(champion, comparisons, _scores([champion, *challengers]))


def _scores(reviews: Sequence[Review]) -> dict[str, list[float]]:
    """Every model by each one's own default score, on the same rows. NaN where a score cannot take it."""
    scorings = dict.fromkeys(
        review.permutation.scoring for review in reviews if review.permutation is not None
    )
    return {scoring: [_score(review, scoring) for review in reviews] for scoring in scorings}


def _score(review: Review, scoring: str) -> float:
    try:
        return float(evaluate(review.rows.study, scoring)[scoring])
    except ValueError:  # such as the Poisson deviance of a negative prediction
        return np.nan


def _comparison(champion: Review, challenger: Review) -> Comparison:
    gaps = _curve_gaps(champion, challenger)
    owners = {name: review for review in (challenger, champion) for name in review.curves}
    ranked = sorted(gaps, key=lambda name: -gaps[name].max())[:MOST_SEARCHED]
    scans = champion.rows.scans(
        [owners[name].rows.column(owners[name].subject.features[name]) for name in ranked]
    )
    rows = [review.rows for review in (champion, challenger)]
    predictions = np.array([one.study.start()[0].predict(one.block) for one in rows])
    block, model = champion.rows.block, champion.subject.study.model
    comparable = champion.misses is not None and challenger.misses is not None
    observed = as_outputs(model, block, predictions.shape[1]) if comparable else None
    quantiles = quantile_levels(model)
    disagreements = [
        find_disagreements(
            scans,
            predictions[:, output],
            block.weights_or_ones(),
            observed=None if observed is None else observed[output],
            quantile=None if quantiles is None else quantiles[output],
        )
        for output in champion.outputs
    ]
    provenance = champion.rows.study.start()[1]
    return Comparison(challenger, provenance, disagreements=disagreements, curve_gaps=gaps)


def _curve_gaps(champion: Review, challenger: Review) -> dict[Hashable, np.ndarray]:
    """A feature that one model does not use has a flat curve in that model."""
    gaps = {}
    for name, effect in {**challenger.curves, **champion.curves}.items():
        values = [r.curves[name].values if name in r.curves else 0 for r in (champion, challenger)]
        gaps[name] = variations(np.asarray(values[1] - values[0]), effect.counts)
    return gaps
