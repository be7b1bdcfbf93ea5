"""Both ways through a forest, on random trees of awkward shapes, against a plain walk."""

import numpy as np
import pytest

from paribus.engines.trees.bitsets import Bitsets
from paribus.engines.trees.counting import SetCounter
from paribus.engines.trees.lists import RowLists
from paribus.engines.trees.masks import masks_of_points
from paribus.engines.trees.paths import find_paths
from paribus.engines.trees.traversal import EncodedRows, Points
from paribus.models.forest import Forest
from paribus.models.links import IDENTITY, Link
from tests.oracle import assert_close

N_COLUMNS, LEVEL_COLUMN = 5, 4


def random_forest(random, sizes, *, n_margins=1, width=1, scale=1.0):
    """Trees with these numbers of leaves, of which about half grow from the newest."""
    left, right, roots = [], [], []
    for n_leaves in sizes:
        roots.append(len(left))
        leaves = [len(left)]
        left.append(-1), right.append(-1)
        while len(leaves) < n_leaves:
            node = leaves.pop(-1 if random.random() < 0.3 else random.integers(len(leaves)))
            left[node], right[node] = len(left), len(left) + 1
            leaves += [left[node], right[node]]
            left += [-1, -1]
            right += [-1, -1]
    nodes = len(left)
    column = np.where(np.array(left) < 0, -1, random.integers(N_COLUMNS, size=nodes))
    return Forest(
        column=column,
        threshold=random.normal(size=nodes).round(2),
        left=left,
        right=right,
        missing_left=random.random(nodes) < 0.5,
        level_set=np.where(column == LEVEL_COLUMN, random.integers(9, size=nodes), -1),
        level_bits=random.integers(2**32, size=(9, 2)),
        value=scale * random.normal(size=(nodes, width)),
        roots=roots,
        first_margin=random.integers(n_margins - width + 1, size=len(roots)),
        base=random.normal(size=n_margins),
        n_columns=N_COLUMNS,
        encode=np.asarray,
    )


def random_values(random, count, dtype):
    """(count, columns), with gaps, infinities and values on the thresholds."""
    values = random.normal(size=(count, N_COLUMNS)).round(2)
    values[random.random(values.shape) < 0.02] = random.choice([-np.inf, np.inf])
    values[:, LEVEL_COLUMN] = random.integers(64, size=count)
    values[random.random(values.shape) < 0.05] = np.nan
    return values.astype(dtype)


def margins(forest, matrix, offset, replaced):
    """(margins, rows), with {column: values} put in."""
    matrix, rows = matrix.astype(float), np.arange(len(matrix))
    for column, values in replaced.items():
        matrix[:, column] = values
    total = forest.base[:, None] + offset
    for root, first in zip(forest.roots, forest.first_margin, strict=True):
        node = np.full(len(matrix), root)
        while (inner := forest.column[node] >= 0).any():
            x = matrix[rows, forest.column[node]]
            code = np.nan_to_num(x).clip(0, 63).astype(int)
            listed = forest.level_bits[forest.level_set[node], code // 32] >> code % 32 & 1 == 1
            left = np.where(forest.level_set[node] >= 0, listed, x <= forest.threshold[node])
            left = np.where(np.isnan(x), forest.missing_left[node], left)
            node = np.where(inner, np.where(left, forest.left[node], forest.right[node]), node)
        total[first : first + forest.value.shape[1]] += forest.value[node].T
    return total


CASES = {
    "stumps and lone leaves": ([1, 2, 2, 1, 3, 1], {}, Link("exp"), np.float32),
    "more leaves than a byte numbers": ([256, 257, 600], {}, Link("sigmoid", 2.0), np.float32),
    "a tree a class": ([20] * 9, {"n_margins": 3}, Link("softmax", 0.5), np.float64),
    "several values a leaf": ([40, 300], {"n_margins": 3, "width": 2}, IDENTITY, np.float64),
    "odds that would overflow": ([9] * 6, {"n_margins": 2, "scale": 400.0}, Link("softmax"), np.float32),
}


@pytest.fixture(params=CASES)
def case(request):
    sizes, options, link, dtype = CASES[request.param]
    random = np.random.default_rng(len(sizes))
    forest, n_rows = random_forest(random, sizes, **options), 2_100
    matrix, offset = random_values(random, n_rows, dtype), random.normal(size=n_rows)
    rows = EncodedRows(matrix, random.exponential(size=n_rows), offset, random.integers(2, size=n_rows), 2)

    def points(count, *columns):
        tested = np.array([column for column in columns if column in forest.column], int)
        return Points(tested, random_values(random, count, dtype).T[tested])

    return forest, link, rows, points, (Bitsets(forest, find_paths(forest)), RowLists(forest))


def put(*pairs):
    return {
        c: values[at] for points, at in pairs for c, values in zip(points.columns, points.values, strict=True)
    }


def test_curves_and_sums(case):
    forest, link, rows, points, traversals = case
    first, second, levels = points(66, 0), points(3, 1, 2), points(4, LEVEL_COLUMN)
    sweeps = [(first,), (second,), (levels,), (points(2),), (second, levels), (levels, points(2, 3))]
    expected = [
        np.stack(
            [
                margins(forest, rows.matrix, rows.offset, put(*zip(sweep, cell, strict=True)))
                for cell in np.ndindex(*(axis.size for axis in sweep))
            ],
            axis=1,
        )
        for sweep in sweeps
    ]
    for traversal in traversals:
        plan = traversal.plan_curves(sweeps)
        states = np.zeros((len(forest.base), plan.n_states, len(rows)))
        totals = np.zeros((*states.shape[:2], 2))
        for task in plan.tasks(len(rows)):
            plan.add_up(rows, task, link, totals, {})
            plan.visit(rows, task, link, lambda at, some, got, to=states: np.copyto(to[:, some, at], got), {})
        for state_of, curves in zip(plan.state_of, expected, strict=True):
            assert_close(states[:, state_of], link(curves))
            assert_close(totals[:, state_of], link(curves) @ rows.shares(slice(0, len(rows))).T)
        for groups, n_groups in (rows.groups, 2), (None, 1):
            given = EncodedRows(rows.matrix, rows.weights, None, groups, n_groups)
            for sums, curves in zip(traversal.margin_sums(sweeps)(given, 2), expected, strict=True):
                trees = curves - rows.offset - forest.base[:, None, None]
                assert_close(sums, np.einsum("mpr,gr->gmp", trees, given.shares(slice(0, len(rows)))))


@pytest.mark.parametrize("weighted", [False, True])
def test_any_steps_of_many_leaves_are_counted_on_rows_that_drift(weighted):
    """Sorted rows make a set dense in one block and empty in the next. Group 2 has no rows."""
    random = np.random.default_rng(0)
    paths = find_paths(random_forest(random, [12] * 150))
    matrix = np.sort(random_values(random, 4_500, np.float32), axis=0)
    weights, groups = random.exponential(size=4_500), (np.arange(4_500) % 9 == 0).astype(int)
    leaf = random.integers(len(paths.leaves.depth), size=4_000)
    chosen = random.integers(-(2**11), 2**11, size=len(leaf))

    goes_left = np.unpackbits(masks_of_points(paths.tests, matrix).view(np.uint8), axis=1, bitorder="little")
    passing = np.ones((len(leaf), len(matrix)), bool)
    for step, branch in enumerate(paths.leaves.steps[leaf].T):
        is_free = chosen >> step & 1 == 0
        passing &= (goes_left[branch // 2, : len(matrix)] != branch[:, None] % 2) | is_free[:, None]
    rows = EncodedRows(matrix, weights if weighted else None, None, groups, 3)
    expected = np.einsum("gr,sr->gs", rows.shares(slice(0, len(matrix))), passing)
    assert_close(SetCounter(paths, leaf, chosen).count(rows, 2), expected)


def test_swaps(case):
    forest, link, rows, points, traversals = case
    random = np.random.default_rng(0)
    one, two, everything = points(50, 0), points(9, 1, LEVEL_COLUMN), points(99, *range(N_COLUMNS))
    settings = [(one,), (), (two,), (one, two), (one,), (everything,), (points(5),), (one,)]
    swaps = [tuple((axis, random.integers(axis.size, size=len(rows))) for axis in some) for some in settings]
    expected = np.array([link(margins(forest, rows.matrix, rows.offset, put(*swap))) for swap in swaps])
    for traversal in traversals:
        assert_close(traversal.swapped(rows, swaps, link, 2), expected)
        assert_close(traversal.swapped(rows, swaps[5:6], link, 1), expected[5:6])
