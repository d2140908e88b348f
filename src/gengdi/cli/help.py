"""`--help` in Chinese. cyclopts assembles the English page, and each part is translated here."""

from typing import Any

from cyclopts.help import DefaultFormatter, HelpEntry, HelpPanel, InlineText
from rich.console import Console, ConsoleOptions
from rich.text import Text

from gengdi.core import Message, listing, sentences
from gengdi.core.help import help_text


def _chinese(english: InlineText | str | None) -> str:
    return help_text(str(getattr(english, "primary_renderable", english) or "")).zh


def _entry(entry: HelpEntry) -> HelpEntry:
    """The remarks join the description, as cyclopts would put English words before them."""
    description = sentences(
        _chinese(entry.description),
        Message("cli.choices", choices=listing(entry.choices, None)) if entry.choices else None,
        Message("cli.default", value=entry.default) if entry.default is not None else None,
        Message("cli.is_required") if entry.required else None,
    )
    remarks = {"choices": None, "default": None, "required": False}
    return entry.copy(description=Text(description.zh), metavar=_chinese(entry.metavar), **remarks)


class ChineseFormatter(DefaultFormatter):
    def render_usage(self, console: Console, options: ConsoleOptions, usage: Any) -> None:
        words = " ".join(map(_chinese, str(usage).split()))
        console.print(Text(Message("cli.usage", words=words).zh, "bold"), end="\n\n")

    def render_description(
        self, console: Console, options: ConsoleOptions, description: Any
    ) -> None:
        console.print(Text(_chinese(description)), end="\n\n")

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        entries = list(map(_entry, panel.entries))
        super().__call__(
            console, options, panel.copy(title=_chinese(str(panel.title)), entries=entries)
        )
