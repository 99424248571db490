"""A type for compiled kernels: as many numbers as one vector instruction takes, used like a single number.

The compiler vectorises only long loops by itself. It splits these to suit a processor with shorter vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_jitable, register_model

BYTES = 64

intrinsic: Any = extending.intrinsic  # callers do not pass its functions' first argument


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    first = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(first, context.get_value_type(_Lanes(array.dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """The lanes from array.flat[start] on. The array is contiguous, and its bounds are not checked."""
    return _Lanes(array.dtype)(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, lanes), build


@intrinsic
def repeated(typing: Any, like: Any, number: Any) -> Any:
    """The number in every lane, with the precision of the array `like`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in range(signature.return_type.count):
            lanes = builder.insert_element(lanes, arguments[1], ir.IntType(32)(lane))
        return lanes

    return _Lanes(like.dtype)(like, like.dtype), build


@intrinsic
def summed(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, count = arguments[0], lanes.count
        while count := count // 2:
            halves = (ir.VectorType(ir.IntType(32), count)([*range(s, s + count)]) for s in (0, count))
            value = builder.fadd(*[builder.shuffle_vector(value, value, half) for half in halves])
        return builder.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype(lanes), build


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, pair: getattr(builder, instruction)(*pair, flags=["contract"])

    @overload(operation)
    def for_lanes(a, b):  # type: ignore[no-untyped-def]  # numba compares the annotations too
        return (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) and a == b else None


for _operation in ("add", "sub", "mul", "truediv"):
    _define(getattr(operator, _operation), f"f{_operation[-3:]}")


@register_jitable
def aligned_zeros(size: int, kind: np.dtype) -> np.ndarray:
    """Lanes that straddle two cache lines take twice as long to load."""
    room = np.zeros(size + BYTES, kind)
    start = (BYTES - np.intp(room.ctypes.data) % BYTES) // room.itemsize
    return room[start : start + size]
