"""The suitability models. To add one, write a `Classifier` and list it in MODELS."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gengdi.learn.classifier import Classifier

# The settings import this list, so each model imports its libraries when it is built.


def mlp(seed: int) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((64, 32), seed)


def logistic(seed: int) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((), seed, steps=600, decay=0.05)


def boosted(seed: int) -> Classifier:
    from gengdi.learn.boosted import Boosted

    return Boosted(seed, rounds=40, learning_rate=0.2, num_leaves=31)


def forest(seed: int) -> Classifier:
    from sklearn.ensemble import RandomForestClassifier

    from gengdi.learn.classifier import Estimator

    trees = RandomForestClassifier(40, min_samples_leaf=20, max_samples=0.5, n_jobs=-1)
    return Estimator(trees, seed)


def blend(seed: int) -> Classifier:
    """Two perceptrons, steadied by a logistic regression, which extrapolates more tamely."""
    from gengdi.learn.classifier import Blend

    return Blend([(0.4, mlp(2 * seed)), (0.4, mlp(2 * seed + 1)), (0.2, logistic(seed))])


MODELS: dict[str, Callable[[int], Classifier]] = {
    "auto": blend,
    "boosted": boosted,
    "forest": forest,
    "mlp": mlp,
    "logistic": logistic,
}
AUTO = "auto (mlp + logistic)"
