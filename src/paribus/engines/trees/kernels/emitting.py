"""Short ways to write numba intrinsics over LLVM vectors."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

BIT, INDEX, WORD, DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        super().__init__(f"paribus vector of {count} {element}")
        self.element, self.count = element, count


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


class Emitter:
    """The arguments of an intrinsic, with short ways to build its code."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, self._context, self._types, self.values = builder, context, signature.args, values

    def has(self, feature: str) -> bool:
        """Whether the CPU that is compiled for has a feature."""
        return f"+{feature}" in self._context.codegen().magic_tuple()[2].split(",")

    def _array(self, array: int) -> Any:
        return self._context.make_array(self._types[array])(self._context, self.builder, self.values[array])

    def data(self, array: int) -> Any:
        """A pointer to the start of an array argument."""
        return self._array(array).data

    def length(self, array: int) -> Any:
        return self._array(array).nitems

    def opaque(self, word: Any) -> Any:
        """The same word, of which LLVM knows nothing."""
        return self.builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [word], side_effect=False)

    def element(self, array: int, index: int, *, stride: int = 1) -> Any:
        """A pointer into an array argument, at the flat position `stride` times an argument."""
        start = self._context.cast(self.builder, self.values[index], self._types[index], types.int64)
        return self.builder.gep(self.data(array), [self.builder.mul(start, WORD(stride))])

    def pointer(self, array: int, index: int, count: int, *, stride: int = 1) -> Any:
        """To a vector of `count` elements from there."""
        first = self.element(array, index, stride=stride)
        return self.builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer())

    def splat(self, value: Any, count: int) -> Any:
        one = self.builder.insert_element(
            ir.Constant(ir.VectorType(value.type, count), None), value, INDEX(0)
        )
        return self.builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(INDEX, count), None))

    def sum(self, doubles: Any) -> Any:
        """Of a vector's lanes, by adding its halves."""
        while half := doubles.type.count // 2:
            halves = (ir.Constant(ir.VectorType(INDEX, half), list(range(k, k + half))) for k in (0, half))
            doubles = self.builder.fadd(*(self.builder.shuffle_vector(doubles, doubles, h) for h in halves))
        return self.builder.extract_element(doubles, INDEX(0))

    def flags(self, word: Any, width: int) -> Any:
        """A word's bits as 64 conditions, for lanes of this many bits."""
        # Given a plain cast, LLVM would widen the bits by way of bytes in AVX2, which is four times slower.
        lanes = ir.VectorType(ir.IntType(width), 64)
        parts = self.builder.bitcast(word, ir.VectorType(lanes.element, 64 // width))
        own_part = ir.Constant(ir.VectorType(INDEX, 64), [lane // width for lane in range(64)])
        own_bit = ir.Constant(lanes, [1 << (lane % width) for lane in range(64)])
        bits = self.builder.and_(self.builder.shuffle_vector(parts, parts, own_part), own_bit)
        return self.builder.icmp_unsigned("==", bits, own_bit)

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


def emitting(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, own: Any, values: Any) -> Any:
        return emit(Emitter(context, builder, own, values), builder, *values)

    return signature, generate
