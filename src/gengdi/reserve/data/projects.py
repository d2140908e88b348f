"""A period of inflow from one land map and the polygons of past reclamation projects."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.land.maps import ClassMap, Land
from gengdi.land.settings import Projects
from gengdi.reserve.data.units import Units
from gengdi.runtime.tiles import Tile


def with_projects(
    land: Land,
    units: Units,
    settings: Projects,
    inside: NDArray[np.bool_],
    shares: NDArray[np.float64],
    notes: Notes,
) -> tuple[Land, NDArray[np.float64]]:
    """The land before and after the projects, and each unit's inflow in hectares.

    `inside` are the pixels in the projects, and `shares` the exact part of each unit.
    """
    (start, end), now, legend = settings.years, land.years[-1], land.legend
    earlier, cropland = [year for year in land.years if year <= start], legend.having("cropland")
    if not earlier and now < end:
        raise InputError(
            f"the land map of {now} falls within `years`, so it cannot tell which projects it "
            "shows. Give those before it or those after it"
        )
    closed, inside = cropland | legend.having("built"), inside & land.mapped
    inflow = shares * CellMetrics(units.grid).areas_ha(Tile(0, 0, *units.shape))
    if earlier:
        before = land.maps[earlier[-1]]
        gained = inside & ~closed[before]

        def pixels(where: NDArray[np.bool_]) -> NDArray[np.intp]:
            return np.bincount(units.of_pixel[where], None, inflow.size).reshape(inflow.shape)

        inflow *= 1 - pixels(inside & ~gained) / np.maximum(pixels(inside), 1)
    else:
        gained = inside & cropland[land.last]
        before = _set_back(land, gained, closed, settings.source)
        notes.add(
            "No land map is from before the projects, so all cropland inside them is taken to be "
            "new. If some is older, the inflow is overstated and the reserve's scores flatter.",
            "缺少项目实施前的土地利用图，项目范围内的耕地全部按新增计。"
            "若其中含原有耕地，流入面积和后备资源的检验得分都会偏高。",
        )
    if not (inflow[units.mapped] > 0).any():
        raise InputError(
            "no project lies on open land of the map before it. If that map shows them as "
            "cropland, `years` must end by its year"
        )
    after = land.last.copy()
    if now < end:
        after[gained & ~closed[after]] = legend.roles["cropland"][0]
    return replace(land, maps={start: before, max(now, end): after}), inflow


def _set_back(
    land: Land, gained: NDArray[np.bool_], closed: NDArray[np.bool_], source: str | None
) -> ClassMap:
    """Left as cropland, the projects would teach that inflow goes where cropland is."""
    before = land.last.copy()
    if source:
        found = set(land.legend.find([source])) - set(land.legend.roles["cropland"])
        if len(found) != 1:
            raise InputError("`from` must name one class of the land map that is not cropland")
        before[gained] = found.pop()
        return before
    if not (is_open := land.mapped & ~closed[land.last]).any():
        raise InputError("the land map has no class that the projects' land could have had")
    nearest = distance_transform_edt(~is_open, return_distances=False, return_indices=True)
    before[gained] = land.last[*nearest[:, gained]]
    return before
