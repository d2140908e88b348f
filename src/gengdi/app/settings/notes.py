"""The places of a form at which findings stand."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.checking import Finding, dotted, is_under
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.workflow.keys import Key


class Fold(NamedTuple):
    keys: list[str]
    content: ui.element
    open: Callable[[], None]


class Notes:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._places: dict[str, ui.element] = {}
        self._folds: list[Fold] = []
        self._findings: list[Finding] = []
        self._shown: dict[ui.element, list[Message]] = {}

    def add(self, *keys: Key) -> None:
        """Makes the place for these keys here, unless the first has one already."""
        if (known := self._places.get(dotted(keys[0]))) is None or known.is_deleted:
            self._places |= dict.fromkeys(
                map(dotted, keys), ui.element("div").classes("stack notes")
            )

    def add_fold(self, keys: list[Key], content: ui.element, open_it: Callable[[], None]) -> None:
        self._folds.append(Fold([dotted(key) for key in keys], content, open_it))

    def rename(self, old: Key, new: Key) -> None:
        before, after = dotted(old), dotted(new)

        def moved(key: str) -> str:
            return after + key.removeprefix(before) if is_under(key, before) else key

        self._places = {moved(key): place for key, place in self._places.items()}
        self._folds = [fold._replace(keys=[*map(moved, fold.keys)]) for fold in self._folds]

    def show(self, findings: Iterable[Finding]) -> list[Finding]:
        """A new finding opens the folds around its field. No control is drawn again."""
        earlier, self._findings = self._findings, list(findings)
        new = [finding.key for finding in self._findings if finding not in earlier]
        self._folds = [fold for fold in self._folds if not fold.content.is_deleted]
        for fold in self._folds:  # The list grows by the folds within one that opens.
            if any(is_under(key, above) for key in new for above in fold.keys):
                fold.open()
        return self.refresh()

    def refresh(self) -> list[Finding]:
        """Returns the findings that have no place."""
        self._places = {key: place for key, place in self._places.items() if not place.is_deleted}
        wanted: dict[ui.element, list[Message]] = {place: [] for place in self._places.values()}
        rest = []
        for finding in self._findings:
            if keys := [key for key in self._places if is_under(finding.key, key)]:
                wanted[self._places[max(keys, key=len)]].append(finding.spelled)
            else:
                rest.append(finding)
        for place, problems in wanted.items():
            if problems != self._shown.get(place, []):
                with place.clear():
                    widgets.problems(self._bench, problems)
        self._shown = wanted
        return rest
