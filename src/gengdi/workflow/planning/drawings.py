"""A scenario's drawn areas and lines, as GeoPackages that `gengdi run` reads like any layer."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import shapely

from gengdi.core import InputError, Notes
from gengdi.geo.grid import Grid, crs_of
from gengdi.geo.io.layers import open_layer
from gengdi.geo.settings import DriverLayer
from gengdi.geo.vector import Vector
from gengdi.geo.webmap.drawn import Sketch, from_sketch, to_sketches, write_shapes
from gengdi.workflow.planning.files import is_made_here, write_whole
from gengdi.workflow.planning.ground import Ground

RULE_KEYS = {"from", "to", "year", "strength", "name"}
"""These say what happens in a layer's area, and not where that is."""


def read_drawing(entry: dict[str, Any], folder: Path, grid: Grid) -> list[Sketch] | None:
    """None for a layer that would not survive being written again, as one with attributes."""
    if is_made_here(path := entry.get("path")) and entry.keys() - RULE_KEYS == {"path"}:
        with suppress(InputError):
            opened = open_layer(DriverLayer(path=folder / str(path)), str(path), Notes())
            if isinstance(opened, Vector) and not opened.fields:
                is_placed = opened.frame.crs or not crs_of(grid)
                return to_sketches(opened.shapes_on(grid, True), grid) if is_placed else None
    return None


def write_drawing(path: Path, sketches: list[Sketch], grid: Grid, is_line: bool) -> None:
    shapes = [from_sketch(sketch, grid, is_line) for sketch in sketches]
    write_whole(path, lambda draft: write_shapes(draft, shapes, grid))


def drawn_hectares(sketches: list[Sketch], ground: Ground) -> float:
    """The area that polygons enclose on the grid; NaN if the cells' size is unknown."""
    polygons = shapely.make_valid([shapely.Polygon(rings[0], rings[1:]) for rings in sketches])
    area = shapely.union_all(polygons) & shapely.box(0, 0, *ground.metrics.shape)
    if area.is_empty or not ground.has_scale:
        return math.nan
    return float(
        area.area * ground.metrics.area_ha_at(*shapely.get_coordinates(area.centroid).T)[0]
    )
