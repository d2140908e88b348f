"""A project's keys as they are typed: reading a value, applying changes, and finding them."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

Keys = dict[str, Any]
"""A project, or a table in it, before validation. Any part may be missing or wrong."""
Key = tuple[str | int, ...]
"""The way to a value, such as `("change", "restricted", 0, "path")`."""
Changes = Mapping[Key, Any]
"""Each key's new value, in TOML's types. None removes the key."""


def value_at(keys: Any, key: Key, default: Any = None) -> Any:
    for part in key:
        if not isinstance(keys, list if isinstance(part, int) else dict):
            return default
        try:
            keys = cast(Any, keys)[part]
        except LookupError:
            return default
    return keys


def section(keys: Keys, name: str) -> Keys:
    return keys[name] if isinstance(keys.get(name), dict) else {}


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def as_table(entry: Any) -> dict[str, Any]:
    """A layer may be given as its path alone."""
    return dict(entry) if isinstance(entry, dict) else {"path": entry}


def one_or_more(items: Any) -> Any:
    """A single item is written without its list, and an empty list is not written."""
    return (items[0] if isinstance(items, list) and len(items) == 1 else items) or None


def as_code(code: str) -> int | str:
    """A class code is written as a number, unless that would drop a leading zero or a digit."""
    return int(code) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", code) else code


def texts_in(value: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Every text of a project with its key, as a file may be named anywhere."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(inner, (*key, part))


def with_texts(value: Any, replace: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: with_texts(part, replace) for name, part in value.items()}
    if isinstance(value, list):
        return [with_texts(part, replace) for part in value]
    return replace(value) if isinstance(value, str) else value


def applied(keys: Keys, changes: Changes) -> Keys:
    """A copy with these changes, as `ProjectFile.edit` would make them."""
    keys = copy.deepcopy(keys)
    for (*way, name), value in changes.items():
        if value is None and value_at(keys, (*way, name)) is None:
            continue
        parent: Any = keys
        for part in way:
            if isinstance(parent, dict) and not isinstance(parent.get(part), dict | list):
                parent[part] = {}
            parent = parent[part]
        if value is None:
            del parent[name]
        elif isinstance(parent, list) and name == len(parent):
            parent.append(value)
        else:
            parent[name] = copy.deepcopy(value)
    return keys


def _list_differences(old: list[Any], new: list[Any], key: Key) -> dict[Key, Any]:
    """Items are changed, added or removed singly where possible, so that others' comments stay."""
    # Tables with headers of their own cannot have a plain value among them.
    is_mixed = {*map(type, old)} == {dict} != {*map(type, new)}
    if len(old) == len(new) and not is_mixed:
        return differences(dict(enumerate(old)), dict(enumerate(new)), key)
    if new[: len(old)] == old and not is_mixed:
        return {(*key, index): new[index] for index in range(len(old), len(new))}
    gone = (index for index in range(len(old)) if old[:index] + old[index + 1 :] == new)
    return next(({(*key, index): None} for index in gone), {key: new})


def differences(old: Any, new: Any, key: Key = ()) -> dict[Key, Any]:
    """The fewest changes that turn some keys into others."""
    if isinstance(old, dict) and isinstance(new, dict):
        parts = (differences(old.get(name), new.get(name), (*key, name)) for name in new | old)
        return {inner: value for part in parts for inner, value in part.items()}
    if isinstance(old, list) and isinstance(new, list) and old and new:
        return _list_differences(old, new, key)
    return {} if repr(old) == repr(new) else {key: new}
