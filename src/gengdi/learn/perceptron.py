"""A small multilayer perceptron in NumPy. With no hidden layer it is logistic regression."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gengdi.learn.classifier import Matrix, log_softmax

BATCH = 1024
LEARNING_RATE = 0.008
WARM_UP_STEPS = 30
FEWEST_STEPS = 200
LEAST_SPREAD = 0.15  # keeps standardisation from blowing up the indicator of a rare class


class Perceptron:
    """ReLU layers trained by AdamW on cross-entropy, with a rate that falls to zero.

    There is no early stopping: the next period differs from any part of this one that could be
    held out, and strong weight decay carries over better.
    """

    def __init__(
        self, hidden: Sequence[int], seed: int, steps: int = 1200, decay: float = 0.5
    ) -> None:
        self._hidden, self._seed, self._steps, self._decay = hidden, seed, steps, decay
        self._layers: list[tuple[Matrix, Matrix]] = []

    def _activations(self, features: Matrix) -> list[Matrix]:
        values = [features]
        for depth, (weights, bias) in enumerate(self._layers, 1):
            out = weights @ values[-1]
            out += bias
            values.append(out if depth == len(self._layers) else np.maximum(out, 0, out=out))
        return values

    def gradients(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> list[Matrix]:
        """Of the mean cross-entropy, for each layer's weights and then its bias."""
        *inputs, scores = self._activations(features)
        error = np.exp(log_softmax(scores + log_prior))
        error[labels, np.arange(len(labels))] -= 1
        error /= len(labels)
        found: list[Matrix] = []
        for depth in reversed(range(len(self._layers))):
            found[:0] = [error @ inputs[depth].T, error.sum(axis=1, keepdims=True)]
            if depth:
                error = self._layers[depth][0].T @ error
                error *= inputs[depth] > 0
        return found

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        rng = np.random.default_rng(self._seed)
        self._layers = [
            (rng.standard_normal((n, m), np.float32) / m**0.5, np.zeros((n, 1), np.float32))
            for m, n in pairwise([len(features), *self._hidden, len(log_prior)])
        ]
        self._layers[-1][0][:] *= 0.1
        mean = features.mean(axis=1, keepdims=True)
        spread = np.maximum([[row.std()] for row in features], LEAST_SPREAD, dtype=np.float32)
        by_cell = np.subtract(features.T, mean.T, order="C")
        by_cell /= spread.T

        parameters = [each for layer in self._layers for each in layer]
        moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
        steps = min(self._steps, max(FEWEST_STEPS, len(labels) // 40))
        # One BLAS thread, as sums are taken in another order on several.
        with threadpool_limits(1, user_api="blas"):
            for step in range(1, steps + 1):
                batch = rng.integers(len(labels), size=min(BATCH, len(labels)))
                gradients = self.gradients(by_cell[batch].T, labels[batch], log_prior[:, batch])
                rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1) * (1 - step / steps)
                for value, slope, (first, second) in zip(
                    parameters, gradients, moments, strict=True
                ):
                    first += 0.1 * (slope - first)
                    second += 0.01 * (slope * slope - second)
                    value -= rate * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
                for weights, _ in self._layers:
                    weights *= 1 - rate * self._decay

        weights, bias = self._layers[0]
        weights /= spread.T
        bias -= (weights * mean.T).sum(axis=1, keepdims=True)

    def evidence(self, features: Matrix, log_prior: Matrix) -> Matrix:
        return self._activations(features)[-1]
