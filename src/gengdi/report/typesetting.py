"""Text as it goes on paper: its characters, its width and its lines."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

from gengdi.core import Text, translate

# XML cannot hold most of these, and fonts have no shape for the others.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
INVISIBLE = re.compile(r"[\u200b-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff]")
WIDE = r"\u2e80-\u9fff\uff00-\uffef\U00020000-\U0003ffff"
WORD = re.compile(rf"[（“]?(?:[{WIDE}]|[^ {WIDE}]+)[，。、；：）”]* *| +")
"""A line may break after each of these."""


def printable(text: Text, language: str) -> str:
    return INVISIBLE.sub("", UNPRINTABLE.sub(" ", translate(text, language)))


@lru_cache(maxsize=4096)
def _character_em(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1
    if character in " \N{NO-BREAK SPACE},.:;()-iljtfr":
        return 0.32
    return 0.75 if character.isupper() or character in "%mw" else 0.53


def width_em(text: str) -> float:
    """An estimate that holds for the usual fonts, in multiples of the font's size."""
    return sum(map(_character_em, text))


def wrapped(text: str, limit_em: float) -> list[str]:
    """A word may jut out to twice the limit. A longer one breaks, or it would dwarf its figure."""
    lines = [""]
    words = (word if width_em(word) > 2 * limit_em else [word] for word in WORD.findall(text))
    for word in chain.from_iterable(words):
        if lines[-1] and width_em(lines[-1] + word.rstrip()) > limit_em:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]
