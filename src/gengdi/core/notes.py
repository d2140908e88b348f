"""What gengdi did to an input or assumed about it."""

from typing import Any

from gengdi.core.messages import Message, as_message


class Notes(list[Message]):
    def add(self, key: str | Message, /, **values: Any) -> None:
        if (note := as_message(key, values)) not in self:
            self.append(note)
