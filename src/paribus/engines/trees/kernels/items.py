"""Splitting a list of items, eight at a time. An item is an int32: a row, and above it a tag."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paribus.engines.trees.kernels.emitting import BIT, DOUBLE, INDEX, WORD, Emitter, emitting
from paribus.engines.trees.kernels.nodes import Nodes, goes_left, level_set
from paribus.engines.trees.kernels.vectors import after, at
from paribus.runtime.jit import helper

LIST_STEP = 8
ROW_BITS = 16
ROW_MASK = (1 << ROW_BITS) - 1
_LANES = ir.VectorType(INDEX, LIST_STEP)


@helper
def split_list(
    nodes: Nodes,
    node: int,
    items: np.ndarray,
    low: int,
    high: int,
    values: np.ndarray,
    starts: np.ndarray | None,
    left_tag: int,
    right_tag: int,
) -> tuple[int, int]:
    """Put items[low:high] that go left a step beyond `high`, and the others from `low`. Returns their ends.

    An item's value is values[row], or with `starts` values[starts[tag] + row]. Where a side's tag is not 0,
    items with that tag or none go to that side even against their values, and are then given the tag.
    The items up to a step beyond each list are read too, and must be of rows and tags that exist.
    """
    if level_set(nodes, node) < 0:
        threshold, missing_left = nodes.threshold[at(node)], nodes.missing_left[at(node)]
        return _split_by_threshold(
            items, low, high, values, starts, left_tag, right_tag, threshold, missing_left
        )
    place, left_end, right_end = low, high + LIST_STEP, low
    while place < high:
        item = items[at(place)]
        tag, row = item >> ROW_BITS, item & ROW_MASK
        left = goes_left(
            nodes, node, values[at(row)] if starts is None else values[at(starts[at(tag)] + row)]
        )
        to_left = left | ((left_tag > 0) & ((tag == 0) | (tag == left_tag)))
        to_right = (not left) | ((right_tag > 0) & ((tag == 0) | (tag == right_tag)))
        items[at(left_end)] = item if left or not to_left else row | left_tag << ROW_BITS
        items[at(right_end)] = row | right_tag << ROW_BITS if left and to_right else item
        place, left_end, right_end = after(place), left_end + to_left, right_end + to_right
    return left_end, right_end


@intrinsic
def _split_by_threshold(
    _: Any,
    items: Any,
    low: Any,
    high: Any,
    values: Any,
    starts: Any,
    left_tag: Any,
    right_tag: Any,
    limit: Any,
    or_missing: Any,
) -> Any:
    def emit(e: Emitter, b: Any, *given: Any) -> Any:
        _, low, high, _, _, left_tag, right_tag, limit, or_missing = given
        first, step = e.data(0), WORD(LIST_STEP)
        limits = e.splat(_rounded_down(b, limit) if values.dtype == types.float32 else limit, LIST_STEP)
        tag = b.or_(left_tag, right_tag)  # they are the same, unless one is 0
        marks = e.splat(b.shl(tag, INDEX(ROW_BITS)), LIST_STEP)
        ends = [cgutils.alloca_once_value(b, start) for start in (b.add(high, step), low)]
        zeros = ir.Constant(_LANES, None)

        def loop(compare: Any) -> None:
            with cgutils.for_range_slice(b, low, high, step) as (place, _):
                some = b.load(b.bitcast(b.gep(first, [place]), _LANES.as_pointer()), align=4)
                own = b.gep(first, [e.opaque(place)])  # loading rows again is quicker than taking lanes apart
                left = compare(
                    "<=", _gather(b, own, e.data(3), None if starts == types.none else e.data(4)), limits
                )
                tags = b.lshr(some, e.splat(INDEX(ROW_BITS), LIST_STEP))
                free = b.or_(
                    b.icmp_signed("==", tags, zeros), b.icmp_signed("==", tags, e.splat(tag, LIST_STEP))
                )
                count = e.call("llvm.umin.i64", WORD, b.sub(high, place), step)
                present = b.sub(b.shl(WORD(1), count), WORD(1))
                left_bits, free_bits = _bits(e, left), _bits(e, free)
                sides = (
                    (left_bits, left_tag, b.select(left, zeros, marks)),
                    (b.not_(left_bits), right_tag, b.select(left, marks, zeros)),
                )
                for end, (own_way, side_tag, new_marks) in zip(ends, sides, strict=True):
                    is_open = b.sext(b.icmp_signed("!=", side_tag, INDEX(0)), WORD)
                    kept = b.and_(b.or_(own_way, b.and_(free_bits, is_open)), present)
                    # Marks go only on free items, so that those left behind a list still have real tags.
                    packed = _packed(e, b.or_(some, b.select(free, new_marks, zeros)), kept)
                    b.store(packed, b.bitcast(b.gep(first, [b.load(end)]), _LANES.as_pointer()), align=4)
                    b.store(b.add(b.load(end), b.ctpop(kept)), end)

        with b.if_else(or_missing) as (missing_goes_left, missing_goes_right):
            with missing_goes_left:
                loop(b.fcmp_unordered)
            with missing_goes_right:
                loop(b.fcmp_ordered)
        return cgutils.pack_array(b, [b.load(end) for end in ends])

    word, tag = types.int64, types.int32
    arguments = (items, word, word, values, starts, tag, tag, types.float64, types.boolean)
    return emitting(types.UniTuple(word, 2)(*arguments), emit)


def _gather(b: Any, items: Any, values: Any, starts: Any) -> Any:
    """The values of a step's items, one by one, which is twice as fast as the CPU's own gather."""
    halves = b.bitcast(items, ir.IntType(ROW_BITS).as_pointer())
    found = ir.Constant(ir.VectorType(values.type.pointee, LIST_STEP), None)
    for lane in range(LIST_STEP):
        row, tag = (b.zext(b.load(b.gep(halves, [INDEX(2 * lane + half)])), WORD) for half in (0, 1))
        place = row if starts is None else b.add(row, b.load(b.gep(starts, [tag])))
        found = b.insert_element(found, b.load(b.gep(values, [place])), INDEX(lane))
    return found


def _bits(e: Emitter, conditions: Any) -> Any:
    return e.opaque(e.builder.zext(e.builder.bitcast(conditions, ir.IntType(LIST_STEP)), WORD))


def _rounded_down(b: Any, double: Any) -> Any:
    """The greatest float32 that is at most a number. A float's bits count its steps away from zero."""
    nearest = b.fptrunc(double, ir.FloatType())
    bits = b.bitcast(nearest, INDEX)
    lower = b.add(bits, b.select(b.icmp_signed("<", bits, INDEX(0)), INDEX(1), INDEX(-1)))
    too_high = b.fcmp_ordered(">", b.fpext(nearest, DOUBLE), double)
    return b.bitcast(b.select(too_high, lower, bits), ir.FloatType())


@cache
def _packing_orders() -> Any:
    """For each set of lanes: those lanes in order, and then the others."""
    is_kept = np.arange(256)[:, None] >> np.arange(LIST_STEP) & 1
    return cgutils.make_bytearray(np.argsort(1 - is_kept, kind="stable").astype(np.uint8).tobytes())


def _packed(e: Emitter, items: Any, kept: Any) -> Any:
    """The items whose bits are set, moved to the front. Others of them follow."""
    b = e.builder
    if not e.has("avx2"):
        chosen = b.bitcast(b.trunc(kept, ir.IntType(LIST_STEP)), ir.VectorType(BIT, LIST_STEP))
        return e.call(f"llvm.experimental.vector.compress.v{LIST_STEP}i32", _LANES, items, chosen, items)
    table = cgutils.global_constant(b, "packing_orders", _packing_orders())
    orders = b.bitcast(table, ir.VectorType(ir.IntType(8), LIST_STEP).as_pointer())
    return e.call(
        "llvm.x86.avx2.permd", _LANES, items, b.zext(b.load(b.gep(orders, [kept]), align=1), _LANES)
    )
