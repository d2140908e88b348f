"""The training loop of the small networks: AdamW on mini-batches, with a rate that falls to zero.

There is no early stopping. The next period differs from any part of this one that could be held
out, and weight decay carries over to it better.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.classifier import Matrix, log_softmax
from gengdi.runtime.threads import one_blas_thread

BATCH = 1024
LEARNING_RATE = 0.008
WARM_UP_STEPS = 30
MIN_STEPS = 200
MAX_PASSES = 25
MIN_SPREAD = 0.15  # keeps standardisation from blowing up the indicator of a rare class


def mean_and_spread(features: Matrix) -> tuple[Matrix, Matrix]:
    """Of each row, as columns."""
    spread = np.maximum([[row.std()] for row in features], MIN_SPREAD, dtype=np.float32)
    return features.mean(axis=1, keepdims=True), spread


def cross_entropy_slope(scores: Matrix, labels: NDArray[np.integer]) -> Matrix:
    """The gradient of the mean cross-entropy with respect to the scores."""
    error = np.exp(log_softmax(scores))
    error[labels, np.arange(len(labels))] -= 1
    error /= len(labels)
    return error


def descend(
    parameters: Sequence[Matrix],
    decays: Sequence[float],
    gradients: Callable[[NDArray[np.int64]], Sequence[Matrix]],
    cells: int,
    steps: int,
    rng: np.random.Generator,
    top_rate: float = LEARNING_RATE,
) -> None:
    """Trains `parameters` in place. `gradients` gives theirs for a batch of cells."""
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
    steps = min(steps, max(MIN_STEPS, MAX_PASSES * cells // BATCH))
    with one_blas_thread():
        for step in range(1, steps + 1):
            slopes = gradients(rng.integers(cells, size=min(BATCH, cells)))
            rate = top_rate * min(step / WARM_UP_STEPS, 1) * (1 - step / steps)
            for value, decay, slope, (first, second) in zip(
                parameters, decays, slopes, moments, strict=True
            ):
                first += 0.1 * (slope - first)
                second += 0.01 * (slope * slope - second)
                value -= rate * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
                value *= 1 - rate * decay
