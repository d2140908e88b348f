"""Characters that a Chinese keyboard or a word processor puts in place of plain ones."""

import re
import unicodedata
from collections.abc import Iterator

LOOKALIKES = dict(zip("“”„「」‘’【】〔〕。、−–—", '"""""\'\'[][].,---', strict=True))
QUOTES = "“”„「」‘’＂＇"
LONG_TEXT = re.compile(r"\"\"\".*?\"\"\"|'''.*?'''", re.S)
TEXT_OR_COMMENT = re.compile(
    rf"""#.*|"(?:[^"\\]|\\.)*"|'[^']*'|(?P<curly>[{QUOTES}])[^"'{QUOTES}]*(?P<end>["'{QUOTES}])"""
)


def plain(character: str) -> str:
    """Nothing for an invisible one, and itself for one that has no plain form."""
    if unicodedata.category(character) == "Cf":
        return ""
    found = LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)
    return found if found.isascii() else character


def cures(text: str) -> str:
    """What to type for each lookalike in a text."""
    return ", and ".join(_cure(own) for own in dict.fromkeys(text) if plain(own) != own)


def _cure(character: str) -> str:
    code = f"U+{ord(character):04X}"
    if not (wanted := plain(character)):
        return f"delete the invisible character {code}"
    if wanted == " ":
        return f"type a plain space in place of the wide or non-breaking one ({code})"
    return f"type {wanted} in place of {character} ({code})"


def toml_cures(text: str) -> Iterator[str]:
    """For each line of TOML with such characters outside its texts and comments."""
    lines = LONG_TEXT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    for number, line in enumerate(lines, 1):
        quotes = "".join("".join(own.groups("")) for own in TEXT_OR_COMMENT.finditer(line))
        syntax = TEXT_OR_COMMENT.sub(" ", line)
        if '"' in syntax or "'" in syntax:  # a text that a curly quote was meant to close
            quotes, syntax = "".join(own for own in line if own in QUOTES), ""
        if found := cures(quotes + syntax):
            yield f"line {number}: {found}"
        if word := re.search(r"[\w-]*[\u4e00-\u9fff][\w-]*", syntax):
            yield f'line {number}: Chinese needs quotes, also as a key: write "{word[0]}"'
