"""The inflow models. To add one, write a `Classifier` and list it in MODELS."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gengdi.learn.choice import Builder, Groups
    from gengdi.learn.classifier import Classifier

# The settings import this list, so each model imports its libraries when it is built.


def boosted(seed: int, kinds: Groups) -> Classifier:
    from gengdi.learn.boosted import Boosted

    return Boosted(seed, rounds=40, learning_rate=0.1, feature_fraction=0.3)


def logistic(seed: int, kinds: Groups) -> Classifier:
    from gengdi.learn.perceptron import Perceptron

    return Perceptron((), seed, steps=1000, decay=0.05)


def blend(seed: int, kinds: Groups) -> Classifier:
    """Trees on everything, and a network on the pattern of cropland alone.

    Which classes and places give up land varies from period to period. The pattern's effect lasts.
    """
    from gengdi.learn.classifier import Blend, OnRows
    from gengdi.learn.perceptron import Perceptron
    from gengdi.reserve.indicators import PATTERN

    pattern = OnRows([kind == PATTERN for kind in kinds], Perceptron((32, 16), seed, steps=800))
    return Blend([(0.5, boosted(seed, kinds)), (0.5, pattern)])


MODELS: dict[str, Builder] = {"auto": blend, "boosted": boosted, "logistic": logistic}
AUTO = "auto (boosted + class-blind network)"
