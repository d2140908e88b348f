"""Faults in the user's input, and a way to report many of them at once."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from gengdi.core.messages import Message, Text, as_message

# PyTorch, LightGBM and GDAL report a failed allocation with exceptions of their own.
FAILED_ALLOCATION = re.compile(r"DefaultCPUAllocator|bad.alloc|out of memory|cannot allocate", re.I)


class InputError(ValueError):
    """Something the user can put right. Each problem names the file or key, and the cause."""

    def __init__(self, key: str | Message, /, *more: Message, **values: Any) -> None:
        self.messages = tuple(dict.fromkeys([as_message(key, values), *more]))
        super().__init__("\n".join(self.problems))

    @property
    def problems(self) -> tuple[str, ...]:
        """Each problem in English. `messages` has them in both languages."""
        return tuple(message.en for message in self.messages)

    def __reduce__(self) -> tuple[type, tuple[Message, ...], dict[str, Any]]:
        return type(self), self.messages, vars(self)


def located(where: Text, messages: Iterable[Message]) -> list[Message]:
    """Each under a file's or a key's name."""
    return [Message("core.at", where=where, problem=m) if where else m for m in messages]


class Problems:
    """Collects the faults of independent inputs, so that one run shows them all."""

    def __init__(self) -> None:
        self.found: list[Message] = []

    def add(self, key: str | Message, /, **values: Any) -> None:
        self.found.append(as_message(key, values))

    @contextmanager
    def collect(self, where: Text = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found += located(where, error.messages)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*self.found)


@contextmanager
def about(where: Text) -> Iterator[None]:
    """Faults raised inside go on under this file's or key's name."""
    try:
        yield
    except InputError as error:
        raise InputError(*located(where, error.messages)) from None


def machine_failure(error: Exception) -> Message | None:
    """What to say of a lack of memory or a failing disk. None for a fault of gengdi's."""
    if isinstance(error, MemoryError) or FAILED_ALLOCATION.search(str(error)):
        return Message("core.failed", cause=Message("core.out_of_memory"))
    return Message("core.failed", cause=error) if isinstance(error, OSError) else None
