"""The state of a trained model, under keys that stay when its class or attributes are renamed."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from gengdi.core.settings import Settings

C = TypeVar("C", bound=type)
State = dict[str, Any]

KINDS: dict[str, Any] = {}
"""The classes that a model file may hold, by the name that they have there."""


def attributes_of(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "__setstate__") and not isinstance(value, Settings):
        return value.__getstate__()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):  # This leaves out its cached properties.
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return vars(value)


def with_attributes(cls: Any, attributes: State) -> Any:
    """An instance that is made without calling `__init__`."""
    if issubclass(cls, tuple):
        return cls(**attributes)
    if issubclass(cls, Settings):
        return cls.model_construct(**attributes)
    value = object.__new__(cls)
    getattr(value, "__setstate__", vars(value).update)(attributes)
    return value


def stateful(kind: str, /, **attributes: str) -> Callable[[C], C]:
    """Lets a class be saved, and gives it `to_state` and `from_state`.

    Each keyword is a key in the file, and its value names the attribute to store there. The kind
    and the keys are part of the file format. Without keywords, the class has both methods itself.
    A state holds numbers, text, arrays, lists, tuples, dictionaries and other stateful objects.
    """

    def to_state(self: Any) -> State:
        values = attributes_of(self)
        return {key: values[name] for key, name in attributes.items()}

    def from_state(cls: type, state: State) -> Any:
        return with_attributes(cls, {name: state[key] for key, name in attributes.items()})

    def register(cls: Any) -> Any:
        if attributes:
            cls.to_state, cls.from_state = to_state, classmethod(from_state)
        cls._kind, KINDS[kind] = kind, cls
        return cls

    return register


def kind_of(value: Any) -> str | None:
    """A subclass has no kind until it declares one."""
    return vars(type(value)).get("_kind")
