"""Classifying an image of any size, a tile at a time, into rasters on disk."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.imagery.channels import Bands
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.training.data import Reach
from gengdi.geo.grid import overview_of, shape_of
from gengdi.geo.io.image import Image
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.masks import MaskReader
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Shape, Tile, map_tiles

MAX_BYTES = 1.5 * 2**30  # for all threads together
MAX_TILES_ACROSS = 5  # read at once, as most files are stored in rows

Classified = tuple[NDArray[np.uint8], NDArray[np.uint8]]


@dataclass(frozen=True)
class Rasters:
    classes: ScratchRaster
    """Positions in the legend."""
    confidence: ScratchRaster
    """In percent."""
    overview: Bands
    """Of the image."""


def frame_of(tile: Tile, reach: Reach, shape: Shape) -> Tile:
    """What a model must see for a tile. Nothing lies beyond the image, as in training."""
    wide = tile.grown(reach.halo).clipped(shape)
    top, left = (edge // reach.step * reach.step for edge in (wide.top, wide.left))
    bottom, right = (-(-edge // reach.step) * reach.step for edge in (wide.bottom, wide.right))
    return Tile(top, left, bottom, right)


def classify_where(
    mapper: Mapper,
    around: Callable[[Tile], Bands],
    shape: Shape,
    tile: Tile,
    wanted: NDArray[np.bool_],
) -> Classified:
    """The wanted pixels of a tile. No time goes to its empty margins."""
    classes, percent = np.full((2, *tile.shape), NO_CLASS, np.uint8)
    if wanted.any():
        rows, columns = (np.flatnonzero(wanted.any(axis)) for axis in (1, 0))
        top, left = tile.top + int(rows[0]), tile.left + int(columns[0])
        box = Tile(top, left, tile.top + int(rows[-1]) + 1, tile.left + int(columns[-1]) + 1)
        frame = frame_of(box, mapper.model.reach, shape)
        for out, found in zip((classes, percent), mapper.classify(around(frame)), strict=True):
            out[box.within(tile)] = found[box.within(frame)]
            out[~wanted] = NO_CLASS
    return classes, percent


def even_side(length: int, reach: Reach) -> int:
    """So that no sliver is left over, whose halo would be most of its work."""
    return -(-length // (-(-length // reach.side) * reach.step)) * reach.step


def threads_for(reach: Reach) -> int:
    return max(int(MAX_BYTES / reach.bytes_per_pixel / (reach.side + 2 * reach.halo) ** 2), 1)


def map_image(mapper: Mapper, image: Image, inside: MaskReader | None) -> Rasters:
    reach, shape = mapper.model.reach, image.shape
    coarse, factor = overview_of(image.grid)
    overview = np.full((len(image.bands), *shape_of(coarse)), np.nan, np.float32)
    rasters = Rasters(ScratchRaster(shape, np.uint8), ScratchRaster(shape, np.uint8), overview)
    height, width = (even_side(length, reach) for length in shape)

    def work(strip: Tile) -> tuple[NDArray[np.uint8], Bands | None]:
        wanted, found = inside(strip) if inside else np.ones(strip.shape, bool), []
        frame, glimpse = frame_of(strip, reach, shape), None
        if wanted.any():
            values = image.around(frame)
            own = values[:, *strip.within(frame)]
            wanted &= ~np.isnan(own[0])
            glimpse = own[:, *strip.thinned(factor)[1]].copy()
        for left in range(strip.left, strip.right, width):
            tile = Tile(strip.top, left, strip.bottom, left + width).clipped(shape)
            part = wanted[tile.within(strip)]
            found.append(
                classify_where(mapper, lambda at: values[:, *at.within(frame)], shape, tile, part)
            )
        return np.concatenate(found, 2), glimpse

    def take(strip: Tile, found: tuple[NDArray[np.uint8], Bands | None]) -> None:
        rasters.classes[strip.window], rasters.confidence[strip.window] = found[0]
        if found[1] is not None:
            overview[:, *strip.thinned(factor)[0].window] = found[1]

    across = int(np.clip(shape[1] // width // 4, 1, MAX_TILES_ACROSS))
    strips, threads = (height, across * width), threads_for(reach)
    map_tiles(
        work,
        shape,
        label="Mapping the crops",
        tile_shape=strips,
        max_threads=threads,
        take=take,
        spread=True,
    )
    return rasters
