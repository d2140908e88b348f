"""The keys that the page changes: the project file's, or until there is one, the proposal's."""

import os
from collections.abc import Callable, Sequence

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.workflow.keys import Keys, differences, texts_in, value_at
from gengdi.workflow.scan.proposal import Preview, Proposal
from gengdi.workflow.scan.roles import (
    ROLES,
    Place,
    Use,
    target_year,
    uses_in,
    with_use,
    without,
    years_in,
)

TARGET_YEARS = ("change", "years")


class Editor:
    def __init__(self, bench: Workbench, proposal: Proposal, redraw: Callable[[], None]) -> None:
        self.bench, self.proposal, self.redraw = bench, proposal, redraw
        self.is_draft = not bench.file.exists
        self.added: list[Place] = []
        """The files that the user has just picked, which wait for a role."""
        self.focus: Place | None = None
        """The file whose row gets the keyboard's focus when it is drawn in its new group."""

    @property
    def keys(self) -> Keys:
        return self.proposal.keys if self.is_draft else self.bench.file.keys

    def preview(self, place: Place) -> Preview | None:
        return self.proposal.previews.get(place)

    def set_keys(self, keys: Keys) -> bool:
        if not self.is_draft:
            changes = differences(self.keys, keys)
            return not changes or widgets.save(self.bench, changes)
        self.proposal.keys, years = keys, years_in(keys)
        self.proposal.is_edited = True
        if years and min(value_at(keys, TARGET_YEARS) or [0]) <= years[-1]:
            keys.setdefault("change", {})["years"] = [target_year(years)]
        return True

    def replace(self, old: Sequence[Use], new: Sequence[tuple[str, Keys]] = ()) -> bool:
        """Takes some uses away and gives others, in one edit."""
        keys = without(self.keys, old)
        for name, entry in new:
            if name == "map" and int(entry["year"]) in years_in(keys):
                text = Message("app.start.year_taken", year=entry["year"])
                ui.notify(self.bench.say(text), type="warning")
                return False
            use = Use(ROLES[name], (), entry)
            if any(other[::2] == use[::2] for other in uses_in(keys)):
                continue
            preview = self.preview(use.place)
            keys = with_use(keys, use.role, entry, preview.resolution if preview else None)
        return self.set_keys(keys)

    def other_uses(self) -> dict[Place, str]:
        """The folder's files that keys without a role name, such as a scenario's, by that key."""
        taken = [use.key for use in uses_in(self.keys)]
        named = {
            os.path.normpath(text): ".".join(part for part in key if isinstance(part, str))
            for key, text in texts_in(self.keys)
            if key != ("name",) and not any(key[: len(prefix)] == prefix for prefix in taken)
        }
        paths = {place: os.path.normpath(place.paths[0]) for place in self.proposal.previews}
        return {
            place: named[path].removesuffix(".path")
            for place, path in paths.items()
            if path in named
        }

    def unused(self) -> list[Place]:
        """Two entries may spell one file differently, and a pattern takes several."""
        places = {use.place for use in uses_in(self.keys)} | self.other_uses().keys()
        used = [(p.layer, preview.files) for p in places if (preview := self.preview(p))]
        previews = self.proposal.previews
        free = [
            place
            for place, preview in previews.items()
            if place not in places
            and (preview.kind or place in self.proposal.left_out)
            and not any(
                files & preview.files and (layer == place.layer or None in (layer, place.layer))
                for layer, files in used
            )
        ]
        parts = {Place((path,), p.layer) for p in free if len(p.paths) > 1 for path in p.paths}
        return sorted(set(free) - parts, key=lambda place: (not previews[place].kind, str(place)))
