"""Splitting a list of items, eight at a time.

An item is a row, as a uint16; or a swap's copy of one, as an int32 with the swap's number above the row.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paribus.engines.trees.kernels.emitting import DOUBLE, INDEX, WORD, Emitter, emitting
from paribus.engines.trees.kernels.nodes import Nodes, goes_left, level_set
from paribus.engines.trees.kernels.vectors import after, at
from paribus.runtime.jit import helper

LIST_STEP = 8
ROW_BITS = 16
ROW_MASK = (1 << ROW_BITS) - 1


@helper
def split_list(
    nodes: Nodes,
    node: int,
    test: tuple[float, bool],
    items: np.ndarray,
    low: int,
    high: int,
    free: int,
    values: np.ndarray,
    starts: np.ndarray | None,
) -> tuple[int, int]:
    """Copy items[low:high] to `free`: those that go left, a gap of one step, and those that go right.

    Returns the end of each of the two lists. An item's value is values[row], or with `starts`
    values[starts[swap] + row]. `test` is the node's threshold and `missing_left`, read once for all lists.
    """
    end = free + high - low + LIST_STEP
    _clear_step(items, free)
    if level_set(nodes, node) < 0:
        threshold, missing_left = test
        left_end = _split_by_threshold(items, low, high, free, end, values, starts, threshold, missing_left)
    else:
        left_end, right_start = free, end
        while low < high:
            item = items[at(low)]
            place = item if starts is None else starts[at(item >> ROW_BITS)] + (item & ROW_MASK)
            left = goes_left(nodes, node, values[at(place)])
            items[at(left_end)] = items[at(right_start - 1)] = item
            low, left_end, right_start = after(low), left_end + left, right_start - 1 + left
    _clear_step(items, left_end)
    return left_end, end


@helper
def copy_list(items: np.ndarray, low: int, high: int, free: int) -> int:
    """Copy items[low:high] to `free`, and return their end. Up to a step beyond it is overwritten."""
    end = free + high - low
    _clear_step(items, free)
    while low < high:
        _copy_step(items, low, free)
        low, free = after(low + LIST_STEP - 1), free + LIST_STEP
    return end


@intrinsic
def _copy_step(_: Any, items: Any, source: Any, target: Any) -> Any:
    def emit(e: Emitter, b: Any, *_: Any) -> None:
        b.store(b.load(e.pointer(0, 1, LIST_STEP), align=4), e.pointer(0, 2, LIST_STEP), align=4)

    return emitting(types.void(items, source, target), emit)


@helper
def _clear_step(items: np.ndarray, start: int) -> None:
    """Lists are read in whole steps, so what follows one must be items that exist, as item 0 does."""
    for lane in range(LIST_STEP):
        items[at(start) + at(lane)] = 0


@intrinsic
def _split_by_threshold(
    _: Any,
    items: Any,
    low: Any,
    high: Any,
    free: Any,
    end: Any,
    values: Any,
    starts: Any,
    limit: Any,
    nan: Any,
) -> Any:
    """The left list grows up from `free` and the right one down from `end`, so one vector serves both."""

    def emit(e: Emitter, b: Any, *given: Any) -> Any:
        _, low, high, free, end, _, _, limit, missing_left = given
        first, step = e.data(0), WORD(LIST_STEP)
        limits = e.splat(_rounded_down(b, limit) if values.dtype == types.float32 else limit, LIST_STEP)
        if_missing = b.sext(missing_left, WORD)  # a branch on it would be mispredicted
        left_end, right_start = (cgutils.alloca_once_value(b, place) for place in (free, end))

        def vector_at(place: Any) -> Any:
            return b.bitcast(b.gep(first, [place]), ir.VectorType(first.type.pointee, LIST_STEP).as_pointer())

        with cgutils.for_range_slice(b, low, high, step) as (place, _):
            own = b.gep(first, [e.opaque(place)])  # loading items again is quicker than taking lanes apart
            found = _gather(e, own, e.data(5), None if starts == types.none else e.data(6))
            missing = b.and_(_bits(e, b.fcmp_unordered("uno", found, found)), if_missing)
            left = b.or_(_bits(e, b.fcmp_ordered("<=", found, limits)), missing)
            count = e.call("llvm.umin.i64", WORD, b.sub(high, place), step)
            # Lanes beyond the list count as going left, which puts them between the two sides.
            right = b.and_(b.not_(left), b.sub(b.shl(WORD(1), count), WORD(1)))
            ordered, n_right = _partitioned(e, b.load(vector_at(place), align=4), right), b.ctpop(right)
            b.store(ordered, vector_at(b.load(left_end)), align=4)
            b.store(ordered, vector_at(b.sub(b.load(right_start), step)), align=4)
            b.store(b.add(b.load(left_end), b.sub(count, n_right)), left_end)
            b.store(b.sub(b.load(right_start), n_right), right_start)
        return b.load(left_end)

    word = types.int64
    return emitting(word(items, word, word, word, word, values, starts, types.float64, types.boolean), emit)


def _gather(e: Emitter, items: Any, values: Any, starts: Any) -> Any:
    """The values of a step's items, one by one, which beats the CPU's own gather. Items come by the word."""
    b, width = e.builder, items.type.pointee.width
    first = b.bitcast(items, WORD.as_pointer())
    words = [e.opaque(b.load(b.gep(first, [INDEX(k)]), align=2)) for k in range(LIST_STEP * width // 64)]
    found = ir.Constant(ir.VectorType(values.type.pointee, LIST_STEP), None)
    for lane in range(LIST_STEP):
        word, shift = divmod(lane * width, 64)
        place = b.and_(b.lshr(words[word], WORD(shift)), WORD(ROW_MASK))
        if starts is not None:
            swap = b.and_(b.lshr(words[word], WORD(shift + ROW_BITS)), WORD(ROW_MASK))
            place = b.add(place, b.load(b.gep(starts, [swap])))
        found = b.insert_element(found, b.load(b.gep(values, [place])), INDEX(lane))
    return found


def _bits(e: Emitter, conditions: Any) -> Any:
    return e.opaque(e.builder.zext(e.builder.bitcast(conditions, ir.IntType(LIST_STEP)), WORD))


def _rounded_down(b: Any, double: Any) -> Any:
    """The greatest float32 that is at most a number. A float's bits count its steps away from zero."""
    nearest = b.fptrunc(double, ir.FloatType())
    bits = b.bitcast(nearest, INDEX)
    down = b.select(b.icmp_signed("<", bits, INDEX(0)), INDEX(1), INDEX(-1))
    too_high = b.fcmp_ordered(">", b.fpext(nearest, DOUBLE), double)
    return b.bitcast(b.add(bits, b.and_(down, b.sext(too_high, INDEX))), ir.FloatType())


@cache
def _lane_orders(part: type[np.integer], parts: int) -> Any:
    """For each set of lanes: the places of the other lanes in order, and then of those, part by part."""
    is_set = np.arange(256)[:, None] >> np.arange(LIST_STEP) & 1
    orders = np.argsort(is_set.repeat(parts, axis=1), kind="stable")
    return cgutils.make_bytearray(orders.astype(part).tobytes())


def _partitioned(e: Emitter, items: Any, last: Any) -> Any:
    """The items, with those whose bits are set moved to the back."""
    b, is_wide = e.builder, items.type.element == INDEX
    # The CPU permutes either whole int32 lanes, or bytes.
    parts = ir.VectorType(INDEX, LIST_STEP) if is_wide else ir.VectorType(ir.IntType(8), 2 * LIST_STEP)
    orders = _lane_orders(np.int32, 1) if is_wide else _lane_orders(np.int8, 2)
    table = b.bitcast(cgutils.global_constant(b, f"orders_of_{parts.count}", orders), parts.as_pointer())
    order, old, new = b.load(b.gep(table, [last]), align=1), b.bitcast(items, parts), ir.Constant(parts, None)
    if e.has("avx2"):  # LLVM does not find these instructions by itself
        new = e.call("llvm.x86.avx2.permd" if is_wide else "llvm.x86.ssse3.pshuf.b.128", parts, old, order)
    else:
        for place in map(INDEX, range(parts.count)):
            new = b.insert_element(new, b.extract_element(old, b.extract_element(order, place)), place)
    return b.bitcast(new, items.type)
