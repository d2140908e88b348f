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
MAX_EPOCHS = 25
MIN_STD = 0.15  # Standardisation must not amplify the one-hot feature of a rare class.


def mean_and_std(features: Matrix) -> tuple[Matrix, Matrix]:
    """The mean and the standard deviation of each row, as column vectors."""
    std = np.maximum([[row.std()] for row in features], MIN_STD, dtype=np.float32)
    return features.mean(axis=1, keepdims=True), std


def cross_entropy_gradient(logits: Matrix, labels: NDArray[np.integer]) -> Matrix:
    """The gradient of the mean cross-entropy with respect to the logits."""
    error = np.exp(log_softmax(logits))
    error[labels, np.arange(len(labels))] -= 1
    error /= len(labels)
    return error


def train_adamw(
    parameters: Sequence[Matrix],
    decays: Sequence[float],
    gradients: Callable[[NDArray[np.int64]], Sequence[Matrix]],
    cells: int,
    steps: int,
    rng: np.random.Generator,
    rate_factor: float = 1,
) -> None:
    """Trains `parameters` in place. `gradients` gives their gradients for a batch of cells."""
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    steps = min(steps, max(MIN_STEPS, MAX_EPOCHS * cells // BATCH))
    with one_blas_thread():
        for step in range(1, steps + 1):
            batch_gradients = gradients(rng.integers(cells, size=min(BATCH, cells)))
            rate = LEARNING_RATE * rate_factor * min(step / WARM_UP_STEPS, 1) * (1 - step / steps)
            updates = zip(parameters, decays, batch_gradients, moments, strict=True)
            for parameter, decay, gradient, (first, second) in updates:
                first += 0.1 * (gradient - first)
                second += 0.01 * (gradient * gradient - second)
                parameter -= rate * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
                parameter *= 1 - rate * decay
