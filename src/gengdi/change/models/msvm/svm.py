"""One-against-one RBF SVMs with coupled probabilities, evaluated as matrix products."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gengdi.runtime.jit import njit
from gengdi.runtime.state import stateful

Floats = NDArray[np.floating]
KERNEL_VALUES = 2**17  # So many are computed at a time, to stay in the processor's cache.
VECTORS_AT_ONCE = 512
MAX_NORM_IN_FLOAT32 = 20_000  # This is the Euclidean norm of one pair's weights.
EPSILON = 1e-7


def _augmented_vectors(vectors: Floats, gamma: float) -> Floats:
    """Adds two columns, so that the product with `_augmented_points` is -gamma x distance ** 2."""
    ones = np.ones(len(vectors), vectors.dtype)
    return gamma * np.column_stack([2 * vectors, -(vectors**2).sum(axis=1), -ones])


def _augmented_points(points: Floats) -> Floats:
    return np.vstack([points, np.ones_like(points[0]), (points**2).sum(axis=0)])


def rbf(vectors: Floats, points: Floats, gamma: float) -> Floats:
    """The kernel matrix of two sets of points, which each have one row per feature."""
    kernel = _augmented_vectors(vectors.T, gamma) @ _augmented_points(points)
    return np.exp(kernel, out=kernel)


@njit(cache=True, nogil=True)
def couple(pairwise: Floats, classes: int) -> NDArray[np.float32]:
    """Class probabilities from those of each pair's first class (Wu, Lin and Weng, 2004).

    This is their second method: the p that minimises p'Qp and adds up to 1, here solved directly.
    """
    count = pairwise.shape[1]
    q, p = np.zeros((classes, classes, count)), np.ones((classes, count))
    pair = 0
    for i in range(classes):
        for j in range(i + 1, classes):
            for n in range(count):
                first = min(max(np.float64(pairwise[pair, n]), EPSILON), 1 - EPSILON)
                q[i, i, n] += (1 - first) ** 2
                q[j, j, n] += first**2
                q[i, j, n] = -first * (1 - first)
            pair += 1
    q += 1  # This keeps the solution's direction, and makes the matrix positive definite.
    for i in range(classes):
        for j in range(i + 1, classes):
            factor = q[i, j] / q[i, i]
            p[j] -= factor * p[i]
            for k in range(j, classes):
                q[j, k] -= factor * q[i, k]
    for i in range(classes - 1, -1, -1):
        for j in range(i + 1, classes):
            p[i] -= q[i, j] * p[j]
        p[i] /= q[i, i]
    return np.maximum(p / p.sum(axis=0), 0).astype(np.float32)


@stateful(
    "change.one_vs_one_svm",
    classes="classes",
    gamma="gamma",
    support_vectors="vectors",
    weights="weights",
    intercepts="intercepts",
)
@dataclass(frozen=True)
class OneVsOneSVM:
    """An SVM per pair of classes, in the order (0, 1), (0, 2), ... They share their vectors."""

    classes: int
    gamma: float
    vectors: Floats
    """The support vectors, one per row."""
    weights: Floats
    """The dual coefficients per pair and vector, times the slope of Platt's sigmoid."""
    intercepts: Floats

    def probabilities(self, points: Floats) -> NDArray[np.float32]:
        """Takes one row per feature, and returns one row per class."""
        if len(self.weights) != self.classes * (self.classes - 1) // 2 or self.classes < 2:
            raise ValueError("there is not one SVM per pair of classes")
        # With a large C, huge weights cancel, and single precision would leave only noise.
        precise = np.linalg.norm(self.weights, axis=1).max() > MAX_NORM_IN_FLOAT32
        dtype: Any = np.float64 if precise else np.float32
        vectors = _augmented_vectors(self.vectors, self.gamma).astype(dtype)
        weights = self.weights.astype(dtype)
        points = _augmented_points(points.astype(dtype)).T.copy()
        logits = np.zeros((len(points), len(weights)), dtype)
        for first in range(0, len(vectors), VECTORS_AT_ONCE):
            block = slice(first, first + VECTORS_AT_ONCE)
            block_vectors, block_weights = vectors[block].T.copy(), weights[:, block].T.copy()
            for top in range(0, len(points), step := KERNEL_VALUES // VECTORS_AT_ONCE):
                kernel = points[top : top + step] @ block_vectors
                logits[top : top + step] += np.exp(kernel, out=kernel) @ block_weights
        logits = logits.T + self.intercepts[:, None].astype(dtype)
        return couple(expit(logits).copy(), self.classes)
