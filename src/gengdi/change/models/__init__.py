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
    """A perceptron, quick trees and a network that is blind to classes: their errors differ."""
    from gengdi.change.features import rows_per_class
    from gengdi.change.models.paired import Paired
    from gengdi.learn.boosted import Boosted
    from gengdi.learn.classifier import Blend

    # One thread for the trees, as the three train side by side.
    settings = {"learning_rate": 0.3, "num_leaves": 31, "feature_fraction": 0.25, "num_threads": 1}
    trees = Boosted(seed, rounds=24, most_cells=100_000, **settings)
    paired = Paired(rows_per_class(factors), seed)
    return Blend([(0.35, mlp(seed, factors)), (0.35, trees), (0.3, paired)])


MODELS: dict[str, Builder] = {
    "auto": blend,
    "boosted": boosted,
    "forest": forest,
    "mlp": mlp,
    "logistic": logistic,
}
AUTO = "auto (mlp + boosted + class-blind network)"
