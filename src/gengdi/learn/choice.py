"""A user's scikit-learn estimator as the value of a `model` setting."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from gengdi.learn.classifier import Classifier, SklearnClassifier

Groups = Sequence[Hashable]
"""For each feature, the group that it belongs to."""
Builder = Callable[[int, Groups], Classifier]


@dataclass(frozen=True)
class ModelChoice:
    name: str
    """As shown in the results."""
    build: Builder
    """Makes an untrained classifier from a seed and the features' groups."""


def estimator_name(estimator: Any) -> str:
    return " ".join(repr(estimator).split())


def wrap_estimator(estimator: Any) -> ModelChoice:
    name = estimator_name(estimator)
    return ModelChoice(name, lambda seed, _: SklearnClassifier(estimator, seed))
