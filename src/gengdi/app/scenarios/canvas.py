"""The last land map, with the scenario's layers on it and a pen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from nicegui import app, ui
from shapely.affinity import affine_transform

from gengdi.app.maps.view import MapView, outlines
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.geo.colours import shades
from gengdi.geo.grid import to_map
from gengdi.geo.io.results import read_grid
from gengdi.geo.io.write import class_key
from gengdi.geo.webmap import tiles
from gengdi.geo.webmap.plane import TILE_PIXELS, Plane
from gengdi.workflow.planning.ground import Ground

SCRIPT = app.add_static_file(local_file=Path(__file__).with_name("sketch.js"), max_cache_age=0)
HINTS = ("first_point", "next_point", "close_area", "end_line")


@dataclass(frozen=True)
class Backdrop:
    plane: Plane
    zones: list[Any]
    steps: dict[str, Any]
    """Where row 0 and column 0 lie on the plane, and how far a row and a column go."""


def read_backdrop(ground: Ground) -> Backdrop:
    """A map without a place is shown hanging down, so its file's grid is not the run's."""
    plane = Plane(shown := read_grid(ground.picture))
    turn = (shown.affine @ ~ground.grid.affine).to_shapely()
    zones = {name: affine_transform(shape, turn) for name, shape in ground.zones.items()}
    u, v = plane.from_map(*to_map(shown, [0, shown.height, 0], [0, 0, shown.width], None))
    origin, bottom, right = np.column_stack([v, u])
    row, column = (bottom - origin) / shown.height, (right - origin) / shown.width
    steps = {"origin": origin.tolist(), "perRow": row.tolist(), "perColumn": column.tolist()}
    return Backdrop(plane, outlines(plane, zones), steps)


def hatched(areas: Sequence[tuple[Path, str, int]]) -> tiles.Painter:
    """Each mask in its colour and slant, so that the land and the other masks show through."""

    def draw(plane: Plane, tile: Affine) -> tiles.Pixels:
        rows, columns = np.indices((TILE_PIXELS, TILE_PIXELS))
        positions, colours = np.full(rows.shape, -1), list[str]()
        for path, colour, slant in areas:
            inside = (tiles.read_tile(path, plane, tile) == 1).filled(False)
            positions[inside & (positions < 0)] = len(colours)
            positions[inside & ((rows + slant * columns) % 8 < 2)] = len(colours) + 1
            colours += [f"{colour}38", colour]
        return tiles.paint(positions, colours)

    return draw


def draw_map(
    bench: Workbench, ground: Ground, backdrop: Backdrop, listen: Callable[..., Any]
) -> MapView:
    """`listen` receives the events of sketch.js, as keyword arguments."""
    view = MapView(bench, backdrop.plane)
    # The land is paler than elsewhere, so that the plans stand out.
    colours = {
        code: shades([c, "#ffffff"], 4)[1] for code, c in class_key(ground.legend)[0].items()
    }
    # NiceGUI would load Leaflet.draw only with its toolbar, which knows no kinds of shape.
    plugin = f"{view.props['resource-path']}/leaflet-draw/leaflet.draw"
    view.props["additional-resources"] += [f"{plugin}.js", f"{plugin}.css", SCRIPT]
    view.on("sketch", lambda event: listen(**event.args), js_handler="e => emit(e.detail)")
    texts = {hint: bench.say(Message(f"app.scenarios.pen_{hint}")) for hint in HINTS}
    view.call("startSketching", backdrop.steps | {"texts": texts})
    view.show("base", tiles.classes(ground.picture, colours))
    view.show_zones(backdrop.zones)
    with ui.element("div").classes("map-key"):
        ui.label(bench.say(Message("app.scenarios.present", year=ground.years[-1])))
        for name, colour in zip(ground.legend.names, colours.values(), strict=True):
            ui.label(name).classes("swatch").style(f"--colour: {colour}")
    return view
