"""Blocks and axes straight from the data layer."""

import numpy as np

from paribus.data.distributions import Distribution
from paribus.data.features import Catalogue, feature_column
from paribus.data.grids import choose_points, given_points, make_axis
from paribus.data.rows import Block
from paribus.data.tables import as_table


def block_of(X, weights=None):
    table = as_table(X)
    return Block(table, np.arange(len(table)), weights)


def catalogue_of(table, **options):
    return Catalogue(table.names, range(len(table.names)), **options)


def features_of(X, **options):
    table = as_table(X)
    features = catalogue_of(table, **options).everything()
    return features, tuple(feature_column(table, feature) for feature in features)


def axis_of(block, name, grid=100, *, steps=False, **options):
    feature = catalogue_of(block.table, **options).feature(name)
    found = Distribution.of(feature_column(block.table, feature), block.weights)
    if isinstance(grid, int):
        points = choose_points(feature, found, grid, None)
    else:
        points = given_points(feature, found, grid)
    return make_axis(block.table, feature, points, found, steps=steps)
