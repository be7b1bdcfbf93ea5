"""The functional ANOVA of a sum of terms, from which SHAP values and H are made.

Averaging a term over the background for some of its features leaves a term of the others. A set's pure part
is what these give at a row, less the pure parts of its subsets. It is zero unless a term holds the set.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from paribus.engines.base import Players
from paribus.engines.terms.bases import coefficients_by
from paribus.engines.terms.design import ALL, Design
from paribus.models.terms import Factor, Term

Subset = tuple[int, ...]
# The background's total weight, and weighted sums over it: of the margins; of each player's linear part; and,
# in the order of `_term_subsets`, of each term over the factors outside each subset of its players.
Summary = tuple[float, np.ndarray, np.ndarray, list[np.ndarray]]


def summarise(design: Design, weights: np.ndarray, players: Players) -> Summary:
    total = weights @ design.sums
    linear = np.zeros((len(players), len(total)))
    if (coefficients := design.structure.coefficients) is not None:
        by_column = coefficients * (weights @ design.matrix)
        linear += [by_column[:, list(positions)].sum(axis=1) for positions in players]
    weighed: dict[tuple[Factor, ...], np.ndarray] = {}
    averaged = []
    for term, _, kept in _term_subsets(design, players):
        if others := tuple(factor for factor in term.factors if factor not in kept):
            if others not in weighed:
                weighed[others] = design.basis(others).weigh(weights[None])[0]
            averaged.append(weighed[others] @ coefficients_by(term, others).reshape(len(weighed[others]), -1))
        else:
            averaged.append(weights.sum() * term.coefficients)
    return weights.sum(), total, linear, averaged


def pure_parts(
    design: Design, players: Players, summary: Summary
) -> tuple[np.ndarray, dict[Subset, np.ndarray]]:
    """The main effects (players, sums, rows), and the pure part (sums, rows) of each interaction."""
    weight, _, linear, averaged = summary
    singles = np.zeros((len(players), *design.sums.shape))
    if design.structure.coefficients is not None:
        for single, positions, mean in zip(singles, players, linear / weight, strict=True):
            np.subtract(design.linear_part(positions, ALL), mean, out=single)
    larger: dict[Subset, np.ndarray] = {}
    of_term: dict[Subset, np.ndarray] = {}
    for (_, subset, kept), sums in zip(_term_subsets(design, players), averaged, strict=True):
        if not subset:  # the first of each term
            of_term = {(): sums / weight}
            continue
        pure = design.value(Term(kept, sums / weight))
        for smaller in _subsets(subset):
            if smaller != subset:
                pure -= of_term[smaller]
        of_term[subset] = pure
        if len(subset) == 1:
            singles[subset[0]] += pure
        else:
            larger[subset] = larger.get(subset, 0) + pure.T
    return singles.swapaxes(1, 2), larger


def _term_subsets(design: Design, players: Players) -> Iterator[tuple[Term, Subset, tuple[Factor, ...]]]:
    """Each term with each subset of its players, smallest first, and the factors of that subset."""
    player_of = {position: number for number, positions in enumerate(players) for position in positions}
    for term in design.structure.terms:
        for subset in _subsets(tuple(sorted({player_of[j] for j in term.columns if j in player_of}))):
            yield term, subset, tuple(f for f in term.factors if player_of.get(f.columns[0]) in subset)


def _subsets(members: Subset) -> Iterator[Subset]:
    for size in range(len(members) + 1):
        yield from combinations(members, size)
