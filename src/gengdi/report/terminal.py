"""Pieces of what the commands print."""

from collections.abc import Callable, Iterable

from gengdi.core import Message, listing
from gengdi.report.blocks import Block, Paragraph
from gengdi.report.numbers import MIN_DECIMALS, PER_HECTARE


def note_blocks(notes: Iterable[Message]) -> list[Block]:
    return [Paragraph(Message("core.note", note=note)) for note in notes]


def area_figure(hectares: float, area_unit: str, decimals: int = 0) -> str:
    """As precise in any unit as hectares are with these decimals."""
    return f"{hectares * PER_HECTARE[area_unit]:,.{decimals + MIN_DECIMALS[area_unit]}f}"


def column_name(title: Callable[[str], Message], column: str, area_unit: str) -> Message:
    """In English it is a CSV file's column, such as `lost_ha`, with the unit that is printed."""
    stem, _, unit = column.rpartition("_")
    if unit not in ("ha", "kg"):
        return title(column)
    key = f"report.printed_{area_unit if unit == 'ha' else unit}"
    return Message(key, name=title(stem))


def layer_names(layers: Iterable[tuple[str, bool]]) -> Message:
    """From each layer's name, and whether it holds categories."""
    names = (Message("report.categorical", name=name) if coded else name for name, coded in layers)
    return listing(names, 40)
