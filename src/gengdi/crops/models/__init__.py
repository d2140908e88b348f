"""The crop models. To add one, write its module and list it in MODELS."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# The settings import this list, so each model's module is imported when it is used.
MODELS = ("upernet", "boosted", "forest")


def part_of(model: str, name: str) -> Callable[..., Any]:
    """A model's module has `fit(examples, options, checkpoints)` and `load(parameters, arrays)`."""
    return getattr(import_module(f"{__name__}.{model}"), name)
