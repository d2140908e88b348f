"""Fonts that have every character of a figure, so that none is drawn as an empty box."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from gengdi.core import InputError, listing

FONT_FILE, FAMILY = Path(__file__).with_name("sans.otf"), "gengdi Sans"


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()


@cache
def _family(path: str) -> str | None:
    """Makes a font known to matplotlib. None if it cannot draw with it, as with colour emoji."""
    try:
        name = font_manager.ttfFontProperty(FT2Font(path)).name
        font_manager.fontManager.addfont(path)
    except (NotImplementedError, RuntimeError):
        return None
    return name


def _font_files() -> Iterator[str]:
    yield str(FONT_FILE)
    yield font_manager.findfont("DejaVu Sans")
    # matplotlib's own list would lack a font that was installed after its first use.
    yield from sorted(font_manager.findSystemFonts())


def families(text: str) -> list[str]:
    """gengdi's font, which has the standard Chinese characters, and others for the rest."""
    missing = {ord(character) for character in text if unicodedata.category(character) != "Cc"}
    names: list[str] = []
    for path in _font_files():
        if (not names or missing & _characters(path)) and (name := _family(path)):
            names.append(name)
            missing -= _characters(path)
        if not missing:
            return names
    characters = listing(f"{chr(code)} (U+{code:04X})" for code in sorted(missing))
    raise InputError("report.figures.no_font", characters=characters)
