"""Network layers for prediction, whose result for a cell does not depend on the other cells.

BLAS rounds a column differently according to its place in the matrix, which would make a map
depend on how it was cut into tiles. Here each sum is taken in the order of the inputs, and a
block of cells goes through all layers while it is in the processor's nearest cache.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numpy.typing import NDArray

from gengdi.learn.classifier import Matrix
from gengdi.learn.models.simd import address, instruction, repeated

# So many sums are kept in the processor's vector registers.
OUTPUTS, CELLS = (8, 32) if binding.get_host_cpu_features().get("avx512f") else (4, 16)
VECTOR = ir.VectorType(ir.FloatType(), CELLS)
CACHE_LINE = 64
RELU, LINEAR = np.float32(0), np.float32(-np.inf)

Layer = tuple[Matrix, Matrix]
"""Weights, and a column of biases."""
Packed = NDArray[np.float32]
"""A layer by group of outputs, input and output. The bias is its last input."""


def pack(layers: Sequence[Layer], depth: int) -> tuple[Packed, ...]:
    """For `depth` inputs. The kernels check no bounds, and the layers may come from a file."""
    packed = []
    for weights, bias in layers:
        if weights.shape[1:] != (depth,) or bias.shape != (len(weights), 1):
            raise ValueError("the weights do not fit these inputs")
        both = np.zeros((-(-len(weights) // OUTPUTS) * OUTPUTS, depth + 1), np.float32)
        both[: len(weights), :-1], both[: len(weights), -1:] = weights, bias
        packed.append(both.reshape(-1, OUTPUTS, depth + 1).transpose(0, 2, 1).copy())
        depth = len(weights)
    return tuple(packed)


@instruction
def _copy(_: Any, target: Any, to: Any, source: Any, of: Any) -> Any:
    """CELLS numbers, between flat positions."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into = address(context, builder, VECTOR, target, *values[:2])
        out_of = address(context, builder, VECTOR, source, *values[2:])
        builder.store(builder.load(out_of, align=4), into, align=4)

    return types.void(target, types.int64, source, types.int64), emit


@instruction
def _product(_: Any, packed: Any, block: Any, sums: Any, group: Any, depth: Any, floor: Any) -> Any:
    """One group's rows of `sums` = max(weights @ block + bias, floor)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        whole, weights = ir.IntType(64), context.make_array(packed)(context, builder, values[0])
        top = builder.mul(values[3], builder.add(values[4], whole(1)))
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(VECTOR, [VECTOR] * 3), f"llvm.fmuladd.v{CELLS}f32"
        )

        def weight(row: Any, output: int) -> Any:
            at = builder.add(builder.mul(builder.add(top, row), whole(OUTPUTS)), whole(output))
            return repeated(builder, VECTOR, builder.load(builder.gep(weights.data, [at])))

        def line(kind: Any, array: Any, row: Any) -> Any:
            return address(context, builder, VECTOR, kind, array, builder.mul(row, whole(CELLS)))

        totals = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(OUTPUTS)]
        with cgutils.for_range(builder, values[4]) as loop:
            inputs = builder.load(line(block, values[1], loop.index), align=4)
            for output, total in enumerate(totals):
                terms = weight(loop.index, output), inputs, builder.load(total)
                builder.store(builder.call(fused, terms), total)
        least = repeated(builder, VECTOR, values[5])
        for output, total in enumerate(totals):
            own = builder.fadd(builder.load(total), weight(values[4], output))
            own = builder.select(builder.fcmp_ordered("<", own, least), least, own)
            row = builder.add(builder.mul(values[3], whole(OUTPUTS)), whole(output))
            builder.store(own, line(sums, values[2], row), align=4)

    return types.void(packed, block, sums, types.int64, types.int64, types.float32), emit


@njit(inline="always")
def new_block(rows: int) -> Matrix:
    """For CELLS cells, with no vector across two cache lines."""
    room = np.zeros(rows * CELLS + CACHE_LINE // 4, np.float32)
    first = np.int64(-np.int64(room.ctypes.data) % CACHE_LINE // 4)
    return room[first : first + rows * CELLS].reshape(rows, CELLS)


@njit(inline="always")
def fetch(block: Matrix, to: int, source: Matrix, row: int, first: int) -> None:
    """A row of a block, from the cells of a row that begin at `first`."""
    if first + CELLS <= source.shape[1]:
        _copy(block, to * CELLS, source, row * source.shape[1] + first)
    else:
        for cell in range(first, source.shape[1]):
            block[to, cell - first] = source[row, cell]


@njit(inline="always")
def put(target: Matrix, row: int, first: int, block: Matrix, of: int) -> None:
    if first + CELLS <= target.shape[1]:
        _copy(target, row * target.shape[1] + first, block, of * CELLS)
    else:
        for cell in range(first, target.shape[1]):
            target[row, cell] = block[of, cell - first]


@njit(inline="always")
def through(layer: Packed, block: Matrix, sums: Matrix, floor: np.float32) -> None:
    if layer.shape[2] != OUTPUTS:
        raise ValueError("numba's cache was compiled for another processor; delete it")
    for group in range(len(layer)):
        _product(layer, block, sums, group, layer.shape[1] - 1, floor)


@njit(cache=True, nogil=True)
def _forward(layers: tuple[Packed, ...], inputs: Matrix, outputs: int) -> Matrix:
    rows = len(inputs)
    for layer in layers:
        rows = max(rows, len(layer) * OUTPUTS)
    block, sums = new_block(rows), new_block(rows)
    out = np.empty((outputs, inputs.shape[1]), np.float32)
    for first in range(0, inputs.shape[1], CELLS):
        for row in range(len(inputs)):
            fetch(block, row, inputs, row, first)
        for depth in range(len(layers)):
            through(layers[depth], block, sums, RELU if depth + 1 < len(layers) else LINEAR)
            block, sums = sums, block
        for row in range(outputs):
            put(out, row, first, block, row)
    return out


def forward(layers: Sequence[Layer], inputs: Matrix) -> Matrix:
    """Through each layer in turn, with a ReLU between them."""
    inputs = np.ascontiguousarray(inputs, np.float32)
    return _forward(pack(layers, len(inputs)), inputs, len(layers[-1][0]))
