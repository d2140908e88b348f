"""What a scan hands over. It is plain data, so that the app can hold it without GDAL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gengdi.core import Message, Text
from gengdi.workflow.keys import Changes, Key, Keys
from gengdi.workflow.scan.roles import Place, held_back, uses_in


@dataclass(frozen=True)
class Answer:
    label: Text
    uses: Sequence[tuple[str, Keys]] = ()
    """Roles, each with its entry. They replace the uses of the files that are asked about."""
    changes: Changes = field(default_factory=dict)


@dataclass
class Question:
    key: Key
    """Where it stands in the project file."""
    text: Message
    answers: Sequence[Answer] = ()
    about: Sequence[Place] = ()
    classes: Mapping[str, str] = field(default_factory=dict)
    """The names of the codes from which to choose the cropland."""
    shows: Place | None = None
    """The layer to look at, if it is none of those that the answers replace."""
    chosen: int | None = None
    stops_run: bool = False
    is_answered: bool = False


@dataclass(frozen=True)
class Preview:
    kind: str
    """As in `Glimpse`. Blank for a file that cannot be read."""
    facts: Text
    files: frozenset[str] = frozenset()
    """The absolute paths."""
    picture: str = ""
    """As a data URL."""
    key: Sequence[tuple[str, str, float]] = ()
    """A raster's codes, each with its colour in the picture and its share."""
    fields: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By role, what its entry would hold besides the path."""
    resolution: int | None = None
    """A cell size that suits it as a land map of parcels."""


@dataclass
class Proposal:
    keys: Keys = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    notes: list[tuple[Key, Message]] = field(default_factory=list)
    """What was concluded and from what, for the user to confirm."""
    left_out: dict[Place, Message] = field(default_factory=dict)
    previews: dict[Place, Preview] = field(default_factory=dict)
    is_edited: bool = False

    @property
    def is_empty(self) -> bool:
        return not (uses_in(self.keys) or self.questions)

    @property
    def can_run(self) -> bool:
        return not {"change", "soil", "crops"} <= held_back(self.keys).keys()

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions if not question.is_answered]

    @property
    def unused(self) -> dict[Place, Message]:
        used = {use.place for use in uses_in(self.keys)}
        return {place: reason for place, reason in self.left_out.items() if place not in used}
