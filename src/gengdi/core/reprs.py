"""Short reprs, for objects that hold whole maps, tables or many settings."""

import reprlib
import textwrap
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

MAX_LENGTH = 700


class _Outline(reprlib.Repr):
    def repr_instance(self, x: Any, level: int) -> str:
        kind = type(x).__name__
        if isinstance(x, dict):
            return self.repr_dict(x, level)
        if hasattr(type(x), "model_fields"):
            names = [name for name in type(x).model_fields if name in x.model_fields_set]
        elif is_dataclass(x):
            names = [field.name for field in fields(x)]
        elif isinstance(x, PurePath):
            return repr(x.name)
        elif shape := getattr(x, "shape", None):
            return f"<{kind} {' x '.join(map(str, shape))}>"
        else:
            return super().repr_instance(x, level)
        if level <= 0:
            return f"{kind}(...)"
        parts = (f"{name}={self.repr1(getattr(x, name), level - 1)}" for name in names)
        return f"{kind}({', '.join(parts)})"


def short_repr(value: Any) -> str:
    """A dataclass's fields, or the keys that settings were given, with the size of each array."""
    outline = _Outline()
    outline.maxother = outline.maxstring = 60
    outline.maxdict = 20
    for depth in (3, 2, 1):
        outline.maxlevel = depth
        if len(text := outline.repr(value)) <= MAX_LENGTH:
            return text
    return textwrap.shorten(text, MAX_LENGTH, placeholder=" ...)")
