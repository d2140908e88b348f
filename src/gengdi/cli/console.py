"""Text, tables and progress bars on the terminal."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from gengdi.cli.language import LANGUAGE
from gengdi.core import Message, Text, progress, translate
from gengdi.core.language import readable_language
from gengdi.report import blocks


def _console(stderr: bool = False) -> Console:
    # Markup is off, as users' names may hold square brackets and colons.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def language_of(stream: TextIO) -> str:
    return readable_language(LANGUAGE.get(), stream)


def show_cursor() -> None:
    """Progress bars hide it while they are shown."""
    _console(stderr=True).show_cursor()


@contextmanager
def progress_bars() -> Iterator[None]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console, language = _console(stderr=True), language_of(sys.stderr)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        @contextmanager
        def bar_for(label: Text, total: int | None) -> Iterator[progress.Advance]:
            bar = bars.add_task(translate(label, language), total=total)
            try:
                yield lambda: bars.advance(bar)
            finally:
                bars.remove_task(bar)

        with progress.listening(bar_for):
            yield


def show_errors(problems: Sequence[Message]) -> None:
    for problem in problems:
        line = Message("cli.error", problem=problem).text(language_of(sys.stderr))
        # A problem that is a question or a sentence brings its own stop.
        _console(stderr=True).print(re.sub(r"(?<=[.?。？])[.。]$", "", line), style="red")


def _shown(text: Text) -> str:
    return str(translate(text, language_of(sys.stdout)))


def _print_table(table: blocks.Table) -> None:
    printed = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, cell in enumerate(blocks.cells_of(table.header)):
        printed.add_column(
            _shown(cell.text), justify="right" if position else "left", overflow="fold"
        )
    for row in table.rows:
        printed.add_row(*(_shown(cell.text) for cell in blocks.cells_of(row)))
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
            _console().print(_shown(block.text))
