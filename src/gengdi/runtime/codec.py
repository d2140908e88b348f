"""gengdi's own objects as a JSON tree and arrays. Reading them back runs no code of the file's."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from gengdi.runtime.state import attributes_of, with_attributes

Leaf = Callable[[Any], list[Any] | None]
"""The branch that stands for an array or the like; None for any other value."""
Describe = Callable[[Any], tuple[str, Mapping[str, Any]]]
"""An object's kind and state."""
Build = Callable[[str, dict[str, Any]], Any]


class UnstorableError(TypeError):
    """An object of a class that cannot be stored, such as a user's estimator."""


def _by_attributes(value: Any) -> tuple[str, Mapping[str, Any]]:
    place = f"{type(value).__module__}.{type(value).__name__}"
    if not place.startswith("gengdi."):
        raise UnstorableError(place)
    return place, attributes_of(value)


def _from_attributes(place: str, attributes: dict[str, Any]) -> Any:
    module, _, name = place.rpartition(".")
    is_ours = module.startswith("gengdi.") and "__" not in module
    cls = getattr(import_module(module), name, None) if is_ours else None
    if not isinstance(cls, type) or cls.__module__ != module:
        raise UnstorableError(place)
    return with_attributes(cls, attributes)


def encode(value: Any, leaf: Leaf, describe: Describe = _by_attributes) -> Any:
    """By default any of gengdi's classes is allowed, and only this version can read the tree."""

    def each(values: Any) -> list[Any]:
        return [encode(item, leaf, describe) for item in values]

    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.item()]
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) in (list, tuple):
        return [type(value).__name__, *each(value)]
    if isinstance(value, dict):
        return ["dict", *map(each, value.items())]
    if isinstance(value, pd.DataFrame):
        return ["table", *(each([name, own.tolist()]) for name, own in value.items())]
    if branch := leaf(value):
        return branch
    name, state = describe(value)
    return ["object", name, encode(dict(state), leaf, describe)]


def decode(tree: Any, leaf: Callable[..., Any], build: Build = _from_attributes) -> Any:
    """`leaf` takes the parts of a branch that stands for an array or the like."""

    def each(trees: Any) -> list[Any]:
        return [decode(branch, leaf, build) for branch in trees]

    match tree:
        case ["scalar", dtype, value]:
            return np.dtype(dtype).type(value)
        case ["list", *items]:
            return each(items)
        case ["tuple", *items]:
            return tuple(each(items))
        case ["dict", *pairs]:
            return dict(map(each, pairs))
        case ["table", *columns]:
            return pd.DataFrame(dict(map(each, columns)))
        case ["object", name, state]:
            return build(name, *each([state]))
        case [*parts]:
            return leaf(*parts)
    return tree
