"""Protected land, development zones and planned roads: their list, and drawing them."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from nicegui import run, ui

from gengdi.app import widgets
from gengdi.app.scenarios.canvas import Backdrop, draw_map, hatched
from gengdi.app.scenarios.editor import Editor, small_button
from gengdi.app.scenarios.reading import Wanted, read_footprints, state_of, wanted_layer
from gengdi.app.scenarios.rules import DEVELOPMENT, draw_rule, open_options
from gengdi.app.settings.picker import pick_path
from gengdi.core import Message, Text, listing
from gengdi.core.settings import without_none
from gengdi.geo.webmap.drawn import Sketch
from gengdi.land.settings import BASELINE
from gengdi.workflow.keys import as_list, as_table, one_or_more
from gengdi.workflow.planning.drawings import drawn_hectares, read_drawing, write_drawing
from gengdi.workflow.planning.files import path_to_write
from gengdi.workflow.planning.ground import Footprint
from gengdi.workflow.planning.scenarios import ScenarioKeys

GROUPS = {"protected": ("restricted",), "development": DEVELOPMENT, "roads": ("planned",)}
COLOURS = {
    "restricted": "#00604f",
    "encouraged": "#9b30b5",
    "required": "#b0104f",
    "planned": "#e65100",
}
BASELINES = -1
"""In place of an index: an area of the baseline's, to which the scenario's add."""


@dataclass
class Entry:
    key: str
    index: int
    keys: dict[str, Any]
    sketches: list[Sketch] | None = None
    """None unless it is a drawing."""
    stamp: str = ""
    """The cache key of its footprint, if it is no drawing."""

    @property
    def is_line(self) -> bool:
        return self.key == "planned"

    @property
    def file_name(self) -> Text:
        paths = (str(path).replace("\\", "/") for path in as_list(self.keys.get("path")))
        return listing((PurePosixPath(path).name for path in paths), 2)


class Plans:
    def __init__(self, editor: Editor, backdrop: Backdrop) -> None:
        self._editor, self._bench, self._ground = editor, editor.bench, editor.ground
        self._entries: list[Entry] = []
        self._chosen: list[Any] | None = None
        """A shape's key, entry and number."""
        self._target: Entry | None = None
        """The entry that the pen adds to, which may not be in the file yet."""
        self._masks: list[Any] = []
        self._shown_roads: set[str | None] = set()
        with ui.element("div").classes("plans") as self._root:
            self._list = ui.element("div").classes("plan-list")
            with ui.element("div").classes("plan-map"):
                self._bar = ui.element("div").classes("pen-bar")
                self._view = draw_map(self._bench, self._ground, backdrop, self._listen)
        self._draw_bar()

    def turn(self) -> None:
        """Shows the editor's scenario. The map keeps its position and zoom."""
        self._view.call("cancelSketch")
        self._chosen = self._target = None
        self._entries = []
        self._list.clear()
        self._draw_bar()
        self._refresh()

    def _refresh(self) -> None:
        with self._root:
            ui.timer(0, self._load, once=True)

    def _read_entries(self, scenario: ScenarioKeys) -> list[Entry]:
        entries = []
        if not scenario.is_baseline and scenario.stated("restricted") != []:
            kept = ScenarioKeys(scenario.file, BASELINE).entries("restricted")
            entries += [Entry("restricted", BASELINES, as_table(entry)) for entry in kept]
        for key in COLOURS:
            for index, keys in enumerate(map(as_table, scenario.entries(key))):
                sketches = read_drawing(keys, self._bench.folder, self._ground.grid)
                entries.append(Entry(key, index, keys, sketches))
        return entries

    async def _read(self) -> Wanted:
        """Returns the layers that are no drawings. The caller holds the lock."""
        wanted: Wanted = {}
        state = None
        while state != (state := (self._editor.scenario, self._bench.revision)):
            self._entries = await run.io_bound(self._read_entries, state[0]) or []
        for entry in self._entries:
            if entry.sketches is None:
                wanted |= (layer := wanted_layer(self._bench, entry.keys, entry.is_line))
                [entry.stamp] = layer
        return wanted

    async def _load(self) -> None:
        async with self._editor.lock:
            wanted = await self._read()
        self._draw_list()
        self._draw_sketches()
        self._draw_footprints()
        await read_footprints(self._bench, self._ground, wanted)
        self._draw_footprints()

    def _save(self, changes: Any) -> None:
        if widgets.save(self._bench, changes):
            self._choose(None)
        self._refresh()

    def _draw_list(self) -> None:
        bench, scenario = self._bench, self._editor.scenario
        self._sizes: list[tuple[Entry, ui.element]] = []
        with self._list.clear():
            for group, keys in GROUPS.items():
                title = bench.say(Message(f"app.scenarios.group_{group}"))
                with ui.element("section").classes("panel") as section:
                    section.props["aria-label"] = title
                    with ui.row().classes("items-center gap-1 no-wrap"):
                        label = ui.label(title).classes("panel-title swatch flex-1")
                        label.style(f"--colour: {COLOURS[keys[0]]}")
                        self._draw_buttons(keys[0])
                    entries = [entry for entry in self._entries if entry.key in keys]
                    if group == "roads" and not self._ground.road_driver:
                        key = "other_drivers" if self._ground.distances else "no_drivers"
                        widgets.callout(bench, Message(f"app.scenarios.roads_{key}"), "note")
                        widgets.go(bench, Message("app.scenarios.add_roads"), "/settings", False)
                    elif not entries:
                        about = Message(f"app.scenarios.about_{group}")
                        ui.label(bench.say(about)).classes("quiet text-xs")
                    for entry in entries:
                        self._draw_card(entry)
                    has_kept = not scenario.is_baseline and bench.file.get(("change", "restricted"))
                    if group == "protected" and has_kept and not scenario.stated("restricted"):
                        self._draw_lifting()

    def _draw_buttons(self, key: str) -> None:
        bench = self._bench
        draw = small_button(
            bench, Message("app.scenarios.draw"), lambda: self._draw_new(key), "edit"
        )
        draw.enabled = key != "planned" or bool(self._ground.distances)
        small_button(
            bench, Message("app.scenarios.import"), lambda: self._import(key), "folder_open"
        )

    def _draw_lifting(self) -> None:
        scenario = self._editor.scenario
        label = self._bench.say(Message("app.scenarios.keep_baselines"))
        box = ui.checkbox(label, value=scenario.stated("restricted") is None).props("dense")
        key = (*scenario.key, "restricted")
        box.on_value_change(lambda event: self._save({key: None if event.value else []}))

    def _draw_card(self, entry: Entry) -> None:
        bench, editor = self._bench, self._editor
        with ui.element("div").classes("plan").style(f"--colour: {COLOURS[entry.key]}"):
            with ui.row().classes("items-center gap-0 no-wrap"):
                ui.label(bench.say(entry.file_name)).classes("file-name")
                if entry.sketches is not None:
                    more = partial(self._begin, entry)
                    widgets.icon_button(bench, Message("app.scenarios.draw_more"), "add", more)
                if entry.index != BASELINES:
                    place = entry.key, entry.index
                    options = partial(open_options, editor, *place, self._refresh)
                    widgets.icon_button(bench, Message("app.scenarios.options"), "tune", options)
                    remove = partial(self._ask_to_remove, entry)
                    widgets.icon_button(
                        bench, Message("app.scenarios.remove_layer"), "close", remove
                    )
            self._sizes.append((entry, ui.element("div").classes("text-xs")))
            if entry.index == BASELINES or editor.scenario.inherits(entry.key):
                ui.label(bench.say(Message("app.scenarios.inherited"))).classes("quiet text-xs")
            if entry.index != BASELINES:
                draw_rule(editor, entry.key, entry.index, self._save)

    def _ask_to_remove(self, entry: Entry) -> None:
        def remove() -> None:
            made.close()
            self._save(self._editor.scenario.with_entry(entry.key, entry.index, None))

        title = Message("app.scenarios.remove_layer")
        with widgets.dialog(self._bench, title, "asking") as made:
            ui.label(self._bench.say(Message("app.scenarios.file_stays", file=entry.file_name)))
            widgets.dialog_buttons(self._bench, made, Message("app.scenarios.remove"), remove)

    def _draw_size(self, entry: Entry, footprint: Footprint | None) -> None:
        bench, parts = self._bench, list[Text]()
        if entry.sketches:
            parts = [Message("app.scenarios.shapes", count=len(entry.sketches))]
            hectares = math.nan if entry.is_line else drawn_hectares(entry.sketches, self._ground)
        elif footprint:
            hectares = footprint.hectares
            widgets.problems(bench, footprint.problems)
            if footprint.problems and entry.index != BASELINES:
                mend = partial(open_options, self._editor, entry.key, entry.index, self._refresh)
                small_button(bench, Message("app.scenarios.options"), mend, "tune").classes("mt-1")
        else:
            widgets.waiting(bench, Message("app.scenarios.reading_layer"))
            return
        parts += [] if math.isnan(hectares) else [self._editor.area(hectares)]
        ui.label(" · ".join(map(bench.say, parts))).classes("quiet")

    def _draw_footprints(self) -> None:
        known, masks, lines = state_of(self._bench).footprints, [], []
        for entry, box in self._sizes:
            if not box.is_deleted:
                with box.clear():
                    self._draw_size(entry, known.get(entry.stamp))
        for entry in self._entries:
            footprint, colour = known.get(entry.stamp, Footprint()), COLOURS[entry.key]
            if footprint.picture:
                masks.append((footprint.picture, colour, 1 if entry.key == "restricted" else -1))
            lines.append({"sketches": footprint.lines, "color": colour, "weight": 3})
        if masks != self._masks:
            self._masks = masks
            self._view.show("left", hatched(masks) if masks else None)
        self._view.call("showLines", "plannedLines", lines)
        self._draw_roads()

    def _draw_roads(self) -> None:
        ground = self._ground
        names = {ground.road_driver, *(str(e.keys.get("name")) for e in self._entries if e.is_line)}
        if names != self._shown_roads:
            self._shown_roads = names
            roads = [line for name in names for line in ground.distances.get(name or "", ())]
            style = {"sketches": roads, "color": "#7a5230", "weight": 1.5}
            self._view.call("showLines", "presentLines", [style])

    def _draw_sketches(self) -> None:
        shapes = [
            {
                "id": (place := [entry.key, entry.index, number]),
                # Leaflet closes a ring itself.
                "sketch": sketch if entry.is_line else [ring[:-1] for ring in sketch],
                "isLine": entry.is_line,
                "isChosen": place == self._chosen,
                "color": COLOURS[entry.key],
            }
            for entry in self._entries
            for number, sketch in enumerate(entry.sketches or ())
        ]
        self._view.call("showSketches", shapes)

    def _draw_bar(self, is_drawing: bool = False) -> None:
        bench, call = self._bench, self._view.call
        state = "drawing" if is_drawing else "chosen" if self._chosen else "idle"
        with self._bar.clear():
            ui.label(bench.say(Message(f"app.scenarios.bar_{state}"))).props("role=status")
            if is_drawing:
                small_button(
                    bench, Message("app.scenarios.finish"), lambda: call("endSketch"), "check"
                )
                small_button(
                    bench, Message("app.scenarios.undo"), lambda: call("undoPoint"), "undo"
                )
                cancel = Message("app.cancel")
                small_button(bench, cancel, lambda: call("cancelSketch"), "close")
            elif self._chosen:
                erase = partial(self._listen, "erased")
                small_button(bench, Message("app.scenarios.erase"), erase, "delete")

    def _choose(self, shape: list[Any] | None) -> None:
        self._chosen = shape
        self._draw_sketches()
        self._draw_bar()

    def _new_entry(self, key: str) -> Entry:
        """A key that has no obvious default is left out, and `check` then asks for it."""
        ground, keys = self._ground, dict[str, Any]()
        if key == "planned":
            keys = {"name": ground.road_driver, "year": ground.years[-1]}
        elif key in DEVELOPMENT:
            keys = {"to": one_or_more(ground.having("built")[:1])}
        return Entry(key, len(self._editor.scenario.entries(key)), without_none(keys), [])

    def _draw_new(self, key: str) -> None:
        self._begin(self._new_entry(key))

    def _begin(self, entry: Entry) -> None:
        self._choose(None)
        self._target = entry
        self._view.call("beginSketch", entry.is_line, COLOURS[entry.key])

    async def _import(self, key: str) -> None:
        if path := await pick_path(self._bench, Message("app.scenarios.import")):
            entry = self._new_entry(key)
            keys = {"path": path} | entry.keys
            if key == "restricted" and self._editor.scenario.stated(key) == []:
                self._tell_of_baselines()
            self._save(self._editor.scenario.with_entry(key, entry.index, keys))

    def _tell_of_baselines(self) -> None:
        """A scenario can lift the baseline's protected land only while it has none itself."""
        if not self._editor.scenario.is_baseline and self._bench.file.get(("change", "restricted")):
            ui.notify(self._bench.say(Message("app.scenarios.baselines_back")), type="warning")

    def _find(self, key: str, index: int) -> Entry | None:
        return next((e for e in self._entries if (e.key, e.index) == (key, index)), None)

    async def _store(self, entry: Entry, sketches: list[Sketch]) -> None:
        scenario, old = self._editor.scenario, entry.keys.get("path")
        if not sketches:
            widgets.save(self._bench, scenario.with_entry(entry.key, entry.index, None))
        else:
            path = path_to_write(scenario, entry.key, old, ".gpkg")
            grid, keys = self._ground.grid, {"path": path} | ({} if old else entry.keys)
            write = partial(write_drawing, sketches=sketches, grid=grid, is_line=entry.is_line)
            changes = {} if path == old else scenario.with_entry(entry.key, entry.index, keys)
            is_lifted = entry.key == "restricted" and scenario.stated(entry.key) == []
            if await self._editor.save_file(path, write, changes) and is_lifted:
                self._tell_of_baselines()
        await self._read()

    async def _listen(self, event: str, shape: Any = None, sketch: Any = None) -> None:
        if event == "chosen":
            return self._choose(shape)
        if event in ("begun", "stopped"):
            return self._draw_bar(event == "begun")
        with self._root:
            async with self._editor.lock:
                shown = [entry.sketches for entry in self._entries]
                await self._read()
                if event != "drawn" and shown != [entry.sketches for entry in self._entries]:
                    ui.notify(self._bench.say(Message("app.scenarios.drawing_changed")))
                elif event == "drawn" and (target := self._target):
                    is_there = "path" in target.keys
                    entry = self._find(target.key, target.index) if is_there else None
                    entry = entry if entry and entry.sketches else self._new_entry(target.key)
                    await self._store(entry, [*(entry.sketches or ()), sketch])
                elif (shape := shape or self._chosen) and (entry := self._find(*shape[:2])):
                    sketches = list(entry.sketches or ())
                    sketches[shape[2] : shape[2] + 1] = [sketch] if event == "moved" else []
                    await self._store(entry, sketches)
            if event == "erased":
                self._choose(None)
            return self._refresh()
