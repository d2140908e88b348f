"""Finding the keys that name land classes, by the mark in their settings' annotations."""

from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from gengdi.core.settings import Names, Settings, Written
from gengdi.workflow.keys import Keys
from gengdi.workflow.project import Project

Replace = Callable[[Any], list[Any]]
"""Gives the codes or names that are to stand in place of one."""


def _is_marked(kind: Any) -> bool:
    return get_origin(kind) is Annotated and Names("class") in kind.__metadata__


def _is_reference(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _replaced(kind: Any, value: Any, replace: Replace) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if _is_marked(kind):
        return [*replace(value), ""][0] if _is_reference(value) else value
    if origin is Annotated:
        written = (mark.written for mark in inner if isinstance(mark, Written))
        return _replaced(next(written, inner[0]), value, replace)
    if origin in (Union, UnionType):
        for choice in inner:
            value = _replaced(choice, value, replace)
    elif origin is list:
        items = value if isinstance(value, list) else [value]
        if _is_marked(inner[0]):
            items = [
                new for old in items for new in (replace(old) if _is_reference(old) else [old])
            ]
        else:
            items = [_replaced(inner[0], item, replace) for item in items]
        return items if isinstance(value, list) or len(items) != 1 else items[0]
    elif origin is dict and isinstance(value, dict):
        return {
            str(new): _replaced(inner[1], item, replace)
            for old, item in value.items()
            for new in (replace(old) if _is_marked(inner[0]) else [old])
        }
    elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Settings):
        fields = {f.alias or name: f.rebuild_annotation() for name, f in kind.model_fields.items()}
        return {key: _replaced(fields.get(key), item, replace) for key, item in value.items()}
    return value


def with_references(keys: Keys, replace: Replace) -> Keys:
    return _replaced(Project, keys, replace)


def references(keys: Keys) -> list[str]:
    found: list[str] = []

    def note(reference: Any) -> list[Any]:
        found.append(str(reference))
        return [reference]

    with_references(keys, note)
    return found
