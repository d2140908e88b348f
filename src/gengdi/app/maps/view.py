"""NiceGUI's Leaflet on a project's plane. A `lng` is the plane's `u`, and a `lat` its `v`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from nicegui import ui

from gengdi.app.maps.routes import SCRIPT, Tiles, offer
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.geo.webmap.plane import Plane
from gengdi.geo.webmap.tiles import Painter, png

STYLE = Path(__file__).with_name("map.css").read_text("utf-8")
ZOOMS_PAST_CELLS = 6

Pane = Literal["base", "left", "right"]
"""`left` and `right` lie over `base`, each on its side of the swipe if there is one."""


def outlines(plane: Plane, shapes: Mapping[str, Any]) -> list[Any]:
    """Named polygons, as `MapView.show_zones` takes them. This is slow enough for a thread."""
    placed = plane.shapes_from_map(np.array(list(shapes.values()), object))
    placed = shapely.simplify(placed, 0.2 / 2**plane.cell_zoom, preserve_topology=False)
    return [
        {
            "name": name,
            "at": shapely.point_on_surface(shape).coords[0][::-1],
            "area": shape.area,
            "width": shape.bounds[2] - shape.bounds[0],
            "shape": shapely.transform(shape, lambda uv: uv.round(5)).__geo_interface__,
        }
        for name, shape in zip(shapes, placed, strict=True)
        if not shape.is_empty
    ]


class MapView(ui.leaflet):
    """A Leaflet map without a base layer. Give it a height, and make `plane` in a thread.

    plane = await run.io_bound(Plane.of, path)
    view = MapView(bench, plane)
    view.show("base", tiles.classes(path, {1: "#eedd88"}))
    """

    def __init__(self, bench: Workbench, plane: Plane, start: Sequence[float] = ()) -> None:
        """`start` is the first view's `v`, `u` and zoom. By default it holds the whole plane."""
        names = "map", "zoom_in", "zoom_out", "whole", "swipe"
        options = {
            "plane": {"width": plane.width, "height": plane.height, "unit_m": plane.unit_m},
            "start": list(start),
            "texts": {name: bench.say(Message(f"app.maps.{name}")) for name in names},
            "minZoom": -1,
            "maxZoom": max(plane.cell_zoom + ZOOMS_PAST_CELLS, 4),
        }
        super().__init__(zoom=0, options=options, additional_resources=[SCRIPT])
        self.clear_layers()  # NiceGUI's base map would come from the internet.
        ui.add_css(STYLE)
        self.plane = plane
        self._tiles: dict[Pane, Tiles] = {}
        self._early: list[tuple[Any, ...]] = []
        self.on("init", lambda: [self.run_map_method(*call) for call in self._early])

    def call(self, method: str, *arguments: Any) -> None:
        """Runs a method of Leaflet's map or of map.js, as soon as the browser has drawn it."""
        if self.is_initialized:
            self.run_map_method(method, *arguments)
        else:
            self._early.append((method, *arguments))

    def show(self, pane: Pane, painter: Painter | None) -> None:
        """In place of what the pane showed."""
        plane, url = self.plane, None
        if painter:
            self._tiles[pane] = lambda *tile: png(painter(plane, plane.tile(*tile)))
            url = offer(self._tiles[pane])
        self.call("showTiles", pane, url)

    def show_zones(self, zones: list[Any]) -> None:
        """Draws `outlines`, and those names that have room."""
        self.call("showZones", zones)

    def highlight(self, kind: str, shape: Any, zooms: bool = False) -> None:
        """Outlines a shape of the plane in place of the last of its kind, a class in map.css."""
        self.call("mark", kind, shape and shape.__geo_interface__, zooms)
