"""`gengdi crops sample` and `area`: checking a finished map in the field."""

import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from gengdi.core.errors import InputError, about
from gengdi.core.notes import Notes
from gengdi.core.settings import Settings
from gengdi.core.validation import validate
from gengdi.crops.areas.coverage import study_area
from gengdi.crops.areas.reference import read_reference
from gengdi.crops.areas.sampling import draw
from gengdi.crops.areas.tables import Areas, measure
from gengdi.crops.class_map import CropMap
from gengdi.crops.legend import crop_legend, positions_of
from gengdi.crops.training.gather import ClassReader, class_reader
from gengdi.geo.crs.georeference import Georeferencer
from gengdi.geo.grid import is_georeferenced
from gengdi.geo.io.labels import read_labels
from gengdi.geo.io.layers import layer_name, open_layer
from gengdi.geo.io.raster import Raster, class_titles
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.settings import Layer, ZoneLayer
from gengdi.geo.zoning import read_zoning, whole_region
from gengdi.runtime.files import new_file
from gengdi.runtime.tiles import Tile, Window

PathLike = str | os.PathLike[str]


class _Keys(Settings):
    crop_map: Layer
    seed: int = Field(0, ge=0)
    reference: Layer | None = None
    zones: ZoneLayer | None = None
    official_ha: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)


@dataclass(frozen=True)
class _Positions:
    shape: tuple[int, int]
    read: ClassReader

    def __getitem__(self, window: Window) -> NDArray[np.uint8]:
        rows, columns = window
        return self.read(Tile(rows.start, columns.start, rows.stop, columns.stop))


def _open_map(layer: Layer, notes: Notes) -> tuple[Raster, CropMap]:
    if isinstance(layer.path, Path) and (inside := layer.path / "crops" / "map.tif").is_file():
        layer = layer.model_copy(update={"path": inside})
    with about(name := layer_name(layer, "map")):
        if not isinstance(opened := open_layer(layer, name, notes, True), Raster):
            raise InputError("must be a raster of classes")
        titles = class_titles(layer)
        labels = read_labels(opened, layer, opened.grid, titles, notes)
        titles = {
            code: (code, labels.names[code])
            for code in labels.texts.values()
            if code in labels.names
        } | titles
        if len({*labels.texts.values(), *titles}) < 2:
            raise InputError(
                "has one class only, so a sample could not find what it misses. "
                "Give the rest of the mapped land a code too, in place of nodata"
            )
        legend = crop_legend(
            [*labels.texts.values(), *titles], {k: v[1] for k, v in titles.items()}
        )
        known = [
            titles.get(str(code), (label,))[0]
            for code, label in zip(legend.codes, legend.labels, strict=True)
        ]
        cells = _Positions(opened.shape, class_reader(labels, legend))
        found = CropMap(opened.grid, replace(legend, labels=tuple(known)), cells)
        if not (found.metrics.has_scale and is_georeferenced(found.grid)):
            raise InputError("has no georeferencing or no `crs`, so its areas are unknown")
    return opened, found


def draw_sample(
    crop_map: Any, out: PathLike = "sample.csv", size: int = 500, seed: int = 0
) -> pd.DataFrame:
    """Writes a stratified random sample of a map's pixels, to check in the field."""
    keys = validate(_Keys, {"crop_map": crop_map, "seed": seed})
    with new_file(out, ".csv") as path:
        table = draw(_open_map(keys.crop_map, Notes())[1], size, keys.seed)
        write_csv(path, table, None)
    return table


def estimate_areas(
    crop_map: Any,
    reference: Any = None,
    zones: Any = None,
    official_ha: dict[str, float] | None = None,
    out: PathLike | None = None,
    notes: Notes | None = None,
) -> Areas:
    """A finished map's areas. `out` gets those per class, or per zone if there are any."""
    given = {"reference": reference, "zones": zones, "official_ha": official_ha or {}}
    keys, notes = (
        validate(_Keys, {"crop_map": crop_map} | given),
        Notes() if notes is None else notes,
    )
    raster, found = _open_map(keys.crop_map, notes)
    zoning, zones, points = whole_region("all", found.grid), None, None
    if keys.zones:
        with about(name := layer_name(keys.zones, "zones")):
            opened = open_layer(keys.zones, name, notes)
            opened = Georeferencer([raster, opened], None, notes).place(opened)
            zoning, zones = read_zoning(opened, keys.zones, found.grid, notes), (opened, keys.zones)
    # Without zones, nothing tells a finished map's gaps from the land around it.
    inside = None if zones else lambda tile: found.cells[tile.window] != NO_CLASS
    area = study_area(found.grid, zoning, inside, zones, None)
    if keys.reference:
        with about(name := layer_name(keys.reference, "reference")):
            points = read_reference(keys.reference, name, found.grid, found.legend, notes)
    with about("official_ha"):
        positions = positions_of(found.legend, keys.official_ha)
    official = dict(zip(positions, keys.official_ha.values(), strict=True))
    with new_file(out, ".csv") if out else nullcontext() as path:
        areas = measure(found, area, points, official, notes)
        if path:
            write_csv(path, areas.by_zone if keys.zones else areas.by_class)
    return areas
