"""The text and tables of a report or of a command, drawn on a page. Figures are left out."""

from collections.abc import Iterable, Sequence

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.workbench import Workbench
from gengdi.core import Message, Text
from gengdi.report.blocks import (
    Block,
    Bullets,
    Cell,
    Heading,
    Paragraph,
    Row,
    Table,
    cells_of,
    walk,
)


def _row(bench: Workbench, row: Row | Sequence[Cell | Text], tag: str) -> None:
    with ui.element("tr"):
        for cell in cells_of(row):
            with ui.element(tag).classes(cell.style) as element:
                element.props["colspan"] = cell.span
                ui.label(bench.say(cell.text))
                if cell.small:
                    ui.label(bench.say(cell.small)).classes("small")


def _table(bench: Workbench, table: Table) -> None:
    with ui.element("div").classes("figures"), ui.element("table"):
        with ui.element("thead"):
            for header in filter(None, (table.groups, table.header)):
                _row(bench, header, "th")
        with ui.element("tbody"):
            for row in filter(None, (*table.rows, table.total)):
                _row(bench, row, "td")
    if table.caption:
        ui.label(bench.say(table.caption)).classes("quiet small")


def is_note(block: Block) -> bool:
    return isinstance(block, Paragraph) and getattr(block.text, "key", "") == "core.note"


def draw(bench: Workbench, blocks: Iterable[Block]) -> None:
    for block in walk(blocks):
        match block:
            case Paragraph(Message() as note) if is_note(block):
                widgets.callout(bench, note.values["note"], "note")
            case Paragraph(text, "warning" | "bad"):
                widgets.callout(bench, text, "warning")
            case Paragraph(text, "tested"):
                widgets.callout(bench, text, "note")
            case Paragraph(text, style):
                ui.label(bench.say(text)).classes(f"paragraph {style}")
            case Heading(text):
                ui.label(bench.say(text)).classes("panel-title")
            case Bullets(items, style):
                with ui.element("ul").classes(f"bullets {style}"):
                    for item in items:
                        with ui.element("li"):
                            ui.label(bench.say(item))
            case Table():
                _table(bench, block)
