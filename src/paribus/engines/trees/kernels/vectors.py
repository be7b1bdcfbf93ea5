"""Sets of 2,048 rows as LLVM vectors, lowered to whatever the CPU has.

Explicit vectors stay in registers, and run several times faster than loops left to the auto-vectoriser.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paribus.engines.trees.kernels.emitting import BIT, DOUBLE, INDEX, WORD, Emitter, Vector, emitting

at = np.uint64  # as in values[at(k)]: an unsigned index spares numba its check for negative ones

WORDS = 32
ROWS = 64 * WORDS
BYTES = 4  # of each row's codes, that are looked up in one pass
LINE_WORDS = 8  # in a cache line
_ROW_SET = Vector(types.int64, WORDS)


@intrinsic
def load(_: Any, sets: Any, index: Any) -> Any:
    """Row `index` of a (sets, WORDS) array."""
    return emitting(
        _ROW_SET(sets, index), lambda e, b, *_: b.load(e.pointer(0, 1, WORDS, stride=WORDS), align=8)
    )


@intrinsic
def store(_: Any, sets: Any, index: Any, rows: Any) -> Any:
    def emit(e: Emitter, b: Any, *values: Any) -> None:
        b.store(values[2], e.pointer(0, 1, WORDS, stride=WORDS), align=8)

    return emitting(types.void(sets, index, rows), emit)


@intrinsic
def bit_and(_: Any, first: Any, second: Any) -> Any:
    return emitting(_ROW_SET(first, second), lambda e, b, x, y: b.and_(x, y))


@intrinsic
def bit_or(_: Any, first: Any, second: Any) -> Any:
    return emitting(_ROW_SET(first, second), lambda e, b, x, y: b.or_(x, y))


@intrinsic
def bit_xor(_: Any, first: Any, second: Any) -> Any:
    return emitting(_ROW_SET(first, second), lambda e, b, x, y: b.xor(x, y))


@intrinsic
def choose_rows(
    _: Any, masks: Any, test: Any, sets: Any, target: Any, left: Any, right: Any, plane: Any
) -> Any:
    """For a cache line from each flat position: ``target = test ? left : right; plane ^= target``."""

    def emit(e: Emitter, b: Any, *_: Any) -> None:
        passed = b.load(e.pointer(0, 1, LINE_WORDS), align=8)
        target, left, right, plane = (e.pointer(2, argument, LINE_WORDS) for argument in (3, 4, 5, 6))
        others = b.load(right, align=8)
        rows = b.xor(others, b.and_(passed, b.xor(b.load(left, align=8), others)))
        b.store(rows, target, align=8)
        b.store(b.xor(rows, b.load(plane, align=8)), plane, align=8)

    return emitting(types.void(masks, test, sets, target, left, right, plane), emit)


@intrinsic
def prefetch(_: Any, values: Any, place: Any) -> Any:
    """Start to bring values.flat[place] into the cache."""

    def emit(e: Emitter, b: Any, *_: Any) -> None:
        address = b.bitcast(e.element(0, 1), ir.IntType(8).as_pointer())
        e.call("llvm.prefetch.p0", ir.VoidType(), address, INDEX(0), INDEX(3), INDEX(1))

    return emitting(types.void(values, place), emit)


@intrinsic
def transpose_planes(_: Any, sets: Any, start: Any) -> Any:
    """Swap bit j of set i with bit i of set j, in each byte of four words of eight sets from flat[start]."""

    def emit(e: Emitter, b: Any, *_: Any) -> None:
        first = e.pointer(0, 1, 4)
        pointers = [b.gep(first, [WORD(plane * WORDS // 4)]) for plane in range(8)]
        planes = [b.load(pointer, align=8) for pointer in pointers]
        for gap, pattern in (1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F):
            shift, kept = e.splat(WORD(gap), 4), e.splat(WORD(pattern), 4)
            for low in (plane for plane in range(8) if not plane & gap):
                differing = b.and_(b.xor(b.lshr(planes[low], shift), planes[low + gap]), kept)
                planes[low + gap] = b.xor(planes[low + gap], differing)
                planes[low] = b.xor(planes[low], b.shl(differing, shift))
        for plane, pointer in zip(planes, pointers, strict=True):
            b.store(plane, pointer, align=8)

    return emitting(types.void(sets, start), emit)


@intrinsic
def invert_if(_: Any, rows: Any, flip: Any) -> Any:
    """The complement if `flip` is 1; the set itself if it is 0."""
    return emitting(_ROW_SET(rows, types.int64), lambda e, b, x, flip: b.xor(x, e.splat(b.neg(flip), WORDS)))


@intrinsic
def count(_: Any, rows: Any) -> Any:
    def emit(e: Emitter, b: Any, x: Any) -> Any:
        return e.call(
            f"llvm.vector.reduce.add.v{WORDS}i64", WORD, e.call(f"llvm.ctpop.v{WORDS}i64", x.type, x)
        )

    return emitting(types.int64(rows), emit)


@intrinsic
def occupied(_: Any, rows: Any) -> Any:
    """Bit w is set if word w holds any row."""

    def emit(e: Emitter, b: Any, x: Any) -> Any:
        return b.zext(b.bitcast(b.icmp_unsigned("!=", x, ir.Constant(x.type, None)), ir.IntType(WORDS)), WORD)

    return emitting(types.int64(rows), emit)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """64 if there is none."""
    return emitting(types.int64(types.int64), lambda e, b, x: b.cttz(x, BIT(0)))


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return emitting(types.int64(types.int64), lambda e, b, x: b.ctpop(x))


@intrinsic
def after(_: Any, index: Any) -> Any:
    """index + 1, hidden from LLVM so that it leaves the loop as it is.

    Unrolling a short loop of varying length adds branches that the CPU cannot predict.
    """
    return emitting(types.int64(types.int64), lambda e, b, x: e.opaque(b.add(x, WORD(1))))


def _comparison(ordered: bool) -> Any:
    @intrinsic
    def compare(_: Any, values: Any, start: Any, threshold: Any) -> Any:
        def emit(e: Emitter, b: Any, *given: Any) -> Any:
            loaded, limit = b.load(e.pointer(0, 1, 64), align=4), e.splat(given[2], 64)
            return b.bitcast((b.fcmp_ordered if ordered else b.fcmp_unordered)("<=", loaded, limit), WORD)

        return emitting(types.int64(values, start, values.dtype), emit)

    return compare


# Bit i says whether values.flat[start + i] <= threshold.
at_most, at_most_or_missing = _comparison(ordered=True), _comparison(ordered=False)


@intrinsic
def add_where(_: Any, values: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add to values.flat[start + i] for each bit i of a word."""

    def emit(e: Emitter, b: Any, *given: Any) -> None:
        pointer = e.pointer(0, 1, 64)
        old, plus = b.load(pointer, align=1), b.fadd if isinstance(values.dtype, types.Float) else b.add
        flags = e.flags(given[2], values.dtype.bitwidth)
        # Choosing between the sum and the old value would become a masked store, which is slow in AVX2.
        amounts = b.select(flags, e.splat(given[3], 64), ir.Constant(old.type, None))
        b.store(plus(old, amounts), pointer, align=1)

    return emitting(types.void(values, start, types.int64, values.dtype), emit)


@intrinsic
def look_up(_: Any, planes: Any, tables: Any, values: Any, n_rows: Any, n_bytes: Any, adding: Any) -> Any:
    """Add to each row's value, or else multiply it by, tables[256 * b + code] for its first bytes b.

    Row 8 i + j has the code of byte b at byte i of planes[8 * b + j]. Whole words of rows are done.
    """

    def emit(e: Emitter, b: Any, *given: Any) -> None:
        planes, tables, values = map(e.data, range(3))
        n_words = b.lshr(b.add(given[3], WORD(63)), WORD(6))
        # A loop for each case, so that none has a branch or a loop within it.
        for n_bytes, adding in product(range(1, BYTES + 1), (False, True)):
            wanted = b.and_(
                b.icmp_signed("==", given[4], WORD(n_bytes)), b.icmp_unsigned("==", given[5], BIT(adding))
            )
            with b.if_then(wanted), cgutils.for_range(b, b.shl(n_words, WORD(3))) as loop:
                step = e.opaque(loop.index)
                word, j = b.lshr(step, WORD(3)), b.and_(step, WORD(7))
                own_codes = b.gep(planes, [b.add(b.mul(j, WORD(WORDS)), word)])
                own_values = b.gep(values, [b.add(b.shl(word, WORD(6)), j)])
                codes = [b.load(b.gep(own_codes, [WORD(8 * WORDS * byte)])) for byte in range(n_bytes)]
                for i in range(8):
                    place = b.gep(own_values, [WORD(8 * i)])
                    total = b.load(place)
                    for byte, eight in enumerate(codes):
                        code = b.and_(b.lshr(eight, WORD(8 * i)), WORD(255))
                        entry = b.load(b.gep(b.gep(tables, [WORD(256 * byte)]), [code]))
                        total = b.fadd(total, entry) if adding else b.fmul(total, entry)
                    b.store(total, place)

    return emitting(types.void(planes, tables, values, types.int64, types.int64, types.boolean), emit)


@intrinsic
def combine_four(_: Any, values: Any, source: Any, target: Any, amount: Any, adding: Any) -> Any:
    """Set four values from flat[target] to those from flat[source], plus an amount or else times it."""

    def emit(e: Emitter, b: Any, *given: Any) -> None:
        old, amounts = b.load(e.pointer(0, 1, 4), align=8), e.splat(given[3], 4)
        b.store(b.select(given[4], b.fadd(old, amounts), b.fmul(old, amounts)), e.pointer(0, 2, 4), align=8)

    return emitting(types.void(values, source, target, types.float64, types.boolean), emit)


@intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    """Of two contiguous vectors of one length. It adds in its own order, which LLVM may not do unasked."""

    def emit(e: Emitter, b: Any, *_: Any) -> Any:
        length, step = e.length(0), 4 * LINE_WORDS
        lanes, whole = ir.VectorType(DOUBLE, step), b.and_(length, WORD(-step))
        running = cgutils.alloca_once_value(b, ir.Constant(lanes, None))
        with cgutils.for_range_slice(b, WORD(0), whole, WORD(step)) as (place, _):
            x, y = (b.load(b.bitcast(b.gep(e.data(k), [place]), lanes.as_pointer()), align=8) for k in (0, 1))
            b.store(e.call(f"llvm.fmuladd.v{step}f64", lanes, x, y, b.load(running)), running)
        total = cgutils.alloca_once_value(b, e.sum(b.load(running)))
        with cgutils.for_range_slice(b, whole, length, WORD(1)) as (place, _):
            x, y = (b.load(b.gep(e.data(k), [place])) for k in (0, 1))
            b.store(b.fadd(b.load(total), b.fmul(x, y)), total)
        return b.load(total)

    return emitting(types.float64(first, second), emit)
