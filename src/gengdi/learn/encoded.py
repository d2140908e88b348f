"""gengdi's own objects as a JSON tree and arrays. Reading them back runs no code of the file's."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from gengdi.settings import Settings

Leaf = Callable[[Any], list[Any] | None]
"""The branch that stands for an array or the like; None for any other value."""


class ForeignError(TypeError):
    """An object of a class that cannot be stored, such as a user's estimator."""


def _state(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "__setstate__") and not isinstance(value, Settings):
        return value.__getstate__()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):  # without its cached properties
        return {own.name: getattr(value, own.name) for own in fields(value)}
    return vars(value)


def encode(value: Any, leaf: Leaf, names: Mapping[str, str] | None = None) -> Any:
    """`names` maps lasting names to the only classes allowed. Without it, any of gengdi's is."""

    def each(values: Any) -> list[Any]:
        return [encode(own, leaf, names) for own in values]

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
    place = f"{type(value).__module__}.{type(value).__name__}"
    name = place if names is None else {own: key for key, own in names.items()}.get(place)
    if not (name and place.startswith("gengdi.")):
        raise ForeignError(place)
    return ["object", name, encode(dict(_state(value)), leaf, names)]


def decode(tree: Any, leaf: Callable[..., Any], names: Mapping[str, str] | None = None) -> Any:
    """`leaf` takes the parts of a branch that stands for an array or the like."""

    def each(trees: Any) -> list[Any]:
        return [decode(own, leaf, names) for own in trees]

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
            return _rebuilt(name if names is None else names.get(name, ""), *each([state]))
        case [*parts]:
            return leaf(*parts)
    return tree


def _rebuilt(place: str, state: dict[str, Any]) -> Any:
    module, _, name = place.rpartition(".")
    is_ours = module.startswith("gengdi.") and "__" not in module
    kind = getattr(import_module(module), name, None) if is_ours else None
    if not isinstance(kind, type) or kind.__module__ != module:
        raise ForeignError(place)
    if issubclass(kind, tuple):
        return kind(**state)
    if issubclass(kind, Settings):
        return kind.model_construct(**state)
    value: Any = object.__new__(kind)
    getattr(value, "__setstate__", vars(value).update)(state)
    return value
