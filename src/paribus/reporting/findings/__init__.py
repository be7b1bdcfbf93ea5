"""Which results are worth telling, under the headings of the findings."""

from paribus.reporting.findings import comparison, importance, interactions, limits, misses, shapes
from paribus.reporting.findings.monotonicity import of_monotonicity
from paribus.reporting.findings.wording import Finding
from paribus.reporting.review import Reviews


def find(reviews: Reviews) -> dict[str, list[Finding]]:
    champion = reviews.champion
    what_matters = {"What matters": list(importance.of_importance(champion))}
    missed = {"Where predictions miss": [one for review in reviews.each for one in misses.of_misses(review)]}
    # What is wrong with a model comes before all that describes it.
    is_wrong = any(misses.missed_outputs(review) for review in reviews.each)
    sections = {
        "Required directions": [one for review in reviews.each for one in of_monotonicity(review)],
        "How the models compare": list(comparison.of_comparison(reviews)),
        **(missed | what_matters if is_wrong else what_matters | missed),
        "How the main features act": list(shapes.of_shapes(champion)),
        "Interactions": list(interactions.of_interactions(champion)),
        "Curves that rest on unrealistic rows": list(shapes.of_support(champion)),
        "Limits of this review": list(limits.of_limits(reviews)),
    }
    return {heading: found for heading, found in sections.items() if found}
