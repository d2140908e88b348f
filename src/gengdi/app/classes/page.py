"""The page of the classes. It shows each edit at once, and reads the maps again only if it must."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.classes.legends import LegendChoice
from gengdi.app.classes.rows import MAX_DATES, Rows, role_title, show_all_dates
from gengdi.app.classes.thumbnail import Thumbnail
from gengdi.app.jobs import Job
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message
from gengdi.land.settings import LandSettings
from gengdi.workflow.classes import edits
from gengdi.workflow.classes.inventory import Inventory, read_inventory, valid_part
from gengdi.workflow.classes.table import ClassTable, faults_of_land
from gengdi.workflow.keys import Keys, differences, section

STYLE = Path(__file__).with_name("classes.css").read_text("utf-8")
JOB = "classes"


def _show_unreadable(bench: Workbench, problems: Sequence[Message]) -> None:
    with widgets.panel(bench, Message("app.classes.unreadable")):
        widgets.problems(bench, problems)
        with ui.row():
            widgets.go(bench, Message("app.classes.add_maps"), "/", primary=False)
            widgets.button(bench, Message("app.classes.again"), ui.navigate.reload, "refresh")


class ClassPage:
    table: ClassTable

    def __init__(self, bench: Workbench) -> None:
        self.bench, self._year = bench, 0
        self._chosen: int | None = None
        self._history: list[Keys] = []
        self._job: Job | None = None
        self._keys_read: Keys = {}
        self._labels: Sequence[str] = ()
        self._body = ui.element("div").classes("class-body")
        with ui.element("div").classes("actions"):
            self._waiting = widgets.waiting(bench, Message("app.classes.reading"))
            ui.space()
            self._undo = widgets.button(bench, Message("app.classes.undo"), self._undo_last, "undo")
            self._undo.disable()
            widgets.go(bench, Message("app.classes.next"), "/settings")
        ui.timer(0.1, self._follow_job)
        earlier = bench.jobs.get(JOB)
        if earlier and earlier.result and self._is_valid(earlier.result):
            self._draw(earlier.result)
        else:
            self._read()
            with self._body, widgets.empty_state(bench, "palette", Message("app.classes.reading")):
                ui.spinner(size="lg")
        self._waiting.visible = False

    def _is_valid(self, inventory: Inventory) -> bool:
        return inventory.is_valid_for(self.bench.file.keys, self.bench.file.path)

    def _read(self) -> None:
        self._keys_read = self.bench.file.keys
        self._job = self.bench.start(JOB, read_inventory, self._keys_read, self.bench.file.path)
        self._waiting.visible = True

    def _follow_job(self) -> None:
        if not (job := self._job) or job.is_running:
            return
        if job.state == "cancelled":  # Another tab has begun to read.
            self._job = self.bench.jobs.get(JOB) if self.bench.jobs.get(JOB) is not job else None
            return
        self._job, self._waiting.visible = None, False
        if job.result:
            self._draw(job.result)
            if not self._is_valid(job.result):
                self._read()
        elif self._keys_read is not self.bench.file.keys:
            self._read()
        else:
            self._labels = ()
            with self._body.clear():
                _show_unreadable(self.bench, job.problems)

    def _table_of(self, inventory: Inventory) -> ClassTable:
        file = self.bench.file
        return ClassTable(inventory, file.keys, file.path, self.bench.run_language)

    def _draw(self, inventory: Inventory) -> None:
        bench, self.table = self.bench, self._table_of(inventory)
        # The fields stay where the classes do, as the user may be typing in one.
        if self._labels != self.table.legend.labels:
            self._labels, self._chosen = self.table.legend.labels, None
            self._year = self._year if self._year in inventory.areas else max(inventory.areas)
            with self._body.clear():
                self._legends = LegendChoice(self, self.table)
                self._remarks = ui.element("div").classes("remarks")
                with ui.element("div").classes("class-columns"):
                    with ui.element("section").classes("panel sheet"):
                        self._rows = Rows(self, self.table)
                        self._footer = ui.element("div").classes("footer")
                    with widgets.panel(bench):
                        self._map = Thumbnail(
                            bench, self.table, self._year, self._set_year, self._find
                        )
        self._show()

    def _show(self) -> None:
        self._legends.show(self.table)
        self._set_year(self._year)
        with self._remarks.clear():
            self._ask()
        with self._footer.clear():
            self._explain()

    def _ask(self) -> None:
        bench, table = self.bench, self.table
        widgets.problems(bench, table.problems)
        for code, doubt in table.doubts.items():
            with widgets.callout(bench, Message("app.classes.doubt", doubt=doubt), "warning"):
                for key, edit in (("is_class", edits.set_class), ("is_nodata", edits.set_nodata)):
                    answer = partial(self.apply, edit, code)
                    widgets.button(bench, Message(f"app.classes.{key}"), answer).props("dense")
        if table.problems:
            return
        if not table.legend.roles.get("cropland"):
            widgets.callout(bench, Message("app.classes.ask_cropland"), "warning")
        elif set(table.reserve) == {"closed"}:
            widgets.callout(bench, Message("app.classes.none_open"), "note")

    def _explain(self) -> None:
        bench, table, inventory = self.bench, self.table, self.table.inventory
        if (count := len(inventory.areas)) > MAX_DATES:
            title = Message("app.classes.all_dates", count=count)
            widgets.button(bench, title, lambda: show_all_dates(bench, table), "table_chart")
        if codes := [*table.settings.nodata, *sorted(inventory.codes.dropped)]:
            with ui.row().classes("items-center gap-2"):
                ui.label(bench.say(Message("app.classes.nodata_codes"))).classes("quiet")
                for code in dict.fromkeys(codes):
                    restore = partial(self.apply, edits.set_class, code)
                    title = Message("app.classes.restore", code=code)
                    widgets.button(bench, title, restore).props("dense")
        if not inventory.has_scale:
            widgets.callout(bench, Message("app.classes.no_scale"), "note")
        if inventory.has_parcels:
            ui.label(bench.say(Message("app.classes.with_ridges"))).classes("quiet")
        if notes := [note for note in inventory.notes if note.key != "geo.nodata.taken_for_nodata"]:
            title = Message("app.classes.notes", count=len(notes))
            with ui.expansion(bench.say(title)).props("dense"):
                for note in notes:
                    ui.label(bench.say(note)).classes("quiet")

    def _set_year(self, year: int) -> None:
        self._year = year
        self._rows.show(self.table, year)
        self._map.show(self.table, year, self._chosen)

    def select(self, position: int | None) -> None:
        if position != self._chosen:
            self._chosen = position
            self._rows.mark(position)
            self._map.show(self.table, self._year, position)

    def _find(self, position: int | None) -> None:
        self.select(position)
        if position is not None:
            self._rows.scroll_to(position)

    def _save(self, keys: Keys) -> bool:
        changes = differences(self.bench.file.keys, keys)
        if not (changes and widgets.save(self.bench, changes)):
            return False
        self.table = self._table_of(self.table.inventory)
        # A job that still runs is judged when it ends.
        if not self._is_valid(self.table.inventory) and not self._job:
            self._read()
        return True

    def apply(self, edit: Callable[..., Keys], *arguments: Any) -> None:
        before = self.bench.file.keys
        with self._body:  # The button that was pressed may be gone before a message is shown.
            try:
                if self._save(edit(self.table, *arguments)):
                    self._history.append(before)
            except InputError as error:
                ui.notify(self.bench.say(error.messages[0]), type="negative", multi_line=True)
        self._undo.enabled = bool(self._history)
        self._show()

    def rename(self, position: int, name: str) -> None:
        before = self.table.role(position)
        self.apply(edits.rename, position, name)
        if (role := self.table.role(position)) != before:
            title = self.table.legend.title(position)
            told = Message("app.classes.role_follows", name=title, role=role_title(role))
            ui.notify(self.bench.say(told))

    def _undo_last(self) -> None:
        if self._history and self._save(self._history[-1]):
            self._history.pop()
        self._undo.enabled = bool(self._history)
        if self._labels or not self._job:
            self._draw(self.table.inventory)


def build(bench: Workbench) -> None:
    ui.add_css(STYLE)
    keys, path = bench.file.keys, bench.file.path
    if not section(keys, "land").get("maps"):
        with widgets.empty_state(bench, "palette", Message("app.classes.no_land")), ui.row():
            widgets.go(bench, Message("app.classes.add_maps"), "/", primary=False)
            widgets.go(bench, Message("app.classes.next"), "/settings")
    elif valid_part(LandSettings, keys["land"], path):
        ClassPage(bench)
    else:
        _show_unreadable(bench, faults_of_land(keys, path))
