"""The parts of a review. Each runs a method within the time budget, and may use the parts before it."""

from collections.abc import Sequence

from paribus.reporting.budget import Budget
from paribus.reporting.parts import checks, curves, importance, interactions
from paribus.reporting.parts.comparison import compare
from paribus.reporting.review import Reviews
from paribus.reporting.reviewer import Reviewer, rows_to_hold
from paribus.reporting.subject import Subject
from paribus.runtime.progress import progress

_OF_EVERY_MODEL = (
    checks.add_monotonicity,
    importance.add_ranking,
    curves.add_curves,
    checks.add_misses,
)
_OF_THE_CHAMPION = (
    importance.add_correlated,
    importance.add_shap,
    curves.add_ale,
    interactions.add_strengths,
    interactions.add_surfaces,
    interactions.add_regions,
)
_CHALLENGER_COST = 0.6  # of the champion's


def review_all(subjects: Sequence[Subject], budget: Budget) -> Reviews:
    """The champion in full, and of each challenger what is set beside it."""
    costs = [1, *[_CHALLENGER_COST] * (len(subjects) - 1)]
    budgets = [budget.part(cost / sum(costs)) for cost in costs]
    held = min(map(rows_to_hold, subjects, budgets))  # the same rows for all
    first = Reviewer(subjects[0], budgets[0], held)
    if first.review.is_withheld:
        return Reviews(first.review)
    others = [Reviewer(*own, held, first.review) for own in zip(subjects[1:], budgets[1:], strict=True)]
    tasks = [(part, first) for part in (*_OF_EVERY_MODEL, *_OF_THE_CHAMPION)]
    tasks += [(part, other) for other in others for part in _OF_EVERY_MODEL]
    for part, reviewer in progress(tasks):
        part(reviewer)
    return compare(first.review, [other.review for other in others])
