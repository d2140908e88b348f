"""Text, tables and progress bars on the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table

from gengdi.core import Message, Text, progress
from gengdi.report import blocks


def _console(stderr: bool = False) -> Console:
    # Markup is off, as users' names may hold square brackets and colons.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def show_cursor() -> None:
    """Progress bars hide it while they are shown."""
    _console(stderr=True).show_cursor()


@contextmanager
def progress_bars() -> Iterator[None]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = _console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        @contextmanager
        def bar_for(label: Text, total: int | None) -> Iterator[progress.Advance]:
            bar = bars.add_task(str(label), total=total)
            try:
                yield lambda: bars.advance(bar)
            finally:
                bars.remove_task(bar)

        with progress.listening(bar_for):
            yield


def show_errors(problems: Sequence[Message]) -> None:
    for problem in problems:
        _console(stderr=True).print(Message("cli.error", problem=problem).en, style="red")


def _print_table(table: blocks.Table) -> None:
    printed = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, cell in enumerate(blocks.cells_of(table.header)):
        printed.add_column(str(cell.text), justify="right" if position else "left", overflow="fold")
    for row in table.rows:
        printed.add_row(*(str(cell.text) for cell in blocks.cells_of(row)))
    console = _console()
    if not console.is_terminal:
        console.width = 1000
    console.print(printed, soft_wrap=False)


def show(content: Iterable[blocks.Block]) -> None:
    """Prints the paragraphs and the tables, and leaves out the other blocks."""
    for block in blocks.walk(content):
        if isinstance(block, blocks.Table):
            _print_table(block)
        elif isinstance(block, blocks.Paragraph):
            _console().print(str(block.text))
