"""Tiles of GeoTIFFs. No file stays open, as Windows could not replace it during a run.

The cells are looked up directly, as rio-tiler reads no raster that is south up or has no place.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from PIL import Image

from gengdi.core.arrays import Floats
from gengdi.geo.grid import apply, cells_at
from gengdi.geo.io.results import grid_of, open_raster
from gengdi.geo.webmap.plane import TILE_PIXELS, Plane

Pixels = NDArray[np.uint8]
"""Red, green, blue and alpha along the last axis."""
Painter = Callable[[Plane, Affine], Pixels]
"""Draws the tile that `Plane.tile` places."""

# Reprojection is smooth, so it is computed at these pixels, and interpolated between them.
NODES = np.linspace(0, TILE_PIXELS, 17)
WEIGHTS = np.maximum(1 - abs(np.arange(0.5, TILE_PIXELS)[:, None] - NODES) / NODES[1], 0)


def _cells(file: Any, rows: Floats, columns: Floats) -> np.ma.MaskedArray:
    """The nearest cells, from an overview if they lie far apart. Masked outside the data."""
    values = np.ma.masked_array(np.zeros(rows.shape, file.dtypes[0]), True)
    inside = (rows >= 0) & (rows < file.height) & (columns >= 0) & (columns < file.width)
    if inside.any():
        places = np.array([rows[inside], columns[inside]])
        first, end = places.min(axis=1).astype(int), places.max(axis=1).astype(int) + 1
        shape = np.minimum(end - first, 2 * TILE_PIXELS)
        window = tuple(zip(first.tolist(), end.tolist(), strict=True))
        cells = file.read(1, window=window, out_shape=tuple(shape))
        at = ((places - first[:, None]) * (shape / (end - first))[:, None]).astype(int)
        values[inside] = cells[tuple(np.minimum(at, shape[:, None] - 1))]
    is_missing = np.isnan(values.data) | (values.data == file.nodata)
    return np.ma.masked_where(is_missing, values, copy=False)


def read_tile(path: Path, plane: Plane, tile: Affine) -> np.ma.MaskedArray:
    with open_raster(path) as file, np.errstate(invalid="ignore"):
        nodes = plane.to_map(*apply(tile, NODES, NODES[:, None]))
        rows, columns = cells_at(grid_of(file), *nodes, plane.crs)
        return _cells(file, WEIGHTS @ rows @ WEIGHTS.T, WEIGHTS @ columns @ WEIGHTS.T)


def read_cell(path: Path, plane: Plane, u: float, v: float) -> float | None:
    """The value at a place on the plane, at full resolution. None outside the data."""
    with open_raster(path) as file:
        return _cells(file, *cells_at(grid_of(file), *plane.to_map([u], [v]), plane.crs)).tolist()[
            0
        ]


def paint(positions: NDArray[Any], colours: Sequence[str]) -> Pixels:
    """Each pixel gets the colour at its position, such as "#eedd88". At -1 it stays clear."""
    table = [[*bytes.fromhex(colour[1:].ljust(8, "f"))] for colour in colours]
    return np.array([*table, [0, 0, 0, 0]], np.uint8)[positions]


def _positions(values: np.ma.MaskedArray, codes: NDArray[Any]) -> NDArray[np.intp]:
    """Among sorted codes, or -1."""
    is_known = np.isin(values.data, codes) & ~np.ma.getmaskarray(values)
    return np.where(is_known, np.searchsorted(codes, values.data), -1)


def classes(path: Path, colours: Mapping[int, str]) -> Painter:
    """Draws each code in its colour. Other codes stay clear."""
    codes = sorted(colours)

    def draw(plane: Plane, tile: Affine) -> Pixels:
        positions = _positions(read_tile(path, plane, tile), np.array(codes))
        return paint(positions, [colours[code] for code in codes])

    return draw


def quantity(path: Path, breaks: Sequence[float], colours: Sequence[str]) -> Painter:
    """Each colour but the first begins at a break."""

    def draw(plane: Plane, tile: Affine) -> Pixels:
        values = read_tile(path, plane, tile)
        found = np.digitize(values.data, breaks)
        return paint(np.where(np.ma.getmaskarray(values), -1, found), colours)

    return draw


def changes(start: Path, end: Path, colours: Mapping[tuple[int, int], str]) -> Painter:
    """Draws each pair of an earlier and a later code in its colour. The maps share one grid."""
    codes = np.unique(list(colours))
    table = np.full((len(codes) + 1,) * 2, -1)
    table[tuple(np.searchsorted(codes, list(colours)).T)] = range(len(colours))
    palette = paint(np.append(np.arange(len(colours)), -1), list(colours.values()))

    def draw(plane: Plane, tile: Affine) -> Pixels:
        before, after = (_positions(read_tile(path, plane, tile), codes) for path in (start, end))
        return palette[table[before, after]]

    return draw


def png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(data := io.BytesIO(), "PNG", compress_level=1)
    return data.getvalue()
