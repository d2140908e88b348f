"""A network layer for prediction, whose result for a cell does not depend on the other cells.

BLAS rounds a column differently according to its place in the matrix, which would make a map
depend on how it was cut into tiles.
"""

import numpy as np
from numba import njit

from gengdi.learn.classifier import Matrix

BLOCK = 256  # cells: their inputs then stay in the processor's nearest cache


@njit(cache=True, nogil=True, fastmath={"contract"})
def _dense(weights: Matrix, inputs: Matrix, bias: Matrix, floor: np.float32) -> Matrix:
    outputs, depth = weights.shape
    out = np.empty((outputs, inputs.shape[1]), np.float32)
    # Padded with zeros, so that each pass takes eight inputs to two outputs.
    block = np.zeros((-(-depth // 8) * 8, BLOCK), np.float32)
    w = np.zeros((outputs + 1, len(block)), np.float32)
    w[:outputs, :depth] = weights
    one, two = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for first in range(0, inputs.shape[1], BLOCK):
        size = min(BLOCK, inputs.shape[1] - first)
        for k in range(depth):
            source, target = inputs[k, first:], block[k]
            for i in range(size):
                target[i] = source[i]
        for j in range(0, outputs, 2):
            one[:], two[:] = 0, 0
            for k in range(0, depth, 8):
                x = block[k : k + 8].ravel()
                a0, a1, a2, a3, a4, a5, a6, a7 = w[j, k : k + 8]
                b0, b1, b2, b3, b4, b5, b6, b7 = w[j + 1, k : k + 8]
                for i in range(BLOCK):
                    x0, x1, x2, x3 = x[i], x[i + BLOCK], x[i + 2 * BLOCK], x[i + 3 * BLOCK]
                    one[i] = one[i] + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                    two[i] = two[i] + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
                    x0, x1 = x[i + 4 * BLOCK], x[i + 5 * BLOCK]
                    x2, x3 = x[i + 6 * BLOCK], x[i + 7 * BLOCK]
                    one[i] = one[i] + a4 * x0 + a5 * x1 + a6 * x2 + a7 * x3
                    two[i] = two[i] + b4 * x0 + b5 * x1 + b6 * x2 + b7 * x3
            for row in range(j, min(j + 2, outputs)):
                sums, target, shift = one if row == j else two, out[row, first:], bias[row, 0]
                for i in range(size):
                    target[i] = max(sums[i] + shift, floor)
    return out


def dense(
    weights: Matrix, inputs: Matrix, bias: Matrix | None = None, relu: bool = False
) -> Matrix:
    """weights @ inputs + bias."""
    bias = np.zeros((len(weights), 1), np.float32) if bias is None else bias
    if weights.shape[1] != len(inputs) or bias.shape != (len(weights), 1):
        raise ValueError("the weights do not fit these inputs")
    return _dense(weights, np.ascontiguousarray(inputs), bias, np.float32(0 if relu else -np.inf))
