"""Candidate sites: each zone's best pieces of reserve, until they cover what it needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.balance.ledger import Ledger, share
from gengdi.balance.patches import Numbers, cut_patches
from gengdi.geo.arrays import Floats
from gengdi.geo.grid import LONGITUDE_LATITUDE, crs_of, reproject
from gengdi.geo.outlines import trace
from gengdi.geo.overlay import Overlay

COLUMNS = (
    *("zone", "rank", "area_ha", "score", "present_use", "present_use_share"),
    *("slope_degrees", "soil", "for_others", "lon", "lat", "geometry"),
)


@dataclass(frozen=True)
class Sites:
    table: pd.DataFrame
    """By zone and rank, with polygons in the column `geometry`."""
    cells: Numbers
    """Of all sites, counted along the rows."""


def _mean(values: NDArray[Any], piece: Numbers, hectares: Floats) -> Floats:
    """`values` may have several rows, for points within each cell."""
    values = np.atleast_2d(values)
    known, total = (~np.isnan(values)).mean(axis=0), np.nan_to_num(values).mean(axis=0)
    return share(np.bincount(piece, total * hectares), np.bincount(piece, known * hectares))


def _chosen(pieces: pd.DataFrame, needed_ha: Floats, wanted_ha: Floats) -> pd.DataFrame:
    ranked = pieces.sort_values(["zone", "score", "area_ha"], ascending=[True, False, False])
    by_zone = ranked.groupby("zone")["area_ha"]
    before = (by_zone.cumsum() - ranked["area_ha"]).round(6)
    ranked = ranked.assign(
        rank=by_zone.cumcount() + 1, for_others=before >= needed_ha[ranked["zone"]]
    )
    return ranked[before < wanted_ha[ranked["zone"]]]


def find_sites(
    ledger: Ledger,
    cells: Numbers,
    chances: Any,
    soil: Overlay | None,
    needed_ha: Floats,
    wanted_ha: Floats,
) -> Sites:
    """Among these cells. A zone wants more than it needs where it gives to others."""
    land, zones, settings = ledger.land, ledger.zones, ledger.terms.settings
    cells = cells[wanted_ha[zones.index.take(cells)] > 0]
    none = Sites(pd.DataFrame(columns=COLUMNS).astype({"area_ha": float}), cells[:0])
    if not len(cells):
        return none
    rows, columns = np.divmod(cells, land.shape[1])
    zone, hectares = zones.index[rows, columns], land.ground.area_ha_at(rows + 0.5, columns + 0.5)
    side_m, limits = (
        100 * settings.site_limit_ha**0.5,
        (settings.min_site_ha, settings.site_limit_ha),
    )
    across, down = (max(int(side_m / size + 1e-3), 1) for size in land.ground.cell_size_m)
    piece = cut_patches(cells, zone, hectares, land.shape[1], (down, across), limits)
    pieces = pd.DataFrame(
        {
            "zone": zone[np.unique(piece, return_index=True)[1]],
            "area_ha": np.bincount(piece, hectares),
            "score": _mean(chances[rows, columns], piece, hectares).round(6),
        }
    )
    table = _chosen(pieces[pieces["area_ha"].round(6) >= limits[0]], needed_ha, wanted_ha)
    if table.empty:
        return none

    site = table.index.get_indexer(piece)
    cells, rows, columns, hectares, site = (
        own[site >= 0] for own in (cells, rows, columns, hectares, site)
    )
    classes = len(land.legend)
    uses = np.bincount(site * classes + land.last.take(cells), hectares, len(table) * classes)
    uses = uses.reshape(-1, classes)
    index = np.full(land.shape, len(table), np.int32)
    index.put(cells, site)
    shapes = np.array(trace(index, len(table), land.grid.affine), object)
    crs, inside = crs_of(land.grid), shapely.get_coordinates(shapely.point_on_surface(shapes)).T
    lon, lat = reproject(inside[0], inside[1], crs, LONGITUDE_LATITUDE) if crs else (np.nan, np.nan)
    slope = land.slope and land.slope.values
    table = table.assign(
        zone=np.take(zones.names, table["zone"]),
        present_use=np.take(land.legend.names, uses.argmax(axis=1)),
        present_use_share=uses.max(axis=1) / uses.sum(axis=1),
        slope_degrees=_mean(slope[rows, columns], site, hectares) if slope else np.nan,
        soil=_mean(soil.at(rows, columns), site, hectares) if soil else np.nan,
        lon=lon,
        lat=lat,
        geometry=shapes,
    )
    return Sites(table[list(COLUMNS)].reset_index(drop=True), cells)
