"""Where the soil is mapped: the grid, the cells on it, and their zones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.align import aligned
from gengdi.geo.covariates import cells_with_values, with_holes_filled
from gengdi.geo.crs.gcj02 import is_gcj02
from gengdi.geo.crs.georeference import commonest_grid
from gengdi.geo.crs.point_checks import Extent
from gengdi.geo.crs.projected import ProjectedCRS, choose_plane, map_grid
from gengdi.geo.grid import Grid, crs_of, parse_crs, reproject, shape_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.vector import Vector
from gengdi.geo.zones import Zones, one_zone, read_zones
from gengdi.land.layer_store import LayerStore
from gengdi.land.settings import General
from gengdi.soil.samples.covariates import LayerCovariate
from gengdi.soil.samples.table import Samples
from gengdi.soil.settings import Covariate, SoilSettings

OUTLINING = 0.9  # of the samples that the best layer covers: a layer with fewer is only partial


@dataclass(frozen=True)
class Surroundings:
    """The layers that the samples go with, opened."""

    covariates: list[tuple[Covariate, Opened]]
    boundary: Opened | None
    zones: Opened | None

    @property
    def extents(self) -> list[Extent]:
        """Where the samples must lie. A layer that is only measured to may lie elsewhere."""
        layers = [
            own
            for layer, own in self.covariates
            if isinstance(own, Raster) or not layer.keeps_lines
        ]
        return [Extent.of(each) for each in layers or filter(None, [self.boundary or self.zones])]


def _wanted(samples: Samples, boundary: Opened | None, zones: Opened | None) -> Iterator[Extent]:
    """The samples, the boundary, and the zones that hold a sample."""
    points = samples.points
    x, y = points.x[samples.used], points.y[samples.used]
    yield Extent.around(points.name, points.crs, x, y)
    if boundary:
        yield Extent.of(boundary)
    elif isinstance(zones, Vector):
        spots = shapely.points(*reproject(x, y, points.crs, zones.frame.crs))
        sampled = zones.frame.iloc[np.unique(zones.frame.sindex.query(spots, "intersects")[1])]
        if len(sampled):
            yield Extent(zones.name, sampled.crs, *sampled.total_bounds)


def lay_grid(
    samples: Samples, around: Surroundings, settings: SoilSettings, notes: Notes
) -> tuple[ProjectedCRS, Grid]:
    wanted = list(_wanted(samples, around.boundary, around.zones))
    layers = [opened for _, opened in around.covariates]
    if wanted[0].crs and any(Extent.of(each).crs is None for each in layers):
        raise InputError("has a coordinate system, and the covariates none. Set `crs` under [land]")
    if not wanted[0].crs and (placed := [each.name for each in layers if Extent.of(each).crs]):
        raise InputError(f"has no coordinate system, and {placed[0]} has one. State it with `crs`")
    grids = [each.grid for each in layers if isinstance(each, Raster)]
    shared = commonest_grid(grids) if grids else None
    preferred = [crs_of(shared)] if shared is not None else []
    stated = None if is_gcj02(settings.crs) else parse_crs(settings.crs)
    plane = choose_plane(wanted[0], [*preferred, stated])
    # A raster's extent, or that of an area to leave out, says nothing of the area to map.
    drawn = (
        isinstance(around.boundary, Vector) and settings.boundary and not settings.boundary.value
    )
    outline = wanted[1] if drawn and settings.boundary and not settings.boundary.outside else None
    return plane, map_grid(plane, wanted, shared, settings.resolution, outline, notes)


def covered_cells(
    layers: Sequence[LayerCovariate], grid: Grid, store: LayerStore, notes: Notes
) -> NDArray[np.bool_]:
    """Where most layers have a value, with the holes in which some layer has one."""
    if not layers:
        return np.ones(shape_of(grid), bool)
    counts = np.array([np.count_nonzero(own.at_samples.covered) for own in layers])
    outlining = counts >= OUTLINING * counts.max()
    votes, anywhere = np.zeros(shape_of(grid), np.uint16), np.zeros(shape_of(grid), bool)
    for own, counted in zip(layers, outlining, strict=True):
        with store.reading(own.layer):
            read = aligned(own.raster, grid, own.categorical, notes)
            known = cells_with_values(read, shape_of(grid), own.raster.name)
            anywhere |= known
            votes += known & counted
    most = votes > outlining.sum() // 2
    return most if np.array_equal(most, anywhere) else anywhere & with_holes_filled(most)


def zones_on(
    grid: Grid, mapped: NDArray[np.bool_], project: General, store: LayerStore, notes: Notes
) -> Zones:
    zones, own = one_zone(project.name, mapped), Notes()
    if project.zones and (opened := store.get(project.zones)):
        with store.reading(project.zones):
            zones = read_zones(opened, project.zones, grid, mapped, own)
    for note in (each for each in own if each not in notes):
        notes.add(f"On the soil map, {note.en}", f"土壤图中，{note.zh}")
    return zones
