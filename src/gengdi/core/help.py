"""The help of commands, flags and settings in Chinese.

Its English is in the docstrings. The packages' `help.po` files have their paragraphs as `msgid`,
so one that is edited loses its Chinese, and a test names it.
"""

from functools import cache
from pathlib import Path

from gengdi.core.messages import Message, Translated, read_entries


@cache
def chinese_help() -> dict[str, str]:
    catalogues = Path(__file__).parents[1].glob("*/help.po")
    return {english: chinese for path in catalogues for _, english, chinese in read_entries(path)}


def paragraphs(docstring: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in docstring.strip().split("\n\n")]


def help_text(docstring: str) -> Message:
    """A paragraph that has no Chinese stays in English."""
    chinese = (chinese_help().get(english, english) for english in paragraphs(docstring))
    return Translated({"en": docstring, "zh": "\n\n".join(chinese)})
