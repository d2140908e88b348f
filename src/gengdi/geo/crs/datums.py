"""Results from maps on China's old datums, whose shift to GPS coordinates is not public."""

import pyproj

from gengdi.core.notes import Notes
from gengdi.geo.grid import Grid, crs_of

OLD_DATUMS = {6_378_245: "Beijing 1954", 6_378_140: "Xian 1980"}  # by the ellipsoid's radius


def old_datum(crs: pyproj.CRS | None) -> str | None:
    return OLD_DATUMS.get(round(crs.ellipsoid.semi_major_metre)) if crs and crs.ellipsoid else None


def note_unshifted(grid: Grid, notes: Notes) -> None:
    if datum := old_datum(crs_of(grid)):
        notes.add(
            f"The map is on {datum}. Longitudes and latitudes in the results are unshifted: they "
            "lack the local datum shift, which is not public, and may lie about 100 m from a "
            "GPS's. The columns x and y give the same places in the map's own coordinates.",
            f"地图采用 {datum} 坐标系。结果中的经纬度未用当地参数（不公开）作基准转换，与 GPS 坐标"
            "可能相差约 100 米。x、y 列为同一位置在地图自身坐标系中的坐标。",
        )
