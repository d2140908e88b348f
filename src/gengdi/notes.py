"""What gengdi did to an input or assumed about it, in both languages of the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    en: str
    zh: str


class Notes(list[Note]):
    def add(self, en: str, zh: str) -> None:
        if Note(en, zh) not in self:
            self.append(Note(en, zh))
