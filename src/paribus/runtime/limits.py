"""Sizes beyond which a request is refused, before any memory is taken for it."""

RESULT_VALUES = 500_000_000  # numbers in one result: 4 GB
GRID_POINTS = 1_000_000  # along one feature
SURFACE_CELLS = 4_000_000
LEVELS = 10_000
ALE_LEVELS = 2_000  # ordering them costs their square
ALE_SUMS = 50_000_000  # held at once, for all cells, outputs, groups and folds or replicates
OBSERVED_CELLS = 100_000  # of a pair
GROUPS = 100
PERMUTATIONS = 10_000
SHAP_GAINS = 50_000_000  # held for one row: orders by features by outputs
REFIT_PAIRS = 1_000
MODELS = 7  # in a report: as many as have a colour of their own
FILE_BYTES = 1_000_000_000  # of a result as JSON
SHEET_ROWS = 1_048_575  # Excel's, less the header
TREE_DEPTH = 10_000


def check(size: int, limit: int, subject: str, unit: str, remedy: str) -> None:
    if size > limit:
        raise ValueError(f"{subject} {size:,} {unit}, over the limit of {limit:,}; {remedy}.")


def check_result(values: int, remedy: str) -> None:
    check(values, RESULT_VALUES, "The result would hold", "numbers", remedy)
