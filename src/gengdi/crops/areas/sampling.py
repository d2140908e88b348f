"""Drawing the stratified random sample that is checked in the field."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.crops.areas.estimation import allot
from gengdi.crops.class_map import CropMap
from gengdi.geo.crs.datums import old_datum
from gengdi.geo.grid import LONGITUDE_LATITUDE, crs_of, to_map
from gengdi.runtime.tiles import Tile, map_jobs, map_tiles

MIN_PER_CLASS, MAX_POINTS = 5, 100_000


def draw(found: CropMap, size: int, seed: int) -> pd.DataFrame:
    """Within a class, every square metre has the same chance. The rows come in random order."""
    count, rng = len(found.legend), np.random.default_rng(seed)

    def measure(tile: Tile) -> tuple[Tile, NDArray[Any]]:
        classes, sizes = found.cells[tile.window].ravel(), found.metrics.areas_ha(tile).ravel()
        return tile, np.bincount(classes, sizes, count)[:count]

    tiles, areas = zip(*map_tiles(measure, found.shape, label="Measuring the map"), strict=True)
    ends = np.cumsum(areas, 0)
    if not (least := MIN_PER_CLASS * np.count_nonzero(ends[-1])) <= size <= MAX_POINTS:
        raise InputError(f"the sample's size must be between {least} and {MAX_POINTS:,}")
    strata = rng.permutation(np.repeat(np.arange(count), allot(ends[-1], size)))
    along = rng.random(size) * ends[-1, strata]
    homes = np.array(
        [np.searchsorted(ends[:, k], at, "right") for k, at in zip(strata, along, strict=True)]
    )
    within, places = rng.random(size), np.empty((2, size))

    def place(home: int) -> None:
        tile = tiles[home]
        classes, sizes = found.cells[tile.window].ravel(), found.metrics.areas_ha(tile).ravel()
        for stratum in np.unique(strata[homes == home]):
            own, pixels = (homes == home) & (strata == stratum), np.flatnonzero(classes == stratum)
            sums = np.cumsum(sizes[pixels])
            picked = pixels[np.searchsorted(sums, within[own] * sums[-1])]
            places[:, own] = np.add(np.divmod(picked, tile.shape[1]), [[tile.top], [tile.left]])

    map_jobs(place, np.unique(homes).tolist())
    rows, columns = places + 0.5
    if found.grid.crs:
        axes = zip(
            ("lon", "lat"),
            np.round(to_map(found.grid, rows, columns, LONGITUDE_LATITUDE), 8),
            strict=True,
        )
    else:
        axes = zip(("x", "y"), to_map(found.grid, rows, columns, None), strict=True)
    design = {
        "stratum": np.take(found.legend.codes, strata),
        "stratum_ha": ends[-1, strata],
        "stratum_points": np.bincount(strata)[strata],
    }
    table = pd.DataFrame({"id": np.arange(1, size + 1), **dict(axes), "reference": "", **design})
    if datum := old_datum(crs_of(found.grid)):
        # The file goes to the field by itself, so it carries the warning.
        x, y = to_map(found.grid, rows, columns, None)
        table = table.assign(x=x, y=y, lon_lat=f"unshifted from {datum}")
    return table
