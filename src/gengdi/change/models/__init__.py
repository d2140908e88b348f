"""The suitability models. To add one, write a `Classifier` and list it in MODELS."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gengdi.learn.choice import Builder, Groups
    from gengdi.learn.classifier import Classifier

# The settings import this list, so each model imports its libraries when it is built.


def mlp(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((64, 32), seed)


def logistic(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((), seed, steps=600, decay=0.05)


def boosted(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.boosted import Boosted

    return Boosted(seed, rounds=40, learning_rate=0.2, num_leaves=31)


def forest(seed: int, factors: Groups) -> Classifier:
    from sklearn.ensemble import RandomForestClassifier

    from gengdi.learn.classifier import Estimator

    trees = RandomForestClassifier(40, min_samples_leaf=20, max_samples=0.5, n_jobs=-1)
    return Estimator(trees, seed)


def blend(seed: int, factors: Groups) -> Classifier:
    """Two perceptrons, which know the classes and drivers, steadied by a network that does not."""
    from gengdi.change.features import rows_per_class
    from gengdi.change.models.paired import Paired
    from gengdi.learn.classifier import Blend

    knowing = [(0.3, mlp(2 * seed + member, factors)) for member in range(2)]
    return Blend([*knowing, (0.4, Paired(rows_per_class(factors), seed))])


MODELS: dict[str, Builder] = {
    "auto": blend,
    "boosted": boosted,
    "forest": forest,
    "mlp": mlp,
    "logistic": logistic,
}
AUTO = "auto (mlp + class-blind network)"
