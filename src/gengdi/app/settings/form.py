"""A form for any settings class. Each edit is saved at once, and findings stand at their fields."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.checking import Finding, dotted
from gengdi.app.settings import boxes, offers
from gengdi.app.settings.boxes import Control, icon_button, small_button
from gengdi.app.settings.notes import Notes
from gengdi.app.settings.picker import pick_paths
from gengdi.app.settings.style import add_style
from gengdi.app.settings.values import Place, differences, shown, typed_code
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.core.help import help_text
from gengdi.core.settings import Settings
from gengdi.core.shapes import (
    Choice,
    Either,
    Entries,
    File,
    Group,
    Many,
    Number,
    Setting,
    Shape,
    Switch,
    Words,
    alternative_of,
    fits,
    settings_of,
    with_implied,
)
from gengdi.core.titles import setting_title
from gengdi.workflow.project_file import Key
from gengdi.workflow.steps import STEPS

EXAMPLE = re.compile(r"(, as|[，：:]?\s*(例如|如)?)\s*\{.*?\}")
Layers = tuple[Callable[[], Any], ...]


def _stack(classes: str = "") -> ui.element:
    return ui.element("div").classes(f"stack {classes}")


def _line(classes: str = "") -> ui.element:
    return ui.element("div").classes(f"line {classes}")


def _file_of(shape: Shape) -> File | None:
    """The file that a layer's short form names."""
    if isinstance(shape, Group) and (key := shape.short_key):
        shape = settings_of(shape.settings)[key].shape
    return shape if isinstance(shape, File) else None


class Form:
    def __init__(self, bench: Workbench, key: Key, on_edit: Callable[[], Any]) -> None:
        self.bench, self.key, self.on_edit = bench, key, on_edit
        self.notes = Notes(bench)
        self.is_sought: Callable[[Setting], bool] = lambda setting: False
        """Which settings to show, even if they would be folded."""
        self.defaults: Mapping[str, Any] = {}
        self.place = Place(key, lambda: bench.file.get(key), self._save)

    def _save(self, value: Any) -> None:
        # A section stays when its last key goes, as it switches its step on.
        changes = dict(differences(self.key, self.place.get() or {}, value or {}))
        if not isinstance(self.place.get(), dict | None):
            changes = {self.key: value or {}}
        with ui.context.client.content:
            if changes and widgets.save(self.bench, changes):
                self.on_edit()

    def show(self, findings: Iterable[Finding]) -> list[Finding]:
        """Puts each beside its field, and returns those that have none here."""
        return self.notes.show(findings)

    def _section_setting(self, setting: Setting) -> Setting | None:
        """A key with no help of its own, such as a scenario's, stands in for its section's."""
        section: Any = next((step.settings for step in STEPS if (step.name,) == self.key[:1]), None)
        stands_in = section and len(self.key) > 1 and not setting.field.description
        return settings_of(section).get(setting.key) if section and stands_in else None

    def _field(self, setting: Setting, place: Place, default: Any, layers: Layers) -> None:
        bench, title = self.bench, self.bench.say(setting_title(setting))
        description = setting.field.description
        if place.key[:-1] == self.key:
            default = self.defaults.get(setting.key, default)
        if above := self._section_setting(setting):
            description = above.field.description
            default = bench.file.get((self.key[0], setting.key), above.default)
        with ui.element("div").classes("field").props("role=group") as field:
            field.props["data-key"] = dotted(place.key)
            with ui.element("div"):
                required = "required" if setting.field.is_required() else ""
                ui.label(title).classes(f"field-title {required}")
                if title != setting.key:
                    ui.label(setting.key).classes("field-key")
            with _stack():
                self._editor(Control(bench, setting, place, title, default, layers), setting.shape)
                self.notes.add(place.key)
                if description:
                    words = EXAMPLE.sub("", " ".join(bench.say(help_text(description)).split()))
                    ui.label(words.replace("`", "")).classes("field-help")

    def _stray(self, place: Place, name: str) -> None:
        def remove() -> None:
            place.set(None)
            if place.get() is None:
                field.delete()

        with ui.element("div").classes("field") as field:
            field.props["data-key"] = dotted(place.key)
            ui.label(name).classes("field-title")
            with _stack():
                with _line():
                    ui.label(shown(place.get())[:300]).classes("misfit")
                    small_button(self.bench, Message("app.settings.remove"), "delete", remove)
                self.notes.add(place.key)

    def fields(
        self,
        shape: Group,
        place: Place,
        only: Collection[str] | None = None,
        without: Collection[str] = (),
        layers: Layers = (),
        has_button: bool = True,
    ) -> Callable[[], None]:
        """Draws the keys that matter. The result unfolds the others, or folds them again."""
        every, main = settings_of(shape.settings), shape.settings.main_keys
        if _file_of(shape):
            layers = (lambda: place.parts(shape), *layers)
        else:
            # A section's columns are those of the layer that it cannot do without.
            layers += tuple(
                partial(place.member(shape, key).parts, setting.shape)
                for key, setting in every.items()
                if isinstance(setting.shape, Group) and setting.field.is_required()
            )

        def draw(key: str) -> None:
            member, setting = place.member(shape, key), every[key]
            with slots[key].clear():
                self._field(setting, member, implied().get(key, setting.default), layers)

        def implied() -> dict[str, Any]:
            given = place.parts(shape)
            return {k: v for k, v in with_implied(shape.settings, given).items() if k not in given}

        def toggle(only_open: bool = False) -> None:
            is_opening = only_open or not rest.visible
            rest.visible = is_opening
            for key in folded:
                if is_opening and key not in slots:
                    with rest:
                        slots[key] = _stack()
                    draw(key)
            if button:
                button.icon = "expand_less" if is_opening else "expand_more"
                button.props["aria-expanded"] = str(is_opening).lower()
            self.notes.refresh()

        def put(value: Any) -> None:
            """A preset changes the defaults of other keys."""
            before = implied()
            outer.set(value)
            for key in {*before} ^ {*implied()}:
                if key in slots and key not in place.parts(shape) and not slots[key].is_deleted:
                    draw(key)

        outer, place = place, replace(place, set=put)
        given = place.parts(shape)
        keys = [key for key in only or dict.fromkeys([*main, *every]) if key in every]
        keys = [key for key in keys if key not in without]
        first = [
            key
            for key in keys
            if only or key in main or key in given or every[key].field.is_required()
            or self.is_sought(every[key])
        ]  # fmt: skip
        if not first and has_button and len(keys) <= 6:
            first = keys
        folded = [key for key in keys if key not in first]
        for name in given if only is None else ():
            if name not in every and name not in without:
                self._stray(place.member(shape, name), name)
        slots = {key: _stack() for key in first}
        for key in first:
            draw(key)
        button = None
        if folded and has_button:
            text = Message("app.settings.more", count=len(folded))
            button = small_button(self.bench, text, "expand_more", lambda: toggle())
            button.props["aria-expanded"] = "false"
        rest = _stack()
        rest.visible = False
        self.notes.add_fold([(*place.key, key) for key in folded], rest, partial(toggle, True))
        return toggle

    def _editor(
        self, control: Control, shape: Shape, more: Callable[[], Any] | None = None
    ) -> None:
        """`more` adds a button beside it."""
        place = control.place
        if not fits(shape, place.get()):
            return self._misfit(control, shape, more)
        if isinstance(shape, Group):
            return self._group(control, shape, more or (lambda: None))
        if more:
            with _line("top"):
                with _stack():
                    self._editor(control, shape)
                more()
            return None
        match shape:
            case Switch():
                boxes.switch_box(control)
            case Number():
                boxes.number_box(control, shape)
            case Words(names):
                boxes.words_box(control, self._offers(control, names), self._known(names))
            case Choice(words):
                options = {word: control.word(word) for word in words}
                boxes.choice_box(control, options, place.get(), place.set)
            case File():
                boxes.file_box(control, shape)
            case Either():
                self._either(control, shape)
            case Many() | Entries():
                self._collection(control, shape)
        return None

    def _known(self, names: str | None) -> dict[str, str]:
        return offers.known_names(self.bench, names)

    def _offers(self, control: Control, names: str | None) -> boxes.Offers | None:
        return partial(offers.offered, self.bench, names, control.layers) if names else None

    def _misfit(self, control: Control, shape: Shape, more: Callable[[], Any] | None) -> None:
        """A value that no control of this shape can hold stays until the user clears it."""

        def clear() -> None:
            control.place.set(None)
            if control.place.get() is None and not holder.is_deleted:
                with holder.clear():
                    self._editor(control, shape, more)

        with _stack() as holder, _line():
            ui.label(shown(control.place.get())[:300]).classes("misfit")
            small_button(self.bench, Message("app.settings.clear"), "backspace", clear)

    def _group(self, control: Control, shape: Group, more: Callable[[], Any]) -> None:
        place, lone = control.place, shape.short_key
        if not lone:
            with _line("top"):
                with _stack("inner"):
                    self.fields(shape, place, layers=control.layers)
                more()
            return

        def buttons() -> None:
            label = Message("app.settings.details", title=control.label)
            icon_button(self.bench, "tune", label, lambda: toggle())
            more()

        setting = settings_of(shape.settings)[lone]
        head = replace(control, place=place.member(shape, lone), default=None)
        if isinstance(setting.shape, File) and fits(setting.shape, head.place.get()):
            boxes.file_box(head, setting.shape, buttons)
        else:
            self._editor(head, setting.shape, buttons)
        self.notes.add(place.key, head.place.key)
        with _stack("inner"):
            toggle = self.fields(shape, place, None, [lone], control.layers, has_button=False)

    def _either(self, control: Control, shape: Either) -> None:
        """Its words are chosen at once, and any other alternative gets a control of its own."""
        place, others = control.place, [s for s in shape.shapes if not isinstance(s, Choice)]
        kinds: dict[Any, Shape] = {f"#{index}": other for index, other in enumerate(others)}
        options = {
            w: control.word(w) for s in shape.shapes if isinstance(s, Choice) for w in s.options
        }
        for key, other in kinds.items():
            kind = "file" if _file_of(other) else type(other).__name__.lower()
            options[key] = control.say(f"app.settings.kind_{kind}")
        current = alternative_of(shape, place.get())
        chosen = [next((key for key, other in kinds.items() if other is current), place.get())]
        left: dict[Any, Any] = {}

        def draw() -> None:
            with holder.clear():
                if chosen[0] in kinds:
                    self._editor(replace(control, default=None), kinds[chosen[0]])

        def choose(key: Any) -> None:
            left[chosen[0]], chosen[0] = place.get(), key
            place.set(left.get(key) if key in kinds else key)
            draw()
            self.notes.refresh()

        boxes.choice_box(control, options, chosen[0], choose)
        holder = _stack()
        draw()

    def _collection(self, control: Control, shape: Many | Entries) -> None:
        def put(value: Any) -> None:
            outer.set(value)
            if none and not none.is_deleted:
                none.visible = not outer.get()

        outer, none = control.place, None
        control = replace(control, place=replace(outer, set=put))
        match shape:
            case Entries():
                self._entries(control, shape)
            case Many(Number()):
                boxes.numbers_box(control, shape)
            case Many(Choice(words)):
                boxes.chips_box(
                    control, shape, {str(w): control.word(w) for w in words}, None, False
                )
            case Many(Words(names)):
                found = self._offers(control, names)
                boxes.chips_box(control, shape, self._known(names), found, names == "class")
            case _:
                self._items(control, shape)
        # Where leaving the key out means something else, an empty list says that there is none.
        empty: Any = {} if isinstance(shape, Entries) else []
        is_optional = control.setting.default is None and not control.setting.field.is_required()
        if is_optional and outer.key[-1] == control.setting.key and control.default != empty:
            none = ui.checkbox(control.say("app.settings.none"), value=outer.get() == empty)
            none.props("dense size=sm").classes("quiet").visible = not outer.get()
            none.on("click", lambda: outer.set(None if outer.get() == empty else empty), [])

    def _remover(self, label: str, action: Callable[[], Any]) -> Callable[[], Any]:
        text = Message("app.settings.remove_one", title=label)
        return partial(icon_button, self.bench, "delete_outline", text, action)

    def _items(self, control: Control, shape: Many) -> None:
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
                    with _stack():
                        inner = replace(control, place=item, label=label, default=None)
                        self._editor(
                            inner, shape.item, self._remover(label, partial(put, index, None))
                        )
                        self.notes.add(item.key)
            self.notes.refresh()

        async def add_files() -> None:
            if paths := await pick_paths(self.bench, control.label):
                place.set_parts(shape, [*place.parts(shape), *paths])
                draw()

        rows = _stack()
        draw()
        with _line():
            if _file_of(shape.item):
                small_button(
                    self.bench, Message("app.settings.add_files"), "folder_open", add_files
                )
            small_button(self.bench, Message("app.settings.add_row"), "add", lambda: draw(1))

    def _entry(self, control: Control, shape: Entries, name: str) -> None:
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

        def rename(typed: str | None) -> None:
            nonlocal name, waiting
            is_number = isinstance(shape.name, Number) or shape.name == Words("class")
            new = shown(typed_code(typed) if is_number and typed else typed)
            parts = place.parts(shape)
            if new != name and new in parts:
                ui.notify(control.say("app.settings.name_taken", name=new), type="negative")
            elif new and new != name:
                value, kept = get(), {k: v for k, v in parts.items() if k != name}
                self.notes.rename((*place.key, name), (*place.key, new))
                name = new
                if value is not None:
                    place.set_parts(shape, kept | {name: value})

        def remove() -> None:
            put(None)
            row.delete()

        with _line("top") as row:
            names = shape.name.names if isinstance(shape.name, Words) else None
            kind = names or ("year" if isinstance(shape.name, Number) else "name")
            what = control.say(f"app.settings.entry_{kind}")
            naming = replace(
                control, place=Place((), lambda: name, rename), label=what, default=None
            )
            box = boxes.words_box(naming, self._offers(control, names), self._known(names))
            box.classes("entry-name").props["placeholder"] = what
            if not name:
                box.props("autofocus")
            with _stack():
                value = Place((*place.key, name), get, put)
                inner = replace(control, place=value, label=label, default=None)
                self._editor(inner, shape.value, self._remover(label, remove))
                self.notes.add(value.key)

    def _entries(self, control: Control, shape: Entries) -> None:
        def add() -> None:
            with rows:
                self._entry(control, shape, "")

        with _stack() as rows:
            if shape.for_all:
                with _line():
                    ui.label(control.say("app.settings.for_all")).style("flex: 0 0 10rem")
                    with _stack():
                        every = control.place.member(shape, shape.for_all)
                        self._editor(replace(control, place=every), shape.value)
            for name in control.place.parts(shape):
                if name != shape.for_all:
                    self._entry(control, shape, name)
        small_button(self.bench, Message("app.settings.add_row"), "add", add)


def settings_form(
    bench: Workbench,
    settings_class: type[Settings],
    key: Key,
    only: Collection[str] | None = None,
    without: Collection[str] = (),
    on_edit: Callable[[], Any] = lambda: None,
    is_sought: Callable[[Setting], bool] = lambda setting: False,
    defaults: Mapping[str, Any] | None = None,
) -> Form:
    """The form for the table at `key`, which need not exist yet.

    `only` shows just these keys, unfolded and in this order. `on_edit` is called after each save.
    `defaults` are shown in place of the class's. For findings, pass a `Watch`'s to `show`.
    """
    add_style()
    form = Form(bench, key, on_edit)
    form.is_sought, form.defaults = is_sought, defaults or {}
    table = replace(form.place, get=lambda: v if isinstance(v := form.place.get(), dict) else {})
    with ui.element("div").classes("form"):
        form.fields(Group(settings_class), table, only, without)
    return form
