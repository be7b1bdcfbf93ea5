"""Going through every row's curve, in pieces that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, Summary, add_all, even_slices, slices_by_size
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.runtime.progress import progress
from paribus.runtime.workers import calling_from_threads, run

HELD_CELLS = 4 * WORKING_CELLS  # of curves, at one time
_CACHED_CELLS = 32_768


def summarise_curves(
    engine: Engine,
    block: Block,
    settings: Sequence[Setting],
    summarise: Callable[[int, Block, np.ndarray], Summary],
    *,
    n_outputs: int,
    fewest_rows: int = 4_096,
) -> list[Summary]:
    """For each setting, add up ``summarise(its number, rows, curves)`` over pieces of the block.

    The curves are (outputs, rows, points). Engines have a fixed cost for each piece, so features go a few at
    a time where all together would leave a piece under `fewest_rows`. They are summarised on threads.
    """
    widths = [n_outputs * setting.size for setting in settings]

    def of_piece(numbers: range, rows: slice) -> list[Summary]:
        piece = block if rows == slice(0, len(block)) else block.take(rows)
        curves = engine.curves(piece, [(settings[number],) for number in numbers])
        tasks = list(zip(numbers, curves, strict=True))
        # BLAS must not start threads of its own under each of ours.
        with calling_from_threads() if engine.threads > 1 else nullcontext():
            return list(run(lambda task: summarise(task[0], piece, task[1]), tasks, engine.threads))

    summaries = []
    for numbers in batches(widths, HELD_CELLS // min(len(block), fewest_rows)):
        pieces = even_slices(len(block), max(HELD_CELLS // sum(widths[number] for number in numbers), 16))
        summaries += add_all(map(partial(of_piece, numbers), progress(pieces)))
    return summaries


def points_first(curves: np.ndarray) -> np.ndarray:
    """From (rows, points) to (points, rows) in C order, as kernels take them. Trees give them so already."""
    if curves.T.flags.carray and curves.dtype == float:
        return curves.T
    turned = np.empty(curves.shape[::-1])
    # NumPy would stride through all the rows for each point, which is several times slower.
    for rows in even_slices(len(curves), max(_CACHED_CELLS // curves.shape[1], 64)):
        turned[:, rows] = curves[rows].T
    return turned


def batches(sizes: Sequence[int], most: int) -> Iterator[range]:
    """The numbers of the items in each of the `slices_by_size`, with a progress bar."""
    runs = slices_by_size(sizes, most)
    return progress([range(len(sizes))[some] for some in runs], [sum(sizes[some]) for some in runs])
