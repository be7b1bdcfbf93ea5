"""Sets of 2,048 rows, and pieces of row lists, as LLVM vectors, lowered to whatever the CPU has.

Explicit vectors stay in registers, and run several times faster than loops left to the auto-vectoriser.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

at = np.uint64  # an unsigned index spares numba its check for negative ones

WORDS = 32
ROWS = 64 * WORDS
BYTES = 4  # a row, that are looked up in one pass over the rows
LINE_WORDS = 8  # in a cache line
LIST_STEP = 16  # row numbers that are handled at once
_BIT, _INDEX, _WORD, _DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


class _Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        super().__init__(f"paribus vector of {count} {element}")
        self.element, self.count = element, count


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_ROW_SET = _Vector(types.int64, WORDS)
_ROW_NUMBERS = _Vector(types.int32, LIST_STEP)


def _has(context: Any, feature: str) -> bool:
    """Whether the CPU that is compiled for has a feature."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


class _Emitter:
    """The arguments of an intrinsic, with short ways to build its code."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, self._context, self._types, self.values = builder, context, signature.args, values

    def data(self, array: int) -> Any:
        """A pointer to the start of an array argument."""
        return self._context.make_array(self._types[array])(
            self._context, self.builder, self.values[array]
        ).data

    def opaque(self, word: Any) -> Any:
        """The same word, of which LLVM knows nothing."""
        return self.builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [word], side_effect=False)

    def element(self, array: int, index: int, *, stride: int = 1) -> Any:
        """A pointer into an array argument, at the flat position `stride` times an argument."""
        start = self._context.cast(self.builder, self.values[index], self._types[index], types.int64)
        return self.builder.gep(self.data(array), [self.builder.mul(start, _WORD(stride))])

    def pointer(self, array: int, index: int, count: int, *, stride: int = 1) -> Any:
        """To a vector of `count` elements from there."""
        first = self.element(array, index, stride=stride)
        return self.builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer())

    def splat(self, value: Any, count: int) -> Any:
        one = self.builder.insert_element(
            ir.Constant(ir.VectorType(value.type, count), None), value, _INDEX(0)
        )
        return self.builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INDEX, count), None))

    def flags(self, word: Any, width: int) -> Any:
        """A word's bits as 64 conditions, for lanes of this many bits."""
        if _has(self._context, "avx512f"):
            return self.builder.bitcast(word, ir.VectorType(_BIT, 64))
        # With no mask registers, LLVM would widen the bits by way of bytes, which is four times slower.
        lanes = ir.VectorType(ir.IntType(width), 64)
        parts = self.builder.bitcast(word, ir.VectorType(lanes.element, 64 // width))
        own_part = ir.Constant(ir.VectorType(_INDEX, 64), [lane // width for lane in range(64)])
        own_bit = ir.Constant(lanes, [1 << (lane % width) for lane in range(64)])
        bits = self.builder.and_(self.builder.shuffle_vector(parts, parts, own_part), own_bit)
        return self.builder.icmp_unsigned("==", bits, own_bit)

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


def _emitting(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, own: Any, values: Any) -> Any:
        return emit(_Emitter(context, builder, own, values), builder, *values)

    return signature, generate


@intrinsic
def load(_: Any, sets: Any, index: Any) -> Any:
    """Row `index` of a (sets, WORDS) array."""
    return _emitting(
        _ROW_SET(sets, index), lambda e, b, *_: b.load(e.pointer(0, 1, WORDS, stride=WORDS), align=8)
    )


@intrinsic
def store(_: Any, sets: Any, index: Any, rows: Any) -> Any:
    def emit(e: _Emitter, b: Any, *values: Any) -> None:
        b.store(values[2], e.pointer(0, 1, WORDS, stride=WORDS), align=8)

    return _emitting(types.void(sets, index, rows), emit)


@intrinsic
def both(_: Any, first: Any, second: Any) -> Any:
    return _emitting(_ROW_SET(first, second), lambda e, b, x, y: b.and_(x, y))


@intrinsic
def either(_: Any, first: Any, second: Any) -> Any:
    return _emitting(_ROW_SET(first, second), lambda e, b, x, y: b.or_(x, y))


@intrinsic
def one_of(_: Any, first: Any, second: Any) -> Any:
    return _emitting(_ROW_SET(first, second), lambda e, b, x, y: b.xor(x, y))


@intrinsic
def choose_rows(
    _: Any, masks: Any, test: Any, sets: Any, target: Any, left: Any, right: Any, plane: Any
) -> Any:
    """For a cache line from each flat position: ``target = test ? left : right; plane ^= target``."""

    def emit(e: _Emitter, b: Any, *_: Any) -> None:
        passed = b.load(e.pointer(0, 1, LINE_WORDS), align=8)
        target, left, right, plane = (e.pointer(2, argument, LINE_WORDS) for argument in (3, 4, 5, 6))
        others = b.load(right, align=8)
        rows = b.xor(others, b.and_(passed, b.xor(b.load(left, align=8), others)))
        b.store(rows, target, align=8)
        b.store(b.xor(rows, b.load(plane, align=8)), plane, align=8)

    return _emitting(types.void(masks, test, sets, target, left, right, plane), emit)


@intrinsic
def prefetch(_: Any, values: Any, place: Any) -> Any:
    """Start to bring values.flat[place] into the cache."""

    def emit(e: _Emitter, b: Any, *_: Any) -> None:
        address = b.bitcast(e.element(0, 1), ir.IntType(8).as_pointer())
        e.call("llvm.prefetch.p0", ir.VoidType(), address, _INDEX(0), _INDEX(3), _INDEX(1))

    return _emitting(types.void(values, place), emit)


@intrinsic
def transpose_planes(_: Any, sets: Any, start: Any) -> Any:
    """Swap bit j of set i with bit i of set j, in each byte of four words of eight sets from flat[start]."""

    def emit(e: _Emitter, b: Any, *_: Any) -> None:
        first = e.pointer(0, 1, 4)
        pointers = [b.gep(first, [_WORD(plane * WORDS // 4)]) for plane in range(8)]
        planes = [b.load(pointer, align=8) for pointer in pointers]
        for gap, pattern in (1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F):
            shift, kept = e.splat(_WORD(gap), 4), e.splat(_WORD(pattern), 4)
            for low in (plane for plane in range(8) if not plane & gap):
                differing = b.and_(b.xor(b.lshr(planes[low], shift), planes[low + gap]), kept)
                planes[low + gap] = b.xor(planes[low + gap], differing)
                planes[low] = b.xor(planes[low], b.shl(differing, shift))
        for plane, pointer in zip(planes, pointers, strict=True):
            b.store(plane, pointer, align=8)

    return _emitting(types.void(sets, start), emit)


@intrinsic
def flipped(_: Any, rows: Any, flip: Any) -> Any:
    """The complement if `flip` is 1; the set itself if it is 0."""
    return _emitting(_ROW_SET(rows, types.int64), lambda e, b, x, flip: b.xor(x, e.splat(b.neg(flip), WORDS)))


@intrinsic
def count(_: Any, rows: Any) -> Any:
    def emit(e: _Emitter, b: Any, x: Any) -> Any:
        return e.call(
            f"llvm.vector.reduce.add.v{WORDS}i64", _WORD, e.call(f"llvm.ctpop.v{WORDS}i64", x.type, x)
        )

    return _emitting(types.int64(rows), emit)


@intrinsic
def occupied(_: Any, rows: Any) -> Any:
    """Bit w is set if word w holds any row."""

    def emit(e: _Emitter, b: Any, x: Any) -> Any:
        return b.zext(
            b.bitcast(b.icmp_unsigned("!=", x, ir.Constant(x.type, None)), ir.IntType(WORDS)), _WORD
        )

    return _emitting(types.int64(rows), emit)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """64 if there is none."""
    return _emitting(types.int64(types.int64), lambda e, b, x: b.cttz(x, _BIT(0)))


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return _emitting(types.int64(types.int64), lambda e, b, x: b.ctpop(x))


@intrinsic
def after(_: Any, index: Any) -> Any:
    """index + 1, hidden from LLVM so that it leaves the loop as it is.

    Unrolling a short loop of varying length adds branches that the CPU cannot predict.
    """
    return _emitting(types.int64(types.int64), lambda e, b, x: e.opaque(b.add(x, _WORD(1))))


def _comparison(ordered: bool) -> Any:
    @intrinsic
    def compare(_: Any, values: Any, start: Any, threshold: Any) -> Any:
        def emit(e: _Emitter, b: Any, *given: Any) -> Any:
            loaded, limit = b.load(e.pointer(0, 1, 64), align=4), e.splat(given[2], 64)
            return b.bitcast((b.fcmp_ordered if ordered else b.fcmp_unordered)("<=", loaded, limit), _WORD)

        return _emitting(types.int64(values, start, values.dtype), emit)

    return compare


# Bit i says whether values.flat[start + i] <= threshold.
at_most, at_most_or_missing = _comparison(ordered=True), _comparison(ordered=False)


@intrinsic
def add_where(_: Any, values: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add to values.flat[start + i] for each bit i of a word."""

    def emit(e: _Emitter, b: Any, *given: Any) -> None:
        pointer = e.pointer(0, 1, 64)
        old, plus = b.load(pointer, align=1), b.fadd if isinstance(values.dtype, types.Float) else b.add
        flags = e.flags(given[2], values.dtype.bitwidth)
        # Choosing between the sum and the old value would become a masked store, which is slow in AVX2.
        amounts = b.select(flags, e.splat(given[3], 64), ir.Constant(old.type, None))
        b.store(plus(old, amounts), pointer, align=1)

    return _emitting(types.void(values, start, types.int64, values.dtype), emit)


@intrinsic
def look_up(_: Any, planes: Any, tables: Any, values: Any, n_rows: Any, n_bytes: Any, adding: Any) -> Any:
    """Add to each row's value, or else multiply it by, tables[256 * b + code] for its first bytes b.

    Row 8 i + j has the code of byte b at byte i of planes[8 * b + j]. Whole words of rows are done.
    """

    def emit(e: _Emitter, b: Any, *given: Any) -> None:
        planes, tables, values = map(e.data, range(3))
        n_words = b.lshr(b.add(given[3], _WORD(63)), _WORD(6))
        # A loop for each case, so that none has a branch or a loop within it.
        for n_bytes, adding in product(range(1, BYTES + 1), (False, True)):
            wanted = b.and_(
                b.icmp_signed("==", given[4], _WORD(n_bytes)), b.icmp_unsigned("==", given[5], _BIT(adding))
            )
            with b.if_then(wanted), cgutils.for_range(b, b.shl(n_words, _WORD(3))) as loop:
                step = e.opaque(loop.index)
                word, j = b.lshr(step, _WORD(3)), b.and_(step, _WORD(7))
                own_codes = b.gep(planes, [b.add(b.mul(j, _WORD(WORDS)), word)])
                own_values = b.gep(values, [b.add(b.shl(word, _WORD(6)), j)])
                codes = [b.load(b.gep(own_codes, [_WORD(8 * WORDS * byte)])) for byte in range(n_bytes)]
                for i in range(8):
                    place = b.gep(own_values, [_WORD(8 * i)])
                    total = b.load(place)
                    for byte, eight in enumerate(codes):
                        code = b.and_(b.lshr(eight, _WORD(8 * i)), _WORD(255))
                        entry = b.load(b.gep(b.gep(tables, [_WORD(256 * byte)]), [code]))
                        total = b.fadd(total, entry) if adding else b.fmul(total, entry)
                    b.store(total, place)

    return _emitting(types.void(planes, tables, values, types.int64, types.int64, types.boolean), emit)


@intrinsic
def combine_four(_: Any, values: Any, source: Any, target: Any, amount: Any, adding: Any) -> Any:
    """Set four values from flat[target] to those from flat[source], plus an amount or else times it."""

    def emit(e: _Emitter, b: Any, *given: Any) -> None:
        old, amounts = b.load(e.pointer(0, 1, 4), align=8), e.splat(given[3], 4)
        b.store(b.select(given[4], b.fadd(old, amounts), b.fmul(old, amounts)), e.pointer(0, 2, 4), align=8)

    return _emitting(types.void(values, source, target, types.float64, types.boolean), emit)


@intrinsic
def weigh_line(_: Any, sets: Any, word: Any, weights: Any) -> Any:
    """The sum of weights[bit, word + i] over the bits of the cache line from sets.flat[word]."""

    def emit(e: _Emitter, b: Any, *_: Any) -> Any:
        doubles = ir.VectorType(_DOUBLE, LINE_WORDS)
        words, first = b.load(e.pointer(0, 1, LINE_WORDS), align=8), e.pointer(2, 1, LINE_WORDS)
        totals = [ir.Constant(doubles, None)] * 4
        for bit in range(64):
            # Alone in place 62, a bit makes the float 2.0, so that one multiply-add can apply it.
            move = b.shl if bit <= 62 else b.lshr
            moved = move(words, e.splat(_WORD(abs(62 - bit)), LINE_WORDS))
            twos = b.bitcast(b.and_(moved, e.splat(_WORD(1 << 62), LINE_WORDS)), doubles)
            weight = b.load(b.gep(first, [_WORD(bit * WORDS // LINE_WORDS)]), align=8)
            totals[bit % 4] = e.call(f"llvm.fmuladd.v{LINE_WORDS}f64", doubles, twos, weight, totals[bit % 4])
        total = b.fadd(b.fadd(totals[0], totals[1]), b.fadd(totals[2], totals[3]))
        lanes = [b.extract_element(total, _INDEX(lane)) for lane in range(LINE_WORDS)]
        while len(lanes) > 1:
            lanes = [
                b.fadd(x, y) for x, y in zip(lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :], strict=True)
            ]
        return b.fmul(lanes[0], _DOUBLE(0.5))

    return _emitting(types.float64(sets, word, weights), emit)


@intrinsic
def load_rows(_: Any, rows: Any, start: Any) -> Any:
    """LIST_STEP row numbers from an int32 list."""
    return _emitting(_ROW_NUMBERS(rows, start), lambda e, b, *_: b.load(e.pointer(0, 1, LIST_STEP), align=4))


@intrinsic
def store_rows(_: Any, rows: Any, start: Any, numbers: Any) -> Any:
    def emit(e: _Emitter, b: Any, *given: Any) -> None:
        b.store(given[2], e.pointer(0, 1, LIST_STEP), align=4)

    return _emitting(types.void(rows, start, numbers), emit)


@intrinsic
def rows_at_most(_: Any, values: Any, start: Any, rows: Any, place: Any, limit: Any, or_missing: Any) -> Any:
    """Bit i says whether values.flat[start + rows[place + i]] <= limit, for LIST_STEP rows."""

    def emit(e: _Emitter, b: Any, *given: Any) -> Any:
        first, numbers = e.element(0, 1), e.element(2, 3)
        found = ir.Constant(ir.VectorType(first.type.pointee, LIST_STEP), None)
        for lane in map(_INDEX, range(LIST_STEP)):  # twice as fast as the CPU's own gather
            row = b.zext(b.load(b.gep(numbers, [lane])), _WORD)
            found = b.insert_element(found, b.load(b.gep(first, [row])), lane)
        found = b.fpext(found, ir.VectorType(_DOUBLE, LIST_STEP))
        gaps = b.and_(b.fcmp_unordered("uno", found, found), e.splat(given[5], LIST_STEP))
        passed = b.or_(b.fcmp_ordered("<=", found, e.splat(given[4], LIST_STEP)), gaps)
        return b.zext(b.bitcast(passed, ir.IntType(LIST_STEP)), _WORD)

    return _emitting(types.int64(values, start, rows, place, types.float64, types.boolean), emit)


@intrinsic
def packed(_: Any, numbers: Any, word: Any) -> Any:
    """The numbers whose bits are set, moved to the front; zeros follow."""

    def emit(e: _Emitter, b: Any, x: Any, word: Any) -> Any:
        chosen = b.bitcast(b.trunc(word, ir.IntType(LIST_STEP)), ir.VectorType(_BIT, LIST_STEP))
        name = f"llvm.experimental.vector.compress.v{LIST_STEP}i32"
        return e.call(name, x.type, x, chosen, ir.Constant(x.type, None))

    return _emitting(_ROW_NUMBERS(numbers, types.int64), emit)


@intrinsic
def packs_quickly(_: Any) -> Any:
    """Whether `packed` is one instruction on the CPU compiled for. If not, a plain loop is faster."""

    def generate(context: Any, *_: Any) -> Any:
        return _BIT("+avx512f" in context.codegen().magic_tuple()[2])

    return types.boolean(), generate


@intrinsic
def vector_bytes(_: Any) -> Any:
    """The width of the registers of the CPU that is compiled for."""

    def generate(context: Any, *_: Any) -> Any:
        return _WORD(64 if _has(context, "avx512f") else 32 if _has(context, "avx2") else 16)

    return types.int64(), generate
