"""Drawing a feature from its distribution given the others, by exchanging values among rows that are alike.

Rows are alike if they share a leaf of the feature's tree, and the feature's fitted values are close in them.
Whatever small difference in fit remains is added to a continuous value, as when residuals are shuffled.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Feature, Setting
from paribus.data.columns import Column
from paribus.data.features import feature_column
from paribus.data.rows import Block
from paribus.diagnostics.bins import exact_bins, frequent_bins, unordered
from paribus.diagnostics.conditional.predictors import (
    Predictor,
    TrainingSet,
    median_and_radius,
    standardised,
    winsorised,
)
from paribus.diagnostics.conditional.regression import fit_index
from paribus.diagnostics.conditional.tree import associated, classes_of, fit_tree
from paribus.runtime.workers import run

_TRAINING_ROWS = 4_000
_FITTED_LEVELS = 6  # the commonest get a linear fit each
_BENT_PREDICTORS, _KNOTS = 3, np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


@dataclass(frozen=True, eq=False)
class Matching:
    """Which rows may exchange their values of one feature."""

    neighbourhoods: np.ndarray  # (rows,): a number from 0 that rows share if they are alike
    fitted: dict[int, np.ndarray]  # by position, the fitted values (rows,) of the continuous columns

    def draw(self, own: Setting, random: np.random.Generator) -> tuple[Setting, np.ndarray]:
        """From the rows' own values to a setting, and each row's point of it: that of its donor."""
        order = np.argsort(self.neighbourhoods + random.random(len(self.neighbourhoods)))
        # Each takes from the next in its neighbourhood, and the last from the first, so none keeps its own.
        sizes = np.bincount(self.neighbourhoods)
        following = np.arange(1, len(order) + 1)
        following[sizes.cumsum() - 1] -= sizes
        donors, takers = np.empty((2, len(order)), np.intp)
        donors[order], takers[order[following]] = order[following], order
        points = tuple(
            _shifted(column, self.fitted[position][takers] - self.fitted[position])
            if position in self.fitted
            else column
            for position, column in zip(own.positions, own.points, strict=True)
        )
        return replace(own, points=points), donors


def _shifted(column: Column, shifts: np.ndarray) -> Column:
    """The values stay within the column's range, and whole if they all are."""
    values = column.data
    shifted = np.clip(values + shifts, np.nanmin(values), np.nanmax(values))
    if np.array_equal(values, values.round(), equal_nan=True):
        shifted = shifted.round()
    return column.holding(shifted.astype(values.dtype))


def match_rows(block: Block, features: Sequence[Feature], seed: int, threads: int) -> list[Matching]:
    """For each feature, given all other columns of the block."""
    entries = np.random.default_rng(seed).permutation(len(block))  # the first are learned from
    everything = TrainingSet.of(block.table, entries, np.ones(min(len(block), _TRAINING_ROWS)))
    in_order = np.argsort(entries)

    def match(feature: Feature) -> Matching:
        training, fits, fitted = everything.without(feature.positions), [], {}
        if feature.dummies:
            columns = [feature_column(block.table, feature, keep=False)]
        else:
            columns = [block.table.read(position) for position in feature.positions]
        for position, column in zip(feature.positions, columns, strict=False):
            column = column.take(entries)
            is_marked = feature.as_levels and len(columns) == 1  # as every group is, even of one column
            if unordered(column, is_marked and not _is_continuous(column)):
                fits.append(_fit_levels(training, exact_bins(column)[0]))
                continue
            if column.missing.any():
                fits.append(_fit_levels(training, 1 - column.missing))
            if column.missing[training.rows].all():
                continue
            fits.append(_fit_number(training, column.floats()))
            if _is_continuous(column) and fits[-1].values.any():
                radius = median_and_radius(column.floats()[training.rows])[1]
                fitted[position] = (fits[-1].values[0] * fits[-1].scatter * radius)[in_order]
        return Matching(_neighbourhoods(fits)[in_order], fitted)

    return list(run(match, features, threads))


def _is_continuous(column: Column) -> bool:
    """Whether it holds numbers between which there is nothing special, as there is about 0 in an amount."""
    if column.kind != "number" or np.isinf(column.data).any():
        return False
    counts = np.unique(column.data[~column.missing], return_counts=True)[1]
    return len(counts) >= min(100, counts.sum() / 2) and counts.max(initial=0) < counts.sum() / 10


@dataclass(frozen=True, eq=False)
class _Fit:
    """Of one column, at all entries."""

    leaves: np.ndarray  # (entries,)
    values: np.ndarray  # (fits, entries), in units of `scatter`; zero where nothing predicts them
    scatter: float = 1.0


def _fit_number(training: TrainingSet, values: np.ndarray) -> _Fit:
    present = ~np.isnan(values[training.rows])
    y, everywhere = winsorised(values, len(training.rows))[training.rows][present], np.arange(len(values))
    training = training.only(present)
    strongest = [one for one in associated(training, classes_of(y, levels=False)) if not one.unordered]
    bent = [_with_bends(predictor, training) for predictor in strongest[:_BENT_PREDICTORS]]
    index = fit_index(replace(training, predictors=[*training.predictors, *bent]), y)
    residuals = y if index is None else index.residuals
    tree = fit_tree(training, residuals, index, levels=False)
    leaves = np.broadcast_to(tree.leaves(lambda _: everywhere), len(values))
    fitted = np.zeros(len(values)) if index is None else index(lambda _: everywhere)
    if tree.has_splits:
        fitted = fitted + _leaf_means(leaves, training.rows, residuals)
    scatter = max(float(residuals.std()), 1e-6)
    return _Fit(leaves, fitted[None] / scatter, scatter)


def _with_bends(predictor: Predictor, training: TrainingSet) -> Predictor:
    """With terms that let a linear fit bend at a few of its quantiles."""
    line = predictor.terms[:1]
    knots = np.unique(np.quantile(line[:, training.rows], _KNOTS)) if len(line) else np.zeros(0)
    bends = np.abs(line - knots[:, None]) if len(line) else line
    return replace(predictor, terms=standardised(bends, training.rows[-1] + 1))


def _fit_levels(training: TrainingSet, bins: np.ndarray) -> _Fit:
    own, n_entries, everywhere = bins[training.rows], len(bins), np.arange(len(bins))
    ranked = frequent_bins(own + 1, _FITTED_LEVELS)
    # Of two levels, the second says no more than the first.
    n_flags = np.clip(ranked.max() - 1, 1, _FITTED_LEVELS)
    flags = [(ranked == rank).astype(float) for rank in range(1, n_flags + 1)]
    indices = [fit_index(training, flag) for flag in flags]
    tree = fit_tree(training, own, indices[0], levels=True)
    leaves = np.broadcast_to(tree.leaves(lambda _: everywhere), n_entries)
    values = np.zeros((len(flags), n_entries))
    for fitted, flag, index in zip(values, flags, indices, strict=True):
        if index is not None:
            fitted += index(lambda _: everywhere)
        if tree.has_splits:
            fitted += _leaf_means(leaves, training.rows, flag if index is None else index.residuals)
    return _Fit(leaves, values / 0.3)  # about the scatter of a flag


def _leaf_means(leaves: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each entry, the mean of the training rows' values in its leaf."""
    return (np.bincount(leaves[rows], values) / np.maximum(np.bincount(leaves[rows]), 1))[leaves]


def _neighbourhoods(fits: Sequence[_Fit]) -> np.ndarray:
    """Within each leaf of the largest tree, the leaves of a k-d tree of the fitted values."""
    from sklearn.neighbors import KDTree

    leaves = max((fit.leaves for fit in fits), key=np.max)
    points = np.concatenate([fit.values for fit in fits]).T
    neighbourhoods, count = np.empty(len(leaves), np.intp), 0
    for leaf in np.unique(leaves):
        rows = np.flatnonzero(leaves == leaf)
        sizes = np.array([len(rows)])
        if np.ptp(points[rows], axis=0).any():
            _, order, nodes, _ = KDTree(points[rows], leaf_size=4 if len(leaves) < 2_000 else 8).get_arrays()
            rows, sizes = rows[order], (nodes["idx_end"] - nodes["idx_start"])[nodes["is_leaf"] > 0]
        neighbourhoods[rows] = count + np.repeat(np.arange(len(sizes)), sizes)
        count += len(sizes)
    return neighbourhoods
