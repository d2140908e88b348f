"""The figure of merit at coarser resolutions, where a near miss counts (Pontius et al., 2008)."""

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import ClassMap, keep
from gengdi.runtime.tiles import Tile, map_tiles

SIDES = (1, 2, 4, 8, 16, 32, 64)


def merit_by_window(
    start: ClassMap, observed: ClassMap, simulated: ClassMap, classes: int
) -> dict[int, float]:
    """Per side of a window: the gains that agree within windows, over the larger of the changes.

    With windows of one cell, that is the figure of merit.
    """

    def count(tile: Tile) -> list[tuple[int, int]]:
        before, *ends = (own[tile.window] for own in (start, observed, simulated))
        scored = (before != NO_CLASS) & (ends[0] != NO_CLASS) & (ends[1] != NO_CLASS)
        margins = [(0, 0), *((0, -side % SIDES[-1]) for side in tile.shape)]
        new = np.pad(
            [keep(end, scored & (end != before)) for end in ends], margins, constant_values=NO_CLASS
        )
        gains: NDArray[np.unsignedinteger] = (
            new[:, None] == np.arange(classes, dtype=np.uint8)[:, None, None]
        ).view(np.uint8)
        sums = []
        for side in SIDES:
            if side > 1:
                gains = np.add(gains[:, :, ::2], gains[:, :, 1::2], dtype=np.uint16)
                gains = gains[..., ::2] + gains[..., 1::2]
            changed = gains.sum(axis=1, dtype=np.uint16)
            sums.append((np.minimum(*gains).sum(), np.maximum(*changed).sum()))
        return sums

    hits, in_play = np.sum(map_tiles(count, start.shape, tile_shape=(256, 1024)), axis=0).T
    return dict(zip(SIDES, (hits / np.where(in_play, in_play, np.nan)).tolist(), strict=True))
