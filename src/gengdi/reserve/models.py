"""The inflow models. To add one, write a `Classifier` and list it in MODELS."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gengdi.learn.choice import Builder, Groups
    from gengdi.learn.classifier import Classifier

# The settings import this list, so each model imports its libraries when it is built.


def boosted(seed: int, groups: Groups) -> Classifier:
    from gengdi.learn.boosted import Boosted

    return Boosted(seed, rounds=120, learning_rate=0.1, feature_fraction=0.3)


def logistic(seed: int, groups: Groups) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((), seed, steps=1000, decay=0.05)


def blend(seed: int, groups: Groups) -> Classifier:
    """Trees, steadied by a logistic regression, which extrapolates more tamely."""
    from gengdi.learn.classifier import Blend

    return Blend([(0.5, boosted(seed, groups)), (0.5, logistic(seed, groups))])


MODELS: dict[str, Builder] = {"auto": blend, "boosted": boosted, "logistic": logistic}
AUTO = "auto (boosted + logistic)"
