"""A network layer for prediction, whose result for a cell does not depend on the other cells.

BLAS rounds a column differently according to its place in the matrix, which would make a map
depend on how it was cut into tiles. Here each sum is taken in the order of the inputs.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from gengdi.learn.classifier import Matrix

# So many sums are kept in the processor's vector registers.
OUTPUTS, CELLS = (8, 32) if binding.get_host_cpu_features().get("avx512f") else (4, 16)
VECTOR = ir.VectorType(ir.FloatType(), CELLS)

instruction: Any = intrinsic  # its functions take a first argument that callers do not pass


def _vector_at(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), VECTOR.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), CELLS)(None))


@instruction
def _copy(_: Any, target: Any, to: Any, source: Any, of: Any) -> Any:
    """CELLS numbers, between flat positions."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into, out_of = (
            _vector_at(builder, context.make_array(kind)(context, builder, array).data, index)
            for kind, array, index in ((target, *values[:2]), (source, *values[2:]))
        )
        builder.store(builder.load(out_of, align=4), into, align=4)

    return types.void(target, types.int64, source, types.int64), emit


@instruction
def _product(_: Any, weights: Any, block: Any, sums: Any, depth: Any, floor: Any) -> Any:
    """sums = max(weights[:depth].T @ block + weights[depth], floor), for OUTPUTS x CELLS."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        w, x, out = (
            context.make_array(kind)(context, builder, own).data
            for kind, own in zip(signature.args[:3], values, strict=False)
        )
        whole = ir.IntType(64)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(VECTOR, [VECTOR] * 3), f"llvm.fmuladd.v{CELLS}f32"
        )

        def weight(row: Any, output: int) -> Any:
            at = builder.add(builder.mul(row, whole(OUTPUTS)), whole(output))
            return _repeated(builder, builder.load(builder.gep(w, [at])))

        totals = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(OUTPUTS)]
        with cgutils.for_range(builder, values[3]) as loop:
            at = builder.mul(loop.index, whole(CELLS))
            inputs = builder.load(_vector_at(builder, x, at), align=4)
            for output, total in enumerate(totals):
                terms = weight(loop.index, output), inputs, builder.load(total)
                builder.store(builder.call(fused, terms), total)
        least = _repeated(builder, values[4])
        for output, total in enumerate(totals):
            own = builder.fadd(builder.load(total), weight(values[3], output))
            own = builder.select(builder.fcmp_ordered("<", own, least), least, own)
            builder.store(own, _vector_at(builder, out, whole(output * CELLS)), align=4)

    return types.void(weights, block, sums, types.int64, types.float32), emit


@njit(cache=True, nogil=True)
def _dense(weights: Matrix, inputs: Matrix, bias: Matrix, floor: np.float32) -> Matrix:
    (outputs, depth), cells = weights.shape, inputs.shape[1]
    out = np.empty((outputs, cells), np.float32)
    packed = np.zeros((-(-outputs // OUTPUTS), depth + 1, OUTPUTS), np.float32)
    for row in range(outputs):
        packed[row // OUTPUTS, depth, row % OUTPUTS] = bias[row, 0]
        for k in range(depth):
            packed[row // OUTPUTS, k, row % OUTPUTS] = weights[row, k]
    block, sums = np.zeros((depth, CELLS), np.float32), np.empty((OUTPUTS, CELLS), np.float32)
    for first in range(0, cells, CELLS):
        size = min(CELLS, cells - first)
        for k in range(depth):
            if size == CELLS:
                _copy(block, k * CELLS, inputs, k * cells + first)
            else:
                for i in range(size):
                    block[k, i] = inputs[k, first + i]
        for group in range(len(packed)):
            _product(packed[group], block, sums, depth, floor)
            for row in range(group * OUTPUTS, min((group + 1) * OUTPUTS, outputs)):
                if size == CELLS:
                    _copy(out, row * cells + first, sums, row % OUTPUTS * CELLS)
                else:
                    for i in range(size):
                        out[row, first + i] = sums[row % OUTPUTS, i]
    return out


def dense(
    weights: Matrix, inputs: Matrix, bias: Matrix | None = None, relu: bool = False
) -> Matrix:
    """weights @ inputs + bias."""
    bias = np.zeros((len(weights), 1), np.float32) if bias is None else bias
    if weights.shape[1] != len(inputs) or bias.shape != (len(weights), 1):
        raise ValueError("the weights do not fit these inputs")
    weights, inputs, bias = (
        np.ascontiguousarray(own, np.float32) for own in (weights, inputs, bias)
    )
    return _dense(weights, inputs, bias, np.float32(0 if relu else -np.inf))
