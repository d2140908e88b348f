"""Every text that a user reads is a key with values, and its words are in a catalogue.

The key `geo.io.no_file` is in `gengdi/geo/io/messages.po`, a gettext file: `msgctxt` is the key,
`msgid` the English and `msgstr` the Chinese. Values fill the braces, as in `str.format`.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from numbers import Number
from typing import Any

LANGUAGES = ("en", "zh")
KEY = re.compile(r"([a-z_]+\.)+[a-z0-9_]+")


def read_entries(path: Traversable) -> list[tuple[str, str, str]]:
    """Each entry's key, English and Chinese."""
    from babel.messages.pofile import read_po

    with path.open("rb") as file:
        return [(str(e.context), str(e.id), str(e.string)) for e in read_po(file) if e.id]


@cache
def catalogue(package: str) -> dict[str, dict[str, str]]:
    """Each key's text by language. A catalogue is read when its first message is shown."""
    entries = read_entries(files("gengdi").joinpath(*package.split("."), "messages.po"))
    return {key: {"en": english, "zh": chinese} for key, english, chinese in entries}


class Message:
    """A value may be a number, a text, a message or an error. Any other is taken as its `str`."""

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key = key
        self.values = {name: _as_value(value) for name, value in values.items()}

    def text(self, language: str) -> str:
        if not KEY.fullmatch(self.key):  # As in gettext, a text that is no key stands for itself.
            return self.key
        template = catalogue(self.key.rpartition(".")[0])[self.key][language]
        return template.format_map({k: translate(v, language) for k, v in self.values.items()})

    @property
    def en(self) -> str:
        return self.text("en")

    @property
    def zh(self) -> str:
        return self.text("zh")

    def __str__(self) -> str:
        return self.en

    def __repr__(self) -> str:
        return f"Message({self.en!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and self.en == other.en

    def __hash__(self) -> int:
        return hash(self.en)


Text = str | Message
"""A plain string is the user's own text, or a figure, and is the same in every language."""


class Joined(Message):
    """Texts in a row. Its key is the separator's. It is false if it has no part."""

    def __init__(self, separator: str, parts: Iterable[object]) -> None:
        super().__init__(separator)
        texts = (part if isinstance(part, Message) else str(part) for part in parts)
        self.parts = [text for text in texts if text]

    def text(self, language: str) -> str:
        # An empty text is no translation in gettext, so a separator stands between two bars.
        separator = super().text(language).strip("|")
        return separator.join(translate(part, language) for part in self.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)


class Translated(Message):
    """A message as it was stored, which needs no catalogue and so outlives its key."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__("")
        self.texts = texts

    def text(self, language: str) -> str:
        return self.texts[language]


@cache
def _quoted_patterns() -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.*?)", re.escape(english)), re.S), chinese)
        for _, english, chinese in read_entries(files("gengdi.core") / "quoted.po")
    ]


class Quoted(Message):
    """English that is no message: a library's complaint, or a model's name in `summary.json`.

    Their Chinese is that of the first entry of `core/quoted.po` that fits them, and a part called
    `cause` is looked up in its turn. Words that fit no entry are shown as they are.
    """

    def __init__(self, words: object) -> None:
        super().__init__("")
        self.words = str(words)

    def text(self, language: str) -> str:
        for pattern, chinese in _quoted_patterns() if language == "zh" else ():
            if match := pattern.fullmatch(self.words):
                parts = match.groupdict().items()
                return chinese.format_map(
                    {k: Quoted(v).zh if k == "cause" else v for k, v in parts}
                )
        return self.words


def _as_value(value: Any) -> Any:
    if isinstance(value, Exception):
        # The one argument of an OSError that gengdi raises is a message.
        is_ours = len(value.args) == 1 and isinstance(value.args[0], Message)
        return value.args[0] if is_ours else Quoted(value)
    return value if isinstance(value, Number | str | Message) else str(value)


def translate(text: Any, language: str) -> Any:
    return text.text(language) if isinstance(text, Message) else text


def as_message(key: str | Message, values: dict[str, Any]) -> Message:
    return key if isinstance(key, Message) else Message(key, **values)


def sentences(*parts: Text | None) -> Message:
    """A paragraph of those that are not empty."""
    return Joined("core.sentence_separator", filter(None, parts))


def listing(items: Iterable[object], limit: int | None = 12) -> Message:
    """The first few of some values, or with None all of them."""
    values = list(items)
    shown = Joined("core.list_separator", values[:limit])
    if limit is None or len(values) <= limit:
        return shown
    return Message("core.and_more", items=shown, count=len(values) - limit)


NONE = Message("core.none")
"""For an empty list: `listing(names) or NONE`."""


class Notes(list[Message]):
    """What gengdi did to an input or assumed about it, each once."""

    def add(self, key: str | Message, /, **values: Any) -> None:
        if (note := as_message(key, values)) not in self:
            self.append(note)
