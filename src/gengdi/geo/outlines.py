"""Numbered areas of a raster, as polygons."""

from typing import Any

import rasterio.features
import shapely
from affine import Affine
from numpy.typing import NDArray


def trace(index: NDArray[Any], count: int, transform: Affine) -> list[shapely.MultiPolygon]:
    """One for each number below `count`."""
    parts: list[list[shapely.Geometry]] = [[] for _ in range(count)]
    for shape, number in rasterio.features.shapes(index, index < count, transform=transform):
        parts[int(number)].append(shapely.geometry.shape(shape))
    return [shapely.MultiPolygon(own) for own in parts]
