"""Pieces of what the commands print."""

from collections.abc import Iterable

from gengdi.core import Message, listing
from gengdi.report.blocks import Block, Paragraph


def note_blocks(notes: Iterable[Message]) -> list[Block]:
    return [Paragraph(Message("core.note", note=note)) for note in notes]


def layer_names(layers: Iterable[tuple[str, bool]]) -> Message:
    """From each layer's name, and whether it holds categories."""
    names = (Message("report.categorical", name=name) if coded else name for name, coded in layers)
    return listing(names, 40)
