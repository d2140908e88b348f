"""A dialog to choose files or a folder of this machine. It shows names, and never contents."""

import os
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from nicegui import run, ui
from nicegui.events import GenericEventArguments

from gengdi.app import widgets
from gengdi.app.settings import folders
from gengdi.app.settings.style import add_style
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text

MAX_SHOWN = 300
TYPED = "(event) => emit(event.target.value)"


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


class _Picker:
    def __init__(self, bench: Workbench, title: Text, wants_folder: bool, several: bool) -> None:
        self.bench, self.wants_folder, self.several = bench, wants_folder, several
        self.folder, say = bench.folder, bench.say
        self.entries: list[folders.Entry] = []
        self.ticked: dict[Path, None] = {}
        self.boxes: dict[Path, ui.checkbox] = {}
        add_style()
        # The caller's own slot may be drawn again while the dialog is open.
        with ui.context.client.content, ui.dialog() as self.dialog, ui.card().classes("picker"):
            widgets.heading(bench, title)
            with ui.element("div").classes("line"):
                up = ui.button(icon="arrow_upward", on_click=lambda: self.show(self.folder.parent))
                up.props("flat dense").props["aria-label"] = say(Message("app.settings.up"))
                self.address = ui.input(say(Message("app.settings.address")))
                self.address.props("outlined dense").on("keydown.enter", self._follow_address)
                hint = "app.settings.filter_or_pattern" if several else "app.settings.filter"
                self.filter = ui.input(say(Message(hint)), on_change=self._list)
                self.filter.props("outlined dense autofocus debounce=150").classes("filter")
                self.filter.on("keydown.enter", self._take_filtered, js_handler=TYPED)
            with ui.element("div").classes("browser"):
                self.places, self.list = ui.element("div"), ui.element("div").classes("names")
            self.fault = ui.element("div")
            with ui.element("div").classes("line justify-end"):
                widgets.button(bench, Message("app.cancel"), self.dialog.close)
                self.accept = widgets.button(bench, "", self._accept, primary=True)

    def _row(self, name: str, icon: str, path: Path, opens: bool) -> None:
        row = ui.button(name, icon=icon, color=None).props("flat dense no-caps align=left")
        row.on_click(partial(self.show, path) if opens else partial(self._take, path))

    def _take(self, path: Path) -> None:
        """Once some files are ticked, a click on a name ticks that one too."""
        if self.ticked:
            self.boxes[path].value = path not in self.ticked
        else:
            self._submit([path])

    async def _take_filtered(self, event: GenericEventArguments) -> None:
        self.filter.value = event.args
        if len(found := self._found()) != 1 or _is_pattern(self.filter.value):
            await self._accept()
        elif found[0].is_folder:
            await self.show(self.folder / found[0].name)
        elif not self.wants_folder:
            self._take(self.folder / found[0].name)

    def _tick(self, path: Path) -> None:
        if self.ticked.pop(path, True):
            self.ticked[path] = None
        self._name_action()

    def _name_action(self) -> None:
        action = Message(
            "app.settings.choose_folder" if self.wants_folder else "app.settings.choose"
        )
        if self.ticked:
            action = Message("app.settings.choose_ticked", count=len(self.ticked))
        elif self.several and _is_pattern(self.filter.value):
            action = Message("app.settings.choose_pattern")
        self.accept.text = self.bench.say(action)

    def _found(self) -> list[folders.Entry]:
        text = self.filter.value.strip().casefold()
        return [
            entry
            for entry in self.entries
            if text in entry.name.casefold() or fnmatchcase(entry.name.casefold(), text)
        ]

    def _list(self) -> None:
        found = self._found()
        with self.list.clear():
            for name, is_folder in found[:MAX_SHOWN]:
                path = self.folder / name
                with ui.element("div").classes("line"):
                    if is_folder:
                        self._row(name, "folder", path, True)
                    elif self.wants_folder:
                        ui.label(name).classes("quiet q-pl-sm")
                    else:
                        self._row(name, "description", path, False)
                    if self.several and not is_folder:
                        self.boxes[path] = box = ui.checkbox(value=path in self.ticked).props(
                            "dense"
                        )
                        box.on_value_change(partial(self._tick, path)).props["aria-label"] = name
            if len(found) > MAX_SHOWN or not found:
                key = "app.settings.more_names" if found else "app.settings.no_names"
                ui.label(self.bench.say(Message(key, count=len(found)))).classes("quiet q-pa-sm")
        self._name_action()

    def _refuse(self, message: Message) -> None:
        with self.fault.clear():
            widgets.callout(self.bench, message, "error")

    async def show(self, folder: Path) -> None:
        try:
            self.entries = await run.io_bound(folders.entries, folder) or []
        except InputError as error:
            self._refuse(error.messages[0])
            return
        self.folder, self.address.value, self.filter.value = folder, str(folder), ""
        self.fault.clear()
        self._list()
        self.filter.run_method("focus")

    async def _follow_address(self) -> None:
        path = folders.located(self.address.value, self.folder)
        if await run.io_bound(folders.is_folder, path):
            await self.show(path)
        elif self.wants_folder:
            self._refuse(Message("app.settings.no_such_folder", path=path))
        elif (self.several and _is_pattern(str(path))) or await run.io_bound(os.path.exists, path):
            self._submit([path])
        else:
            self._refuse(Message("app.settings.no_such_path", path=path))

    async def _accept(self) -> None:
        typed = folders.located(self.address.value, self.folder)
        if self.ticked:
            self._submit(list(self.ticked))
        elif self.wants_folder and await run.io_bound(folders.is_folder, typed):
            self._submit([typed])
        elif self.several and _is_pattern(self.filter.value):
            self._submit([self.folder / self.filter.value.strip()])
        elif typed != self.folder:
            await self._follow_address()
        else:
            self._refuse(Message("app.settings.choose_a_file"))

    def _submit(self, paths: list[Path]) -> None:
        self.dialog.submit([folders.as_written(path, self.bench.folder) for path in paths])

    async def ask(self, start: str) -> list[str]:
        say, project = self.bench.say, self.bench.folder
        drives = await run.io_bound(folders.drives) or []
        with self.places:
            self._row(say(Message("app.settings.project_folder")), "work", project, True)
            self._row(say(Message("app.settings.home")), "home", Path.home(), True)
            for drive in drives:
                self._row(str(drive), "storage", drive, True)
        first = await run.io_bound(folders.nearest_folder, folders.located(start, project))
        await self.show(first or project)
        chosen = await self.dialog
        if not self.dialog.is_deleted:
            self.dialog.delete()
        return chosen or []


async def pick_path(
    bench: Workbench, title: Text = "", start: str = "", folder: bool = False
) -> str | None:
    """A file or a `folder`, as the project file should hold it. None if the user cancels.

    `bench.folder / path` is where it lies. The dialog opens at `start`, or beside it.
    """
    title = title or Message("app.settings.pick_folder" if folder else "app.settings.pick_file")
    return next(iter(await _Picker(bench, title, folder, False).ask(start)), None)


async def pick_paths(bench: Workbench, title: Text = "", start: str = "") -> list[str]:
    """As `pick_path`, but any number of files, or a pattern."""
    return await _Picker(bench, title or Message("app.settings.pick_file"), False, True).ask(start)
