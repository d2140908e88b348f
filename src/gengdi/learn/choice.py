"""From a `model` setting, a name or a user's estimator, to something that can be trained."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gengdi.learn.classifier import Classifier, Estimator

Builder = Callable[[int], Classifier]


@dataclass(frozen=True)
class ModelChoice:
    name: str
    """As shown in the results."""
    build: Builder
    """Makes an untrained classifier from a seed."""


def choose(setting: Any, models: Mapping[str, Builder], auto_name: str) -> ModelChoice:
    if isinstance(setting, str):
        return ModelChoice(auto_name if setting == "auto" else setting, models[setting])
    return ModelChoice(" ".join(repr(setting).split()), partial(Estimator, setting))
