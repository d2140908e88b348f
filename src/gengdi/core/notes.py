"""What gengdi did to an input or assumed about it."""

from typing import Any

from gengdi.core.messages import Message, as_message


class Note(Message):
    """A note whose words are not in a catalogue yet."""

    def __init__(self, en: str, zh: str) -> None:
        super().__init__("", en=en, zh=zh)

    def text(self, language: str) -> str:
        return str(self.values[language])


class Notes(list[Message]):
    def add(self, key: str | Message, chinese: str | None = None, /, **values: Any) -> None:
        note = Note(str(key), chinese) if chinese else as_message(key, values)
        if note not in self:
            self.append(note)
