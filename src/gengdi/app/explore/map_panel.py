"""The map with its choice of layers, its legends, its swipe and the card of a cell."""

from collections.abc import Iterable, Sequence

from nicegui import ui
from nicegui.events import GenericEventArguments

from gengdi.app import widgets
from gengdi.app.explore.atlas import Atlas, Sheet, full_title
from gengdi.app.explore.cell import Facts
from gengdi.app.explore.position import Position
from gengdi.app.explore.stored import Outlook
from gengdi.app.maps.view import MapView, Pane
from gengdi.app.workbench import Workbench
from gengdi.core import Message, Text
from gengdi.report.gis.layers import Category

CARD_PIXELS = 300


def choice(bench: Workbench, label: Text, options: dict, value: object = None) -> ui.select:
    return widgets.select(bench, label, options, value).props("bg-color=white")


class MapPanel:
    def __init__(self, bench: Workbench, atlas: Atlas, position: Position) -> None:
        self._bench, self._atlas, self._position = bench, atlas, position
        self._shown: dict[Pane, Sheet | None] = {}
        self._is_drawing = False
        corners = tuple(map(float, (*atlas.plane.to_map(0, 0), *atlas.plane.to_map(1, 1))))
        if position.plane != corners:
            position.plane, position.view = corners, ()
        with ui.element("div").classes("map-tools"):
            self._tools()
        with ui.element("div").classes("map-frame"):
            self.view = MapView(bench, atlas.plane, position.view)
            self._hint = ui.label(bench.say(Message("app.explore.hint"))).classes("hint")
            self._legends = ui.element("div").classes("legends")
            self._card = ui.element("section").classes("cell").props("aria-live=polite")
            self._card.set_visibility(False)
        self.view.on("map-moveend", self._remember, ["center", "zoom"])
        self.view.show("base", atlas.backdrop)
        self.view.show_zones(atlas.outlines)
        self.view.call("setOpacity", position.opacity)

    def _tools(self) -> None:
        bench, position = self._bench, self._position
        self._left = choice(bench, Message("app.explore.layer"), {})
        self._right = choice(bench, Message("app.explore.right_layer"), {})
        self._swipe = ui.switch(bench.say(Message("app.explore.compare"))).props("dense")
        self._swipe.set_visibility(len(self._atlas.sheets) > 1)
        for control in (self._left, self._right, self._swipe):
            control.on_value_change(self._choose)
        with ui.element("div").classes("opacity"):
            name = bench.say(Message("app.explore.opacity"))
            ui.label(name).classes("quiet")
            slider = ui.slider(min=0, max=1, step=0.1, value=position.opacity).props("dense")
            slider.props["aria-label"] = name
            slider.bind_value_to(position, "opacity")
            slider.on_value_change(lambda event: self.view.call("setOpacity", event.value))

    def _remember(self, event: GenericEventArguments) -> None:
        self._position.view = *event.args["center"], event.args["zoom"]

    def _name(self, sheet: Sheet) -> str:
        """A date's map needs no more than its title."""
        is_dated = sheet.layer in self._atlas.observed.values()
        return self._bench.say(full_title("" if is_dated else sheet.layer.group, sheet.title))

    def _choose(self) -> None:
        if self._is_drawing:
            return
        position, left = self._position, self._atlas.sheets[self._left.value]
        if left.kind != position.kind and left.bounds:
            self.view.call("bringIntoView", left.bounds)
        if not self._swipe.value:
            position.right = None
        else:
            position.right = self._right.value or self._atlas.counterpart(left).key
        position.kind = left.kind
        self.draw()

    def turn_right_side(self, before: Outlook) -> None:
        """A swipe between two scenarios of one year stays one, whichever is chosen."""
        atlas, position = self._atlas, self._position
        right = atlas.sheets.get(position.right or "")
        if right and right.outlook and position.outlook and right.outlook[1] == before[1]:
            scenario, year = position.outlook
            is_taken = right.kind == position.kind and right.outlook[0] == scenario
            wanted = right.kind, (before[0] if is_taken else right.outlook[0], year)
            alike = (s for s in atlas.sheets.values() if (s.kind, s.outlook) == wanted)
            position.right = next(alike, right).key

    def draw(self) -> None:
        """Shows the position's layers."""
        atlas, position = self._atlas, self._position
        left = atlas.sheet(position.kind, position.outlook)
        right = atlas.sheets.get(position.right or "")
        position.kind, self._is_drawing = left.kind, True
        names = {sheet.key: self._name(sheet) for sheet in atlas.offered(position.outlook)}
        self._left.set_options(names, value=left.key)
        label = Message("app.explore.left_layer" if right else "app.explore.layer")
        self._left.set_label(self._bench.say(label))
        names = {key: self._name(sheet) for key, sheet in atlas.sheets.items()}
        self._right.set_options(names, value=right and right.key)
        self._right.set_visibility(bool(right))
        self._swipe.value, self._is_drawing = bool(right), False
        panes: dict[Pane, Sheet | None] = {"left": left, "right": right}
        for pane, sheet in panes.items():
            if self._shown.get(pane) is not sheet:
                self.view.show(pane, sheet.painter if sheet else None)
        self._shown = panes
        self.view.call("showSwipe", right and [self._name(left), self._name(right)])
        self._draw_legends([left, right] if right and right.legend != left.legend else [left])

    def _entry(self, entry: Category) -> None:
        with ui.element("div").classes("entry"):
            if entry.colour:
                ui.element("i").style["background"] = entry.colour
            ui.label(self._bench.say(entry.title))

    def _draw_legends(self, sheets: Sequence[Sheet]) -> None:
        with self._legends.clear():
            for sheet in sheets:
                with ui.element("details").classes("legend").props("open"):
                    with ui.element("summary"):
                        title = sheet.title if sheets[1:] else Message("app.explore.legend")
                        ui.label(self._bench.say(title))
                    for entry in sheet.legend:
                        self._entry(entry)

    def hide_cell(self) -> None:
        self._card.set_visibility(False)
        self.view.highlight("place", None)

    def show_cell(self, place: Iterable[tuple[Text, Text]], facts: Facts, at: list[float]) -> None:
        say = self._bench.say
        rows = [(name, Category(value, "")) for name, value in place]
        with self._card.clear():
            with ui.element("header"):
                ui.label(say(Message("app.explore.cell"))).classes("panel-title")
                widgets.icon_button(self._bench, Message("app.close"), "close", self.hide_cell)
            for heading, lines in [("", rows), *facts.items()]:
                if heading:
                    ui.label(say(heading)).classes("heading")
                for name, value in lines:
                    with ui.element("div").classes("fact"):
                        if name:
                            ui.label(say(name)).classes("quiet")
                        self._entry(value)
            if not facts:
                ui.label(say(Message("app.explore.nothing_here"))).classes("heading")
        self._card.set_visibility(True)
        self._hint.set_visibility(False)
        self.view.call("panInside", at, {"paddingBottomRight": [CARD_PIXELS, 0], "animate": False})
