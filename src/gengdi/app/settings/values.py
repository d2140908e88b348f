"""Reading and writing one value of the project file, in the form in which the file has it."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gengdi.core.punctuation import plain
from gengdi.core.settings import without_none
from gengdi.core.shapes import Entries, File, Group, Many, Shape, spelled_out
from gengdi.workflow.keys import (
    Key,
    as_code,
)

LIST_MARKS = "[,，、;；]"
MAX_INTEGER = 2**63  # TOML has no larger one.


def typed_number(text: str) -> Any:
    """Also from a Chinese keyboard. Text that is no number stays, for validation to name."""
    digits = "".join(map(plain, text)).strip()
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", digits):
        digits = digits.replace(",", "")
    with suppress(ValueError):
        if abs(number := int(digits)) < MAX_INTEGER:
            return number
    with suppress(ValueError):
        return float(digits)
    return text.strip() or None


def typed_numbers(text: str) -> list[Any]:
    """A dash between two numbers parts them too, as in a depth of 0-20."""
    parts = re.split(r"[,;\s~]+|(?<=\d)-", "".join(map(plain, text)))
    return [typed_number(part) for part in parts if part]


def typed_code(text: str) -> int | str:
    code = as_code("".join(map(plain, text)).strip())
    return code if isinstance(code, int) else text.strip()


def shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return "; ".join(f"{name}: {shown(part)}" for name, part in value.items())
    if isinstance(value, float) and math.isfinite(value) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def written_like(old: Any, shape: Shape, parts: Any) -> Any:
    """A list or table in its short form, unless the file has spelled it out. None if empty."""
    match shape:
        case _ if not parts:
            return None
        case File() if len(parts) == 1 and not isinstance(old, list):
            return parts[0]
        case Many() if len(parts) == 1 and not isinstance(old, list | None):
            return parts[0]
        case Many(Group() as item) if isinstance(old, list) and {*map(type, old)} == {dict}:
            # Tables with headers of their own cannot have a plain path among them.
            return [spelled_out(item, part) for part in parts]
        case Group(short_key=lone) | Entries(for_all=lone):
            # A list of sheets by itself could be taken for a list of layers.
            if (
                [*parts] == [lone]
                and not isinstance(old, dict)
                and not isinstance(parts[lone], list)
            ):
                return parts[lone]
    return parts


@dataclass
class Place:
    """Where a value stands. Setting None removes it."""

    key: Key
    """With the short forms spelled out, as in findings."""
    get: Callable[[], Any]
    set: Callable[[Any], Any]

    def parts(self, shape: Shape) -> Any:
        return spelled_out(shape, self.get())

    def set_parts(self, shape: Shape, parts: Any) -> None:
        self.set(written_like(self.get(), shape, parts))

    def member(self, shape: Group | Entries, name: str) -> "Place":
        def put(value: Any) -> None:
            self.set_parts(shape, without_none(self.parts(shape) | {name: value}))

        return Place((*self.key, name), lambda: self.parts(shape).get(name), put)

    def item(self, shape: Many | File, index: int) -> "Place":
        """The one after the last is a new item."""

        def put(value: Any) -> None:
            parts = self.parts(shape)
            middle = [] if value is None else [value]
            self.set_parts(shape, [*parts[:index], *middle, *parts[index + 1 :]])

        return Place((*self.key, index), lambda: next(iter(self.parts(shape)[index:]), None), put)
