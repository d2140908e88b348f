"""Long work announces itself here; the command line listens and draws the bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from gengdi.core.language import readable_language
from gengdi.core.messages import Message, Text

Advance = Callable[[], None]
Listener = Callable[[Text, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(label: Text | None, total: int | None = None) -> AbstractContextManager[Advance]:
    """A piece of work in `total` parts. Call the yielded function as each part ends."""
    listener = _listener.get()
    return listener(label, total) if listener and label else nullcontext(lambda: None)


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
