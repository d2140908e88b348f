"""Lists and tables as rows that can be added and removed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import ui

from gengdi.app.settings import boxes
from gengdi.app.settings.boxes import Control, remover, small_button
from gengdi.app.settings.notes import Notes
from gengdi.app.settings.offers import known_names, offers_of
from gengdi.app.settings.picker import pick_paths
from gengdi.app.settings.style import line, stack
from gengdi.app.settings.values import Place, shown, typed_code
from gengdi.core import Message
from gengdi.core.shapes import Entries, Many, Number, Shape, Words, file_of

Editor = Callable[[Control, Shape, Callable[[], Any] | None], None]
"""Draws the control for a shape, with a button beside it."""


def _focus_last(rows: ui.element) -> None:
    for element in rows.default_slot.children[-1].descendants():
        if isinstance(element, ui.input | ui.select):
            element.props("autofocus")
            break


def _needs_row(control: Control, shape: Many | Entries) -> bool:
    return control.setting.field.is_required() and not control.place.parts(shape)


def item_rows(control: Control, shape: Many, editor: Editor, notes: Notes) -> None:
    place = control.place

    def put(index: int, value: Any) -> None:
        place.item(shape, index).set(value)
        if value is None:
            draw()

    def draw(new: int = 0) -> None:
        if rows.is_deleted:
            return
        with rows.clear():
            for index in range(len(place.parts(shape)) + new):
                item = replace(place.item(shape, index), set=partial(put, index))
                label = f"{control.label} {index + 1}"
                with stack():
                    inner = replace(control, place=item, label=label, default=None)
                    editor(
                        inner, shape.item, remover(control.bench, label, partial(put, index, None))
                    )
                    notes.add(item.key)
        notes.refresh()

    def add_row() -> None:
        draw(1)
        _focus_last(rows)

    async def add_files() -> None:
        if paths := await pick_paths(control.bench, control.label):
            place.set_parts(shape, [*place.parts(shape), *paths])
            draw()

    rows = stack()
    draw(int(_needs_row(control, shape)))
    with line():
        if file_of(shape.item):
            small_button(control.bench, Message("app.settings.add_files"), "folder_open", add_files)
        small_button(control.bench, Message("app.settings.add_row"), "add", add_row)


def _entry(control: Control, shape: Entries, name: str, editor: Editor, notes: Notes) -> None:
    """A row is written once it has both a name and a value."""
    place, waiting = control.place, None
    label = f"{control.label} {name}".strip()

    def get() -> Any:
        return place.member(shape, name).get() if name else waiting

    def put(value: Any) -> None:
        nonlocal waiting
        waiting = value
        if name:
            place.member(shape, name).set(value)
        elif value is not None and "lacking" not in box.classes:
            box.classes("lacking")
            ui.notify(control.say("app.settings.needs_name", what=what))

    def rename(typed: str | None) -> None:
        nonlocal name, waiting
        is_number = isinstance(shape.name, Number) or shape.name == Words("class")
        new = shown(typed_code(typed) if is_number and typed else typed)
        parts = place.parts(shape)
        if new != name and new in parts:
            ui.notify(control.say("app.settings.name_taken", name=new), type="negative")
        elif new and new != name:
            value, kept = get(), {k: v for k, v in parts.items() if k != name}
            notes.rename((*place.key, name), (*place.key, new))
            name = new
            box.classes(remove="lacking")
            if value is not None:
                place.set_parts(shape, kept | {name: value})

    def remove() -> None:
        put(None)
        row.delete()

    with line("top") as row:
        names = shape.name.names if isinstance(shape.name, Words) else None
        kind = names or ("year" if isinstance(shape.name, Number) else "name")
        what = control.say(f"app.settings.entry_{kind}")
        naming = replace(control, place=Place((), lambda: name, rename), label=what, default=None)
        box = boxes.words_box(naming, offers_of(control, names), known_names(control.bench, names))
        box.classes("entry-name").props["placeholder"] = what
        with stack():
            value = Place((*place.key, name), get, put)
            inner = replace(control, place=value, label=label, default=None)
            editor(inner, shape.value, remover(control.bench, label, remove))
            notes.add(value.key)


def entry_rows(control: Control, shape: Entries, editor: Editor, notes: Notes) -> None:
    def add() -> None:
        with rows:
            _entry(control, shape, "", editor, notes)
        _focus_last(rows)

    with stack() as rows:
        if shape.for_all:
            with line():
                ui.label(control.say("app.settings.for_all")).style("flex: 0 0 10rem")
                with stack():
                    every = control.place.member(shape, shape.for_all)
                    editor(replace(control, place=every), shape.value, None)
        for name in [""] if _needs_row(control, shape) else control.place.parts(shape):
            if name != shape.for_all:
                _entry(control, shape, name, editor, notes)
    small_button(control.bench, Message("app.settings.add_row"), "add", add)
