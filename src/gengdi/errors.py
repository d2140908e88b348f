"""Faults in the user's input, and a way to report many of them at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user can put right. Each problem names the file or key, and the cause."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return type(self), self.problems


class Problems:
    """Collects the faults of independent inputs, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def collect(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._found += [f"{where}: {text}" if where else text for text in error.problems]

    def raise_any(self) -> None:
        if self._found:
            raise InputError(*self._found)


@contextmanager
def about(where: str) -> Iterator[None]:
    """Faults raised inside go on under this file's or key's name."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{where}: {text}" for text in error.problems)) from None


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few of some values, for a message."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
