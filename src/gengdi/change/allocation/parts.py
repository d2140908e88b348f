"""Allocation in parts of the map, such as zones, each with flows of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from gengdi.change.allocation.cars import Neighbourhood, allocate
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.zones import Zones
from gengdi.land.flows.permissions import Permissions
from gengdi.land.maps import ClassMap, Land, keep
from gengdi.runtime.tiles import Tile

MARGIN = 5  # the widest neighbourhood of the automaton


@dataclass(frozen=True)
class Region:
    name: str | None
    """None for the whole map."""
    box: Tile
    land: Land
    """Its maps are cut to the box, and have no class outside the region."""

    def cut(self, classes: ClassMap) -> ClassMap:
        own = classes[self.box.window]
        return own if self.name is None else keep(own, self.land.last != NO_CLASS)


def whole_map(land: Land) -> Region:
    return Region(None, Tile(0, 0, *land.shape), land)


def zone_regions(land: Land, zones: Zones) -> Iterator[Region]:
    boxes = find_objects(zones.index.astype(np.int32) + 1, len(zones.names))
    for zone, (name, (rows, columns)) in enumerate(zip(zones.names, boxes, strict=True)):
        box = Tile(rows.start, columns.start, rows.stop, columns.stop)
        box = box.grown(MARGIN).clipped(land.shape)
        inside = zones.index[box.window] == zone
        maps = {year: keep(own[box.window], inside) for year, own in land.maps.items()}
        yield Region(name, box, replace(land, maps=maps))


@dataclass(frozen=True)
class Part:
    box: Tile
    permissions: Permissions
    """Of the cells in the box. Those in no group are only neighbours."""
    flows: NDArray[np.int64]
    per_group: bool = False
    """Whether `flows` has a row for each group of cells, and not for each class."""


def allocate_parts(
    start: ClassMap,
    costs: NDArray[np.uint16],
    parts: Sequence[Part],
    neighbourhood: Neighbourhood,
    seed: int,
    head_start: ClassMap | None = None,
    label: str | None = None,
) -> ClassMap:
    land = (start if head_start is None else head_start).copy()
    for part in parts:
        at = part.box.window
        land[at] = allocate(
            np.where(part.permissions.group == part.permissions.no_group, land[at], start[at]),
            np.ascontiguousarray(costs[at]),
            part.flows,
            part.permissions,
            neighbourhood,
            seed,
            land[at],
            label,
            part.per_group,
        )
    return land
