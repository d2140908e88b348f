"""The land that scenarios are made on, read without the cost of aligning its drivers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from gengdi.change.scenarios.reader import named_classes
from gengdi.change.settings import ChangeSettings
from gengdi.core import InputError, Message, Notes, Problems
from gengdi.core.arrays import Floats
from gengdi.core.validation import validate
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid
from gengdi.geo.io.raster import open_raster
from gengdi.geo.io.write import write_classes, write_raster
from gengdi.geo.legend import Legend
from gengdi.geo.masks import read_mask
from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.geo.tally import crosstab
from gengdi.geo.vector import Vector, outline_of
from gengdi.geo.webmap.drawn import Sketch, to_sketches
from gengdi.land.driver_layers import driver_layers
from gengdi.land.drivers import driver_name
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.reader import Reader
from gengdi.land.settings import CommonSettings, LandSettings
from gengdi.runtime.tiles import fill_tiles
from gengdi.workflow.planning.files import write_whole

GROUND_KEYS = ("land", "zones")
ROAD = re.compile(r"road|highway|motorway|expressway|street|daolu|路|高速|[国省县乡]道|交通", re.I)
MAX_LINES = 20_000  # A browser draws this many quickly. The longest are shown.
TOLERANCE = 0.3  # Shapes that are only shown are simplified by this share of a cell.


@dataclass(frozen=True)
class Stock:
    """The last map's classes, in some part of it."""

    cells: Floats
    hectares: Floats
    """NaN if the cells' size is unknown."""

    def _cell_ha(self) -> float:
        return float(self.hectares.sum() / self.cells.sum())

    def to_cells(self, hectares: Floats) -> Floats:
        """Cells differ in area. So a class keeps its cells, and the change takes the mean one."""
        cells = np.maximum(self.cells + (hectares - self.hectares) / self._cell_ha(), 0)
        return np.where(hectares == 0, 0, cells)

    def to_hectares(self, cells: Floats) -> Floats:
        hectares = np.maximum(self.hectares + (cells - self.cells) * self._cell_ha(), 0)
        return np.where(cells == 0, 0, hectares)


@dataclass(frozen=True)
class Ground:
    settings: LandSettings
    grid: Grid
    metrics: CellMetrics
    legend: Legend
    years: list[int]
    picture: Path
    """The last map as a GeoTIFF."""
    mapped: Stock
    zoned: Stock
    flows: Floats
    """Hectares a year from class to class in the last period; NaN if there are none to give."""
    zones: dict[str, shapely.Geometry]
    """Their outlines; none if the project has no zones."""
    distances: dict[str, list[Sketch]]
    """The drivers that a planned line can add to, with their shapes."""
    drivers: list[str]
    """The names of all drivers. A planned raster may take the place of any of them."""

    @property
    def has_scale(self) -> bool:
        return self.metrics.has_scale

    @property
    def road_driver(self) -> str | None:
        return next(filter(ROAD.search, self.distances), None)

    def yearly_change_ha(self, sources: list[int], targets: list[int]) -> float | None:
        """The land that went from some classes to others in the last period; None if unknown."""
        changes = self.flows * ~np.eye(len(self.legend), dtype=bool)
        return None if np.isnan(changes).any() else changes[sources][:, targets].sum()

    def reference(self, position: int) -> str:
        """How a rule names a class: by its name, as the report then does, if that is its alone."""
        name = self.legend.names[position]
        return name if self.legend.matches(name) == [position] else self.legend.labels[position]

    def having(self, role: str) -> list[str]:
        return [self.reference(position) for position in self.legend.roles.get(role, ())]


def _lines(vector: Vector, grid: Grid) -> list[Sketch]:
    shapes = np.asarray(vector.shapes_on(grid))
    parts = shapely.get_parts(shapely.clip_by_rect(shapes, *outline_of(grid).bounds))
    return to_sketches(parts[np.argsort(-shapely.length(parts))[:MAX_LINES]], grid, TOLERANCE)


def _yearly_flows(land: Land) -> Floats:
    if not land.periods:
        return np.full((len(land.legend),) * 2, np.nan)
    start, end = land.periods[-1]
    return land.hectares(land.maps[start], land.last) / (end - start)


def read_ground(keys: dict[str, Any], path: Path, language: str, picture: Path) -> Ground:
    """Reads the land maps. Only their faults are raised, as `check` reports the others."""
    problems, common = Problems(), {key: keys[key] for key in GROUND_KEYS if key in keys}
    project = validate(CommonSettings, common | {"language": language}, path, problems)
    if not (settings := project.land):
        raise InputError("workflow.planning.no_land")
    bare = settings.model_copy(update={"drivers": [], "elevation": None})
    read = Reader(project.model_copy(update={"land": bare}), problems)
    with suppress(InputError):  # A code that a rule names is a class, and no background.
        change = validate(ChangeSettings, keys.get("change", {}), path)
        read.needs.classes.update(*map(named_classes, change.per_scenario().values()))
    # The drivers are opened all the same, as maps without a place take theirs.
    drivers = driver_layers(settings, [], None, problems)
    read.open(("land.drivers", layer) for layer in drivers)
    if not ((land := read.land) and (zones := read.zones)):
        raise InputError(*problems.found)
    distances: dict[str, list[Sketch]] = {}
    for layer in drivers:
        if isinstance(opened := read.store.get(layer), Vector) and layer.keeps_lines:
            with suppress(InputError):
                lines = _lines(opened, land.grid)
                distances.setdefault(driver_name(layer, opened.name), []).extend(lines)
    write_whole(picture, lambda draft: write_classes(draft, land.last, land.grid, land.legend))
    in_zones = land.within(zones.index < len(zones.names))
    mapped, zoned = (
        Stock(p.cells(p.last).astype(float), p.hectares(p.last)) for p in (land, in_zones)
    )
    return Ground(
        settings=bare,
        grid=land.grid,
        metrics=land.metrics,
        legend=land.legend,
        years=land.years,
        picture=picture,
        mapped=mapped,
        zoned=zoned,
        flows=_yearly_flows(land),
        zones=zones.outlines(land.grid) if project.zones else {},
        distances=distances,
        drivers=[driver_name(layer, "") for layer in drivers],
    )


@dataclass(frozen=True)
class Footprint:
    """Where a scenario's layer lies: as a GeoTIFF with 1 in the cells it takes, or as lines."""

    picture: Path | None = None
    hectares: float = np.nan
    lines: tuple[Sketch, ...] = ()
    problems: tuple[Message, ...] = ()


def read_footprint(
    keys: dict[str, Any], is_driver: bool, path: Path, ground: Ground, picture: Path
) -> Footprint:
    """Reads a layer, given only those of its keys that say where it lies."""
    problems, base, grid = Problems(), Layer(path=ground.picture), ground.grid
    with problems.collect():
        layer = validate(DriverLayer if is_driver else AreaLayer, keys, path)
        store = LayerStore([("land.maps", base), ("", layer)], ground.settings, Notes(), problems)
        if (opened := store.get(layer)) and not isinstance(layer, AreaLayer):
            return Footprint(lines=(*_lines(opened, grid),) if isinstance(opened, Vector) else ())
        if opened and isinstance(layer, AreaLayer):
            last = open_raster(base, "")
            mapped = fill_tiles(np.empty(last.shape, bool), lambda tile: ~np.isnan(last.read(tile)))
            mask = read_mask(opened, layer, grid, mapped, Notes()) & mapped
            write_whole(picture, lambda draft: write_raster(draft, mask.view(np.uint8), grid, 0))
            hectares = crosstab([mask], [2], ground.metrics.areas_ha)[1]
            return Footprint(picture, hectares if ground.has_scale else np.nan)
    # The layer is named where its problem is shown.
    return Footprint(problems=tuple(m.values.get("problem", m) for m in problems.found))
