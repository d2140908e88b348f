"""Results from maps on China's old datums, whose shift to GPS coordinates is not public."""

import pyproj

from gengdi.core import Notes
from gengdi.geo.grid import Grid, crs_of

OLD_DATUMS = {6_378_245: "Beijing 1954", 6_378_140: "Xian 1980"}
"""By the semi-major axis of their ellipsoids."""


def old_datum(crs: pyproj.CRS | None) -> str | None:
    return OLD_DATUMS.get(round(crs.ellipsoid.semi_major_metre)) if crs and crs.ellipsoid else None


def note_unshifted(grid: Grid, notes: Notes) -> None:
    if datum := old_datum(crs_of(grid)):
        notes.add("geo.crs.old_datum", datum=datum)
