"""The hand-vectorised dense layers beside plain numba loops and NumPy's BLAS, on one thread."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numba import njit

from gengdi.learn.models.dense import Layer, forward
from gengdi.runtime.threads import one_blas_thread

# The widths of the layers of `auto`'s two networks for Wuhan's change, and of its reserve model.
NETWORKS = {
    "change, perceptron": (107, 64, 32, 7),
    "change, class-blind network": (22, 16, 1),
    "reserve, logistic": (59, 2),
}
CELLS, REPEATS = 2**16, 15
LOOP_BLOCK, BLAS_BLOCK = 256, 4096  # These were the fastest sizes.


@njit(nogil=True, fastmath={"contract"})
def _layer(weights: np.ndarray, inputs: np.ndarray, sums: np.ndarray) -> None:
    """Each pass adds four inputs to two outputs. That is twice as fast as one output at a time."""
    depth = weights.shape[1]
    for output in range(0, len(weights), 2):
        p, q = weights[output], weights[min(output + 1, len(weights) - 1)]
        first, second = sums[output], sums[output + 1]
        first[:], second[:] = 0, 0
        for k in range(0, depth - 3, 4):
            a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
            p0, p1, p2, p3 = p[k], p[k + 1], p[k + 2], p[k + 3]
            q0, q1, q2, q3 = q[k], q[k + 1], q[k + 2], q[k + 3]
            for i in range(len(first)):
                w, x, y, z = a[i], b[i], c[i], d[i]
                first[i] = first[i] + p0 * w + p1 * x + p2 * y + p3 * z
                second[i] = second[i] + q0 * w + q1 * x + q2 * y + q3 * z
        for k in range(depth - depth % 4, depth):
            a, p0, q0 = inputs[k], p[k], q[k]
            for i in range(len(first)):
                first[i] += p0 * a[i]
                second[i] += q0 * a[i]


@njit(nogil=True)
def _loops(layers: tuple[Layer, ...], inputs: np.ndarray, size: int) -> np.ndarray:
    rows = len(inputs)
    for weights, _ in layers:
        rows = max(rows, len(weights) + 1)
    block, sums = np.zeros((rows, size), np.float32), np.zeros((rows, size), np.float32)
    out = np.empty((len(layers[-1][0]), inputs.shape[1]), np.float32)
    for first in range(0, inputs.shape[1], size):
        count = min(size, inputs.shape[1] - first)
        for row in range(len(inputs)):
            source, target = inputs[row, first:], block[row]
            for cell in range(count):
                target[cell] = source[cell]
        for depth, (weights, bias) in enumerate(layers):
            _layer(weights, block, sums)
            floor = np.float32(0 if depth + 1 < len(layers) else -np.inf)
            for row in range(len(weights)):
                total, offset = sums[row], bias[row, 0]
                for cell in range(size):
                    total[cell] = max(total[cell] + offset, floor)
            block, sums = sums, block
        for row in range(len(out)):
            source, target = block[row], out[row, first:]
            for cell in range(count):
                target[cell] = source[cell]
    return out


def with_loops(layers: Sequence[Layer], inputs: np.ndarray) -> np.ndarray:
    return _loops(tuple(layers), np.ascontiguousarray(inputs), LOOP_BLOCK)


def with_blas(layers: Sequence[Layer], inputs: np.ndarray) -> np.ndarray:
    """Blocks of cells stay in the processor's cache, which is faster than one large product."""
    out = np.empty((len(layers[-1][0]), inputs.shape[1]), np.float32)
    for first in range(0, inputs.shape[1], BLAS_BLOCK):
        values = inputs[:, first : first + BLAS_BLOCK]
        for depth, (weights, bias) in enumerate(layers, 1):
            values = weights @ values
            values += bias
            if depth < len(layers):
                np.maximum(values, 0, out=values)
        out[:, first : first + BLAS_BLOCK] = values
    return out


def nanoseconds(run: Callable[..., np.ndarray], layers: list[Layer], inputs: np.ndarray) -> float:
    """The least CPU time per cell."""
    times = []
    for _ in range(REPEATS):
        began = time.process_time()
        run(layers, inputs)
        times.append(time.process_time() - began)
    return min(times) / inputs.shape[1] * 1e9


def rows() -> Iterator[list[str]]:
    """The values are random, as they do not affect the time."""
    yield ["network", "gengdi, ns per cell", "numba loops", "BLAS", "BLAS depends on the tiles"]
    rng = np.random.default_rng(0)
    for name, widths in NETWORKS.items():
        layers = [
            (rng.standard_normal((n, m), np.float32), rng.standard_normal((n, 1), np.float32))
            for m, n in pairwise(widths)
        ]
        # An odd number of cells, as a power of two would make the rows collide in the cache.
        inputs = rng.standard_normal((widths[0], CELLS + 77), np.float32)
        with one_blas_thread():
            times = [nanoseconds(run, layers, inputs) for run in (forward, with_loops, with_blas)]
            assert np.allclose(with_loops(layers, inputs), forward(layers, inputs), atol=0.01)
            whole = with_blas(layers, inputs)
            cuts = [slice(37, 37 + count) for count in (1, 5, 100, 1001, 20_003)]
            same = all(np.array_equal(with_blas(layers, inputs[:, c]), whole[:, c]) for c in cuts)
        yield [
            f"{name}: {' x '.join(map(str, widths))}",
            *(f"{figure:.1f}" for figure in times),
            "no" if same else "yes",
        ]
