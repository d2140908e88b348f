"""The crops step's rasters and polygons, written a tile at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.crops.census import Census
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.stream import Layout, write_patches, write_tiles
from gengdi.geo.write import class_key, with_codes


def write_map(path: Path, census: Census) -> None:
    legend, cells = census.mapper.legend, census.rasters.classes
    table, nodata = with_codes(np.arange(NO_CLASS + 1).astype(np.uint8), legend)
    colours, names = class_key(legend)
    layout = Layout(table.dtype, nodata, ["class"], colours=colours, names=names)
    write_tiles(path, lambda tile: table[cells[tile.window]], census.classes.grid, layout)


def write_confidence(path: Path, census: Census) -> None:
    cells, layout = census.rasters.confidence, Layout(np.uint8, NO_CLASS, ["confidence (%)"])
    write_tiles(path, lambda tile: cells[tile.window], census.classes.grid, layout)


def write_fields(path: Path, census: Census) -> None:
    found, legend = census.classes, census.mapper.legend

    def describe(classes: NDArray[np.intp], shapes: NDArray[Any]) -> pd.DataFrame:
        columns, rows = shapely.get_coordinates(shapely.centroid(shapes)).T
        hectares = shapely.area(shapes) * found.ground.area_ha_at(rows, columns)
        names = pd.array(np.take(legend.names, classes), "string")
        size = hectares if found.ground.has_scale else hectares * np.nan
        return pd.DataFrame(
            {"class": np.take(legend.codes, classes), "name": names, "area_ha": size}
        )

    write_patches(path, found.cells, found.grid, census.plan.outlined, describe)
