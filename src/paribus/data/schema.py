"""What a model expects of its table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

# By position, the training levels of the columns that a model took as categories or text, where known.
KnownLevels = Callable[[], Mapping[int, tuple[Hashable, ...]]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Schema:
    columns: tuple[Hashable, ...] | None = None  # the names it was trained with, in order
    n_columns: int | None = None
    # From a table's column name to its spelling in `columns`, where the library rewrites names.
    spell: Callable[[Hashable], Hashable] | None = None
    categorical: frozenset[int] = frozenset()  # positions of the columns that it treats as levels
    levels: KnownLevels = dict
    # Where it keeps only hashes of its levels: from a position and levels to False if it knows none of them.
    may_know: Callable[[int, Sequence[Hashable]], bool] | None = None
    absent_is_missing: bool = False  # what an absent entry of a sparse matrix means: missing, or zero
    # By position, a number that it takes for missing in that column, such as -999.
    missing_codes: Mapping[int, float] = field(default_factory=dict)
