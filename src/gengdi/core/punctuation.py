"""Characters that a Chinese keyboard or a word processor puts in place of plain ones."""

import re
import unicodedata
from collections.abc import Iterator

from gengdi.core.messages import Joined, Message

LOOKALIKES = dict(zip("“”„「」‘’【】〔〕。、−–—", '"""""\'\'[][].,---', strict=True))
QUOTES = "“”„「」‘’＂＇"
MULTILINE_STRING = re.compile(r"\"\"\".*?\"\"\"|'''.*?'''", re.S)
STRING_OR_COMMENT = re.compile(
    rf"""#.*|"(?:[^"\\]|\\.)*"|'[^']*'|(?P<curly>[{QUOTES}])[^"'{QUOTES}]*(?P<end>["'{QUOTES}])"""
)


def plain(character: str) -> str:
    """The ASCII form: nothing for an invisible character, and itself for one that has none."""
    if unicodedata.category(character) == "Cf":
        return ""
    normalised = LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)
    return normalised if normalised.isascii() else character


def corrections(text: str) -> Message:
    """What to type for each lookalike in a text. The message is false if there is none."""
    lookalikes = (character for character in dict.fromkeys(text) if plain(character) != character)
    return Joined("core.correction_separator", map(_correction, lookalikes))


def _correction(character: str) -> Message:
    code = f"U+{ord(character):04X}"
    if not (wanted := plain(character)):
        return Message("core.delete_invisible", code=code)
    if wanted == " ":
        return Message("core.type_plain_space", code=code)
    return Message("core.type_instead", wanted=wanted, typed=character, code=code)


def toml_corrections(text: str) -> Iterator[tuple[int, Message]]:
    """Line numbers and corrections, for such characters outside TOML's strings and comments."""
    lines = MULTILINE_STRING.sub(lambda match: "\n" * match[0].count("\n"), text).split("\n")
    for number, line in enumerate(lines, 1):
        quotes = "".join("".join(match.groups("")) for match in STRING_OR_COMMENT.finditer(line))
        syntax = STRING_OR_COMMENT.sub(" ", line)
        if '"' in syntax or "'" in syntax:  # A curly quote was meant to close this string.
            quotes, syntax = "".join(character for character in line if character in QUOTES), ""
        if correction := corrections(quotes + syntax):
            yield number, correction
        if word := re.search(r"[\w-]*[\u4e00-\u9fff][\w-]*", syntax):
            yield number, Message("core.quote_chinese", word=word[0])
