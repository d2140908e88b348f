"""Text, tables and progress bars on the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from gengdi import progress
from gengdi.notes import Notes


def _console(stderr: bool = False) -> Console:
    # No markup: users' names may hold square brackets and colons.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str) -> None:
    _console().print(text)


def problems(found: Sequence[str]) -> None:
    for text in found:
        _console(stderr=True).print(f"error: {text}.", style="red")


def show_cursor() -> None:
    """Progress bars hide it while they are shown."""
    _console(stderr=True).show_cursor()


@contextmanager
def progress_bars() -> Iterator[None]:
    console = _console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        @contextmanager
        def show(label: str, total: int | None) -> Iterator[progress.Advance]:
            bar = bars.add_task(label, total=total)
            try:
                yield lambda: bars.advance(bar)
            finally:
                bars.remove_task(bar)

        with progress.listening(show):
            yield


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    laid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        laid.add_column(header, justify="right" if position else "left", overflow="fold")
    for row in rows:
        laid.add_row(*row)
    console = _console()
    if not console.is_terminal:
        console.width = 1000
    console.print(laid, soft_wrap=False)


def notes(found: Notes) -> None:
    for note in found:
        say(f"note: {note.en}")
