"""One-against-one RBF machines with coupled probabilities, evaluated as matrix products."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import expit

from gengdi.runtime.state import stateful

Floats = NDArray[np.floating]
KERNEL_VALUES = 2**17  # at a time, so that they stay in the processor's cache
SINGLE_PRECISION_UP_TO = 20_000  # of a machine's weights, in Euclidean norm
MIN_CHANCE = 1e-7


def _lifted(vectors: Floats, gamma: float) -> Floats:
    """With two more columns, so that one product with `_raised` gives -gamma x squared distance."""
    ones = np.ones(len(vectors), vectors.dtype)
    return gamma * np.column_stack([2 * vectors, -(vectors**2).sum(axis=1), -ones])


def _raised(points: Floats) -> Floats:
    return np.vstack([points, np.ones_like(points[0]), (points**2).sum(axis=0)])


def rbf(vectors: Floats, points: Floats, gamma: float) -> Floats:
    """Both have one row per feature."""
    kernel = _lifted(vectors.T, gamma) @ _raised(points)
    return np.exp(kernel, out=kernel)


@njit(cache=True, nogil=True)
def couple(pairwise: Floats, classes: int) -> NDArray[np.float32]:
    """Class probabilities from those of each pair's first class (Wu, Lin and Weng, 2004).

    Their second method: the p that minimises p'Qp and adds up to 1, here solved directly.
    """
    count = pairwise.shape[1]
    q, p = np.zeros((classes, classes, count)), np.ones((classes, count))
    pair = 0
    for i in range(classes):
        for j in range(i + 1, classes):
            for n in range(count):
                first = min(max(np.float64(pairwise[pair, n]), MIN_CHANCE), 1 - MIN_CHANCE)
                q[i, i, n] += (1 - first) ** 2
                q[j, j, n] += first**2
                q[i, j, n] = -first * (1 - first)
            pair += 1
    q += 1  # keeps the solution's direction, and makes the matrix positive definite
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
    intercepts="offsets",
)
@dataclass(frozen=True)
class Machines:
    """One for each pair of classes, in the order (0, 1), (0, 2), ... They share their vectors."""

    classes: int
    gamma: float
    vectors: Floats
    """Per support vector and feature."""
    weights: Floats
    """Per pair and vector, with the sigmoid's slope in them."""
    offsets: Floats

    def chances(self, points: Floats) -> NDArray[np.float32]:
        """From one row per feature to one per class."""
        if len(self.weights) != self.classes * (self.classes - 1) // 2 or self.classes < 2:
            raise ValueError("there is not one machine per pair of classes")
        # With a large C, huge weights cancel, and single precision would leave only noise.
        precise = np.linalg.norm(self.weights, axis=1).max() > SINGLE_PRECISION_UP_TO
        kind: Any = np.float64 if precise else np.float32
        lifted, raised = (
            _lifted(self.vectors, self.gamma).astype(kind),
            _raised(points.astype(kind)),
        )
        weights, raised = self.weights.astype(kind), raised.T.copy()
        log_odds = np.zeros((points.shape[1], len(weights)), kind)
        for first in range(0, len(lifted), 512):
            some, own = (
                lifted[first : first + 512].T.copy(),
                weights[:, first : first + 512].T.copy(),
            )
            for top in range(0, len(raised), step := KERNEL_VALUES // 512):
                kernel = raised[top : top + step] @ some
                log_odds[top : top + step] += np.exp(kernel, out=kernel) @ own
        return couple(expit(log_odds.T + self.offsets[:, None].astype(kind)).copy(), self.classes)
