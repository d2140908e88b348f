"""Long work announces itself here; the command line listens and draws the bars."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

from gengdi.core.language import readable_language
from gengdi.core.messages import Message, Text

Advance = Callable[[], None]
Listener = Callable[[Text, int | None], AbstractContextManager[Advance]]
READING, WRITING = "reading", "writing"
"""The first and the last stage of a run. Those between them are named after its steps."""


class Watcher(Protocol):
    """Follows a whole run. The command line has none."""

    def expect(self, seconds: Mapping[str, float]) -> None:
        """Every stage in order, with a guess at its time if nothing is reused."""

    def begin(self, name: str) -> None: ...


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(label: Text | None, total: int | None = None) -> AbstractContextManager[Advance]:
    """A piece of work in `total` parts. Call the yielded function as each part ends."""
    listener = _listener.get()
    return listener(label, total) if listener and label else nullcontext(lambda: None)


def expect(seconds: Mapping[str, float]) -> None:
    if watcher := _watcher.get():
        watcher.expect(seconds)


def stage(name: str) -> None:
    """It lasts until the next begins."""
    if watcher := _watcher.get():
        watcher.begin(name)


def announce(note: Message, language: str = "en") -> None:
    """Prints a warning before long work. Ordinary notes are shown only after it."""
    line = Message("core.note", note=note).text(readable_language(language, sys.stderr))
    print(line, file=sys.stderr, flush=True)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
