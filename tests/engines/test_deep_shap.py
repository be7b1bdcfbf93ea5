"""SHAP by pairs of rows, on random trees of awkward shapes, against Shapley's own sum over coalitions."""

from itertools import combinations
from math import comb

import numpy as np
import pytest

from paribus.engines.trees.lists import RowLists
from paribus.engines.trees.shap import ByPair
from paribus.engines.trees.traversal import EncodedRows
from tests.engines.test_traversals import CASES, margins, random_forest, random_values
from tests.oracle import assert_close

PLAYERS = [[0], [1, 2], [3], [4]]


def shapley_values(forest, explained, background, weights):
    """(margins, rows, players)."""
    everyone = range(len(PLAYERS))

    def worth(coalition):
        columns = [column for player in coalition for column in PLAYERS[player]]
        taken = {column: explained[:, column].repeat(len(background)) for column in columns}
        pairs = np.tile(background, (len(explained), 1))
        found = margins(forest, pairs, np.zeros(len(pairs)), taken)
        return np.average(found.reshape(len(found), len(explained), -1), axis=2, weights=weights)

    worths = {
        frozenset(c): worth(c) for size in range(len(PLAYERS) + 1) for c in combinations(everyone, size)
    }
    values = [
        sum(
            (worths[others | {player}] - worths[others]) / comb(len(PLAYERS) - 1, len(others))
            for others in worths
            if player not in others
        )
        for player in everyone
    ]
    return np.stack(values, axis=2) / len(PLAYERS)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("n_explained", "n_background", "weighted"), [(2_100, 2, False), (2, 2_100, True)])
def test_equals_the_sum_over_coalitions(name, n_explained, n_background, weighted):
    sizes, options, _, dtype = CASES[name]
    random = np.random.default_rng(len(sizes))
    forest = random_forest(random, sizes, **options)
    explained, background = (random_values(random, count, dtype) for count in (n_explained, n_background))
    weights = random.exponential(size=n_background) if weighted else None
    explainer = ByPair(RowLists(forest), [np.array(columns) for columns in PLAYERS])
    explain, _ = explainer.against(explainer.summarise(EncodedRows(background, weights, None, None, 1), 2))
    found = explain(EncodedRows(explained, None, None, None, 1), 2)
    assert_close(found, shapley_values(forest, explained, background, weights))
