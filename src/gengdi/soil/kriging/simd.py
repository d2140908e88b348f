"""SIMD operations on eight doubles, for the short rows of a kriging system.

numba turns long loops into vector instructions, but leaves most of a short one to scalar code.
LLVM maps these operations to whatever vectors the processor has. Nothing checks the bounds: the
caller pads its rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gengdi.learn.models.simd import address, instruction, repeated
from gengdi.runtime.jit import njit

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
U = np.uint64  # numba tests signed indices for wraparound, which prevents vectorisation.

inlined = njit(nogil=True, fastmath={"contract"}, error_model="numpy", inline="always")


@inlined
def vector_count(count: int) -> int:
    """The number of vectors that hold this many numbers."""
    return (count + 7) >> 3


@instruction
def copy(_: Any, array: Any, target: Any, source: Any) -> Any:
    """array[target : target + 8] = array[source : source + 8]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, of = (address(context, builder, VECTOR, array, values[0], i) for i in values[1:3])
        builder.store(builder.load(of, align=8), to, align=8)

    return types.void(array, types.int64, types.int64), emit


@instruction
def subtract(_: Any, array: Any, target: Any, source: Any, factor: Any) -> Any:
    """array[target : target + 8] -= factor * array[source : source + 8]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, of = (address(context, builder, VECTOR, array, values[0], i) for i in values[1:3])
        scaled = builder.fmul(builder.load(of, align=8), repeated(builder, VECTOR, values[3]))
        builder.store(builder.fsub(builder.load(to, align=8), scaled), to, align=8)

    return types.void(array, types.int64, types.int64, types.float64), emit


@instruction
def count_below(_: Any, array: Any, start: Any, limit: Any) -> Any:
    """(array[start : start + 8] < limit).sum()"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(address(context, builder, VECTOR, array, *values[:2]), align=8)
        below = builder.fcmp_ordered("<", vector, repeated(builder, VECTOR, values[2]))
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(array, types.int64, types.float64), emit
