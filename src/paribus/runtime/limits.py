"""Sizes beyond which a request is refused, before any memory is taken for it."""

RESULT_VALUES = 500_000_000  # numbers in one result: 4 GB
GRID_POINTS = 1_000_000  # along one feature
SURFACE_CELLS = 4_000_000
LEVELS = 10_000
ALE_LEVELS = 2_000  # ordering them costs their square
GROUPS = 100
TREE_DEPTH = 10_000


def check(size: int, limit: int, subject: str, unit: str, remedy: str) -> None:
    if size > limit:
        raise ValueError(f"{subject} {size:,} {unit}, over the limit of {limit:,}; {remedy}.")


def check_result(values: int, remedy: str) -> None:
    check(values, RESULT_VALUES, "The result would hold", "numbers", remedy)
