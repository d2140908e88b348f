"""From a `model` setting, a name or a user's estimator, to something that can be trained."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from gengdi.learn.classifier import Classifier, Estimator

Groups = Sequence[Hashable]
"""For each feature, the group that it belongs to."""
Builder = Callable[[int, Groups], Classifier]


@dataclass(frozen=True)
class ModelChoice:
    name: str
    """As shown in the results."""
    build: Builder
    """Makes an untrained classifier from a seed and the features' groups."""


def estimator_name(own: Any) -> str:
    return " ".join(repr(own).split())


def of_estimator(own: Any) -> ModelChoice:
    return ModelChoice(estimator_name(own), lambda seed, _: Estimator(own, seed))
